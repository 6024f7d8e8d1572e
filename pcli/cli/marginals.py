"""The command that prints the marginals of all variables."""

import click

from pcli import Circuit, TableOptions
from pcli.analysis import marginals as analysis
from pcli.cli.commands import command
from pcli.cli.options import circuits, given_option, output_option, restructure_option, table_options, unknown_option
from pcli.cli.output import write
from pcli.cli.rows import absent_option
from pcli.cli.values import TABLE
from pcli.io.marginals import MarginalsTable
from pcli.io.tables import Absent, Gaps, Unknown, read_rows
from pcli.logic.conditioning import Given


@command("marginals")
@circuits("p")
@given_option
@click.option("--rows", type=TABLE, metavar="DATA", help="Give the marginals for each row of a table, given its cells.")
@unknown_option
@absent_option
@table_options
@restructure_option
@output_option
def marginals(
    p: Circuit,
    given: Given | None,
    rows: str | None,
    unknown: Unknown,
    absent: Absent,
    table: TableOptions,
    output: str,
) -> None:
    """Print every variable's distribution, as CSV.

    A categorical variable has a line for each state's probability, and a real one has its mean and std.

    Example: pcli marginals summer.pc --given 'temp < 20'
    """
    if rows is None:
        write(MarginalsTable(p.variables, numbered=False).csv([analysis.marginals(p, given)]), output)
    else:
        evidence = read_rows(rows, p.variables, table, unknown, Gaps(absent=absent))
        blocks = analysis.marginals_of_rows(p, evidence, given)
        write(MarginalsTable(analysis.listed_for_rows(p), numbered=True).csv(blocks), output)
