"""Training's inner loops, each the size of a layer. Those here are array code, which a device may replace one by one.

`values` is (units, rows) and holds logarithms of a monotone circuit. A loop *up* fills in its units' values, and returns
what its twin needs again, in any form. The loop *down* uses that up. It reads its units' `shares`, also (units, rows),
hands them to their inputs, and returns new statistics, summed over the rows. A share is ∂ log p / ∂ log value.

A layer's units are consecutive from `first`. Arrays are contiguous, on the device and in the precision, unless they say
otherwise, and indices are int64. No loop may depend on which thread runs it, nor change what another block reads.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.backends.training_gaussians import GaussianLoops
from pcli.backends.training_leaves import LeafLoops
from pcli.backends.training_splines import SplineLoops
from pcli.backends.training_updates import TINY, Updates

# Float32 numbers near underflow are a hundred times slower to multiply, and terms this small change nothing.
LOWEST_SHIFT = -50.0
LOWEST_SHARE = 1e-12  # likewise


class Inputs(NamedTuple):
    """Some units whose values a layer gathers, and to which it hands shares back."""

    units: Array  # (parents, inputs)
    adds: bool  # the units may repeat or have other parents, and start at 0. Otherwise their shares are overwritten
    plan: Any = None  # whatever `Training.inputs` has prepared for adding


class Training(LeafLoops, GaussianLoops, SplineLoops, Updates):
    row_multiple = 1  # the loops take only multiples of this many rows
    block_values = 1 << 25  # of all units in a block of rows: 128 MiB for each thread

    @property
    def part_units(self) -> int:
        """Twice as many edges or products make a layer, and half as many leaves a block."""
        return self.device.part_units

    @property
    def block_rows(self) -> int:
        """The most rows in a pass."""
        return self.device.block_rows

    def empty(self, units: int, rows: int) -> Array:
        """(units, rows), for the values and then the shares."""
        return np.empty((units, rows), self.dtype)

    def inputs(self, units: Array, adds: bool) -> Inputs:
        """From the host's (parents, inputs) units."""
        plan = _scatter(units.ravel()) if adds else None
        return Inputs(np.array(units, np.int64, order="C"), adds, plan)

    def start_shares(self, summed: Array, of_output: Array, shares: Array) -> None:
        """Before the way down: 0 for the (some,) summed units, and the host's (rows,) shares for the output."""
        shares[summed] = 0
        shares[-1] = of_output

    def products_up(self, inputs: Inputs, first: int, values: Array) -> None:
        """Add up the inputs' logarithms."""
        values[first : first + len(inputs.units)] = values[inputs.units].sum(axis=1)

    def products_down(self, inputs: Inputs, first: int, shares: Array) -> None:
        """Every input gets the product's whole share."""
        _hand(inputs, shares[first : first + len(inputs.units), None], shares)

    def sums_up(self, log_weights: Array, inputs: Inputs, first: int, values: Array) -> Any:
        """`log_weights` is (sums, inputs). A term counts as at least e^`LOWEST_SHIFT` of the largest."""
        terms, shift = _shifted(values[inputs.units] + log_weights[:, :, None], LOWEST_SHIFT)
        sums = terms.sum(axis=1, keepdims=True)
        values[first : first + len(sums)] = (np.log(sums) + shift)[:, 0]
        terms /= sums
        return terms

    def sums_down(self, inputs: Inputs, first: int, shares: Array, kept: Any) -> Array:
        """Every input gets its term's fraction of the share, if that is above `LOWEST_SHARE`. Gives (sums, inputs)."""
        kept *= shares[first : first + len(kept), None]
        kept *= kept > LOWEST_SHARE
        _hand(inputs, kept, shares)
        return kept.sum(axis=2)

    def hidden_up(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, values: Array) -> Any:
        """A hidden tree's layer: Σ W[o, i]·left[i]·right[i] for each group, with (groups, O, I) weights."""
        left, right = sides
        products = values[left.units]
        products += values[right.units]
        products, shift = _shifted(products, LOWEST_SHIFT)
        return products, _store_logs(weights @ products, shift, first, values)

    def hidden_down(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, shares: Array, kept: Any) -> Array:
        """Gives the (groups, O, I) expected counts."""
        products, sums = kept
        ratio = _ratio(sums, first, shares)
        counts = ratio @ products.swapaxes(1, 2)
        counts *= weights
        products *= weights.swapaxes(1, 2) @ ratio
        for side in sides:
            _hand(side, products, shares)
        return counts

    def tucker_up(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, values: Array) -> Any:
        """A Tucker layer: Σ W[o, i·J + j]·left[i]·right[j] for each group, with (groups, O, I·J) weights."""
        (a, left_shift), (b, right_shift) = (_shifted(values[side.units], LOWEST_SHIFT / 2) for side in sides)
        return a, b, _store_logs(weights @ _outer(a, b), left_shift + right_shift, first, values)

    def tucker_down(self, weights: Array, sides: tuple[Inputs, Inputs], first: int, shares: Array, kept: Any) -> Array:
        """Gives the (groups, O, I·J) expected counts."""
        a, b, sums = kept
        groups, left, rows = a.shape
        ratio = _ratio(sums, first, shares)
        products = _outer(a, b)  # made again, since keeping them all would push everything else out of the cache
        counts = ratio @ products.swapaxes(1, 2)
        counts *= weights
        products *= weights.swapaxes(1, 2) @ ratio
        # BLAS adds up an axis faster than numpy does.
        of_a = np.ones_like(b[0, :, 0]) @ products.reshape(groups, left, -1, rows)
        of_b = np.ones_like(a[0, :, 0]) @ products.reshape(groups, left, -1)
        _hand(sides[0], of_a, shares)
        _hand(sides[1], of_b.reshape(b.shape), shares)
        return counts


