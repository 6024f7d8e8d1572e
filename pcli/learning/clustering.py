"""k-means, which gives hidden states their first meaning."""

import numpy as np

from pcli.arrays.ragged import Array


def sums_by(groups: Array, values: Array, count: int) -> Array:
    """The sum of the rows in each group."""
    width = values.shape[1]
    sums = np.bincount((groups[:, None] * width + np.arange(width)).ravel(), values.ravel(), count * width)
    return sums.astype(float, copy=False).reshape(count, width)  # without any rows, bincount gives integers


def nearest(points: Array, centres: Array) -> Array:
    scores = points @ centres.T
    scores -= 0.5 * (centres**2).sum(axis=1)
    return scores.argmax(axis=1)


def k_means(
    points: Array, count: int, rng: np.random.Generator, weights: Array | None = None, rounds: int = 6
) -> Array:
    """Each point's cluster. Centres start at random points, so there are more where the data is dense."""
    points, weights = points.astype(np.float32), np.ones(len(points)) if weights is None else weights
    centres = points[np.argsort(rng.exponential(size=len(points)) / weights)[:count]]
    for _ in range(rounds):
        clusters = nearest(points, centres)
        sizes = np.bincount(clusters, weights, len(centres))
        centres[sizes > 0] = (
            sums_by(clusters, points * weights[:, None], len(centres))[sizes > 0] / sizes[sizes > 0, None]
        )
    return nearest(points, centres)


def principal(points: Array, most: int) -> Array:
    """The points along their `most` directions of largest variance."""
    if points.shape[1] <= most:
        return points
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -most:]
