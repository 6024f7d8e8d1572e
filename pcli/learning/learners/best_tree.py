"""The tree over the variables that has the most mutual information, of those that a vtree allows."""

from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.vtree import Vtree
from pcli.learning.learners.vtrees import marked_columns
from pcli.leaves.variables import Variables

NO_HEAD = -1  # in place of a variable


def without_own_markers(variables: Variables, information: Array) -> Array:
    """The (variables, variables) information, least between a column and its marker: no row has it with "yes"."""
    column_of = marked_columns(variables)
    markers = np.flatnonzero(column_of != np.arange(len(variables)))
    information = information.copy()
    information[markers, column_of[markers]] = information[column_of[markers], markers] = information.min() - 1
    return information


class Tree(NamedTuple):
    """A tree over the variables, laid on a vtree."""

    parents: dict[int, int]  # the variable that each node hangs on; the number of variables stands for none
    heads: dict[int, int]  # the nodes at which a lone variable is the parent of its sibling subtree
    information: float  # over all its edges, in nats


def best_tree(vtree: Vtree, information: Array) -> Tree:
    """The tree with the most of the (variables, variables) information.

    For every variable above it, a node either hangs both children on that one, or puts a lone variable between.
    """
    count = len(information)
    nodes = list(enumerate(vtree, count))
    # For each node, by the variable above it: the most information that its subtree can have, and its head then.
    scores = list(np.c_[information, np.zeros(count)])
    choices = {}
    for node, (left, right) in nodes:
        options = {NO_HEAD: scores[left] + scores[right]}
        for head, rest in ((left, right), (right, left)):
            if head < count:
                options[head] = scores[head] + scores[rest][head]
        stacked = np.array(list(options.values()))
        choices[node] = np.array(list(options))[stacked.argmax(axis=0)]
        scores.append(stacked.max(axis=0))

    root = len(scores) - 1
    tree = Tree(parents={root: count}, heads={}, information=float(scores[root][count]))
    for node, children in reversed(nodes):
        above = tree.parents[node]
        head = int(choices[node][above])
        if head != NO_HEAD:
            tree.heads[node] = head
        for child in children:
            tree.parents[child] = above if head in (NO_HEAD, child) else head
    return tree
