"""The arguments and options that commands share."""

import inspect
import logging
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial, wraps
from typing import Any, TypeAlias

import click

from pcli.backends.devices import DEVICES
from pcli.circuit.circuit import Circuit
from pcli.cli.output import circuit_format, write_circuit
from pcli.io.circuits import FORMATS, load
from pcli.io.tables import TableOptions
from pcli.runtime.clusters import cluster
from pcli.runtime.errors import BadInput
from pcli.runtime.resources import Limits, limits

Callback: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Callback], Callback]


class Source(str):
    """A path that is read. Only one in a command may be standard input."""


class CircuitSource(Source):
    """A path that is loaded as a circuit before the command runs."""


class Input(click.Path):
    def __init__(self, kind: type[Source]) -> None:
        super().__init__()
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Source:
        return self.kind(value)


CIRCUIT, TABLE = Input(CircuitSource), Input(Source)


def size(text: str) -> int:
    """A size such as 512M or 8GiB. Its units are powers of 1024."""
    if not (match := re.fullmatch(r"(\d+\.?\d*)\s*([kmgt]?)i?b?", str(text).strip().lower())) or not float(match[1]):
        raise ValueError(f"{text!r} is not a size such as 512M or 8G")
    return max(1, int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " ")))


def whole(text: str) -> int:
    """A whole number from 0 up, also as 1e6."""
    if not 0 <= (value := float(text)) < 2**63 or value % 1:
        raise ValueError(f"{text!r} is not a whole number")
    return int(value)


def names(text: str) -> list[str]:
    """A list separated by commas, in which a name that holds one is quoted."""
    import csv

    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True), [])]


def numbers(text: str) -> list[float]:
    return [float(word) for word in text.split(",")]


def separator(text: str) -> str:
    if len(text := {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)) != 1 or text in '"\r\n':
        raise ValueError("give one character, or tab or space")
    return text


def stack(*decorators: Decorator) -> Decorator:
    def apply(function: Callback) -> Callback:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def name_list(*flags: str, absent: Any = None, **settings: Any) -> Decorator:
    """An option that takes V,V…, and may be repeated."""

    def joined(ctx: click.Context, param: click.Parameter, lists: Sequence[list[str]]) -> list[str] | None:
        return [name for names in lists for name in names] if lists else absent

    return click.option(*flags, **{"type": names, "metavar": "V,V…", **settings}, multiple=True, callback=joined)


def circuits(*arguments: str) -> Decorator:
    """Circuit arguments. A lone one is read from standard input when it is left out."""
    default = {"default": "-"} if len(arguments) == 1 else {}
    return stack(*(click.argument(name, type=CIRCUIT, **default) for name in arguments))  # type: ignore[arg-type]


def split_off_circuit(words: tuple[str, ...], left_out: bool) -> tuple[str, tuple[str, ...]]:
    """The path of a circuit that may be left out, and the arguments after it."""
    path, *rest = ("-", *words) if left_out else words
    if not rest or (left_out and sys.stdin.isatty()):
        raise click.UsageError("Missing an argument.")
    return path, tuple(rest)


output_option = click.option(
    "-o", "--output", default="-", type=click.Path(), help="Write here instead of to standard output."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds the random numbers."
)
given_option = click.option(
    "--given", metavar="FORMULA", help="Condition on a formula, such as 'sky = sun and temp < 20'."
)
device_option = click.option(
    "--device",
    type=click.Choice(list(DEVICES)),
    default="cpu",
    show_default=True,
    help="numba is the CPU with compiled kernels.",
)
unknown_option = click.option(
    "--unknown",
    type=click.Choice(["error", "missing", "zero"]),
    default="error",
    help="How to take a label that the circuit lacks: as bad input, as a gap, or as having the value 0.",
)
circuit_output = stack(
    output_option,
    click.option("--format", type=click.Choice(FORMATS), help="The format, if not that of the output's suffix."),
)


def table_options(function: Callback) -> Callback:
    """Options on how tables are read, which reach the command as one argument, `table`."""

    @wraps(function)
    def wrapper(**arguments: Any) -> Any:
        return function(
            table=TableOptions(**{f.name: arguments.pop(f.name) for f in fields(TableOptions)}), **arguments
        )

    return stack(
        name_list(
            "--missing", metavar="TOKEN,…", help="What marks a gap besides an empty cell.  [default: NA,N/A,NaN,null,?]"
        ),
        click.option("--delimiter", type=separator, metavar="CHAR", help="The separator of cells, or tab or space."),
        click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
        click.option("--encoding", metavar="NAME", help="The text's encoding, such as latin-1."),
        click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
        click.option("--dataset", metavar="KEY", help="Which array of an HDF5 table to read."),
    )(wrapper)


