"""Property checks beside the limits: what they cost, how they give up, and the points that they show."""

import numpy as np
import pytest

import pcli
from oracle import SIZES, Random, random_vtree, restricted, values
from pcli.inference import properties


def nest(order, width=1):
    """Each sum adds one more uniform to the last sum, with the weights that keep them all equally likely."""
    lines = ["circuit 1", "var x real", f"s0 = uniform x low={order[0]} high={order[0] + width}"]
    for level, start in enumerate(order[1:], 1):
        lines.append(f"u{level} = uniform x low={start} high={start + 1}")
        lines.append(f"s{level} = sum {level / (level + 1)}*s{level - 1} {1 / (level + 1)}*u{level}")
    return "\n".join(lines)


def tangle():
    """A nest in mixed order whose sums are all used twice, so that they cannot be sorted as one."""
    return nest(np.arange(100) * 37 % 100) + "\nout = sum s99 " + " ".join(f"0*s{level}" for level in range(99))


def parities(count):
    """Deterministic, but only a walk to the bottom from each pair of a sum's inputs shows it."""
    lines = ["circuit 1"]
    for i in range(count):
        lines += [f"var v{i} categorical 0 1", f"no{i} = indicator v{i} 0", f"yes{i} = indicator v{i} 1"]
    lines += ["even0 = sum no0", "odd0 = sum yes0"]
    for i in range(1, count):
        for ours, other in ("even", "odd"), ("odd", "even"):
            lines += [f"{ours}_no{i} = product {ours}{i - 1} no{i}", f"{ours}_yes{i} = product {other}{i - 1} yes{i}"]
            lines.append(f"{ours}{i} = sum {ours}_no{i} {ours}_yes{i}")
    return "\n".join([*lines, f"out = sum even{count - 1} odd{count - 1}"])


@pytest.mark.parametrize("order", [np.arange(600), np.random.default_rng(0).permutation(600)], ids=["sorted", "mixed"])
def test_nested_sums_are_checked_within_their_own_size(order):
    circuit = pcli.loads(nest(order))
    with pcli.limits(max_edges=1500):
        assert pcli.entropy(circuit) == pytest.approx(np.log(600))


def test_an_overlap_at_the_bottom_of_a_nest_is_found():
    order = [20, *range(20), *range(22, 100), 21]
    found = pcli.check(pcli.loads(nest(order, width=2)))["deterministic"]
    assert found.holds is False
    assert found.witness.startswith("inputs s98 and u99 of sum s99 are both non-zero at x = 21.")


def test_two_sorted_nests_multiply_in_linear_size():
    p = pcli.loads(nest(np.arange(600)))
    q = pcli.loads(nest(np.arange(1, 601)))
    with pcli.limits(max_edges=4000):
        assert pcli.integrate(pcli.multiply(p, q)) == pytest.approx(599 / 600**2)


@pytest.mark.parametrize("query", [pcli.entropy, pcli.map, pcli.log, lambda p: pcli.query("log(p)", p=p)])
def test_a_limit_inside_a_check_is_a_limit_and_is_not_remembered(query):
    circuit = pcli.loads(parities(20))
    with pcli.limits(max_edges=50), pytest.raises(pcli.OverLimit, match=r"whether .* deterministic.*--max-edges"):
        query(circuit)
    assert pcli.entropy(circuit, bits=True) == pytest.approx(20)


def test_what_does_not_depend_on_the_check_goes_on():
    circuit = pcli.loads(parities(20))
    with pcli.limits(max_edges=50):
        assert pcli.check(circuit)["deterministic"].holds is None
        assert pcli.eval(circuit, np.zeros((500, 20), int)) == pytest.approx(1)


def test_a_required_check_that_meets_a_limit_is_status_4(sh):
    sh.write("p.pc", tangle())
    assert "--max-edges" in sh.refusal("pcli check p.pc --require deterministic --max-edges 320", 4)


def test_saving_gives_a_check_only_a_budget(monkeypatch, tmp_path):
    circuit = pcli.loads(parities(20))
    monkeypatch.setattr(properties, "FREE_EDGES", 50)
    monkeypatch.setattr(properties, "EDGES_PER_EDGE", 0)
    pcli.save(circuit, tmp_path / "p.h5")
    loaded = pcli.load(tmp_path / "p.h5")
    assert loaded.known["decomposable"] and "deterministic" not in loaded.known
    assert pcli.entropy(loaded, bits=True) == pcli.entropy(circuit, bits=True) == pytest.approx(20)


@pytest.mark.parametrize(
    ("domain", "low", "high", "shown"),
    [
        ("step=1 dates=%Y-%m-%d", 0.7, 1.9, "1970-01-02"),
        ("step=5", 3, 9.9, "5"),
        ("step=1", 2.95, 3.99, "3"),
        ("step=1", 2.01, 3.05, "3"),
        ("step=1 bounds=7,9", 0, 7.2, "7"),
    ],
)
def test_a_witness_is_a_recorded_value(domain, low, high, shown):
    leaves = f"a = uniform x low={low} high={high}\nb = gaussian x mean=0 std=1"
    found = pcli.check(pcli.loads(f"circuit 2\nvar x real {domain}\n{leaves}\nout = sum a b"))["deterministic"]
    assert found.witness.rpartition("x = ")[2] == shown


def test_a_witness_stays_in_an_overlap_that_holds_no_recorded_value():
    leaves = "a = uniform x low=0 high=1.4\nb = uniform x low=1.2 high=3"
    found = pcli.check(pcli.loads(f"circuit 2\nvar x real step=1\n{leaves}\nout = sum a b"))["deterministic"]
    assert 1.2 <= float(found.witness.rpartition("x = ")[2]) < 1.4


SHAPES = [{"dense": "cp"}, {"dense": "tucker"}, {"structured": False}, {"holes": True}, {"factorised": True}]


@pytest.mark.parametrize("seed", range(60))
def test_whatever_is_called_compatible_multiplies(seed):
    rng = np.random.default_rng(seed)
    shared = random_vtree(rng, SIZES, 2)

    def drawn(shape):
        names = [name for name in SIZES if rng.random() < 0.85] or ["a"]
        vtree = shared if rng.random() < 0.7 else random_vtree(rng, SIZES, 2)
        return Random(rng, restricted(vtree, names), **shape)

    a = drawn(SHAPES[seed % 3])
    b = drawn(SHAPES[seed % 5])
    p = pcli.loads(a.text)
    q = pcli.loads(b.text)
    try:
        assert values(pcli.multiply(p, q)) == pytest.approx(a.table * b.table)
    except pcli.NotTractable:
        assert not pcli.check(p, q)["compatible"]


def test_mutual_information_that_depends_on_a_costly_check():
    circuit = pcli.loads(tangle() + "\nvar y real\ng = gaussian y mean=0 std=1\nboth = product out g")
    with pcli.limits(max_edges=700), pytest.raises(pcli.OverLimit, match="marginal-deterministic"):
        pcli.mutual_information(circuit, "x", "y")
