"""This checkout beside another, such as the last release's, on the work of the other benchmarks.

    python benchmarks/against.py OTHER [WORD…] [--data FOLDER]

Each checkout runs its own benchmark code on its own pcli. Words pick the rows whose names hold them.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np

from sides import race, row

HERE = Path(__file__).resolve().parents[1]
# Run by a small parent, since a child's peak memory begins at its parent's size.
PEAK = (
    "import os, sys, resource as r; assert not os.system(sys.argv[1]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
)


def in_process(checkout, name, *arguments):
    folders = [str(checkout / folder) for folder in ("", "formats", "benchmarks")]
    sys.path[:0] = folders
    os.environ["PYTHONPATH"] = os.pathsep.join(folders)
    module, function = name.split(".")
    return getattr(import_module(module), function)(*arguments)[:1]


def shell(checkout, line, folder):
    """A line's peak MiB."""
    env = os.environ | {"PYTHONPATH": f"{checkout}{os.pathsep}{checkout / 'formats'}"}
    line = line.replace("pcli ", f"{sys.executable} -m pcli -q ")
    return (
        int(subprocess.check_output([sys.executable, "-c", PEAK, f"({line}) > /dev/null"], cwd=folder, env=env)) / 1024
    )


def as_command(checkout, line, folder):
    return (lambda: shell(checkout, line, folder),)


def functions(data):
    for columns, rows in ((8, 4000), (43, 1000)):
        for device in ("cpu", "numba"):
            shape = (columns, 10, 10)
            yield f"Train, {columns} columns, {device}", "peers.pcli_training", shape, rows, 0, 1, 200, device
            yield f"Evaluate, {columns} columns, {device}", "peers.pcli_evaluation", shape, 4 * rows, 1, device
    for shape, rows in (((3, 10, 10), 4000), ((8, 20, 20), 600), ((43, 20, 20), 200)):
        yield f"Train splines, {shape[0]} columns", "peers.pcli_training", shape, rows, 16
    yield "Train on two cores", "peers.pcli_training", (43, 10, 10), 2048, 8, 2, 512
    yield "Evaluate on two cores", "peers.pcli_evaluation", (43, 10, 10), 8192, 2
    for units in (8, 16):
        yield f"∫ pq, Tucker layers of {units}", "peers.tucker_product", "pcli", units, None
    for variables in (160, 1600):
        yield f"KLD of chains of {variables}", "scaling.chain_kld", variables, 16
    yield "expect of 100 trees", "scaling.ensemble_expectation", 100
    yield "Learn the helix, deterministic", "scaling.helix", "learn"
    yield "KLD on the helix", "scaling.helix", "kld"
    if data:
        yield "Evaluate plants_500", "peers.psdd_evaluation", "pcli", data
        yield "∫ pq on the plants pair", "peers.psdd_product", "pcli", data
        yield "KLD on the plants pair", "scaling.plants_kld", data


def commands(other, folder, data):
    """Their inputs are written by the other checkout, so that both can read them."""
    shutil.copy(HERE / "sample_circuits/mixture.pc", folder)
    if data:
        for size in (200, 500):
            shell(other, f"pcli convert {data}/atlas/plants_{size}.psdd -o {size}.h5", folder)
        yield "pcli kld 200.h5 500.h5", 15
    shell(other, "pcli sample mixture.pc -n 1e6 -o rows.csv", folder)
    yield "pcli sample mixture.pc -n 1e6", 3
    yield "pcli eval mixture.pc rows.csv", 3
    yield "pcli impute mixture.pc rows.csv", 3
    yield "pcli learn rows.csv --units 4 --epochs 1 --leaf gaussian --max-memory 32M", 3
    script = "import pcli, scaling; pcli.save(p := scaling.markov_chain(625, 128, 0), 'p.h5'); pcli.save(pcli.uniform(p, 0.5), 'u.h5')"
    shell(other, f'PYTHONPATH=$PYTHONPATH:{other}/benchmarks {sys.executable} -c "{script}"', folder)
    shell(other, "pcli sample p.h5 -n 1000 -o chain.csv", folder)
    for line in ("info p.h5", "eval p.h5 chain.csv", "multiply p.h5 u.h5", "integrate p.h5"):
        yield f"pcli {line}", 1


def report(name, ours, theirs):
    row(name, ours.over(theirs), f"{np.median(ours.seconds):.3g} s", f"{ours.mebibytes / theirs.mebibytes:.2f}×")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=lambda path: Path(path).resolve())
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--data", type=lambda path: Path(path).resolve())
    arguments = parser.parse_args()
    checkouts = (HERE, arguments.other)
    row("Work", "This time over the other's", "This time", "This peak memory over the other's")
    for name, *work in functions(arguments.data):
        if any(word in name for word in arguments.words):
            report(name, *race(*((in_process, checkout, *work) for checkout in checkouts), turns=9))
    if any(word.startswith("pcli") or not word for word in arguments.words):
        with tempfile.TemporaryDirectory() as folder:
            for line, turns in commands(arguments.other, folder, arguments.data):
                if any(word in line for word in arguments.words):
                    results = race(*((as_command, c, line, folder) for c in checkouts), turns=turns, warm=False)
                    peaks = (shell(checkout, line, folder) for checkout in checkouts)
                    report(f"`{line}`", *(r._replace(mebibytes=peak) for r, peak in zip(results, peaks)))
