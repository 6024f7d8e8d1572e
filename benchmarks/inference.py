"""All marginals of networks, beside pyAgrum: python benchmarks/inference.py FOLDER

The folder holds .bif.gz files, and .uai files each with its .evid. Both sides start from the file, in process and on one thread.
"""

import gzip
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np

from sides import race, row

ROWS = 1000
OBSERVED = 0.2  # the share of a row's cells
MANY_ROWS = ("alarm", "insurance", "hailfinder")


def pcli_marginals(path, rows=None):
    import pcli

    logging.getLogger("pcli").setLevel(logging.ERROR)
    evidence = f"{path}.evid" if path.suffix == ".uai" else None

    def work():
        return pcli.marginals(path, rows=rows, evidence=evidence)["probability"]

    return work, lambda: 1 + work()  # the sides must agree on the digits after the point


def pyagrum_marginals(path, rows=None):
    import pyagrum

    pyagrum.setNumberOfThreads(1)

    def given(inference, nodes, evidence):
        inference.setEvidence(evidence)
        inference.makeInference()
        return np.concatenate([inference.posterior(node).toarray() for node in nodes])

    def work():
        if path.suffix == ".uai":
            numbers = list(map(int, Path(f"{path}.evid").read_text().split()))
            model = pyagrum.loadMRF(str(path))
            inference = pyagrum.ShaferShenoyMRFInference(model)
            cases = [dict(zip(numbers[1::2], numbers[2::2]))]
        else:
            model = pyagrum.loadBN(str(path))
            inference = pyagrum.LazyPropagation(model)
            cells = zip(*rows.values()) if rows else [()]
            cases = [{name: cell for name, cell in zip(rows or (), case) if cell is not None} for case in cells]
        return np.concatenate([given(inference, sorted(model.nodes()), case) for case in cases])

    return work, lambda: 1 + work()


def evidence_rows(path):
    """Samples with most of their cells taken out, so that every row is possible and asks something else."""
    import pcli

    rng = np.random.default_rng(0)
    drawn = pcli.sample(path, ROWS)
    return {name: np.where(rng.random(ROWS) < OBSERVED, cells.astype(object), None) for name, cells in drawn.items()}


def ratios(folder):
    """pcli's time over pyAgrum's for each file, and pyAgrum's over pcli's for many rows."""
    once, many = {}, {}
    with tempfile.TemporaryDirectory() as unpacked:
        for packed in folder.glob("*.bif.gz"):
            Path(unpacked, packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        for path in [*sorted(Path(unpacked).iterdir()), *sorted(folder.glob("*.uai"))]:
            ours, theirs = race((pcli_marginals, path), (pyagrum_marginals, path), turns=3, warm=False)
            once[path.stem] = np.median(ours.seconds / theirs.seconds)
            row(path.stem, f"{np.median(ours.seconds):.3g} s", f"{np.median(theirs.seconds):.3g} s", ours.over(theirs))
            if path.stem in MANY_ROWS:
                rows = evidence_rows(path)
                ours, theirs = race((pcli_marginals, path, rows), (pyagrum_marginals, path, rows), turns=3, warm=False)
                many[path.stem] = theirs.over(ours)
    return once, many


def report(folder):
    row("Network", "pcli", "pyAgrum", "pcli's time over pyAgrum's")
    once, many = ratios(folder)
    row("Geometric mean", "", "", f"{np.exp(np.mean(np.log(list(once.values())))):.2f}×")
    for name, ratio in many.items():
        row(f"{name}, {ROWS:,} rows of evidence", "", "", f"pcli is {ratio} as fast")


if __name__ == "__main__":
    report(Path(sys.argv[1]))
