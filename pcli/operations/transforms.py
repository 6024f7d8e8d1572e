"""Changes of variables, pushed down to the leaves (the flow paper's Theorem 1)."""

from dataclasses import replace

import numpy as np

from pcli.circuit.circuit import Circuit
from pcli.inference.requirements import TRANSFORM, require
from pcli.io.circuits import parse_map
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import find
from pcli.runtime.errors import BadInput, NotTractable


def transform(circuit: Circuit, *maps: str) -> Circuit:
    """The density p(g(v))·|g′(v)|, with the same graph, mass and properties.

    Each map reads 'V = affine scale=S shift=B' or 'V = spline x=… y=… slopes=… lambdas=…'. A map of several
    variables, 'V,V = affine matrix=…', must be diagonal: any other is not τ-decomposable (Lemmas 1 and 2).
    """
    require(circuit, TRANSFORM, "transform")
    leaves, reals = circuit.leaves, circuit.leaves.batch(RealLeaves)
    for names, matrix, shift, knots in map(parse_map, maps):
        variables = find(circuit.variables, names)
        for name in (name for name, at in zip(names, variables) if circuit.variables[at].states):
            raise BadInput(f"{name} is categorical, and only real variables can be transformed.")
        for row, column in np.argwhere(matrix - np.diag(matrix.diagonal()))[:1]:
            raise NotTractable(
                f"this map is not τ-decomposable (tau-decomposable): it makes {names[row]} depend on {names[column]}, which the "
                f"products of {circuit.source} keep apart, so the result would not be decomposable. Map each variable by "
                "itself, or transform the table and learn from that."
            )
        if not matrix.diagonal().all():
            raise BadInput("a map with the scale 0 cannot be inverted.")
        for variable, scale, offset in zip(variables, matrix.diagonal(), shift):
            on = reals.variable == variable
            own = reals.take(np.flatnonzero(on)).compact()
            name = circuit.variables[variable].name
            moved = own.through_affine(scale, offset, name) if knots is None else own.through_spline(knots, name)
            reals = RealLeaves.join([moved, reals.take(np.flatnonzero(~on))]).take(
                np.argsort(np.argsort(~on, kind="stable"))
            )
    known = {name: verdict for name, verdict in circuit.known.items() if verdict}
    return replace(circuit, leaves=leaves.with_batch(reals.compact()), known=known, provenance={})
