"""The `pcli` command: finds subcommands without importing the others, and prints notes and errors."""

import logging
import sys
from importlib import import_module

import click

from pcli.cli import process
from pcli.runtime.errors import OverLimit, PcliError
from pcli.runtime.notes import printable
from pcli.runtime.version import __version__

# Each heading of the help, with its modules and their commands.
SECTIONS = {
    "Inspect": {"inspection": "info check plot draw examples"},
    "Operations: circuits in, a circuit out": {
        "operations": "sum multiply power divide log exp support uniform normalize marginalize condition transform rename "
        "restructure convert"
    },
    "Queries: circuits in, a number out": {
        "expectations": "integrate",
        "queries": "entropy cross-entropy kld renyi-entropy renyi-divergence squared-hellinger chi-squared "
        "mutual-information itakura-saito cauchy-schwarz squared-loss",
    },
    "Expectations and composed queries": {"expectations": "moment prob expect query"},
    "Learning": {"learning": "learn", "compare": "compare"},
    "Tables in or out": {
        "tables": "eval sample map impute predict",
        "marginals": "marginals",
        "outliers": "outliers",
        "queries": "matrix",
    },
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


def run() -> None:
    """Run the command that the arguments name, and exit with its status."""
    logging.getLogger("pcli").addHandler(Notes())
    try:
        cli(prog_name="pcli")
    except MemoryError:
        _fail(
            OverLimit("the memory ran out before its limit was reached. Set a lower --max-memory to find out sooner.")
        )
    except PcliError as error:
        _fail(error)


def _fail(error: PcliError) -> None:
    if not process.signals_heard:  # or the error only follows from being interrupted
        print(f"pcli: error: {printable(str(error))}", file=sys.stderr, flush=True)
    process.end(error.status)
