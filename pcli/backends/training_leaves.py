"""Training's inner loops on cells and leaves, as array code. See `training.py` for what all the loops have in common."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.devices import Device
from pcli.backends.loops import on_pieces

LOG_ZERO = -1e30  # finite, so that 0 × log 0 is 0 inside a matrix product
HIGHEST_LOG = 87.0  # e^±87 is about the range of float32
LOWEST_NORMAL_LOG = -1e20  # of a normal base, which is never exponentiated; far above LOG_ZERO
LEAST_DIVISOR = 1e-6  # 1 + bend·t is positive within a piece, but float32 may round it to 0
NEGLIGIBLE_SHARE = {np.float32: 1e-4, np.float64: 0.0}  # most leaves explain next to nothing of a row


class ColumnPieces(NamedTuple):
    """The flows of columns, in float64 on the host. A piece is y + slope·t / (1 + bend·t), where t = cell − x."""

    offsets: Array  # (variables + 1,), into the pieces; a column without a flow has none
    pieces: Array  # (5, pieces): where each starts, and its x, y, slope and bend

    def apply(self, columns: Array) -> tuple[Array, Array]:
        """(variables, rows) cells through their flows, and the logs of the flows' slopes there, which are 0 at a gap."""
        variables = np.flatnonzero(ragged.lengths(self.offsets))
        cells = columns[variables]
        starts, *formulas = self.pieces
        piece = ragged.search(starts, self.offsets[variables, None], self.offsets[variables + 1, None], cells)
        x, y, slope, bend = (column[piece] for column in formulas)
        t = cells - x
        divisor = 1 + bend * t
        mapped = columns.copy()
        mapped[variables] = y + slope * t / divisor
        log_slopes = np.zeros(columns.shape)
        log_slopes[variables] = np.where(np.isnan(cells), 0.0, np.log(slope / (divisor * divisor)))
        return mapped, log_slopes


class Columns(NamedTuple):
    """What is done to each column, in float64 on the host: its flow, and then (image − centre) / scale."""

    flows: ColumnPieces
    centre: Array  # (variables,)
    scale: Array  # (variables,)
    farthest: float  # from 0 that a standardised cell may lie


class Batch(NamedTuple):
    """Each array is (variables, rows)."""

    cells: Array  # as they were read, in float64 and with nan for a gap
    raw: Array  # the same after their columns' flows
    log_stretch: Array  # takes a log density of the cell to that of the standardised one; 0 for a gap
    standard: Array  # standardised, with 0 for a gap
    present: Array | None  # 0 for a gap, and else 1; it may be None if there are no gaps


class Block(NamedTuple):
    """Leaves of one family and shape, as many on each of some variables."""

    units: Array  # (variables, leaves)
    variables: Array  # (variables,)

    def read(self, columns: Array) -> Array:
        """From all the (variables, rows) to the block's (variables, 1, rows)."""
        return columns[self.variables][:, None]

    def without_gaps(self, array: Array, batch: Batch) -> Array:
        """The same (variables, leaves, rows) array, zeroed where the cell is a gap."""
        if batch.present is not None:
            array *= self.read(batch.present)
        return array


class Bells(NamedTuple):
    """Gaussians, whose log is peak − z² for z = slope·(cell − mean). Each array is (variables, leaves)."""

    mean: Array
    slope: Array
    peak: Array


class Steps(NamedTuple):
    """Even densities on [low, high), of cells as they were read. Each array is (variables, leaves)."""

    low: Array  # in float64
    high: Array  # in float64
    log_height: Array


class Curves(NamedTuple):
    """Flow leaves, whose log is offset + log g′ − g²/2, or offset + log g′ − 2·log(1 + g²/3) on the base t₃."""

    starts: Array  # (variables, leaves, pieces − 1): where each piece but the first starts
    formulas: (
        Array  # (variables, leaves, pieces, 4): x, y, slope and bend. Pieces 2k and 2k + 1 differ only in the bend
    )
    offset: Array  # (variables, leaves)
    is_normal: bool
    within: Array | None  # (2, variables, leaves) in float64: a leaf is 0 unless low ≤ raw cell < high


