"""The replicas of a long table are trained apart. The tests lower what counts as long."""

import numpy as np
import pytest
from pytest import approx

import pcli
from pcli.io.circuits import to_bytes
from pcli.learning.learners import sizes
from pcli.learning.learners.sizes import Size
from pcli.learning.training.network import Network


@pytest.fixture(autouse=True)
def small_and_apart(monkeypatch):
    monkeypatch.setattr(sizes, "FEW_LEAVES", 0)
    monkeypatch.setattr(Size, "largest", lambda table: Size(4, 6))


def ring(seed, rows=1500):
    rng = np.random.default_rng(seed)
    angle = rng.uniform(-np.pi, np.pi, rows)
    x, y = rng.normal([np.cos(angle), np.sin(angle)], 0.1)
    return {"x": np.where(rng.random(rows) < 0.05, np.nan, x), "y": y, "side": np.where(angle > 0, "upper", "lower")}


def test_they_fit_as_well_as_together_and_read_a_row_less_often(monkeypatch):
    work = []
    tally = Network.tally

    def counted(network, rows):
        work[-1] += network.size * len(rows)
        return tally(network, rows)

    monkeypatch.setattr(Network, "tally", counted)
    scores = []
    for options in ({}, {"units": 4, "replicas": 6}):
        work.append(0)
        model = pcli.learn(ring(0), device="cpu", **options)
        assert pcli.integrate(model) == approx(1)
        scores.append(pcli.eval(model, ring(1), log=True).mean())
    assert scores[0] > scores[1] - 0.05
    assert work[0] < work[1] / 2


def test_a_run_that_resumes_gives_the_same_bytes(tmp_path, caplog):
    options = {"device": "cpu", "checkpoint": tmp_path / "run.ckpt", "resume": True}
    model = pcli.learn(ring(0), **options)
    with caplog.at_level("INFO", "pcli"):
        resumed = pcli.learn(ring(0), **options)
    assert "own cluster" not in caplog.text
    assert to_bytes(resumed) == to_bytes(model)
