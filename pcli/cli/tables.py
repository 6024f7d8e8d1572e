"""Commands that read or write a table."""

import click

from pcli import Circuit, TableOptions
from pcli.cli.options import CIRCUIT, TABLE, command, json_option, output_option, table_options, unknown_option
from pcli.cli.output import number_lines, write, write_number
from pcli.files.tables import Unknown
from pcli.queries import rows


@command("eval")
@click.argument("a", type=CIRCUIT)
@click.argument("data", type=TABLE)
@click.option("--log", is_flag=True, help="Print logarithms.")
@click.option("--mean", is_flag=True, help="Print only the mean over the rows.")
@unknown_option
@table_options
@json_option
@output_option
def eval_(
    a: Circuit, data: str, log: bool, mean: bool, unknown: Unknown, table: TableOptions, as_json: bool, output: str
) -> None:
    """Print a circuit's value at each row of a table.

    Columns are found by name, and an empty cell is integrated out.

    Example: pcli eval summer.pc days.csv --log
    """
    if as_json and not mean:
        raise click.UsageError("--json goes with --mean.")
    blocks = rows.values_at(a, data, log, table, unknown)
    if mean:
        write_number(rows.mean(blocks, log), as_json, output, query="eval")
    else:
        write((number_lines(values, log) for values in blocks), output)
