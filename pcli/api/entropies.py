"""Entropies and mutual information (the atlas's Table 2)."""

from pcli.api.arguments import (
    CircuitLike,
    Condition,
    Names,
    as_circuit,
    as_names,
    as_number,
    as_restructuring,
)
from pcli.api.measures import as_options
from pcli.arrays.number import Real
from pcli.io.streams import Path
from pcli.queries import information, mutual

__all__ = ["cross_entropy", "entropy", "mutual_information", "renyi_entropy"]


def entropy(
    p: CircuitLike,
    *,
    raw: bool = False,
    restricted: bool = False,
    bits: bool = False,
    given: Condition | None = None,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """−∫ p log p, for a deterministic p."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.entropy(as_circuit(p, "p"), options=options)


def cross_entropy(
    p: CircuitLike,
    q: CircuitLike,
    *,
    raw: bool = False,
    restricted: bool = False,
    bits: bool = False,
    given: Condition | None = None,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """−∫ p log q, for compatible circuits of which q is deterministic."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.cross_entropy(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def renyi_entropy(
    p: CircuitLike,
    alpha: float,
    *,
    raw: bool = False,
    restricted: bool = False,
    bits: bool = False,
    given: Condition | None = None,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """log ∫ p^α / (1 − α), for a deterministic p, or a natural α and a structured-decomposable p."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.renyi_entropy(as_circuit(p, "p"), as_number(alpha, "alpha"), options=options)


def mutual_information(
    p: CircuitLike,
    x: Names,
    y: Names,
    *,
    raw: bool = False,
    restricted: bool = False,
    bits: bool = False,
    given: Condition | None = None,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Real:
    """∫ p(x, y) log(p(x, y) / p(x)p(y)), with the other variables integrated out.

    Each of the three marginals must be deterministic, or have at most 65,536 states.
    """
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return mutual.mutual_information(as_circuit(p, "p"), as_names(x, "x"), as_names(y, "y"), options=options)
