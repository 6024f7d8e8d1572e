"""Writes leaves as `.pc` text, each with the plainest kind that says its function."""

import math
from typing import NamedTuple

from pcli_formats.record import CONSTANT_COLUMN, EVERYWHERE, NO_FLOW, POLYNOMIAL, POWER_COLUMNS, Record
from pcli_formats.text import joint_writer
from pcli_formats.text.flow_writer import FlowWriter
from pcli_formats.text.numbers import MAX_PLAIN_LOG, show_number, show_numbers, show_weight
from pcli_formats.text.words import quoted
from pcli_formats.variables import Variable


class _Row(NamedTuple):
    """A row of a real leaf's exponents."""

    constant: float
    powers: list[float]  # one for each of the leaf's flows


class _RealLeaf(NamedTuple):
    variable: str  # as it is written
    flows: list[int]
    odd: list[bool]  # for each flow
    negative: bool
    outer: _Row
    logarithms: list[_Row]


class LeafWriter:
    """Gives the definitions of a record's leaves in order."""

    def __init__(self, record: Record, flows: FlowWriter) -> None:
        self._record = record
        self._flows = flows
        self._variables = enumerate(record.leaf_variables.tolist())
        self._joint = joint_writer.definitions(record)
        self._entries_done = 0
        self._reals_done = 0
        self._functions: dict[tuple[str, int], str] = {}  # the name of a flow on a variable
        self._new_functions: list[str] = []

    def next_definition(self) -> str:
        leaf, position = next(self._variables)
        if leaf in self._joint:
            return self._joint[leaf]
        variable = self._record.variables[position]
        if variable.is_real:
            definition = self._real(quoted(variable.name), self._reals_done)
            self._reals_done += 1
        else:
            definition = self._categorical(variable, self._entries_done)
            self._entries_done += len(variable.states)
        return definition

    def new_functions(self) -> list[str]:
        """The lines that define the functions that the latest leaf was the first to use."""
        lines = self._new_functions
        self._new_functions = []
        return lines

    def _categorical(self, variable: Variable, first_entry: int) -> str:
        entries = slice(first_entry, first_entry + len(variable.states))
        logs = self._record.log_entries[entries].tolist()
        negative = self._record.negative_entries[entries].tolist()
        values = list(map(show_weight, logs, negative))
        if "1" in values and values.count("0") == len(values) - 1:
            state = variable.states[values.index("1")]
            return f"indicator {quoted(variable.name)} {quoted(state)}"
        return f"categorical {quoted(variable.name)} {' '.join(values)}"

    def _real(self, variable: str, index: int) -> str:
        leaf = _real_leaf(self._record, variable, index)
        low, high = self._record.intervals[index].tolist()
        within = "" if (low, high) == EVERYWHERE else f" within={show_numbers((low, high))}"
        log_scale = leaf.outer.constant
        if not low < high or log_scale == -math.inf:
            return f"polynomial {variable} 0"
        if not leaf.flows and not leaf.logarithms:
            if not leaf.negative and log_scale == -math.log(high - low):
                return f"uniform {variable} low={show_number(low)} high={show_number(high)}"
            if abs(log_scale) < MAX_PLAIN_LOG:
                return f"polynomial {variable} {show_weight(log_scale, leaf.negative)}{within}"
        if self._is_one_flow(leaf):
            return self._flows.definition(variable, leaf.flows[0]) + within
        factors = self._outer_factors(leaf) + [self._logarithm(leaf, row) for row in leaf.logarithms]
        return f"derived {variable} {_product(factors)}{within}"

    def _is_one_flow(self, leaf: _RealLeaf) -> bool:
        if leaf.outer != _Row(0, [1]) or leaf.negative or leaf.logarithms:
            return False
        return leaf.odd[0] == self._is_signed(leaf.flows[0])  # else it is a polynomial's magnitude

    def _is_signed(self, flow: int) -> bool:
        return self._record.bases[flow] == POLYNOMIAL

    def _outer_factors(self, leaf: _RealLeaf) -> list[str]:
        factors = []
        if leaf.outer.constant or leaf.negative:
            factors.append(show_weight(leaf.outer.constant, leaf.negative))
        for flow, power, odd in zip(leaf.flows, leaf.outer.powers, leaf.odd):
            name = self._function(leaf.variable, flow)
            if odd and power % 2 == 1:
                factors.append(_raised(name, power))
            elif odd:
                factors += [name, _raised(f"|{name}|", power - 1)]
            elif self._is_signed(flow):  # a polynomial's power 0 still leaves out its roots
                factors.append(_raised(f"|{name}|", power))
            elif power:
                factors.append(_raised(name, power))
        return factors

    def _logarithm(self, leaf: _RealLeaf, row: _Row) -> str:
        factors = [show_weight(row.constant)] if row.constant else []
        for flow, power in zip(leaf.flows, row.powers):
            if power:
                name = self._function(leaf.variable, flow)
                factors.append(_raised(f"|{name}|" if self._is_signed(flow) else name, power))
        return f"log({_product(factors)})"

    def _function(self, variable: str, flow: int) -> str:
        """The name of a leaf that is just this flow. It is defined when it is first asked for."""
        if (variable, flow) not in self._functions:
            name = f"f{len(self._functions)}"
            self._functions[variable, flow] = name
            self._new_functions.append(f"{name} = {self._flows.definition(variable, flow)}")
        return self._functions[variable, flow]


def _real_leaf(record: Record, variable: str, index: int) -> _RealLeaf:
    """A leaf without the slots and rows that only pad it."""
    flows = [flow for flow in record.factors[index].tolist() if flow != NO_FLOW]
    rows = record.exponents[index, :, : 1 + len(flows)].tolist()
    outer, *logarithms = (_Row(row[CONSTANT_COLUMN], row[POWER_COLUMNS]) for row in rows)
    needed = [row for row in logarithms if row.constant != 1 or any(row.powers)]
    odd = record.odd[index, : len(flows)].tolist()
    return _RealLeaf(variable, flows, odd, bool(record.negative_leaves[index]), outer, needed)


def _product(factors: list[str]) -> str:
    return "*".join(factors) or "1"


def _raised(name: str, power: float) -> str:
    return name if power == 1 else f"{name}^{show_number(power)}"
