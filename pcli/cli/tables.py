"""Commands that read or write a table."""

import os
from collections.abc import Iterable
from contextlib import nullcontext
from itertools import chain
from typing import get_args

import click

from pcli import Circuit, TableOptions
from pcli.analysis import filling, markers, rows
from pcli.arrays.ragged import Array
from pcli.cli.commands import command
from pcli.cli.options import (
    circuits,
    cluster_options,
    device_option,
    given_option,
    json_option,
    name_list,
    output_option,
    restructure_option,
    seed_option,
    table_options,
    unknown_option,
)
from pcli.cli.output import number_lines, require_text_name, write, write_number
from pcli.cli.progress import watching_search
from pcli.cli.rows import absent_option, copy_option
from pcli.cli.values import CIRCUIT, TABLE, whole
from pcli.io.copying import Copied
from pcli.io.refilling import refilled
from pcli.io.streams import replacing
from pcli.io.tables import Absent, Gaps, Unknown, csv_header, csv_rows, read_rows
from pcli.logic.conditioning import Given
from pcli.queries import sampling
from pcli.queries.marginal_map import MAX_WORK, asked_variables, marginal_map

approximate_option = click.option(
    "--approximate", is_flag=True, help="Maximise one term, where the circuit is not deterministic."
)
continuous_option = click.option(
    "--continuous", is_flag=True, help="Do not round to the values that a column could hold, nor keep to its bounds."
)


@command("eval")
@click.argument("a", type=CIRCUIT)
@click.argument("data", type=TABLE)
@click.option("--log", is_flag=True, help="Print logarithms.")
@click.option("--mean", is_flag=True, help="Print only the mean over the rows.")
@unknown_option
@absent_option
@table_options
@device_option
@cluster_options
@json_option
@output_option
def eval_(
    a: Circuit,
    data: str,
    log: bool,
    mean: bool,
    unknown: Unknown,
    absent: Absent,
    table: TableOptions,
    device: str | None,
    as_json: bool,
    output: str,
) -> None:
    """Print a circuit's value at each row of a table.

    Columns are found by name, and an empty cell is integrated out.

    Example: pcli eval summer.pc days.csv --log
    """
    if as_json and not mean:
        raise click.UsageError("--json goes with --mean.")
    blocks = rows.values_at(a, read_rows(data, a.variables, table, unknown, Gaps(absent=absent)), log, device)
    if mean:
        write_number(rows.mean(blocks, log), as_json, output, query="eval")
    else:
        write((number_lines(values, log) for values in blocks), output)


@command("sample")
@circuits("p")
@click.option("-n", "count", type=whole, default=1, metavar="N", show_default=True, help="How many rows.")
@seed_option
@given_option
@continuous_option
@device_option
@restructure_option
@output_option
def sample(
    p: Circuit, count: int, seed: int, given: Given | None, continuous: bool, device: str | None, output: str
) -> None:
    """Draw independent samples, as CSV.

    Example: pcli sample summer.pc -n 5 --given 'temp < 20'
    """
    _write_own_rows(p, given, sampling.draws(p, count, seed, given, device, continuous), output)


def _write_own_rows(p: Circuit, given: Given | None, blocks: Iterable[Array], output: str) -> None:
    """Blocks of (rows, variables) that come from the circuit, as a table."""
    blanker = markers.Blanker(p, given)
    header = csv_header(variable.name for variable in blanker.variables)
    write(chain([header], (csv_rows(blanker.variables, blanker(block)) for block in blocks)), output)


