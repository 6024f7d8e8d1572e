"""Plain Chow-Liu trees, as deterministic circuits."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import Vtree
from pcli.learning.cells import Cells
from pcli.learning.dataset import Dataset


def chow_liu(data: Dataset, vtree: Vtree, information: Array, cells: Cells) -> Circuit:
    """The tree of most information that the vtree allows, with smoothed counts from the rows that have both cells."""
    count, builder = len(data.variables), Builder(data.variables)
    parents, heads = _best_tree(vtree, information)
    sizes = [*cells.sizes, 1]  # the root hangs on a variable that has one state
    counts = [np.zeros((sizes[parents[v]], sizes[v])) for v in range(count)]
    for page in range(len(data.sizes)):
        codes = cells.codes(data.page(page))
        for v, table in enumerate(counts):
            above = codes[parents[v]] if parents[v] < count else np.zeros_like(codes[v])
            both = (above >= 0) & (codes[v] >= 0)
            table += np.bincount(above[both] * sizes[v] + codes[v][both], minlength=table.size).reshape(table.shape)

    def variable_sums(v: int, below: Array | None = None) -> Array:
        """One sum for each state of v's parent."""
        terms = cells.leaves(builder, v, np.arange(sizes[v]), np.arange(sizes[v]) + 1)
        terms = terms if below is None else builder.products(np.c_[terms, below])
        marginal = counts[v].sum(axis=0) + 1
        table = counts[v] + sizes[v] / 4 * marginal / marginal.sum()
        return builder.sums(np.tile(terms, (len(table), 1)), Signed.of(table / table.sum(axis=1, keepdims=True)))

    units: dict[int, Array] = {}
    for node, children in enumerate(vtree, count):
        sides = [units[c] if c >= count else variable_sums(c) for c in children if c != heads.get(node)]
        units[node] = variable_sums(heads[node], *sides) if node in heads else builder.products(np.stack(sides, axis=1))
    return builder.finish(int((units[count + len(vtree) - 1] if vtree else variable_sums(0))[0]))


def _best_tree(vtree: Vtree, information: Array) -> tuple[dict[int, int], dict[int, int]]:
    """Each node's parent variable, and the nodes at which a variable is the parent of its sibling subtree.

    For every variable above it, a node either hangs both children on that one, or puts a lone variable between.
    """
    count = len(information)
    scores, choices = list(np.c_[information, np.zeros(count)]), {}
    for node, (left, right) in enumerate(vtree, count):
        options = {-1: scores[left] + scores[right]}
        options |= {
            head: scores[head] + scores[rest][head] for head, rest in ((left, right), (right, left)) if head < count
        }
        stacked = np.array(list(options.values()))
        choices[node] = np.array(list(options))[stacked.argmax(axis=0)]
        scores.append(stacked.max(axis=0))
    parents, heads = {len(scores) - 1: count}, {}
    for node, children in reversed(list(enumerate(vtree, count))):
        if (head := int(choices[node][parents[node]])) >= 0:
            heads[node] = head
        parents |= {child: parents[node] if head in (-1, child) else head for child in children}
    return parents, heads
