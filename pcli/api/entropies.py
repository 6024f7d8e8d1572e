"""Entropies and mutual information (the atlas's Table 2)."""

from pcli.api.arguments import (
    CircuitLike,
    Condition,
    Names,
    as_circuit,
    as_names,
    as_number,
)
from pcli.api.measures import as_options
from pcli.arrays.number import Real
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
) -> Real:
    """−∫ p log p, for a deterministic p."""
    options = as_options(raw, restricted, bits, given, estimate, seed)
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
) -> Real:
    """−∫ p log q, for compatible circuits of which q is deterministic."""
    options = as_options(raw, restricted, bits, given, estimate, seed)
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
) -> Real:
    """log ∫ p^α / (1 − α), for a deterministic p, or a natural α and a structured-decomposable p."""
    options = as_options(raw, restricted, bits, given, estimate, seed)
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
) -> Real:
    """∫ p(x, y) log(p(x, y) / p(x)p(y)), with the other variables integrated out.

    Each of the three marginals must be deterministic, or have at most 65,536 states.
    """
    options = as_options(raw, restricted, bits, given, estimate, seed)
    return mutual.mutual_information(as_circuit(p, "p"), as_names(x, "x"), as_names(y, "y"), options=options)
