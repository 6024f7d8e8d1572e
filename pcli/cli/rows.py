"""The options of the commands that read rows for a model."""

import click

from pcli.cli.options import name_list

absent_option = click.option(
    "--absent",
    type=click.Choice(["error", "missing"]),
    default="error",
    help="How to take a column that the table lacks: as bad input, or as all gaps.",
)
copy_option = name_list("--copy", absent=(), help="Put these columns of the table first, untouched.")
