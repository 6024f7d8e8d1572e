"""`learn --target` beside scikit-learn's histogram boosting, on 6,000 training rows and 2,000 others.

    python benchmarks/targets.py --data FOLDER [TABLE:COLUMN…] [--seed N] [--default]

The folder has the public data that docs/benchmarks.md names. --default also times a plain `learn`.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

import pcli
from sides import row

TASKS = ["adult.train:income", "shoppers.train:Revenue", "magic.train:class", "diamonds:cut", "diamonds:price"]
TRAINING = 6000
ASKED = 2000
MISSING = 0.4
MOST_STATES = 20  # a column with more values is real
LEAST_PROBABILITY = 1e-6


def timed(function, *arguments, **options):
    started = time.process_time()
    result = function(*arguments, **options)
    return result, f"{time.process_time() - started:.1f}"


def loss(guesses, truth):
    """The RMSE of a column of means, or the log loss of a column for each state."""
    if "mean" in guesses:
        return np.sqrt(np.mean((guesses["mean"].to_numpy() - truth) ** 2))
    chances = guesses.to_numpy()[np.arange(len(truth)), guesses.columns.get_indexer(truth)]
    return -np.log(np.maximum(chances, LEAST_PROBABILITY)).mean()


def measure(task, arguments):
    name, target = task.split(":")
    rows = pd.read_csv(arguments.data / f"tables/{name}.csv.gz", skipinitialspace=True, na_values="?")
    rows = rows.sample(TRAINING + ASKED, random_state=arguments.seed).reset_index(drop=True)
    answers = rows.pop(target)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number").columns, "category"))
    is_real = answers.nunique() > MOST_STATES
    answers = answers if is_real else answers.astype(str)
    peer = (HistGradientBoostingRegressor if is_real else HistGradientBoostingClassifier)(random_state=0)
    peer.fit(rows[:TRAINING], answers[:TRAINING])
    training = rows[:TRAINING].assign(**{target: answers[:TRAINING]})
    model, learning = timed(pcli.learn, training, target=target, seed=arguments.seed)
    default = timed(pcli.learn, training, seed=arguments.seed)[1] if arguments.default else ""

    truth = answers[TRAINING:].to_numpy()
    whole = rows[TRAINING:]
    losses = []
    coverages = []
    for asked in whole, whole.mask(np.random.default_rng(arguments.seed).random(whole.shape) < MISSING):
        options = {"unknown": "missing", "quantiles": [0.05, 0.95] if is_real else []}
        ours, predicting = timed(pcli.predict, model, asked.assign(**{target: None}), target, **options)
        if is_real:
            theirs = pd.DataFrame({"mean": peer.predict(asked)})
            coverages.append(f"{np.mean((ours['q0.05'] <= truth) & (truth <= ours['q0.95'])):.1%}")
        else:
            theirs = pd.DataFrame(peer.predict_proba(asked), columns=peer.classes_)
        our_loss = loss(pd.DataFrame(ours), truth)
        losses.append(f"{our_loss:.4g} ({our_loss / loss(theirs, truth):.2f}×)")
    row(name, target, "RMSE" if is_real else "log loss", *losses, ", ".join(coverages), learning, default, predicting)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", default=TASKS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--default", action="store_true")
    arguments = parser.parse_args()
    times = "Learning, CPU s", "Default learning", "Predicting"
    row("Table", "Target", "Loss", "Whole rows", "40% missing", "Coverage of 90%", *times)
    for task in arguments.tasks:
        measure(task, arguments)


if __name__ == "__main__":
    main()
