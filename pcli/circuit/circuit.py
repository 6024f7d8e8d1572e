"""The circuit: its variables, its leaves, its graph, and what is known about it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from pcli.arrays.ragged import Array
from pcli.circuit.graph import Graph
from pcli.circuit.scopes import Scopes, members
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables, listing, union


class Verdict(NamedTuple):
    """Whether a property holds: yes, no, or None for unknown. Anything but yes comes with its reason."""

    holds: bool | None
    witness: str = ""

    def __bool__(self) -> bool:
        return self.holds is True


YES = Verdict(True)


@dataclass(frozen=True, eq=False, repr=False)
class Circuit:
    """A real function of its variables. It is smooth, and its last unit is the output.

    `variables` and `names` list its scope. `+ - * / **` join it with other circuits and with numbers.
    """

    variables: Variables
    leaves: Leaves
    graph: Graph
    known: dict[str, Verdict] = field(default_factory=dict)  # filled in as properties are derived or checked
    source: str = "the circuit"  # how messages refer to it
    labels: Array | None = None  # the units' names in that source
    provenance: Mapping[str, str] = field(default_factory=dict)  # how a learned model was made
    prepared: dict[str, Any] = field(default_factory=dict, init=False)  # what evaluating it keeps from call to call

    def __repr__(self) -> str:
        return f"<Circuit over {listing(self.names)}: {self.describe_size()}>"

    def describe_size(self) -> str:
        units, edges = self.graph.size
        return f"{units:,} units, {edges:,} edges"

    def _repr_html_(self) -> str:
        from pcli.circuit import notebook

        title = f"Circuit over {len(self.variables):,} variables: {self.describe_size()}"
        return notebook.summary(title, self.variables, {name: verdict.holds for name, verdict in self.known.items()})

    def __add__(self, other: Circuit | float) -> Circuit:
        return _operate("+", self, other)

    def __radd__(self, other: float) -> Circuit:
        return _operate("+", other, self)

    def __sub__(self, other: Circuit | float) -> Circuit:
        return _operate("-", self, other)

    def __rsub__(self, other: float) -> Circuit:
        return _operate("-", other, self)

    def __mul__(self, other: Circuit | float) -> Circuit:
        return _operate("*", self, other)

    def __rmul__(self, other: float) -> Circuit:
        return _operate("*", other, self)

    def __truediv__(self, other: Circuit | float) -> Circuit:
        return _operate("/", self, other)

    def __rtruediv__(self, other: float) -> Circuit:
        return _operate("/", other, self)

    def __pow__(self, exponent: float) -> Circuit:
        return _operate("**", self, exponent)

    def __neg__(self) -> Circuit:
        return _operate("*", -1.0, self)

    def __pos__(self) -> Circuit:
        return self

    __array_ufunc__ = None  # so that a numpy scalar on the left leaves the operator to the circuit

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @property
    def root(self) -> int:
        return len(self.graph) - 1

    @property
    def is_trees(self) -> bool:
        """Whether it was read from decision trees, whose own way with missing values it does not hold."""
        return self.provenance.get("model") == "decision trees"

    @property
    def is_network(self) -> bool:
        """Whether it stands for a network, which reading its graph or its leaves compiles."""
        return "network" in self.prepared

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.graph, self.leaves.scopes())

    def label(self, unit: int) -> str:
        return f"#{unit}" if self.labels is None or not self.labels[unit] else str(self.labels[unit])

    def show_scope(self, scope: int) -> str:
        return "{" + listing(self.variables[v].name for v in members(scope)) + "}"

    def inherited(self, *names: str) -> dict[str, Verdict]:
        """Those of the named properties that are known to hold, for a result that keeps them."""
        return {name: YES for name in names if self.known.get(name)}

    def over(self, variables: Variables) -> Circuit:
        """The same circuit, numbering its variables and states as another list does. States not listed are dropped."""
        if variables == self.variables:
            return self
        return replace(self, variables=variables, leaves=self.leaves.moved(self.variables, variables))


def _operate(symbol: str, left: Circuit | float, right: Circuit | float) -> Circuit:
    from pcli.api import operators  # the one import that points up the layers: operators must be methods

    if not (operators.is_operand(left) and operators.is_operand(right)):
        return NotImplemented
    return operators.apply(symbol, left, right)


def aligned(*circuits: Circuit) -> list[Circuit]:
    variables = union(*(circuit.variables for circuit in circuits))
    moved = {id(circuit): circuit.over(variables) for circuit in circuits}
    return [moved[id(circuit)] for circuit in circuits]
