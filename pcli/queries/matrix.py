"""A query on every ordered pair of some circuits."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import TypeAlias

from pcli.arrays.digits import settled
from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.queries import information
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


def matrix(query: str, circuits: Sequence[Circuit], alpha: float | None, options: Options) -> list[list[Cell]]:
    """A row for each P and a column for each Q, filled in parallel. A pair that is refused has its error as its cell."""
    needs_alpha = query == "renyi-divergence"
    if query not in QUERIES or needs_alpha != (alpha is not None):
        raise BadInput(
            f"the query is one of {', '.join(QUERIES)}, and only renyi-divergence takes alpha, which it needs."
        )
    function: Callable[..., Real] = partial(QUERIES[query], options=options)
    if needs_alpha:
        function = partial(function, alpha=alpha)
    size = len(circuits)
    with once_each():
        cells = list(spread(_cell, (function, circuits), product(range(size), range(size))))
        for cell, pair in zip(cells, product(circuits, circuits), strict=True):
            if isinstance(cell, Real):  # a note on digits must not stay behind on a worker
                settled(cell, query + of_which(pair))
    return [cells[row * size : (row + 1) * size] for row in range(size)]


def _cell(shared: tuple[Callable[[Circuit, Circuit], Real], Sequence[Circuit]], place: tuple[int, int]) -> Cell:
    function, circuits = shared
    row, column = place
    try:
        return function(circuits[row], circuits[column])
    except PcliError as refusal:
        return refusal.with_traceback(None)
