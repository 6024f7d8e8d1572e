"""The command that compares two tables, and its report."""

from collections.abc import Iterator
from typing import Any

import click

import pcli
from pcli.analysis.drift.significance import LEVEL
from pcli.cli.columns import column_options, require_sound_domains
from pcli.cli.commands import command
from pcli.cli.options import json_option, output_option, seed_option, table_options
from pcli.cli.output import to_json, write_line
from pcli.cli.values import TABLE
from pcli.leaves.variables import listing
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import printable

MAX_COLUMNS_SHOWN = 10  # keeps the report on one screen, unless more differ; --json has them all
LITTLE_OVERLAP = 3.0  # nats of one column: a judgement of when few rows of one table lie among the other's


@command("compare", reads_circuits=False)
@click.argument("a", metavar="A.csv", type=TABLE)
@click.argument("b", metavar="B.csv", type=TABLE)
@click.option("--require", type=click.Choice(["same"]), help="After the report, exit with status 3 on any finding.")
@click.option("--plot", type=click.Path(), metavar="FILE", help="Draw the findings to a .png, .svg or .pdf file.")
@seed_option
@column_options
@table_options
@json_option
@output_option
def compare(a: str, b: str, require: str | None, as_json: bool, output: str, **options: Any) -> None:
    """Say how two tables differ, and by how much.

    Findings come from exact tests, which together raise a false alarm at most once in 2,000 times.

    Example: pcli compare january.csv july.csv
    """
    require_sound_domains(options)
    result = pcli.compare(a, b, **options)
    write_line(to_json(result) if as_json else printable("\n".join(_report(result, a, b))), output)
    if require and result["differs"]:
        raise NotTractable(f"the tables are required to be the same, and differ. {result['findings'][0]['text']}.")


def _report(result: dict[str, Any], a: str, b: str) -> Iterator[str]:
    rows_of_a, rows_of_b = result["rows"]
    if result["differs"]:
        yield f"The tables differ (p = {result['p_value']:.2g})."
    else:
        yield f"No difference is shown (p = {result['p_value']:.2g}; that takes p ≤ {LEVEL})."
    yield from (f"- {finding['text']}." for finding in result["findings"])
    yield f"\nA is {a} ({rows_of_a:,} rows) and B is {b} ({rows_of_b:,} rows). Divergences are in nats."
    yield from _divergences(result)
    yield from _lone_states(result)


def _divergences(result: dict[str, Any]) -> Iterator[str]:
    differing = sum(column["differs"] for column in result["columns"])
    shown = result["columns"][: max(MAX_COLUMNS_SHOWN, differing)]
    rows = [
        ("all columns together", result["kld"], result["reverse_kld"], ""),
        ("noise: A's halves, B's halves", result["noise"], result["reverse_noise"], ""),
    ]
    for column in shown:
        verdict = "  differs" if column["differs"] else ""
        rows.append((f"only {column['name']}", column["kld"], column["reverse_kld"], verdict))
    width = max(len(name) for name, *_ in rows)
    yield f"{'':{width}}  KLD(A‖B)  KLD(B‖A)"
    yield from (f"{name:{width}}  {forward:8.4f}  {reverse:8.4f}{verdict}" for name, forward, reverse, verdict in rows)
    more = len(result["columns"]) - len(shown)
    if more:
        yield f"and {more:,} more within noise"
    if any(max(column["kld"], column["reverse_kld"]) > LITTLE_OVERLAP for column in shown):
        yield "Where tables overlap this little, the true divergence may be far larger than that of their models."


def _lone_states(result: dict[str, Any]) -> Iterator[str]:
    """Those of the columns with no finding of them."""
    found = {finding["columns"][0] for finding in result["findings"] if finding["kind"] == "states"}
    for side, key in (("A", "only_in_a"), ("B", "only_in_b")):
        for name, states in result[key].items():
            if name not in found:
                yield f"Only {side} has {name} = {listing(states)}, which may be chance."
