"""Every result is within its `error_bound` of what mpmath finds, and the bound follows the rule on digits."""

import json
import logging
import math
import pickle
from functools import partial
from itertools import product

import mpmath
import numpy as np
import pytest
from mpmath import mpf
from pytest import approx

import pcli
from pcli.arrays.bounded import Bounded
from pcli.circuit.rewrite import lowered
from pcli.inference import drifts
from pcli.leaves.bounds import bounded_integrals


@pytest.fixture(autouse=True)
def many_digits(caplog):
    caplog.set_level(logging.INFO, "pcli")
    with mpmath.workdps(80):
        yield


@pytest.fixture
def holds(caplog):
    """Holds a query against its true value, and says whether it was answered."""

    def holds(query, truth):
        caplog.clear()
        try:
            value = query()
        except pcli.NotTractable as refusal:
            assert "digit" in str(refusal)
            return False
        printed, bound = mpf(repr(value)), mpf(repr(value.error_bound))
        error = min(abs(printed - truth), abs(mpf(float(value)) - truth))
        assert error <= bound + abs(truth) * 1e-60, (value, bound, truth)
        if "right to within" in caplog.text:
            assert 1e-6 * abs(printed) < bound * 1.001 and bound < max(0.101 * abs(printed), 1e-6)
        else:
            assert bound <= 1.001e-6 * abs(printed)
        return True

    return holds


def normal(mean, std):
    return pcli.gaussian("x", mean, std)


def on_x(*units):
    return pcli.loads("\n".join(["circuit 1", "var x real", *units]) + "\n")


def scale(rng, low, high):
    return float(10 ** rng.uniform(low, high))


def bells(factors, low=-mpmath.inf, high=mpmath.inf):
    """The mass, mean and variance of a product of (mean, std, power) Gaussians; the mass is that on an interval."""
    factors = [tuple(map(mpf, factor)) for factor in factors]
    precision = sum(power / std**2 for _, std, power in factors)
    centre = sum(power * mean / std**2 for mean, std, power in factors) / precision
    logs = (
        -power * ((centre - mean) ** 2 / std**2 + mpmath.log(2 * mpmath.pi * std**2)) for mean, std, power in factors
    )
    a, b = ((end - centre) * mpmath.sqrt(precision) for end in (low, high))
    inside = mpmath.ncdf(-a) - mpmath.ncdf(-b) if a > 0 else mpmath.ncdf(b) - mpmath.ncdf(a)
    return mpmath.exp(sum(logs) / 2) * mpmath.sqrt(2 * mpmath.pi / precision) * inside, centre, 1 / precision


@pytest.mark.parametrize("seed", range(15))
def test_signed_mixtures_of_near_twins(seed, holds):
    rng = np.random.default_rng(seed)
    std, gap, weight = scale(rng, -3, 3), scale(rng, -8, 0), scale(rng, -2, 12)
    mean = std * scale(rng, -1, 4) * (seed % 2)
    terms = [(weight, mean, std), (-weight, mean + gap * std, std * (1 + gap * (seed % 3))), (gap**2, mean - std, std)]
    d = pcli.sum(*(normal(m, s) for _, m, s in terms), weights=[w for w, _, _ in terms])
    low = mean + std * rng.normal()
    high = low + std * scale(rng, -5, 1)
    event = f"x > {low!r} and x < {high!r}"

    def integral(power, extra=(), moment=0, **ends):
        whole = 0
        for chosen in product(terms, repeat=power):
            mass, centre, variance = bells([*((m, s, 1) for _, m, s in chosen), *extra], **ends)
            whole += mpmath.fprod(w for w, _, _ in chosen) * mass * [1, centre, centre**2 + variance][moment]
        return whole

    p, q, of_q = pcli.power(d, 2), normal(mean, std), [(mean, std, 1)]
    mass = integral(2)
    pp, pq, qq = integral(4) / mass**2, integral(2, of_q) / mass, bells(of_q * 2)[0]
    holds(lambda: pcli.integrate(d), integral(1))
    holds(lambda: pcli.integrate(d, given=event), integral(1, low=low, high=high))
    holds(lambda: pcli.integrate(p, log=True), mpmath.log(mass))
    holds(lambda: pcli.prob(p, event), integral(2, low=low, high=high) / mass)
    holds(lambda: pcli.moment(p, "x"), integral(2, moment=1) / mass)
    holds(lambda: pcli.moment(p, "x", order=2), integral(2, moment=2) / mass)
    holds(lambda: pcli.expect(q, d), integral(1, of_q))
    holds(lambda: pcli.squared_loss(p, q), pp + qq - 2 * pq)
    holds(lambda: pcli.cauchy_schwarz(p, q), -mpmath.log(pq / mpmath.sqrt(pp * qq)))
    holds(lambda: pcli.query("integral(d * q) ** 2 / integral(d * d)", d=d, q=q), integral(1, of_q) ** 2 / mass)


