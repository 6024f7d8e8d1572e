"""The trainer by its invariants: gradients against finite differences, and EM never losing likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pcli
from oracle import SHAPE, STATES, pair
from pcli.backends.devices import Device
from pcli.backends.registry import find_device
from pcli.inference.evaluation import outputs
from pcli.inference.normal_form import locally_normalized
from pcli.learning.data.standardization import Standardization
from pcli.learning.training import run
from pcli.learning.training.engine import tally_in_blocks, update
from pcli.learning.training.inputs import Gaussians
from pcli.learning.training.network import Network
from pcli.learning.training.parts import Fitting, Placement, Simplices, Step
from pcli.learning.training.recutting import recut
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


@pytest.fixture
def compiled(device):
    return Placement(find_device(device))


def wide_table(rows=150):
    """Few states and many, a frequent value, and gaps."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    y = np.where(rng.random(rows) < 0.4, 0, np.exp(x + rng.normal(size=rows)))
    table = np.c_[x > 0, np.arange(rows) % 23, x, y, rng.normal(size=rows) + x]
    table[rng.random(table.shape) < 0.1] = np.nan
    return table


@pytest.fixture(
    params=[
        None,
        {"units": 7, "replicas": 2},
        {"units": 37, "leaf": "gaussian"},
        {"structure": "einsum", "units": 6, "replicas": 3, "leaf": "spline", "bins": 5},
    ],
    ids=["mixed", "hidden", "wide", "tucker"],
)
def model(request, setting):
    """Sizes that fill no vector and no block of registers evenly."""
    if request.param is None:
        circuit, rows, standardization = setting
    else:
        rows = wide_table()
        circuit = pcli.learn(rows, categorical=["x1", "x2"], epochs=0, **request.param)
        standardization = Standardization.of(circuit.variables, rows)
    return locally_normalized(circuit), rows, standardization


@pytest.mark.parametrize("em_rate", [0.5, 0.0])
def test_kernels_follow_the_array_code(model, compiled, em_rate):
    circuit, rows, standardization = model
    networks = [Network(circuit, standardization, Fitting.EM, placement) for placement in (Placement(), compiled)]
    get, put = compiled.device.get, compiled.device.put
    for network in networks:
        network.begin(len(rows))
    for number, count in enumerate((len(rows), 1, 33), 1):
        expected, found = (network.tally(rows[:count]) for network in networks)
        assert found.rows == expected.rows
        assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-5)
        for theirs, ours in zip(expected.statistics, found.statistics, strict=True):
            if theirs is not None:
                assert_allclose(get(ours), theirs, rtol=1e-3, atol=1e-3)
        # On the same statistics, since Adam makes much of a small difference near 0.
        same = expected._replace(statistics=[own if own is None else put(own) for own in expected.statistics])
        for network, tally in zip(networks, (expected, same)):
            update(network, tally, Step(number, 2.0, em_rate, 0.05))
        for theirs, ours in zip(*(network.parts for network in networks)):
            for name, array in theirs.state.items():
                floor = 1e-12 if name == "weights" else 1e-5 * np.abs(array).max()
                assert_allclose(get(ours.state[name]), array, rtol=1e-4, atol=floor, err_msg=name)


def test_kernels_leave_impossible_and_distant_rows_as_numpy_does(parse, compiled):
    text = MIXED.replace("out = sum 2*h 1*p", "q = product a1 x2 y1\nout = sum 2*q 1*p")
    circuit = locally_normalized(parse(text))
    rows = np.array([[1, 0, 20], [0, 1, 0], [2, 1e200, 0], [0, -1e7, 3], [1, np.nan, 0.5], [1, np.nan, 9]])
    networks = [Network(circuit, Standardization.identity(3), placement=at) for at in (Placement(), compiled)]
    expected, found = (network.tally(rows) for network in networks)
    assert found.rows == expected.rows == 4
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, rel=1e-5)
    assert all(np.isfinite(compiled.device.get(own)).all() for own in found.statistics if own is not None)


def test_threads_change_no_bit_of_the_kernels(model, compiled):
    circuit, rows, standardization = model
    network = Network(circuit, standardization, placement=compiled)
    tallies = []
    for threads in (1, 3):
        with pcli.limits(threads=threads):
            tally = tally_in_blocks(network, Network.tally, np.tile(rows, (5, 1)))
        tallies.append([tally.log_likelihood, *map(compiled.device.get, tally.statistics)])
    np.testing.assert_equal(*tallies)


class ShortParts(Device):
    part_units = 16


def test_states_fit_any_cut_of_their_network(model):
    circuit, rows, standardization = model
    placements = [Placement(), Placement(ShortParts())]
    networks = [Network(circuit, standardization, Fitting.ADAM, placement) for placement in placements]
    for network in networks:
        network.begin(len(rows))
        update(network, network.tally(rows), Step(1, 1.0, 0.0, 1e-6))
    for source, target in ((0, 1), (1, 0)):
        states = [part.state for part in networks[source].parts if part.state]
        fresh = Network(circuit, standardization, Fitting.ADAM, placements[target]).parts
        for found, part in zip(recut(states, fresh), networks[target].parts, strict=True):
            assert list(found) == list(part.state)
            for name, array in part.state.items():
                assert_allclose(found[name], array, rtol=1e-3, atol=1e-3, strict=True)
        for wrong in (states[1:], states + states[:1]):
            with pytest.raises(ValueError):
                recut(wrong, fresh)


class Interrupted(Exception):
    pass


def test_a_long_run_takes_the_kernels_and_resumes_to_the_bit(monkeypatch, tmp_path):
    pytest.importorskip("numba")
    rows = wide_table()
    devices = set()

    def learned(stop=None, **options):
        def watch(trainer):
            devices.add(trainer.network.device.name)
            if (trainer.progress.epoch, trainer.progress.batch) == stop:
                raise Interrupted

        return pcli.eval(pcli.learn(rows, units=5, epochs=3, watch=watch, **options), rows, log=True)

    plain = learned()
    assert devices == {"cpu"}
    monkeypatch.setattr(run, "UNIT_SECONDS", 1.0)
    assert (learned(device="cpu") == plain).all() and devices == {"cpu"}
    whole = learned()
    assert devices == {"cpu", "numba"}
    assert_allclose(whole, plain, atol=1e-3)
    saving = {"checkpoint": tmp_path / "run", "checkpoint_every": 0}
    with pytest.raises(Interrupted):
        learned(stop=(1, 2), **saving)
    assert (learned(resume=True, **saving) == whole).all()
