"""Leaves that share a piecewise-linear spline, against scipy's quadrature and direct formulas."""

from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, special, stats

from family_examples import after_lines
from pcli.leaves.family import Block
from pcli.leaves.real import overlaps
from pcli.leaves.real.bases import Base
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.splines import Splines
from pcli.runtime.errors import NotTractable

OPTIONAL = {"flow_splines", "flow_maps", "left_slopes"}


class Column:
    """Gaussians, and one t₃ last, after a random spline whose slopes differ a hundredfold."""

    def __init__(self, seed, count=4, knots=9, narrowest=0.1):
        rng = np.random.default_rng(seed)
        self.z = np.sort(rng.uniform(-3, 3, knots))
        self.x = np.cumsum(np.diff(self.z, prepend=0) * 10 ** rng.uniform(-1, 1, knots))
        self.x -= np.median(self.x)
        self.spline = Splines.linear(self.x, self.z)
        self.mean = rng.uniform(-2.5, 2.5, count)
        self.std = narrowest ** rng.random(count)
        student = RealLeaves.of_flows(0, Flows.affine(Base.T3, 0.3, 0.5))
        self.of_z = RealLeaves.join([RealLeaves.gaussians(0, self.mean, self.std), student])
        self.leaves = self.of_z.after(self.spline)
        densities = [lambda z, m=m, s=s: normal((z - m) / s) / s for m, s in zip(self.mean, self.std)]
        densities.append(lambda z: (1 + ((z - 0.3) / 2) ** 2 / 3) ** -2 / (np.pi * 3**0.5))
        self.functions = [after_lines(density, self.x, self.z) for density in densities]

    def values(self, x):
        return np.array([function(x) for function in self.functions])

    def line(self, x):
        """The slope and intercept of the spline at x."""
        slopes = np.diff(self.z) / np.diff(self.x)
        at = np.clip(self.x.searchsorted(x) - 1, 0, len(slopes) - 1)
        return slopes[at], self.z[at] - slopes[at] * self.x[at]


def normal(y):
    return np.exp(-y * y / 2) / np.sqrt(2 * np.pi)


def quad(function, knots, low=-np.inf, high=np.inf):
    cuts = np.unique(np.clip(np.r_[-np.inf, knots, np.inf], low, high))
    return sum(integrate.quad(function, *ends, epsabs=1e-16, epsrel=1e-11, limit=200)[0] for ends in pairwise(cuts))


def all_pairs(p, q):
    left, right = np.indices((len(p), len(q))).reshape(2, -1)
    return p.take(left) * q.take(right)


def at(leaves, x):
    return leaves.at(np.tile(x, (len(leaves), 1))).values()


def interval(low, high):
    return RealLeaves.intervals(0, np.array([low], float), np.array([high], float))


def copies(leaf, count):
    return leaf.take(np.zeros(count, np.int64))


def log_overlaps(p, q):
    """For all pairs of Gaussians: between two knots the product is a normal density, with a mass from scipy's CDF."""
    logs = []
    for low, high in pairwise(np.r_[-np.inf, np.union1d(p.x, q.x), np.inf]):
        inside = np.clip(low / 2 + high / 2, -1e9, 1e9)
        (slope, intercept), (other_slope, other_intercept) = p.line(inside), q.line(inside)
        mean, std = (p.mean[:, None] - intercept) / slope, p.std[:, None] / slope
        other_mean, other_std = (q.mean - other_intercept) / other_slope, q.std / other_slope
        spread = np.hypot(std, other_std)
        centre = (mean * other_std**2 + other_mean * std**2) / spread**2
        a, b = ((end - centre) * spread / (std * other_std) for end in (low, high))
        below, upto = special.log_ndtr(np.where(a > 0, [-b, -a], [a, b]))
        logs.append(stats.norm.logpdf(mean, other_mean, spread) + upto + np.log(-np.expm1(below - upto)))
    return special.logsumexp(logs, axis=0)


def test_rows_are_read_on_both_sides_of_each_kink():
    p, q = Column(0, count=300), Column(1)
    cut = p.leaves * copies(interval(-0.5, 1), len(p.leaves))
    on_second = RealLeaves.join([q.leaves, p.leaves]).moved(np.array([1]), (), ())
    leaves = RealLeaves.join([cut, interval(0, 2).normalized(), on_second])
    x = np.r_[p.x, np.nextafter(p.x, -np.inf), q.x, -0.5, 0, 1, 2, -40, 40]
    columns = np.array([x, x[::-1]])
    logs = np.empty((len(leaves), len(x)))
    leaves.reader(np.arange(len(leaves))).read(Block(columns, None), logs, None)
    expected = [p.values(x) * ((x >= -0.5) & (x < 1)), [((x >= 0) & (x < 2)) / 2], q.values(x[::-1]), p.values(x[::-1])]
    assert_allclose(np.exp(logs), np.concatenate(expected), rtol=1e-10, atol=1e-300)


