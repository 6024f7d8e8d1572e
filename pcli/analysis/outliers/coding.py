"""A table's cells as the small mixtures read them: reals in standard units, and the commoner labels by number."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.leaves.variables import Variables, are_real

TAIL = 0.01  # of a column at each end, which its usual range leaves out
WILD = 3  # usual ranges beyond that range: a value further out would swamp the column's spread
FARTHEST = 1e6  # standard units: squares of more would drown the row's other cells in rounding
CONSTANT_SPREAD = 1e-3  # of a constant column's value, so that any other value is odd
MOST_LABELS = 256  # of a column. A mixture's rows show no more, so all the rarer ones count as one


class Coding:
    def __init__(self, variables: Variables, rows: Array) -> None:
        """From (rows, variables), with nan for gaps."""
        self.is_real = are_real(variables)
        self.centre = np.zeros(len(variables))
        self.spread = np.ones(len(variables))
        self.fences = np.tile([[-np.inf], [np.inf]], len(variables))  # (2, variables), in standard units
        self.states: dict[int, Array] = {}  # by variable: the (codes,) commonest states first
        self.frequencies: dict[int, Array] = {}  # by variable: (codes + 2,), ending with the rarer and the unseen
        self._codes: dict[int, Array] = {}  # by variable: (states + 1,), ending with that of an unseen label
        for at, (variable, column) in enumerate(zip(variables, rows.T)):
            values = column[~np.isnan(column)]
            if not variable.is_real:
                self._count(at, np.bincount(values[values >= 0].astype(np.int64), minlength=len(variable.states)))
            elif len(values):
                self._measure(at, values)

    @quiet
    def _measure(self, at: int, values: Array) -> None:
        """From a real column's (cells,) values."""
        low = np.quantile(values, TAIL, method="higher")
        high = np.quantile(values, 1 - TAIL, method="lower")
        reach = WILD * (high - low) if high > low else np.inf
        fences = np.array([low - reach, high + reach])
        centre = np.quantile(values, 0.5, method="lower")
        offsets = values.clip(*fences) / 2 - centre / 2  # halved, and scaled below, so that nothing overflows
        size = np.abs(offsets).max()
        self.centre[at] = centre
        self.spread[at] = 2 * (offsets / size).std() * size if size else CONSTANT_SPREAD * (abs(centre) or 1)
        self.fences[:, at] = (fences - centre) / self.spread[at]

    def _count(self, at: int, counts: Array) -> None:
        """From the (states,) counts of a categorical column."""
        common = np.argsort(-counts, kind="stable")[:MOST_LABELS]
        codes = np.full(len(counts) + 1, len(common))
        codes[common] = np.arange(len(common))
        codes[-1] = len(common) + 1
        total = counts.sum() + 1
        coded = np.bincount(codes[:-1], counts, len(common) + 2)
        coded = np.maximum(coded, 1 / total)  # what was never seen is as much rarer than one row as that is than all
        self.states[at] = common
        self.frequencies[at] = coded / coded.sum()
        self._codes[at] = codes

    @quiet
    def __call__(self, rows: Array) -> Array:
        """(rows, variables) in their codes. An unseen label comes as −1, and gaps stay."""
        cells = ((rows - self.centre) / self.spread).clip(-FARTHEST, FARTHEST)
        for at, codes in self._codes.items():
            present = ~np.isnan(rows[:, at])
            cells[present, at] = codes[rows[present, at].astype(np.int64)]
        return cells
