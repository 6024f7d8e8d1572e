"""Operations: circuits in, a circuit out. Theorems are those of the atlas."""

import os
from collections.abc import Iterable, Mapping

from pcli.api.arguments import (
    CircuitLike,
    Condition,
    Names,
    as_circuit,
    as_circuits,
    as_condition,
    as_flag,
    as_mapping,
    as_names,
    as_number,
    as_numbers,
    as_restructuring,
    as_text,
    optional,
)
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import NamedVtree
from pcli.io.circuits import load_like, parse_map
from pcli.io.streams import Path
from pcli.logic import conditioning
from pcli.operations import exponentials, logarithms, marginals, products, restructuring, sums, transforms

__all__ = [
    "condition",
    "divide",
    "exp",
    "log",
    "marginalize",
    "multiply",
    "normalize",
    "power",
    "rename",
    "restructure",
    "sum",
    "support",
    "transform",
    "uniform",
]


def sum(*circuits: CircuitLike, weights: Iterable[float] | None = None) -> Circuit:
    """Σ wᵢ·pᵢ over the union of the scopes (Proposition A.1). The weights have either sign, and default to 1.

    Any circuits can be added. The sum keeps decomposability; whether it is deterministic is checked on demand.
    """
    return sums.add(*as_circuits(circuits, "circuits"), weights=optional(as_numbers, weights, "weights"))


def multiply(first: CircuitLike, *others: CircuitLike, restructure: bool = False) -> Circuit:
    """The product, over the union of the scopes, in O(|p||q|) (Theorem 3.1).

    The circuits must be compatible on the variables that they share. The product is decomposable, and it is
    deterministic or structured-decomposable if they are.
    """
    with as_restructuring(restructure):
        return products.multiply(as_circuit(first, "first"), *as_circuits(others, "others"))


def power(circuit: CircuitLike, alpha: float, *, restructure: bool = False) -> Circuit:
    """p^α on p's support, and 0 elsewhere.

    A deterministic circuit takes any α in O(|p|) and keeps its properties (Theorem 3.3); it must be non-negative
    unless α is whole. A structured-decomposable one takes a natural α in O(|p|^α) (Theorem 3.2).
    """
    with as_restructuring(restructure):
        return products.power(as_circuit(circuit, "circuit"), as_number(alpha, "alpha"))


def divide(p: CircuitLike, q: CircuitLike, *, restructure: bool = False) -> Circuit:
    """p/q on q's support, and 0 elsewhere (Theorem 3.4). They must be compatible, and q deterministic."""
    with as_restructuring(restructure):
        return products.divide(as_circuit(p, "p"), as_circuit(q, "q"))


def log(circuit: CircuitLike, *, restructure: bool = False) -> Circuit:
    """log p on p's support, and 0 elsewhere, in O(|p|) (Theorem 3.5).

    p must be deterministic and non-negative. The result has p's vtree, but is signed and not deterministic.
    """
    with as_restructuring(restructure):
        return logarithms.log(as_circuit(circuit, "circuit"))


def exp(circuit: CircuitLike, *, restructure: bool = False) -> Circuit:
    """exp p, as one fully factorised product (Proposition 3.1).

    p must be a sum of functions of one variable: any for a categorical variable, and linear for a real one.
    """
    with as_restructuring(restructure):
        return exponentials.exp(as_circuit(circuit, "circuit"))


def support(circuit: CircuitLike, *, restructure: bool = False) -> Circuit:
    """1 on a deterministic circuit's support, and 0 elsewhere (Definition A.1)."""
    with as_restructuring(restructure):
        return products.support(as_circuit(circuit, "circuit"))


def uniform(circuit: CircuitLike, value: float = 1.0) -> Circuit:
    """The constant `value` over a circuit's variables: deterministic, and compatible with everything.

    The uniform density of one real variable is `uniform_density`.
    """
    return sums.uniform(as_circuit(circuit, "circuit"), as_number(value, "value"))


def normalize(circuit: CircuitLike, *, restructure: bool = False) -> Circuit:
    """A decomposable circuit divided by its mass."""
    with as_restructuring(restructure):
        return marginals.normalize(as_circuit(circuit, "circuit"))


def marginalize(
    circuit: CircuitLike, out: Names | None = None, keep: Names | None = None, *, restructure: bool = False
) -> Circuit:
    """A decomposable circuit with the variables `out`, or all but `keep`, integrated out.

    The result keeps the vtree. It is deterministic only if the circuit is marginal-deterministic.
    """
    with as_restructuring(restructure):
        return marginals.marginalize(
            as_circuit(circuit, "circuit"), optional(as_names, out, "out"), optional(as_names, keep, "keep")
        )


def condition(
    circuit: CircuitLike, given: Condition | None = None, *, evidence: Path | None = None, restructure: bool = False
) -> Circuit:
    """The normalised conditional of a decomposable, non-negative circuit.

    An observed real variable leaves the scope, and its value stands for its cell if it has one. Determinism is kept,
    unless a sum splits that cell.
    """
    with as_restructuring(restructure):
        return conditioning.condition(as_circuit(circuit, "circuit"), as_condition(given, evidence))


def transform(circuit: CircuitLike, *maps: str, restructure: bool = False) -> Circuit:
    """The density p(g(v))·|g′(v)|, with the same graph, mass and properties (the flow paper's Theorem 1).

    Each map reads `V = affine scale=S shift=B` or `V = spline x=… y=… slopes=… lambdas=…`. A map of several
    variables, `V,V = affine matrix=…`, may only mix variables that share a joint leaf wherever they occur: any other is
    not τ-decomposable. A domain keeps what its map does not break.
    """
    with as_restructuring(restructure):
        parsed = (parse_map(as_text(text, "each of maps")) for text in maps)
        return transforms.transform(
            as_circuit(circuit, "circuit"), (transforms.Map(g.names, g.matrix, g.shift, g.knots) for g in parsed)
        )


def rename(circuit: CircuitLike, names: Mapping[str, str]) -> Circuit:
    """The same function with other names for some variables, all changed at once. `names` maps old to new."""
    changes = {old: as_text(new, f"names[{old!r}]") for old, new in as_mapping(names, "names").items()}
    return marginals.rename(as_circuit(circuit, "circuit"), changes)


def restructure(
    circuit: CircuitLike, like: CircuitLike | NamedVtree | None = None, deterministic: bool = False
) -> Circuit:
    """The same function on one vtree: compatible with `like`, a circuit or the path of a `.vtree` file, if that is given.

    With `deterministic` it is that too, which needs categorical variables. The size may be exponential; it is known
    beforehand, and one over the limits is refused at once.
    """
    if isinstance(like, str | os.PathLike):
        like = load_like(like)
    elif not isinstance(like, NamedVtree | None):
        like = as_circuit(like, "like")
    return restructuring.restructure(as_circuit(circuit, "circuit"), like, as_flag(deterministic, "deterministic"))
