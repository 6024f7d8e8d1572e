"""What every command does around its own work: it sets the limits, loads its circuits and writes its result."""

import inspect
import logging
import re
import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, get_args

import click

from pcli.circuit.circuit import Circuit
from pcli.cli import values
from pcli.cli.options import WORKERS, Callback
from pcli.cli.output import circuit_format, write_circuit
from pcli.cli.values import CircuitSource, LikeSource, Source
from pcli.io.circuits import Categories, UaiOrder, load, load_like
from pcli.io.streams import require_writable
from pcli.runtime.resources import Limits, limits


def command(
    name: str, kind: type[click.Command] = click.Command, reads_circuits: bool = True
) -> Callable[[Callback], click.Command]:
    """A command with the options that all have. It gets its circuits loaded, and a circuit that it returns is written."""

    def decorate(function: Callback) -> click.Command:
        built = click.command(name, kind)(_surrounded(function))
        # click does not rewrap a paragraph that starts with \b.
        built.help = re.sub(r"\n\n(Examples?:)", "\n\n\b\n\\1", inspect.cleandoc(built.help or ""))
        built.params += _common_options(reads_circuits)
        return built

    return decorate


def _surrounded(function: Callback) -> Callback:
    @wraps(function)
    def run(
        quiet: bool,
        select: int | None,
        vtree: str | None,
        uai_order: UaiOrder | None,
        categories: Categories | None,
        max_edges: int,
        max_memory: int | None,
        threads: int | None,
        **arguments: Any,
    ) -> None:
        if quiet:
            logging.getLogger("pcli").setLevel(logging.ERROR)
        click.get_current_context().obj = {
            "select": select,
            "vtree": vtree,
            "uai_order": uai_order,
            "categories": categories,
        }
        output = arguments.get("output", "-")
        write = None
        if "format" in arguments and "format" not in inspect.signature(function).parameters:
            write = _circuit_writer(arguments.pop("output"), arguments.pop("format"))
        require_writable(output)
        with limits(max_edges, max_memory, threads):
            result = function(**loaded(arguments))
            if write:
                write(result)

    return run


def _circuit_writer(output: str, format: str | None) -> Callable[[Circuit], None]:
    """Refuses a wrong suffix now, before the work is done."""
    circuit_format(output, format)
    return partial(write_circuit, output=output, format=format)


def _common_options(reads_circuits: bool) -> list[click.Option]:
    return [
        click.Option(
            ["--select"],
            type=click.IntRange(min=0),
            metavar="K",
            hidden=not reads_circuits,
            help="Which output of a model with several, from 0.",
        ),
        click.Option(["--vtree"], type=click.Path(), hidden=not reads_circuits, help="The vtree of an .sdd file."),
        click.Option(
            ["--uai-order"],
            type=click.Choice(get_args(UaiOrder)),
            hidden=not reads_circuits,
            help="Whose order a .uai file's tables have.",
        ),
        click.Option(
            ["--categories"],
            multiple=True,
            callback=_categories,
            metavar="V=LABEL,…|codes",
            hidden=not reads_circuits,
            help="What an XGBoost model's codes 0, 1, … stand for.",
        ),
        click.Option(
            ["--max-edges"],
            type=values.whole,
            default=Limits.max_edges,
            metavar="N",
            help=f"The most edges to build.  [default: {Limits.max_edges:,}]",
        ),
        click.Option(
            ["--max-memory"], type=values.size, metavar="SIZE", help="Such as 8G.  [default: 3/4 of what the job has]"
        ),
        click.Option(["--threads"], type=WORKERS, metavar="N", help="[default: the cores that the job has]"),
        click.Option(["-q", "--quiet"], is_flag=True, help="Print no notes."),
    ]


def _categories(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> Categories | None:
    if texts == ("codes",):
        return "codes"
    labels = {}
    for text in texts:
        name, _, listed = text.partition("=")
        if not listed or name.strip() in labels:
            raise click.BadParameter("give V=LABEL,LABEL… once for each feature, or only the word codes")
        labels[name.strip()] = values.names(listed)
    return labels or None


def load_named(path: str) -> Circuit:
    """Load a circuit as the running command's options say."""
    return load(path, **click.get_current_context().obj)


def loaded(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments with circuits in place of their paths. A file that is named twice is read once."""
    sources: list[Source] = []
    for value in arguments.values():
        items = value if isinstance(value, tuple) else [value]
        sources += [item for item in items if isinstance(item, Source)]
    _check_standard_input(sources)
    paths = dict.fromkeys(source for source in sources if isinstance(source, CircuitSource))
    options = click.get_current_context().obj
    read = {path: (load_like if isinstance(path, LikeSource) else load)(str(path), **options) for path in paths}

    def resolved(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(resolved, value))
        if isinstance(value, CircuitSource):
            return read[value]
        return str(value) if isinstance(value, Source) else value

    return {name: resolved(value) for name, value in arguments.items()}


def _check_standard_input(sources: list[Source]) -> None:
    piped = [source for source in sources if source == "-"]
    if len(piped) > 1:
        raise click.UsageError("Only one input can come from standard input. Use <(...) for the others.")
    if piped and isinstance(piped[0], CircuitSource) and sys.stdin.isatty():
        raise click.UsageError("Name a circuit file, or pipe one in.")


def split_off_circuit(words: tuple[str, ...], left_out: bool) -> tuple[str, tuple[str, ...]]:
    """The path of a circuit that may be left out, and the arguments after it."""
    path, *rest = ("-", *words) if left_out else words
    if not rest or (left_out and sys.stdin.isatty()):
        raise click.UsageError("Missing an argument.")
    return path, tuple(rest)
