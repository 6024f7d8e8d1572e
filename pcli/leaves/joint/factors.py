"""Factorisations of scatter matrices, one for each pattern of gaps."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.joint.quadratics import block, diagonals, least_eigenvalues
from pcli.runtime.errors import NotTractable

WELL_CONDITIONED = 1e-5  # the least eigenvalue of a correlation matrix whose inverse keeps eleven digits
FEW_GAPS = 0.5  # of the variables: with more, factorising the others is the smaller job


def _cholesky(matrices: Array) -> Array:
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        raise NotTractable("a joint leaf's covariance is singular to within rounding. Add to its diagonal.") from None


def _solved(lower: Array, right: Array) -> Array:
    """(leaves, k, k) triangular matrices' inverses times (leaves, k, rows). numpy has no such solver for stacks."""
    scales = diagonals(lower)[:, :, None]
    solution = right / scales
    unit = lower / scales
    for axis in range(1, lower.shape[1]):
        solution[:, axis : axis + 1] -= unit[:, axis : axis + 1, :axis] @ solution[:, :axis]
    return solution


def _log_product(triangles: Array) -> Array:
    """The (leaves,) log determinants of (leaves, k, k)."""
    return np.log(diagonals(triangles)).sum(axis=1)


class Scatters:
    """(leaves, d, d) scatter matrices, with what all patterns of gaps can share."""

    def __init__(self, matrices: Array) -> None:
        self.matrices = matrices

    @cached_property
    def root(self) -> Array:
        return _cholesky(self.matrices)

    @cached_property
    def log_volume(self) -> Array:
        """(leaves,): half the log determinant."""
        return _log_product(self.root)

    @cached_property
    def whitening(self) -> Array:
        """The inverse of `root`."""
        return _solved(self.root, np.broadcast_to(np.eye(self.matrices.shape[1]), self.matrices.shape))

    @cached_property
    def columns(self) -> Array:
        """Its transpose, from which whole columns are fetched faster."""
        return np.ascontiguousarray(self.whitening.swapaxes(1, 2))

    @cached_property
    def _is_well_conditioned(self) -> bool:
        return bool((least_eigenvalues(self.matrices) > WELL_CONDITIONED).all())

    def factor(self, gaps: Array) -> "Factor":
        """For (d,) flags."""
        return (_OfGaps if gaps.mean() <= FEW_GAPS and self._is_well_conditioned else _OfSeen)(self, gaps)


class Factor(ABC):
    def __init__(self, scatters: Scatters, gaps: Array) -> None:
        self.seen = np.flatnonzero(~gaps)
        self.gaps = np.flatnonzero(gaps)
        self._scatters = scatters

    @abstractmethod
    def log_volume(self) -> Array:
        """(leaves,): half the log determinant of the seen variables' matrix."""

    @abstractmethod
    def whitened(self, residuals: Array) -> Array:
        """From (leaves, d, rows), with 0 in the gaps, to (leaves, k, rows) vectors of Mahalanobis's length."""

    @abstractmethod
    def pulls(self, white: Array) -> Array:
        """From those vectors to the (leaves, gaps, rows) distances by which the gaps' means move."""

    @abstractmethod
    def root(self) -> Array:
        """(leaves, gaps, gaps): a triangular factor of the gaps' conditional matrix."""


class _OfSeen(Factor):
    """Cholesky's factor with the gaps last. It is as accurate as the seen variables' own matrix allows."""

    @cached_property
    def _upper(self) -> Array:
        """(leaves, seen, seen), which is all that values need."""
        return _cholesky(block(self._scatters.matrices, self.seen, self.seen))

    @cached_property
    def _lower(self) -> Array:
        """(leaves, gaps, seen + gaps): the rows below."""
        axes = np.r_[self.seen, self.gaps]
        return _cholesky(block(self._scatters.matrices, axes, axes))[:, len(self.seen) :]

    def log_volume(self) -> Array:
        return _log_product(self._upper)

    def whitened(self, residuals: Array) -> Array:
        return _solved(self._upper, residuals[:, self.seen])

    def pulls(self, white: Array) -> Array:
        return self._lower[:, :, : len(self.seen)] @ white

    def root(self) -> Array:
        return self._lower[:, :, len(self.seen) :]


class _OfGaps(Factor):
    """The gaps take the values that shorten the whitened row most, so only their block of the precision is factorised."""

    @cached_property
    def _columns(self) -> Array:
        """(leaves, gaps, d)"""
        return self._scatters.columns.take(self.gaps, axis=1)

    @cached_property
    def _precision_root(self) -> Array:
        """(leaves, gaps, gaps)"""
        return _cholesky(self._columns @ self._columns.swapaxes(1, 2))

    def log_volume(self) -> Array:
        return self._scatters.log_volume + _log_product(self._precision_root)

    def whitened(self, residuals: Array) -> Array:
        white = self._scatters.whitening @ residuals
        if len(self.gaps):
            basis = _solved(self._precision_root, self._columns)  # orthonormal rows
            white -= basis.swapaxes(1, 2) @ (basis @ white)
        return white

    def pulls(self, white: Array) -> Array:
        return self._scatters.root[:, self.gaps] @ white

    def root(self) -> Array:
        identity = np.broadcast_to(np.eye(len(self.gaps)), self._precision_root.shape)
        return _solved(self._precision_root, identity).swapaxes(1, 2)