@dataclass(frozen=True)
class LeafLoops:
    """A gap has the log value 0, and counts for nothing."""

    device: Device
    dtype: Any

    def floats(self, array: Array) -> Array:
        """A copy of a host array of any shape, on the device and in the precision."""
        return self.device.put(np.array(array, self.dtype, order="C"))

    def read_units(self, units: Array, values: Array) -> Array:
        """Some (…) units' lines of a (units, rows) array, as (…, rows) on the host."""
        return values[units]

    def write_units(self, units: Array, lines: Array, values: Array) -> None:
        """The reverse, for leaves that the host evaluates."""
        values[units] = lines

    def batch(self, rows: Array, columns: Columns) -> tuple[Batch, Array]:
        """The batch of the host's (rows, variables) cells, and each of the (rows,) sums of its `log_stretch`.

        The sums are in float64, on the host.
        """
        cells = np.ascontiguousarray(rows.T)
        raw, log_slopes = columns.flows.apply(cells)
        present = ~np.isnan(raw)
        standard = np.where(present, (raw - columns.centre[:, None]) / columns.scale[:, None], 0.0)
        log_stretch = np.log(columns.scale)[:, None] * present - log_slopes
        batch = Batch(
            cells=cells,
            raw=raw,
            log_stretch=self.floats(log_stretch),
            standard=self.floats(standard.clip(-columns.farthest, columns.farthest)),
            present=None if present.all() else self.floats(present),
        )
        return batch, log_stretch.sum(axis=0)

    def categoricals_up(self, block: Block, logs: Array, batch: Batch, values: Array) -> Any:
        """`logs` is (variables, leaves, states), and a standardised cell is the number of its state."""
        states = self.floats(np.arange(logs.shape[2])[:, None])
        one_hot = block.without_gaps((block.read(batch.standard) == states).astype(self.dtype), batch)
        values[block.units] = logs @ one_hot
        return one_hot

    def categoricals_down(self, block: Block, logs: Array, batch: Batch, shares: Array, kept: Any) -> Array:
        """The (variables, leaves, states) sums of the shares of the rows in each state."""
        return shares[block.units] @ kept.swapaxes(1, 2)

    def gaussians_up(self, block: Block, bells: Bells, batch: Batch, values: Array) -> Any:
        z = block.read(batch.standard) - bells.mean[..., None]
        z *= bells.slope[..., None]
        logs = z * z
        np.subtract(bells.peak[..., None], logs, out=logs)
        values[block.units] = block.without_gaps(logs, batch)
        return z

    def gaussians_down(self, block: Block, bells: Bells, batch: Batch, shares: Array, kept: Any) -> Array:
        """The (3, variables, leaves) sums of the shares times 1, √2·z and 2·z²: the moments of the z-scores."""
        own = block.without_gaps(shares[block.units], batch)
        count = np.einsum("vkn->vk", own)
        own *= kept
        first = 2**0.5 * np.einsum("vkn->vk", own)
        second = 2 * np.einsum("vkn,vkn->vk", own, kept)
        return np.stack([count, first, second])

    def uniforms_up(self, block: Block, steps: Steps, batch: Batch, values: Array) -> None:
        """The log height plus the cell's `log_stretch`, or `LOG_ZERO` outside."""
        cells = block.read(batch.cells)
        outside = cells < steps.low[..., None]
        outside |= cells >= steps.high[..., None]
        logs = outside.astype(self.dtype)
        logs *= LOG_ZERO
        logs += steps.log_height[..., None]
        logs += block.read(batch.log_stretch)
        values[block.units] = block.without_gaps(logs, batch)

    def splines_up(self, block: Block, curves: Curves, batch: Batch, values: Array) -> Any:
        """A point that is too far out for float32 is very unlikely, not impossible: the logs are kept in bounds."""
        cells = block.read(batch.standard)
        piece = (cells >= curves.starts[..., :1]).view(np.uint8)
        for at in range(1, curves.starts.shape[2]):  # counting beats searching: it needs no gathers
            piece += (cells >= curves.starts[..., at, None]).view(np.uint8)
        firsts = np.arange(block.units.size) * curves.formulas.shape[2]
        index = piece + firsts.reshape(*block.units.shape, 1)
        y, slope = on_pieces(cells, curves.formulas.reshape(-1, 4).T, index)
        y *= y
        if curves.is_normal:
            logs = np.log(slope, out=slope)
            logs -= 0.5 * y
        else:
            y *= 1 / 3
            y += 1
            y *= y
            slope /= y
            logs = np.log(slope, out=slope)
        np.fmax(logs, LOWEST_NORMAL_LOG if curves.is_normal else -HIGHEST_LOG, out=logs)
        np.fmin(logs, HIGHEST_LOG, out=logs)
        logs += curves.offset[..., None]
        if curves.within is not None:
            raw = block.read(batch.raw)
            low, high = curves.within[..., None]
            logs[(raw < low) | (raw >= high)] = LOG_ZERO
        values[block.units] = block.without_gaps(logs, batch)
        return piece

    def splines_down(self, block: Block, curves: Curves, batch: Batch, shares: Array, kept: Any) -> Array:
        """(variables, leaves, pieces, 5): the gradient by each piece's x, y, log slope and bend, and its share.

        Shares up to `NEGLIGIBLE_SHARE` are left out.
        """
        own = block.without_gaps(shares[block.units], batch)
        _, leaves_per_variable, rows = own.shape
        # All that follows has one entry for each leaf and row that matter to each other.
        at = np.flatnonzero(own > NEGLIGIBLE_SHARE[self.dtype])
        share = own.ravel()[at]
        leaf = at // rows
        variable = leaf // leaves_per_variable
        piece = leaf * curves.formulas.shape[2] + kept.ravel()[at]
        formulas = curves.formulas.reshape(-1, 4)
        x, y, slope, bend = (column.take(piece) for column in formulas.swapaxes(0, 1))
        t = block.read(batch.standard).ravel()[at - (leaf - variable) * rows] - x
        shrink = 1 / np.maximum(1 + bend * t, LEAST_DIVISOR)
        u = t * shrink
        y += slope * u
        # The log value is log base(g) + log slope + 2·log shrink.
        by_y = share * (-y if curves.is_normal else -4 * y / (3 + y * y))
        by_u = by_y * slope
        by_x = (2 * share * bend - by_u * shrink) * shrink
        by_slope = by_u * u + share
        by_bend = -(by_u * u + 2 * share) * u
        sums = [np.bincount(piece, terms, len(formulas)) for terms in (by_x, by_y, by_slope, by_bend, share)]
        return np.stack(sums, axis=1).astype(self.dtype).reshape(*block.units.shape, -1, 5)
