"""Leaves of every family beside what they should be, for the contract in test_families.py."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import integrate, stats

from pcli.arrays.signed import Signed
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.real.bases import Base
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.splines import Splines
from pcli.leaves.variables import Variable

STATES = ("a", "b", "c", "d")
REACH = 60  # the real examples have all their mass, to the tests' tolerance, within this distance of 0
BREAKS = (-REACH, -8, -2, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 2, 3, 8, REACH)  # they are smooth between these


@dataclass(frozen=True)
class Example:
    """A batch of leaves on the last of two variables, beside plain functions of x that say what they are."""

    leaves: Family
    functions: list[Callable]
    signed: bool  # whether the last leaf takes both signs. No other is ever negative

    @property
    def variables(self):
        states = STATES if self.leaves.kind == "categorical" else ()
        return Variable("other", states), Variable("x", states)

    @property
    def points(self):
        if self.leaves.kind == "categorical":
            return np.arange(len(STATES), dtype=float)
        return np.union1d(np.linspace(-4, 4, 401) + 1e-3, [-2, 0, 1, 3])

    def expected(self, x=None):
        x = self.points if x is None else x
        return np.array([function(x) for function in self.functions])

    def total(self, function, below=np.inf):
        """The sum or the integral of a function of x, over x < below."""
        if self.leaves.kind == "categorical":
            return function(self.points)[self.points < below].sum()
        stretches = pairwise(np.unique(np.minimum(BREAKS, below)))
        return sum(integrate.quad(function, low, high, epsabs=1e-13)[0] for low, high in stretches)

    def totals(self):
        return np.array([self.total(function) for function in self.functions])

    def unsigned(self):
        count = len(self.functions) - self.signed
        return Example(self.leaves.take(np.arange(count)), self.functions[:count], signed=False)


def categorical_example():
    table = np.array([[0.1, 0.2, 0.3, 0.4], [0, 3, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0], [2, -1, 0, 0.5]])
    functions = [lambda x, row=row: row[x.astype(int)] for row in table]
    return Example(CategoricalLeaves.of(1, Signed.of(table)), functions, signed=True)


def cut(function, low, high):
    return lambda x: np.where((low <= x) & (x < high), function(x), 0.0)


def bent_normal(x):
    """The flow through the Möbius map 2x / (1 + x) on [0, 1], which goes on with the slopes of its ends."""
    inside = np.clip(x, 0, 1)
    slope = 2 / (1 + inside) ** 2
    return stats.norm.pdf(2 * inside / (1 + inside) + slope * (x - inside)) * slope


def after_lines(density, x, y):
    """density(S(x))·S′(x), for the S that joins the points by lines and goes on with its end slopes."""
    x = np.array(x, float)
    y = np.array(y, float)
    slopes = np.diff(y) / np.diff(x)

    def function(at):
        line = np.clip(np.searchsorted(x, at, "right") - 1, 0, len(slopes) - 1)
        return density(y[line] + slopes[line] * (at - x[line])) * slopes[line]

    return function


def real_example():
    def within(leaf, low, high):
        return leaf.within(np.array([low], float), np.array([high], float))

    def gaussian(mean, std):
        return RealLeaves.gaussians(1, np.array([mean]), np.array([std]))

    student = RealLeaves.of_flows(1, Flows.affine(Base.T3, 0.5, 2.0))
    bent = RealLeaves.of_flows(1, Flows.stack(Base.NORMAL, np.array([[[0, 0, 2, 0.25], [1, 1, 0.5, 0.5]]])))
    parabola = RealLeaves.of_flows(1, Flows.affine(Base.POLYNOMIAL, 0.0, 1.0, np.array([[-0.75, -1, 1]])))
    points = ([-2, -0.5, 0.25, 1, 3], [-2, -1, 0.5, 0.75, 2])
    other_points = ([-1, 0, 1.5], [-1.5, 0.5, 1.5])
    kinked = Splines.linear(*np.array(points))
    other = Splines.linear(*np.array(other_points))
    pairs = [
        (gaussian(0.5, 1.5), stats.norm(0.5, 1.5).pdf),
        (within(student, -1, 3), cut(stats.t(3, 0.5, 0.5).pdf, -1, 3)),
        (bent, bent_normal),
        (RealLeaves.intervals(1, np.array([-2.0]), np.array([1.0])), cut(np.ones_like, -2, 1)),
        (within(RealLeaves.exponentials(1, np.array([-1.0])), 0, np.inf), stats.expon.pdf),
        (gaussian(-1.0, 1.0) * bent, lambda x: stats.norm(-1).pdf(x) * bent_normal(x)),
        (gaussian(0.6, 0.5).after(kinked), after_lines(stats.norm(0.6, 0.5).pdf, *points)),
        (within(student, -2, 2).after(kinked), cut(after_lines(stats.t(3, 0.5, 0.5).pdf, *points), -2, 3)),
        (
            gaussian(-0.5, 2.0).after(kinked) * gaussian(0.0, 1.0).after(other),
            lambda x: after_lines(stats.norm(-0.5, 2).pdf, *points)(x) * after_lines(stats.norm.pdf, *other_points)(x),
        ),
        (within(gaussian(0.0, 1.0), 1, 1), np.zeros_like),
        (within(parabola, -2, 3), cut(lambda x: (x + 0.5) * (x - 1.5), -2, 3)),
    ]
    leaves, functions = zip(*pairs)
    return Example(RealLeaves.join(leaves), list(functions), signed=True)


EXAMPLES = {CategoricalLeaves: categorical_example, RealLeaves: real_example}
