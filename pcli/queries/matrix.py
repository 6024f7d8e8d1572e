"""A query on every ordered pair of some circuits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, product
from typing import TypeAlias

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.digits import settled
from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.logic.evidence import one_for_all
from pcli.queries import information
from pcli.queries.cohorts import SharedWalks, SharingIntegrator, kin
from pcli.queries.measure import Options, of_which
from pcli.runtime.clusters import spread
from pcli.runtime.errors import BadInput, PcliError
from pcli.runtime.notes import once_each

QUERIES: dict[str, Callable[..., Real]] = {
    "kld": information.kld,
    "cross-entropy": information.cross_entropy,
    "renyi-divergence": information.renyi_divergence,
    "squared-hellinger": information.squared_hellinger,
    "chi-squared": information.chi_squared,
    "itakura-saito": information.itakura_saito,
    "cauchy-schwarz": information.cauchy_schwarz,
    "squared-loss": information.squared_loss,
}
Cell: TypeAlias = Real | PcliError
EDGES_AT_ONCE = (
    1 << 17
)  # and units, of the circuits in a task's pairs: enough for the work on a layer to outweigh its start


def matrix(query: str, circuits: Sequence[Circuit], alpha: float | None, options: Options) -> list[list[Cell]]:
    """A row for each P and a column for each Q, filled in parallel. A pair that is refused has its error as its cell."""
    needs_alpha = query == "renyi-divergence"
    if query not in QUERIES or needs_alpha != (alpha is not None):
        raise BadInput(
            f"the query is one of {', '.join(QUERIES)}, and only renyi-divergence takes alpha, which it needs."
        )
    function: Callable[..., Real] = QUERIES[query]
    if needs_alpha:
        function = partial(function, alpha=alpha)
    if options.given is not None:
        options = replace(options, given=one_for_all(options.given, circuits))
    size = len(circuits)
    with once_each():
        cells = list(chain.from_iterable(spread(_cells, (function, circuits, options), _tasks(circuits, options))))
        for cell, pair in zip(cells, product(circuits, circuits), strict=True):
            if isinstance(cell, Real):  # a note on digits must not stay behind on a worker
                settled(cell, query + of_which(pair))
    return [cells[row * size : (row + 1) * size] for row in range(size)]


def _tasks(circuits: Sequence[Circuit], options: Options) -> list[range]:
    """Runs of cells, row after row. Only pairs that can share a walk are worth keeping together."""
    walks_are_shared = options.estimate is None and options.given is None
    sharing = [walks_are_shared and kin(circuit) is not None for circuit in circuits]
    edges = [sum(circuit.graph.size) if shares else EDGES_AT_ONCE for circuit, shares in zip(circuits, sharing)]
    return [range(run.start, run.stop) for run in ragged.batches(np.add.outer(edges, edges).ravel(), EDGES_AT_ONCE)]


def _cells(shared: tuple[Callable[..., Real], Sequence[Circuit], Options], places: range) -> list[Cell]:
    function, circuits, options = shared
    pairs = [(circuits[place // len(circuits)], circuits[place % len(circuits)]) for place in places]
    if len(pairs) > 1:
        options = replace(options, integrator=partial(SharingIntegrator, SharedWalks(pairs)))
    return [_cell(function, p, q, options) for p, q in pairs]


def _cell(function: Callable[..., Real], p: Circuit, q: Circuit, options: Options) -> Cell:
    try:
        return function(p, q, options=options)
    except PcliError as refusal:
        return refusal.with_traceback(None)