@pytest.mark.parametrize("seeds", [(0, 0), (0, 1)], ids=["one spline", "two splines"])
@pytest.mark.parametrize("narrowest", [0.3, 0.003])
def test_products_keep_ten_digits_far_into_the_tails(seeds, narrowest):
    p, q = (Column(seed, count, 40, narrowest) for seed, count in zip(seeds, (30, 40)))
    expected = log_overlaps(p, q)
    products = all_pairs(p.leaves.take(np.arange(30)), q.leaves.take(np.arange(40)))
    assert np.isfinite(overlaps.log_integrals(products._functions)).any()
    assert_allclose(products.integrals().log, expected.ravel(), rtol=1e-13, atol=1e-10)
    one_by_one = products.take(41 * np.arange(30))
    assert_allclose(one_by_one.integrals().log, np.diag(expected), rtol=1e-13, atol=1e-10)


def test_products_with_students_t():
    p, q = Column(0, count=12), Column(1, count=12)
    found = all_pairs(p.leaves, q.leaves).integrals().values().reshape(13, 13)
    for i, j in [(12, 0), (12, 5), (3, 12), (12, 12)]:
        expected = quad(lambda x, i=i, j=j: p.functions[i](x) * q.functions[j](x), np.r_[p.x, q.x])
        assert found[i, j] == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("ends", [(-np.inf, np.inf), (-1, 0.7), (0.3, 0.3 + 1e-9), (0.5, np.inf)])
def test_powers_products_and_logarithms_on_intervals(ends):
    p, q = Column(2, narrowest=0.4), Column(3, narrowest=0.4)
    cut = p.leaves * copies(interval(*ends), 5)
    wide = copies(RealLeaves.gaussians(0, np.array([1.0]), np.array([2.0])), 5)
    line, square = (copies(RealLeaves.monomial(0, order), 5) for order in (1, 2))
    cases = [
        (cut, lambda f, g, x: f),
        (cut**0.7, lambda f, g, x: f**0.7),
        (cut**2 * q.leaves * wide, lambda f, g, x: f * f * g * normal((x - 1) / 2) / 2),
        (cut * line, lambda f, g, x: f * x),
        (square * cut * q.leaves, lambda f, g, x: f * g * x * x),
        (cut * copies(q.leaves.take(np.array([4])), 5).log(), lambda f, g, x: f * np.log(q.functions[4](x))),
    ]
    for leaves, formula in cases:
        expected = [
            quad(lambda x, f=f, g=g, formula=formula: formula(f(x), g(x), x), np.r_[p.x, q.x], *ends)
            for f, g in zip(p.functions, q.functions)
        ]
        assert_allclose(leaves.integrals().values(), expected, rtol=1e-9, atol=1e-30)


def test_means_and_variances():
    p = Column(4)
    leaves = RealLeaves.join([p.leaves, interval(1, 4)])
    means = [quad(lambda x, f=f: x * f(x), p.x) for f in p.functions]
    variances = [quad(lambda x, f=f, m=m: (x - m) ** 2 * f(x), p.x) for f, m in zip(p.functions, means)]
    assert_allclose(leaves.moments(True), [[*means, 2.5], [*variances, 0.75]], rtol=1e-9)


def test_moments_far_from_the_origin_and_far_in_a_tail():
    spline = Splines.linear(1e12 + np.array([0, 1, 3]), np.array([0, 2, 3.0]))
    leaf = RealLeaves.gaussians(0, np.array([-998.0]), np.ones(1)).after(spline) * interval(1e12 + 1, np.inf)
    # It is exp(−1000·t − t²/2) for t = (x − start) / 2 ≥ 0, and its variance has this series.
    assert leaf.moments(True)[1] == pytest.approx(4 * (1e-6 - 6e-12 + 50e-18), rel=1e-10, abs=0)


@pytest.mark.parametrize("seed", range(6))
def test_modes_and_bounds_see_both_sides_of_a_kink(seed):
    p, q = Column(seed), Column(seed + 1)
    knots = np.r_[p.x, q.x]
    x = np.r_[knots, np.nextafter(knots, -np.inf), np.linspace(-30, 30, 20001)]
    modes, logs = all_pairs(p.leaves, q.leaves).modes()
    heights = np.einsum("ix,jx->ijx", p.values(modes), q.values(modes)).reshape(25, 25)
    assert_allclose(np.exp(logs), np.diag(heights), rtol=1e-9)
    assert (np.einsum("ix,jx->ijx", p.values(x), q.values(x)).max(axis=2).ravel() <= np.exp(logs) * (1 + 1e-9)).all()
    _, logs = p.leaves.modes()
    assert (p.values(x).max(axis=1) <= np.exp(logs) * (1 + 1e-12)).all()
    assert_allclose(p.leaves.log_bounds()[:4], logs[:4], atol=1e-12)
    assert p.leaves.log_bounds()[4] >= logs[4]


