"""How well `pcli outliers` ranks known outliers, beside an isolation forest and neighbours. Needs the dev extra.

    python benchmarks/outliers.py FOLDER [--seeds N]

Each FOLDER/*.npz holds the rows `X` and the flags `y`. Every tool learns from the table that it scores.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import scale

import pcli
from sides import row

TOOLS = {
    "pcli": lambda rows, seed: pcli.outliers(rows, seed=seed)["score"],
    "Isolation forest": lambda rows, seed: -IsolationForest(random_state=seed).fit(rows).score_samples(rows),
    "Fifth neighbour": lambda rows, seed: NearestNeighbors(n_neighbors=5).fit(scale(rows)).kneighbors()[0][:, -1],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    tables = {path.stem: np.load(path) for path in sorted(arguments.folder.glob("*.npz"))}
    row("Area under the ROC curve", *tables, "Mean", "Mean of each seed", "CPU seconds")
    row(*["---"] * (len(tables) + 4))
    for name, tool in TOOLS.items():
        start = time.process_time()
        areas = np.array(
            [
                [roc_auc_score(table["y"], tool(table["X"].astype(float), seed)) for table in tables.values()]
                for seed in range(arguments.seeds)
            ]
        )
        seconds = (time.process_time() - start) / arguments.seeds
        of_seeds = f"{areas.mean(axis=1).min():.3f} to {areas.mean(axis=1).max():.3f}"
        row(name, *(f"{area:.2f}" for area in areas.mean(axis=0)), f"{areas.mean():.3f}", of_seeds, f"{seconds:.1f}")


if __name__ == "__main__":
    main()
