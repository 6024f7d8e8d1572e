"""Real numbers as a sign and a log magnitude, so that nothing overflows or underflows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array

P = ParamSpec("P")
R = TypeVar("R")


def quiet(function: Callable[P, R]) -> Callable[P, R]:
    """Silence numpy inside a function to which log 0 and overflow to infinity are ordinary values."""

    @wraps(function)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return wrapper


@dataclass(frozen=True, eq=False)
class Signed:
    """An array of numbers, of any shape. Zero has `log = -inf`, and an undefined number `log = nan`.

    Operators, indexing and shapes work as they do for numpy's arrays.
    """

    log: Array  # of the magnitude
    negative: Array  # in the same shape

    @staticmethod
    @quiet
    def of(values: Any) -> Signed:
        values = values.astype(float) if hasattr(values, "astype") else np.asarray(values, float)
        return Signed(np.log(np.abs(values)), values < 0)

    @staticmethod
    def exp(log: Any) -> Signed:
        return Signed(np.asarray(log, float), np.zeros(np.shape(log), bool))

    @staticmethod
    def ones(count: int) -> Signed:
        return Signed.exp(np.zeros(count))

    @staticmethod
    def join(parts: Sequence[Signed]) -> Signed:
        return Signed(np.concatenate([p.log for p in parts]), np.concatenate([p.negative for p in parts]))

    def __len__(self) -> int:
        return len(self.log)

    def __getitem__(self, index: Any) -> Signed:
        return Signed(self.log[index], self.negative[index])

    def __setitem__(self, index: Any, other: Signed) -> None:
        self.log[index] = other.log
        self.negative[index] = other.negative

    def __mul__(self, other: Signed) -> Signed:
        return Signed(self.log + other.log, self.negative ^ other.negative)

    @quiet
    def __pow__(self, alpha: float) -> Signed:
        """The power on the support. Only an odd power keeps the sign."""
        return Signed(np.where(self.nonzero, self.log * alpha, -np.inf), self.negative & (alpha % 2 == 1))

    def reshape(self, *shape: int) -> Signed:
        return Signed(self.log.reshape(shape), self.negative.reshape(shape))

    def log_on_support(self) -> Array:
        """The log magnitudes in the same shape, with 0 where a number is 0."""
        return np.where(self.nonzero, self.log, 0.0)

    def finite(self) -> Signed:
        """With 0 for what is infinite or undefined, in the same shape.

        In a circuit of finite mass, a leaf without one is only ever multiplied by zero.
        """
        return Signed(np.where(self.log < np.inf, self.log, -np.inf), self.negative)

    @property
    def nonzero(self) -> Array:
        return self.log != -np.inf

    @quiet
    def values(self) -> Array:
        """As plain numbers, in the same shape. Adding 0 turns −0 into 0."""
        return np.where(self.negative, -1.0, 1.0) * np.exp(self.log) + 0.0

    @quiet
    def sum_rows(self, offsets: Array) -> Signed:
        """From (values, …) to (rows, …): the sum of each row of a ragged array."""
        top = ragged.reduce(np.maximum, self.log, offsets, -np.inf)
        shift = np.where(np.isfinite(top), top, 0.0)
        terms = np.exp(self.log - ragged.repeat(shift, ragged.lengths(offsets)))
        if self.negative.any():
            terms = np.where(self.negative, -terms, terms)
        total = ragged.reduce(np.add, terms, offsets, 0.0)
        return Signed(np.log(np.abs(total)) + shift, total < 0)

    def sum(self) -> Signed:
        return self.sum_rows(np.array([0, len(self)]))[0]
