"""The `pcli` command: finds subcommands without importing the others, and turns failures into exit statuses."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from types import FrameType

import click

from pcli.runtime.errors import OverLimit, PcliError
from pcli.runtime.notes import printable
from pcli.runtime.version import __version__

# Each heading of the help, with its modules and their commands.
SECTIONS = {
    "Inspect": {"inspection": "info check plot draw examples"},
    "Operations: circuits in, a circuit out": {
        "operations": "sum multiply power divide log exp support uniform normalize marginalize condition transform rename convert"
    },
    "Queries: circuits in, a number out": {
        "expectations": "integrate",
        "queries": "entropy cross-entropy kld renyi-entropy renyi-divergence squared-hellinger chi-squared "
        "mutual-information itakura-saito cauchy-schwarz squared-loss",
    },
    "Expectations and composed queries": {"expectations": "moment prob expect query"},
    "Learning": {"learning": "learn compare"},
    "Tables in or out": {"tables": "eval sample map impute predict", "queries": "matrix"},
}
SHORT_HELP_WIDTH = 80  # with the column of names, a line fits the help's width
HELP_WIDTH = 110  # trades wrapped lines against lines too long to read


def _modules() -> dict[str, str]:
    """Each command's module."""
    modules: dict[str, str] = {}
    for section in SECTIONS.values():
        for module, names in section.items():
            modules |= dict.fromkeys(names.split(), module)
    return modules


MODULES = _modules()


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in MODULES:
            return None
        members = vars(import_module(f"pcli.cli.{MODULES[cmd_name]}")).values()
        return next(member for member in members if isinstance(member, click.Command) and member.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        if name not in MODULES and not name.startswith("-") and not ctx.resilient_parsing:
            import difflib

            close = difflib.get_close_matches(name.lower(), MODULES)
            advice = f" Did you mean {' or '.join(close)}?" if close else ""
            ctx.fail(f"No such command {name!r}.{advice}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in SECTIONS.items():
            rows = []
            for name in " ".join(section.values()).split():
                command = self.get_command(ctx, name)
                assert command is not None
                rows.append((f"{name:18}", command.get_short_help_str(SHORT_HELP_WIDTH)))
            with formatter.section(heading):
                formatter.write_dl(rows)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": HELP_WIDTH})
@click.version_option(__version__, prog_name="pcli")
@click.option("-q", "--quiet", is_flag=True, help="Print no notes.")
def cli(quiet: bool) -> None:
    """Exact operations, divergences and learning for probabilistic circuits.

    A circuit argument is a file, a pipe, or - for standard input. `pcli COMMAND --help` shows an example.
    """
    logging.getLogger("pcli").setLevel(logging.ERROR if quiet else logging.INFO)


class Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(f"pcli: {printable(record.getMessage())}", file=sys.stderr, flush=True)


def _unwind(number: int, frame: FrameType | None) -> None:
    """End as the signal would, but through Python, so that a half-written output is removed."""
    sys.exit(128 + number)


def main() -> None:
    # pcli has its own threads. BLAS's would cost time to start, and would make rounding depend on the number of cores.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    gc.set_threshold(50_000)  # imports and parsers make many objects and next to no cycles
    logging.getLogger("pcli").addHandler(Notes())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, _unwind)
    try:
        cli(prog_name="pcli")
    except MemoryError:
        _fail(
            OverLimit("the memory ran out before its limit was reached. Set a lower --max-memory to find out sooner.")
        )
    except PcliError as error:
        _fail(error)
    finally:
        gc.freeze()  # or Python would search all those objects for cycles as it exits


def _fail(error: PcliError) -> None:
    print(f"pcli: error: {printable(str(error))}", file=sys.stderr, flush=True)
    # What could not be written must not be tried again, noisily, as Python exits.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.exit(error.status)