def test_a_single_knot_with_a_kink_is_no_gaussian():
    spline = Splines(np.array([0, 1]), np.array([[1, 0, 0.5, 0.5]]), np.array([4.0]))
    leaf = RealLeaves.gaussians(0, np.zeros(1), np.ones(1)).after(spline)
    assert leaf.names() == ["flow"]
    assert (leaf**2).integrals().values() == pytest.approx((4 + 0.5) / 2 / np.sqrt(4 * np.pi))
    assert (leaf * RealLeaves.monomial(0, 3)).integrals().values() == pytest.approx(
        quad(lambda x: x**3 * after_lines(normal, [0, 1, 3], [-4, 0, 1])(x), [1])
    )
    assert leaf.modes()[0] == np.nextafter(1, 0)


@pytest.mark.parametrize("scale", [0.3, -7.0])
def test_an_affine_map_keeps_the_spline_shared_and_linear(scale):
    p = Column(5)
    moved = p.leaves.through_affine(scale, 1000.0, "x")
    x = (np.linspace(-9, 9, 200) - 1000) / scale
    assert_allclose(at(moved, x), p.values(scale * x + 1000) * abs(scale), rtol=1e-7, atol=1e-300)
    assert moved.column_spline(0).sizes == [len(p.x)]


def test_a_curved_map_keeps_the_spline_shared():
    p = Column(6)
    moved = p.leaves.through_spline(np.array([[0, 0, 2, 0.25], [1, 1, 0.5, 0.5]]), "x")
    x = np.linspace(-9, 9, 2000)
    inside = x.clip(0, 1)
    slope = 2 / (1 + inside) ** 2
    expected = p.values(2 * inside / (1 + inside) + slope * (x - inside)) * slope
    assert_allclose(at(moved, x), expected, rtol=1e-8, atol=1e-300)
    logs = np.empty(expected.shape)
    moved.reader(np.arange(5)).read(Block(x[None], None), logs, None)
    assert_allclose(np.exp(logs), expected, rtol=1e-8, atol=1e-300)
    assert len(moved.compact().to_arrays()["knot_offsets"]) == 2
    assert moved.column_spline(0) is None


def test_a_spline_is_stored_once():
    p = Column(7)
    parts = [p.of_z.take(np.array([leaf])).after(Splines.linear(p.x, p.z)) for leaf in range(5)]
    arrays = all_pairs(RealLeaves.join(parts), p.leaves).compact().to_arrays()
    assert_array_equal(arrays["knot_offsets"], [0, len(p.x)])
    assert_array_equal(arrays["flow_splines"], np.zeros(5))
    assert_allclose(arrays["flow_maps"][:4], np.c_[1 / p.std, -p.mean / p.std])


def test_plain_flows_need_no_optional_arrays_even_on_equal_splines():
    leaves = RealLeaves.join([RealLeaves.of_flows(0, Flows.affine(base, 0.0, 1.0)) for base in (Base.T3, Base.NORMAL)])
    arrays = leaves.to_arrays()
    assert not OPTIONAL & set(arrays)
    assert_array_equal(arrays["knot_offsets"], [0, 1, 2])


def test_training_finds_only_plain_flows():
    p = Column(8)
    assert_array_equal(RealLeaves.join([p.leaves, p.of_z]).densities().found, [False] * 5 + [True] * 5)


def test_before_undoes_after():
    p = Column(9)
    of_z = p.leaves.before(p.leaves.column_spline(0))
    assert of_z.names().tolist() == ["gaussian"] * 4 + ["flow"]
    z = np.linspace(-4, 4, 100)
    assert_allclose(at(of_z, z), at(p.of_z, z), rtol=1e-10)
    assert_allclose(at(of_z.after(p.spline), 3 * z), at(p.leaves, 3 * z), rtol=1e-9)


def test_only_one_linear_spline_is_a_columns():
    p, q = Column(0), Column(1)
    assert RealLeaves.join([p.leaves, q.leaves]).column_spline(0) is None
    assert RealLeaves.join([p.leaves, p.of_z]).column_spline(0) is None
    assert p.of_z.take(np.array([0])).column_spline(0) is None
    assert p.leaves.column_spline(1) is None


def test_what_cannot_pass_through_a_spline_is_refused():
    p, q = Column(0), Column(1)
    for leaves in (p.leaves, p.of_z**2, interval(p.z[2], p.z[3])):
        with pytest.raises(NotTractable, match="put after"):
            leaves.after(p.spline)
    with pytest.raises(NotTractable, match="put before"):
        p.leaves.before(q.spline)
    with pytest.raises(ValueError, match="increase"):
        Splines.linear(np.array([0, 1, 1.0]), np.arange(3.0))
