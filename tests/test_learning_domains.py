"""The options of learn and compare that say what columns can hold."""

import datetime
import logging
import math

import numpy as np
import pandas as pd
import pytest

import pcli
from pcli.leaves.domains import WHOLE_LINE, Domain

QUICK = {"structure": "hclt", "units": 2, "replicas": 1, "epochs": 1}


def orders(seed=0, rows=400):
    rng = np.random.default_rng(seed)
    return {
        "kind": rng.choice(["a", "b"], rows),
        "price": rng.integers(20, 400, rows) / 4,
        "battery": np.minimum(rng.normal(90, 20, rows).round(), 100),
    }


def domains(model):
    return {variable.name: variable.domain for variable in model.variables if variable.is_real}


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "pcli")
    return caplog


@pytest.mark.parametrize("learner", [QUICK, {"deterministic": True}, {"structure": "einsum", "epochs": 1, "units": 2}])
def test_every_learner_finds_domains_and_says_so(learner, notes):
    assert domains(pcli.learn(orders(), **learner)) == {"price": Domain(0.25, 0), "battery": Domain(1, 0, 100, (100,))}
    for line in "steps: 0.25 for price; 1 for battery", "from 0 to 100 for battery", "points: 100 for battery":
        assert line in notes.text
    assert set(domains(pcli.learn(orders(), continuous=True, **learner)).values()) == {WHOLE_LINE}


def test_declared_steps_and_bounds_overrule_and_are_recorded(sh):
    pd.DataFrame(orders()).rename(columns={"price": "a=b, c"}).to_csv(sh.folder / "t.csv", index=False)
    sh("pcli learn t.csv --deterministic --step 'a=b, c=0.05' --bounds 'a=b, c=1.01,200.02' --bounds Battery=, -o m.h5")
    model = pcli.load(sh.folder / "m.h5")
    assert domains(model) == {"a=b, c": Domain(0.05, 1.05, 200), "battery": Domain(1, points=(100,))}
    bounds = {"Battery": (None, None), "a=b, c": (1.01, 200.02)}
    same = pcli.learn(sh.folder / "t.csv", deterministic=True, step={"a=b, c": 0.05}, bounds=bounds)
    typed = "learn --deterministic --bounds Battery=, --bounds 'a=b, c=1.01,200.02' --step 'a=b, c=0.05'"
    assert model.provenance["options"] == same.provenance["options"] == typed


@pytest.mark.parametrize(
    "options, status, message",
    [
        ("--step x=2", 1, "t.csv:3: column 'x'"),
        ("--bounds x=,2", 1, "t.csv:3: column 'x'"),
        ("--step y=1", 1, "no column 'y'"),
        ("--step x=1e-15", 1, "too fine"),
        ("--step x", 2, "is not V=S"),
        ("--step x=0", 2, "above 0"),
        ("--step x=1 --step x=2", 2, "named twice"),
        ("--bounds x=1", 2, "is not V=LOW,HIGH"),
        ("--bounds x=5,1", 2, "hold no value"),
        ("--bounds x=a,b", 2, "not a finite number"),
        ("--step x=1 --continuous", 2, "neither --step nor --bounds"),
    ],
)
def test_wrong_declarations_are_refused(sh, options, status, message):
    sh.write("t.csv", "x\n2\n3\n4\n")
    assert message in sh.refusal(f"pcli learn t.csv {options} -o m.h5", status)


@pytest.mark.parametrize(
    "options",
    [
        {"step": 1},
        {"step": {"price": "1"}},
        {"bounds": {"price": 0}},
        {"bounds": {"price": (0, 1, 2)}},
        {"unknown": "zero"},
    ],
)
def test_wrong_arguments_are_refused(options):
    with pytest.raises(pcli.BadInput, match=next(iter(options))):
        pcli.learn(orders(), **options)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_wild_cell_is_learned_as_a_gap(notes, continuous):
    rows = orders()
    rows["price"][17] = 9e9 + 0.1
    wild = pcli.learn(rows, continuous=continuous, **QUICK)
    assert "price: setting aside 9000000000.1 as wild" in notes.text
    rows["price"][17] = np.nan
    tame = pcli.learn(rows, continuous=continuous, **QUICK)
    assert wild.variables == tame.variables
    assert list(pcli.eval(wild, rows)) == list(pcli.eval(tame, rows))


def test_declared_bounds_vouch_for_a_far_cell(notes):
    rows = orders()
    rows["price"][17] = 1e5 + 0.05
    assert domains(pcli.learn(rows, bounds={"price": (0, None)}, **QUICK))["price"].step == 0.05
    assert "wild" not in notes.text


@pytest.mark.parametrize("option", ["like", "init"])
def test_a_models_domains_are_shared_and_widened(notes, option):
    model = pcli.learn(orders(), **QUICK)
    rows = orders(1)
    rows["price"] = rows["price"].round()
    assert pcli.learn(rows, epochs=1, **{option: model}).variables == model.variables
    assert "widened" not in notes.text
    rows["price"][:60] = 49.95
    rows["battery"][0] = 101
    found = domains(pcli.learn(rows, epochs=1, **{option: model}))
    assert (found["price"].step, found["battery"]) == (0.05, Domain(1, 0, math.inf, (100,)))
    assert (49.95 in found["price"].points) == (option == "like")
    assert "widened for these rows: step 0.05 for price" in notes.text
    plain = pcli.learn(orders(), continuous=True, **QUICK)
    assert pcli.learn(rows, epochs=1, **{option: plain}).variables == plain.variables


def test_dates_take_bounds_in_any_spelling():
    hours = np.datetime64("2021-03-01T00:00") + 60 * np.arange(200)
    rows = {"at": hours.astype(str)}
    model = pcli.learn(rows, dates="at", bounds={"at": (datetime.date(2021, 3, 1), "2022-01-01T00:30")}, **QUICK)
    start, stop = np.array(["2021-03-01", "2022-01-01"], "datetime64[s]").astype(float)
    assert domains(model) == {"at": Domain(3600, start, stop, dates="%Y-%m-%dT%H:%M")}
    with pytest.raises(pcli.BadInput, match="outside the --bounds"):
        pcli.learn(rows, like=model, bounds={"at": ("2021-03-02", None)})


def test_gaps_and_unknown_labels():
    rows = orders()
    rows["price"][:100] = np.nan
    model = pcli.learn(rows, gaps=True, deterministic=True)
    assert pcli.prob(model, "price_missing = yes") == pytest.approx(0.25, abs=0.03)
    rows["kind"][0] = "c"
    refitted = pcli.learn(rows, init=model, unknown="missing", epochs=1)
    assert refitted.variables == model.variables
    assert "--unknown missing" in refitted.provenance["options"]


def test_compare_takes_dates_and_domains(sh):
    days = np.datetime64("2021-01-01") + np.arange(200)
    for name, shift in ("a", 0), ("b", 100):
        pd.DataFrame({"day": days + shift, "n": np.arange(200) % 30}).to_csv(sh.folder / f"{name}.csv", index=False)
    assert "day: later in B, median 2021-07-" in sh("pcli compare a.csv b.csv --dates day --step n=1 --bounds n=0,29")
    assert "b.csv:" in sh.refusal("pcli compare a.csv b.csv --dates day --bounds day=,2021-08-01", 1)
