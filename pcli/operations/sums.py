"""Sums, scalings and constants."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pcli.arrays.number import Real
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import YES, Circuit, aligned
from pcli.circuit.rewrite import smoothed
from pcli.inference.properties import verdict
from pcli.leaves.leaves import Leaves
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput

STRUCTURAL = ("decomposable", "structured_decomposable", "omni_compatible")


def add(*circuits: Circuit, weights: Sequence[float] | None = None) -> Circuit:
    """Σ wᵢ·pᵢ over the union of the scopes (Proposition A.1). The weights default to 1.

    Any circuits can be added. The sum keeps decomposability; whether it is deterministic is checked on demand.
    """
    weights = [1.0] * len(circuits) if weights is None else weights
    if not circuits or len(weights) != len(circuits):
        raise BadInput(f"a sum takes one weight for each circuit, and there are {len(weights)} for {len(circuits)}.")
    factors = Signed.join([finite(weight, "a weight").signed[None] for weight in weights])
    parts = aligned(*circuits)
    builder = Builder(parts[0].variables)
    roots = [builder.graph(part.graph, part.leaves)[-1] for part in parts]
    kept = ("decomposable",) if factors.negative.any() else ("decomposable", "non_negative")
    known = {name: YES for name in kept if all(verdict(circuit, name) for circuit in circuits)}
    total = builder.finish(builder.sums(np.array([roots]), factors)[0], known)
    return smoothed(replace(total, source="the sum"))


def scale(circuit: Circuit, factor: float) -> Circuit:
    """c·p, which keeps every property but, for a negative c, the sign."""
    weight, builder = finite(factor, "a factor"), Builder(circuit.variables)
    root = builder.graph(circuit.graph, circuit.leaves)[-1]
    known = circuit.inherited(*STRUCTURAL, "deterministic", *(() if weight.negative else ("non_negative",)))
    scaled = builder.finish(builder.sums(np.array([[root]]), weight.signed)[0], known, circuit.labels)
    return replace(scaled, source=circuit.source)


def uniform(circuit: Circuit, value: float = 1.0) -> Circuit:
    """The constant `value` over a circuit's variables: deterministic, and compatible with everything."""
    return constant(circuit.variables, value)


def constant(variables: Variables, value: float) -> Circuit:
    builder = Builder(variables)
    one = builder.products(builder.leaves(Leaves.ones(variables))[None])
    root = builder.sums(one[None], finite(value, "the value").signed)[0]
    return builder.finish(root, dict.fromkeys((*STRUCTURAL, "deterministic"), YES))


def finite(number: float, what: str) -> Real:
    real = Real.of(number)
    if not real.log < math.inf:
        raise BadInput(f"{what} must be a finite number, not {number}.")
    return real
