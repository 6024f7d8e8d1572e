"""Keeps integers apart that float64 would merge, such as 64-bit codes."""

from collections.abc import Iterable

from pcli_formats.errors import FormatError
from pcli_formats.tables import numbers


class LongIntegers:
    """The digits of the long integers among the cells of a column that is held as float64."""

    def __init__(self) -> None:
        self._by_value: dict[float, int] = {}
        self.merged: tuple[int, int] | None = None  # two that have one value

    def add(self, cells: Iterable[str]) -> None:
        for integer in sorted(filter(None, map(numbers.long_integer, set(cells)))):
            earlier = self._by_value.setdefault(float(integer), integer)
            if earlier != integer:
                self.merged = self.merged or (earlier, integer)

    def labels(self, values: Iterable[float], column: str) -> list[str]:
        """The states that the column's values stand for."""
        if self.merged:
            first, second = self.merged
            raise FormatError(
                f"column {column!r} holds {first} and {second}, which are too long to be told apart as numbers. "
                "Name it with --categorical, or with --real to round them."
            )
        return [str(self._by_value.get(value) or numbers.label_of(value)) for value in values]
