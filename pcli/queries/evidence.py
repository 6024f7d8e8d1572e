"""Conditioning for queries that are passes themselves, and so would spend most of their time on a pair walk."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import SUM
from pcli.inference.logs import unit_values
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.inference.signs import non_negative
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.variables import sizes
from pcli.logic.conditioning import MAX_LOG, Given, event_of, restrict
from pcli.logic.observations import Observed, observe_cells
from pcli.operations.marginals import normalizer
from pcli.operations.sums import STRUCTURAL
from pcli.runtime.errors import NotTractable


class Conditional(NamedTuple):
    circuit: Circuit  # not normalised, and without the observed variables
    observed: Observed
    logs: Array  # (units,): of their integrals


def conditional_mixture(p: Circuit, given: Given | None, purpose: str) -> Conditional:
    """A distribution without negative terms given a condition, for the price of one pass up where that can be."""
    require(p, DISTRIBUTION, purpose)
    circuit, observed = _restricted(p, given)
    require_terms(circuit, purpose)
    integrals = circuit.leaves.integrals
    logs = unit_values(circuit.graph, integrals.finite()).log
    if logs[-1] < -MAX_LOG or not (integrals.log < np.inf).all():
        # These say what is wrong, unless the infinite leaves are multiplied by zero.
        normalizer(restrict(p, given, to_the_float=False)[0])
    require_digits(circuit, logs)
    return Conditional(circuit, observed, logs)


def _restricted(p: Circuit, given: Given | None) -> tuple[Circuit, Observed]:
    """A condition that only rules states out leaves the graph as it is."""
    if given is None:
        return p, {}
    event, observed = event_of(given, p)
    if event.is_network or not _is_one_term_on_states(event):
        return restrict(p, given, to_the_float=False)
    section = observe_cells(p, observed)
    conditional = _with_allowed_states(section, event.over(section.variables).leaves.batch(CategoricalLeaves))
    return replace(conditional, source=f"{p.source} given the condition"), observed


def _is_one_term_on_states(event: Circuit) -> bool:
    graph = event.graph
    is_one_term = not graph.dense and (graph.fan_in()[graph.kinds == SUM] == 1).all() and graph.weights.nonzero.all()
    return bool(is_one_term) and not any(variable.is_real for variable in event.variables)


def _with_allowed_states(circuit: Circuit, factors: CategoricalLeaves) -> Circuit:
    """With 0 at the states where one of the factors is."""
    offsets = ragged.offsets_of(sizes(circuit.variables))
    _, states = ragged.select(offsets, factors.variable)
    ruled_out = np.zeros(offsets[-1], bool)
    ruled_out[states[~factors.entries.nonzero]] = True
    leaves = circuit.leaves.batch(CategoricalLeaves)
    _, states = ragged.select(offsets, leaves.variable)
    entries = Signed(np.where(ruled_out[states], -np.inf, leaves.entries.log), leaves.entries.negative)
    known = circuit.inherited(*STRUCTURAL, "deterministic", "non_negative")
    return replace(circuit, leaves=circuit.leaves.with_batch(leaves.with_entries(entries)), known=known)


def require_terms(circuit: Circuit, purpose: str) -> None:
    """Shares, choices and bounds need every term to be non-negative, which a square's are not."""
    terms = non_negative(circuit)
    if not terms:
        raise NotTractable(
            f"{purpose} needs a circuit without negative terms, and in {circuit.source} {terms.witness}. "
            "Its probabilities and moments are still exact."
        )


def require_digits(circuit: Circuit, logs: Array) -> None:
    """Refuse (units, …) logs that are too large for their differences to have digits."""
    largest = max(logs.max(), -logs[circuit.root].min(), circuit.graph.weights.log.max(initial=0))
    if largest > MAX_LOG:
        raise NotTractable(
            f"{circuit.source} has values whose logarithms reach {largest:.3g} in size, so their ratios would keep "
            "fewer than eight digits."
        )
