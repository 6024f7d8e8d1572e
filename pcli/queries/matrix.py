"""A query on every ordered pair of some circuits."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Unpack

from pcli.arrays.number import Real
from pcli.circuit.circuit import Circuit
from pcli.queries import information
from pcli.queries.measure import Options
from pcli.runtime.clusters import spread
from pcli.runtime.errors import BadInput, PcliError

QUERIES = (
    "kld",
    "cross-entropy",
    "renyi-divergence",
    "squared-hellinger",
    "chi-squared",
    "itakura-saito",
    "cauchy-schwarz",
    "squared-loss",
)
Cell = Real | PcliError


def matrix(
    query: str, circuits: Sequence[Circuit], alpha: float | None = None, **options: Unpack[Options]
) -> list[list[Cell]]:
    """A row for each P and a column for each Q, filled in parallel. A pair that is refused has its error as its cell."""
    name = query.replace("_", "-")
    if name not in QUERIES or (alpha is None) == (name == "renyi-divergence"):
        raise BadInput(
            f"the query is one of {', '.join(QUERIES)}, and only renyi-divergence takes alpha, which it needs."
        )
    function = partial(
        getattr(information, name.replace("-", "_")), **options, **({} if alpha is None else {"alpha": alpha})
    )
    places = range(len(circuits))
    cells = list(spread(_cell, (function, circuits), ((i, j) for i in places for j in places)))
    return [cells[i * len(circuits) : (i + 1) * len(circuits)] for i in places]


def _cell(shared: tuple[Callable[[Circuit, Circuit], Real], Sequence[Circuit]], place: tuple[int, int]) -> Cell:
    function, circuits = shared
    try:
        return function(circuits[place[0]], circuits[place[1]])
    except PcliError as refusal:
        return refusal.with_traceback(None)
