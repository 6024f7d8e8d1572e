"""Joint leaves of one form, as the rows of one matrix."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.bounded import Bounded, rounding
from pcli.arrays.ragged import Array, Index
from pcli.arrays.signed import Signed, quiet
from pcli.leaves.real.splines import EVEN_SPLIT, Knots, Splines
from pcli.runtime.errors import NotTractable
from pcli.runtime.resources import require_memory

LOG_SCALE, NEGATIVE, FIRST_END = range(3)  # columns of `numbers`
IDENTITY = Splines.stack(
    np.array([[[0.0, 0.0, 1.0, EVEN_SPLIT]]])
)  # for a variable without a spline, among those with one
CLOSED_FORM = 100  # roundings: an interval's mass is a difference of two CDFs, or a sum over nodes
COPIES = 6  # of a stack's numbers, about as many as a product of its leaves makes


def inexact(what: str, way_out: str = "") -> NotTractable:
    way_out = way_out or "--estimate N gives a query's value by sampling."
    return NotTractable(f"{what} has no closed form. {way_out} Circuits without joint leaves have no such limit.")


def several_intervals() -> NotTractable:
    way_out = "Keep to an interval on one of them and observe the others. `pcli prob --estimate N` takes any formula."
    return inexact("the mass of intervals on two variables of one joint leaf", way_out)


@dataclass(frozen=True, eq=False)
class Form:
    """What the leaves of a stack share."""

    scope: Array  # (d,) variables, in the order of the leaves' axes
    freedom: float = math.inf  # of a Student-t base; infinite for the normal one
    splines: Splines | None = None  # one for each variable
    quadratics: int = 0  # how many a derived leaf holds; 0 for a density
    refusal: str = ""  # of `Outlines`: why no more is known of them

    @cached_property
    def key(self) -> tuple[object, ...]:
        """Equal for equal forms."""
        splines = self.splines
        parts = () if splines is None else (splines.offsets, splines.knots, splines.left_slopes)
        return (
            tuple(self.scope.tolist()),
            self.freedom,
            self.quadratics,
            self.refusal,
            *(part.tobytes() for part in parts),
        )

    @property
    def width(self) -> int:
        """How many numbers a leaf has."""
        d = len(self.scope)
        body = self.quadratics * (1 + 2 * d + d * d) if self.quadratics else d + d * d
        return FIRST_END + 2 * d + body

    @cached_property
    def bends(self) -> Array:
        """(d,): which variables have a spline other than the identity."""
        if self.splines is None:
            return np.zeros(len(self.scope), bool)
        x, y, slope, _ = Knots.of(self.splines.knots[self.splines.offsets[:-1]])
        return (self.splines.sizes > 1) | self.splines.is_kinked | (x != y) | (slope != 1)

    @cached_property
    def single_splines(self) -> list[Splines | None]:
        """Each variable's own, as a batch that keeps what it works out."""
        return [self.on(axis).splines for axis in np.arange(len(self.scope))[:, None]]

    def axes_of(self, variables: Array) -> Array:
        """Where some (chosen,) variables of the scope stand in it."""
        return (variables[:, None] == self.scope).argmax(axis=1)

    def on(self, axes: Array) -> Form:
        """With only the variables on some (chosen,) axes."""
        splines = self.splines.take(axes) if self.splines and self.bends[axes].any() else None
        return replace(self, scope=self.scope[axes], splines=splines)


class Frame(NamedTuple):
    """A leaf's factor, and the box [low, high) outside which it is zero."""

    scale: Signed  # (leaves,)
    low: Array  # (leaves, d)
    high: Array  # (leaves, d)

    @staticmethod
    def whole(count: int, d: int) -> Frame:
        return Frame(Signed.ones(count), np.full((count, d), -np.inf), np.full((count, d), np.inf))

    def packed(self) -> Array:
        """(leaves, 2 + 2d)"""
        return np.c_[self.scale.log, self.scale.negative, self.low, self.high]

    def times(self, other: Frame) -> Frame:
        return Frame(self.scale * other.scale, np.maximum(self.low, other.low), np.minimum(self.high, other.high))

    def scaled(self, logs: Array) -> Frame:
        """By (leaves,) logs."""
        return self._replace(scale=self.scale * Signed.exp(logs))

    def on(self, axes: Array) -> Frame:
        """With only some (chosen,) axes."""
        return Frame(self.scale, self.low[:, axes], self.high[:, axes])

    def widened(self, axes: Array, d: int) -> Frame:
        """With its own axes at these places among d."""
        wide = Frame.whole(len(self.scale), d)
        wide.low[:, axes] = self.low
        wide.high[:, axes] = self.high
        return wide._replace(scale=self.scale)

    @property
    def nonzero(self) -> Array:
        """(leaves,)"""
        return self.scale.nonzero & (self.low < self.high).all(axis=1)

    @property
    def cut(self) -> Array:
        """(leaves, d): where a leaf that is not zero has less than the whole line."""
        return (np.isfinite(self.low) | np.isfinite(self.high)) & self.nonzero[:, None]

    def holds(self, x: Array) -> Array:
        """(leaves, rows): whether the box holds the cells that (d, rows) has. A leaf that is zero holds none."""
        inside = self.nonzero[:, None].repeat(x.shape[1], axis=1)
        for axis in np.flatnonzero(self.cut.any(axis=0)):
            inside &= ~((x[axis] < self.low[:, axis, None]) | (x[axis] >= self.high[:, axis, None]))
        return inside


