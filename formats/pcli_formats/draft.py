"""Collects units one at a time, as a reader meets them, into a record."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli_formats.draft_flows import FlowDraft
from pcli_formats.draft_joint import JointDraft
from pcli_formats.errors import TooLarge
from pcli_formats.joint import Form
from pcli_formats.record import (
    CONSTANT_COLUMN,
    DENSE,
    EVERYWHERE,
    LEAF,
    LOGARITHM_ROWS,
    NO_FLOW,
    PRODUCT,
    SUM,
    Array,
    Group,
    Interval,
    Record,
    offsets_of,
)
from pcli_formats.variables import Variable

MAX_ENTRIES = 200_000_000  # 1.6 GB of float64 over all leaves, since a short line can ask for a long array


class Monomial(NamedTuple):
    """exp(constant)·∏ |flow|^power."""

    constant: float
    powers: dict[int, float]  # by flow


class RealLeaf(NamedTuple):
    """The first monomial times the logarithms of the others, on an interval."""

    interval: Interval = EVERYWHERE
    rows: Sequence[Monomial] = (Monomial(0.0, {}),)
    negative: bool = False
    odd: frozenset[int] = frozenset()  # the flows whose signs multiply the leaf

    def flows(self) -> list[int]:
        """Each flow once, in order of appearance."""
        return list(dict.fromkeys(flow for row in self.rows for flow in row.powers))


def log_of(magnitude: float) -> float:
    return math.log(magnitude) if magnitude else -math.inf


class Draft:
    """A method that adds a variable or a unit returns its number."""

    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.labels: list[str] = []
        self.flows = FlowDraft()
        self.joints = JointDraft()
        self._kinds: list[int] = []
        self._counts: list[int] = []
        self._inputs: list[int] = []
        self._log_weights: list[float] = []
        self._negative_weights: list[bool] = []
        self._leaf_variables: list[int] = []
        self._log_entries: list[float] = []
        self._negative_entries: list[bool] = []
        self._real_leaves: list[RealLeaf] = []
        self._groups: list[Group] = []

    def variable(self, variable: Variable) -> int:
        self.variables.append(variable)
        return len(self.variables) - 1

    def _unit(self, kind: int, edges: int = 0) -> int:
        self._kinds.append(kind)
        self._counts.append(edges)
        self.labels.append("")
        return len(self._kinds) - 1

    def categorical(self, variable: int, logs: Sequence[float], negative: Sequence[bool] = ()) -> int:
        if len(self._log_entries) + len(logs) > MAX_ENTRIES:
            raise TooLarge(f"the categorical leaves hold more values than the limit of {MAX_ENTRIES:,}")
        self._leaf_variables.append(variable)
        self._log_entries += logs
        self._negative_entries += negative or [False] * len(logs)
        return self._unit(LEAF)

    def indicator(self, variable: int, *states: int) -> int:
        logs = [-math.inf] * len(self.variables[variable].states)
        for state in states:
            logs[state] = 0.0
        return self.categorical(variable, logs)

    def real(self, variable: int, leaf: RealLeaf) -> int:
        self._leaf_variables.append(variable)
        self._real_leaves.append(leaf)
        return self._unit(LEAF)

    def joint(self, form: Form, numbers: Sequence[float]) -> int:
        self.joints.add(len(self._leaf_variables), form, numbers)
        self._leaf_variables.append(form.variables[0])
        return self._unit(LEAF)

    def sum(self, inputs: Sequence[int], logs: Sequence[float] = (), negative: Sequence[bool] = ()) -> int:
        """Weights that are not given are 1."""
        self._inputs += inputs
        self._log_weights += logs or [0.0] * len(inputs)
        self._negative_weights += negative or [False] * len(inputs)
        return self._unit(SUM, len(inputs))

    def weighted(self, inputs: Sequence[int], weights: Sequence[float]) -> int:
        """A sum whose weights are plain numbers."""
        logs = [log_of(abs(weight)) for weight in weights]
        return self.sum(inputs, logs, [weight < 0 for weight in weights])

    def product(self, inputs: Sequence[int]) -> int:
        self._inputs += inputs
        self._log_weights += [0.0] * len(inputs)
        self._negative_weights += [False] * len(inputs)
        return self._unit(PRODUCT, len(inputs))

    def block(self, kind: int, inputs: Array, logs: Array | None = None) -> Array:
        """Sums or products (units,), for inputs (units, edges) and as many log weights."""
        count, edges = inputs.shape
        self._inputs += inputs.ravel().tolist()
        self._log_weights += [0.0] * inputs.size if logs is None else logs.ravel().tolist()
        self._negative_weights += [False] * inputs.size
        return np.array([self._unit(kind, edges) for _ in range(count)], np.int64)

    def dense(self, left: Sequence[int], right: Sequence[int], factors: Sequence[Array]) -> list[int]:
        """A group of dense sums, for factors of the shape (O, I, J) or (O, I)."""
        group = Group(len(self._kinds), np.array(left), np.array(right), tuple(factors))
        self._groups.append(group)
        return [self._unit(DENSE) for _ in range(group.size)]

    def record(self, root: int) -> Record:
        if root != len(self._kinds) - 1:
            self.product([root])  # the output has to be the last unit
        factors, odd, exponents = _padded(self._real_leaves)
        return Record(
            variables=self.variables,
            kinds=np.array(self._kinds, np.int8),
            offsets=offsets_of(self._counts),
            inputs=np.array(self._inputs, np.int64),
            log_weights=np.array(self._log_weights, float),
            negative_weights=np.array(self._negative_weights, bool),
            leaf_variables=np.array(self._leaf_variables, np.int64),
            log_entries=np.array(self._log_entries, float),
            negative_entries=np.array(self._negative_entries, bool),
            intervals=np.array([leaf.interval for leaf in self._real_leaves], float).reshape(-1, 2),
            negative_leaves=np.array([leaf.negative for leaf in self._real_leaves], bool),
            factors=factors,
            odd=odd,
            exponents=exponents,
            **self.flows.arrays(),
            **self.joints.arrays(),
            groups=self._groups,
            labels=self.labels,
        )


def _padded(leaves: Sequence[RealLeaf]) -> tuple[Array, Array, Array]:
    """A record's `factors` and `odd`, both (leaves, slots), and its `exponents` (leaves, rows, 1 + slots)."""
    used = [leaf.flows() for leaf in leaves]
    slots = max(map(len, used), default=0)
    rows = max((len(leaf.rows) for leaf in leaves), default=1)
    if len(leaves) * rows * (1 + slots) > MAX_ENTRIES:
        raise TooLarge(f"the real leaves hold more exponents than the limit of {MAX_ENTRIES:,}")
    factors = np.full((len(leaves), slots), NO_FLOW)
    odd = np.zeros((len(leaves), slots), bool)
    exponents = np.zeros((len(leaves), rows, 1 + slots))
    exponents[:, LOGARITHM_ROWS, CONSTANT_COLUMN] = 1
    for at, (leaf, flows) in enumerate(zip(leaves, used)):
        factors[at, : len(flows)] = flows
        odd[at, : len(flows)] = [flow in leaf.odd for flow in flows]
        for row, monomial in enumerate(leaf.rows):
            powers = [monomial.powers.get(flow, 0.0) for flow in flows]
            exponents[at, row, : 1 + len(flows)] = [monomial.constant, *powers]
    return factors, odd, exponents
