"""What a circuit is, and which queries it allows."""

from typing import Any

from pcli.api.arguments import CircuitLike, Names, as_circuit, as_names, optional
from pcli.circuit.circuit import Verdict
from pcli.queries import inspection

__all__ = ["check", "info"]


def info(circuit: CircuitLike) -> dict[str, Any]:
    """The variables, size, leaves, mass and properties, and the queries that these allow, as `info --json` has them."""
    return inspection.info(as_circuit(circuit, "circuit"))


def check(circuit: CircuitLike, other: CircuitLike | None = None, on: Names | None = None) -> dict[str, Verdict]:
    """Work the properties out afresh, whatever a file or an operation has said of them.

    `on` adds marginal determinism on those variables, and `other` adds compatibility with it.
    """
    return inspection.check(
        as_circuit(circuit, "circuit"), optional(as_circuit, other, "other"), optional(as_names, on, "on")
    )
