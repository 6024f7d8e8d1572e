"""Learned models: normalised, close to known densities, reproducible, and honest about their columns."""

import logging
import math

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import pcli

MODELS = [
    {},
    {"structure": "einsum", "units": 6, "replicas": 2},
    {"structure": "einsum", "units": 6, "replicas": 1, "leaf": "affine"},
    {"structure": "einsum", "units": 6, "replicas": 2, "optimizer": "adam", "epochs": 3},
    {"structure": "hclt", "leaf": "gaussian"},
    {"structure": "chow-liu"},
    {"deterministic": True},
]
models = pytest.mark.parametrize("options", MODELS, ids=lambda options: "-".join(map(str, options.values())))


def weather(count, seed=0, gaps=0.0, correlation=0.8):
    """A table, and its true log density."""
    rng = np.random.default_rng(seed)
    law, wet = stats.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]]), rng.random(count) < 0.3
    noise = law.rvs(count, rng)
    table = {
        "sky": np.where(wet, "rain", "sun").astype(object),
        "u": 1000 + 10 * (noise[:, 0] + 3 * wet),
        "v": noise[:, 1],
    }
    for column in table.values():
        column[rng.random(count) < gaps] = np.nan
    return table, np.mean(law.logpdf(noise) + np.log(np.where(wet, 0.3, 0.7) / 10))


@models
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_models_are_normalised_and_close_to_the_truth(options, gaps, tmp_path):
    model, (test, truth) = pcli.learn(weather(2500, gaps=gaps)[0], **options), weather(2000, seed=1)
    assert pcli.integrate(model) == approx(1, abs=1e-12)
    # Independent columns would be 1.0 below the truth.
    assert (
        truth - (0.75 if "chow-liu" in options.values() or "optimizer" in options else 0.3)
        < pcli.eval(model, test, log=True).mean()
        < truth + 0.02
    )
    pcli.save(model, tmp_path / "m.pc")
    again = pcli.load(tmp_path / "m.pc")
    assert pcli.eval(again, test) == approx(pcli.eval(model, test), rel=1e-10)
    assert pcli.check(again)["deterministic"].holds == ("deterministic" in options or "chow-liu" in options.values())
    assert again.provenance == model.provenance


@models
@pytest.mark.parametrize("trouble", ["constant", "zeros", "scales", "duplicate", "outlier", "one column", "three rows"])
def test_awkward_tables(options, trouble):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(300, 3))
    rows[:, 0] = {"constant": 7.25, "zeros": rows[:, 0] * (rng.random(300) > 0.9), "duplicate": rows[:, 1]}.get(
        trouble, rows[:, 0]
    )
    rows = (
        rows * [1e-9, 1e-3, 1e12] + [0, 1.7e9, 0]
        if trouble == "scales"
        else rows[:, :1]
        if trouble == "one column"
        else rows
    )
    rows[::100] *= 1e25 if trouble == "outlier" else 1
    model = pcli.learn(rows[: 3 if trouble == "three rows" else 200], **{"epochs": 4, **options})
    assert pcli.integrate(model) == approx(1, abs=1e-9)
    assert np.isfinite(pcli.eval(model, rows[200:], log=True)).all()


@models
def test_rounded_values_grow_no_spikes(options):
    column = np.round(np.random.default_rng(0).normal(0, 0.2, 3000), 1)
    values, counts = np.unique(column, return_counts=True)
    assert (pcli.eval(pcli.learn({"x": column}, **options), {"x": values}) * 0.1 < 1.4 * counts / 3000 + 0.02).all()


def test_flows_beat_gaussians_on_skewed_columns():
    train, test = np.random.default_rng(0).exponential(size=(2, 3000, 2))
    flow, gaussian = (
        pcli.eval(
            pcli.learn(train, structure="einsum", units=1, replicas=1, leaf=leaf, continuous=True), test, log=True
        ).mean()
        for leaf in ("flow", "gaussian")
    )
    assert flow > gaussian + 0.6


@models
def test_the_seed_alone_decides_the_bytes(options, tmp_path):
    for name, threads, seed in (("a", 1, 1), ("b", 3, 1), ("c", 1, 2)):
        with pcli.limits(threads=threads, max_memory=None if threads == 1 else 1 << 26):
            pcli.save(
                pcli.learn(weather(2500, gaps=0.1)[0], **{"epochs": 2, **options}, seed=seed), tmp_path / f"{name}.h5"
            )
    assert (tmp_path / "a.h5").read_bytes() == (tmp_path / "b.h5").read_bytes() != (tmp_path / "c.h5").read_bytes()


