"""Circuits with joint leaves, written as text, beside scipy's versions of what they are."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

import pcli

NAMES = ("x", "y", "z")
HEAD = "circuit 2\n" + "".join(f"var {name} real\n" for name in NAMES)
KNOTS = [
    ([-2, -0.5, 0.25, 1, 3], [-2, -1, 0.5, 0.75, 2]),
    ([-1, 0, 0.001, 1.5], [-1.5, 0.25, 0.26, 1.5]),
    ([-3, 0, 2, 2.5], [-1, 0, 1e-4, 1]),
]


def listed(values):
    return ",".join(map(repr, np.ravel(values).tolist()))


def bent(axis, x):
    """One of the splines and its slope at x."""
    xs, ys = map(np.array, KNOTS[axis])
    slopes = np.diff(ys) / np.diff(xs)
    line = np.clip(np.searchsorted(xs, x, "right") - 1, 0, len(slopes) - 1)
    return ys[line] + slopes[line] * (x - xs[line]), slopes[line]


@dataclass
class Law:
    mean: np.ndarray
    scatter: np.ndarray
    freedom: float = np.inf
    splines: bool = False

    @staticmethod
    def random(seed, **options):
        rng = np.random.default_rng(seed)
        root = 0.6 * rng.normal(size=(3, 3))
        return Law(0.5 * rng.normal(size=3), root @ root.T + 0.3 * np.eye(3), **options)

    def line(self, name):
        if self.freedom == np.inf and not self.splines:
            return f"{name} = gaussian x,y,z mean={listed(self.mean)} covariance={listed(self.scatter)}\n"
        splines = "splines=s0,s1,s2" if self.splines else ""
        return f"{name} = flow x,y,z freedom={self.freedom} {splines} mean={listed(self.mean)} scatter={listed(self.scatter)}\n"

    def pdf(self, rows):
        """At (rows, 3) that all have the same gaps."""
        keep = np.flatnonzero(~np.isnan(rows[0]))
        if not len(keep):
            return np.ones(len(rows))
        z, slopes = rows[:, keep], np.ones((len(rows), 1))
        if self.splines:
            z, slopes = np.array([bent(axis, rows[:, axis]) for axis in keep]).transpose(1, 2, 0)
        law = stats.multivariate_t(self.mean[keep], self.scatter[np.ix_(keep, keep)], self.freedom)
        return np.exp(law.logpdf(z)) * slopes.prod(axis=1)


class Mixture:
    def __init__(self, *laws):
        self.laws = laws
        self.weights = [1.0] if len(laws) == 1 else [0.3, 0.7]
        splines = "".join(f"spline s{at} x={listed(x)} y={listed(y)}\n" for at, (x, y) in enumerate(KNOTS))
        self.text = HEAD + splines + "".join(law.line(f"l{at}") for at, law in enumerate(laws))
        self.text += "mix = sum " + " ".join(f"{weight}*l{at}" for at, weight in enumerate(self.weights))
        self.circuit = pcli.loads(self.text)

    def pdf(self, rows):
        rows = np.atleast_2d(np.array(rows, float))
        return sum(weight * law.pdf(rows) for weight, law in zip(self.weights, self.laws))

    def along(self, row, axis, low=-np.inf, high=np.inf):
        """Nodes on one axis between the ends, and the masses that they stand for, with the row's other cells."""
        x, weights = line_rule(axis, low, high)
        rows = np.tile(np.array(row, float), (len(x), 1))
        rows[:, axis] = x
        return x, weights * self.pdf(rows)


def line_rule(axis, low=-np.inf, high=np.inf):
    """Gauss-Legendre between the knots, on panels that widen toward 10⁶."""
    far = np.geomspace(4, 1e6, 50)
    cuts = np.unique(np.clip(np.r_[-far, far, np.linspace(-4, 4, 17), KNOTS[axis][0]], low, high))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    halves = np.diff(cuts)[:, None] / 2
    return (cuts[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()


def values(circuit, rows):
    """At (rows, 3), whichever of the variables the circuit has."""
    rows = np.atleast_2d(np.array(rows, float))
    return pcli.eval(circuit, {name: rows[:, NAMES.index(name)] for name in circuit.names})


KINDS = {
    "gaussian": {},
    "student": {"freedom": 6.0},
    "bent normal": {"splines": True},
    "bent student": {"freedom": 8.0, "splines": True},
}
