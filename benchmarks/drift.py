"""`compare`: its false alarms, what it finds, its time, and how far its divergence follows a shift.

    python benchmarks/drift.py [PART…] [--data FOLDER] [--trials N]

The parts are alarms, overlap, columns, and, with the public data that docs/benchmarks.md names, power and speed.
Times are CPU seconds of whole commands on one thread, imports included.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pcli
from pcli.analysis.drift.finding import p_value
from pcli.analysis.drift.search import search
from pcli.analysis.drift.side import Side
from sides import row

CLASSIFIER = """
import sys
import numpy as np, pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score
a, b = map(pd.read_csv, sys.argv[1:])
rows = pd.concat([a, b])
rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), "category"))
print(cross_val_score(HistGradientBoostingClassifier(), rows, np.arange(len(rows)) < len(a), scoring="roc_auc").mean())
"""
VARIABLES = (pcli.Variable("u"), pcli.Variable("v"), pcli.Variable("w"), pcli.Variable("kind", tuple("abcd")))
LEVELS = (0.0005, 0.01, 0.05)
TRIALS_PER_WHOLE = 100  # the whole command fits six models, so it gets fewer trials
POWER_TRIALS = 100
ROWS = 2000


def mixed(rng, count):
    """Dependent columns with gaps: a normal one, a rounded one, one with a placeholder, and labels, one of them rare."""
    u = rng.normal(size=count)
    v = np.where(rng.random(count) < 0.1, np.nan, np.round(u + rng.exponential(size=count), 1))
    w = np.where(rng.random(count) < 0.04, 999, u * rng.standard_t(3, count))
    return np.c_[u, v, w, np.digitize(u + rng.normal(size=count), [0, 1.5, 3])]


def without_models(variables, a, b, rng):
    return search(variables, Side.of(variables, [a], rng), Side.of(variables, [b], rng))


def alarms(arguments):
    """Pairs of samples of one distribution, of 200 and 300 rows."""

    def of_tests(rng):
        findings = without_models(VARIABLES, mixed(rng, 200), mixed(rng, 300), rng)
        return p_value(min((finding.log_p for finding in findings), default=0))

    def of_command(rng):
        return pcli.compare(mixed(rng, 200), mixed(rng, 300))["p_value"]

    row("What", "Trials", "False alarms", "p ≤ 0.01", "p ≤ 0.05")
    for name, trial, seeds in (
        ("The tests without models", of_tests, range(arguments.trials)),
        (
            "All of `compare`",
            of_command,
            range(arguments.trials, arguments.trials + arguments.trials // TRIALS_PER_WHOLE),
        ),
    ):
        values = np.array([trial(np.random.default_rng(seed)) for seed in seeds])
        row(name, len(values), *((values <= level).sum() for level in LEVELS))


def overlap(arguments):
    """One normal column of 2,000 rows, shifted by some standard deviations."""
    rng = np.random.default_rng(0)
    row("Shift", "True KLD", "`kld`")
    for shift in (0.5, 1, 2, 3, 4, 6):
        a, b = rng.normal(size=(2, ROWS, 1))
        row(shift, shift**2 / 2, f"{pcli.compare(a, b + shift)['kld']:.2f}")


def power(arguments):
    """How often the tests without models name a change in the second of two samples of adult, and anything else."""
    frame = pd.read_csv(arguments.data / "tables/adult.train.csv.gz", na_values="?")
    labels = frame.select_dtypes(exclude="number").astype("category")
    states = {name: (*column.cat.categories, "new") for name, column in labels.items()}
    variables = tuple(pcli.Variable(name, states.get(name, ())) for name in frame)
    table = frame.assign(**{name: column.cat.codes.where(column.notna()) for name, column in labels.items()})
    changes = {  # the kind, the column, the share of its cells, and what becomes of them
        "Nothing": (None, "age", 0, lambda cells: cells),
        "Ages + 3": ("values", "age", 1, lambda cells: cells + 3),
        "Ages + 1": ("values", "age", 1, lambda cells: cells + 1),
        "1% of ages are 999": ("range", "age", 0.01, lambda cells: 999),
        "2% of ages are gaps": ("gaps", "age", 0.02, lambda cells: np.nan),
        "2% of workclass is a new label": ("states", "workclass", 0.02, lambda cells: len(states["workclass"]) - 1),
        "Ages shuffled": ("dependence", "age", 1, lambda cells: cells[::-1]),
    }
    row("Change", "Found", "Other findings")
    for title, (kind, name, share, change) in changes.items():
        found = 0
        others = 0
        for rng in map(np.random.default_rng, range(POWER_TRIALS)):
            a, b = table.to_numpy(float)[rng.choice(len(table), (2, ROWS), replace=False)]
            cells = b[:, table.columns.get_loc(name)]
            chosen = rng.random(ROWS) < share
            cells[chosen] = change(cells[chosen])
            findings = [finding for finding in without_models(variables, a, b, rng) if finding.holds]
            are_right = [finding.kind == kind and name in finding.columns for finding in findings]
            found += any(are_right)
            others += not all(are_right)
        row(title, f"{found / POWER_TRIALS:.0%}", f"{others / POWER_TRIALS:.0%}")


def seconds(command, a, b):
    """Of Python with these arguments, on two data frames as files."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "a.csv"), Path(folder, "b.csv")]
        for frame, path in zip((a, b), paths):
            frame.to_csv(path, index=False)
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([sys.executable, *command, *paths], env=one_thread, check=True, capture_output=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare_seconds(a, b):
    return seconds(["-m", "pcli", "compare", "--threads", "1"], a, b)


def speed(arguments):
    """2,000 and 2,000 rows of adult, in turns with a boosted classifier under five-fold cross-validation."""
    rows = pd.read_csv(arguments.data / "tables/adult.train.csv.gz").sample(2 * ROWS, random_state=0)
    a = rows[:ROWS]
    b = rows[ROWS:]
    turns = np.array([[compare_seconds(a, b), seconds(["-c", CLASSIFIER], a, b)] for _ in range(3)])
    ratios = turns[:, 0] / turns[:, 1]
    row("`compare`", "Classifier", "Ratio")
    times = (f"{time:.1f} s" for time in np.median(turns, axis=0))
    row(*times, f"{np.median(ratios):.2f}× ({ratios.min():.2f}–{ratios.max():.2f})")


def columns(arguments):
    """2,000 and 2,000 rows of normal columns that share one factor."""
    rng = np.random.default_rng(0)
    times = []
    for count in (50, 500):
        cells = rng.normal(size=(2, ROWS, count)) + rng.normal(size=(2, ROWS, 1))
        times.append(compare_seconds(*(pd.DataFrame(side).round(4).add_prefix("c") for side in cells)))
    row("50 columns", "500 columns", "Ratio")
    row(*(f"{time:.1f} s" for time in times), f"{times[1] / times[0]:.1f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--trials", type=int, default=10_000)
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (alarms, overlap, columns, *([power, speed] if arguments.data else []))}
    for name in arguments.parts or parts:
        parts[name](arguments)
        print()
