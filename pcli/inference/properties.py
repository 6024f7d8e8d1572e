"""A circuit's properties: looked up where an operation or a file has settled them, and else checked once."""

from collections.abc import Callable

from pcli.circuit.circuit import Circuit, Verdict
from pcli.inference import determinism, signs, structure
from pcli.runtime.errors import OverLimit, within_memory
from pcli.runtime.resources import budget, max_edges, max_memory

# What an unasked check may walk: so many edges in any case, and so many more for each that the circuit stores.
FREE_EDGES = 200_000  # 32 MB at most
EDGES_PER_EDGE = 8

CHECKS: dict[str, Callable[[Circuit], Verdict]] = {
    "smooth": structure.smooth,
    "decomposable": structure.decomposable,
    "structured_decomposable": structure.structured_decomposable,
    "omni_compatible": structure.omni_compatible,
    "deterministic": determinism.deterministic,
    "non_negative": signs.non_negative,
}


class Unsettled(Verdict):
    """Unknown only because the check met a limit."""

    __slots__ = ()


def verdict(circuit: Circuit, name: str) -> Verdict:
    """It never fails. A caller whose answer depends on it passes it to `stop_at_limit` before it refuses."""
    if name in circuit.known:
        return circuit.known[name]
    if (earlier := unsettled(circuit, name)) is not None:
        return earlier
    try:
        circuit.known[name] = within_memory(CHECKS[name])(circuit)
    except OverLimit as error:
        circuit.prepared[_attempt(name)] = found = Unsettled(None, str(error).rstrip("."))
        return found
    return circuit.known[name]


def unsettled(circuit: Circuit, name: str) -> Unsettled | None:
    """The limit that a check has met already, and would meet again."""
    found: Unsettled | None = circuit.prepared.get(_attempt(name))
    return found


def _attempt(name: str) -> str:
    """What a check that gave up is kept under, so that other limits give it another try."""
    return f"{name} within {max_edges()} edges and {max_memory()} bytes"


def stop_at_limit(found: Verdict | None, question: str) -> None:
    """A property that was too costly to check is a matter of limits, and says nothing of tractability."""
    if isinstance(found, Unsettled):
        raise OverLimit(f"{question}, and the check met a limit: {found.witness}.")


def affordable(circuit: Circuit) -> dict[str, Verdict]:
    """Every property, as far as work in proportion to the circuit settles it. That is for checks that nobody asked for."""
    graph = circuit.graph
    stored = len(graph.inputs) + sum(factor.size for groups in graph.dense.values() for factor in groups.factors)
    with budget(FREE_EDGES + EDGES_PER_EDGE * stored):
        return {name: verdict(circuit, name) for name in CHECKS}
