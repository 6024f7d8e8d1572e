"""Yes, no and unknown, against enumeration."""

import re

import pytest

import pcli
from oracle import pair

HEAD = "circuit 1\nvar a categorical 0 1\nvar b categorical 0 1\nvar x real\n"


@pytest.mark.parametrize("seed", range(60))
def test_determinism_is_decided_on_a_vtree(parse, seed):
    a, b = pair(seed, {"holes": True, "deterministic": seed % 4 > 0}, {"holes": True})
    assert pcli.check(parse(a.text))["deterministic"].holds is bool(a.is_deterministic)
    total = pcli.check(pcli.sum(parse(a.text), parse(b.text)))
    assert total["structured_decomposable"]
    assert total["deterministic"].holds is bool(a.is_deterministic and not (a.table * b.table).any())


@pytest.mark.parametrize("seed", range(40))
def test_determinism_is_never_misjudged_without_a_vtree(parse, seed):
    a, _ = pair(seed, {"holes": True, "deterministic": seed % 2, "structured": False})
    assert pcli.check(parse(a.text))["deterministic"].holds in (bool(a.is_deterministic), None)


def test_parity_is_deterministic_though_no_literal_shows_it(parse):
    literals = "".join(f"{v}{s} = indicator {v} {s}\n" for v in "ab" for s in "01")
    products = "".join(f"p{s}{t} = product a{s} b{t}\n" for s in "01" for t in "01")
    text = f"{HEAD}{literals}{products}even = sum p00 p11\nodd = sum p01 p10\n"
    assert pcli.check(parse(text + "out = sum even odd"))["deterministic"]
    overlap = pcli.check(parse(text + "some = sum p01 p11\nout = sum even some"))["deterministic"]
    assert overlap == (False, "inputs even and some of sum out are both non-zero at a = 1, b = 1")


@pytest.mark.parametrize(("start", "expected"), [(100, True), (99.5, False)])
def test_more_intervals_than_a_mask_has_bits(parse, start, expected):
    leaves = "".join(f"u{i} = uniform x low={i} high={i + 1}\n" for i in range(100))
    circuit = parse(
        f"{HEAD}{leaves}u100 = uniform x low={start} high=101\nout = sum " + " ".join(f"u{i}" for i in range(101))
    )
    found = pcli.check(circuit)["deterministic"]
    assert found.holds is expected
    assert expected or 99.5 <= float(re.search(r"x = (\S+)", found.witness)[1]) < 100


def test_an_input_of_weight_zero_overlaps_nothing(parse):
    assert pcli.check(parse(HEAD + "u = categorical a 1 1\nv = categorical a 1 2\nout = sum 1*u 0*v"))["deterministic"]


def test_a_product_that_overlaps_can_only_be_evaluated(parse):
    circuit = parse(HEAD + "u = categorical a 1 2\nv = categorical a 3 4\nout = product u v")
    assert pcli.check(circuit)["decomposable"] == (False, "two inputs of product out both depend on a")
    assert pcli.eval(circuit, {"a": ["1"]}) == pytest.approx([8])
    for refused in (pcli.integrate, pcli.support, lambda c: pcli.eval(c, {"a": [None]}), lambda c: pcli.multiply(c, c)):
        with pytest.raises(pcli.NotTractable, match="decomposable"):
            refused(circuit)


def test_marginal_determinism(sample):
    assert pcli.check(sample("dice"), on=["first"])["marginal_deterministic"]
    assert pcli.check(sample("dice"), on=["second"])["marginal_deterministic"].holds is False


def test_dense_layers_are_not_deterministic(parse):
    a, _ = pair(0, {"dense": "tucker"}, arity=2)
    found = pcli.check(parse(a.text))
    assert found["structured_decomposable"] and found["deterministic"].holds is False


def test_signs_that_cancel_make_a_distribution(parse):
    circuit = parse(HEAD + "u = categorical a -1 -3\nout = sum -1*u")
    assert pcli.entropy(circuit, bits=True) == pytest.approx(0.8112781244591328)
