"""Merges weighted points into clusters, such as the ranges of a level into the states of the next."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.learners.clustering import k_means, sums_by

POINTS_PER_CLUSTER = 3  # that Ward's method starts from. It costs their square, so k-means first joins any more
START_ROUNDS = 2  # of that k-means


def merged(points: Array, weights: Array, most: int, rng: np.random.Generator, free_cost: float = 0.0) -> Array:
    """The (points,) cluster of each of (points, dimensions) with (points,) weights. Clusters are numbered from 0.

    Ward's method keeps a light point that lies far from the others, where k-means would seldom start a cluster.
    A merge that adds less than `free_cost` to the weighted squared distances is made however few clusters are left.
    """
    of_points = np.arange(len(points))
    joined = of_points
    if len(points) > POINTS_PER_CLUSTER * most:
        joined = k_means(points, POINTS_PER_CLUSTER * most, rng, weights, START_ROUNDS)
    while True:
        _, joined = np.unique(joined, return_inverse=True)
        of_points = joined[of_points]
        sums = sums_by(joined, points * weights[:, None], joined.max() + 1)
        weights = np.bincount(joined, weights)
        points = sums / weights[:, None]
        joined = _cheapest_merges(points, weights, len(points) - most, free_cost)
        if (joined == np.arange(len(points))).all():
            return of_points


def _cheapest_merges(points: Array, weights: Array, excess: int, free_cost: float) -> Array:
    """The (points,) point that each joins, or itself. A round takes half the excess, as merges change the costs."""
    numbers = np.arange(len(points))
    centred = (points - points.mean(axis=0)).astype(np.float32)
    squares = (centred**2).sum(axis=1)
    inverses = (1 / weights).astype(np.float32)
    costs = (squares[:, None] + squares - 2 * centred @ centred.T) / (inverses[:, None] + inverses)
    rank = np.argsort(np.argsort(weights, kind="stable"))
    costs[rank[:, None] >= rank] = np.inf  # a point joins a heavier one, so no merges form a circle
    target = costs.argmin(axis=1)
    cost = costs[numbers, target]
    moving = cost < free_cost
    moving[np.argsort(cost, kind="stable")[: max(0, excess + 1) // 2]] = True
    return np.where(moving & ~moving[target], target, numbers)
