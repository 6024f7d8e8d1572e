"""The orders in which tools list the entries of a `.uai` file's tables, and the signs that show them."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.networks.record import ROW_TOLERANCE, Table
from pcli_formats.networks.source import Words
from pcli_formats.record import Array, ReadOptions, UaiOrder

# How pyAgrum lays out a file's first lines, to the space. Its rows sum to 1 in the standard order too.
_PYAGRUM_START = re.compile(r"BAYES\s+\d+\s+[\d ]+ \n\d+\s+[\d ]*\d {3}# |MARKOV\s+\d+ # nbr Nodes")


class Listing(NamedTuple):
    """A factor's table as the file has it."""

    scope: tuple[int, ...]
    shape: list[int]  # the numbers of states of those variables
    logs: Array  # (assignments,)
    is_conditional: bool  # of the scope's last variable, as in a BAYES file
    at: int  # the word that gives its number of entries

    def table(self, slowest_first: Sequence[int]) -> Table:
        """Given the variables from the one that changes slowest along the entries to the one that changes fastest."""
        if slowest_first == self.scope:
            return Table(self.scope, self.logs.reshape(self.shape))
        listed_shape = [self.shape[self.scope.index(variable)] for variable in slowest_first]
        axes = [slowest_first.index(variable) for variable in self.scope]
        return Table(self.scope, self.logs.reshape(listed_shape).transpose(axes))


def tables_of(listings: Sequence[Listing], words: Words, text: str, options: ReadOptions) -> list[Table]:
    """The tables in the order that was asked for, or else in the standard one, unless the file shows another."""
    file = _File(listings, words, text)
    tables = file.tables(options.uai_order or "standard")
    stray = file.first_stray(tables)
    if options.uai_order is None:
        file.refuse_other_orders(tables, stray)
    if stray:  # no error, since tools multiply evidence into tables
        options.note(f"{stray}, and is taken as it is; if the entries are in another order, --uai-order reads that")
    return tables


class _File:
    def __init__(self, listings: Sequence[Listing], words: Words, text: str) -> None:
        self._listings = listings
        self._words = words
        self._text = text  # with its comments

    def tables(self, order: UaiOrder) -> list[Table]:
        return [listing.table(self._slowest_first(listing, order)) for listing in self._listings]

    def _slowest_first(self, listing: Listing, order: UaiOrder) -> Sequence[int]:
        scope = listing.scope
        if order == "standard" or len(scope) < 2:
            return scope
        if order == "pgmpy":
            return scope[::-1] if listing.is_conditional else scope
        if listing.is_conditional:
            *parents, child = scope
            return [*reversed(parents), child]
        # pyAgrum shuffles a Markov factor's scope, and has the true one only in a comment.
        _, _, comment = self._lines[self._words.line(listing.at) - 1].partition("#")
        fastest_first = [int(number) for number in re.findall(r"\b[0-9]{1,9}\b", comment)]
        if sorted(fastest_first) != sorted(scope):
            raise FormatError(
                f"{self._words.place(listing.at)}: pyAgrum gives a factor's order in a comment such as # {{2, 0, 1}}, "
                "and this table has none for its variables."
            )
        return fastest_first[::-1]

    @cached_property
    def _lines(self) -> list[str]:
        return self._text.split("\n")

    def first_stray(self, tables: Sequence[Table]) -> str:
        """The start of a message on the first conditional table with a row that does not sum to 1, or ""."""
        with np.errstate(over="ignore"):
            for listing, (scope, logs) in zip(self._listings, tables):
                if listing.is_conditional and scope:
                    sums = np.exp(logs).sum(axis=-1).ravel()
                    total = sums[np.abs(sums - 1).argmax()]
                    if abs(total - 1) > ROW_TOLERANCE:
                        place = self._words.place(listing.at)
                        return f"{place}: a row of the table of x{scope[-1] + 1} sums to {total:.6g}"
        return ""

    def refuse_other_orders(self, standard: Sequence[Table], stray: str) -> None:
        """Stop where the file shows that its tables would be misread in the standard order."""
        way_out = "or with --uai-order standard if it follows the format."
        if _PYAGRUM_START.match(self._text):
            for listing, theirs, ours in zip(self._listings, self.tables("pyagrum"), standard):
                if not np.array_equal(theirs.logs, ours.logs):
                    raise FormatError(
                        f"{self._words.place(listing.at)}: the file is laid out as pyAgrum writes, which lists this "
                        f"table in another order than the format's. Read it with --uai-order pyagrum, {way_out}"
                    )
        if stray and not self.first_stray(self.tables("pgmpy")):
            raise FormatError(
                f"{stray}. All rows sum to 1 in the order that pgmpy writes. Read it with --uai-order pgmpy, {way_out}"
            )
