"""The inner loops of the pair walk, in numpy. They only compare and count, so their compiled twins give the same bits."""

import sys
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.devices import CPU
from pcli.backends.registry import START_UP_SECONDS, find_device

ALL = ~np.uint64(0)  # every bit
SECONDS_PER_EDGE = 3e-7  # of both circuits: what these loops take on Markov chains, of which the twins save half
FEW_EDGES = 5000  # below which the twins save under a millisecond, and are not worth reading from disk


class Layout(NamedTuple):
    """How to read masks, as `inference/walk/masks.py` lays them out.

    A mask is (width,) words of bits. A folded one goes on with (width,) numbers, which name the word in each slot.
    """

    width: int
    full: Array  # (words,): the bits of all cells
    guards: Array  # (words,): the bit above each field
    no_word: int  # what an empty slot names


class Terms(NamedTuple):
    """Runs of one circuit's units."""

    units: Array  # (edges,)
    first: Array  # (runs,), into `units`
    counts: Array  # (runs,)


class WalkLoops:
    def unite(self, layout: Layout, masks: Array, units: slice, offsets: Array, inputs: Array, counted: Array) -> None:
        """Fill in some sums' rows of the (units, words) masks, from those of their (edges,) inputs that are counted."""
        bits = _bits_below(layout, masks, units, offsets, inputs)
        if np.count_nonzero(counted) < len(counted):
            bits[~counted] = 0
        masks[units, : layout.width] = ragged.reduce(np.bitwise_or, bits, offsets, 0)

    def intersect(self, layout: Layout, masks: Array, units: slice, offsets: Array, inputs: Array) -> None:
        """The same for products."""
        bits = _bits_below(layout, masks, units, offsets, inputs)
        masks[units, : layout.width] = ragged.reduce(np.bitwise_and, bits, offsets, ALL)

    def meetings(self, layout: Layout, ours: Array, u: Array, theirs: Array, partners: Terms) -> tuple[Array, Array]:
        """Try each of the (runs,) units against its run of partners, by the two circuits' (units, words) masks.

        Returns the (pairs,) whose masks allow a common cell in every variable: the run, and the partner's position.
        """
        run = ragged.owners(partners.counts)
        position = ragged.ranges(partners.first, partners.counts)
        agree = _agreeing(layout, ours.take(u[run], axis=0), theirs.take(partners.units[position], axis=0))
        return run[agree], position[agree]

    def bisect(self, values: Array, first: Array, stop: Array, targets: Array) -> Array:
        """For each of the (runs,) of sorted (values,), the position after the last that is at most its target."""
        return ragged.search(values, first - 1, stop, targets) + 1

    def distinct(self, keys: Array) -> tuple[Array, Array]:
        """The sorted (distinct,) keys, and which of them each of the (keys,) is. None is negative."""
        examples, inverse = ragged.distinct(keys, stable=False)
        return keys[examples], inverse


def _bits_below(layout: Layout, masks: Array, units: slice, offsets: Array, inputs: Array) -> Array:
    """The (edges, width) bits of some units' inputs. Folded masks first settle which word each slot keeps."""
    below = masks.take(inputs, axis=0)
    if below.shape[1] == layout.width:
        return below
    words = below[:, layout.width :]
    kept = ragged.reduce(np.minimum, words, offsets, layout.no_word)
    masks[units, layout.width :] = kept
    return np.where(words == ragged.repeat(kept, ragged.lengths(offsets)), below[:, : layout.width], ALL)


def _agreeing(layout: Layout, a: Array, b: Array) -> Array:
    """The positions at which two (pairs, words) masks allow a common cell in every variable."""
    width, full, guards, no_word = layout
    # (width, pairs) arrays, since numpy is slow along a short last axis.
    carries = np.ascontiguousarray((a[:, :width] & b[:, :width]).T)
    if a.shape[1] > width:
        words = np.where(a[:, width:] == b[:, width:], a[:, width:].view(np.int64), no_word).T
    else:
        words = np.arange(width)[:, None]
    full = full.take(words)
    carries &= full
    carries += full
    lacking = ~carries
    lacking &= guards.take(words)
    return (np.bitwise_or.reduce(lacking, axis=0) == 0).nonzero()[0]


def loops_for(edges: int) -> WalkLoops:
    """For circuits of so many edges in all: the twins if they repay Numba's start-up, or if that has been paid."""
    started = "pcli.backends.compiled.jit" in sys.modules and edges >= FEW_EDGES
    if find_device(None, START_UP_SECONDS if started else edges * SECONDS_PER_EDGE) is CPU:
        return WalkLoops()
    from pcli.backends.compiled.walk import CompiledWalkLoops

    return CompiledWalkLoops()
