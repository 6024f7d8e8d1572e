"""Integrating variables out, normalising and renaming."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.scopes import scope_of
from pcli.inference import evaluation
from pcli.inference.logs import unit_values
from pcli.inference.requirements import INTEGRAL, require
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variable, Variables, find
from pcli.operations.sums import STRUCTURAL, scale
from pcli.runtime.errors import BadInput, NotTractable


def mass(circuit: Circuit) -> Real:
    """The integral of a decomposable circuit (Proposition 2.1)."""
    require(circuit, INTEGRAL, "integrating")
    return defined(evaluation.mass(circuit), f"the integral of {circuit.source}")


def defined(value: Signed | Real, what: str) -> Real:
    """A number of shape () as a result, or a refusal if it is undefined."""
    if math.isnan(value.log):
        raise NotTractable(f"{what} is undefined: it has infinite parts of both signs. Cut the leaves with within=A,B.")
    return Real.of(value)


def normalizer(circuit: Circuit) -> Real:
    """1 over the circuit's mass, which must be positive and finite."""
    whole = mass(circuit)
    if whole.negative or math.isinf(whole.log):
        way_out = " A real variable needs a leaf with a finite integral in every branch." if whole.log > 0 else ""
        raise NotTractable(f"{circuit.source} cannot be normalised, because its mass is {whole}.{way_out}")
    return Real(-whole.log)


def normalize(circuit: Circuit) -> Circuit:
    """A decomposable circuit divided by its mass."""
    return scale(circuit, normalizer(circuit))


def marginalize(circuit: Circuit, out: Iterable[str] | None = None, keep: Iterable[str] | None = None) -> Circuit:
    """A decomposable circuit with the variables `out`, or all but `keep`, integrated out.

    The result keeps the vtree. It is deterministic only if the circuit is marginal-deterministic.
    """
    if (out is None) == (keep is None):
        raise BadInput("name either the variables to integrate out or those to keep.")
    require(circuit, INTEGRAL, "marginalize")
    named = np.isin(np.arange(len(circuit.variables)), find(circuit.variables, out or keep or ()))
    integrated = named if keep is None else ~named
    return without(circuit, np.full(len(integrated), np.nan), integrated, *STRUCTURAL, "non_negative")


def narrowed(circuit: Circuit, names: Iterable[str]) -> Circuit:
    """A circuit with the same marginal on the named variables, and if it can be, no others in its joint leaves."""
    others = circuit.leaves.joint_variables.difference(find(circuit.variables, names))
    if others:
        with suppress(NotTractable):  # a leaf may be cut in one of them
            return marginalize(circuit, out=[circuit.variables[at].name for at in others])
    return circuit


def without(circuit: Circuit, row: Array, gone: Array, *kept: str) -> Circuit:
    """The variables that (variables,) `gone` flags take their values in a row, or are integrated out where it has nan.

    The result inherits the properties that are `kept`.
    """
    leaves = circuit.leaves
    reaches = gone[leaves.scopes()]
    whole = np.flatnonzero(reaches.all(axis=1))
    is_integrated = np.isnan(row[gone]).all()
    constants = leaves.take(whole).integrals if is_integrated else leaves.take(whole).at(row[None])[:, 0]
    finite = constants.log < np.inf
    if is_integrated and not finite.all():
        leaf = whole[finite.argmin()]
        name = circuit.variables[leaves.variable[leaf]].name
        raise NotTractable(
            f"{name} cannot be integrated out of {circuit.source}: leaf {circuit.label(leaf)} has no finite integral. "
            "Cut it to an interval with within=A,B."
        )
    of_leaves = Signed.ones(len(leaves))
    of_leaves[whole] = constants
    partly = np.flatnonzero(reaches.any(axis=1) & ~reaches.all(axis=1))
    if len(partly):
        positions, batches = zip(*leaves.take(partly).batch(JointLeaves).without(row, gone))
        leaves = leaves.replaced(partly[np.concatenate(positions)], Leaves.join(list(map(Leaves.of, batches))))
    return _folded(circuit, leaves, scope_of(np.flatnonzero(gone)), unit_values(circuit.graph, of_leaves), kept)


def _folded(circuit: Circuit, leaves: Leaves, gone: int, values: Signed, kept: Iterable[str]) -> Circuit:
    """With other leaves, and with one of the (units,) values for each unit whose whole scope is in `gone`."""
    graph = circuit.graph
    is_constant = np.array([not scope & ~gone for scope in circuit.scopes.table.sets])
    folded = np.flatnonzero(is_constant[circuit.scopes.ids])

    # After the copy comes the constant 1, and then a weight on it for each folded unit.
    stand_ins = np.full(len(graph), -1)
    stand_ins[folded] = len(graph) + 1 + np.arange(len(folded))
    builder = Builder(circuit.variables)
    root = builder.graph(graph, leaves, stand_ins)[-1]
    one = builder.products(np.zeros((1, 0), np.int64))
    builder.sums(one.repeat(len(folded))[:, None], values[folded, None])
    rest = builder.finish(root, circuit.inherited(*kept), circuit.labels)
    return replace(rest, variables=_without_lone_markers(rest.variables), source=circuit.source)


def _without_lone_markers(variables: Variables) -> Variables:
    """A marker whose column is gone is an ordinary variable."""
    kept = {None, *(variable.name for variable in variables)}
    return tuple(variable if variable.marks in kept else variable._replace(marks=None) for variable in variables)


def rename(circuit: Circuit, names: Mapping[str, str]) -> Circuit:
    """The same function with other names for some variables, all changed at once."""
    find(circuit.variables, names)
    variables = tuple(_renamed(variable, names) for variable in circuit.variables)
    taken: set[str] = set()
    for variable in variables:
        if variable.name in taken or not variable.name:
            raise BadInput(f"after renaming, {variable.name!r} would not name exactly one variable.")
        taken.add(variable.name)
    known = {name: verdict for name, verdict in circuit.known.items() if verdict}  # a witness has the old names
    return replace(circuit, variables=variables, known=known)


def _renamed(variable: Variable, names: Mapping[str, str]) -> Variable:
    """A marker follows its column."""
    marks = variable.marks and names.get(variable.marks, variable.marks)
    return variable._replace(name=names.get(variable.name, variable.name), marks=marks)
