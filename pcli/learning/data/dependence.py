"""How much the columns of a table depend on each other."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.table import Table
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_memory

SAMPLE_ROWS = 50_000  # more rows would cost time, and seldom change which columns depend most
MAX_GRADES = 16  # of a column: finer ones see more of a dependence, and more noise
MAX_INDICATORS = 4096  # over all columns: counting their pairs costs the square of this for each row
ROWS_PER_PAIR = 20  # that a pair of grades should expect, for its count to mean something
BLOCK_COUNTS = 1 << 22  # joint counts held at a time: 16 MiB


def grades(variables: Variables, rows: Array, count: int) -> Array:
    """Each of the (rows, variables) cells as one of `count` grades, or -1 for a gap.

    A grade is a range between quantiles, or a state, with the rarest states lumped together.
    """
    result = np.full(rows.shape, -1)
    for variable, column, graded in zip(variables, rows.T, result.T):
        present = ~np.isnan(column)
        values = column[present]
        if not variable.is_real:
            states = values.astype(np.int64)
            commonest_first = np.argsort(-np.bincount(states, minlength=1), kind="stable")
            rank = np.argsort(commonest_first)
            graded[present] = np.minimum(rank[states], count - 1)
        elif len(values):
            graded[present] = np.quantile(values, np.arange(1, count) / count).searchsorted(values)
    return result


def information_of(table: Table) -> Array:
    """The (variables, variables) mutual information in a sample of the training rows."""
    return mutual_information(table.variables, table.sample(SAMPLE_ROWS))


def mutual_information(variables: Variables, rows: Array) -> Array:
    """A (variables, variables) matrix, each entry from those of the (rows, variables) that have both cells.

    What chance alone would show is taken off, so an entry can be negative.
    """
    count = len(variables)
    size = _grade_count(variables, len(rows))
    require_memory(4 * count * size * len(rows) + 24 * count**2, "finding the dependence between the columns")
    one_hot = grades(variables, rows, size)[:, :, None] == np.arange(size)
    one_hot = one_hot.reshape(len(rows), -1).astype(np.float32)
    result = np.zeros((count, count))
    step = max(1, BLOCK_COUNTS // (count * size**2))
    for start in range(0, count, step):
        joint = one_hot[:, start * size : (start + step) * size].T @ one_hot
        result[start : start + step] = _total_information(joint.reshape(-1, size, count, size)) / len(rows)
    np.fill_diagonal(result, 0)
    return np.maximum(result, result.T)


def _grade_count(variables: Variables, rows: int) -> int:
    affordable = min(MAX_INDICATORS // len(variables), np.sqrt(rows / ROWS_PER_PAIR))
    needed = max(MAX_GRADES if variable.is_real else len(variable.states) for variable in variables)
    return max(2, int(min(affordable, needed, MAX_GRADES)))


def _total_information(joint: Array) -> Array:
    """The (a, b) information of pairs of columns, summed over the rows, from (a, grades, b, grades) counts."""
    of_a = joint.sum(3, keepdims=True)
    of_b = joint.sum(1, keepdims=True)
    total = of_a.sum(1, keepdims=True)
    ratio = np.maximum(joint, 1) * np.maximum(total, 1) / np.maximum(of_a * of_b, 1)
    # Between independent columns twice the sum follows χ², whose mean is its degrees of freedom.
    freedom = ((of_a > 0).sum((1, 3)) - 1) * ((of_b > 0).sum((1, 3)) - 1)
    return (joint * np.log(ratio)).sum((1, 3)) - freedom / 2
