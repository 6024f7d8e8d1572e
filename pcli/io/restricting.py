"""Brings a circuit into the form that another tool's format can hold, or says why it cannot be."""

from dataclasses import replace

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import PRODUCT
from pcli.circuit.rewrite import lowered
from pcli.circuit.vtree import Vtree
from pcli.inference.normal_form import locally_normalized
from pcli.inference.requirements import Need, Requirement, require
from pcli.inference.signs import non_negative
from pcli.inference.vtrees import skeleton, vtree_of
from pcli.io.circuits import to_record
from pcli.leaves.variables import Variable, listing
from pcli.operations.marginals import mass, normalizer
from pcli.operations.products import product
from pcli.operations.sums import scale
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import note
from pcli_formats.record import Record
from pcli_formats.registry import Restriction

DISTRIBUTION_TOLERANCE = 1e-4  # on the log of the mass: a judgement, with room for files whose weights were rounded
ROUNDING = 1e-14  # on the log of a mass that counts as 1: some tens of float64's steps
_NO_STATE = "\0"  # pads a variable that has one state to two
_WAY_OUT = "Use .h5 or .pc."


def restricted_record(circuit: Circuit, restriction: Restriction, purpose: str) -> Record:
    """The record that a writer with this restriction is promised. `purpose` names the format in messages."""
    _require_variables(circuit, restriction, purpose)
    _require_properties(circuit, ("decomposable",), purpose)
    signs = non_negative(circuit)
    if not signs:
        raise NotTractable(f"{purpose} holds no negative numbers, and in {circuit.source} {signs.witness}. {_WAY_OUT}")
    circuit = _numbered(circuit, purpose)
    _require_properties(circuit, restriction.properties, purpose)
    if restriction.only_distributions:
        _require_distribution(circuit, purpose)
    vtree: Vtree = []
    if restriction.needs_vtree:
        vtree = _oriented(vtree_of(circuit, purpose), circuit)
        circuit = product(skeleton(circuit.variables, vtree), circuit)
    return replace(to_record(_normalized(circuit)), vtree=vtree)


def _require_variables(circuit: Circuit, restriction: Restriction, purpose: str) -> None:
    def fits(variable: Variable) -> bool:
        return not variable.is_real and (restriction.variables != "Boolean" or len(variable.states) <= 2)

    unfit = [variable.name for variable in circuit.variables if not fits(variable)]
    if unfit or not circuit.variables:
        raise NotTractable(
            f"{purpose} holds only {restriction.variables} variables, and {circuit.source} has {listing(unfit)}. "
            + _WAY_OUT
        )


def _require_properties(circuit: Circuit, properties: tuple[str, ...], purpose: str) -> None:
    needs = tuple(Need(name) for name in properties)
    require(circuit, Requirement(purpose, (needs,)), purpose)


def _require_distribution(circuit: Circuit, purpose: str) -> None:
    whole = mass(circuit)
    if abs(whole.log) > DISTRIBUTION_TOLERANCE:
        raise NotTractable(
            f"{purpose} holds only distributions, and {circuit.source} has mass {whole}. Use `pcli normalize`."
        )


def _numbered(circuit: Circuit, purpose: str) -> Circuit:
    """The circuit over the variables x1, x2, … with the states 0, 1, …, as these formats know them."""
    keeps_names = all(map(_is_numbered, circuit.names))
    ordered = tuple(map(_with_ordered_states, circuit.variables))
    numbered = []
    changes = []
    for number, old in enumerate(ordered, 1):
        new = Variable(old.name if keeps_names else f"x{number}", _digits(len(old.states)))
        numbered.append(new)
        if new != old:
            changes.append(f"{old.name} is {new.name} ({listing(old.states)})")
    if changes:
        note(f"{purpose} has no names, so variables are numbered from 1 and states from 0: {listing(changes)}")
    return replace(lowered(circuit).over(ordered), variables=tuple(numbered))


def _is_numbered(name: str) -> bool:
    number = name.removeprefix("x")
    return name.startswith("x") and number.isdecimal() and not number.startswith("0")


def _digits(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))


def _with_ordered_states(variable: Variable) -> Variable:
    """The variable with two states or more, in the order in which they are numbered. Numbers keep their meaning."""
    size = max(2, len(variable.states))
    if set(variable.states) <= set(_digits(size)):
        return Variable(variable.name, _digits(size))
    return Variable(variable.name, (*variable.states, _NO_STATE)[:size])


def _normalized(circuit: Circuit) -> Circuit:
    """Other tools take every unit for a distribution, so the mass moves to one weight at the top."""
    whole = Real(-normalizer(circuit).log)
    normal_form = locally_normalized(circuit)
    return scale(normal_form, whole) if abs(whole.log) > ROUNDING else normal_form


def _oriented(vtree: Vtree, circuit: Circuit) -> Vtree:
    """The vtree with that side on the left, for the primes, which the circuit's products list first."""
    first_inputs = _first_inputs(circuit)
    scopes = [1 << variable for variable in range(len(circuit.variables))]  # of the vtree's nodes, as bit sets
    turned = []
    for left, right in vtree:
        scope = scopes[left] | scopes[right]
        scopes.append(scope)
        starts_on_the_right = first_inputs.get(scope, 0) & scopes[right]
        turned.append((right, left) if starts_on_the_right else (left, right))
    return turned


def _first_inputs(circuit: Circuit) -> dict[int, int]:
    """For the scope of each product of several inputs, the scope of the first of them. Both are bit sets."""
    graph = circuit.graph
    ids = circuit.scopes.ids
    sets = circuit.scopes.table.sets
    products = np.flatnonzero((graph.kinds == PRODUCT) & (ragged.lengths(graph.offsets) > 1))
    firsts = graph.inputs[graph.offsets[products]]
    by_id = dict(zip(ids[products].tolist(), ids[firsts].tolist()))
    return {sets[whole]: sets[first] for whole, first in by_id.items()}
