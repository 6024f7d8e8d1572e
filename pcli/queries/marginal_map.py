"""Marginal MAP: the likeliest states of some categorical variables, with all the others integrated out."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.listing import Listing
from pcli.inference.properties import EDGES_PER_EDGE, FREE_EDGES, verdict
from pcli.leaves.variables import Variables, find, listing
from pcli.logic.conditioning import Given, restrict
from pcli.networks.deferred import tables_in
from pcli.networks.planning import SMALL
from pcli.operations.marginals import marginalize, summed_first
from pcli.queries.evidence import conditional_mixture
from pcli.queries.sampling import maximized
from pcli.queries.search import Search
from pcli.runtime.errors import BadInput, OverLimit
from pcli.runtime.notes import note
from pcli.runtime.resources import budget

MAX_WORK = 20_000_000_000  # edges visited, at 3 to 7 ns each: a minute or two
APPROXIMATE_WORK = MAX_WORK // 20  # a few seconds
SEARCH_FIRST = (
    1 / 8
)  # of the work of listing all joint states: bounds prune little where those are about equally likely
REPORTS = 10  # lines in a log, on the way to the limit
SHOWN_DIGITS = 7


class Standing(NamedTuple):
    """Of a search."""

    work: int
    max_work: int
    best: Real  # the probability of the best assignment so far
    bound: Real  # no assignment has a higher one

    def __str__(self) -> str:
        return f"best probability {self.best.rounded(SHOWN_DIGITS)}, bound {self.bound.rounded(SHOWN_DIGITS)}"


Watch: TypeAlias = Callable[[Standing], None]


class SearchLog:
    """A `Watch` that gives a note for each tenth of the limit."""

    def __init__(self) -> None:
        self._reported = 0

    def __call__(self, standing: Standing) -> None:
        due = min(standing.work * REPORTS // standing.max_work, REPORTS)
        if self._reported < due < REPORTS:
            self._reported = due
            note(f"searching, at {due / REPORTS:.0%} of the limit: {standing}")


def asked_variables(variables: Variables, names: Sequence[str]) -> Variables:
    """The named ones in the order asked, once it is clear that a marginal map can be of them."""
    if not names:
        raise BadInput("a marginal map needs at least one variable.")
    asked = tuple(variables[at] for at in find(variables, names))
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise BadInput(f"a marginal map takes each variable once, and is asked for {listing(repeated)} twice.")
    real = [variable.name for variable in asked if variable.is_real]
    if real:
        raise BadInput(
            f"a marginal map is of categorical variables, and {listing(real)} {'are' if real[1:] else 'is'} real. "
            "`pcli marginals` gives means, and `pcli marginalize --keep V,V | pcli map --approximate` a likely value."
        )
    return asked


def marginal_map(
    p: Circuit, asked: Variables, given: Given | None, approximate: bool, max_work: int | None, watch: Watch
) -> Array:
    """The (1, asked) states. At a limit, `approximate` gives the best so far and a note, in place of a refusal."""
    names = [variable.name for variable in asked]
    if p.is_network:
        p, given = _narrowed(restrict(p, given)[0], names), None
    circuit, _, logs = conditional_mixture(p, given, "map")
    marginal = marginalize(circuit, keep=names) if len(names) < len(circuit.variables) else circuit
    marginal = marginal.over(asked)
    # The best states of the largest term are possible, and in a deterministic circuit they are the answer.
    first = maximized(marginal.graph, marginal.leaves, np.full((1, len(asked)), np.nan))
    if _is_plainly_deterministic(marginal):
        return first
    if max_work is None:
        max_work = APPROXIMATE_WORK if approximate else MAX_WORK
    search = Search(marginal, first[0].astype(np.int64))
    joint_states = Listing(marginal) if Listing.suits(marginal) else None

    def standing() -> Standing:
        best, bound = (Real(min(log - logs[-1], 0.0)) for log in (search.log_best, search.log_bound))
        return Standing(search.work, max_work, best, bound)

    try:
        while not search.is_done:
            if joint_states and SEARCH_FIRST * joint_states.work <= search.work <= max_work - joint_states.work:
                return joint_states.likeliest()[None].astype(float)
            if search.work >= max_work:
                raise OverLimit(
                    f"the search for the marginal map has reached the limit of {max_work:,} edges visited. "
                    "Raise it with --max-work."
                )
            search.step()
            watch(standing())
    except OverLimit as error:
        _stop(error, asked, search.best, standing(), approximate)
    return search.best[None].astype(float)


def _narrowed(p: Circuit, names: list[str]) -> Circuit:
    """If a network's other variables can be summed out first at little cost, there is nothing left to search."""
    if tables_in(p):
        with suppress(OverLimit), budget(SMALL):
            return summed_first(p, [at for at, name in enumerate(p.names) if name not in names])
    return p


def _is_plainly_deterministic(circuit: Circuit) -> bool:
    """The search is exact either way, so the check may cost only in proportion to the circuit."""
    with budget(FREE_EDGES + EDGES_PER_EDGE * len(circuit.graph.inputs)):
        return bool(verdict(circuit, "deterministic"))


def _stop(limit: OverLimit, asked: Variables, best: Array, standing: Standing, approximate: bool) -> None:
    """Say how far the search has come, whose `best` is (asked,) states."""
    odds = (
        f"has the probability {standing.best.rounded(SHOWN_DIGITS)}, "
        f"and the bound on any other is {standing.bound.rounded(SHOWN_DIGITS)}"
    )
    if approximate:
        note(f"{limit} This assignment {odds}")
        return
    states = ", ".join(f"{variable.name} = {variable.show(state)}" for variable, state in zip(asked, best))
    raise OverLimit(f"{limit} The best assignment so far, which --approximate prints, {odds}: {states}.") from None
