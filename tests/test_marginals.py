"""All marginals, against enumeration, closed forms and the queries that give one at a time."""

import logging
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pcli
from joint_examples import HEAD, Law
from oracle import SHAPE, SIZES, pair
from pcli.analysis.marginals import marginals
from pcli.circuit.rewrite import lowered
from pcli.inference.logs import unit_values
from pcli.inference.shares import log_shares, shares
from pcli.io.marginals import MarginalsTable

A, B, C, D, E = np.indices(SHAPE)
CONDITIONS = {None: A >= 0, "b != s1 and e = s0": (B != 1) & (E == 0), "a = s0 or d = s2": (A == 0) | (D == 2)}


def printed(circuit, given=None):
    """The command's lines, by variable and state."""
    text = b"".join(MarginalsTable(circuit.variables, numbered=False).csv([marginals(circuit, given)])).decode()
    return {(name, state): rest for name, state, *rest in (line.split(",") for line in text.splitlines()[1:])}


def assert_enumerated(found, table, lines=slice(None)):
    for name, state, probability in zip(*(found[column][lines] for column in ("variable", "state", "probability"))):
        expected = table.take(int(state[1]), list(SIZES).index(name)).sum() / table.sum()
        assert probability == pytest.approx(expected, rel=1e-10, abs=0), (name, state)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    "kind", [{"deterministic": False}, {"structured": False}, {"dense": "tucker"}, {"dense": "cp"}]
)
def test_marginals_match_enumeration(parse, seed, kind):
    p, _ = pair(seed, kind, arity=2)
    circuit = parse(p.text)
    for given, holds in list(CONDITIONS.items())[: 3 if kind.get("structured", True) else 2]:
        found = pcli.marginals(circuit, given)
        assert len(found["state"]) == sum(SHAPE)
        assert_enumerated(found, p.table * holds)
    found = pcli.marginals(circuit, rows={"a": ["s1", None, None], "d": [None, "s2", None]}, absent="missing")
    for row, holds in enumerate([A == 1, D == 2, A >= 0], 1):
        assert_enumerated(found, p.table * holds, found["row"] == row)


