"""How the pair walk's time grows with the pairs of a matrix, and with the states of a chain.

python benchmarks/walks.py
"""

import sys
import tempfile

import numpy as np

import pcli
from peers import command
from scaling import chain_kld
from sides import race, row

PCLI = (sys.executable, "-m", "pcli", "-q")


def trees(folder, count=40, variables=16, rows=400):
    """The paths of Chow-Liu trees on one vtree, each of its own rows from one mixture. Their shapes differ."""
    rng = np.random.default_rng(0)
    chances = rng.beta(1, 1, (4, variables))
    tables = (rng.random((count, rows, variables)) < chances[rng.integers(4, size=(count, rows))]).astype(int)
    first = pcli.learn(tables.reshape(-1, variables), structure="chow-liu")
    paths = [f"{folder}/{number}.h5" for number in range(count)]
    for table, path in zip(tables, paths):
        pcli.save(pcli.learn(table, structure="chow-liu", like=first), path)
    return paths


def matrix_over_one_command():
    """`pcli matrix kld` of 40 trees over `pcli kld` of two of them. Both are whole commands, on one thread."""
    with tempfile.TemporaryDirectory() as folder:
        paths = trees(folder)
        one, matrix = race((command, *PCLI, "kld", *paths[:2]), (command, *PCLI, "matrix", "kld", *paths))
    return matrix.over(one)


def tenfold_edges_by_states():
    """`kld` in process between chains of 10 variables with 158 states, over that with 50: ten times the edges."""
    small, large = race((chain_kld, 10, 50), (chain_kld, 10, 158))
    return large.over(small)


if __name__ == "__main__":
    row("`matrix kld` of 40 trees on one vtree, over one `pcli kld` command", matrix_over_one_command())
    row("`kld` between chains, ten times the edges by their states", tenfold_edges_by_states())