def cluster_options(function: Callback) -> Callback:
    """Options on where the work runs. The command runs inside the cluster that they name."""

    @wraps(function)
    def wrapper(workers: int | None, scheduler: str | None, scheduler_file: str | None, **arguments: Any) -> Any:
        if sum(option is not None for option in (workers, scheduler, scheduler_file)) > 1:
            raise click.UsageError("Give only one of --workers, --scheduler and --scheduler-file.")
        if arguments.get("device") == "cuda" and (workers or scheduler or scheduler_file):
            raise click.UsageError("--device cuda runs in this process, and does not go with a cluster.")
        with cluster(workers, scheduler, scheduler_file):
            return function(**arguments)

    return stack(
        click.option(
            "--workers", type=click.IntRange(1, 1024), metavar="N", help="Start a local Dask cluster of N processes."
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Join the Dask cluster at this address."),
        click.option("--scheduler-file", type=click.Path(), help="Join the Dask cluster that wrote this file."),
    )(wrapper)


def command(name: str, kind: type[click.Command] = click.Command) -> Callable[[Callback], click.Command]:
    """A command with the options that all have. It gets its circuits loaded, and a circuit that it returns is written."""

    def decorate(function: Callback) -> click.Command:
        @wraps(function)
        def run(
            quiet: bool,
            select: int | None,
            vtree: str | None,
            max_edges: int,
            max_memory: int | None,
            threads: int | None,
            **arguments: Any,
        ) -> None:
            if quiet:
                logging.getLogger("pcli").setLevel(logging.ERROR)
            click.get_current_context().obj = partial(load, select=select, vtree=vtree)
            target = None
            if "format" in arguments and "format" not in inspect.signature(function).parameters:
                target = arguments.pop("output"), arguments.pop("format")
                circuit_format(*target)  # a wrong suffix or folder is refused before the work is done
                if not os.path.isdir(os.path.dirname(target[0]) or "."):
                    raise BadInput(f"{target[0]}: cannot be written: there is no such folder.")
            with limits(max_edges, max_memory, threads):
                result = function(**loaded(arguments))
                if target:
                    write_circuit(result, *target)

        built = click.command(name, kind)(run)
        built.help = re.sub(r"\n\n(Examples?:)", "\n\n\b\n\\1", inspect.cleandoc(built.help or ""))  # not rewrapped
        tables_only = name in ("compare",)
        built.params += [
            click.Option(
                ["--select"],
                type=click.IntRange(min=0),
                metavar="K",
                hidden=tables_only,
                help="Which output of a model with several, from 0.",
            ),
            click.Option(["--vtree"], type=click.Path(), hidden=tables_only, help="The vtree of an .sdd file."),
            click.Option(
                ["--max-edges"],
                type=whole,
                default=Limits.max_edges,
                metavar="N",
                help=f"The most edges to build.  [default: {Limits.max_edges:,}]",
            ),
            click.Option(
                ["--max-memory"], type=size, metavar="SIZE", help="Such as 8G.  [default: 3/4 of what the job has]"
            ),
            click.Option(
                ["--threads"], type=click.IntRange(1, 1024), metavar="N", help="[default: the cores that the job has]"
            ),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print no notes."),
        ]
        return built

    return decorate


def load_named(path: str) -> Circuit:
    """Load a circuit as the running command's --select and --vtree say."""
    return click.get_current_context().obj(path)


def loaded(arguments: dict[str, Any]) -> dict[str, Any]:
    """The arguments with circuits in place of their paths. A file that is named twice is read once."""
    given = [item for value in arguments.values() for item in (value if isinstance(value, tuple) else [value])]
    piped = [item for item in given if isinstance(item, Source) and item == "-"]
    if len(piped) > 1:
        raise click.UsageError("Only one input can come from standard input. Use <(...) for the others.")
    if piped and sys.stdin is not None and sys.stdin.isatty() and isinstance(piped[0], CircuitSource):
        raise click.UsageError("Name a circuit file, or pipe one in.")
    paths = dict.fromkeys(item for item in given if isinstance(item, CircuitSource))
    read: dict[str, Circuit] = {path: load_named(str(path)) for path in paths}

    def swap(value: Any) -> Any:
        return read[value] if isinstance(value, CircuitSource) else str(value) if isinstance(value, Source) else value

    return {
        name: tuple(map(swap, value)) if isinstance(value, tuple) else swap(value) for name, value in arguments.items()
    }
