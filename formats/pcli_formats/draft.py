"""Collects units one at a time, as a reader meets them, into a record."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pcli_formats.errors import TooLarge
from pcli_formats.record import DENSE, LEAF, PRODUCT, SUM, Array, Group, Record, offsets_of

Knot = tuple[float, float, float, float]
MAX_ENTRIES = 200_000_000  # over all categorical leaves; a short line can ask for a long table


class Monomial(NamedTuple):
    """exp(constant)·∏ |flow|^power."""

    constant: float
    powers: dict[int, float]


class _Real(NamedTuple):
    low: float
    high: float
    negative: bool
    rows: Sequence[Monomial]
    odd: frozenset[int]


class Draft:
    def __init__(self) -> None:
        self.variables: list[tuple[str, tuple[str, ...]]] = []
        self.labels: list[str] = []
        self._kinds: list[int] = []
        self._counts: list[int] = []
        self._inputs: list[int] = []
        self._log_weights: list[float] = []
        self._negative_weights: list[bool] = []
        self._leaf_variables: list[int] = []
        self._log_entries: list[float] = []
        self._negative_entries: list[bool] = []
        self._reals: list[_Real] = []
        self._flows: list[tuple[int, Sequence[Knot], Sequence[float]]] = []
        self._groups: list[Group] = []

    def variable(self, name: str, states: Sequence[str] = ()) -> int:
        self.variables.append((name, tuple(states)))
        return len(self.variables) - 1

    def _unit(self, kind: int, count: int = 0) -> int:
        self._kinds.append(kind)
        self._counts.append(count)
        self.labels.append("")
        return len(self._kinds) - 1

    def table(self, variable: int, logs: Sequence[float], negative: Sequence[bool] = ()) -> int:
        if len(self._log_entries) + len(logs) > MAX_ENTRIES:
            raise TooLarge(f"the categorical leaves hold more values than the limit of {MAX_ENTRIES:,}")
        self._leaf_variables.append(variable)
        self._log_entries += logs
        self._negative_entries += negative or [False] * len(logs)
        return self._unit(LEAF)

    def indicator(self, variable: int, *states: int) -> int:
        logs = [-math.inf] * len(self.variables[variable][1])
        for state in states:
            logs[state] = 0.0
        return self.table(variable, logs)

    def flow(self, base: int, knots: Sequence[Knot], coefficients: Sequence[float] = ()) -> int:
        self._flows.append((base, knots, coefficients))
        return len(self._flows) - 1

    def real(
        self,
        variable: int,
        interval: tuple[float, float],
        rows: Sequence[Monomial] = (Monomial(0.0, {}),),
        negative: bool = False,
        odd: frozenset[int] = frozenset(),
    ) -> int:
        """The first monomial times the logarithms of the others, on an interval."""
        self._leaf_variables.append(variable)
        self._reals.append(_Real(*interval, negative, rows, odd))
        return self._unit(LEAF)

    def sum(
        self, inputs: Sequence[int], logs: Sequence[float] = (), negative: Sequence[bool] = (), kind: int = SUM
    ) -> int:
        self._inputs += inputs
        self._log_weights += logs or [0.0] * len(inputs)
        self._negative_weights += negative or [False] * len(inputs)
        return self._unit(kind, len(inputs))

    def weighted(self, inputs: Sequence[int], weights: Sequence[float]) -> int:
        return self.sum(inputs, [math.log(abs(w)) if w else -math.inf for w in weights], [w < 0 for w in weights])

    def product(self, inputs: Sequence[int]) -> int:
        return self.sum(inputs, kind=PRODUCT)

    def block(self, kind: int, inputs: Array, logs: Array | None = None) -> Array:
        """A sum or a product for each row of a matrix."""
        self._inputs += inputs.ravel().tolist()
        self._log_weights += [0.0] * inputs.size if logs is None else logs.ravel().tolist()
        self._negative_weights += [False] * inputs.size
        return np.array([self._unit(kind, inputs.shape[1]) for _ in inputs], np.int64)

    def dense(self, left: Sequence[int], right: Sequence[int], factors: Sequence[Array]) -> list[int]:
        self._groups.append(Group(len(self._kinds), np.array(left), np.array(right), tuple(factors)))
        return [self._unit(DENSE) for _ in range(math.prod(len(factor) for factor in factors))]

    def record(self, root: int) -> Record:
        if root != len(self._kinds) - 1:
            self.product([root])
        reals = self._reals
        used = [list(dict.fromkeys(flow for row in real.rows for flow in row.powers)) for real in reals]
        slots, rows = max(map(len, used), default=0), max((len(real.rows) for real in reals), default=1)
        if len(reals) * rows * (slots + 1) > MAX_ENTRIES:
            raise TooLarge(f"the real leaves hold more exponents than the limit of {MAX_ENTRIES:,}")
        factors, odd = np.full((len(reals), slots), -1), np.zeros((len(reals), slots), bool)
        exponents = np.zeros((len(reals), rows, 1 + slots))
        exponents[:, 1:, 0] = 1
        for leaf, (real, flows) in enumerate(zip(reals, used)):
            factors[leaf, : len(flows)], odd[leaf, : len(flows)] = flows, [flow in real.odd for flow in flows]
            for r, row in enumerate(real.rows):
                exponents[leaf, r, : 1 + len(flows)] = [row.constant, *(row.powers.get(flow, 0.0) for flow in flows)]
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
            intervals=np.array([(real.low, real.high) for real in reals], float).reshape(-1, 2),
            negative_leaves=np.array([real.negative for real in reals], bool),
            factors=factors,
            odd=odd,
            exponents=exponents,
            bases=np.array([base for base, _, _ in self._flows], np.int8),
            knot_offsets=offsets_of([len(knots) for _, knots, _ in self._flows]),
            knots=np.array([knot for _, knots, _ in self._flows for knot in knots], float).reshape(-1, 4),
            term_offsets=offsets_of([len(terms) for _, _, terms in self._flows]),
            coefficients=np.array([term for _, _, terms in self._flows for term in terms], float),
            groups=self._groups,
            labels=self.labels,
        )
