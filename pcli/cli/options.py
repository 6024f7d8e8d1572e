"""The arguments and options that commands share."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial, wraps
from typing import Any, TypeAlias

import click

from pcli.api.arguments import as_circuit, as_condition, as_restructuring
from pcli.backends.registry import DEVICES
from pcli.circuit.circuit import Circuit
from pcli.cli import values
from pcli.cli.output import require_text_name
from pcli.io.circuits import FORMATS
from pcli.io.tables import TableOptions
from pcli.runtime.clusters import cluster

Callback: TypeAlias = Callable[..., Any]
Decorator: TypeAlias = Callable[[Callback], Callback]
WORKERS = click.IntRange(1, 1024)  # threads or processes: generous for one machine, yet it catches a slip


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

    settings.setdefault("metavar", "V,V…")
    return click.option(*flags, type=values.names, multiple=True, callback=joined, **settings)


def circuits(*arguments: str) -> Decorator:
    """Circuit arguments. A lone one is read from standard input when it is left out."""
    default: dict[str, Any] = {"default": "-"} if len(arguments) == 1 else {}
    return stack(*(click.argument(name, type=values.CIRCUIT, **default) for name in arguments))


def condition_option(help: str, required: bool = False) -> Decorator:
    """--given and --evidence, which reach the command as one argument, `given`."""

    def decorate(function: Callback) -> Callback:
        @wraps(function)
        def wrapper(given: Any, evidence: str | None, **arguments: Any) -> Any:
            if required and given is None and evidence is None:
                raise click.UsageError("Missing option '--given'.")
            return function(given=as_condition(given, evidence), **arguments)

        return stack(
            click.option("--given", type=values.condition, metavar="FORMULA|@FILE", help=help),
            click.option("--evidence", type=values.TABLE, metavar="FILE", help="The same for a UAI .evid file."),
        )(wrapper)

    return decorate


def restructure_option(function: Callback) -> Callback:
    @wraps(function)
    def wrapper(restructure: bool, **arguments: Any) -> Any:
        with as_restructuring(restructure):
            # Some commands pass by the public functions, whose check of a circuit makes it decomposable.
            arguments |= {name: as_circuit(own, name) for name, own in arguments.items() if isinstance(own, Circuit)}
            return function(**arguments)

    help = "Rebuild a circuit that lacks a property, at a cost that may be exponential."
    return click.option("--restructure", is_flag=True, help=help)(wrapper)


def _text_name(ctx: click.Context, param: click.Parameter, output: str) -> str:
    require_text_name(output)
    return output


_output = partial(
    click.option, "-o", "--output", default="-", type=click.Path(), help="Write here instead of to standard output."
)
output_option = _output(callback=_text_name)
json_option = click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Seeds the random numbers."
)
given_option = condition_option("Condition on a formula, such as 'sky = sun and temp < 20', or on a logical circuit.")
device_option = click.option(
    "--device",
    type=click.Choice(list(DEVICES)),
    help="cpu is numpy, and numba is compiled kernels. By default a long job takes numba, if it is installed.",
)
unknown_option = click.option(
    "--unknown",
    type=click.Choice(["error", "missing", "zero"]),
    default="error",
    help="How to take a label that the circuit lacks: as bad input, as a gap, or as having the value 0.",
)
circuit_output = stack(
    _output(),
    click.option("--format", type=click.Choice(FORMATS), help="The format, if not that of the output's suffix."),
)


def table_options(function: Callback) -> Callback:
    """Options on how tables are read, which reach the command as one argument, `table`."""

    @wraps(function)
    def wrapper(**arguments: Any) -> Any:
        settings = {field.name: arguments.pop(field.name) for field in fields(TableOptions)}
        return function(table=TableOptions(**settings), **arguments)

    return stack(
        name_list(
            "--missing", metavar="TOKEN,…", help="What marks a gap besides an empty cell.  [default: NA,N/A,NaN,null,?]"
        ),
        click.option(
            "--delimiter", type=values.separator, metavar="CHAR", help="The separator of cells, or tab or space."
        ),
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
        # pcli says what went wrong with a cluster. Dask's client would add tracebacks of its attempts to reconnect.
        logging.getLogger("distributed.client").addFilter(lambda record: False)
        with cluster(workers, scheduler, scheduler_file):
            return function(**arguments)

    return stack(
        click.option("--workers", type=WORKERS, metavar="N", help="Start a local Dask cluster of N processes."),
        click.option("--scheduler", metavar="ADDRESS", help="Join the Dask cluster at this address."),
        click.option("--scheduler-file", type=click.Path(), help="Join the Dask cluster that wrote this file."),
    )(wrapper)
