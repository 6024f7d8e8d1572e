"""Changes of variables, pushed down to the leaves (the flow paper's Theorem 1)."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.circuit.merging import blocks_of
from pcli.circuit.scopes import members, scope_of
from pcli.inference.requirements import TRANSFORM, require
from pcli.leaves.domains import WHOLE_LINE, Domain
from pcli.leaves.joint.family import Change, JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variable, find
from pcli.operations import moving
from pcli.runtime.errors import BadInput, NotTractable

MAX_CONDITION = 1e9  # of a matrix with balanced rows and columns: its inverse then keeps seven digits


@dataclass(frozen=True)
class Map:
    """g(v) = matrix·v + shift of the named variables, or a spline of one if there are knots."""

    names: list[str]
    matrix: Array  # (names, names)
    shift: Array  # (names,)
    knots: Array | None = None  # (knots, 4): x, y, slope and lambda


def transform(circuit: Circuit, maps: Iterable[Map]) -> Circuit:
    """The density p(g(v))·|g′(v)|, with the same graph, mass and properties. Domains keep what the map does not break."""
    require(circuit, TRANSFORM, "transform")
    leaves = circuit.leaves
    variables = list(circuit.variables)
    for g in (part for whole in maps for part in _parts(whole)):
        positions = np.array(find(circuit.variables, g.names))
        _require_pushable(circuit, g, positions)
        if len(positions) == 1:
            (at,) = positions.tolist()
            leaves, domain = _of_one_variable(leaves, g, at, variables[at])
        else:
            leaves = leaves.with_batch(leaves.batch(JointLeaves).through(Change(positions, g.matrix, g.shift)))
            domain = WHOLE_LINE
        for at in positions:
            variables[at] = variables[at]._replace(domain=domain)
    known = {name: verdict for name, verdict in circuit.known.items() if verdict}
    return replace(circuit, variables=tuple(variables), leaves=leaves.compact(), known=known, provenance={})


def _parts(g: Map) -> Iterator[Map]:
    """The smallest maps, of separate variables, that make up this one."""
    links = (scope_of([row, *np.flatnonzero(entries)]) for row, entries in enumerate(g.matrix))
    for block in map(members, blocks_of(links)):
        yield Map([g.names[at] for at in block], g.matrix[np.ix_(block, block)], g.shift[block], g.knots)


def _of_one_variable(leaves: Leaves, g: Map, at: int, variable: Variable) -> tuple[Leaves, Domain]:
    def move(reals: RealLeaves) -> tuple[RealLeaves, Domain]:
        if g.knots is None:
            return moving.through_affine(reals, variable, g.matrix.item(), g.shift.item())
        return moving.through_spline(reals, variable, g.knots)

    reals = leaves.batch(RealLeaves)
    chosen = reals.variable == at
    moved, domain = move(reals.take(np.flatnonzero(chosen)).compact())
    chosen_first = np.argsort(~chosen, kind="stable")
    reals = RealLeaves.join([moved, reals.take(np.flatnonzero(~chosen))]).take(np.argsort(chosen_first))
    change = Change(np.array([at]), g.matrix, g.shift, g.knots is None, lambda own: move(own)[0])
    return leaves.with_batch(reals).with_batch(leaves.batch(JointLeaves).through(change)), domain


def _require_pushable(circuit: Circuit, g: Map, variables: Array) -> None:
    """The map must be invertible and τ-decomposable: no leaf may have only some of its (names,) variables (Lemmas 1, 2)."""
    for name, variable in zip(g.names, variables):
        if not circuit.variables[variable].is_real:
            raise BadInput(f"{name} is categorical, and only real variables can be transformed.")
    for row, column in np.argwhere(g.matrix - np.diag(g.matrix.diagonal())):
        apart = np.setxor1d(circuit.leaves.on(variables[row]), circuit.leaves.on(variables[column]))
        if len(apart):
            raise NotTractable(
                f"this map is not τ-decomposable (tau-decomposable): it makes {g.names[row]} depend on "
                f"{g.names[column]}, which the products of {circuit.source} keep apart, so the result would not be "
                f"decomposable. Leaf {circuit.label(apart[0])} is on {circuit.show_scope(circuit.scopes.of(apart[0]))}. "
                "Map each variable by itself, put the two in one joint leaf, or transform the table and learn from that."
            )
    if not (g.matrix.any(axis=0).all() and g.matrix.any(axis=1).all()):
        raise BadInput("a map with the scale 0 cannot be inverted.")
    balanced = g.matrix / np.abs(g.matrix).max(axis=0)
    if np.linalg.cond(balanced / np.abs(balanced).max(axis=1, keepdims=True)) > MAX_CONDITION:
        raise BadInput("the map's matrix is singular, or so nearly that it cannot be inverted to seven digits.")
