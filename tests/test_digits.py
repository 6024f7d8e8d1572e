"""Results at the edge of float64: they are right, or refused."""

import math

import numpy as np
import pytest
from pytest import approx

import pcli


def test_an_inclusive_bound_has_no_mass(leaf):
    wide, narrow = leaf("uniform x low=0 high=2"), leaf("uniform x low=0 high=1")
    assert pcli.kld(wide, narrow, given="x <= 1") == 0
    assert pcli.prob(wide, "x >= 1", log=True, given="x <= 1") == -math.inf
    assert pcli.prob(
        leaf("uniform x low=1700000000 high=1700000004"), "x < 1700000001", given="x <= 1700000002"
    ) == approx(0.5, rel=1e-12)
    saved = pcli.condition(wide, "x <= 1")
    assert pcli.eval(saved, {"x": [1.0]}) == approx([1.0])
    assert pcli.kld(saved, narrow) == approx(0, abs=1e-15)


def test_mass_on_a_single_float_still_escapes(leaf):
    assert pcli.kld(leaf("uniform x low=1 high=1.0000000000000002"), leaf("uniform x low=0 high=1")) == math.inf


def test_a_constant_counts_as_often_as_it_is_a_factor(parse):
    p = parse(
        "circuit 1\nvar a categorical 0 1\none = product\nc = sum 3*one\nl = categorical a 0.25 0.75\nout = product c c l\n"
    )
    assert pcli.eval(p, np.ones((300, 1))) == approx(np.full(300, 6.75))


def test_evidence_too_far_out_is_refused(sample):
    p, row = sample("summer"), {"temp": [1e9], "sky": [None]}
    for query in (
        lambda: pcli.prob(p, "sky = sun", given="temp = 1e9"),
        lambda: pcli.sample(p, 1, given="temp > 1e9"),
        lambda: pcli.predict(p, row, "sky"),
        lambda: pcli.impute(p, row),
        lambda: pcli.expect_rows(p, p, row),
    ):
        with pytest.raises(pcli.NotTractable, match="fewer than eight digits"):
            query()


def test_a_logarithm_that_overflows_is_no_root(leaf):
    p, far = leaf("gaussian x mean=0 std=1"), {"x": [1e200]}
    assert pcli.eval(p, far) == [0]
    for derived in (pcli.power(p, -1), pcli.log(p)):
        with pytest.raises(pcli.NotTractable, match="too far out"):
            pcli.eval(derived, far)


def test_a_note_gives_the_error_of_terms_that_nearly_cancel(sh):
    sh.write("p.pc", "circuit 1\nvar x real\nout = gaussian x mean=1e6 std=1\n")
    sh.write("x.pc", "circuit 1\nvar x real\nout = polynomial x 0 1\n")
    assert "right to within" in sh.attempt("pcli query 'integral(p * (x - 1e6)**2)' p=p.pc x=x.pc").stderr
