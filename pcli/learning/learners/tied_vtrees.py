"""Vtrees in which groups of columns are subtrees, and the groups that a vtree has room for."""

import math
from collections.abc import Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.vtree import Vtree, join_nodes
from pcli.learning.learners.vtrees import chow_liu_vtree


def tied_vtree(information: Array, groups: Sequence[list[int]]) -> Vtree:
    """The Chow-Liu vtree of (variables, variables) information, in which each group stands as one variable."""
    count = len(information)
    followers = {first: others for first, *others in groups}
    leaders = np.setdiff1d(np.arange(count), [other for others in followers.values() for other in others])
    information = information.copy()
    for group in groups:
        information[group[0]] = information[:, group[0]] = information[group].max(axis=0)
    vtree: Vtree = []
    nodes = []  # for each node of the leaders' vtree, its number in the whole one
    for leader in leaders.tolist():
        node = leader
        if leader in followers:
            node = join_nodes([leader, join_nodes(followers[leader], vtree, count)], vtree, count)
        nodes.append(node)
    for left, right in chow_liu_vtree(information[np.ix_(leaders, leaders)]):
        nodes.append(join_nodes([nodes[left], nodes[right]], vtree, count))
    return vtree


def tied_nodes(vtree: Vtree, groups: Sequence[list[int]], most: float = math.inf) -> dict[int, list[int]]:
    """The inner nodes with at most so many variables, all of one group. Each comes with those from left to right."""
    group_of = {variable: number for number, group in enumerate(groups) for variable in group}
    count = len(vtree) + 1
    members = {variable: [variable] for variable in group_of}
    for node, (left, right) in enumerate(vtree, count):
        if left in members and right in members and group_of[members[left][0]] == group_of[members[right][0]]:
            members[node] = members[left] + members[right]
    return {node: variables for node, variables in members.items() if node >= count and len(variables) <= most}
