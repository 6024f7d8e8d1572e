"""What a circuit is, and which queries it allows."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from pcli.arrays.digits import settled
from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference import requirements, structure
from pcli.inference.properties import CHECKS, verdict
from pcli.inference.requirements import FINITE_MASS, Requirement, unmet
from pcli.leaves.variables import Variable
from pcli.operations.marginals import marginalize, mass
from pcli.operations.restructuring import suited
from pcli.runtime.errors import NotTractable

# The properties that `check` reports, in its order.
CHECKED = ("smooth", "decomposable", "structured_decomposable", "deterministic", "omni_compatible")
# The groups of commands that `info` lists, each with its most demanding row.
COMMAND_GROUPS = {
    "integrate, marginalize": requirements.INTEGRAL,
    "sample, condition, impute, predict, moment, prob": requirements.DISTRIBUTION,
    "natural power": requirements.NATURAL_POWER,
    "cauchy-schwarz, squared-loss, natural renyi-entropy": requirements.CAUCHY_SCHWARZ,
    "log, support, real power": requirements.LOGARITHM,
    "entropy, kld, cross-entropy, the other divergences, map": requirements.KLD,
}
FOR_FLOWS = (requirements.INTEGRAL, requirements.DISTRIBUTION)  # the rows that joint leaves with splines can meet


def info(circuit: Circuit) -> dict[str, Any]:
    """The variables, size, leaves, mass and properties, and the queries that these allow."""
    units, edges = circuit.graph.size
    verdicts = {name: verdict(circuit, name) for name in CHECKS}
    whole = _mass(circuit)
    return {
        "variables": [_described(variable) for variable in circuit.variables],
        "units": units,
        "edges": edges,
        "layers": len(circuit.graph.layers),
        "dense_layers": len(circuit.graph.dense),
        "leaves": dict(Counter(circuit.leaves.names().tolist())),
        "mass": whole,
        **{name: found.holds for name, found in verdicts.items()},
        "witnesses": {name: found.witness for name, found in verdicts.items() if not found},
        "allows": _allowed(circuit, whole),
        "provenance": dict(circuit.provenance),
    }


def _described(variable: Variable) -> dict[str, Any]:
    facts: dict[str, Any] = {"name": variable.name, "kind": variable.kind, "states": list(variable.states) or None}
    if variable.is_real:
        domain = variable.domain
        facts["step"] = domain.step
        facts["bounds"] = [end if math.isfinite(end) else None for end in (domain.low, domain.high)]
        facts["points"] = list(domain.points)
        facts["dates"] = domain.dates
    if variable.marks is not None:
        facts["marks"] = variable.marks
    return facts


def _allowed(circuit: Circuit, whole: Real | None) -> dict[str, bool]:
    """For each group of commands. Whatever its properties, a joint flow has no powers or logarithm."""
    allowed = {commands: allows(circuit, whole, row) for commands, row in COMMAND_GROUPS.items()}
    if "joint flow" in circuit.leaves.names():
        allowed = {commands: holds and COMMAND_GROUPS[commands] in FOR_FLOWS for commands, holds in allowed.items()}
    return allowed


def allows(circuit: Circuit, whole: Real | None, requirement: Requirement) -> bool:
    """Whether a circuit of the mass `whole` can be the first input of a row."""
    has_finite_mass = whole is not None and math.isfinite(whole.log)
    if FINITE_MASS in requirement.inputs[0] and not has_finite_mass:
        return False
    return unmet(circuit, requirement) is None


def _mass(circuit: Circuit) -> Real | None:
    try:
        return settled(mass(circuit), f"the mass of {circuit.source}")
    except NotTractable:
        return None


def check(circuit: Circuit, other: Circuit | None = None, on: Iterable[str] | None = None) -> dict[str, Verdict]:
    """Work the properties out afresh, whatever a file or an operation has said of them.

    `on` adds marginal determinism on those variables, and `other` adds compatibility with it.
    """
    fresh = replace(circuit, known={})
    verdicts = {name: verdict(fresh, name) for name in CHECKED}
    if on is not None:
        verdicts["marginal_deterministic"] = _marginal_deterministic(fresh, on)
    if other is not None:
        verdicts["compatible"] = structure.compatible(*suited(circuit, other))
    return verdicts


def _marginal_deterministic(circuit: Circuit, on: Iterable[str]) -> Verdict:
    decomposable = verdict(circuit, "decomposable")
    if not decomposable:
        return decomposable
    return verdict(marginalize(circuit, keep=on), "deterministic")
