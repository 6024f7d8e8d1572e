"""Divergences between two distributions (the atlas's Table 2)."""

from collections.abc import Iterable

from pcli.api.arguments import (
    CircuitLike,
    Condition,
    as_circuit,
    as_circuits,
    as_number,
    as_restructuring,
    as_text,
    optional,
)
from pcli.api.measures import as_options
from pcli.arrays.number import Real
from pcli.io.streams import Path
from pcli.queries import information
from pcli.queries import matrix as pairs
from pcli.runtime.errors import PcliError

__all__ = [
    "cauchy_schwarz",
    "chi_squared",
    "itakura_saito",
    "kld",
    "matrix",
    "renyi_divergence",
    "squared_hellinger",
    "squared_loss",
]


def kld(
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
    """∫ p log(p/q), for compatible deterministic circuits."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.kld(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def renyi_divergence(
    p: CircuitLike,
    q: CircuitLike,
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
    """log ∫ p^α q^(1−α) / (α − 1), for compatible deterministic circuits.

    With a natural α, p may be structured-decomposable instead.
    """
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.renyi_divergence(
            as_circuit(p, "p"), as_circuit(q, "q"), as_number(alpha, "alpha"), options=options
        )


def squared_hellinger(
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
    """1 − ∫ √(pq), for compatible deterministic circuits."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.squared_hellinger(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def chi_squared(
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
    """∫ p²/q − 1, for compatible circuits: q deterministic, and p that or structured-decomposable."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.chi_squared(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def itakura_saito(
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
    """∫ (p/q − log(p/q) − 1) over the common support, which must be bounded, for compatible deterministic circuits."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.itakura_saito(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def cauchy_schwarz(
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
    """−log(∫ pq / √(∫ p² ∫ q²)), for compatible circuits that are each structured-decomposable or deterministic."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.cauchy_schwarz(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def squared_loss(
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
    """∫ (p − q)², for compatible circuits that are each structured-decomposable or deterministic."""
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        return information.squared_loss(as_circuit(p, "p"), as_circuit(q, "q"), options=options)


def matrix(
    query: str,
    circuits: Iterable[CircuitLike],
    alpha: float | None = None,
    *,
    raw: bool = False,
    restricted: bool = False,
    bits: bool = False,
    given: Condition | None = None,
    estimate: int | None = None,
    seed: int = 0,
    evidence: Path | None = None,
    restructure: bool = False,
) -> list[list[Real | PcliError]]:
    """A divergence or the cross entropy, by its name, of every ordered pair: a row for each p and a column for each q.

    The cells are filled in parallel. A pair that is refused has its error as its cell.
    """
    with as_restructuring(restructure):
        options = as_options(raw, restricted, bits, given, estimate, seed, evidence)
        name = as_text(query, "query").replace("_", "-")
        return pairs.matrix(name, as_circuits(circuits, "circuits"), optional(as_number, alpha, "alpha"), options)
