"""What a circuit is, and which queries it allows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference import structure
from pcli.inference.properties import CHECKS, verdict
from pcli.operations.marginals import marginalize, mass
from pcli.runtime.errors import NotTractable

CHECKED = ("smooth", "decomposable", "structured_decomposable", "deterministic", "omni_compatible")
# Each group of commands, with the sets of properties that each suffice for it (Tables 1 and 2).
DISTRIBUTION = ("decomposable", "non_negative", "finite_mass")
NEEDS: dict[str, list[tuple[str, ...]]] = {
    "integrate, marginalize": [("decomposable",)],
    "sample, condition, impute, predict, moment, prob": [DISTRIBUTION],
    "natural power": [("structured_decomposable",), ("decomposable", "deterministic")],
    "cauchy-schwarz, squared-loss, natural renyi-entropy": [
        (*DISTRIBUTION, "structured_decomposable"),
        (*DISTRIBUTION, "deterministic"),
    ],
    "log, support, real power": [("decomposable", "deterministic", "non_negative")],
    "entropy, kld, cross-entropy, the other divergences, map": [(*DISTRIBUTION, "deterministic")],
}


def info(circuit: Circuit) -> dict[str, Any]:
    """The variables, size, leaves, mass and properties, and the queries that these allow."""
    units, edges = circuit.graph.size
    verdicts, whole = {name: verdict(circuit, name) for name in CHECKS}, _mass(circuit)
    has = {name for name, found in verdicts.items() if found} | (
        {"finite_mass"} if whole is not None and np.isfinite(whole.log) else set()
    )
    return {
        "variables": [{"name": v.name, "kind": v.kind, "states": list(v.states) or None} for v in circuit.variables],
        "units": units,
        "edges": edges,
        "layers": len(circuit.graph.layers),
        "dense_layers": len(circuit.graph.dense),
        "leaves": dict(Counter(circuit.leaves.names().tolist())),
        "mass": whole,
        **{name: found.holds for name, found in verdicts.items()},
        "witnesses": {name: found.witness for name, found in verdicts.items() if not found},
        "allows": {queries: any(has.issuperset(needs) for needs in options) for queries, options in NEEDS.items()},
        "provenance": dict(circuit.provenance),
    }


def _mass(circuit: Circuit) -> Real | None:
    try:
        return mass(circuit)
    except NotTractable:
        return None


def check(circuit: Circuit, other: Circuit | None = None, on: Iterable[str] | None = None) -> dict[str, Verdict]:
    """Work the properties out afresh, whatever a file or an operation has said of them.

    `on` adds marginal determinism on those variables, and `other` adds compatibility with it.
    """
    fresh = replace(circuit, known={})
    verdicts = {name: verdict(fresh, name) for name in CHECKED}
    if on is not None:
        decomposable = verdicts["decomposable"]
        verdicts["marginal_deterministic"] = (
            verdict(marginalize(fresh, keep=on), "deterministic") if decomposable else decomposable
        )
    if other is not None:
        verdicts["compatible"] = structure.compatible(circuit, other)
    return verdicts
