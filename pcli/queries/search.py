"""The best assignment of a circuit that is not deterministic, by branch and bound.

The search goes depth first, and takes a block of sets of assignments at a time, as the rows of one pass up and one down.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import EPS
from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit
from pcli.inference.bounds import STEPS_OF_A_LAYER, Bounds
from pcli.runtime.resources import require_memory

TIE = 1e-9  # of logs: far above the rounding of a pass, so that equal assignments are not all visited
BLOCK_STEPS = 1 << 20  # sets times steps: enough to hide Python's cost for each layer
MOST_SETS = 1024
BYTES_PER_STEP = 40  # a pass holds a few arrays of float64
GUESSED = 1 / 8  # of a block's sets have their likeliest assignments tried: this trades passes against early pruning


class _Sets(NamedTuple):
    """Sets that wait. Each allows what its parent does, and one more state."""

    parents: Array  # (states, parents) flags, with none set for the variable that was split
    parent: Array  # (sets,)
    state: Array  # (sets,)
    logs: Array  # (sets,): of their bounds

    def take(self, sets: Array | slice) -> "_Sets":
        return _Sets(self.parents, self.parent[sets], self.state[sets], self.logs[sets])

    def allowed(self) -> Array:
        """(states, sets), as `Bounds` takes them."""
        allowed = self.parents.take(self.parent, axis=1)
        allowed[self.state, np.arange(len(self.state))] = True
        return allowed


class Search:
    """`best` has the (variables,) states of the best assignment so far, and `log_best` the log of its value."""

    def __init__(self, circuit: Circuit, first: Array) -> None:
        """The circuit is as `Bounds` needs it, and is not zero at the (variables,) states `first`."""
        self._bounds = Bounds(circuit)
        self._offsets = self._bounds.offsets
        self._variable = ragged.owners(ragged.lengths(self._offsets))  # of each state
        self._steps = self._bounds.steps
        self._block = int(np.clip(BLOCK_STEPS // self._steps, 1, MOST_SETS))
        everything = np.ones((len(self._variable), 1), bool)
        self._stack = [_Sets(everything, np.array([0]), np.array([0]), np.array([np.inf]))]
        self.work = 0  # in edges
        self.best = first
        self.log_best = -np.inf
        self._try(self._offsets[:-1, None] + first[:, None])

    @property
    def is_done(self) -> bool:
        return not self._stack

    @property
    def log_bound(self) -> float:
        """No assignment has a higher log."""
        return float(max([self.log_best, *(sets.logs.max() for sets in self._stack)]))

    @property
    def _to_beat(self) -> float:
        return self.log_best + TIE + 4 * EPS * abs(self.log_best)

    @quiet
    def step(self) -> None:
        """Bound the next block of sets, and put the parts of those that may hold a better assignment in their place."""
        self._require_memory()
        allowed = np.concatenate(list(self._popped()), axis=1)
        if allowed.size:
            logs = self._logs(allowed)
            promising = np.flatnonzero(logs[-1] > self._to_beat)
            if len(promising):
                self._branch(allowed[:, promising], logs.take(promising, axis=1))
        while self._stack and self._stack[-1].logs.max() <= self._to_beat:
            self._stack.pop()

    def _popped(self) -> Iterator[Array]:
        """The (states, sets) flags of up to a block of sets from the top of the stack."""
        wanted = self._block
        while wanted and self._stack:
            sets = self._stack.pop()
            if len(sets.logs) > wanted:
                self._stack.append(sets.take(slice(wanted, None)))
                sets = sets.take(slice(wanted))
            allowed = sets.take(sets.logs > self._to_beat).allowed()
            wanted -= allowed.shape[1]
            yield allowed

    def _branch(self, allowed: Array, logs: Array) -> None:
        """Split each of the (states, sets) on one variable. `logs` is (units, sets)."""
        of_sets = logs[-1]
        of_states = self._bounds.of_states(allowed, logs)
        self._count(len(of_sets))
        likeliest = ragged.argmax(of_states, self._offsets)  # (variables, sets)
        kept = np.take_along_axis(of_states, likeliest, axis=0)
        # Where each variable has a state that keeps the whole bound, those states together attain it.
        is_attained = kept.min(axis=0) > of_sets - TIE
        self._try(likeliest[:, is_attained | (of_sets >= np.quantile(of_sets, 1 - GUESSED))])

        # Where a sum could change its branch, the pass down gives an order but no bounds.
        of_parts = np.where(allowed, of_sets, -np.inf) if self._bounds.branches else of_states
        allowed = of_parts > self._to_beat
        counts = ragged.reduce(np.add, allowed.astype(np.int64), self._offsets, 0)  # (variables, sets)
        # A set with one assignment left needs no split, as that is its likeliest.
        is_single = (counts == 1).all(axis=0)
        if is_single.any():
            self._try(likeliest[:, is_single])

        # The variable whose best state keeps the least is the one on which the bound is loosest.
        is_split = self._variable[:, None] == np.where(counts > 1, kept, np.inf).argmin(axis=0)
        state, parent = np.nonzero(allowed & is_split & counts.all(axis=0) & ~is_single)
        if len(state):
            parts = _Sets(allowed & ~is_split, parent, state, of_parts[state, parent])
            self._stack.append(parts.take(np.argsort(-of_states[state, parent], kind="stable")))

    def _try(self, states: Array) -> None:
        """Keep the best of some (variables, assignments) positions among all states, if it is better."""
        allowed = np.zeros((len(self._variable), states.shape[1]), bool)
        np.put_along_axis(allowed, states, True, axis=0)
        logs = self._logs(allowed)[-1]
        if logs.max() > self.log_best:
            self.best = states[:, logs.argmax()] - self._offsets[:-1]
            self.log_best = float(logs.max())

    def _logs(self, allowed: Array) -> Array:
        """From (states, sets) to (units, sets)."""
        self._count(allowed.shape[1])
        return self._bounds.logs(allowed)

    def _count(self, sets: int) -> None:
        """Add a pass to the work."""
        self.work += sets * self._steps + STEPS_OF_A_LAYER * len(self._bounds.graph.layers)

    def _require_memory(self) -> None:
        waiting = sum(array.nbytes for sets in self._stack for array in sets)
        block = min(self._block, sum(len(sets.logs) for sets in self._stack))
        require_memory(waiting + BYTES_PER_STEP * block * self._steps, "the search for the marginal map")
