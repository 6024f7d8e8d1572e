"""`compare`: what it must find and what it must not, and its tests and divergences against independent ones."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import pcli
from pcli.analysis.drift.models import Fitter
from pcli.analysis.drift.search import search
from pcli.analysis.drift.side import Side
from pcli.analysis.drift.significance import Counts, signs_log_p
from pcli.learning.learners.diagram.layout import as_circuit

VARIABLES = (pcli.Variable("x"), pcli.Variable("y"), pcli.Variable("k", ("a", "b", "c", "new")))


def table(seed, columns=8, rows=300, shared=0.0, gaps=0.0):
    """Standard normal columns, with the correlation `shared`."""
    rng = np.random.default_rng(seed)
    cells = shared**0.5 * rng.normal(size=(rows, 1)) + (1 - shared) ** 0.5 * rng.normal(size=(rows, columns))
    return np.where(rng.random(cells.shape) < gaps, np.nan, cells)


def mixed(seed, rows=2000):
    """Rows of VARIABLES, all dependent."""
    cells = table(seed, 3, rows, shared=0.7)
    return np.c_[np.round(40 + 10 * cells[:, 0]), cells[:, 1], np.digitize(cells[:, 2], [-0.5, 0.5])]


def searched(a, b, variables=VARIABLES):
    rng = np.random.default_rng(0)
    return search(variables, Side.of(variables, [a], rng), Side.of(variables, [b], rng))


def found(a, b, variables=VARIABLES):
    return [finding for finding in searched(a, b, variables) if finding.holds]


def kinds(report):
    return [(finding["kind"], *finding["columns"]) for finding in report["findings"]]


@pytest.mark.parametrize("sizes", [(7, 30), (2000, 2000), (50_000, 400)])
def test_fishers_test_is_scipys(sizes):
    rng = np.random.default_rng(0)
    shares = rng.random(60) ** 4
    in_a, in_b = rng.binomial(sizes[0], shares), rng.binomial(sizes[1], shares ** rng.uniform(0.8, 1.2, 60))
    urn = (sum(sizes), in_a + in_b, sizes[0])
    tails = np.minimum(stats.hypergeom.cdf(in_a, *urn), stats.hypergeom.sf(in_a - 1, *urn))
    assert np.exp(Counts(in_a, in_b, *sizes).log_p()) == approx(np.minimum(1, 2 * tails), rel=1e-6, abs=0)


@pytest.mark.parametrize("sizes", [np.ones(2), np.ones(12), np.arange(1.0, 13), 2.0 ** np.arange(12)])
def test_the_bound_on_signs_holds_for_every_total(sizes):
    totals = np.sort(np.array(list(itertools.product((-1, 1), repeat=len(sizes)))) @ sizes)
    tails = 1 - totals.searchsorted(totals) / len(totals)
    assert (np.exp(signs_log_p(totals, np.full(len(totals), sizes @ sizes))) >= tails).all()


def test_the_p_values_of_equal_distributions_are_not_too_small():
    least = [min(f.log_p for f in searched(mixed(seed, 80), mixed(seed + 300, 50))) for seed in range(300)]
    assert 0 < np.mean(np.exp(least) <= 0.4) <= 0.2


@pytest.mark.parametrize(
    ("column", "rows", "change", "kind", "words"),
    [
        (0, 2000, lambda x: x + 8, "values", "x: higher in B, median 47 against 40"),
        (1, 2000, lambda y: 1.5 * y, "values", "y: more spread out in B"),
        (1, 60, lambda y: 0, "values", "y: 0 is more common in B, 60 of 2,000 (3.0%) in B against none of 2,000 in A"),
        (0, 14, lambda x: 999, "range", "x: B has values of 999, far above A's"),
        (0, 30, lambda x: -9e9, "range", "far below A's"),
        (1, 600, lambda y: np.nan, "gaps", "y: more gaps in B, 600 of 2,000 (30.0%) in B against none of 2,000"),
        (1, 2000, lambda y: np.nan, "gaps", "(100.0%)"),
        (2, 600, lambda k: 3, "states", "k: only B has 'new', 600 of 2,000 (30.0%)"),
        (2, 300, lambda k: 0, "values", "k: 'a' is more common in B"),
        (1, 2000, lambda y: y[::-1], "dependence", "y and x: go together less closely in B"),
        (1, 2000, lambda y: -y, "dependence", "the other way round"),
    ],
)
def test_one_change_is_one_finding(column, rows, change, kind, words):
    b = mixed(1)
    b[:rows, column] = change(b[:rows, column])
    finding, *others = found(mixed(0), b)
    assert all(other.kind == "dependence" and column == 2 for other in others)  # labels given at random weaken one
    assert finding.kind == kind and words in finding.text


def test_a_new_unit_changes_no_dependence():
    assert {finding.kind for finding in found(mixed(0), mixed(1) * [1, 1000, 1] + [0, 1e5, 0])} == {"values", "range"}


def test_a_small_value_keeps_its_digits_beside_far_ones():
    a = np.full((500, 1), 0.25)
    (finding,) = found(a, np.r_[a, np.full((30, 1), 999)], VARIABLES[:1])
    assert "999, far above A's 0.25," in finding.text


def test_a_correlation_is_spearmans():
    a, b = mixed(0), mixed(1)
    b[:, 1] *= -1
    sizes = " against ".join(f"{stats.spearmanr(rows[:, 0], rows[:, 1]).statistic:.2f}" for rows in (b, a))
    assert f"rank correlation {sizes}" in found(a, b)[0].text


def test_many_rare_labels_are_found_together():
    variables = (pcli.Variable("k", tuple(map(str, range(42)))),)
    a = np.arange(1000.0)[:, None] % 2
    (finding,) = found(a, np.r_[a[40:], np.arange(2, 42)[:, None]], variables)
    assert finding.kind == "states" and "and 36 more, 40 of 1,000" in finding.text


def test_a_new_dependence_is_found_though_no_gaps_coincide():
    variables = tuple(pcli.Variable(f"x{at}") for at in range(25))
    a, b = table(0, 25, 400, gaps=0.25), table(1, 25, 400, shared=0.9, gaps=0.25)
    assert {finding.kind for finding in found(a, b, variables)} == {"dependence"}


def test_a_shift_in_one_column_is_found_and_ranked_first():
    report = pcli.compare(table(0, 4), table(1, 4) + 0.6 * (np.arange(4) == 2))
    assert kinds(report) == [("values", "x3")] and report["p_value"] == report["findings"][0]["p_value"]
    assert [column["differs"] for column in report["columns"]] == [True, False, False, False]


def test_a_dependence_that_no_pair_shows_is_named():
    a, b = np.random.default_rng(0).integers(2, size=(2, 1000, 5))
    b[:, 3] = b[:, 0] ^ b[:, 1]
    assert kinds(pcli.compare(a, b)) == [("dependence", "x1", "x2", "x4")]


def test_wild_cells_are_found(caplog):
    caplog.set_level("INFO", "pcli")
    b = table(1, 1, 1000)
    b[:5] = 9e9
    report = pcli.compare(table(0, 1, 9000), b)
    assert kinds(report) == [("range", "x1")] and report["kld"] < 0.05 and "as wild" in caplog.text


def by_cells(level):
    """The level with a leaf for each cell, and the same probabilities."""
    level, probabilities = (
        replace(level, ranges=np.arange(level.counts.size).reshape(level.counts.shape)),
        level.probabilities(),
    )
    vars(level)["range_probabilities"] = probabilities.ravel()
    return level


def test_the_divergences_are_those_of_the_circuits():
    a, b = mixed(0, 200), mixed(1, 200) * [1, -1, 1]
    fitter = Fitter(VARIABLES, np.r_[a, b], 0)
    p, q = fitter.of_rows(a), fitter.of_rows(b)
    first, second, third = (level.variable for level in p.levels)
    of_p, of_q = (
        as_circuit(list(map(by_cells, model.levels)), model.cells, [(second, third), (first, 3)]) for model in (p, q)
    )
    assert p.kld(q) == approx(pcli.kld(of_p, of_q), rel=1e-8) and p.levels[1].states > 1

    def logs(rows):
        return pcli.eval(
            of_p, {"x": rows[:, 0], "y": rows[:, 1], "k": np.array(list("abc"))[rows[:, 2].astype(int)]}, log=True
        )

    rows = b[:20] * [1, np.nan, 1]
    alone = pcli.eval(pcli.marginalize(of_p, keep=["x"]), {"x": rows[:, 0]}, log=True) + logs(rows * [np.nan, 1, 1])
    assert p.log_dependence(p.cells.codes(rows)) == approx(logs(rows) - alone, abs=1e-8)


def test_columns_that_come_go_and_change_their_kind(sh):
    rng = np.random.default_rng(0)
    a, b = (
        pd.DataFrame({"x": rng.normal(size=200), "n": rng.normal(size=200), "code": rng.integers(3, size=200)})
        for _ in "ab"
    )
    a.assign(old=a["x"], note="a").to_csv(sh.folder / "a.csv", index=False)
    b = b.assign(n=np.where(b["n"] > 0, "high", "low"), code=b["code"].astype(str).mask(b.index < 40, "other"), new=1)
    b.rename(columns={"x": "X"}).to_csv(sh.folder / "b.csv", index=False)
    report = json.loads(sh("cat b.csv | pcli compare a.csv - --json --real old --ignore note --plot found.png"))
    assert kinds(report) == [("schema", "old"), ("schema", "new"), ("schema", "n"), ("states", "code")]
    assert (sh.folder / "found.png").read_bytes().startswith(b"\x89PNG")
    assert "<stdin>:2" in sh.refusal("cat b.csv | pcli compare a.csv - --real n", 1)


def test_tables_without_a_common_column_are_refused():
    with pytest.raises(pcli.BadInput, match="share no column"):
        pcli.compare({"x": table(0)[:, 0]}, {"y": table(0)[:, 0]})


def test_require_same_gates_after_the_report(sh):
    for name, shift in ("a", 0), ("b", 0), ("c", 1):
        pd.DataFrame({"x": table(ord(name))[:, 0] + shift}).to_csv(sh.folder / f"{name}.csv", index=False)
    assert sh("pcli compare a.csv b.csv --require same").startswith("No difference")
    lines = sh("pcli compare a.csv c.csv --require same; echo $?").splitlines()
    assert lines[1].startswith("- x: higher in B") and lines[-1] == "3"
