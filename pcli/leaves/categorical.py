"""Leaves on categorical variables: one value for each state."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.runtime.resources import require_memory


@dataclass(frozen=True, eq=False)
class Tables:
    offsets: Array
    entries: Signed

    @staticmethod
    def ones(sizes: Array) -> Tables:
        return Tables(ragged.offsets_of(sizes), Signed.ones(int(sizes.sum())))

    @staticmethod
    def join(parts: Sequence[Tables]) -> Tables:
        sizes = np.concatenate([part.sizes for part in parts])
        return Tables(ragged.offsets_of(sizes), Signed.join([part.entries for part in parts]))

    @property
    def sizes(self) -> Array:
        return ragged.lengths(self.offsets)

    def take(self, rows: Array) -> Tables:
        require_memory(40 * float(self.sizes[rows].sum()), "the categorical leaves")
        sizes, positions = ragged.select(self.offsets, rows)
        return Tables(ragged.offsets_of(sizes), self.entries[positions])

    def __mul__(self, other: Tables) -> Tables:
        return replace(self, entries=self.entries * other.entries)

    def __pow__(self, alpha: float) -> Tables:
        return replace(self, entries=self.entries**alpha)

    def log(self) -> Tables:
        return replace(self, entries=Signed.of(np.where(self.entries.nonzero, self.entries.log, 0.0)))

    def integrals(self) -> Signed:
        return self.entries.sum_rows(self.offsets)

    def any(self, flags: Array) -> Array:
        """Whether each table has a non-zero entry among those flagged."""
        return ragged.reduce(np.logical_or, flags & self.entries.nonzero, self.offsets, False)
