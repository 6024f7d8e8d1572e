"""A small mixture on some columns. Each component is a normal law on the real ones, times a table for each other."""

from typing import NamedTuple

import numpy as np

from pcli.analysis.outliers.coding import Coding
from pcli.arrays.ragged import Array

STEPS = 3  # of EM. A rough fit is wanted, since a close one learns the outliers too
ROWS_PER_COMPONENT = 8  # at least
PRIOR_ROWS = 2.0  # with the column's own frequencies, in each component's table
LOG_TAU = np.log(2 * np.pi)


class Shape(NamedTuple):
    components: int
    floor: float  # added to each variance, in standard units
    correlated: bool


class _Normals(NamedTuple):
    """The components' normal laws at some rows, with the gaps integrated out."""

    logs: Array  # (components, rows)
    pulls: Array  # (components, rows, reals): the precision matrix times the residuals
    precisions: Array  # (components, rows or 1, reals): its diagonal, which is that of a cell given the others


class Mixture:
    """All `cells` are (rows, variables), in the codes of the whole table."""

    def __init__(self, cells: Array, columns: Array, coding: Coding, shape: Shape) -> None:
        """Fit it to the (chosen,) columns of cells that have no gaps and are in random order."""
        self.columns = columns
        self._reals = columns[coding.is_real[columns]]
        self._labelled = columns[~coding.is_real[columns]].tolist()
        count = max(1, min(shape.components, len(cells) // ROWS_PER_COMPONENT))
        squares = (cells[:count, None, columns] - cells[:, columns]) ** 2
        distances = np.where(coding.is_real[columns], squares, squares > 0).sum(axis=2)
        self._fit(cells, np.eye(count)[:, distances.argmin(axis=0)], coding, shape)
        for _ in range(STEPS if count > 1 else 0):
            logs = self._logs(cells, self._normals(cells))
            self._fit(cells, np.exp(logs - _log_sum(logs)), coding, shape)

    def _fit(self, cells: Array, shares: Array, coding: Coding, shape: Shape) -> None:
        """EM's second step, from the (components, rows) shares. A component with next to no rows is dropped."""
        shares = shares[shares.sum(axis=1) > 0.5]
        counts = shares.sum(axis=1, keepdims=True)
        self._log_weights = np.log(counts / counts.sum())  # (components, 1)
        x = cells[:, self._reals]
        self._means = (shares @ x / counts)[:, None]  # (components, 1, reals)
        residuals = x - self._means
        scatter = (residuals * (shares / counts)[:, :, None]).swapaxes(1, 2) @ residuals
        identity = np.eye(len(self._reals))
        covariance = (scatter if shape.correlated else scatter * identity) + shape.floor * identity
        self._precision = np.linalg.inv(covariance)  # (components, reals, reals)
        self._log_volumes = np.linalg.slogdet(covariance).logabsdet[:, None] + len(self._reals) * LOG_TAU
        self._tables = {}  # by variable: (components, codes + 1) logs, the last of which is for a gap
        for at in self._labelled:
            prior = PRIOR_ROWS * coding.frequencies[at]
            seen = shares @ (cells[:, at, None] == np.arange(len(prior)))
            self._tables[at] = np.c_[np.log((seen + prior) / (counts + PRIOR_ROWS)), np.zeros(len(counts))]

    def _normals(self, cells: Array) -> _Normals:
        x = cells[:, self._reals]
        gaps = np.isnan(x)
        residuals = np.nan_to_num(x) - self._means
        pulls = residuals @ self._precision
        logs = -0.5 * (np.einsum("crv,crv->cr", pulls, residuals) + self._log_volumes)
        precisions = np.diagonal(self._precision, axis1=1, axis2=2)[:, None]
        if not gaps.any():
            return _Normals(logs, pulls, precisions)
        normals = _Normals(logs, pulls, precisions.repeat(len(x), axis=1))
        self._integrate_out(gaps, normals)
        return normals

    def _integrate_out(self, gaps: Array, normals: _Normals) -> None:
        """Cholesky's elimination of (rows, reals) gaps, in place: every row's first gap at once, then its second."""
        counts = gaps.sum(axis=1)
        order = np.argsort(-counts, kind="stable")  # so that the rows with gaps left come first
        places = np.argsort(~gaps, axis=1, kind="stable")
        factors: list[Array] = []  # each (components, rows with so many gaps, reals)
        for turn in range(counts.max()):
            rows = order[: np.count_nonzero(counts > turn)]
            gap = places[rows, turn]
            each = np.arange(len(rows))
            factor = self._precision[:, gap]
            for earlier in factors:
                factor -= earlier[:, each, gap, None] * earlier[:, : len(rows)]
            root = np.sqrt(factor[:, each, gap])
            factor /= root[:, :, None]
            pull = normals.pulls[:, rows, gap] / root
            normals.logs[:, rows] += 0.5 * (pull**2 + LOG_TAU) - np.log(root)
            normals.pulls[:, rows] -= pull[:, :, None] * factor
            normals.precisions[:, rows] -= factor**2
            factors.append(factor)

    def _label_logs(self, cells: Array, at: int) -> Array:
        """(components, rows)"""
        return self._tables[at][:, np.nan_to_num(cells[:, at], nan=-1).astype(np.int64)]

    def _logs(self, cells: Array, normals: _Normals) -> Array:
        """(components, rows), with their weights."""
        return sum((self._label_logs(cells, at) for at in self._labelled), self._log_weights + normals.logs)

    def surprises(self, cells: Array) -> Array:
        """The (rows,) negative log-likelihoods."""
        return -_log_sum(self._logs(cells, self._normals(cells)))

    def cell_surprises(self, cells: Array) -> Array:
        """(rows, variables): that of each cell given the rest of its row. It is 0 at gaps and in other columns."""
        normals = self._normals(cells)
        logs = self._logs(cells, normals)
        logs -= _log_sum(logs)
        gaps = np.isnan(cells)
        precisions = np.where(gaps[:, self._reals], 1.0, normals.precisions)
        own = 0.5 * (np.log(precisions) - LOG_TAU - normals.pulls**2 / precisions)
        found = np.zeros(cells.shape)
        found[:, self._reals] = _log_sum(logs[:, :, None] - own)
        for at in self._labelled:
            found[:, at] = _log_sum(logs - self._label_logs(cells, at))
        return np.where(gaps, 0.0, found)

    def _shares_without(self, cells: Array, at: int) -> Array:
        """The components' (components, rows) probabilities, given all but one column."""
        rest = np.where(np.arange(cells.shape[1]) == at, np.nan, cells)
        logs = self._logs(rest, self._normals(rest))
        return np.exp(logs - _log_sum(logs))

    def label_law(self, cells: Array, at: int) -> Array:
        """The (rows, codes) probabilities of a categorical column, given the others."""
        return self._shares_without(cells, at).T @ np.exp(self._tables[at][:, :-1])

    def real_law(self, cells: Array, at: int) -> tuple[Array, Array, Array]:
        """The (components, rows) weights, means and standard deviations of a real column, given the others."""
        normals = self._normals(np.where(np.arange(cells.shape[1]) == at, 0.0, cells))
        (place,) = np.flatnonzero(self._reals == at)
        pulls = normals.pulls[:, :, place]
        variances = np.broadcast_to(1 / normals.precisions[:, :, place], pulls.shape)
        return self._shares_without(cells, at), -pulls * variances, np.sqrt(variances)

    def draw(self, cells: Array, at: int, rng: np.random.Generator) -> Array:
        """(rows,) values of one column, given the others."""
        if at in self._tables:
            return _chosen(self.label_law(cells, at).T, rng)
        weights, means, deviations = self.real_law(cells, at)
        chosen = (_chosen(weights, rng), np.arange(len(cells)))
        return rng.normal(means[chosen], deviations[chosen])


def _chosen(probabilities: Array, rng: np.random.Generator) -> Array:
    """One of the (choices, rows) for each row."""
    return (probabilities.cumsum(axis=0)[:-1] < rng.random(probabilities.shape[1])).sum(axis=0)


def _log_sum(logs: Array) -> Array:
    """Over the first axis of finite logs."""
    top = logs.max(axis=0)
    return top + np.log(np.exp(logs - top).sum(axis=0))
