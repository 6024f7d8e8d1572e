"""Columns with too many labels for an indicator of each. The tests lower what counts as many."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import pcli
from pcli.learning.learners import cells, decision_diagram
from pcli.leaves.categorical import CategoricalLeaves

LABELS = 120


def shops(rows=3000, gaps=0.0):
    """A shop has much to do with its region and its size, and the first few shops have most of the rows."""
    rng = np.random.default_rng(0)
    shop = np.where(rng.random(rows) < 0.7, rng.integers(6, size=rows), rng.integers(LABELS, size=rows))
    codes = {"shop": shop, "region": shop % 2, "size": shop % 3, "till": rng.integers(LABELS, size=rows)}
    frame = pd.DataFrame({name: [f"{name}{code}" for code in own] for name, own in codes.items()})
    return frame.mask(rng.random(frame.shape) < gaps)


def lower_the_limit(monkeypatch):
    monkeypatch.setattr(cells, "MANY_LABELS", 30)
    monkeypatch.setattr(cells, "LEAST_CLASSES", 8)


def entries(model):
    return len(model.leaves.batch(CategoricalLeaves).entries)


def test_labels_that_share_leaves_leave_a_diagram_the_same_function(monkeypatch):
    rows = shops(gaps=0.05)
    with_indicators = pcli.learn(rows, deterministic=True, units=3)
    lower_the_limit(monkeypatch)
    model = pcli.learn(rows, deterministic=True, units=3)
    assert pcli.eval(model, rows, log=True) == approx(pcli.eval(with_indicators, rows, log=True), abs=1e-12)
    assert entries(model) < entries(with_indicators) / 8
    assert pcli.check(model)["deterministic"]


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_a_tree_takes_the_rarer_labels_of_a_parent_as_one(monkeypatch, caplog, gaps):
    lower_the_limit(monkeypatch)
    with caplog.at_level("INFO", "pcli"):
        model = pcli.learn(shops(gaps=gaps), structure="chow-liu")
    assert "shop has 120 labels: the columns that depend on it tell the 7 commonest apart" in caplog.text
    assert entries(model) < 20 * LABELS
    assert pcli.integrate(model) == approx(1) and pcli.check(model)["deterministic"]
    assert pcli.prob(model, "shop = shop3") == approx(0.7 / 6 + 0.3 / LABELS, abs=0.02)
    assert pcli.prob(model, "region = region1 and size = size0", given="shop = shop3") > 0.97
    assert pcli.prob(
        model, "region = region1", given="not shop in (shop0, shop1, shop2, shop3, shop4, shop5)"
    ) == approx(0.5, abs=0.06)


def test_a_diagram_keeps_the_leaves_on_many_labels_within_a_budget(monkeypatch):
    lower_the_limit(monkeypatch)
    monkeypatch.setattr(decision_diagram, "LABEL_BUDGET", 4**2 * LABELS)
    model = pcli.learn(shops(), deterministic=True)
    assert 1 < len(model.leaves.on(model.names.index("shop"))) <= 4
