"""The same function in another circuit: on another vtree, or deterministic. The cost may be exponential.

It is known before the work starts. Networks are compiled as each job needs; circuits are rebuilt only if the user asks.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace

from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.circuit.vtree import NamedVtree
from pcli.inference import pairs, structure
from pcli.inference.components import components
from pcli.inference.properties import verdict
from pcli.inference.requirements import Requirement, require, unmet, why_not_rebuilt
from pcli.inference.vtrees import follows, named_vtree
from pcli.inference.walk.pairing import Pairing
from pcli.leaves.variables import are_real, sizes
from pcli.networks import contraction, planning, reading
from pcli.networks.deferred import compiled, deferred, network_in
from pcli.networks.network import Network
from pcli.networks.planning import Plan
from pcli.operations.sums import add
from pcli.runtime.errors import NotTractable, OverLimit

FEW_STATES = 4096  # joint ones, up to which listing them all is the quickest way to a deterministic circuit
REFIT = (
    "Or refit one model on the other's vtree, which is close and not exact: "
    "`pcli sample B -n 100000 | pcli learn - --like A -o B2.h5`, or from B's own rows. "
    "Add --deterministic where B must be so, as in kld."
)

_allowed = ContextVar("restructuring", default=False)


@contextmanager
def restructuring(allowed: bool = True) -> Iterator[None]:
    """Inside the block, a circuit that lacks a property is rebuilt and not refused."""
    token = _allowed.set(allowed or _allowed.get())
    try:
        yield
    finally:
        _allowed.reset(token)


def is_restructuring() -> bool:
    return _allowed.get()


def restructure(circuit: Circuit, like: Circuit | NamedVtree | None, deterministic: bool) -> Circuit:
    """Structured-decomposable, compatible with `like`, and deterministic if that is asked."""
    if deterministic:
        circuit = _deterministic(circuit)
    is_structured = verdict(circuit, "structured_decomposable")
    if like is None or (isinstance(like, Circuit) and verdict(like, "omni_compatible")):
        return circuit if is_structured else _on_one_vtree([circuit])[0]
    if isinstance(like, Circuit) and like.is_network:  # aligned with the circuit, it might get another vtree
        like = named_vtree(like, "restructure --like")
    if not circuit.is_network and is_structured and _suits(circuit, like):
        return circuit
    try:
        return _on_vtree(circuit, named_vtree(like, "restructure --like") if isinstance(like, Circuit) else like)
    except OverLimit as error:
        raise OverLimit(
            f"{error} With --restructure, a query may find a third vtree that suits both. {REFIT}"
        ) from None


def _suits(circuit: Circuit, like: Circuit | NamedVtree) -> bool:
    return bool(structure.compatible(circuit, like)) if isinstance(like, Circuit) else follows(circuit, like)


def ensured(circuit: Circuit, requirement: Requirement, purpose: str, position: int = 0) -> Circuit:
    """`require`, but while restructuring is allowed a circuit that lacks a property is first rebuilt."""
    need = unmet(circuit, requirement, position) if is_restructuring() else None
    if need and not why_not_rebuilt(circuit, need.name):
        if need.name not in circuit.prepared:  # a query asks more than once, and knows its circuits by identity
            circuit.prepared[need.name] = restructure(circuit, None, need.name != "structured_decomposable")
        circuit = circuit.prepared[need.name]
    require(circuit, requirement, purpose, position)
    return circuit


def paired(p: Circuit, q: Circuit, purpose: str) -> tuple[Pairing, Circuit]:
    """Their pair walk, and p in the form in which it was walked. Powers of deterministic sides stay exact."""
    if p is not q and (p.is_network or q.is_network):
        p, q = _compiled_for_each_other(p, q)
    try:
        return pairs.pair(p, q, purpose), p
    except NotTractable:
        if not _may_rebuild(p, q):
            raise
    p, q = _compatible(p, q)
    return pairs.pair(p, q, purpose), p


def suited(p: Circuit, q: Circuit) -> tuple[Circuit, Circuit]:
    """The two in the forms in which `paired` would walk them, for a caller that does its own walk."""
    if p.is_network or q.is_network:
        p, q = _compiled_for_each_other(p, q)
    return _compatible(p, q) if _may_rebuild(p, q) and not structure.compatible(p, q) else (p, q)


def _may_rebuild(*circuits: Circuit) -> bool:
    return is_restructuring() and not any(why_not_rebuilt(circuit, "compatible") for circuit in circuits)


def plan_beside(network: Network, other: Circuit, what: str) -> Plan:
    """For a structured-decomposable circuit. The network's own vtree is kept if it serves."""
    with suppress(OverLimit):
        own = planning.by_itself(network, what)
        if verdict(other, "omni_compatible") or follows(other, own.vtree):
            return own
    return planning.on_vtree(network, named_vtree(other, what), what)


