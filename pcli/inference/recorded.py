"""A distribution's output at rows of recorded values, alone or times a function of them."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import block_rows, from_leaves
from pcli.inference.pairs import pair
from pcli.inference.walk.pairing import Pairing
from pcli.leaves.recorded import as_recorded


class CellEvaluator:
    """p gives its mass on each value's cell, and f its value at the value itself. Gaps are integrated out of p·f.

    The leaves of a product no longer tell the two apart, so this works on the pair walk's sides.
    """

    def __init__(self, p: Circuit, f: Circuit | None = None, purpose: str = "") -> None:
        """Both number the variables alike, and p depends on all of them."""
        pairing = Pairing.alone(p) if f is None else pair(p, f, purpose)
        powers = [1] * len(pairing.sides)
        self._product = replace(p, leaves=pairing.leaves(*powers), graph=pairing.graph(*powers), known={}, labels=None)
        assert pairing.root == self._product.root
        of_p, *self._of_f = pairing.sides
        self._of_p = as_recorded(of_p, p.variables, continuous=True)

    def __call__(self, rows: Array) -> Signed:
        """The (rows,) outputs at (rows, variables)."""
        step = block_rows(self._product.graph)
        return Signed.join([self._at_block(rows[start : start + step]) for start in range(0, len(rows), step)])

    @quiet
    def _at_block(self, rows: Array) -> Signed:
        """From (rows, variables) to (rows,)."""
        gaps = np.isnan(rows.T)
        values = self._of_p.at(rows)
        for leaves in self._of_f:
            values = values * leaves.at(np.nan_to_num(rows))
            leaf, row = np.nonzero(gaps[leaves.variable])
            values[leaf, row] = self._product.leaves.integrals[leaf]
        return from_leaves(self._product, values, gaps)
