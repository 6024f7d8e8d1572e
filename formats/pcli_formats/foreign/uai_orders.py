"""The orders in which tools list the entries of a `.uai` file's tables, and the signs that show them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.record import Array, UaiOrder

ROW_TOLERANCE = 1e-3  # on the sum of a row of probabilities: a judgement, with room for entries of four digits
# How pyAgrum lays out a file's first lines, to the space. Its rows sum to 1 in the standard order too.
_PYAGRUM_START = re.compile(r"BAYES\s+\d+\s+[\d ]+ \r?\n\d+\s+[\d ]*\d {3}# |MARKOV\s+\d+ # nbr Nodes")


class Listing(NamedTuple):
    """A factor's table as the file has it."""

    scope: list[int]
    shape: list[int]  # the numbers of states of those variables
    entries: Array  # (assignments,)
    is_conditional: bool  # of the scope's last variable, as in a BAYES file
    place: str  # FILE:LINE
    comment: str  # beside its number of entries

    def table(self, order: UaiOrder) -> Array:
        """The entries, with one axis for each variable of the scope."""
        variables = self._slowest_first(order)
        listed_shape = [self.shape[self.scope.index(variable)] for variable in variables]
        return self.entries.reshape(listed_shape).transpose([variables.index(variable) for variable in self.scope])

    def _slowest_first(self, order: UaiOrder) -> list[int]:
        """The variables, from the one that changes slowest along the entries to the one that changes fastest."""
        if order == "standard" or len(self.scope) < 2:
            return self.scope
        if order == "pgmpy":
            return self.scope[::-1] if self.is_conditional else self.scope
        if self.is_conditional:
            *parents, child = self.scope
            return [*reversed(parents), child]
        # pyAgrum shuffles a Markov factor's scope, and has the true one only in a comment.
        fastest_first = [int(number) for number in re.findall(r"\b[0-9]{1,9}\b", self.comment)]
        if sorted(fastest_first) != sorted(self.scope):
            raise FormatError(
                f"{self.place}: pyAgrum gives a factor's order in a comment such as # {{2, 0, 1}}, "
                "and this table has none for its variables."
            )
        return fastest_first[::-1]

    def stray_sum(self, order: UaiOrder) -> float | None:
        """The sum of a conditional table's row that is furthest from 1, unless it is near."""
        if not self.is_conditional or not self.scope:
            return None
        with np.errstate(over="ignore"):
            sums = self.table(order).sum(axis=-1).ravel()
        worst = float(sums[np.abs(sums - 1).argmax()])
        return worst if abs(worst - 1) > ROW_TOLERANCE else None


def refuse_other_orders(text: str, listings: Sequence[Listing]) -> None:
    """Stop where a file shows that its tables would be misread in the standard order."""
    way_out = "or with --uai-order standard if it follows the format."
    if _PYAGRUM_START.match(text):
        for listing in listings:
            if not np.array_equal(listing.table("pyagrum"), listing.table("standard")):
                raise FormatError(
                    f"{listing.place}: the file is laid out as pyAgrum writes, which lists this table in another order "
                    f"than the format's. Read it with --uai-order pyagrum, {way_out}"
                )
    stray = _first_stray(listings, "standard")
    if stray and not _first_stray(listings, "pgmpy"):
        raise FormatError(
            f"{stray}. All rows sum to 1 in the order that pgmpy writes. Read it with --uai-order pgmpy, {way_out}"
        )


def doubt(listings: Sequence[Listing], order: UaiOrder) -> str:
    """A note on rows that do not sum to 1, or "". They are no error, since tools multiply evidence into tables."""
    stray = _first_stray(listings, order)
    return stray and f"{stray}, and is taken as it is; if the entries are in another order, --uai-order reads that"


def _first_stray(listings: Sequence[Listing], order: UaiOrder) -> str:
    """The start of a message on the first table with a row that does not sum to 1, or ""."""
    for listing in listings:
        total = listing.stray_sum(order)
        if total is not None:
            return f"{listing.place}: a row of the table of x{listing.scope[-1] + 1} sums to {total:.6g}"
    return ""
