"""Samples and most probable states."""

from collections.abc import Iterator

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.backends.devices import Device, find_device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.circuit.rewrite import lowered
from pcli.inference import descent
from pcli.inference.requirements import DISTRIBUTION, EXACT_MAP, require
from pcli.inference.signs import non_negative
from pcli.leaves.family import Visits
from pcli.leaves.variables import Variables, find
from pcli.logic.conditioning import Given, restrict
from pcli.operations.marginals import normalizer
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.parallel import in_order

BLOCK_CELLS = 1 << 18


def require_mixture(circuit: Circuit, purpose: str) -> None:
    """Choosing among a sum's terms needs every one of them to be non-negative, which a square's are not."""
    require(circuit, DISTRIBUTION, purpose)
    if not (terms := non_negative(circuit)):
        raise NotTractable(
            f"{purpose} needs a circuit without negative terms, and in {circuit.source} {terms.witness}. "
            "Its probabilities and moments are still exact."
        )
    normalizer(circuit)


def finite_logs(values: Signed) -> Array:
    """In a circuit of finite mass, a leaf without one is only ever multiplied by zero."""
    return np.where(values.log < np.inf, values.log, -np.inf)


def draws(p: Circuit, n: int, seed: int = 0, given: Given | None = None, device: str = "cpu") -> Iterator[Array]:
    """Blocks of rows. Each block has its own random numbers, so threads change nothing."""
    if min(n, seed) < 0:
        raise BadInput("the number of samples and the seed cannot be negative.")
    circuit, observed = restrict(p, given)
    require_mixture(circuit, "sample")
    logs = circuit.graph.evaluate(Signed(finite_logs(circuit.leaves.integrals), circuit.leaves.integrals.negative)).log
    step = max(256, BLOCK_CELLS // max(4, len(p.variables)))
    blocks = ((seed, start, min(step, n - start)) for start in range(0, n, step))
    where = find_device(device)
    drawn = in_order(
        _draw_block, (circuit, circuit.graph.on(where), where.put(logs[:, None]), where), blocks, where.on_host
    )
    return (_widened(rows, circuit, p.variables, observed) for rows in drawn)


def _draw_block(shared: tuple[Circuit, Graph, Array, Device], block: tuple[int, int, int]) -> Array:
    """The random numbers and the leaves' quantiles come from the host, so a device changes only where the descent runs."""
    (circuit, graph, logs, device), (seed, start, count) = shared, block
    rng, rows = np.random.default_rng([seed, start]), np.full((count, len(circuit.variables)), np.nan)
    reached = descent.descend(graph, logs, device.zeros((count,), np.int64), lambda size: device.put(rng.random(size)))
    walkers, leaves = map(device.get, reached)
    circuit.leaves.sample_gaps(rows, Visits(walkers, leaves), rng)
    return rows


def _widened(rows: Array, circuit: Circuit, variables: Variables, observed: dict[str, float]) -> Array:
    """Rows of a conditional, with the observed columns put back."""
    wide = np.empty((len(rows), len(variables)))
    wide[:, find(variables, circuit.names)], wide[:, find(variables, observed)] = rows, list(observed.values())
    return wide


def best_row(p: Circuit, given: Given | None, approximate: bool) -> Array:
    circuit, observed = restrict(p, given)
    require_mixture(circuit, "map")
    rows = Maximizer(circuit, approximate).fill(np.full((1, len(circuit.variables)), np.nan))
    return _widened(rows, circuit, p.variables, observed)


class Maximizer:
    """Fills gaps with their jointly most probable values."""

    def __init__(self, circuit: Circuit, approximate: bool) -> None:
        if not approximate:
            require(circuit, EXACT_MAP, "an exact map")
        self.circuit = lowered(circuit)

    def fill(self, rows: Array) -> Array:
        graph, leaves, rows = self.circuit.graph, self.circuit.leaves, rows.copy()
        logs = descent.maxima(graph, leaves.log_maxima(rows))
        leaves.maximize_gaps(rows, Visits(*descent.descend(graph, logs, np.arange(len(rows)), None)))
        return rows
