"""Sizes that a file only declares, which must be refused before anything of that size is made."""

from collections.abc import Sequence

from pcli_formats.errors import TooLarge
from pcli_formats.foreign.nodes import MAX_STATES
from pcli_formats.variables import Variable

# What CPython takes, rounded up.
BYTES_PER_VARIABLE = 256  # the object and its name
BYTES_PER_STATE = 64  # its label
BYTES_PER_ENTRY = 16  # the number and its logarithm


class Room:
    """Counts bytes against a limit."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._taken = 0

    def for_variables(self, count: int) -> None:
        self._take(count * BYTES_PER_VARIABLE, "this many variables")

    def for_states(self, count: int) -> None:
        if count > MAX_STATES:
            raise TooLarge(f"a variable has more states than the limit of {MAX_STATES:,}")
        self._take(count * BYTES_PER_STATE, "this many states")

    def for_entries(self, count: int) -> None:
        self._take(count * BYTES_PER_ENTRY, "the tables up to this one")

    def _take(self, size: int, what: str) -> None:
        self._taken += size
        if self._taken > self._limit:
            raise TooLarge(f"{what} would go over the limit of {self._limit / 2**20:,.1f} MiB. Raise --max-memory")


def numbered_variables(sizes: Sequence[int]) -> list[Variable]:
    """x1, x2, …, with the states 0, 1, …."""
    labels = {size: tuple(map(str, range(size))) for size in set(sizes)}
    return [Variable(f"x{number}", "categorical", labels[size]) for number, size in enumerate(sizes, 1)]
