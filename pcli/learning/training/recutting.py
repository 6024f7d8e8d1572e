"""Devices cut a network into parts of different lengths. This gives the states of one cut the lengths of another."""

from collections import deque
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.training.parts import Part

State: TypeAlias = dict[str, Array]


def recut(states: Sequence[State], parts: Sequence[Part]) -> list[State]:
    """A state on the host for each of the fresh parts. Raises a ValueError if the states are of another network."""
    # Parts without parameters play no role, and releases have cut them differently.
    remaining = deque(state for state in states if state)
    try:
        result = [_taken(remaining, part) if part.state else {} for part in parts]
    except LookupError as error:
        raise ValueError("some parameters are missing") from error
    if remaining:
        raise ValueError("some parameters are left over")
    return result


def _taken(remaining: deque[State], part: Part) -> State:
    """As much of the next states as makes up the part's."""
    leading, parameters = next(iter(part.state.items()))
    axis = part.axis(leading)
    wanted = parameters.shape[axis]
    pieces = []
    while wanted:
        piece = remaining.popleft()
        if piece[leading].shape[axis] > wanted:
            halves = {name: np.split(array, [wanted], part.axis(name)) for name, array in piece.items()}
            piece = {name: head for name, (head, _) in halves.items()}
            remaining.appendleft({name: tail for name, (_, tail) in halves.items()})
        pieces.append(piece)
        wanted -= piece[leading].shape[axis]
    state = {name: _joined([piece[name] for piece in pieces], part.axis(name)) for name in pieces[0]}
    if any(state[name].shape != array.shape for name, array in part.state.items()):
        raise ValueError("some parameters have another shape")
    return state


def _joined(arrays: list[Array], axis: int) -> Array:
    """Contiguous, as the kernels need them. A lone array may have any shape, even one without axes."""
    return np.array(arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis), order="C")
