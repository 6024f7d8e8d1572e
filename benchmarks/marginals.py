"""The time of `marginals` beside that of `integrate`, in process: python benchmarks/marginals.py [MODEL…]

Each call gets a circuit that was just read, so that neither profits from what the other has worked out.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

import pcli
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.dense import Dense
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.leaves import Leaves


def hidden_tree(variables: int, units: int, dense: bool) -> pcli.Circuit:
    """A balanced tree with random weights, over a power of two of binary variables."""
    rng = np.random.default_rng(0)
    builder = Builder(tuple(pcli.Variable(f"x{at}", ("0", "1")) for at in range(variables)))
    entries = Signed.of(rng.random((variables * units, 2)))
    level = builder.leaves(Leaves.of(CategoricalLeaves.of(np.arange(variables).repeat(units), entries)))
    level = level.reshape(variables, units)
    while len(level) > 1:
        groups = len(level) // 2
        weights = rng.random((groups, units if groups > 1 else 1, units))
        if dense:
            level = builder.dense(Dense(level[::2], level[1::2], (weights,)))
        else:
            products = builder.products(np.c_[level[::2].ravel(), level[1::2].ravel()]).reshape(groups, units)
            inputs = products.repeat(weights.shape[1], axis=0)
            level = builder.sums(inputs, Signed.of(weights.reshape(-1, units))).reshape(groups, -1)
    return builder.finish(level[0, 0])


def seconds(query: Callable[[pcli.Circuit], object], path: Path) -> float:
    times = []
    for _ in range(3):
        circuit = pcli.load(path)
        start = time.process_time()
        query(circuit)
        times.append(time.process_time() - start)
    return min(times)


def models(folder: Path) -> Iterator[Path]:
    for name, units, dense in (("dense", 32, True), ("sparse", 24, False), ("narrow", 2, False)):
        pcli.save(hidden_tree(4096, units, dense), folder / f"{name}.h5")
        yield folder / f"{name}.h5"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for path in list(map(Path, sys.argv[1:])) or models(Path(folder)):
            integrate = seconds(pcli.integrate, path)
            marginals = seconds(pcli.marginals, path)
            edges = pcli.load(path).graph.size[1]
            print(
                f"{path.name}: {edges:,} edges, {integrate:.4f} s and {marginals:.4f} s, {marginals / integrate:.2f}×"
            )
