"""A distribution's output at rows of recorded values, alone or times a function of them."""

from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import block_rows, from_leaves
from pcli.inference.pairs import pair
from pcli.inference.walk.pairing import Pairing
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.recorded import as_recorded, domains_of
from pcli.runtime.errors import NotTractable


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
        leaves = self._product.leaves
        self._joint = leaves.units_of(JointLeaves)
        self._single = np.setdiff1d(np.arange(len(leaves)), self._joint)
        self._of_joint = leaves.take(self._joint)
        self._of_single = leaves.take(self._single)
        for variable in (leaves.joint_variables - p.leaves.joint_variables).intersection(domains_of(p.variables)):
            raise NotTractable(
                f"{purpose} reads a value of {p.names[variable]} as its cell, which a function with a joint leaf on "
                "it cannot follow. Learn the distribution with --continuous."
            )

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
            leaf, row = np.nonzero(gaps[leaves.variable[self._single]])
            values[self._single[leaf], row] = self._of_single.integrals[leaf]
        if self._of_f and len(self._joint):  # p reads their variables as they are, just as f does
            values[self._joint] = self._of_joint.at(rows)
        return from_leaves(self._product, values, gaps)
