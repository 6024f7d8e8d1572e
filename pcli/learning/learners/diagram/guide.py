"""A mixture of factorised components, which tells a diagram what to expect where it has few rows.

A diagram that chose its transitions by its rows' futures alone would learn those futures by heart. The mixture is not
deterministic, so it pools rows that the diagram has parted. It is only a prior, and validation gives it its weight.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.cells import GAP, Cells
from pcli.learning.learners.cuts import Cuts
from pcli.learning.learners.diagram.merging import merged

MIXTURES = 2  # from different starts, and averaged: one alone overfits
COMPONENTS_PER_ROOT_ROW = 3  # of each mixture; a thin curve takes that many Gaussians to follow
MAX_ROWS = 20_000  # with more, the diagram's own counts need little help
MAX_WORK = 1e8  # cells of the table times components, in a round of EM
START_STATES = 8  # of a categorical variable, that the first clusters see
EM_ROUNDS = 5  # more cost time, and hardly change the diagram
PRIOR_ROWS = 0.2  # imagined in each component, that follow the marginal
STRAY_ROWS = 1e-9  # the same for a real variable during EM, where a small share of far rows would widen a Gaussian
VARIANCE_ROWS = 10  # imagined in each component, that have the typical variance
PEAK_MASS = 0.02  # a frequent value with more is counted like a state, since no Gaussian would follow it
LEAST_LOG = -40  # of a responsibility, which keeps float32 clear of its slow subnormal numbers


@dataclass(frozen=True, eq=False)
class Guide:
    weights: Array  # (components,)
    tables: list[Array]  # (cells, components) probabilities for each variable

    @staticmethod
    def of(cells: Cells, codes: Array, rng: np.random.Generator) -> Guide:
        """Fitted to (variables, rows) cells."""
        codes = codes[:, :MAX_ROWS]
        count = max(1, int(min(COMPONENTS_PER_ROOT_ROW * codes.shape[1] ** 0.5, MAX_WORK / codes.size)))
        points = np.hstack([_coordinates(cells, variable)[own] for variable, own in enumerate(codes)])
        indicators = _indicators(cells, codes)
        mixtures = []
        for _ in range(MIXTURES):
            clusters = merged(points, np.ones(len(points)), count, rng)
            responsibilities = np.eye(clusters.max() + 1, dtype=np.float32)[clusters]
            for _ in range(EM_ROUNDS):
                mixture = _maximised(cells, indicators, responsibilities, STRAY_ROWS)
                responsibilities = mixture._responsibilities(indicators)
            mixtures.append(_maximised(cells, indicators, responsibilities, PRIOR_ROWS))
        weights = np.concatenate([mixture.weights for mixture in mixtures]) / MIXTURES
        return Guide(weights, [np.hstack(tables) for tables in zip(*(mixture.tables for mixture in mixtures))])

    def _responsibilities(self, indicators: Any) -> Array:
        """The (rows, components) posterior, from the sparse (rows, all cells) indicators."""
        logs = indicators @ np.log(np.vstack(self.tables))
        logs += np.log(self.weights)
        logs -= logs.max(axis=1, keepdims=True)
        shares = np.exp(np.maximum(logs, LEAST_LOG, out=logs), out=logs)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares


def _coordinates(cells: Cells, variable: int) -> Array:
    """Where the first clusters see each cell, as (cells + 1, dimensions). The last row is the mean, and serves gaps."""
    masses = cells.masses[variable]
    if variable in cells.cuts:
        middles = _middles(cells.cuts[variable])
        spread = np.sqrt(masses @ (middles - masses @ middles) ** 2)
        coordinates = middles[:, None] / (spread or 1)
    else:
        commonest = np.argsort(-masses, kind="stable")[:START_STATES]
        coordinates = np.arange(len(masses))[:, None] == commonest
    return np.vstack([coordinates, masses @ coordinates]).astype(np.float32)


def _middles(cuts: Cuts) -> Array:
    """The (cells,) places of the cells."""
    return (cuts.places[:-1] + cuts.places[1:]) / 2


def _indicators(cells: Cells, codes: Array) -> Any:
    """The sparse (rows, all cells) indicators of (variables, rows) cells."""
    from scipy.sparse import csr_array

    offsets = np.r_[0, np.cumsum(cells.sizes)]
    variable, row = np.nonzero(codes != GAP)
    column = offsets[variable] + codes[variable, row]
    return csr_array((np.ones(len(row), np.float32), (row, column)), (codes.shape[1], offsets[-1]))


def _maximised(cells: Cells, indicators: Any, responsibilities: Array, real_prior: float) -> Guide:
    """EM's next mixture, from (rows, all cells) indicators and (rows, components) responsibilities.

    A real variable gets `real_prior` rows in place of `PRIOR_ROWS`.
    """
    tables = []
    for variable, counts in enumerate(np.split(indicators.T @ responsibilities, np.cumsum(cells.sizes)[:-1])):
        masses = cells.masses[variable][:, None]
        if variable in cells.cuts:
            counts = _as_gaussians(counts, cells.cuts[variable]) + real_prior * masses
        else:
            counts = counts + PRIOR_ROWS * masses
        tables.append((counts / counts.sum(axis=0)).astype(np.float32))
    rows = responsibilities.sum(axis=0) + PRIOR_ROWS
    return Guide(rows / rows.sum(), tables)


def _as_gaussians(counts: Array, cuts: Cuts) -> Array:
    """The (cells, components) counts, each component's laid out as a Gaussian. Peaks keep their own."""
    from scipy.special import ndtr

    tiny = np.finfo(np.float32).tiny
    peaks = (cuts.points | (cuts.frequent & (cuts.masses > PEAK_MASS)))[:, None]
    others = np.where(peaks, 0.0, counts.astype(float))
    rows = others.sum(axis=0) + tiny
    middles = _middles(cuts)
    means = middles @ others / rows
    squares = (others * (middles[:, None] - means) ** 2).sum(axis=0)
    # Rows that share a cell do not share a value. A quarter of its width leaves most of a Gaussian inside it.
    variances = np.maximum(squares, (np.diff(cuts.places) / 4) ** 2 @ others) / rows + tiny
    typical = np.exp(np.average(np.log(variances), weights=rows))
    deviations = np.sqrt((rows * variances + VARIANCE_ROWS * typical) / (rows + VARIANCE_ROWS))
    shapes = np.where(peaks, 0.0, np.diff(ndtr((cuts.places[:, None] - means) / deviations), axis=0))
    return np.where(peaks, counts, rows * shapes / (shapes.sum(axis=0) + tiny))