def _compiled_for_each_other(p: Circuit, q: Circuit) -> tuple[Circuit, Circuit]:
    network = network_in(p)
    if network is None:
        return _compiled_for_each_other(q, p)[::-1]
    if q.is_network:
        ours, theirs = _on_one_vtree([p, q])
        return ours, theirs
    if _may_rebuild(q) and not verdict(q, "omni_compatible"):
        return _compatible(p, q)
    if not verdict(q, "structured_decomposable"):
        return p, q
    what = f"compiling {p.source} on the vtree of {q.source}"
    try:
        return compiled(plan_beside(network, q, what), p.source, what), q
    except OverLimit as error:
        way_out = "" if why_not_rebuilt(q, "compatible") else " --restructure rebuilds both on a vtree that suits them."
        raise OverLimit(f"{error}{way_out}") from None


def _compatible(p: Circuit, q: Circuit) -> tuple[Circuit, Circuit]:
    """Both on a third vtree, or failing that one on the other's."""
    if p is q:
        (both,) = _on_one_vtree([p])
        return both, both
    try:
        ours, theirs = _on_one_vtree([p, q])
        return ours, theirs
    except OverLimit as error:
        if moved := _moved(p, to=q):
            return moved, q
        if moved := _moved(q, to=p):
            return p, moved
        raise OverLimit(f"{error} {REFIT}") from None


def _moved(circuit: Circuit, to: Circuit) -> Circuit | None:
    """On the other's vtree, if that has one of its own and the limits allow it."""
    if to.is_network or not verdict(to, "structured_decomposable"):
        return None
    with suppress(OverLimit):
        return _on_vtree(circuit, named_vtree(to, "restructuring"))
    return None


def _on_vtree(circuit: Circuit, vtree: NamedVtree) -> Circuit:
    what = f"putting {circuit.source} on that vtree"

    def planned(networks: Sequence[Network]) -> list[Plan]:
        first, *others = networks
        plan = planning.on_vtree(first, vtree, what)
        return [plan, *(planning.on_vtree(other, plan.vtree, what) for other in others)]

    return _rebuilt([circuit], planned, what)[0]


def _on_one_vtree(circuits: list[Circuit]) -> list[Circuit]:
    what = f"putting {' and '.join(circuit.source for circuit in circuits)} on one vtree"
    return _rebuilt(circuits, lambda networks: planning.together(networks, what), what)


def _rebuilt(circuits: list[Circuit], planned: Callable[[Sequence[Network]], list[Plan]], what: str) -> list[Circuit]:
    """All are planned, and held against the limits, before any is compiled."""
    sums = [_as_networks(circuit, what) for circuit in circuits]
    plans = planned([network for terms in sums for _, network in terms])
    planning.require_circuits(plans, what)
    results = []
    for circuit, terms in zip(circuits, sums):
        parts = [compiled(plans.pop(0), circuit.source) for _ in terms]
        weights = [weight for weight, _ in terms]
        whole = parts[0] if weights == [1.0] else add(*parts, weights=weights)
        known = whole.known | circuit.inherited("non_negative", "deterministic")
        results.append(replace(whole, known=known, source=circuit.source, provenance=circuit.provenance))
    return results


def _as_networks(circuit: Circuit, what: str) -> list[tuple[Real, Network]]:
    """With weights. The circuit is their sum."""
    if network := network_in(circuit):
        return [(Real.of(1.0), network)]
    _require_rebuilt(circuit, "compatible")
    if circuit.variables and (parts := components(circuit)):
        try:
            return [(weight, reading.network_of(part, what)) for weight, part in parts]
        except OverLimit:
            if _joint_states(circuit) > planning.SMALL:
                raise
    return [(Real.of(1.0), reading.listed(circuit, what))]


def _deterministic(circuit: Circuit) -> Circuit:
    """The hidden axes are summed out first, which ties together all the variables around them."""
    if verdict(circuit, "decomposable") and verdict(circuit, "deterministic"):
        return circuit
    _require_rebuilt(circuit, "deterministic")
    what = f"making {circuit.source} deterministic"
    network = None
    has_signs = circuit.graph.signed or circuit.leaves.signed
    if _joint_states(circuit) > FEW_STATES and not has_signs and verdict(circuit, "structured_decomposable"):
        try:
            network = contraction.without_hidden(reading.network_of(circuit, what), what)
        except OverLimit:
            if _joint_states(circuit) > planning.SMALL:
                raise
    result = deferred(network or reading.listed(circuit, what), circuit.source)
    result.known.update(circuit.inherited("non_negative"))
    return result


def _joint_states(circuit: Circuit) -> float:
    return math.inf if are_real(circuit.variables).any() else math.prod(map(float, sizes(circuit.variables)))


def _require_rebuilt(circuit: Circuit, name: str) -> None:
    if reason := why_not_rebuilt(circuit, name):
        raise NotTractable(f"{circuit.source} cannot be rebuilt exactly: {reason}.")
