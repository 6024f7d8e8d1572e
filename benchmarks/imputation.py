"""`impute` beside scikit-learn's KNNImputer and IterativeImputer with extra trees, with 20% of the cells removed.

    python benchmarks/imputation.py --data FOLDER [TABLE…] [--rows N] [--seeds N] [--sides SIDE,SIDE]

The folder has the public data that docs/benchmarks.md names. Every side learns from the table with its gaps. The error
is the RMSE over a real column's removed cells, in its standard deviations, averaged over those columns.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer

import pcli
from sides import row

REMOVED = 0.2
TREES = 50
ROUNDS = 5
MOST_STATES = 12  # a column of numbers with more values is real


def by_pcli(table, reals, seed, **options):
    model = pcli.learn(table, real=reals, seed=seed, **options)
    return pcli.impute(model, table, as_frame=True)[reals]


def by_peer(imputer, table, reals, labels):
    """The real columns are standardised, and `labels` are the others as numbers."""
    mean = table[reals].mean()
    std = table[reals].std()
    filled = imputer.fit_transform(np.column_stack([(table[reals] - mean) / std, *labels]))
    return pd.DataFrame(filled[:, : len(reals)], columns=reals) * std + mean


def by_neighbours(table, reals, seed):
    others = (table[name] for name in table.columns.difference(reals))
    one_hot = [pd.get_dummies(column, dtype=float).mask(column.isna(), axis=0) for column in others]
    return by_peer(KNNImputer(), table, reals, one_hot)


def by_trees(table, reals, seed):
    others = (table[name] for name in table.columns.difference(reals))
    codes = [column.astype("category").cat.codes.mask(column.isna()) for column in others]
    imputer = IterativeImputer(ExtraTreesRegressor(TREES, random_state=seed), max_iter=ROUNDS, random_state=seed)
    return by_peer(imputer, table, reals, codes)


SIDES = {"default": by_pcli, "joint": partial(by_pcli, leaf="joint"), "neighbours": by_neighbours, "trees": by_trees}


def measure(whole, side, rows, seed):
    """The error, and the CPU seconds."""
    truth = whole.sample(min(rows, len(whole)), random_state=seed).reset_index(drop=True)
    reals = [name for name in truth.select_dtypes("number") if truth[name].nunique() > MOST_STATES]
    removed = pd.DataFrame(np.random.default_rng(seed).random(truth.shape) < REMOVED, columns=truth.columns)
    started = time.process_time()
    filled = SIDES[side](truth.mask(removed), reals, seed)
    seconds = time.process_time() - started
    errors = ((filled - truth[reals]) / truth[reals].std()).where(removed[reals])
    return np.sqrt((errors**2).mean()).mean(), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", nargs="*", default=["diamonds"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sides", default=",".join(SIDES))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # trees never settle
    row("Table", "Side", "Normalised RMSE", "By seed", "CPU s")
    for name in arguments.tables:
        whole = pd.read_csv(arguments.data / f"tables/{name}.csv.gz", skipinitialspace=True, na_values="?").dropna()
        for side in arguments.sides.split(","):
            errors, seconds = zip(*(measure(whole, side, arguments.rows, seed) for seed in range(arguments.seeds)))
            by_seed = ", ".join(f"{error:.3f}" for error in errors)
            row(name, side, f"{np.mean(errors):.3f}", by_seed, f"{np.mean(seconds):.1f}")


if __name__ == "__main__":
    main()