def training_on(device: Device, dtype: Any = np.float32) -> Training:
    """The loops for a device. Its own are for float32, and the array code serves the host in float64."""
    if not device.on_host:
        from pcli.backends.cuda.training import CudaTraining

        return CudaTraining(device, dtype)
    if dtype == np.float32 and device.name == "numba":
        from pcli.backends.compiled.training import CompiledTraining

        return CompiledTraining(device, dtype)
    return Training(device, dtype)


def _scatter(units: Array) -> Callable[[Array, Array], None]:
    """What adds (edges, rows) amounts to a (units, rows) array, at these (edges,) units, which may repeat."""
    from scipy.sparse import csr_array

    targets, target_of_edge = np.unique(units, return_inverse=True)
    edges = np.arange(len(units))
    matrix = csr_array((np.ones(len(units), np.float32), (target_of_edge, edges)), (len(targets), len(units)))
    return partial(_add_through, targets, matrix)


def _add_through(targets: Array, matrix: Any, into: Array, amounts: Array) -> None:
    """`matrix` is (targets, edges). A closure would do, but could not be sent to a worker."""
    into[targets] += matrix @ amounts


def _hand(inputs: Inputs, amounts: Array, shares: Array) -> None:
    """The amounts broadcast to (parents, inputs, rows)."""
    if inputs.adds:
        rows = shares.shape[1]
        inputs.plan(shares, np.broadcast_to(amounts, (*inputs.units.shape, rows)).reshape(-1, rows))
    else:
        shares[inputs.units] = amounts


def _shifted(logs: Array, lowest: float) -> tuple[Array, Array]:
    """Exponentiate (sums, inputs, rows) logarithms in place, less their (sums, 1, rows) maximum, which comes too."""
    shift = logs.max(axis=1, keepdims=True)
    logs -= shift
    logs.clip(lowest, 0, out=logs)
    return np.exp(logs, out=logs), shift


def _own(sums: Array, first: int, array: Array) -> Array:
    """A dense layer's part of a (units, rows) array, as a view in the shape of its (groups, O, rows) sums."""
    return array[first : first + sums.shape[0] * sums.shape[1]].reshape(sums.shape)


def _store_logs(sums: Array, shift: Array, first: int, values: Array) -> Array:
    """Returns the (groups, O, rows) sums, which it has raised above 0."""
    sums += TINY
    logs = np.log(sums, out=_own(sums, first, values))
    logs += shift
    return sums


def _ratio(sums: Array, first: int, shares: Array) -> Array:
    """Each of the (groups, O, rows) sums is overwritten with its share over itself."""
    ratio = np.divide(_own(sums, first, shares), sums, out=sums)
    ratio += LOWEST_SHARE
    return ratio


def _outer(a: Array, b: Array) -> Array:
    """(groups, I·J, rows). Copying one side out gives numpy long runs, which takes half the time of broadcasting both."""
    groups, left, rows = a.shape
    right = b.shape[1]
    repeated = np.arange(left * right) // right  # `repeat` would hold the interpreter's lock
    products = a.take(repeated, axis=1).reshape(groups, left, -1)
    products *= b.reshape(groups, 1, -1)
    return products.reshape(groups, -1, rows)