def test_shares_have_their_digits_under_kronecker_factors(parse):
    a, b = pair(1, {"dense": "tucker"}, {"dense": "cp"}, arity=2)
    circuit = pcli.multiply(parse(a.text), parse(b.text))
    assert_enumerated(pcli.marginals(circuit), a.table * b.table)
    leaves = circuit.leaves.integrals
    leaves.log[:] = np.random.default_rng(0).uniform(-3000, 0, len(leaves))
    dense, sparse = (unit_values(c.graph, leaves[:, None]).log for c in (circuit, lowered(circuit)))
    expected = log_shares(lowered(circuit).graph, sparse)[: len(leaves)]
    assert_allclose(log_shares(circuit.graph, dense)[: len(leaves)], expected, atol=1e-9)
    assert_allclose(shares(circuit.graph, dense)[: len(leaves)], np.exp(expected), rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("distance", [8, 25, 38.4, 100])
def test_a_small_probability_keeps_its_digits(parse, dense, distance):
    lines = ["circuit 1", "var k categorical a b c", "var x real", "a = indicator k a", "b = indicator k b"]
    lines += ["near = gaussian x mean=0 std=1", f"far = gaussian x mean={distance} std=1"]
    if dense:
        lines += ["d = dense left=a,b right=near,far weights=2x2:1,0,0,1", "out = sum 1*d[0] 1*d[1]"]
    else:
        lines += ["u = product a near", "v = product b far", "out = sum 1*u 1*v"]
    found = printed(parse("\n".join(lines)), "x = 0")
    digits, exponent = found["k", "b"][0].split("e")
    assert math.log(float(digits)) + int(exponent) * math.log(10) == pytest.approx(-(distance**2) / 2, abs=1e-9)
    assert found["k", "c"] == ["0.0", "", ""]
    assert found["x", ""] == ["", "0.0", "0.0"]


def test_a_missing_moment_loses_no_other_line(caplog):
    head = "circuit 1\nvar {0} real\nu = flow {0} x=0,1 y=0,1 slopes=1,1 lambdas=0.5\n"
    cauchy, half, wide = (pcli.loads(head.format(name)) for name in ("cauchy", "half", "wide"))
    parts = [cauchy**0.5, pcli.condition(half**0.5, "half > 0"), wide**0.7, pcli.uniform_density("huge", 0, 1e200)]
    with caplog.at_level(logging.INFO, "pcli"):
        found = printed(pcli.multiply(*parts, pcli.gaussian("tame", 1, 2)))
    assert found["cauchy", ""] == ["", "", ""]
    assert found["half", ""] == ["", "inf", ""]
    assert found["wide", ""][2] == "inf" and abs(float(found["wide", ""][1])) < 1e-6
    assert found["huge", ""][2] == ""
    assert list(map(float, found["tame", ""][1:])) == pytest.approx([1, 2])
    assert all(part in caplog.text for part in ("no mean or std of cauchy", "no std of half", "no std of huge"))


def test_squares_with_negative_terms(parse):
    p, _ = pair(0, {"deterministic": False, "signed": True})
    square = parse(p.text) ** 2
    for given, holds in CONDITIONS.items():
        assert_enumerated(pcli.marginals(square, given), p.table**2 * holds)
    square = (pcli.gaussian("x", 0, 1) - 0.5 * pcli.gaussian("x", 1, 2)) ** 2
    x = np.linspace(-20, 20, 2001)
    weights = (stats.norm.pdf(x) - 0.5 * stats.norm.pdf(x, 1, 2)) ** 2
    mean = np.average(x, weights=weights)
    found = pcli.marginals(square)
    assert_allclose([found["mean"][0], found["std"][0] ** 2], [mean, np.average((x - mean) ** 2, weights=weights)])
    with pytest.raises(pcli.NotTractable, match="without negative terms"):
        pcli.marginals(square, rows={"x": [0.0]})


def test_joint_leaves():
    laws = [Law.random(0), Law.random(1, freedom=5)]
    circuit = pcli.loads(HEAD + laws[0].line("u") + laws[1].line("v") + "out = sum 0.3*u 0.7*v\n")
    for given in (None, "y = 0.5", "y > 0.5"):
        found = pcli.marginals(circuit, given, as_frame=True).set_index("variable")
        for name in "xz":
            expected = pcli.predict(circuit, {"y": [0.5 if given == "y = 0.5" else None]}, name, absent="missing")
            if given == "y > 0.5":
                expected = pcli.predict(circuit, {"y": [None]}, name, given, absent="missing")
            assert [found["mean"][name], found["std"][name]] == pytest.approx([expected["mean"][0], expected["std"][0]])
    mean = 0.3 * laws[0].mean + 0.7 * laws[1].mean
    assert_allclose(pcli.marginals(circuit)["mean"], mean)


def test_cells_dates_and_markers():
    circuit = pcli.loads("""circuit 2
        var n real step=1
        var day real step=1 dates=%Y-%m-%d
        var day_missing categorical no yes marks=day
        few = gaussian n mean=1 std=0.3
        many = gaussian n mean=3 std=2
        early = gaussian day mean=10 std=2
        late = gaussian day mean=20 std=2
        no = indicator day_missing no
        u = product few early no
        v = product many late no
        out = sum 1*u 1*v""")
    masses = np.diff(stats.norm.cdf([[1.5], [2.5]], [1, 3], [0.3, 2]), axis=0)[0]
    mean = masses @ [10, 20] / masses.sum()
    assert pcli.marginals(circuit, {"n": 2})["mean"][:2] == pytest.approx([2, mean])
    assert pcli.marginals(circuit, rows={"n": 2, "day": None})["mean"] == pytest.approx([2, mean])
    assert printed(circuit, "day = 1970-01-12")["day", ""] == ["", "1970-01-12", "0.0"]
    assert printed(circuit)["day_missing", "yes"][0] == "0.0"


def test_refusals(sample):
    summer = sample("summer")
    with pytest.raises(pcli.NotTractable, match="the condition has probability 0"):
        pcli.marginals(pcli.categorical("k", {"a": 1, "b": 0}), "k = b")
    with pytest.raises(pcli.NotTractable, match="row 2 has probability 0"):
        pcli.marginals(pcli.categorical("k", {"a": 1, "b": 0}), rows={"k": ["a", "b"]})
    with pytest.raises(pcli.NotTractable, match="cannot be normalised"):
        pcli.marginals(pcli.uniform(summer))
    with pytest.raises(pcli.BadInput, match="from the table"):
        pcli.marginals(summer, "temp = 20", rows={"sky": "sun", "temp": None})


def test_rows_are_streamed_in_order(sh):
    sh.write("many.csv", "sky,temp\n" + "sun,\n,20.5\n" * 40_000)
    lines = sh("pcli marginals summer.pc --rows many.csv").splitlines()
    assert lines[0] == "row,variable,state,probability,mean,std" and len(lines) == 1 + 3 * 80_000
    assert [line.replace("80000", "2", 1) for line in lines[-3:]] == lines[4:7]
