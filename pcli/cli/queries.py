"""Commands that give an entropy or a divergence."""

from collections.abc import Callable
from itertools import chain, product
from typing import Any

import click

import pcli
from pcli.arrays.number import Estimate, Real
from pcli.cli.commands import command, load_named
from pcli.cli.options import (
    Decorator,
    circuits,
    cluster_options,
    given_option,
    json_option,
    name_list,
    output_option,
    restructure_option,
    stack,
)
from pcli.cli.output import write
from pcli.cli.results import estimate_options, write_result
from pcli.cli.values import TABLE
from pcli.io.tables import csv_header
from pcli.queries.matrix import QUERIES
from pcli.runtime.errors import PcliError
from pcli.runtime.notes import note

alpha_option = click.option("--alpha", type=float, required=True, help="The order.")
measure_options = stack(
    click.option("--raw", is_flag=True, help="Apply the formula to the circuits as they are, without normalising."),
    click.option("--restricted", is_flag=True, help="Leave out the mass of P outside the support of Q."),
    click.option("--bits", is_flag=True, help="Give information in bits instead of nats."),
    given_option,
    restructure_option,
    estimate_options,
)


def measure(function: Callable[..., Real], summary: str, example: str, *parameters: Decorator) -> click.Command:
    """The command for a query of Table 2. Its help ends with the function's own statement of what it needs."""
    name = function.__name__.replace("_", "-")

    def run(as_json: bool, output: str, **arguments: Any) -> None:
        write_result(function(**arguments), as_json, output, query=name)

    needs = " ".join((function.__doc__ or "").split())
    run.__doc__ = f"{summary}\n\n{needs}\n\nExample: pcli {name} {example}"
    return command(name)(stack(*parameters, measure_options, json_option, output_option)(run))


ONE = circuits("p")
TWO = circuits("p", "q")
PAIR = "summer.pc winter.pc"
entropy = measure(pcli.entropy, "Shannon entropy.", "summer.pc --bits", ONE)
cross_entropy = measure(pcli.cross_entropy, "Cross entropy.", PAIR, TWO)
kld = measure(pcli.kld, "Kullback-Leibler divergence.", PAIR, TWO)
renyi_entropy = measure(pcli.renyi_entropy, "Rényi entropy.", "mixture.pc --alpha 2", ONE, alpha_option)
renyi_divergence = measure(pcli.renyi_divergence, "Rényi divergence.", f"{PAIR} --alpha 0.5", TWO, alpha_option)
squared_hellinger = measure(pcli.squared_hellinger, "Squared Hellinger distance.", PAIR, TWO)
chi_squared = measure(pcli.chi_squared, "Chi-squared divergence.", PAIR, TWO)
itakura_saito = measure(pcli.itakura_saito, "Itakura-Saito divergence.", "dice.pc <(pcli uniform dice.pc)", TWO)
cauchy_schwarz = measure(pcli.cauchy_schwarz, "Cauchy-Schwarz divergence.", "mixture.pc summer.pc", TWO)
squared_loss = measure(pcli.squared_loss, "Squared difference of two densities.", "mixture.pc summer.pc", TWO)
mutual_information = measure(
    pcli.mutual_information,
    "Mutual information between two groups of variables.",
    "dice.pc --x first --y second",
    ONE,
    name_list("--x", required=True, help="One group."),
    name_list("--y", required=True, help="The other group."),
)


@command("matrix")
@click.argument("query", type=click.Choice(list(QUERIES)))
@click.argument("paths", metavar="FILE…", type=TABLE, nargs=-1, required=True)
@click.option("--alpha", type=float, help="The order, for renyi-divergence.")
@measure_options
@cluster_options
@output_option
def matrix(query: str, paths: tuple[str, ...], alpha: float | None, output: str, **options: Any) -> None:
    """Apply a query to every ordered pair of circuits.

    A pair that is refused leaves an empty cell and a note, and its status becomes the command's.
    With --estimate, a note for each row gives the standard errors.

    Example: pcli matrix kld summer.pc winter.pc
    """
    if (alpha is None) == (query == "renyi-divergence"):
        raise click.UsageError("--alpha goes with renyi-divergence, which needs it.")
    read, refusals = _load_each(paths)
    rows = pcli.matrix(query, list(read.values()), alpha, **options)
    if options["estimate"] is not None:
        _note_standard_errors(list(read), rows)
    texts = {}
    for (p, q), cell in zip(product(read, read), chain.from_iterable(rows)):
        if isinstance(cell, PcliError):
            note(f"no cell for {p} and {q}: {cell}")
            refusals.append(cell)
        else:
            texts[p, q] = repr(cell)
    lines = [_line(p, [texts.get((p, q), "") for q in paths]) for p in paths]
    write([csv_header(["file", *paths]), *lines], output)
    if refusals:
        gravest = min(refusals, key=lambda refusal: refusal.status)
        raise type(gravest)(f"{len(set(paths)) ** 2 - len(texts)} cells are empty.")


def _note_standard_errors(paths: list[str], rows: list[list[Real | PcliError]]) -> None:
    for p, row in zip(paths, rows, strict=True):
        errors = [
            f"{cell.standard_error.rounded(3)} for {q}" for q, cell in zip(paths, row) if isinstance(cell, Estimate)
        ]
        if errors:
            note(f"the row of {p} has Monte Carlo estimates, with standard errors {', '.join(errors)}")


def _load_each(paths: tuple[str, ...]) -> tuple[dict[str, pcli.Circuit], list[PcliError]]:
    """The circuits that can be read, and the errors of the rest."""
    read = {}
    refusals = []
    for path in dict.fromkeys(paths):
        try:
            read[path] = load_named(path)
        except PcliError as refusal:
            note(f"no row or column: {refusal}")
            refusals.append(refusal)
    return read, refusals


def _line(path: str, numbers: list[str]) -> bytes:
    """The path is quoted as a name is, and the numbers stand as they are."""
    name = csv_header([path]).removesuffix(b"\n")
    return b",".join([name, *map(str.encode, numbers)]) + b"\n"
