"""Changes of variables, and Monte Carlo values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import pcli
from oracle import pair
from test_real_leaves import at, random_flow, spline


@pytest.mark.parametrize("seed", range(6))
def test_a_transform_is_a_change_of_variables(leaf, parse, tmp_path, seed):
    rng = np.random.default_rng(seed)
    flow, (definition, lists), x = leaf(random_flow(rng)[0]), random_flow(rng), rng.normal(0, 3, 50)
    bend = "x = spline " + " ".join(definition.split()[2:-1])
    g = np.array([[spline(v + h, *lists) for v in x] for h in (0, 1e-6, -1e-6)])
    for circuit in (
        flow,
        leaf("gaussian x mean=1 std=2 within=-1,3"),
        leaf("uniform x low=-2 high=1"),
        leaf("polynomial x 1 -2 0.5 within=-3,4"),
        leaf("exponential x slope=-0.5 within=0,inf"),
        pcli.multiply(pcli.power(flow, 0.7), pcli.log(flow)),
    ):
        for map_, inner, slope in (
            ("x = affine scale=-2 shift=0.5", 0.5 - 2 * x, 2),
            (bend, g[0], (g[1] - g[2]) / 2e-6),
        ):
            pcli.save(pcli.transform(circuit, map_), tmp_path / "moved.pc")
            moved = pcli.load(tmp_path / "moved.pc")
            assert_allclose(at(moved, x), at(circuit, inner) * slope, rtol=1e-6)
            assert pcli.integrate(moved) == approx(pcli.integrate(circuit), rel=1e-9)


def test_a_transform_keeps_divergences(sample):
    maps = "temp = spline x=0,1,3 y=5,20,25 slopes=9,4,3 lambdas=0.5,0.2", "temp = affine scale=-3"
    p, q = sample("summer"), sample("winter")
    assert pcli.kld(pcli.transform(p, *maps), pcli.transform(q, *maps)) == approx(pcli.kld(p, q), rel=1e-9)


def test_a_map_must_keep_variables_apart(sample):
    both = pcli.multiply(sample("flow"), pcli.rename(sample("flow"), {"temp": "t"}))
    scaled = pcli.transform(both, "temp,t = affine matrix=2,0,0,3 shift=1,0")
    assert pcli.eval(scaled, [[4, 5]]) == approx(6 * pcli.eval(both, [[9, 15]]))
    with pytest.raises(pcli.NotTractable, match="τ-decomposable"):
        pcli.transform(both, "temp,t = affine matrix=1,1,0,1")
    for bad in ("t = affine scale=0", "t = rotate", "t = affine scale=1,2", "u = affine scale=2"):
        with pytest.raises(pcli.BadInput):
            pcli.transform(both, bad)


QUERIES = {
    "entropy": lambda p, q, **options: pcli.entropy(p, bits=True, **options),
    "renyi_entropy": lambda p, q, **options: pcli.renyi_entropy(p, 2.5, **options),
    "renyi_divergence": lambda p, q, **options: pcli.renyi_divergence(p, q, 0.4, **options),
    "mutual_information": lambda p, q, **options: pcli.mutual_information(p, ["a", "b"], ["c", "d"], **options),
    "given": lambda p, q, **options: pcli.kld(p, q, given="a = s0 or b = s1", **options),
    **{
        name: getattr(pcli, name)
        for name in (
            "kld",
            "cross_entropy",
            "squared_hellinger",
            "chi_squared",
            "itakura_saito",
            "cauchy_schwarz",
            "squared_loss",
        )
    },
}


@pytest.mark.parametrize("name", QUERIES)
def test_an_estimate_knows_its_error(parse, name):
    p, q = (pcli.power(parse(part.text), 0.3) for part in pair(4))
    estimates = [QUERIES[name](p, q, estimate=2000, seed=seed) for seed in range(30)]
    scores = [(estimate - QUERIES[name](p, q)) / estimate.standard_error for estimate in estimates]
    assert abs(np.mean(scores)) < 0.8 and 0.6 < np.std(scores) < 1.5


def test_an_estimate_is_asked_for_and_says_so(sh):
    sh.refusal("pcli kld mixture.pc summer.pc", 3)
    first, again = (sh.attempt("pcli kld mixture.pc summer.pc --estimate 1e4 --seed 3") for _ in range(2))
    assert first.stdout == again.stdout and "standard error" in first.stderr
    assert sh("pcli uniform dice.pc | pcli kld - dice.pc --estimate 1000") == "inf\n"


@pytest.mark.parametrize("map_", ["shift=1.7e12", "shift=1e17", "scale=1e-320"])
def test_a_map_that_would_blur_an_interval_is_refused(leaf, map_):
    with pytest.raises(pcli.NotTractable, match="float64"):
        pcli.transform(leaf("uniform x low=0 high=1e-3"), f"x = affine {map_}")
