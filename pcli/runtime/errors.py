"""The ways a request can fail, each with its exit status."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

OUT_OF_MEMORY = "the memory ran out before its limit was reached. Set a lower --max-memory to find out sooner."


class PcliError(Exception):
    """A failure whose message is written for the user."""

    status = 1


class BadInput(PcliError, ValueError):
    """A malformed file or argument, or a failed read or write."""


class NotTractable(PcliError):
    """The request is intractable or undefined for these circuits."""

    status = 3


class OverLimit(PcliError):
    """The request would need more edges or memory than the limits allow."""

    status = 4


def within_memory(function: Callable[P, T]) -> Callable[P, T]:
    """The function, with `OverLimit` in place of a `MemoryError`."""

    @wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except MemoryError:
            pass  # raised from here, the new error would keep the old one's frames, and the arrays in them
        raise OverLimit(OUT_OF_MEMORY)

    return guarded
