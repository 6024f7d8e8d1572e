"""The trainer by its invariants: gradients against finite differences, and EM never losing likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import SHAPE, STATES, pair
from pcli.inference.evaluation import outputs
from pcli.inference.normal_form import locally_normalized
from pcli.learning.data.standardization import Standardization
from pcli.learning.training.inputs import Gaussians
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Placement, Simplices, Step
from pcli.learning.training.splines import Splines

EXACT = Placement(dtype=np.float64)
SPLINE = "x=-2,-0.5,1,3 y=-3,-0.2,0.4,2 slopes=0.8,1.5,0.3,1.1 lambdas=0.3,0.6,0.45"
MIXED = f"""circuit 1
var a categorical u v w
var x real
var y real
a0 = categorical a 1 2 3
a1 = categorical a 3 0 1
x0 = flow x {SPLINE}
x1 = flow x {SPLINE} base=normal within=-1,2.5
x2 = flow x x=0,2 y=-1,1 slopes=1,2 lambdas=0.5 within=0.25,inf
y0 = gaussian y mean=1 std=2
y1 = gaussian y mean=-1 std=1 within=-inf,0.5
y2 = uniform y low=-9 high=9
t = dense left=x0,x1,x2 right=y0,y1 weights=2x3x2:1,2,3,4,5,6,6,1,5,2,4,3
h = dense left=t[0],t[1] right=a0,a1 weights=1x2:1,2
p = product a0 x0 y2
out = sum 2*h 1*p
"""


@pytest.fixture
def setting(parse):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.integers(3, size=200), rng.normal(0, 2, (200, 2))]
    rows[rng.random(rows.shape) < 0.2] = np.nan
    standardization = Standardization(np.array([0, 0.5, -1]), np.array([1, 2, 0.25]), np.zeros(3))
    return parse(MIXED), rows, standardization


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_network_is_its_circuit(setting, dtype):
    circuit, rows, standardization = setting
    network = Network(locally_normalized(circuit), standardization, placement=Placement(dtype=dtype))
    expected = outputs(pcli.normalize(circuit), rows).log
    assert network.score(rows).log_likelihood == pytest.approx(expected.sum(), rel=1e-6)
    assert_allclose(outputs(network.circuit(), rows).log, expected, atol=1e-6)


def test_gradients_match_finite_differences(setting):
    circuit, rows, standardization = setting
    network = Network(locally_normalized(circuit), standardization, placement=EXACT)

    def slope(part, name, index, step=1e-6):
        scores = []
        array = part.state[name]
        for change in (step, -step):
            part.state[name] = array.copy()
            part.state[name][index] += change * (array[index] if name != "parameters" else 1)
            part.refresh()
            scores.append(network.score(rows).log_likelihood)
        part.state[name] = array
        part.refresh()
        return (scores[0] - scores[1]) / (2 * step)

    checked = set()
    for part, statistics in zip(network.parts, network.tally(rows).statistics):
        if isinstance(part, Splines):
            gradients = {"parameters": part.gradient(statistics)}
        elif isinstance(part, Gaussians):  # by the logs of the parameters, as for the weights
            gradients = {
                "mean": statistics[1] * part.state["mean"] / part.state["std"],
                "std": statistics[2] - statistics[0],
            }
        else:
            gradients = {"weights": statistics} if isinstance(part, Simplices) else {}
        for name, gradient in gradients.items():
            numeric = [slope(part, name, index) for index in np.ndindex(gradient.shape)]
            assert_allclose(gradient.ravel(), numeric, rtol=1e-5, atol=1e-5, err_msg=f"{type(part).__name__} {name}")
            checked.add(type(part).__name__)
    assert checked == {"Splines", "Gaussians", "Categoricals", "DenseWeights", "Simplices"}


@pytest.mark.parametrize("kind", [{"dense": "tucker"}, {"dense": "cp"}, {"deterministic": False, "structured": False}])
def test_em_never_loses_likelihood(parse, kind):
    a, b = pair(2, kind, arity=2)
    circuit = parse(a.text)
    rng = np.random.default_rng(0)
    drawn = np.array(STATES)[rng.choice(len(STATES), 500, p=(b.table / b.table.sum()).ravel())].astype(float)
    rows = drawn[:, [ord(name) - ord("a") for name in circuit.names]]
    rows[rng.random(rows.shape) < 0.1] = np.nan
    network = Network(locally_normalized(circuit), Standardization.identity(len(SHAPE)), placement=EXACT)
    network.begin(len(rows))
    scores = []
    for number in range(1, 15):
        tally = network.tally(rows)
        scores.append(tally.log_likelihood)
        for part, statistics in zip(network.parts, tally.statistics):
            if statistics is not None:
                part.prior = 1e-12
                part.update(statistics, Step(number, 1.0, 1.0, 0.0))
                part.refresh()
    assert (np.diff(scores) > -1e-8).all() and scores[-1] > scores[0] + 10
