"""Samples and most probable states: one pass up, and one down that chooses a term for each row."""

from __future__ import annotations  # or naming np.random would load it

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.backends.registry import find_device
from pcli.circuit.circuit import Circuit
from pcli.circuit.graph import Graph
from pcli.inference.choices import choose_terms, chooser_on
from pcli.inference.logs import unit_values
from pcli.inference.properties import stop_at_limit, verdict
from pcli.inference.requirements import DISTRIBUTION, EXACT_MAP, require
from pcli.inference.semirings import Maxima
from pcli.leaves.joint.family import JointLeaves
from pcli.leaves.leaves import Leaves
from pcli.leaves.recorded import as_recorded, domains_of, on_whole_cells
from pcli.leaves.variables import Variables, find
from pcli.logic.conditioning import Given, restrict
from pcli.operations.marginals import normalizer
from pcli.operations.restructuring import ensured
from pcli.queries.evidence import require_terms
from pcli.runtime.errors import BadInput, NotTractable
from pcli.runtime.parallel import in_order

# A block's size decides which random numbers its rows get, so changing any of these changes every seed's samples.
BLOCK_CELLS = 1 << 18  # 2 MiB
MIN_BLOCK_ROWS = 256  # enough to hide Python's cost for each layer
MAX_BLOCK_ROWS = 1 << 16  # so that a narrow table still has blocks for several threads


def require_mixture(circuit: Circuit, purpose: str) -> None:
    """A distribution that is a mixture of its terms, so that one can be chosen."""
    require(circuit, DISTRIBUTION, purpose)
    require_terms(circuit, purpose)
    normalizer(circuit)


def filling_leaves(circuit: Circuit, continuous: bool) -> Leaves:
    """The leaves that fill gaps with recorded values, or if `continuous` with any."""
    leaves = as_recorded(circuit.leaves, circuit.variables, continuous)
    if leaves is not circuit.leaves and not unit_values(circuit.graph, leaves.integrals.finite()).nonzero[-1]:
        raise NotTractable(
            f"{circuit.source} has no mass within its variables' bounds, so no row could be recorded. "
            "`pcli info` shows the bounds, and --continuous goes beyond them."
        )
    return leaves


def require_exact_map(circuit: Circuit, on_cells: bool) -> None:
    """A row of cells has the mass of all the terms that reach into it, so only one of them may."""
    require(circuit, EXACT_MAP, "an exact map")
    _require_modes(circuit, on_cells)
    widened = on_whole_cells(circuit.leaves, circuit.variables) if on_cells else circuit.leaves
    if widened is circuit.leaves:
        return
    found = verdict(replace(circuit, leaves=widened, known=circuit.inherited("decomposable")), "deterministic")
    stop_at_limit(found, f"an exact map depends on whether {circuit.source} is deterministic on recorded values")
    if not found:
        raise NotTractable(
            f"an exact map needs a circuit that is deterministic on recorded values, and {circuit.source} cuts through "
            f"their cells. With whole cells, {found.witness}. --approximate takes any circuit, and "
            "`pcli map --continuous` gives the density's own mode."
        )


def _require_modes(circuit: Circuit, on_cells: bool) -> None:
    """A joint leaf knows its base's peak, from which splines and rounding can move the best row away."""
    leaves = circuit.leaves
    if leaves.batch(JointLeaves).has_splines().any():
        raise NotTractable(
            f"an exact map needs the modes of the leaves, and {circuit.source} has joint leaves with splines, whose "
            "modes have no closed form. --approximate takes any circuit."
        )
    rounded = leaves.joint_variables.intersection(domains_of(circuit.variables))
    if on_cells and rounded:
        raise NotTractable(
            f"an exact map needs the masses of the cells of {circuit.names[min(rounded)]}, which a joint leaf of "
            f"{circuit.source} does not give. --approximate rounds the mode, and `pcli map --continuous` gives it as it is."
        )


def draws(
    p: Circuit, n: int, seed: int = 0, given: Given | None = None, device: str | None = None, continuous: bool = True
) -> Iterator[Array]:
    """Blocks of (rows, variables). Each block has its own random numbers, so threads change nothing.

    Unless `continuous`, they are drawn within the bounds and rounded to recorded values.
    """
    if min(n, seed) < 0:
        raise BadInput("the number of samples and the seed cannot be negative.")
    circuit, observed = restrict(p, given)
    require_mixture(circuit, "sample")
    sampler = _Sampler(circuit, filling_leaves(circuit, continuous), seed, find_device(device))
    step = int(np.clip(BLOCK_CELLS // max(1, len(p.variables)), MIN_BLOCK_ROWS, MAX_BLOCK_ROWS))
    blocks = (range(start, min(start + step, n)) for start in range(0, n, step))
    drawn = in_order(_Sampler.draw, sampler, blocks, sampler.device.on_host)
    return (_widened(rows, circuit, p.variables, observed) for rows in drawn)


class _Sampler:
    """The random numbers and the leaves' quantiles come from the host, so a device changes only where terms are chosen."""

    def __init__(self, circuit: Circuit, leaves: Leaves, seed: int, device: Device) -> None:
        self.circuit = circuit
        self.leaves = leaves
        self.seed = seed
        self.device = device
        masses = unit_values(circuit.graph, leaves.integrals.finite())
        self.logs = masses.log[:, None]  # (units, 1): all rows read the one column
        self.chooser = chooser_on(device, circuit.graph, masses.log)

    def draw(self, block: range) -> Array:
        """The (rows, variables) samples with these numbers."""
        rng = np.random.default_rng([self.seed, block.start])
        columns = np.zeros(len(block), np.int64)
        visits = choose_terms(self.circuit.graph, self.logs, columns, rng.random, self.chooser)
        rows = np.full((len(block), len(self.circuit.variables)), np.nan)
        self.leaves.sample_gaps(rows, visits, rng)
        return rows


def _widened(rows: Array, circuit: Circuit, variables: Variables, observed: dict[str, float]) -> Array:
    """The (rows, variables) for rows of a conditional, with the observed columns put back."""
    wide = np.empty((len(rows), len(variables)))
    wide[:, find(variables, circuit.names)] = rows
    wide[:, find(variables, observed)] = list(observed.values())
    return wide


def best_row(p: Circuit, given: Given | None, approximate: bool, continuous: bool) -> Array:
    """The most probable row of recorded values, or if `continuous` the density's mode, as (1, variables)."""
    circuit, observed = restrict(p, given)
    require_mixture(circuit, "map")
    if not approximate:
        circuit = ensured(circuit, EXACT_MAP, "an exact map")
        require_exact_map(circuit, on_cells=not continuous)
    row = maximized(circuit.graph, filling_leaves(circuit, continuous), np.full((1, len(circuit.variables)), np.nan))
    return _widened(row, circuit, p.variables, observed)


def maximized(graph: Graph, leaves: Leaves, rows: Array) -> Array:
    """(rows, variables) with their gaps filled from the largest term. In a deterministic circuit that is the MAP."""
    logs = Maxima().of(graph, leaves.log_maxima(rows))
    visits = choose_terms(graph, logs, np.arange(len(rows)), None)
    filled = rows.copy()
    leaves.maximize_gaps(filled, visits)
    return filled