@pytest.mark.parametrize("first", [MODELS[0], MODELS[2], MODELS[5], MODELS[6]])
@pytest.mark.parametrize("second", [MODELS[0], MODELS[2], MODELS[5], MODELS[6]])
def test_like_gives_a_compatible_model(first, second):
    def table(seed, labels):
        rng = np.random.default_rng(seed)
        return dict(zip("abcd", (rng.normal(size=(300, 4)) @ rng.normal(size=(4, 4))).T)) | {
            "e": rng.choice(labels, 300)
        }

    p = pcli.learn(table(0, ["s", "t"]), **{"epochs": 1, **first})
    q = pcli.learn(table(1, ["t", "new"]), like=p, **{"epochs": 1, **second})
    assert pcli.check(p, q)["compatible"] and q.variables[4].states == ("s", "t", "new")
    assert pcli.integrate(q) == approx(1)
    ratio = pcli.eval(q, pcli.sample(p, 4000))
    assert pcli.integrate(pcli.multiply(p, q)) == approx(ratio.mean(), abs=5 * ratio.std() / math.sqrt(4000))


def test_kld_between_deterministic_models():
    p = pcli.learn(weather(5000)[0], deterministic=True)
    q = pcli.learn(weather(5000, seed=1, correlation=0)[0], deterministic=True, like=p)
    exact, estimate = pcli.kld(p, q), pcli.kld(p, q, estimate=20_000)
    assert exact == approx(estimate, abs=5 * estimate.standard_error) and exact == approx(-math.log(0.6), abs=0.15)


def test_init_refits_a_hand_written_circuit(parse):
    text = """circuit 1
        var sky categorical sun rain
        var t real
        s = indicator sky sun
        r = indicator sky rain
        warm = gaussian t mean={} std=3
        cool = gaussian t mean={} std={} within=-inf,20
        good = product s warm
        bad = product r cool
        day = sum {}*good 1*bad"""
    truth, start = parse(text.format(24, 19, 4, 2)), parse(text.format(20, 17, 3, 0.3))
    model = pcli.learn(pcli.sample(truth, 20_000), init=start, learning_rate=0.03)
    assert pcli.kld(truth, model) < 0.005 < 0.5 < pcli.kld(truth, start)
    assert model.graph.size == start.graph.size
    with pytest.raises(pcli.BadInput, match="snow"):
        pcli.learn({"sky": ["sun", "snow"], "t": [1.5, 2.5]}, init=start)


def test_columns_are_told_apart_and_the_rest_left_out(sh, caplog):
    rng = np.random.default_rng(0)
    rows = [
        f"{i},{i + 1000},P{i * 7},2020-01-{i % 28 + 1:02},{rng.integers(3)}.0,{rng.integers(500)},0{rng.integers(3)},"
        f"{rng.choice(['Yes', ' yes', 'No', 'NA'])},,seen on day {i // 2} near the shore"
        for i in range(100)
    ]
    sh.write("t.csv", "\n".join([",row,tag,day,grade,weight,zip,ok,unused,remark", *rows]))
    with caplog.at_level(logging.INFO, "pcli"):
        model = pcli.learn(sh.folder / "t.csv", epochs=1)
    states = {name: tuple(map(str.lower, states)) for name, states in model.variables}
    assert states == {"grade": ("0", "1", "2"), "weight": (), "zip": ("00", "01", "02"), "ok": ("no", "yes")}
    assert all(f"leaving out column {name}:" in caplog.text for name in ("1", "row", "tag", "day", "unused", "remark"))
    forced = pcli.learn(sh.folder / "t.csv", epochs=1, real=["grade"], categorical=["day"], ignore=["zip", "ok"])
    assert [(v.name, len(v.states)) for v in forced.variables] == [("day", 28), ("grade", 0), ("weight", 0)]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "empty"),
        ("a,b\n", "empty"),
        ("a,b\n1.5,2\n2.5\n", "t.csv:3"),
        ("a,b\n1.5,2\n2.5,3\nabc,4\n", "t.csv:4: column 'a': 'abc'"),
        ("a,b\n" + "".join(f"1,{i}.5\n2,-\n3,-\n" for i in range(20)), "t.csv:3: column 'b': '-'.*--missing"),
        ("a,b\n0,x\n1,y\na,b\n0,x\n", "t.csv:4: the header"),
        ("a,b\n5%,2\n6%,3\n", "unit"),
        ("a,b\nx,2.5\ny,3\nx,1\nTotal,6.5\n", "t.csv:5: .*totals"),
        ("a,b\nx,2.5\ny,3\nx,1\nTotal,6.5\n,\n,\n", "t.csv:5: .*totals"),
        ("a,b,c\n1,2.5,x\n2,3,y\n1,1,x\n4,6.5,Total\n", "t.csv:5: .*totals"),
        ("a,b\nx,2.5\ny,3\nx,1\n,\nSource: a survey,\n", "t.csv:6: .*footnote"),
        ('[{"a": 1, "b": 2},\n{"a": 2, "b": 3}]', "is JSON"),
    ],
)
def test_bad_tables_are_named(sh, text, complaint):
    sh.write("t.csv", text)
    with pytest.raises(pcli.BadInput, match=complaint):
        pcli.learn(sh.folder / "t.csv")


