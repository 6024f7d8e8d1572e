"""What operations keep of their inputs' domains and markers."""

from dataclasses import replace

import pytest

import pcli
from pcli.leaves.domains import Domain
from test_recorded_values import mixture, with_domains

DOMAIN = Domain(1, 0, 20, (0.0, 4.0))


def domain_of(circuit, name="n"):
    return circuit.variables[circuit.names.index(name)].domain


def marked():
    p = mixture(DOMAIN) * pcli.categorical("n_missing", {"no": 0.9, "yes": 0.1})
    return replace(p, variables=tuple(v._replace(marks="n") if v.name == "n_missing" else v for v in p.variables))


def marks(circuit):
    return {v["name"]: v["marks"] for v in pcli.info(circuit)["variables"] if "marks" in v}


OPERATIONS = {
    "sum": lambda p: pcli.sum(p, p),
    "multiply": lambda p: pcli.multiply(p, p, pcli.gaussian("other", 0, 1)),
    "divide": lambda p: pcli.divide(p, p),
    "power": lambda p: pcli.power(p, 0.5),
    "log": pcli.log,
    "exp": lambda p: pcli.exp(pcli.uniform(p)),
    "support": pcli.support,
    "uniform": pcli.uniform,
    "normalize": pcli.normalize,
    "marginalize": lambda p: pcli.marginalize(p, out="y"),
    "condition": lambda p: pcli.condition(p, "n > 2 and y = 1 and n_missing = no"),
    "logical condition": lambda p: pcli.condition(p, pcli.uniform_density("n", 1, 5)),
    "rename": lambda p: pcli.rename(p, {"y": "z"}),
    "transform": lambda p: pcli.transform(p, "y = affine scale=2 shift=0.3", "n = affine scale=1 shift=0"),
    "query": lambda p: pcli.query("1 - p * log(p)", p=p, unused=mixture(Domain())),
    "operators": lambda p: 2 * p**2 + 1,
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_keeps_domains_and_markers(name):
    result = pcli.loads(pcli.dumps(OPERATIONS[name](marked())))
    assert domain_of(result) == DOMAIN
    assert marks(result) == {"n_missing": "n"}


@pytest.mark.parametrize("join", [pcli.sum, pcli.multiply, pcli.divide, lambda p, q: pcli.query("p - q", p=p, q=q)])
def test_two_circuits_keep_what_they_agree_on(join):
    assert domain_of(join(mixture(DOMAIN), mixture(Domain(1, -2, 9, (4.0,))))) == Domain(1, -2, 20, (4.0,))
    assert domain_of(join(mixture(DOMAIN), pcli.gaussian("n", 0, 1))) == Domain()


def test_a_marker_follows_its_column():
    renamed = pcli.rename(marked(), {"n": "y", "y": "n"})
    assert marks(pcli.loads(pcli.dumps(renamed))) == {"n_missing": "y"}
    assert marks(pcli.rename(marked(), {"n_missing": "gone"})) == {"gone": "n"}
    for without in (pcli.marginalize(marked(), out="n"), pcli.condition(marked(), "n = 3")):
        assert "n_missing" in without.names and not marks(without)


@pytest.mark.parametrize(
    ("old", "scale", "shift", "new"),
    [
        (DOMAIN, 2, 3, Domain(0.5, -1.5, 8.5, (-1.5, 0.5))),
        (DOMAIN, -10, 0, Domain(0.1, -2, 0, (-0.4, 0.0))),
        (DOMAIN, 1, 0.25, Domain(None, -0.25, 20.25, (-0.25, 3.75), 1)),
        (Domain(0.01, 0), 0.1, 0.3, Domain(0.1, -3)),
        (
            Domain(None, 0, points=(0.0,), point_width=0.5),
            -2,
            1,
            Domain(None, high=0.5, points=(0.5,), point_width=0.25),
        ),
        (Domain(1, dates="%Y-%m-%d"), 1, 19000, Domain(1)),
    ],
)
def test_an_affine_map_moves_a_domain(old, scale, shift, new):
    p = mixture(old)
    moved = pcli.loads(pcli.dumps(pcli.transform(p, f"n = affine scale={scale} shift={shift}")))
    assert domain_of(moved) == new
    for point in old.points:
        assert pcli.prob(moved, f"n = {(point - shift) / scale}") == pytest.approx(pcli.prob(p, f"n = {point}"))


@pytest.mark.parametrize("scale", [3, 0.7, -10])
def test_a_moved_leaf_stays_within_its_cells(scale):
    p = pcli.sum(*(pcli.uniform_density("n", k - 0.5, k + 0.5) * pcli.gaussian("y", k, 1) for k in range(12)))
    moved = pcli.transform(with_domains(p, n=Domain(1)), f"n = affine scale={scale} shift=2")
    for k in range(12):
        assert pcli.map(moved, given={"n": (k - 2) / scale})["y"] == pytest.approx(k)


def test_a_spline_leaves_only_bounds():
    doubling = "n = spline x=0,1 y=0,2 slopes=2,2 lambdas=0.5"
    domain = domain_of(pcli.transform(mixture(DOMAIN), doubling))
    assert (domain.step, domain.points) == (None, ())
    assert (domain.low, domain.high) == pytest.approx((-0.25, 10.25))
    assert domain_of(pcli.transform(mixture(Domain(1, 0)), doubling)).high == float("inf")


def test_info_gives_each_real_variable_its_domain():
    found = {v["name"]: v for v in pcli.info(mixture(Domain(1, 0, points=(4.0,))))["variables"]}
    assert [found["n"][key] for key in ("step", "bounds", "points", "dates")] == [1, [0, None], [4], None]
    assert [found["y"][key] for key in ("step", "bounds", "points")] == [None, [None, None], []]
