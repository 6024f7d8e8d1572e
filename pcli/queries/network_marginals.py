"""The marginals of a network come from its tables, which are far smaller and quicker than its circuit's units."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.logic.conditioning import Given, event_of
from pcli.networks import contraction
from pcli.networks.deferred import tables_in
from pcli.networks.network import Network
from pcli.queries.marginals import TRUSTED, Marginals


def network_given(p: Circuit, given: Given | None) -> Network | None:
    """p's network times the condition's, if both have one."""
    network = tables_in(p)
    if network is None or given is None:
        return network
    event = tables_in(event_of(given, p)[0])
    return None if event is None else network * event


def from_tables(inference: contraction.Marginals, rows: Array) -> tuple[Array, Marginals]:
    """The (rows,) log masses at (rows, variables), and the marginals given each."""
    masses, logs = inference(rows)
    tiny: dict[tuple[int, int, int], float] = {}
    for variable, own in enumerate(logs):
        for row, state in zip(*np.nonzero((own < np.log(TRUSTED)) & (own > -np.inf))):
            tiny[int(row), variable, int(state)] = float(own[row, state])
    return masses, Marginals(list(map(np.exp, logs)), tiny)