def test_options_that_would_be_ignored_are_refused():
    with pytest.raises(pcli.BadInput, match="--replicas does not go with --deterministic"):
        pcli.learn(weather(50)[0], deterministic=True, replicas=3)


def test_several_tables_are_one_and_may_outgrow_memory(monkeypatch):
    monkeypatch.setattr("pcli.learning.data.spool.PAGE_CELLS", 1)
    monkeypatch.setattr("pcli.learning.data.spool.MIN_PAGE_ROWS", 700)
    (table, _), (test, truth) = weather(3000), weather(1000, seed=1)
    order = np.argsort(table["u"])  # sorted rows must not mislead the batches
    table = {name: column[order] for name, column in table.items()}
    halves = [{name: column[part] for name, column in table.items()} for part in (slice(1234), slice(1234, None))]
    for options in ({"units": 12, "leaf": "gaussian"}, {"deterministic": True}):
        whole = pcli.eval(pcli.learn(table, **options), test, log=True)
        with pcli.limits(max_memory=250_000 if "units" in options else None):
            assert (pcli.eval(pcli.learn(*halves, **options), test, log=True) == whole).all()
        assert whole.mean() > truth - 0.3


def test_compare():
    a = weather(3000)[0]
    same, unlinked = pcli.compare(a, weather(3000, seed=1)[0]), pcli.compare(a, weather(3000, seed=2, correlation=0)[0])
    assert (same["differs"], unlinked["differs"]) == (False, True)
    assert unlinked["kld"] > 2 * unlinked["noise"] and unlinked["columns"][0]["kld"] < 0.03
    b = weather(3000, seed=3)[0]
    b["v"] += 1
    b["sky"][:30] = "snow"
    moved = pcli.compare(a, b)
    assert moved["columns"][0]["name"] == "v" and moved["columns"][0]["kld"] == approx(0.5, abs=0.1)
    assert (moved["only_in_a"], moved["only_in_b"]) == ({}, {"sky": ["snow"]}) and math.isfinite(moved["reverse_kld"])


def test_labels_are_neither_merged_nor_split(sh):
    rows = [
        f"{v},123456789012345678{i % 3},a|b,{i % 40 + 10 if i else '07'}"
        for i, v in enumerate(["1.1", "1.10", "2E1", "20", "A"] * 20)
    ]
    sh.write("t.csv", "\n".join(["version,key,tag,n", *rows]))
    model = pcli.learn(sh.folder / "t.csv", structure="chow-liu", categorical=["version"], real=["n"])
    assert [len(variable.states) for variable in model.variables] == [5, 3, 1, 0]


def test_gaps_alone_change_no_values():
    a, b = weather(1000)[0], weather(1000, seed=1)[0]
    b["u"][100:] = np.nan
    assert [finding["kind"] for finding in pcli.compare(a, b)["findings"]] == ["gaps"]
    b["u"][:] = np.nan
    assert next(column["gaps"] for column in pcli.compare(a, b)["columns"] if column["name"] == "u") == [0, 1]


def test_a_checkpoint_replaces_no_other_file(sh):
    with pytest.raises(pcli.BadInput, match=r"july\.csv"):
        pcli.learn(sh.folder / "july.csv", checkpoint=sh.folder / "july.csv")


def test_dates_in_words_are_left_out_and_a_price_index_is_kept():
    days, prices = np.arange(1, 29), np.random.default_rng(0).integers(100, 900, 28)
    table = {"a": [f"{d:02}-Feb-2021" for d in days] * 4, "b": [f"March {d}, 2021" for d in days] * 4}
    table["price index"] = np.concatenate([prices + k for k in range(4)])
    assert pcli.learn(table, epochs=0).names == ["price index"]
