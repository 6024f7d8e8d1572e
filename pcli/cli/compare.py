"""The command that compares two tables, and its report."""

from collections.abc import Iterator
from typing import Any

import click

import pcli
from pcli.analysis.significance import LEVEL
from pcli.cli.columns import column_options, require_sound_domains
from pcli.cli.commands import command
from pcli.cli.options import (
    json_option,
    output_option,
    seed_option,
    table_options,
)
from pcli.cli.output import to_json, write_line
from pcli.cli.values import TABLE
from pcli.leaves.variables import listing
from pcli.runtime.notes import printable

MAX_COLUMNS_SHOWN = 10  # keeps the report on one screen; --json has them all
NOTABLE_GAPS = 0.1  # a judgement: a smaller difference in a column's share of gaps is not worth a line


@command("compare", reads_circuits=False)
@click.argument("a", metavar="A.csv", type=TABLE)
@click.argument("b", metavar="B.csv", type=TABLE)
@seed_option
@column_options
@table_options
@json_option
@output_option
def compare(a: str, b: str, as_json: bool, output: str, **options: Any) -> None:
    """Say how two tables differ, by exact divergences.

    The verdict comes from exact tests, which together raise a false alarm at most once in 2,000 times.

    Example: pcli compare january.csv july.csv
    """
    require_sound_domains(options)
    result = pcli.compare(a, b, **options)
    write_line(to_json(result) if as_json else printable("\n".join(_report(result, a, b))), output)


def _report(result: dict[str, Any], a: str, b: str) -> Iterator[str]:
    if result["differs"]:
        yield f"The tables differ (p = {result['p_value']:.2g})."
    else:
        yield f"No difference is shown (p = {result['p_value']:.2g}; that takes p ≤ {LEVEL})."
    rows_of_a, rows_of_b = result["rows"]
    yield f"A is {a} ({rows_of_a:,} rows) and B is {b} ({rows_of_b:,} rows). Divergences are in nats.\n"
    yield from _divergences(result)
    yield from _findings(result)


def _divergences(result: dict[str, Any]) -> Iterator[str]:
    shown = result["columns"][:MAX_COLUMNS_SHOWN]
    rows = [
        ("all columns together", result["kld"], result["reverse_kld"]),
        ("noise: A's halves, B's halves", result["noise"], result["reverse_noise"]),
    ]
    rows += [(f"only {column['name']}", column["kld"], column["reverse_kld"]) for column in shown]
    width = max(len(name) for name, _, _ in rows)
    yield f"{'':{width}}  KLD(A‖B)  KLD(B‖A)"
    yield from (f"{name:{width}}  {forward:8.4f}  {reverse:8.4f}" for name, forward, reverse in rows)
    more = len(result["columns"]) - len(shown)
    if more:
        yield f"and {more:,} columns that differ less"


def _findings(result: dict[str, Any]) -> Iterator[str]:
    shifted = [column["name"] for column in result["columns"] if column["differs"]]
    if shifted:
        yield f"Beyond noise on their own: {listing(shifted)}."
    for column in result["columns"]:
        in_a, in_b = column["gaps"]
        if abs(in_a - in_b) > NOTABLE_GAPS:
            yield f"{column['name']} has gaps in {in_a:.0%} of A's rows and {in_b:.0%} of B's."
    for side, key in (("A", "only_in_a"), ("B", "only_in_b")):
        for name, states in result[key].items():
            yield f"Only {side} has {name} = {listing(states)}."
