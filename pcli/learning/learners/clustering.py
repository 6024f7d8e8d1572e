"""k-means, which gives hidden states their first meaning."""

import numpy as np

from pcli.arrays.ragged import Array

ROUNDS = 6  # the clusters are only a start for EM, so they need not converge


def sums_by(groups: Array, values: Array, count: int) -> Array:
    """The (count, columns) sums of (rows, columns) values, by the (rows,) group of each row."""
    width = values.shape[1]
    places = groups[:, None] * width + np.arange(width)
    sums = np.bincount(places.ravel(), values.ravel(), count * width)
    return sums.astype(float, copy=False).reshape(count, width)  # without any rows, bincount gives integers


def _nearest(points: Array, centres: Array) -> Array:
    """For each of (points, dimensions), the nearest of (centres, dimensions)."""
    closeness = points @ centres.T
    closeness -= 0.5 * (centres**2).sum(axis=1)
    return closeness.argmax(axis=1)


def k_means(
    points: Array, count: int, rng: np.random.Generator, weights: Array | None = None, rounds: int = ROUNDS
) -> Array:
    """The (points,) cluster of each of (points, dimensions), with (points,) weights.

    Centres start at random points, so there are more where the data is dense.
    """
    points = points.astype(np.float32)
    if weights is None:
        weights = np.ones(len(points))
    # The first to arrive, at rates that are their weights, are a weighted draw without repeats.
    arrivals = rng.exponential(size=len(points)) / weights
    centres = points[np.argsort(arrivals)[:count]]
    for _ in range(rounds):
        clusters = _nearest(points, centres)
        sizes = np.bincount(clusters, weights, len(centres))
        sums = sums_by(clusters, points * weights[:, None], len(centres))
        used = sizes > 0
        centres[used] = sums[used] / sizes[used, None]
    return _nearest(points, centres)


def principal(points: Array, most: int) -> Array:
    """(points, dimensions) along their `most` directions of largest variance."""
    if points.shape[1] <= most:
        return points
    centred = points - points.mean(axis=0)
    _, directions = np.linalg.eigh(centred.T @ centred)
    return centred @ directions[:, -most:]
