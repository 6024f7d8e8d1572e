"""How time and memory grow.

python benchmarks/scaling.py [PART…] [--data FOLDER]
"""

import argparse
import gzip
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from queue import Queue
from threading import Thread

import numpy as np

import pcli
from curves import CURVES
from networks import Einsum
from peers import command, pcli_evaluation, pcli_training, tucker_product
from sides import race, row


def markov_chain(variables, states, seed):
    """Deterministic, with variables·states² edges."""
    from pcli.arrays.signed import Signed
    from pcli.circuit.builder import Builder
    from pcli.leaves.categorical import CategoricalLeaves
    from pcli.leaves.leaves import Leaves

    rng, labels, below = np.random.default_rng(seed), tuple(map(str, range(states))), None
    builder = Builder(tuple(pcli.Variable(f"x{v + 1}", labels) for v in range(variables)))
    indicators = Signed.of(np.eye(states))
    for v in range(variables):
        terms = builder.leaves(Leaves.of(CategoricalLeaves.of(v, indicators)))
        terms = terms if below is None else builder.products(np.c_[terms, below])
        weights = rng.dirichlet(np.ones(states), states if v + 1 < variables else 1)
        below = builder.sums(np.tile(terms, (len(weights), 1)), Signed.of(weights))
    return builder.finish(below[0])


def chain_kld(variables, states):
    p, q = (markov_chain(variables, states, seed) for seed in (0, 1))
    for circuit in (p, q):
        pcli.info(circuit)  # as if read from HDF5, with its properties known
    return (lambda: pcli.kld(p, q),)


def ensemble_expectation(trees):
    from pcli.io.circuits import from_record
    from pcli_formats.foreign.trees import Tree, ensemble
    from pcli_formats.variables import Variable

    rng, p = np.random.default_rng(0), Einsum(8, 10, 10).in_pcli()
    left = [2 * node + 1 if node < 31 else -1 for node in range(63)]
    forest = [
        Tree(left, np.add(left, 1), rng.integers(8, size=63), rng.normal(size=63), rng.normal(size=63))
        for _ in range(trees)
    ]
    f = from_record(ensemble([Variable.real(name) for name in p.names], forest, 0.0), "the trees")
    return (lambda: pcli.expect(p, f),)


def tenfold(_):
    row("Ten times the", "Time", "Peak memory")
    for name, function, small, large in [
        ("rows of `eval`, from 2,000", pcli_evaluation, ((8, 10, 10), 2000), ((8, 10, 10), 20_000)),
        ("rows of training, from 1,000", pcli_training, ((8, 10, 10), 1000, 8), ((8, 10, 10), 10_000, 8)),
        ("variables of training, from 16", pcli_training, ((16, 10, 10), 400, 8), ((160, 10, 10), 400, 8)),
        ("edges of `kld`, from 41,000", chain_kld, (160, 16), (1600, 16)),
        ("trees of `expect`, from 30 of depth 5", ensemble_expectation, (30,), (300,)),
    ]:
        a, b = race((function, *small), (function, *large), turns=3, tolerance=None)
        row(name, f"{b.over(a)}, from {np.median(a.seconds):.2g} s", f"{a.mebibytes:.0f} to {b.mebibytes:.0f} MiB")


def cost(line, folder):
    """A shell line's seconds and peak MiB. A small parent starts it, since a child's peak begins at its parent's size."""
    script = "import os, sys, resource as r; assert not os.system(sys.argv[1]); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    started, line = time.perf_counter(), line.replace("pcli", f"{sys.executable} -m pcli -q")
    peak = int(subprocess.check_output([sys.executable, "-c", script, f"({line}) > /dev/null"], cwd=folder))
    return time.perf_counter() - started, peak / 1024


def measured(line, folder):
    return "{:.1f} s, {:,.0f} MiB".format(*cost(line, folder))


