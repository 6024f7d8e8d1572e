"""The options that say which columns are learned, and what they can hold."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from pcli.cli.options import (
    Decorator,
    name_list,
    stack,
)
from pcli.learning.data.options import Bound, ColumnOptions
from pcli.runtime.errors import BadInput


def _for_each_column(flag: str, metavar: str, read: Callable[[str], Any], help: str) -> Decorator:
    """An option V=VALUE, repeated for each column. `read` raises ValueError for a wrong value."""

    def gathered(ctx: click.Context, param: click.Parameter, words: Sequence[str]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for word in words:
            name, _, text = map(str.strip, word.rpartition("="))  # a name may hold =, and a value cannot
            if name in values:
                raise click.BadParameter(f"{name} is named twice.")
            try:
                values[name] = read(text if name else "")
            except ValueError:
                raise click.BadParameter(f"{word!r} is not {metavar}.") from None
        return values

    return click.option(flag, metavar=metavar, multiple=True, callback=gathered, help=help)


def _bounds(text: str) -> tuple[Bound, Bound]:
    low, high = text.split(",")
    return low, high


def require_sound_domains(options: dict[str, Any]) -> None:
    try:
        ColumnOptions(step=options["step"], bounds=options["bounds"], continuous=options["continuous"])
    except BadInput as error:
        raise click.UsageError(str(error)) from None


column_options = stack(
    name_list("--real", absent=(), help="Take these columns as real."),
    name_list("--categorical", absent=(), help="Take these columns as categorical."),
    name_list("--ignore", absent=(), help="Leave these columns out."),
    name_list("--dates", absent=(), help="Take these columns of ISO 8601 dates or times as real."),
    _for_each_column("--step", "V=S", float, "V holds only multiples of S. Repeat it for more columns."),
    _for_each_column("--bounds", "V=LOW,HIGH", _bounds, "V stays within these. Leave an open end empty."),
    click.option("--continuous", is_flag=True, help="Look for no steps, bounds or points."),
)
