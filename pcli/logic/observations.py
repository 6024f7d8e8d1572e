"""Observed real variables, which leave the scope. A distribution reads a value as its cell, and a function as itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.inference.properties import verdict
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.real.family import RealLeaves
from pcli.logic import recorded
from pcli.operations.marginals import marginalize, without
from pcli.operations.sums import STRUCTURAL

Observed: TypeAlias = dict[str, float]  # the values of real variables, by name
Intervals: TypeAlias = Mapping[int, tuple[float, float]]  # a [start, stop) for some real variables, by position


def observe(circuit: Circuit, values: Observed) -> Circuit:
    """The circuit with those of these real variables that it has fixed at their values."""
    observed = {at: values[name] for at, name in enumerate(circuit.names) if name in values}
    if not observed:
        return circuit
    verdict(circuit, "deterministic")  # settled here, so that the result inherits it
    row = np.full(len(circuit.variables), np.nan)
    row[list(observed)] = list(observed.values())
    return without(circuit, row, ~np.isnan(row), *STRUCTURAL, "non_negative", "deterministic")


def observe_cells(circuit: Circuit, values: Observed) -> Circuit:
    """The circuit integrated over each value's cell. A value without one, or of a joint leaf's variable, is fixed."""
    cells = {}
    for at, variable in enumerate(circuit.variables):
        has_cells = variable.name in values and at not in circuit.leaves.joint_variables
        if has_cells and (cell := recorded.cell(variable.domain, values[variable.name])):
            cells[at] = cell
    if cells:
        section = marginalize(within(circuit, cells), out=[circuit.variables[at].name for at in cells])
        # Otherwise two inputs of a sum may each have a part of a cell, and determinism is worked out afresh.
        if not _splits_any(circuit, cells) and verdict(circuit, "deterministic"):
            section = replace(section, known=section.known | circuit.inherited("deterministic"))
        circuit = section
    return observe(circuit, values)


def within(circuit: Circuit, intervals: Intervals) -> Circuit:
    """The circuit on these intervals, and 0 elsewhere. Its graph stays as it is, since only leaves are cut."""
    reals = circuit.leaves.batch(RealLeaves)
    low = reals.low
    high = reals.high
    joint = circuit.leaves.batch(JointLeaves)
    for at, (start, stop) in intervals.items():
        own = reals.variable == at
        low = np.where(own, np.clip(low, start, stop), low)
        high = np.where(own, np.clip(high, start, stop), high)
        joint = joint.within(at, start, stop)
    known = circuit.inherited(*STRUCTURAL, "non_negative", "deterministic")
    return replace(circuit, leaves=circuit.leaves.with_batch(reals.within(low, high)).with_batch(joint), known=known)


def _splits_any(circuit: Circuit, intervals: Intervals) -> bool:
    """Whether a leaf starts or stops inside its variable's interval."""
    reals = circuit.leaves.batch(RealLeaves)
    ends = np.c_[reals.low, reals.high]  # (leaves, 2)
    return any(((start < ends) & (ends < stop))[reals.variable == at].any() for at, (start, stop) in intervals.items())