@dataclass(frozen=True, eq=False)
class Stack(ABC):
    """A row of `numbers` is a leaf's `Frame` and then its body, which a subclass reads."""

    form: Form
    numbers: Array  # (leaves, the form's width)

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def d(self) -> int:
        return len(self.form.scope)

    @cached_property
    def frame(self) -> Frame:
        scale = Signed(self.numbers[:, LOG_SCALE].copy(), self.numbers[:, NEGATIVE] != 0)
        low, high = np.split(self.numbers[:, FIRST_END : FIRST_END + 2 * self.d], 2, axis=1)
        return Frame(scale, low, high)

    @property
    def body(self) -> Array:
        """(leaves, the rest of the width)"""
        return self.numbers[:, FIRST_END + 2 * self.d :]

    def framed(self, frame: Frame) -> Self:
        return replace(self, numbers=np.c_[frame.packed(), self.body])

    def take(self, leaves: Index) -> Self:
        if not isinstance(leaves, slice):
            require_memory(float(COPIES * len(leaves) * self.numbers[:1].nbytes), "the joint leaves")
        return replace(self, numbers=self.numbers[leaves])

    @abstractmethod
    def at(self, x: Array) -> Signed:
        """The (leaves, rows) values at (d, rows) cells, of which a nan is integrated out."""

    def integrals(self) -> Signed:
        """(leaves,)"""
        return self.at(np.full((self.d, 1), np.nan))[:, 0]

    @quiet
    def bounded_integrals(self) -> Bounded:
        """(leaves,), with bounds on their errors."""
        integrals = self.integrals()
        drift = CLOSED_FORM * rounding(np.abs(integrals.log) + 1) * self.frame.cut.any(axis=1)
        return Bounded(integrals, drift + rounding(integrals.log))

    def stored_drifts(self) -> Array:
        """(leaves,): how far off its logarithm may be, near its mass, in the form that products work on."""
        return rounding(self.frame.scale.log)

    def signs(self) -> tuple[Array, Array]:
        """Two (leaves,) flags: whether it can be positive, and whether it can be negative."""
        frame = self.frame
        return frame.nonzero & ~frame.scale.negative, frame.nonzero & frame.scale.negative

    def log_bounds(self) -> Array:
        """(leaves,): the log of an upper bound, or nan."""
        return np.full(len(self), np.nan)


class Outlines(Stack):
    """Products that are outside the family. They have no body, and serve those who only ask where a product is zero."""

    @staticmethod
    def of(scope: Array, frame: Frame, refusal: NotTractable) -> Outlines:
        return Outlines(Form(scope, refusal=str(refusal)), frame.packed())

    def at(self, x: Array) -> Signed:
        if self.frame.nonzero.any():
            raise NotTractable(self.form.refusal)
        return Signed.exp(np.full((len(self), x.shape[1]), -np.inf))

    def signs(self) -> tuple[Array, Array]:
        return self.frame.nonzero, self.frame.nonzero


Parts: TypeAlias = list[tuple[Array, Stack]]  # stacks, each with the (leaves,) positions of its leaves among all


def alike(keys: Array) -> Iterator[Array]:
    """The positions of each set of equal rows of (items, columns), in increasing order."""
    if not len(keys):
        return
    _, classes = ragged.distinct_rows(keys)
    order = classes.argsort(kind="stable")
    for start, stop in ragged.runs(classes[order]):
        yield order[start:stop]
