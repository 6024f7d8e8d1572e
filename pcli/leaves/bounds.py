"""The integrals of leaves with bounds on their errors. A family that says nothing of its own gets a default."""

from collections.abc import Sequence

import numpy as np

from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves

CLOSED_FORM = 1000  # roundings, as a closed form has when it loses three digits, for example in a matrix's factors


def bounded_integrals(leaves: Leaves) -> Bounded:
    """(leaves,). A family gives its own as the attribute `bounded_integrals`."""
    parts = [_integrals_of(batch) for batch in leaves.batches]
    log = leaves.woven([part.value.log for part in parts])
    negative = leaves.woven([part.value.negative for part in parts])
    return Bounded(Signed(log, negative), leaves.woven([part.drift for part in parts]))


def _integrals_of(batch: Family) -> Bounded:
    own: Bounded | None = getattr(batch, "bounded_integrals", None)
    if own is not None:
        return own
    integrals = batch.integrals()
    return Bounded(integrals, CLOSED_FORM * rounding(np.abs(integrals.log) + 1))


def product_drifts(sides: Sequence[Leaves], powers: Sequence[float]) -> Array:
    """The (leaves,) drifts that a product of powers no longer shows, since its sides' logarithms may have cancelled.

    A family gives the drift of the numbers that it stores as the attribute `stored_drifts`.
    """
    drifts = np.zeros(len(sides[0]))
    if np.count_nonzero(powers) > 1:
        for side, alpha in zip(sides, powers, strict=True):
            stored = [getattr(batch, "stored_drifts", np.zeros(len(batch))) for batch in side.batches]
            drifts += abs(alpha) * side.woven(stored)
    return drifts
