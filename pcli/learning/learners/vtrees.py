"""Chooses vtrees: at random, or from the dependence between the columns."""

from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.vtree import Vtree, join_nodes
from pcli.learning.learners.clustering import sums_by
from pcli.leaves.variables import Variables

MEMORY = 0.7  # the share of a variable's pull that lasts another step: a diagram's few states soon forget


def random_vtree(count: int, rng: np.random.Generator) -> Vtree:
    """A balanced tree over the variables in a random order."""
    vtree: Vtree = []
    join_nodes(rng.permutation(count).tolist(), vtree, count)
    return vtree


def chain_vtree(variables: Variables, information: Array) -> Vtree:
    """A right-linear vtree, from (variables, variables) mutual information. A marker comes just before its column."""
    column_of = marked_columns(variables)
    columns = np.flatnonzero(column_of == np.arange(len(variables)))
    of_rows = sums_by(column_of, information, len(variables))[columns]
    with_markers = sums_by(column_of, of_rows.T, len(variables))[columns]
    np.fill_diagonal(with_markers, 0)
    steps = np.empty(len(variables), np.int64)
    steps[columns[_reading_order(with_markers)]] = np.arange(len(columns))
    order = sorted(range(len(variables)), key=lambda at: (steps[column_of[at]], variables[at].marks is None))
    vtree: Vtree = []
    rest = order[-1]
    for variable in reversed(order[:-1]):
        rest = join_nodes([variable, rest], vtree, len(order))
    return vtree


def marked_columns(variables: Variables) -> Array:
    """For each of the (variables,), the one whose gaps it marks, or else itself."""
    positions = {variable.name: at for at, variable in enumerate(variables)}
    return np.array([positions.get(variable.marks or variable.name, at) for at, variable in enumerate(variables)])


def _reading_order(information: Array) -> list[int]:
    """Each next variable is the one that depends most on those just read, by (variables, variables) information."""
    order = [int(information.sum(axis=1).argmax())]
    pull = np.zeros(len(information))
    for _ in range(len(information) - 1):
        pull = MEMORY * pull + information[order[-1]]
        pull[order] = -np.inf
        order.append(int(pull.argmax()))
    return order


def chow_liu_vtree(information: Array) -> Vtree:
    """Each variable beside its subtrees, in the spanning tree of most (variables, variables) mutual information."""
    from scipy.sparse.csgraph import breadth_first_order

    count = len(information)
    tree, variables = _numbered_by_depth(_spanning_tree(information))
    order, parents = breadth_first_order(tree, _centre(tree))
    vtree: Vtree = []
    below: list[list[int]] = [[] for _ in range(count)]  # the finished nodes under each vertex
    for vertex in reversed(order):
        node = int(variables[vertex])
        if below[vertex]:
            subtrees = join_nodes(below[vertex], vtree, count)
            node = join_nodes([node, subtrees], vtree, count)
        if parents[vertex] >= 0:
            below[parents[vertex]].append(node)
    return vtree


def _spanning_tree(information: Array) -> Any:
    """The tree of most information as a symmetric sparse (variables, variables) matrix. Stronger edges cost less.

    An edge costs its rank, from 1. scipy would take an information of 0 for no edge, and ranks leave it no tie to break.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import minimum_spanning_tree

    first, second = np.triu_indices(len(information), 1)
    strongest_first = np.argsort(-information[first, second], kind="stable")
    ranks = np.empty(len(first))
    ranks[strongest_first] = np.arange(1, len(first) + 1)
    tree = minimum_spanning_tree(csr_matrix((ranks, (first, second)), information.shape), overwrite=True)
    return tree + tree.T


def _numbered_by_depth(tree: Any) -> tuple[Any, Array]:
    """The tree renumbered, and the (variables,) variable of each new vertex.

    A traversal takes neighbours by their numbers. These follow the depth below variable 0 and then the strength of the
    edge above, so that siblings of like strength are joined first, whatever the order of their columns.
    """
    from scipy.sparse.csgraph import shortest_path

    depths, parents = shortest_path(tree, "D", unweighted=True, indices=0, return_predecessors=True)
    parents[0] = 0
    costs = np.asarray(tree[np.arange(len(parents)), parents]).ravel()
    variables = np.lexsort((costs, depths))
    return tree[variables][:, variables].sorted_indices(), variables


def _centre(tree: Any) -> int:
    """The middle of a longest path, from which the tree is least deep."""
    from scipy.sparse.csgraph import breadth_first_order

    one_end = breadth_first_order(tree, 0, return_predecessors=False)[-1]
    order, parents = breadth_first_order(tree, one_end)
    path = [int(order[-1])]
    while path[-1] != one_end:
        path.append(int(parents[path[-1]]))
    return path[len(path) // 2]
