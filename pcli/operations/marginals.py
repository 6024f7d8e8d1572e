"""Integrating variables out, normalising and renaming."""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcli.arrays.arithmetic import power, require_sign, times
from pcli.arrays.bounded import Bounded
from pcli.arrays.digits import settled
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import LEAF
from pcli.circuit.rewrite import lowered
from pcli.circuit.scopes import scope_of
from pcli.inference import evaluation
from pcli.inference.drifts import bounded_values
from pcli.inference.logs import unit_values
from pcli.inference.requirements import INTEGRAL, require
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variable, Variables, find
from pcli.networks import contraction, planning
from pcli.networks.deferred import deferred, tables_in
from pcli.operations.sums import STRUCTURAL, scale
from pcli.runtime.errors import BadInput, NotTractable, OverLimit

FOLDED_DRIFT = 1e-10  # a weight keeps no error, so it stands only for a sum with the ten digits of a quadrature


def mass(circuit: Circuit) -> Real:
    """The integral of a decomposable circuit (Proposition 2.1)."""
    require(circuit, INTEGRAL, "integrating")
    if (network := tables_in(circuit)) and "mass" not in circuit.prepared:
        circuit.prepared["mass"] = contraction.mass(network, f"integrating {circuit.source}")
    return defined(evaluation.mass(circuit), f"the integral of {circuit.source}")


def defined(value: Signed | Real, what: str) -> Real:
    """A number of shape () as a result, or a refusal if it is undefined."""
    if math.isnan(value.log):
        raise NotTractable(f"{what} is undefined: it has infinite parts of both signs. Cut the leaves with within=A,B.")
    return Real.of(value)


def normalizer(circuit: Circuit) -> Real:
    """1 over the circuit's mass, with its error. The mass must be positive and finite."""
    whole = mass(circuit)
    require_sign(whole, f"the mass of {circuit.source}")
    if whole.negative or math.isinf(whole.log):
        way_out = " A real variable needs a leaf with a finite integral in every branch." if whole.log > 0 else ""
        raise NotTractable(f"{circuit.source} cannot be normalised, because its mass is {whole}.{way_out}")
    return power(whole, Real.of(-1.0))


def normalize(circuit: Circuit) -> Circuit:
    """A decomposable circuit divided by its mass."""
    factor = normalizer(circuit)
    # The result keeps no error, so the rule on digits applies here, to its mass of 1.
    settled(times(Real(-factor.log), factor), f"the mass of {circuit.source} once it is normalised")
    return scale(circuit, factor)


def marginalize(circuit: Circuit, out: Iterable[str] | None = None, keep: Iterable[str] | None = None) -> Circuit:
    """A decomposable circuit with the variables `out`, or all but `keep`, integrated out.

    The result keeps the vtree. It is deterministic only if the circuit is marginal-deterministic.
    """
    if (out is None) == (keep is None):
        raise BadInput("name either the variables to integrate out or those to keep.")
    require(circuit, INTEGRAL, "marginalize")
    named = np.isin(np.arange(len(circuit.variables)), find(circuit.variables, out or keep or ()))
    integrated = named if keep is None else ~named
    if (network := tables_in(circuit)) and not planning.is_small(network):
        with suppress(OverLimit):
            return summed_first(circuit, np.flatnonzero(integrated).tolist())
    return without(circuit, np.full(len(integrated), np.nan), integrated, *STRUCTURAL, "non_negative")


def summed_first(circuit: Circuit, gone: list[int]) -> Circuit:
    """The marginal of a network, whose tables are summed over some variables before it is compiled. It is deterministic."""
    network = tables_in(circuit)
    assert network is not None
    return deferred(contraction.without_hidden(network.hiding(gone), f"marginalizing {circuit.source}"), circuit.source)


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
    folded = _within(circuit, scope_of(np.flatnonzero(gone)))
    if circuit.graph.signed or of_leaves.negative.any():
        # A sum that cancels stays a sum of constants, so that later queries see how few digits it has.
        drift = bounded_values(circuit.graph, Bounded.stored(of_leaves.finite())).drift
        cancels = folded & (drift > FOLDED_DRIFT) & (circuit.graph.kinds != LEAF)
        if cancels.any() and circuit.graph.dense:
            return without(lowered(circuit), row, gone, *kept)
        folded &= ~cancels
        kept = tuple(name for name in kept if name != "deterministic" or not cancels.any())
    return _folded(circuit, leaves, np.flatnonzero(folded), unit_values(circuit.graph, of_leaves), kept)


def _within(circuit: Circuit, gone: int) -> Array:
    """(units,): whether its whole scope is in `gone`."""
    is_constant = np.array([not scope & ~gone for scope in circuit.scopes.table.sets])
    return is_constant[circuit.scopes.ids]


def _folded(circuit: Circuit, leaves: Leaves, folded: Array, values: Signed, kept: Iterable[str]) -> Circuit:
    """With other leaves, and with one of the (units,) values in place of each of the (folded,) units."""
    graph = circuit.graph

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