@pytest.mark.parametrize("seed", range(32))
def test_gaussians_at_any_scale(seed, holds):
    rng = np.random.default_rng(seed)
    std, gap = scale(rng, -100, 100), scale(rng, -9, 0)
    mean = std * scale(rng, -2, 6)
    ours, theirs = (mean, std), (mean + gap * std, std * (1 + gap * (seed % 2)))
    p, q = normal(*ours), normal(*theirs)

    def overlap(a, b):
        return bells([(*ours, a), (*theirs, b)])[0]

    ratio = mpf(std) / theirs[1]
    kld = (ratio**2 - 1 + ((mpf(mean) - theirs[0]) / theirs[1]) ** 2) / 2 - mpmath.log(ratio)
    assert holds(lambda: pcli.kld(p, q), kld)
    assert holds(lambda: pcli.entropy(p, bits=True), mpmath.log(2 * mpmath.pi * mpmath.e * mpf(std) ** 2, 2) / 2)
    assert holds(lambda: pcli.squared_hellinger(p, q), 1 - overlap(0.5, 0.5))
    assert holds(lambda: pcli.chi_squared(p, q), overlap(2, -1) - 1)
    for alpha in 1 + scale(rng, -5.9, 0), scale(rng, 1, 12), scale(rng, -9, 0):
        exact = mpf(alpha)
        assert holds(partial(pcli.renyi_divergence, p, q, alpha), mpmath.log(overlap(exact, 1 - exact)) / (exact - 1))
        assert holds(partial(pcli.renyi_entropy, p, alpha), mpmath.log(overlap(exact, 0)) / (1 - exact))
    far = mean + std * scale(rng, -1, 3)
    assert holds(lambda: pcli.prob(p, f"x < {far!r}", log=True), mpmath.log1p(-bells([(*ours, 1)], low=far)[0]))


@pytest.mark.parametrize("seed", range(8))
def test_tables_that_nearly_agree(seed, holds):
    rng = np.random.default_rng(seed)
    ours = np.outer(*np.exp(rng.normal(size=(2, 3)) * scale(rng, -1, 1.3))) * scale(rng, -50, 50)
    ours, theirs = ours * (1 + scale(rng, -9, -1) * rng.random((2, 3, 3)))

    def circuit(table):
        lines = ["circuit 1", "var a categorical 0 1 2", "var b categorical 0 1 2"]
        for i, row in enumerate(table.tolist()):
            lines += [f"a{i} = indicator a {i}", f"b{i} = categorical b {' '.join(map(repr, row))}"]
            lines += [f"p{i} = product a{i} b{i}"]
        return pcli.loads("\n".join([*lines, "out = sum 3*p0 3*p1 3*p2", ""]))

    p, q = circuit(ours), circuit(theirs)
    a, b = (np.vectorize(mpf)(table) for table in (ours, theirs))
    a, b, log = a / a.sum(), b / b.sum(), np.vectorize(mpmath.log)
    alpha = mpf(1 + scale(rng, -5.9, 8))
    assert holds(lambda: pcli.kld(p, q), (a * log(a / b)).sum())
    assert holds(lambda: pcli.entropy(p), -(a * log(a)).sum())
    assert holds(lambda: pcli.chi_squared(p, q), (a * a / b).sum() - 1)
    assert holds(lambda: pcli.squared_loss(p, q), ((a - b) ** 2).sum())
    assert holds(lambda: pcli.itakura_saito(p, q), (a / b - log(a / b) - 1).sum())
    assert holds(lambda: pcli.mutual_information(p, "a", "b"), (a * log(a / np.outer(a.sum(1), a.sum(0)))).sum())
    holds(lambda: pcli.renyi_divergence(p, q, float(alpha)), log((a**alpha * b ** (1 - alpha)).sum()) / (alpha - 1))


