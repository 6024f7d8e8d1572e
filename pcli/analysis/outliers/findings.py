"""What is said of each row, whichever model judges it."""

from typing import NamedTuple, Protocol

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variables

NO_COLUMN = -1  # to blame, in a row that has no cells


class Blame(NamedTuple):
    """Both are (rows,)."""

    column: Array  # the position of a variable
    expected: Array  # its mean or likeliest state given the rest of the row, or nan


class Judge(Protocol):
    """Its rows are (rows, variables), with nan for a gap and −1 for a label that the variable lacks."""

    variables: Variables

    def rank(self, rows: Array) -> tuple[Array, Array]:
        """The (rows,) scores, of which the higher is odder, and the (rows,) p-values."""

    def blame(self, rows: Array) -> Blame: ...
