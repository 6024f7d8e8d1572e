"""Every semiring and descent gives on dense layers what it gives when they are written out, and no query writes them out."""

import itertools
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy.special import entr, rel_entr

import pcli
from oracle import pair
from pcli.arrays import contraction
from pcli.circuit import rewrite
from pcli.circuit.rewrite import lowered
from pcli.inference.logs import unit_values
from pcli.inference.semirings import Alive, Counts, Maxima
from pcli.inference.shares import shares
from pcli.inference.signs import Signs

STATES = np.array(list(itertools.product(range(3), repeat=4)))
ROWS = dict(zip("abcd", STATES.T))


@pytest.fixture(params=[contraction.CACHE_FLOATS, 1], ids=["whole", "in chunks"])
def chunked(request, monkeypatch):
    monkeypatch.setattr(contraction, "CACHE_FLOATS", request.param)


@pytest.fixture(params=itertools.product(["tucker", "cp"], ["tucker", "cp", None]), ids=str)
def dense(request, parse):
    """A signed circuit with dense layers of one factor, or of two."""
    first, second = request.param
    a, b = pair(3, {"dense": first, "signed": True}, {"dense": second or first}, arity=2)
    return pcli.multiply(parse(a.text), parse(b.text)) if second else parse(a.text)


@pytest.mark.parametrize(
    ("semiring", "draw"),
    [
        (Alive(), lambda rng, shape: rng.random(shape) < 0.6),
        (Counts(), lambda rng, shape: rng.integers(4, size=shape).astype(object)),
        (Maxima(), lambda rng, shape: rng.normal(size=shape)),
        (Signs(), lambda rng, shape: rng.choice(np.array([0, 1, 1, 1, 1, 2, 3, 5, 10], np.uint8), shape)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_semiring_reads_dense_layers_as_they_are(chunked, dense, semiring, draw):
    sparse = lowered(dense)
    assert dense.graph.dense and not sparse.graph.dense
    leaves = draw(np.random.default_rng(0), (len(dense.leaves), 40))
    expected = semiring.of(sparse.graph, leaves)[-1].astype(float)
    assert_allclose(semiring.of(dense.graph, leaves)[-1].astype(float), expected)
    assert_allclose(float(semiring.of(dense.graph, leaves[:, 0])[-1]), expected[0])


@pytest.mark.parametrize("kind", ["tucker", "cp"])
def test_shares_are_the_same_on_dense_layers(chunked, parse, kind):
    a, b = pair(3, {"dense": kind}, {"dense": "tucker"}, arity=2)
    circuit = pcli.multiply(parse(a.text), parse(b.text))
    rows = np.array([[0, np.nan, 1, np.nan, 0], [np.nan] * 5])
    found, expected = (
        shares(c.graph, unit_values(c.graph, c.leaves.at(rows)).log)[: len(c.leaves)]
        for c in (circuit, lowered(circuit))
    )
    assert_allclose(found, expected)
    assert_allclose(found.sum(axis=0), 5)


def deterministic_dense(seed, holes=0.0, scale=1.0):
    """A Tucker layer on (a, b), then hidden-tree layers for c and d, all on indicators; and its value at STATES."""
    rng = np.random.default_rng(seed)
    tucker, step, top = (rng.uniform(0.1, 1, shape) for shape in ((3, 3, 3), (3, 3), (1, 3)))
    tucker *= (rng.random(tucker.shape) >= holes) * scale
    lines = ["circuit 1", *(f"var {name} categorical 0 1 2" for name in "abcd")]
    lines += [f"{name}{state} = indicator {name} {state}" for name in "abcd" for state in range(3)]
    for name, left, right, weights in (
        ("t", "a0,a1,a2", "b0,b1,b2", tucker),
        ("s", "c0,c1,c2", "t[0],t[1],t[2]", step),
        ("out", "s[0],s[1],s[2]", "d0,d1,d2", top),
    ):
        listed = ",".join(map(repr, weights.ravel().tolist()))
        lines.append(f"{name} = dense left={left} right={right} weights={'x'.join(map(str, weights.shape))}:{listed}")
    a, b, c, d = STATES.T
    return "\n".join(lines), top[0, d] * step[d, c] * tucker[c, a, b]


@pytest.fixture
def forbid_lowering(monkeypatch):
    def refuse(circuit):
        raise AssertionError("a dense layer was written out")

    def forbid():
        for name, module in list(sys.modules.items()):
            if name.startswith("pcli.") and vars(module).get("lowered") is lowered:
                monkeypatch.setattr(module, "lowered", refuse)
        assert rewrite.lowered is refuse

    return forbid


@pytest.mark.parametrize("seed", range(4))
def test_queries_on_deterministic_dense_circuits(chunked, parse, forbid_lowering, seed):
    (P, p), (Q, q), (H, h) = (
        (parse(text), values / values.sum())
        for text, values in (deterministic_dense(seed, 0.2), deterministic_dense(9), deterministic_dense(8, 0.3))
    )
    assert all(pcli.info(circuit)["deterministic"] for circuit in (P, Q, H))
    forbid_lowering()
    assert pcli.entropy(P) == approx(entr(p).sum())
    assert pcli.kld(P, Q) == approx(rel_entr(p, q).sum())
    assert pcli.kld(Q, H) == np.inf
    assert pcli.kld(P, H, restricted=True) == approx(rel_entr(p, h)[h > 0].sum())
    assert pcli.cross_entropy(P, Q) == approx(-(p * np.log(q)).sum())
    assert pcli.renyi_divergence(P, Q, 0.3) == approx(np.log((p**0.3 * q**0.7).sum()) / -0.7)
    assert pcli.chi_squared(P, Q) == approx((p**2 / q).sum() - 1)
    assert pcli.entropy(pcli.multiply(P, Q)) == approx(entr(p * q / (p * q).sum()).sum())
    assert pcli.eval(pcli.normalize(pcli.power(P, 0.5)), ROWS) == approx(p**0.5 / (p**0.5).sum())
    assert pcli.integrate(pcli.support(P)) == approx(np.count_nonzero(p))
    assert [int(pcli.map(P)[name][0]) for name in "abcd"] == STATES[p.argmax()].tolist()
    assert pcli.eval(pcli.sum(P, pcli.marginalize(pcli.uniform(P), keep=["a"])), ROWS) == approx(
        pcli.eval(P, ROWS) + 27
    )


def test_signs_and_infinities_on_dense_layers(parse, forbid_lowering):
    forbid_lowering()
    text = """circuit 1
        var x real
        var y real
        g = gaussian x mean=0 std=1
        flat = polynomial x 1
        h = gaussian y mean=0 std=1
        out = dense left=g,flat right=h,h weights=1x2:{}"""
    integrals = [pcli.integrate(parse(text.format(weights))) for weights in ("2,0", "2,1", "2,-1")]
    assert integrals == [approx(2), np.inf, -np.inf]
    assert pcli.info(parse(text.format("2,-1")))["witnesses"]["non_negative"] == "sum out has a negative weight"


def test_the_exponential_of_a_dense_layer(parse, forbid_lowering):
    forbid_lowering()
    text = """circuit 1
        var x real
        var y real
        x1 = polynomial x 2
        xx = polynomial x 1 3
        y1 = polynomial y 5
        yy = polynomial y -1 0.5
        out = dense left=x1,xx right=y1,yy weights=1x2x2:0.1,0.2,-0.3,{}"""
    x, y = np.random.default_rng(0).normal(size=(2, 9))
    expected = 0.1 * 2 * 5 + 0.2 * 2 * (0.5 * y - 1) - 0.3 * (1 + 3 * x) * 5
    assert pcli.eval(pcli.exp(parse(text.format(0))), {"x": x, "y": y}, log=True) == approx(expected)
    with pytest.raises(pcli.NotTractable, match="product out multiplies"):
        pcli.exp(parse(text.format(1)))


def test_a_power_that_dense_weights_cannot_hold_keeps_the_support(parse):
    text, values = deterministic_dense(0, scale=1e-5)
    circuit = parse(text)
    assert pcli.eval(pcli.power(circuit, 400), ROWS, log=True) == approx(400 * np.log(values))
    logs = 400 * np.log(values / values.sum())
    assert pcli.renyi_entropy(circuit, 400) == approx(np.logaddexp.reduce(logs) / -399)


def test_dense_layers_that_split_a_product_differently_still_pair(parse):
    head = "circuit 1\n" + "".join(
        f"var {v} categorical 0 1\n{v}0 = categorical {v} 1 0\n{v}1 = categorical {v} 0 2\n" for v in "abc"
    )
    p = parse(head + "u = product a0 b0\nv = product a1 b1\nout = dense left=u,v right=c0,c1 weights=1x2:1,3")
    q = parse(head + "u = product b0 c0\nv = product b1 c1\nout = dense left=a0,a1 right=u,v weights=1x2:1,1")
    assert pcli.kld(p, q) == approx(rel_entr([1 / 25, 24 / 25], [1 / 9, 8 / 9]).sum())
    assert pcli.integrate(pcli.multiply(p, q)) == approx(1 + 24 * 8)
