"""A dense group's sums, for one set of lanes. The inputs are aligned once, and the sums then stay in registers."""

import math
from typing import NamedTuple

from pcli.arrays.ragged import Array
from pcli.backends.compiled import wide
from pcli.backends.compiled.jit import inline
from pcli.backends.compiled.lanes import Lanes, any_less, full, if_less, item, larger, load, store
from pcli.backends.compiled.tape import Tape

# Aligning drops inputs below 2^NEGLIGIBLE, and products below 2^−1022 lose digits. With up to 2^40 terms, a sum keeps
# all of its own if it is above both of these.
TRUSTED_SHARE = 2.0 ** (wide.NEGLIGIBLE + 100)  # of the largest weight
TRUSTED = 2.0**-900


class Group(NamedTuple):
    paired: bool  # whether left[i] meets only right[i]
    left: int  # where its left inputs start on the tape
    right: int  # where the right ones do
    end: int
    first: int  # its first unit
    width: int
    numbers: int  # where its largest weight is, which the weights follow


@inline
def sums(group: Group, own: Tape, values: Array) -> None:
    """Fills in the slots of its units."""
    a = 2 * own.spare  # the rows of the aligned inputs
    b = a + group.right - group.left
    lefts, rights = group.right - group.left, group.end - group.right
    if group.paired:
        shift = _align(own.inputs, group.left, lefts, lefts, values, a)
        terms = lefts
    else:
        shift = _align(own.inputs, group.left, lefts, 0, values, a)
        shift += _align(own.inputs, group.right, rights, 0, values, b)
        terms = lefts * rights
    trusted = if_less(-math.inf, shift, max(TRUSTED_SHARE * item(own.numbers, group.numbers), TRUSTED), 0)
    for output in range(0, group.width, 2):
        weights = group.numbers + 1 + output * terms
        both = min(2, group.width - output)
        if group.paired:
            totals = _two_rows(own.numbers, weights, (both - 1) * terms, values, a, lefts)
        elif both == 2:
            one = other = full(0)
            for i in range(lefts):
                rows = _two_rows(own.numbers, weights + i * rights, terms, values, b, rights)
                one += rows[0] * load(values, a + i)
                other += rows[1] * load(values, a + i)
            totals = one, other
        else:
            one = full(0)
            for i in range(0, lefts, 2):
                rows = _two_rows(own.numbers, weights + i * rights, min(1, lefts - i - 1) * rights, values, b, rights)
                one += rows[0] * load(values, a + i)
                if i + 1 < lefts:
                    one += rows[1] * load(values, a + i + 1)
            totals = one, one
        for which in range(both):
            total = totals[1] if which else totals[0]
            mantissa, exponent = wide.normalized(total, shift)
            if any_less(total, trusted):
                exact = _term_by_term(group, own, weights + which * terms, values)
                mantissa = if_less(total, trusted, exact[0], mantissa)
                exponent = if_less(total, trusted, exact[1], exponent)
            slot = item(own.slots, group.first + output + which)
            store(values, 2 * slot, mantissa)
            store(values, 2 * slot + 1, exponent)


@inline
def _align(inputs: Array, begin: int, count: int, partner: int, values: Array, into: int) -> Lanes:
    """Some inputs as plain numbers, over the power of two that is returned. Each is first multiplied by the input
    that comes `partner` places later, unless that is 0."""
    top = full(-math.inf)
    for at in range(count):
        exponent = load(values, 2 * item(inputs, begin + at) + 1)
        if partner:
            exponent += load(values, 2 * item(inputs, begin + partner + at) + 1)
        store(values, into + at, exponent)
        top = larger(top, exponent)
    for at in range(count):
        mantissa = load(values, 2 * item(inputs, begin + at))
        if partner:
            mantissa = mantissa * load(values, 2 * item(inputs, begin + partner + at))
        store(values, into + at, mantissa * wide.two_to(load(values, into + at) - top))
    return top


@inline
def _two_rows(numbers: Array, at: int, apart: int, values: Array, row: int, count: int) -> tuple[Lanes, Lanes]:
    """Two rows of weights, which start at `at` and `apart` later, times the `count` values from `row` on."""
    one = other = full(0)
    for j in range(count):
        x = load(values, row + j)
        one += x * item(numbers, at + j)
        other += x * item(numbers, at + apart + j)
    return one, other


@inline
def _term_by_term(group: Group, own: Tape, at: int, values: Array) -> tuple[Lanes, Lanes]:
    """One sum in wide numbers. A term far below the largest input still counts when that one's weight is tiny."""
    total = full(0)
    top = full(-math.inf)
    for i in range(group.left, group.right):
        a = 2 * item(own.inputs, i)
        partner = group.right + i - group.left
        for j in range(partner if group.paired else group.right, partner + 1 if group.paired else group.end):
            weight = item(own.numbers, at)
            at += 1
            if weight:
                b = 2 * item(own.inputs, j)
                fraction, power = math.frexp(weight)
                exponent = load(values, a + 1) + load(values, b + 1) + power
                higher = larger(top, exponent)
                term = load(values, a) * load(values, b) * fraction
                total = total * wide.two_to(top - higher) + term * wide.two_to(exponent - higher)
                top = higher
    return wide.normalized(total, top)
