"""What a circuit is, and which queries it allows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference import structure
from pcli.inference.properties import CHECKS, verdict
from pcli.leaves.real.flows import Base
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
        "leaves": dict(Counter(leaf_kinds(circuit).tolist())),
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


def leaf_kinds(circuit: Circuit) -> Array:
    """What each leaf would be called in the text format."""
    tables, reals = (
        circuit.leaves.tables,
        circuit.leaves.reals.padded(circuit.leaves.reals.rows, circuit.leaves.reals.slots + 1),
    )
    indicator = (ragged.reduce(np.add, tables.entries.nonzero.astype(np.int64), tables.offsets, 0) == 1) & tables.any(
        tables.entries.log == 0
    )
    count, base = (reals.factors >= 0).sum(axis=1), reals.bases[:, 0]
    affine = np.append(ragged.lengths(reals.flows.offsets), 0)[reals.factors[:, 0]] == 1
    kinds = np.select(
        [
            reals.logarithms.any(axis=1) | (count > 1),
            count == 0,
            reals.exponents[:, 0, 1] != 1,
            ~affine | (base == Base.T3),
        ],
        ["derived", np.where(np.isfinite(reals.high - reals.low), "uniform", "constant"), "derived", "flow"],
        np.array(["", "gaussian", "polynomial", "exponential"])[base],
    )
    return circuit.leaves.weave(np.where(indicator, "indicator", "categorical").astype(object), kinds.astype(object))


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
