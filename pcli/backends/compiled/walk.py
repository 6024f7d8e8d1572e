"""The pair walk's inner loops as kernels. They give what those of `backends/walk.py` give, bit for bit."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import kernel
from pcli.backends.walk import ALL, Layout, Terms, WalkLoops

NONE = np.uint64(0)  # no bit
NO_KEY = -1  # in a hash table
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for Knuth's multiplicative hash
ALL_COUNT = np.zeros(0, bool)  # in place of the flags of a product's inputs


class CompiledWalkLoops(WalkLoops):
    def unite(self, layout: Layout, masks: Array, units: slice, offsets: Array, inputs: Array, counted: Array) -> None:
        _combine(masks, layout.width, layout.no_word, units.start, _indices(offsets), _indices(inputs), True, counted)

    def intersect(self, layout: Layout, masks: Array, units: slice, offsets: Array, inputs: Array) -> None:
        _combine(
            masks, layout.width, layout.no_word, units.start, _indices(offsets), _indices(inputs), False, ALL_COUNT
        )

    def meetings(self, layout: Layout, ours: Array, u: Array, theirs: Array, partners: Terms) -> tuple[Array, Array]:
        runs, positions = np.empty((2, partners.counts.sum()), np.int64)
        found = _meet(layout, ours, _indices(u), theirs, Terms(*map(_indices, partners)), runs, positions)
        return runs[:found], positions[:found]

    def bisect(self, values: Array, first: Array, stop: Array, targets: Array) -> Array:
        positions = np.empty(len(first), np.int64)
        _bisect(values, first, stop, targets, positions)
        return positions

    def distinct(self, keys: Array) -> tuple[Array, Array]:
        """A hash table finds them, so that only the distinct ones are sorted."""
        bits = (2 * len(keys)).bit_length()  # the table is less than half full
        found = np.empty_like(keys)
        inverse = np.empty_like(keys)
        found = found[: _number(keys, np.full(1 << bits, NO_KEY), np.uint64(64 - bits), found, inverse)]
        order = found.argsort()
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return found[order], ranks[inverse]


def _indices(array: Array) -> Array:
    """In the one type for which the kernels are compiled."""
    return np.ascontiguousarray(array, np.int64)


@kernel
def _combine(
    masks: Array, width: int, no_word: int, first: int, offsets: Array, inputs: Array, is_sum: bool, counted: Array
) -> None:
    """The masks of the sums, or the products, from `first` on."""
    folded = masks.shape[1] > width
    for row in range(len(offsets) - 1):
        unit = first + row
        for slot in range(width):
            kept = np.uint64(no_word)
            if folded:
                for edge in range(offsets[row], offsets[row + 1]):
                    kept = min(kept, masks[inputs[edge], width + slot])
                masks[unit, width + slot] = kept
            united = NONE
            common = ALL
            for edge in range(offsets[row], offsets[row + 1]):
                holds_another = folded and masks[inputs[edge], width + slot] != kept
                bits = ALL if holds_another else masks[inputs[edge], slot]
                common &= bits
                if is_sum and counted[edge]:
                    united |= bits
            masks[unit, slot] = united if is_sum else common


@kernel
def _meet(layout: Layout, ours: Array, u: Array, theirs: Array, partners: Terms, runs: Array, positions: Array) -> int:
    """Fills the start of the (candidates,) `runs` and `positions`, and returns how far."""
    width, full, guards, no_word = layout
    units, first, counts = partners
    folded = ours.shape[1] > width
    found = 0
    for run in range(len(u)):
        a = u[run]
        for position in range(first[run], first[run] + counts[run]):
            b = units[position]
            conflicts = NONE
            for slot in range(width):
                word = slot
                if folded:
                    named = ours[a, width + slot]
                    word = np.int64(named) if named == theirs[b, width + slot] else no_word  # type: ignore[assignment]
                carries = (ours[a, slot] & theirs[b, slot] & full[word]) + full[word]
                conflicts |= ~carries & guards[word]
            # Writing every candidate, and moving on only from those that agree, leaves no branch to mispredict.
            runs[found] = run
            positions[found] = position
            found += conflicts == NONE
    return found


@kernel
def _bisect(values: Array, first: Array, stop: Array, targets: Array, positions: Array) -> None:
    for run in range(len(first)):
        low = first[run]
        high = stop[run]
        while low < high:
            middle = (low + high) >> 1
            if values[middle] <= targets[run]:
                low = middle + 1
            else:
                high = middle
        positions[run] = low


@kernel
def _number(keys: Array, table: Array, shift: np.uint64, found: Array, inverse: Array) -> int:
    """Lists the distinct (keys,) in `found` as they come, and returns how many they are. `table` holds their numbers."""
    count = 0
    for position in range(len(keys)):
        key = keys[position]
        place = np.int64(np.uint64(key) * GOLDEN >> shift)
        while table[place] != NO_KEY and found[table[place]] != key:
            place = (place + 1) & (len(table) - 1)
        if table[place] == NO_KEY:
            table[place] = count
            found[count] = key
            count += 1
        inverse[position] = table[place]
    return count
