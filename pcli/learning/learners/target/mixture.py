"""The density of the features: a mixture whose components each have a histogram for every variable."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.target.coding import Coding, normalized

STEPS = 5  # of stochastic EM. More drift from the first clusters, which suit the target, to what suits all columns
PRIOR_ROWS = 1.0  # imagined in each histogram and spread as the marginal, so that no value is impossible


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array  # (components,)
    histograms: list[Array]  # (components, codes) for each variable

    @staticmethod
    def fitted(coding: Coding, codes: Array, cluster: Array, rng: np.random.Generator) -> Mixture:
        """To (variables, rows) codes, from (rows,) clusters. A component that loses its rows is dropped."""
        kernels = {at: cuts.kernels() for at, cuts in coding.cuts.items()}
        for _ in range(STEPS):
            _, cluster, sizes = np.unique(cluster, return_inverse=True, return_counts=True)
            histograms = []
            for at, own in enumerate(codes):
                size = coding.sizes[at] + 1
                counts = np.bincount(cluster * size + own, minlength=len(sizes) * size).reshape(-1, size)[:, :-1]
                prior = PRIOR_ROWS * coding.masses[at]
                if at in kernels:
                    counts = _smoothed(counts, prior, ~coding.cuts[at].points, kernels[at])
                histograms.append(normalized(counts + prior))
            mixture = Mixture(normalized(sizes), histograms)
            cluster = drawn(mixture.shares(codes, np.arange(len(codes))), rng)
        return mixture

    def shares(self, codes: Array, variables: Array) -> Array:
        """The (rows, components) probabilities, given some (chosen,) variables of (variables, rows) codes."""
        logs = np.tile(np.log(self.weights), (codes.shape[1], 1))
        of_gap = np.zeros((1, len(self.weights)))
        for at in variables:
            logs += np.r_[np.log(self.histograms[at].T), of_gap].take(codes[at], axis=0)
        return normalized(np.exp(logs - logs.max(axis=1, keepdims=True)))


def drawn(probabilities: Array, rng: np.random.Generator) -> Array:
    """A (rows,) choice from each row of (rows, choices) probabilities."""
    return (probabilities.cumsum(axis=1)[:, :-1] < rng.random((len(probabilities), 1))).sum(axis=1)


def _smoothed(counts: Array, prior: Array, spread: Array, kernels: list[Array]) -> Array:
    """(components, codes) counts, spread among the flagged (codes,) by the kernel that best predicts a row left out."""
    own = counts[:, spread]

    def score(kernel: Array) -> float:
        others = np.maximum(own @ kernel - kernel.diagonal(), 0)
        return float((own * np.log(others + prior[spread])).sum())

    smoothed = counts.astype(float)
    smoothed[:, spread] = own @ max([*kernels, np.eye(own.shape[1])], key=score)
    return smoothed
