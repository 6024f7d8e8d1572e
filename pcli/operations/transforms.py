"""Changes of variables, pushed down to the leaves (the flow paper's Theorem 1)."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.requirements import TRANSFORM, require
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import find
from pcli.operations import moving
from pcli.runtime.errors import BadInput, NotTractable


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
    reals = circuit.leaves.batch(RealLeaves)
    variables = list(circuit.variables)
    for g in maps:
        positions = find(circuit.variables, g.names)
        _require_separable(circuit, g, positions)
        for at, scale, shift in zip(positions, g.matrix.diagonal().tolist(), g.shift.tolist()):
            chosen = reals.variable == at
            own = reals.take(np.flatnonzero(chosen)).compact()
            others = reals.take(np.flatnonzero(~chosen))
            if g.knots is None:
                moved, domain = moving.through_affine(own, variables[at], scale, shift)
            else:
                moved, domain = moving.through_spline(own, variables[at], g.knots)
            variables[at] = variables[at]._replace(domain=domain)
            chosen_first = np.argsort(~chosen, kind="stable")
            reals = RealLeaves.join([moved, others]).take(np.argsort(chosen_first))
    known = {name: verdict for name, verdict in circuit.known.items() if verdict}
    leaves = circuit.leaves.with_batch(reals.compact())
    return replace(circuit, variables=tuple(variables), leaves=leaves, known=known, provenance={})


def _require_separable(circuit: Circuit, g: Map, variables: list[int]) -> None:
    """The map must be invertible, and diagonal: any other is not τ-decomposable (Lemmas 1 and 2)."""
    for name, variable in zip(g.names, variables):
        if not circuit.variables[variable].is_real:
            raise BadInput(f"{name} is categorical, and only real variables can be transformed.")
    off_diagonal = np.argwhere(g.matrix - np.diag(g.matrix.diagonal()))
    if len(off_diagonal):
        row, column = off_diagonal[0]
        raise NotTractable(
            f"this map is not τ-decomposable (tau-decomposable): it makes {g.names[row]} depend on {g.names[column]}, "
            f"which the products of {circuit.source} keep apart, so the result would not be decomposable. "
            "Map each variable by itself, or transform the table and learn from that."
        )
    if not g.matrix.diagonal().all():
        raise BadInput("a map with the scale 0 cannot be inverted.")