@command("map")
@circuits("p")
@name_list("--of", help="Give the marginal MAP of these categorical variables, by a search in any circuit.")
@given_option
@approximate_option
@continuous_option
@click.option(
    "--max-work",
    type=whole,
    metavar="N",
    help=f"The most edges that the search of --of visits.  [default: {MAX_WORK:.0e}]",
)
@restructure_option
@output_option
def map_(
    p: Circuit,
    of: list[str] | None,
    given: Given | None,
    approximate: bool,
    continuous: bool,
    max_work: int | None,
    output: str,
) -> None:
    """Print the most probable state of all variables, or of some.

    For all, the circuit must be deterministic. With --of, the others are integrated out, and --approximate stops the
    search after a few seconds, with its best assignment so far.

    Example: pcli map summer.pc --given 'temp < 20'
    """
    if max_work is not None and (of is None or not max_work):
        raise click.UsageError("--max-work takes a number from 1 up, and goes with --of.")
    if of is None:
        _write_own_rows(p, given, [sampling.best_row(p, given, approximate, continuous)], output)
        return
    asked = asked_variables(p.variables, of)
    with watching_search() as watch:
        row = marginal_map(p, asked, given, approximate, max_work, watch)
    write([csv_header(of), csv_rows(asked, row)], output)


@command("impute")
@click.argument("p", type=CIRCUIT)
@click.argument("data", type=TABLE)
@click.option("--method", type=click.Choice(get_args(filling.Method)), default="mean", show_default=True)
@click.option(
    "--mask", type=click.Path(), metavar="FILE", help="Write a table with 1 for each filled cell, and else 0."
)
@seed_option
@given_option
@approximate_option
@continuous_option
@unknown_option
@absent_option
@table_options
@output_option
def impute(
    p: Circuit,
    data: str,
    method: filling.Method,
    mask: str | None,
    seed: int,
    given: Given | None,
    approximate: bool,
    continuous: bool,
    unknown: Unknown,
    absent: Absent,
    table: TableOptions,
    output: str,
) -> None:
    """Fill a table's gaps, and leave all else as it is.

    mean gives each gap its conditional mean or likeliest state, and median gives a real one its median instead.
    map and sample fill a row's gaps jointly.

    Example: pcli impute summer.pc days.csv
    """
    if mask is not None:
        require_text_name(mask)
        if os.path.realpath(mask) == os.path.realpath(output):
            raise click.UsageError("--mask needs a file of its own, apart from the filled table's.")
    imputer = filling.Imputer(p, method, seed, given, approximate, continuous)
    with nullcontext() if mask is None else replacing(mask) as stream:
        write(refilled(data, imputer.circuit.variables, imputer, table, unknown, absent, stream), output)


def _levels(context: click.Context, option: click.Parameter, text: str | None) -> list[float]:
    level = click.FloatRange(0, 1, min_open=True, max_open=True)
    return [] if text is None else [level(word, option, context) for word in text.split(",")]


@command("predict")
@click.argument("p", type=CIRCUIT)
@click.argument("data", type=TABLE)
@click.option(
    "--target", required=True, metavar="V", help="The variable to predict. It needs no column, and one is not read."
)
@click.option("--label", is_flag=True, help="Add the likeliest state.")
@click.option("--quantiles", callback=_levels, metavar="Q,Q", help="Add these quantiles, such as 0.05,0.5,0.95.")
@copy_option
@given_option
@unknown_option
@absent_option
@table_options
@output_option
def predict(
    p: Circuit,
    data: str,
    target: str,
    label: bool,
    quantiles: list[float],
    copy: list[str],
    given: Given | None,
    unknown: Unknown,
    absent: Absent,
    table: TableOptions,
    output: str,
) -> None:
    """Predict one variable from each row's other cells.

    The columns are the probabilities of its states, or its mean and std.

    Example: pcli predict summer.pc days.csv --target sky
    """
    copied = Copied(copy)
    gaps = Gaps(unread=markers.giving_away(p.variables, target), absent=absent)
    evidence = read_rows(data, p.variables, table, unknown, gaps, copied)
    columns, blocks = filling.predictions(p, evidence, filling.Question(target, label, quantiles), given)
    header = csv_header(copied.before(column.name for column in columns))
    lines = (csv_rows(columns, block, copied) for block in blocks)
    first = next(lines, b"")  # so that a table which is refused prints no header
    write(chain([header, first], lines), output)
