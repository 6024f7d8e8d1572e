"""A circuit's properties: looked up where an operation or a file has settled them, and else checked once."""

from collections.abc import Callable

from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference import determinism, signs, structure

CHECKS: dict[str, Callable[[Circuit], Verdict]] = {
    "smooth": structure.smooth,
    "decomposable": structure.decomposable,
    "structured_decomposable": structure.structured_decomposable,
    "omni_compatible": structure.omni_compatible,
    "deterministic": determinism.deterministic,
    "non_negative": signs.non_negative,
}


def verdict(circuit: Circuit, name: str) -> Verdict:
    if name not in circuit.known:
        circuit.known[name] = CHECKS[name](circuit)
    return circuit.known[name]
