"""The table of speed targets, with this machine's figures.

    python benchmarks/speed.py [PART…] --data FOLDER

It needs Numba, cirkit and sparc-pc, and a machine that does nothing else.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import kernels as dense
import peers
import scaling
import walks
from sides import machine, race, row

SHAPES = {8: 4000, 43: 2000}  # columns, and rows


def einsum(_):
    for work, ours, theirs, bar, aim in (
        ("Train an einsum network", peers.pcli_training, peers.torch_training, "6×", "10×"),
        ("Evaluate it", peers.pcli_evaluation, peers.torch_evaluation, "8×", "15×"),
    ):
        for columns, rows in SHAPES.items():
            job = (columns, 10, 10), rows
            sides = [(partial(ours, device=device), *job) for device in ("numba", "cpu")]
            compiled, plain, peer = race(*sides, (theirs, "cirkit", *job), turns=9)
            yield f"{work}, {columns} columns", "cirkit", peer.over(compiled), peer.over(plain), bar, aim


def sparse(data):
    for work, side, bar, aim in (
        ("Evaluate `plants_500`", peers.psdd_evaluation, "60×", "200×"),
        ("∫ pq on the `plants` pair", peers.psdd_product, "150×", "500×"),
    ):
        compiled, plain, peer = race(*((side, tool, data) for tool in ("numba", "cpu", "sparc")), turns=5)
        yield work, "sparc-pc", peer.over(compiled), peer.over(plain), bar, aim


def kernels(_):
    for work, training in (("training", True), ("evaluation", False)):
        shares = ", ".join(f"{share:.0%}" for share in dense.shares(training).values())
        yield f"Dense kernels of {work}", "The rate of a large matrix product", shares, "", "55%", "80%"


def cores(_):
    """Bare products take their turns between the others, since what a second core gives drifts."""
    for work, side in (
        ("Training", partial(peers.pcli_training, (43, 10, 10), 8192, 8, batch=512, device="numba")),
        ("`eval`", partial(peers.pcli_evaluation, (43, 10, 10), 32768, device="numba")),
    ):
        sides = [(partial(side, threads=n),) for n in (1, 2)] + [(peers.matrix_products, n) for n in (1, 2)]
        one, two, bare_one, bare_two = (result.seconds for result in race(*sides, turns=15))
        gain, bare = np.median(one / two), np.median(bare_one / bare_two)
        yield (
            f"{work} on two cores",
            "What bare matrix products gain",
            f"{gain / bare:.2f} ({gain:.2f} of {bare:.2f})",
            "",
            0.95,
            1.0,
        )


def divergences(_):
    learning, kld = race((scaling.helix, "learn"), (scaling.helix, "kld"), turns=3)
    yield "KLD between deterministic models of the helix", "Learning one", kld.over(learning), "", "0.25×", "0.1×"
    yield (
        "`matrix kld` of 40 trees on one vtree",
        "One `pcli kld` command",
        walks.matrix_over_one_command(),
        "",
        "6×",
        "2×",
    )


def growth(data):
    for work, ratio in (
        ("Default `learn`, ten times the rows", partial(scaling.learn_at_ten_times_the_rows, data)),
        ("`compare`, ten times the labels", scaling.compare_at_ten_times_the_labels),
    ):
        yield work, "Itself", f"{ratio():.1f}×", "", "12×", "10×"
    yield (
        "`info` on ten million edges",
        "The size of its arrays",
        f"{scaling.info_peak_over_arrays():.1f}×",
        "",
        "3×",
        "1.5×",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    parts = {part.__name__: part for part in (einsum, sparse, kernels, cores, divergences, growth)}
    print(machine(), end="\n\n")
    row("Work", "Against", "pcli", "Without Numba", "Bar", "Aim")
    print("|---" * 6 + "|")
    for name in arguments.parts or parts:
        for cells in parts[name](arguments.data):
            row(*cells)
