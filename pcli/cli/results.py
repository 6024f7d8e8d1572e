"""What the commands that give one number share: the choice of an estimate, and the result with its error."""

import click

from pcli.arrays.digits import is_rough
from pcli.arrays.number import Real
from pcli.cli.options import seed_option, stack
from pcli.cli.output import write_number
from pcli.cli.values import whole

estimate_options = stack(
    click.option(
        "--estimate",
        type=whole,
        metavar="N",
        help="Give a Monte Carlo value from N samples, also where the exact one is refused.",
    ),
    seed_option,
)


def write_result(value: Real, as_json: bool, output: str, query: str) -> None:
    """JSON gets the bound where the result has fewer digits than are promised."""
    bound = {"error_bound": value.error_bound} if is_rough(value) else {}
    write_number(value, as_json, output, query=query, **bound)