@pytest.mark.parametrize("seed", range(4))
def test_quadrature(seed, holds):
    rng = np.random.default_rng(seed)
    mean, shift, width, power = scale(rng, -1, 5), scale(rng, -7, 0), scale(rng, -3, 1), rng.uniform(0.1, 6)
    low, high = mean - width, mean + width
    p, q = (on_x(f"g = gaussian x mean={m!r} std=1 within={low!r},{high!r}") for m in (mean, mean + shift))
    line = on_x(f"l = polynomial x {-mean!r} 1")
    root = on_x(f"l = polynomial x 0 1 within=0,{width!r}")

    def area(f):
        with mpmath.workdps(35):
            return mpmath.quad(lambda x: mpmath.npdf(x, mean) * f(x), [low, mean, high], method="gauss-legendre")

    ratio = area(lambda x: mpmath.log(mpmath.npdf(x, mean) / mpmath.npdf(x, mean + shift)))
    assert holds(lambda: pcli.query("integral(p * log(p / q))", p=p, q=q), ratio)
    assert holds(lambda: pcli.query("integral(p * f ** 3)", p=p, f=line), area(lambda x: (x - mean) ** 3))
    assert holds(lambda: pcli.integrate(pcli.power(root, power)), mpf(width) ** (power + mpf(1)) / (power + mpf(1)))


def test_dense_layers_are_bounded_as_their_units_are(holds):
    rng = np.random.default_rng(0)
    rows = {name: rng.normal(size=200) for name in "abcd"}
    p = pcli.learn(rows, structure="einsum", units=3, replicas=1, leaf="gaussian", epochs=1)
    leaves = bounded_integrals(p.leaves)
    leaves = Bounded(leaves.value, rng.uniform(0, 1e-10, len(leaves)))
    running = drifts.bounded_values(p.graph, leaves).drift[-1]
    assert p.graph.dense and running == approx(drifts.bounded_values(lowered(p).graph, leaves).drift[-1], rel=0.1)
    assert running < drifts.output(p.graph, leaves).drift < 5 * running
    assert not holds(lambda: pcli.integrate(pcli.sum(p, p, p, weights=[1e17, 1, -1e17])), 1)


def test_what_cancels_to_nothing_is_refused():
    p = pcli.power(normal(0, 1) - normal(1e-4, 1), 2)
    with pytest.raises(pcli.NotTractable, match="no digit"):
        pcli.squared_loss(p, normal(0, 1))
    lost = pcli.sum(normal(0, 1), normal(5, 1), normal(0, 2), weights=[1e17, 1, -1e17])
    for query in pcli.integrate, lambda d: pcli.query("1 / integral(d)", d=d), lambda d: pcli.prob(d**2, "x > 0"):
        with pytest.raises(pcli.NotTractable, match="no digit"):
            query(lost if query is pcli.integrate else normal(0, 1) - normal(1e-9, 1))


def test_closed_forms_keep_their_digits(caplog):
    assert pcli.renyi_divergence(normal(0, 1), normal(1e-5, 1), 1.00001) == approx(5.00005e-11, rel=1e-9, abs=0)
    assert pcli.kld(normal(0, 1), normal(1e-7, 1)) == approx(5e-15, rel=1e-9, abs=0)
    assert pcli.renyi_entropy(normal(0, 1e-10), 1e300) == approx(math.log(1e-10 * math.sqrt(2 * math.pi)))
    assert pcli.renyi_divergence(normal(0, 1e-150), normal(0, 1e150), 1e9) == approx(300 * math.log(10))
    assert pcli.renyi_divergence(normal(0, 1e150), normal(0, 1e-150), 1e9) == math.inf
    assert pcli.moment(normal(0, 1e30), "x") == 0
    assert not caplog.text