def learn_at_ten_times_the_rows(data):
    """The time of a default `learn` of all diamonds over that of a random tenth, on one thread."""
    with gzip.open(data / "tables/diamonds.csv.gz", "rt") as file:
        header, *lines = file
    lines = np.random.default_rng(0).permutation(lines)
    with tempfile.TemporaryDirectory() as folder:
        for name, own in (("tenth", lines[: len(lines) // 10]), ("all", lines)):
            Path(folder, f"{name}.csv").write_text(header + "".join(own))
        # The first run leaves any compiled kernels on disk.
        _, tenth, whole = (cost(f"pcli learn {name}.csv --threads 1", folder)[0] for name in ("tenth", "tenth", "all"))
    return whole / tenth


def comparison(labels):
    """Of two tables of 40,000 rows, in which the other columns depend on one of so many labels."""

    def table(seed):
        rng = np.random.default_rng(seed)
        codes = rng.integers(labels, size=40_000)
        kinds = (codes + rng.integers(2, size=len(codes))) % 5
        return {
            "shop": [f"s{code}" for code in codes],
            "kind": [f"k{kind}" for kind in kinds],
            "x": rng.normal(codes % 7),
        }

    a, b = table(0), table(1)
    return (lambda: pcli.compare(a, b),)


def compare_at_ten_times_the_labels():
    """The time of `compare` with 9,000 labels in a column over that with 900."""
    few, many = race((comparison, 900), (comparison, 9000), turns=1, tolerance=None)
    return float(np.median(many.seconds) / np.median(few.seconds))


def info_peak_over_arrays():
    """The peak memory of `pcli info` on ten million edges, Python included, over that of the circuit's own arrays."""
    chain = markov_chain(625, 128, 0)
    graph = chain.graph
    arrays = [graph.kinds, graph.offsets, graph.inputs, graph.weights.log, graph.weights.negative]
    size = sum(array.nbytes for array in [*arrays, *chain.leaves.to_arrays().values()]) / 2**20
    with tempfile.TemporaryDirectory() as folder:
        pcli.save(chain, f"{folder}/p.h5")
        _, peak = cost("pcli info p.h5", folder)
    return peak / size


def large(_):
    with tempfile.TemporaryDirectory() as folder:
        pcli.save(chain := markov_chain(625, 128, 0), f"{folder}/p.h5")
        pcli.save(pcli.uniform(chain, 0.5), f"{folder}/u.h5")
        row(f"A circuit of {chain.graph.size[1]:,} edges", "Time and peak memory")
        lines = (
            "info p.h5",
            "sample p.h5 -n 1000 -o rows.csv",
            "eval p.h5 rows.csv",
            "multiply p.h5 u.h5 -o m.h5",
            "integrate m.h5",
        )
        for line in lines:
            row(f"`pcli {line}`", measured(f"pcli {line}", folder))


def streams(_):
    row("Command", "1 million rows", "10 million rows")
    with tempfile.TemporaryDirectory() as folder:
        pcli.examples(folder)
        for line in (
            "sample mixture.pc -n N > N.csv",
            "eval mixture.pc N.csv",
            "impute mixture.pc - < N.csv",
            "learn N.csv --units 4 --epochs 1 --leaf gaussian --max-memory 32M",
        ):
            row(f"`pcli {line}`", *(measured("pcli " + line.replace("N", count), folder) for count in ("1e6", "1e7")))


def plants_kld(data):
    with tempfile.TemporaryDirectory() as folder:
        for size in (200, 500):
            pcli.convert(data / f"atlas/plants_{size}.psdd", f"{folder}/{size}.h5")
        p, q = (pcli.load(f"{folder}/{size}.h5") for size in (200, 500))
        print("`pcli kld` on the plants pair:", measured("pcli kld 200.h5 500.h5", folder))
    return (lambda: pcli.kld(p, q),)


def helix(work):
    a, b = (CURVES["helix"].draw(np.random.default_rng(seed), 10_000) for seed in (0, 1))
    q = pcli.learn(b, deterministic=True, like=(p := pcli.learn(a, deterministic=True)))
    return (lambda: pcli.kld(p, q) if work == "kld" else pcli.learn(a, deterministic=True),)


def divergences(arguments):
    if arguments.data:
        base, ours = race((command, sys.executable, "-c", "import numpy"), (plants_kld, arguments.data), turns=9)
        row("KLD on the plants pair in process, over `python -c 'import numpy'`", ours.over(base))
    (result,) = race((tucker_product, "pcli", 16, None), turns=3)
    row("∫ pq, 64 variables, Tucker layers of 16", f"{np.median(result.seconds):.2f} s, {result.mebibytes:.0f} MiB")


def training_steps(count, batch, steps):
    """`learn` in a thread that takes one step each time it is asked, so that clusters can take turns."""
    einsum, asked, done = Einsum(43, 10, 10), Queue(), Queue()
    model, rows = einsum.in_pcli(), einsum.rows((steps + 1) * batch)

    def watch(trainer):
        if 0 < trainer.progress.batch <= steps:  # a table of several pages can have more, and smaller, batches
            done.put(None)
            asked.get()

    def learn():
        with pcli.limits(threads=1), pcli.cluster(count):
            pcli.learn(rows, valid=rows[:100], init=model, epochs=1, batch_size=batch, watch=watch, device="numba")
        done.put(None)  # this last turn includes closing down, and is not counted

    Thread(target=learn).start()
    done.get()
    return (lambda: (asked.put(None), done.get()),)


def workers(_):
    from pcli.learning.data.standardization import Standardization
    from pcli.learning.training.network import Network

    row("`--batch-size`", "No worker", "One", "Two", "One over two")
    for batch in (512, 2048, 8192):
        results = race(*((training_steps, count, batch, 12) for count in (None, 1, 2)), turns=11)
        none, one, two = (result._replace(seconds=result.seconds[:-1]) for result in results)
        row(batch, *(f"{np.median(result.seconds):.3f} s" for result in (none, one, two)), one.over(two))
    einsum = Einsum(43, 10, 10)
    network = Network(einsum.in_pcli(), Standardization.identity(43))
    sent = {"parameters": [part.working for part in network.parts], "statistics": network.tally(einsum.rows(9))}
    row("Sent in a step, for each worker", *(f"{len(pickle.dumps(v)) / 2**20:.1f} MiB of {k}" for k, v in sent.items()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (tenfold, divergences, large, streams, workers)}
    for name in arguments.parts or parts:
        parts[name](arguments)
        print()
