"""Upper bounds on a circuit's largest value over sets of states (Choi, Friedman and Van den Broeck 2022).

A leaf takes its largest value, and a sum its largest branch. The terms within a branch are added up, although each may
be largest at another assignment: that is all that parts the bound from the maximum.
"""

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed, quiet
from pcli.circuit.circuit import Circuit
from pcli.circuit.layers import DenseLayer, Layer
from pcli.circuit.passes import downward, upward
from pcli.inference.branches import Branches, branches_of
from pcli.inference.logs import UNDERFLOW, SignedLogs
from pcli.inference.shares import Shares
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.variables import sizes

STEPS_OF_A_LAYER = 10_000  # Python's cost for it in each pass, in edges
WEIGHTS_IN_A_STEP = 16  # a matrix product takes about so many weights in the time of one sparse edge


class Bounds:
    """For a decomposable circuit of categorical variables without negative terms.

    A set of assignments is a column of (states, sets) flags, which say variable after variable what is allowed.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.graph = circuit.graph
        self.offsets = ragged.offsets_of(sizes(circuit.variables))  # of each variable's states
        self.branches = branches_of(circuit)
        leaves = circuit.leaves.batch(CategoricalLeaves)
        entries = np.flatnonzero(leaves.entries.nonzero)
        self._logs = leaves.entries.log[entries, None]
        self._leaf = ragged.owners(leaves.sizes)[entries]
        self._state = ragged.select(self.offsets, leaves.variable)[1][entries]
        self._of_leaves = ragged.offsets_of(np.bincount(self._leaf, minlength=len(leaves)))
        self._by_state = np.argsort(self._state, kind="stable")
        self._of_states = ragged.offsets_of(np.bincount(self._state, minlength=self.offsets[-1]))

    @property
    def steps(self) -> int:
        """The work for one set, in edges. No array holds more numbers for it."""
        steps = len(self.graph) + len(self.graph.inputs) + len(self._logs) + int(self.offsets[-1])
        for start, groups in self.graph.dense.items():
            weights = sum(factor.size for factor in groups.factors)
            terms = len(self.branches[start].sources) if start in self.branches else weights // WEIGHTS_IN_A_STEP
            steps += len(groups) * groups.products + terms
        return steps

    @quiet
    def logs(self, allowed: Array) -> Array:
        """The (units, sets) logs of the bounds, from (states, sets) flags. For one assignment they are its values."""
        of_leaves = ragged.reduce(np.maximum, self._entries(allowed), self._of_leaves, -np.inf)
        values = Signed.exp(self.graph.allocate(of_leaves))
        return upward(self.graph.layers, _Largest(self.branches), values).log

    @quiet
    def of_states(self, allowed: Array, logs: Array) -> Array:
        """The (states, sets) logs of what is left of the bound when one state is fixed and no sum changes its branch.

        Without branches, these are the bounds of those smaller sets. `logs` is (units, sets), from the pass up.
        """
        shares = np.zeros(logs.shape)
        shares[-1] = 1
        downward(self.graph.layers, _SharesOfLargest(logs, self.branches), shares)
        leaves = slice(len(self._of_leaves) - 1)
        peaks = np.where(logs[leaves] > -np.inf, logs[leaves], 0.0)
        kept = shares[self._leaf] * np.exp(self._entries(allowed) - peaks[self._leaf])
        fractions = ragged.reduce(np.add, kept[self._by_state], self._of_states, 0.0)
        return np.where(allowed, np.log(fractions + UNDERFLOW) + logs[-1], -np.inf)  # underflow must lower no bound

    def _entries(self, allowed: Array) -> Array:
        """The (entries, sets) logs of the leaves at their states, or −∞ where the (states, sets) flags forbid one."""
        return np.where(allowed[self._state], self._logs, -np.inf)


def _terms(layer: Layer, branches: Branches, logs: Array) -> tuple[Array, Array]:
    """The logs of the (terms, sets) and of the (branches, sets), from those of the (units, sets)."""
    if isinstance(layer, DenseLayer):
        groups = layer.groups
        logs = groups.pair(np.add, logs[groups.left], logs[groups.right]).reshape(-1, logs.shape[1])
    terms = logs.take(branches.sources, axis=0)
    terms += branches.log_weights
    if len(terms) == len(branches.of_terms) - 1:
        return terms, terms
    return terms, Signed(terms, np.zeros(0, bool)).sum_rows(branches.of_terms).log


class _Largest(SignedLogs):
    def __init__(self, branches: dict[int, Branches]) -> None:
        super().__init__(signed=False)
        self.branches = branches

    def apply(self, layer: Layer, values: Signed) -> None:
        branches = self.branches.get(layer.units.start)
        if branches is None:
            super().apply(layer, values)
            return
        _, totals = _terms(layer, branches, values.log)
        values.log[layer.units] = ragged.reduce(np.maximum, totals, branches.of_sums, -np.inf)


class _SharesOfLargest(Shares):
    """A sum hands its share to the first of its largest branches."""

    def __init__(self, logs: Array, branches: dict[int, Branches]) -> None:
        super().__init__(logs)
        self.branches = branches

    def apply(self, layer: Layer, values: Array) -> None:
        branches = self.branches.get(layer.units.start)
        if branches is None:
            super().apply(layer, values)
            return
        terms, totals = _terms(layer, branches, self.logs)
        counts = ragged.lengths(branches.of_sums)
        numbers = np.arange(len(totals))[:, None]
        largest = np.where(totals == self.logs[layer.units].repeat(counts, axis=0), numbers, len(totals))
        first = ragged.reduce(np.minimum, largest, branches.of_sums, 0).repeat(counts, axis=0)
        log_ratios = self.log_ratios(values[layer.units], self.logs[layer.units]).repeat(counts, axis=0)
        log_ratios[first != numbers] = -np.inf
        amounts = np.exp(terms + log_ratios.repeat(ragged.lengths(branches.of_terms), axis=0))
        if not isinstance(layer, DenseLayer):
            self.add(values, branches.sources, amounts)
            return
        groups = layer.groups
        of_products = np.zeros((len(groups) * groups.products, values.shape[1]))
        self.add(of_products, branches.sources, amounts)
        self.add_products(values, groups, of_products.reshape(len(groups), groups.products, -1))
