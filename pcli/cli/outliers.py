"""The command that finds a table's odd rows."""

from itertools import chain

import click
import numpy as np

from pcli import Circuit, TableOptions
from pcli.analysis.outliers.search import RESULTS, Found, Request, searching
from pcli.api.outliers import model_or_surveyor
from pcli.cli.commands import command
from pcli.cli.options import name_list, output_option, seed_option, table_options
from pcli.cli.output import write
from pcli.cli.rows import absent_option, copy_option
from pcli.cli.values import CIRCUIT, TABLE
from pcli.io.reports import csv_texts, spelled
from pcli.io.tables import Absent, Gaps, csv_header
from pcli.leaves.variables import Variables


@command("outliers")
@click.argument("data", type=TABLE)
@click.option("--model", type=CIRCUIT, metavar="P", help="Judge by this circuit, and not by the table itself.")
@click.option("--top", type=click.IntRange(min=1), metavar="N", help="Give only the N oddest rows, the oddest first.")
@copy_option
@absent_option
@seed_option
@name_list("--real", absent=(), help="Without --model: take these columns as real.")
@name_list("--categorical", absent=(), help="Without --model: take these columns as categorical.")
@name_list("--ignore", absent=(), help="Without --model: leave these columns out.")
@name_list("--dates", absent=(), help="Without --model: take these columns of ISO 8601 dates or times as real.")
@table_options
@output_option
def outliers(
    data: str,
    model: Circuit | None,
    top: int | None,
    copy: list[str],
    absent: Absent,
    seed: int,
    table: TableOptions,
    output: str,
    **kinds: list[str],
) -> None:
    """Say how odd each row is, and which cell is to blame.

    A higher score is odder. p_value is the share of the model's own rows that are as odd, among those with the same
    gaps. column, value and expected give the cell most to blame, and what the rest of its row would suggest.

    Example: pcli outliers days.csv --model summer.pc --top 3
    """
    request = Request(table, Gaps(absent=absent), copy, top, seed)
    with searching(data, model_or_surveyor(model, table, **kinds), request) as search:
        lines = (_lines(found, search.variables) for found in search.blocks)
        first = next(lines, b"")  # so that a table which is refused prints no header
        write(chain([csv_header([*copy, *RESULTS]), first], lines), output)


def _lines(found: Found, variables: Variables) -> bytes:
    ranked = found.ranked
    names = np.full(len(ranked.numbers), "", object)
    expected = names.copy()
    for at, own in found.by_variable():
        names[own] = variables[at].name
        expected[own] = spelled(variables[at], found.blame.expected[own])
    numbers = [map(repr, column.tolist()) for column in (ranked.numbers + 1, ranked.score, ranked.p_value)]
    return csv_texts([*ranked.copied.T, *numbers, names, found.blamed(ranked.typed, ""), expected])
