"""What every learner promises, and the tables and vtrees that they share."""

import dataclasses
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pcli
from pcli.inference.evaluation import outputs
from pcli.io.circuits import to_bytes
from pcli.learning.data.spool import Pages
from pcli.learning.data.table import Table
from pcli.learning.learners.registry import LEARNERS, conflict, learner_for
from pcli.learning.learners.vtrees import _spanning_tree, chow_liu_vtree
from pcli.learning.settings import Settings, flag

VARIABLES = (pcli.Variable("k", ("a", "b")), pcli.Variable("x"), pcli.Variable("y"))
START = """circuit 1
var k categorical a b
var x real
var y real
k0 = categorical k 3 1
k1 = categorical k 1 3
x0 = gaussian x mean=0 std=1 within=-9,inf
x1 = gaussian x mean=2 std=1 within=-9,inf
y0 = gaussian y mean=0 std=1
y1 = gaussian y mean=2 std=1
p0 = product k0 x0 y0
p1 = product k1 x1 y1
out = sum 1*p0 1*p1
"""
every_learner = pytest.mark.parametrize("kind", LEARNERS, ids=lambda kind: kind.__name__)


def rows(seed, count=600):
    """Rounded cells of two clusters that lie four standard deviations apart, with a few gaps."""
    rng = np.random.default_rng(seed)
    cluster = rng.integers(2, size=count)
    cells = np.c_[cluster, (4 * cluster[:, None] + rng.normal(size=(count, 2))).round(1)]
    return np.where(rng.random(cells.shape) < 0.02, np.nan, cells)


def table(seed=0):
    return Table.of(Pages.of(VARIABLES, rows(0), seed), seed)


@pytest.fixture
def settings(kind, parse):
    """The settings that ask for a learner, from its name."""
    option, *value = kind.name.removeprefix("--").split()
    asking = {"init": parse(START), "deterministic": True, "structure": "".join(value), "leaf": "joint", "target": "k"}
    return Settings(**{option: asking[option]}, epochs=4 if "epochs" in kind.options else None)


@every_learner
def test_a_table_goes_in_and_a_good_normalised_circuit_comes_out(kind, settings):
    learner = learner_for(settings)
    assert type(learner) is kind
    model = learner.fit(table())
    assert model.variables == VARIABLES
    assert pcli.integrate(learner.start(table())) == pytest.approx(1, abs=1e-12)
    assert pcli.integrate(model) == pytest.approx(1, abs=1e-12)
    # The truth scores −3.46, and independent columns −4.7.
    assert -3.9 < outputs(model, rows(1, 3000)).log.mean() < -3.4


@every_learner
def test_neither_the_table_nor_the_learner_remembers_a_fit(kind, settings):
    used = table()
    learner = learner_for(settings)
    first = learner.fit(used)
    assert_array_equal(used.page(0), table().page(0))
    assert_array_equal(used.jitter, table().jitter)
    assert to_bytes(learner.fit(used)) == to_bytes(first)


@every_learner
def test_an_option_is_taken_or_refused_by_name(kind, settings, parse):
    values = {"units": 2, "replicas": 2, "bins": 2, "optimizer": "adam", "learning_rate": 0.1, "batch_size": 9}
    for name, value in {**values, "like": parse(START)}.items():
        refusal = None if name in kind.options else f"{flag(name)} does not go with {kind.name}."
        assert conflict(dataclasses.replace(settings, **{name: value})) == refusal
    assert kind.options <= {field.name for field in dataclasses.fields(Settings)}


def test_a_table_cannot_be_changed_but_gives_new_ones():
    old = table()
    for array in (old.page(0), old.valid, old.jitter, old.standardization.scale):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        old.jitter = np.zeros(3)
    x, y = old.without_jitter(np.array([False, True, False])).page(0).T[1:]
    assert_array_equal(x, x.round(1))
    assert_array_equal(y, old.page(0)[:, 2])
    assert 0.045 < np.nanmax(np.abs(x - old.page(0)[:, 1])) <= 0.05


@pytest.mark.parametrize("seed", range(10))
def test_the_spanning_tree_is_the_best_with_zero_negative_and_tied_weights(seed):
    information = np.triu(np.random.default_rng(seed).integers(-1, 2, (5, 5)), 1).astype(float)
    information += information.T

    def spans(edges):
        adjacent = np.eye(5)
        for a, b in edges:
            adjacent[a, b] = adjacent[b, a] = 1
        return np.linalg.matrix_power(adjacent, 4).all()

    trees = filter(spans, combinations(combinations(range(5), 2), 4))
    best = max(sum(information[edge] for edge in edges) for edges in trees)
    found = np.argwhere(np.triu(_spanning_tree(information).toarray()))
    assert len(found) == 4
    assert spans(found)
    assert information[tuple(found.T)].sum() == best


def test_a_chain_of_columns_hangs_from_its_middle():
    distance = np.abs(np.subtract.outer(range(5), range(5)))
    assert chow_liu_vtree(0.5**distance) == [(3, 4), (1, 0), (5, 6), (2, 7)]
