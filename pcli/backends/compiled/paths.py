"""A deterministic circuit's active paths, 64 rows to a word, in one call for a block of rows."""

import math
from typing import NamedTuple

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import borrowing_kernel, inline
from pcli.backends.plan import WORD_ROWS, Wiring


class _Users(NamedTuple):
    offsets: Array  # (nodes + 1,)
    units: Array  # (edges,)
    logs: Array  # (edges,)


class Tracer:
    """A `Trace`."""

    def __init__(self, wiring: Wiring) -> None:
        size = len(wiring.is_product) + len(wiring.state_variable)
        wiring, is_skipped = _without_detours(wiring, size)
        self._wiring = wiring
        self._inputs = _grouped(wiring.users, size, wiring.inputs)
        # An edge matters on the way down if it has a weight, or if the path goes on below it.
        goes_on = np.zeros(size, bool)
        goes_on[wiring.users[(wiring.logs != 0) | (wiring.inputs < len(wiring.is_product))]] = True
        goes_on[wiring.outer] = True
        kept = goes_on[wiring.inputs] | (wiring.logs != 0)
        self._users = _Users(*_grouped(wiring.inputs[kept], size, wiring.users[kept], wiring.logs[kept]))
        self._is_inner = ~is_skipped[: len(wiring.is_product)]
        self._is_inner[wiring.outer] = False

    def __call__(self, columns: Array, bits: Array) -> Array:
        wiring = self._wiring
        units = len(wiring.is_product)
        words = bits.shape[1]
        _states(columns, wiring.state_variable, wiring.state_value, bits[units:])
        offsets, inputs = self._inputs
        _supports(offsets, inputs, wiring.is_product, self._is_inner, bits)
        logs = np.zeros((words, WORD_ROWS))
        is_reached = np.zeros(len(bits), bool)
        _paths(self._users, units - 1, bits, is_reached, np.zeros((2, words), np.uint64), logs)
        bits[wiring.outer[~is_reached[wiring.outer]]] = 0
        return logs.ravel()


def _without_detours(wiring: Wiring, size: int) -> tuple[Wiring, Array]:
    """Edges lead past each unit that has one input, and take up its weight. The (size,) flags say which those are."""
    is_skipped = np.bincount(wiring.users, minlength=size) == 1
    is_skipped[len(wiring.is_product) - 1] = False  # the output
    only = is_skipped[wiring.users]
    target, logs = np.arange(size), np.zeros(size)
    target[wiring.users[only]] = wiring.inputs[only]
    logs[wiring.users[only]] = wiring.logs[only]
    while is_skipped[target].any():  # each round doubles the length of a jump
        logs += logs[target]
        target = target[target]
    inputs = wiring.inputs[~only]
    direct = wiring._replace(users=wiring.users[~only], inputs=target[inputs], logs=wiring.logs[~only] + logs[inputs])
    return direct, is_skipped


def _grouped(groups: Array, size: int, *fields: Array) -> tuple[Array, ...]:
    """(edges,) fields in the order of their (edges,) groups, after the (size + 1,) offsets of those."""
    order = np.argsort(groups, kind="stable")
    return ragged.offsets_of(np.bincount(groups, minlength=size)), *(field[order] for field in fields)


@borrowing_kernel
def _states(columns: Array, variables: Array, values: Array, bits: Array) -> None:
    """Into (states, words): the rows that have each."""
    for state in range(len(bits)):
        value = values[state]
        for word in range(bits.shape[1]):
            found = np.uint64(0)
            for bit in range(WORD_ROWS):
                found |= np.uint64(columns[variables[state], WORD_ROWS * word + bit] == value) << np.uint64(bit)
            bits[state, word] = found


@borrowing_kernel
def _supports(offsets: Array, inputs: Array, is_product: Array, is_inner: Array, bits: Array) -> None:
    """Up: a product has the rows that all its inputs have, and a sum those that any has."""
    words = bits.shape[1]
    for unit in range(len(is_product)):
        if not is_inner[unit]:
            continue
        start, stop = offsets[unit], offsets[unit + 1]
        if start == stop:
            bits[unit] = ~np.uint64(0) if is_product[unit] else np.uint64(0)
            continue
        a, b = inputs[start], inputs[stop - 1]
        if is_product[unit]:
            for word in range(words):
                bits[unit, word] = bits[a, word] & bits[b, word]
            for edge in range(start + 1, stop - 1):
                a = inputs[edge]
                for word in range(words):
                    bits[unit, word] &= bits[a, word]
        else:
            for word in range(words):
                bits[unit, word] = bits[a, word] | bits[b, word]
            for edge in range(start + 1, stop - 1):
                a = inputs[edge]
                for word in range(words):
                    bits[unit, word] |= bits[a, word]


@borrowing_kernel
def _paths(users: _Users, root: int, bits: Array, is_reached: Array, room: Array, logs: Array) -> None:
    """Down: a node keeps the rows that a user has too, and each row adds up the logs of the weights that it passes.

    The bits of a node mean nothing unless its flag in the (nodes,) `is_reached` is set. `room` is (2, words) of zeros.
    """
    words = bits.shape[1]
    is_reached[root] = True
    for word in range(words):
        _add(-math.inf, word, ~bits[root, word], logs)
    for step in range(1, len(bits)):
        node = root - step if step <= root else step  # the states come last
        anywhere = np.uint64(0)
        for edge in range(users.offsets[node], users.offsets[node + 1]):
            user = users.units[edge]
            if not is_reached[user]:
                continue
            for word in range(words):
                taken = bits[user, word] & bits[node, word]
                room[0, word] |= taken
                anywhere |= taken
            if users.logs[edge] and anywhere:
                count = np.uint64(0)
                for word in range(words):  # this lists the words with rows, where a branch would be guessed wrongly
                    room[1, count] = word
                    count += np.uint64(bits[user, word] & bits[node, word] != 0)
                for at in range(count):
                    _add(users.logs[edge], room[1, at], bits[user, room[1, at]] & bits[node, room[1, at]], logs)
        if anywhere:
            is_reached[node] = True
            for word in range(words):
                bits[node, word] = room[0, word]
                room[0, word] = 0


@inline
def _add(log: float, word: int, rows: np.uint64, logs: Array) -> None:
    """To those rows of a word whose bits are set, in (words, WORD_ROWS)."""
    for bit in range(WORD_ROWS):
        logs[word, bit] += log if rows >> np.uint64(bit) & np.uint64(1) else 0.0
