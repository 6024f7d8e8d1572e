"""Chooses vtrees: at random, or from the dependence between the columns."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.vtree import Vtree, join_nodes
from pcli.leaves.variables import Variables
from pcli.runtime.resources import require_memory


def random_vtree(count: int, rng: np.random.Generator) -> Vtree:
    vtree: Vtree = []
    join_nodes(rng.permutation(count).tolist(), vtree, count)
    return vtree


def linear_vtree(order: list[int]) -> Vtree:
    return [(variable, len(order) + step - 1 if step else order[-1]) for step, variable in enumerate(order[-2::-1])]


def tree_vtree(tree: list[tuple[int, int]]) -> Vtree:
    """The vtree of a rooted tree, given as (variable, parent) with parents first: each variable beside its subtrees."""
    vtree: Vtree = []
    below: dict[int, list[int]] = {variable: [] for variable in range(-1, len(tree))}
    for variable, parent in reversed(tree):
        subtrees = [join_nodes(below[variable], vtree, len(tree))] if below[variable] else []
        below[parent].append(join_nodes([variable, *subtrees], vtree, len(tree)))
    return vtree


def codes(variables: Variables, rows: Array, levels: int) -> Array:
    """Each cell as one of a few levels, or -1 for a gap: a quantile range, or a state with the rarest lumped together."""
    result = np.full(rows.shape, -1)
    for variable, column, code in zip(variables, rows.T, result.T):
        present = ~np.isnan(column)
        if variable.states:
            states = column[present].astype(np.int64)
            rank = np.argsort(np.argsort(-np.bincount(states, minlength=1), kind="stable"))
            code[present] = np.minimum(rank[states], levels - 1)
        elif present.any():
            code[present] = np.quantile(column[present], np.arange(1, levels) / levels).searchsorted(column[present])
    return result


def mutual_information(variables: Variables, rows: Array) -> Array:
    """Between every two columns, from the rows that have both, less what chance alone would show."""
    count = len(variables)
    levels = int(np.clip(min(4096 // count, np.sqrt(len(rows) / 20)), 2, 16))
    levels = max(2, min(levels, max(len(variable.states) or levels for variable in variables)))
    require_memory(4 * count * levels * len(rows) + 24 * count**2, "finding the dependence between the columns")
    one_hot = (
        (codes(variables, rows, levels)[:, :, None] == np.arange(levels)).reshape(len(rows), -1).astype(np.float32)
    )
    result, step = np.zeros((count, count)), max(1, (1 << 22) // (count * levels**2))
    for start in range(0, count, step):
        joint = (one_hot[:, start * levels : (start + step) * levels].T @ one_hot).reshape(-1, levels, count, levels)
        of_a, of_b = joint.sum(3, keepdims=True), joint.sum(1, keepdims=True)
        ratio = np.maximum(joint, 1) * np.maximum(of_a.sum(1, keepdims=True), 1) / np.maximum(of_a * of_b, 1)
        freedom = ((of_a > 0).sum((1, 3)) - 1) * ((of_b > 0).sum((1, 3)) - 1)
        result[start : start + step] = ((joint * np.log(ratio)).sum((1, 3)) - freedom / 2) / len(rows)
    np.fill_diagonal(result, 0)
    return np.maximum(result, result.T)


def chow_liu_tree(information: Array) -> list[tuple[int, int]]:
    """The spanning tree of most information, as (variable, parent) from its centre outwards. The root's parent is -1."""
    count = len(information)
    neighbours: list[list[int]] = [[] for _ in range(count)]
    best, link, outside = information[0].copy(), np.zeros(count, np.int64), np.arange(count) > 0
    for _ in range(count - 1):
        variable = int(np.where(outside, best, -np.inf).argmax())
        neighbours[variable].append(int(link[variable]))
        neighbours[link[variable]].append(variable)
        outside[variable] = False
        link[information[variable] > best] = variable
        best = np.maximum(best, information[variable])

    def rooted(root: int) -> list[tuple[int, int]]:
        tree = [(root, -1)]
        for variable, parent in tree:
            tree += [(child, variable) for child in neighbours[variable] if child != parent]
        return tree

    from_one_end = rooted(rooted(0)[-1][0])
    parents, path = dict(from_one_end), [from_one_end[-1][0]]
    while parents[path[-1]] >= 0:
        path.append(parents[path[-1]])
    return rooted(path[len(path) // 2])