def test_widths_that_nearly_cancel(holds):
    std = 0.99999999999
    assert holds(lambda: pcli.integrate(normal(0, std) / normal(0, 1)), bells([(0, std, 1), (0, 1, -1)])[0])
    with pytest.raises(pcli.NotTractable, match="within rounding"):
        pcli.integrate(normal(0, 1 - 2e-16) / normal(0, 1))
    with pytest.raises(pcli.NotTractable, match="overflow"):
        pcli.renyi_divergence(normal(0, 1), normal(1, 1), 1e20)


def test_a_divergence_from_itself_is_zero(sample, caplog):
    p = sample("summer")
    assert pcli.kld(p, p) == pcli.cauchy_schwarz(p, p) == pcli.squared_loss(p, p) == 0
    assert not caplog.text
    twin = pcli.kld(p, 3 * p)
    assert twin == 0 and 0 < pickle.loads(pickle.dumps(twin)).error_bound < 1e-11


def test_rows_follow_the_rule(caplog):
    d = normal(0, 1) - normal(1e-11, 1)
    assert pcli.eval(d, {"x": [1.0, 0.0]}) == approx([-1e-11 * math.exp(-0.5) / math.sqrt(2 * math.pi), 0], 0.01, 0)
    assert "2 rows" in caplog.text
    for log, circuit in (True, d), (False, 1e17 * d):
        with pytest.raises(pcli.NotTractable, match="no digit"):
            pcli.eval(circuit, {"x": [0.0]}, log=log)


def test_json_has_the_bound_only_with_the_note(sh):
    sh.write("d.pc", "circuit 1\nvar x real\na = gaussian x mean=0 std=1\nb = gaussian x mean=1 std=1\n")
    done = sh.attempt("(cat d.pc; echo 's = sum 1e10*a 1*a -1e10*b') | pcli integrate --json")
    result = json.loads(done.stdout)
    assert abs(result["value"] - 1) < result["error_bound"] < 1e-3 and "3 digits" in done.stderr
    assert "error_bound" not in sh("pcli kld summer.pc winter.pc --json")


def test_expectations_can_be_estimated(sample, caplog):
    p, f = sample("summer"), sample("comfort")
    for query in (
        lambda **how: pcli.prob(p, "temp > 25 or sky != sun", **how),
        lambda **how: pcli.prob(p, "sky = sun", log=True, given="temp = 19", **how),
        lambda **how: pcli.moment(normal(-1, 1), "x", order=3, **how),
        lambda **how: pcli.expect(p, f, order=2, **how),
    ):
        estimate = query(estimate=4000, seed=1)
        assert abs(estimate - query()) < 4 * estimate.standard_error < 0.3 * abs(estimate)
    assert pcli.prob(p, "temp > 99", estimate=100) == 0 and "rarer than about 0.03" in caplog.text


def test_commands_show_standard_errors(sh, sample):
    assert "standard_error" in sh("pcli prob summer.pc 'temp > 25' --estimate 100 --json")
    error = pcli.kld(sample("summer"), sample("winter"), estimate=100).standard_error
    assert f"{error:.3g} for winter.pc" in sh.attempt("pcli matrix kld summer.pc winter.pc --estimate 100").stderr


def test_operations_do_not_hide_a_cancellation(caplog):
    def twins(gap):
        return pcli.power(normal(0, 1) - normal(gap, 1), 2)

    pcli.normalize(twins(1e-5))
    assert "once it is normalised" in caplog.text
    coin = pcli.categorical("c", {"u": 0.25, "v": 0.75})
    lost = coin * pcli.sum(normal(0, 1), normal(5, 1), normal(0, 2), weights=[1e17, 1, -1e17])
    assert pcli.info(lost)["mass"] is None
    for query in (
        lambda: pcli.normalize(twins(1e-9)),
        lambda: pcli.condition(twins(1e-9), "x > 0"),
        lambda: pcli.integrate(pcli.marginalize(lost, out="x")),
        lambda: pcli.prob(coin * twins(1e-9), "c = u", given="x = 1"),
    ):
        with pytest.raises(pcli.NotTractable, match="no digit"):
            query()
