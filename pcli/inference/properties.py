"""A circuit's properties: looked up where an operation or a file has settled them, and else checked once."""

from collections.abc import Callable

import numpy as np

from pcli.circuit.circuit import Circuit, Verdict, aligned
from pcli.inference import determinism, signs, structure
from pcli.inference.walk import Pairing, Stuck, Walker
from pcli.runtime.errors import NotTractable

CHECKS: dict[str, Callable[[Circuit], Verdict]] = {
    "smooth": structure.smooth,
    "decomposable": structure.decomposable,
    "structured_decomposable": structure.structured_decomposable,
    "omni_compatible": structure.omni_compatible,
    "deterministic": determinism.deterministic,
    "non_negative": signs.non_negative,
}
WAYS_OUT = {
    "decomposable": "Write the factors as separate circuits and join them with `pcli multiply`.",
    "structured_decomposable": "Use a circuit on one vtree: `pcli learn` gives one unless --replicas is above 1.",
    "deterministic": "`pcli learn --deterministic` gives such a circuit. Without one, cauchy-schwarz and squared-loss "
    "are still exact, and --estimate N gives a Monte Carlo value of an entropy or divergence.",
    "non_negative": "Its square, `pcli power --alpha 2`, is known to be non-negative.",
    "compatible": "Use circuits on one vtree: `pcli learn --like MODEL` gives one, for a MODEL with --replicas 1. "
    "--estimate N gives a Monte Carlo value of a divergence.",
}


def verdict(circuit: Circuit, name: str) -> Verdict:
    if name not in circuit.known:
        circuit.known[name] = CHECKS[name](circuit)
    return circuit.known[name]


def require(circuit: Circuit, purpose: str, *names: str) -> None:
    """Refuse, with a witness and a way out, unless the circuit is known to have these properties."""
    for name in names:
        if not (found := verdict(circuit, name)):
            finding = "is not" if found.holds is False else "is not known to be"
            raise NotTractable(
                f"{purpose} needs a {name.replace('_', '-')} circuit, and {circuit.source} {finding} one: "
                f"{found.witness}. {WAYS_OUT[name]}"
            )


def pair(p: Circuit, q: Circuit, purpose: str) -> Pairing:
    """Walk two circuits from their outputs. Its leaves number the variables as `aligned` does."""
    for circuit in (p, q):
        require(circuit, purpose, "decomposable")
    try:
        return Walker(*aligned(p, q)).walk(np.array([p.root]), np.array([q.root]))
    except Stuck:
        if p is q:
            require(p, purpose, "structured_decomposable")
        witness = structure.compatible(p, q).witness or "their dense layers split the variables differently"
        raise NotTractable(
            f"{purpose} needs compatible circuits, and {p.source} and {q.source} are not: {witness}. "
            + WAYS_OUT["compatible"]
        ) from None
