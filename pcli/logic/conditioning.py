"""Conditioning on a formula, on values by name, or on a logical circuit."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from pcli.arrays.arithmetic import require_sign
from pcli.circuit.circuit import YES, Circuit
from pcli.inference import structure
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.leaves.variables import find, listing, union
from pcli.logic import assignments, events, formulas, recorded
from pcli.logic.evidence import Evidence, Given, one_for_all
from pcli.logic.observations import Observed, observe, observe_cells, within
from pcli.logic.syntax import Compound, Formula
from pcli.networks.deferred import deferred, network_in
from pcli.networks.planning import SMALL
from pcli.operations.marginals import mass, normalize
from pcli.operations.products import product, restricted_power
from pcli.operations.restructuring import is_restructuring
from pcli.runtime.errors import BadInput, NotTractable, OverLimit
from pcli.runtime.notes import note
from pcli.runtime.resources import budget

__all__ = [
    "MAX_LOG",
    "Given",
    "condition",
    "conditionals",
    "event_of",
    "observe",
    "require_function_of",
    "restrict",
    "too_unlikely",
]

MAX_LOG = 1e8  # a logarithm of this size has eight digits left after the point
STRAY_MASS = 1e-6  # a share of the mass below the precision that results promise


def too_unlikely(evidence: str, circuit: Circuit, log: float) -> NotTractable:
    return NotTractable(
        f"{evidence} lies so far out in {circuit.source}, at a log-probability of {log:.3g}, that what follows from it "
        "would keep fewer than eight digits."
    )


def condition(circuit: Circuit, given: Given | None) -> Circuit:
    """The normalised conditional, without the real variables that are observed."""
    restricted, _ = restrict(circuit, given)
    if not circuit.is_network and _binds_more(restricted, circuit):  # it would suit fewer circuits than this one does
        with suppress(OverLimit), budget(SMALL):
            restricted, _ = restrict(circuit, given, any_vtree=True)
    return normalize(restricted)


def _binds_more(conditional: Circuit, circuit: Circuit) -> bool:
    """Whether a compiled formula has mixed over some variables that the circuit leaves free to be regrouped."""
    conditional = conditional.over(circuit.variables)
    kept = conditional.scopes.of(conditional.root)
    bound = {kept, *structure.mixtures(circuit, kept)}
    return any(scope.bit_count() > 1 and scope not in bound for scope in structure.mixtures(conditional))


def conditionals(circuits: Sequence[Circuit], given: Given) -> list[Circuit]:
    """`condition` for integrals, with each circuit reading it by its own domains. One that stands twice stays one."""
    given = one_for_all(given, circuits)
    results = {circuit: circuit for circuit in circuits}  # each gives way to its conditional in turn
    for circuit in results:
        others = [result for other, result in results.items() if other is not circuit]
        restricted, _ = restrict(circuit, given, to_the_float=False, beside=others)
        results[circuit] = normalize(restricted)
    if len(results) > 1:
        _note_other_readings(list(results), given)
    return [results[circuit] for circuit in circuits]


def _note_other_readings(circuits: list[Circuit], given: Given) -> None:
    ours, *others = (_real_intervals(circuit, given) for circuit in circuits)
    names = [name for name in ours if any(theirs.get(name) != ours[name] for theirs in others)]
    if names:
        note(f"the circuits have different cells for {listing(names)}, and each reads the condition by its own")


def _real_intervals(circuit: Circuit, given: Given) -> dict[str, set[tuple[float, float] | None]]:
    """The intervals that a condition stands for, by name. An observed value without a cell stands for None."""
    event, observed = event_of(given, circuit)
    intervals: dict[str, set[tuple[float, float] | None]] = defaultdict(set)
    reals = events.real_leaves(event)
    for at, low, high in zip(reals.variable, reals.low, reals.high):
        intervals[event.variables[at].name].add((low, high))
    for at, value in zip(find(circuit.variables, observed), observed.values()):
        variable = circuit.variables[at]
        intervals[variable.name].add(recorded.cell(variable.domain, value))
    return intervals


def restrict(
    circuit: Circuit,
    given: Given | None,
    to_the_float: bool = True,
    beside: Sequence[Circuit] = (),
    any_vtree: bool = False,
) -> tuple[Circuit, Observed]:
    """The conditional before it is normalised, and the observed values.

    `to_the_float` is for values at points. Integrals go without, since it gives a bound the mass of one float's width.
    The conditional is to be multiplied with the circuits `beside`, and stays compatible with them if it can.
    With `any_vtree` it stays so with all that the circuit is compatible with, if it can.
    """
    if given is None:
        return circuit, {}
    require(circuit, DISTRIBUTION, "conditioning")
    event, observed = event_of(given, circuit, any_vtree=any_vtree)
    section = observe_cells(circuit, observed)
    restricted = product(section, event, "conditioning")
    if any(not _suit(restricted, other) and _suit(section, other) for other in beside):
        any_vtree = True
        event, _ = event_of(given, circuit, any_vtree=True)
        restricted = product(section, event, "conditioning")
    require_sign(mass(restricted), f"the probability of the condition under {circuit.source}")
    log_mass = mass(restricted).log
    if log_mass == -math.inf:
        raise NotTractable(f"the condition has probability 0 under {circuit.source}, so there is no conditional.")
    if log_mass < -MAX_LOG:
        raise too_unlikely("the condition", circuit, log_mass)
    source = f"{circuit.source} given the condition"
    if network := network_in(restricted):
        conditional = deferred(network, source)
        conditional.prepared.update(restricted.prepared)
        return conditional, observed
    if to_the_float and len(events.real_leaves(event)):
        exact, _ = event_of(given, circuit, to_the_float=True, any_vtree=any_vtree)
        if not _same_bounds(event, exact):
            restricted = product(section, exact, "conditioning")
    if to_the_float:
        restricted = _with_true_bounds(restricted, event)
    known = restricted.known | {"non_negative": YES}
    return replace(restricted, known=known, source=source), observed


def _suit(p: Circuit, q: Circuit) -> bool:
    """Whether their product is within reach as they are. A network is compiled to suit the other."""
    return p.is_network or q.is_network or is_restructuring() or bool(structure.compatible(p, q))


def _with_true_bounds(circuit: Circuit, event: Circuit) -> Circuit:
    """A conditional without the bounds that its event has driven it past, as `refund < 0` does."""
    variables = list(circuit.variables)
    reals = events.real_leaves(event)
    for own, at in enumerate(find(circuit.variables, event.names)):
        domain = variables[at].domain
        start, stop = domain.extent
        asks_beyond = (reals.variable == own) & ((reals.high <= start) | (reals.low >= stop))
        if asks_beyond.any() and mass(within(circuit, {at: domain.extent})).log < mass(circuit).log - STRAY_MASS:
            variables[at] = variables[at]._replace(domain=recorded.unbounded(domain))
    return replace(circuit, variables=tuple(variables))


def event_of(
    given: Given, circuit: Circuit, to_the_float: bool = False, any_vtree: bool = False
) -> tuple[Circuit, Observed]:
    """The circuit that is 1 where a condition holds, and apart from it the real variables that it observes."""
    parts: list[Formula] = []
    further = given.given if isinstance(given, Evidence) else given
    if isinstance(given, Evidence):
        parts += given.parts(circuit)
    values: dict[int, float] = {}
    if isinstance(further, str):
        formula, values = formulas.parse(further, circuit.variables, observing=True)
        parts.append(formula)
    elif isinstance(further, Mapping):
        formula, values = assignments.as_formula(further, circuit.variables)
        parts.append(formula)
    event = events.indicator(Compound("and", tuple(parts)), circuit, values, to_the_float, any_vtree)
    if isinstance(further, Circuit):
        require_function_of(circuit, further)
        support = restricted_power(further, 0, "a condition that is a circuit")
        # A state that only the condition has must not reach the conditional.
        support = support.over(tuple(circuit.variables[at] for at in find(circuit.variables, support.names)))
        event = product(support, event, "conditioning") if parts else support
    return event, {circuit.variables[variable].name: value for variable, value in values.items()}


def require_function_of(p: Circuit, f: Circuit) -> None:
    """Refuse an f with a variable that p lacks, or that is of another kind there."""
    strangers = sorted(set(f.names) - set(p.names))
    if strangers:
        raise BadInput(
            f"{f.source} depends on {listing(strangers)}, which {p.source} lacks. `pcli rename` changes names."
        )
    union(p.variables, f.variables)


def _same_bounds(a: Circuit, b: Circuit) -> bool:
    ours = events.real_leaves(a)
    theirs = events.real_leaves(b)
    return np.array_equal(ours.low, theirs.low) and np.array_equal(ours.high, theirs.high)
