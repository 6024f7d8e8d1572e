"""Whether a default model's samples pass for real rows without repeating them. Needs the dev extra.

    python benchmarks/realism.py DATA [TABLE…] [--seeds N]

A table is DATA/tables/TABLE.train.csv.gz, with its .test.csv.gz.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from scipy.spatial.distance import cdist
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from sides import row

FOLDS = 3
NEAR = 0.05  # the share of unseen real rows that count as near a training row
MOST_COMPARED = 4000  # rows whose nearest training row is looked for


def numbers(train, *others):
    """Each table as a matrix: a 0/1 column for each label, and numbers in the training rows' standard units."""
    joined = pd.concat([train, *others], keys=range(1 + len(others)))
    for name in train.select_dtypes("number"):
        joined[name] = (joined[name] - train[name].mean()) / (train[name].std() or 1)
    matrix = pd.get_dummies(joined).astype(float)
    return [matrix.loc[key].to_numpy() for key in range(1 + len(others))]


def realism(real, drawn):
    """1 if boosted trees cannot tell the two apart, and 0 if they always can: the detection score of TabPC."""
    rows = np.vstack([real, drawn])
    is_drawn = np.arange(len(rows)) >= len(real)
    advantages = []
    for fitted, held_out in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(rows, is_drawn):
        trees = xgboost.XGBClassifier().fit(rows[fitted], is_drawn[fitted])
        area = roc_auc_score(is_drawn[held_out], trees.predict_proba(rows[held_out])[:, 1])
        advantages.append(max(0, 2 * area - 1))
    return 1 - np.mean(advantages)


def copying(real, unseen, drawn):
    """How often a drawn row lies near a training row, on a scale where unseen real rows score 0.05."""

    def distances(rows):
        blocks = np.array_split(np.nan_to_num(rows[:MOST_COMPARED]), 20)
        return np.concatenate([cdist(block, np.nan_to_num(real)).min(axis=1) for block in blocks])

    of_unseen = distances(unseen)
    radius = np.quantile(of_unseen, NEAR)
    return NEAR * np.mean(distances(drawn) <= radius) / np.mean(of_unseen <= radius)


def scores(stem, seed, folder):
    def read(path):
        return pd.read_csv(path, skipinitialspace=True, na_values="?")

    def pcli(*words):
        subprocess.run([sys.executable, "-m", "pcli", *map(str, words), "--seed", str(seed), "-q"], check=True)

    train = read(f"{stem}.train.csv.gz")
    pcli("learn", f"{stem}.train.csv.gz", "--gaps", "-o", folder / "model.h5")
    pcli("sample", folder / "model.h5", "-n", len(train), "-o", folder / "drawn.csv")
    real, unseen, drawn = numbers(train, read(f"{stem}.test.csv.gz"), read(folder / "drawn.csv"))
    return realism(real, drawn), copying(real, unseen, drawn)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", default=["shoppers", "magic", "adult"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    row("Table", "Realism", "Copying")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.tables:
            found = [scores(arguments.data / "tables" / name, seed, Path(folder)) for seed in range(arguments.seeds)]
            row(name, *(f"{np.mean(each):.3f} ({min(each):.3f}–{max(each):.3f})" for each in zip(*found)))
