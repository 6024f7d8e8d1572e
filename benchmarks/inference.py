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

    return (work,)


def _in_pyagrums_order(path):
    """A UAI file with each table transposed, since pyAgrum 3.3 lays out a table by an order of its own."""
    import pyagrum

    from pcli.io.circuits import read_options
    from pcli_formats import circuits

    model = pyagrum.loadMRF(str(path))
    variables, tables, _ = circuits.read(path, read_options())
    words = ["MARKOV", len(variables), *(len(variable.states) for variable in variables), len(tables)]
    for scope, _ in tables:
        words += [len(scope), *scope]
    for scope, logs in tables:
        slowest_first = [scope.index(int(name)) for name in reversed(model.factor(set(scope)).names)]
        cells = np.exp(logs).transpose(slowest_first).ravel()
        words += [len(cells), *(f"{cell:.12g}" for cell in cells)]  # more digits would only slow its parser
    copy = tempfile.NamedTemporaryFile("w", suffix=".uai")  # noqa: SIM115  # it lasts as long as the side does
    print(*words, file=copy, flush=True)
    return copy


def pyagrum_marginals(path, rows=None):
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    copy = _in_pyagrums_order(path) if path.suffix == ".uai" else None

    def given(inference, nodes, evidence):
        inference.setEvidence(evidence)
        inference.makeInference()
        return np.concatenate([inference.posterior(node).toarray() for node in nodes])

    def work():
        if copy:
            numbers = list(map(int, Path(f"{path}.evid").read_text().split()))
            model = pyagrum.loadMRF(copy.name)
            inference = pyagrum.ShaferShenoyMRFInference(model)
            cases = [dict(zip(numbers[1::2], numbers[2::2]))]
        else:
            model = pyagrum.loadBN(str(path))
            inference = pyagrum.LazyPropagation(model)
            cells = zip(*rows.values()) if rows else [()]
            cases = [{name: cell for name, cell in zip(rows or (), case) if cell is not None} for case in cells]
        return np.concatenate([given(inference, sorted(model.nodes()), case) for case in cases])

    return (work,)


def evidence_rows(path):
    """Samples with most of their cells taken out, so that every row is possible and asks something else."""
    import pcli

    rng = np.random.default_rng(0)
    drawn = pcli.sample(path, ROWS)
    return {name: np.where(rng.random(ROWS) < OBSERVED, cells.astype(object), None) for name, cells in drawn.items()}


def raced(path, rows=None):
    """The two sides' results, and whether their answers agree. pyAgrum's can overflow, and its time counts even so."""
    ours, theirs = (side(path, rows)[0]() for side in (pcli_marginals, pyagrum_marginals))
    agreement = "agree" if np.allclose(ours, theirs, atol=1e-5) else "nan" if np.isnan(theirs).any() else "differ"
    return *race((pcli_marginals, path, rows), (pyagrum_marginals, path, rows), turns=3), agreement


def report(folder):
    row("Network", "pcli", "pyAgrum", "pcli's time over pyAgrum's", "Answers")
    ratios = []
    with tempfile.TemporaryDirectory() as unpacked:
        for packed in folder.glob("*.bif.gz"):
            Path(unpacked, packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        for path in [*sorted(Path(unpacked).iterdir()), *sorted(folder.glob("*.uai"))]:
            ours, theirs, agreement = raced(path)
            ratios.append(np.median(ours.seconds / theirs.seconds))
            row(
                path.stem,
                *(f"{np.median(side.seconds):.3g} s" for side in (ours, theirs)),
                ours.over(theirs),
                agreement,
            )
        row("Geometric mean", "", "", f"{np.exp(np.mean(np.log(ratios))):.2f}×", "")
        for path in sorted(Path(unpacked).iterdir()):
            if path.stem in MANY_ROWS:
                ours, theirs, agreement = raced(path, evidence_rows(path))
                times = (f"{np.median(side.seconds):.3g} s" for side in (ours, theirs))
                row(f"{path.stem}, {ROWS:,} rows", *times, f"1 / {theirs.over(ours)}", agreement)


if __name__ == "__main__":
    report(Path(sys.argv[1]))
