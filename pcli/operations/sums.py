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
from pcli.networks.deferred import deferred, network_in
from pcli.runtime.errors import BadInput

# The properties that depend only on scopes, and so survive any change of the weights.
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
    (root,) = builder.sums(np.array([roots]), factors)
    total = builder.finish(root, known)
    return smoothed(replace(total, source="the sum"))


def scale(circuit: Circuit, factor: float) -> Circuit:
    """c·p, which keeps every property but, for a negative c, the sign."""
    weight = finite(factor, "a factor")
    if (network := network_in(circuit)) and not weight.negative:
        return deferred(network.scaled(weight.log), circuit.source)
    builder = Builder(circuit.variables)
    unscaled = builder.graph(circuit.graph, circuit.leaves)[-1]
    (root,) = builder.sums(np.array([[unscaled]]), weight.signed)
    known = circuit.inherited(*STRUCTURAL, "deterministic")
    if not weight.negative:
        known |= circuit.inherited("non_negative")
    scaled = builder.finish(root, known, circuit.labels)
    return replace(scaled, source=circuit.source)


def uniform(circuit: Circuit, value: float = 1.0) -> Circuit:
    """The constant `value` over a circuit's variables: deterministic, and compatible with everything."""
    return constant(circuit.variables, value)


def constant(variables: Variables, value: float) -> Circuit:
    builder = Builder(variables)
    ones = builder.leaves(Leaves.ones(variables))
    (one,) = builder.products(ones[None])
    (root,) = builder.sums(np.array([[one]]), finite(value, "the value").signed)
    return builder.finish(root, dict.fromkeys((*STRUCTURAL, "deterministic"), YES))


def finite(number: float, what: str) -> Real:
    """The number, which may lie beyond float64's range. An infinite or undefined one is refused as `what`."""
    real = Real.of(number)
    if not real.log < math.inf:
        raise BadInput(f"{what} must be a finite number, not {number}.")
    return real
