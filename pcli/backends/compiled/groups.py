"""A dense group's sums, for one set of lanes. The inputs are aligned once, and the sums then stay in registers."""

import math
from typing import NamedTuple

from pcli.arrays.ragged import Array
from pcli.backends.compiled import wide
from pcli.backends.compiled.jit import inline
from pcli.backends.compiled.lanes import Lanes, anywhere, doubles, larger, where
from pcli.backends.compiled.memory import item, load, store
from pcli.backends.compiled.tape import Tape, read, write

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


def room(inputs: Array, width: Array) -> Array:
    """The spare lines that groups of (groups,) sizes need: for a shift, the aligned inputs, and the sums in pairs."""
    return 1 + inputs + width + 1


@inline
def sums(group: Group, own: Tape, values: Array) -> None:
    """Fills in the slots of its units. What waits for the end is stored, to leave the registers to the sums."""
    lefts, rights = group.right - group.left, group.end - group.right
    shift_line = 2 * own.spare
    a = shift_line + 1
    b = a + lefts
    totals = b + rights
    weights = group.numbers + 1
    if group.paired:
        terms = lefts
        store(values, shift_line, _align(own.inputs, group.left, lefts, lefts, values, a))
        for output in range(0, group.width, 2):
            apart = terms if output + 1 < group.width else 0
            one, other = _two_rows(own.numbers, weights + output * terms, apart, values, a, lefts)
            store(values, totals + output, one)
            store(values, totals + output + 1, other)
    else:
        terms = lefts * rights
        store(values, shift_line, _align(own.inputs, group.left, lefts, 0, values, a))
        store(values, shift_line, _align(own.inputs, group.right, rights, 0, values, b) + load(values, shift_line))
        for output in range(group.width):
            total = doubles(0)
            for i in range(0, lefts, 2):  # summing over the right side first never writes the products out
                apart = rights if i + 1 < lefts else 0
                one, other = _two_rows(own.numbers, weights + output * terms + i * rights, apart, values, b, rights)
                total += one * load(values, a + i)
                if apart:
                    total += other * load(values, a + i + 1)
            store(values, totals + output, total)

    least = max(TRUSTED_SHARE * item(own.numbers, group.numbers), TRUSTED)
    for output in range(group.width):
        slot = item(own.slots, group.first + output)
        total, shift = load(values, totals + output), load(values, shift_line)
        mantissa, exponent = wide.normalized(total, shift)
        write(values, slot, mantissa, exponent)
        # With the shift −inf, one side is all zeros and the sum is rightly 0.
        if anywhere(total < least) and anywhere(total < where(shift > -math.inf, least, 0)):
            mantissa, exponent = _term_by_term(group, own, weights + output * terms, values)
            is_small = load(values, totals + output) < least
            old_mantissa, old_exponent = read(values, slot)
            write(values, slot, where(is_small, mantissa, old_mantissa), where(is_small, exponent, old_exponent))


@inline
def _align(inputs: Array, begin: int, count: int, partner: int, values: Array, into: int) -> Lanes:
    """Stores some inputs as plain numbers, over the power of two whose exponent it returns.

    Each is first multiplied by the input that comes `partner` places later, unless that is 0.
    """
    top = doubles(-math.inf)
    for at in range(count):
        _, exponent = read(values, item(inputs, begin + at))
        if partner:
            _, power = read(values, item(inputs, begin + partner + at))
            exponent += power
        store(values, into + at, exponent)
        top = larger(top, exponent)
    for at in range(count):
        mantissa, _ = read(values, item(inputs, begin + at))
        if partner:
            factor, _ = read(values, item(inputs, begin + partner + at))
            mantissa *= factor
        store(values, into + at, mantissa * wide.two_to(load(values, into + at) - top))
    return top


@inline
def _two_rows(numbers: Array, at: int, apart: int, values: Array, row: int, count: int) -> tuple[Lanes, Lanes]:
    """Two rows of weights, which start at `at` and `apart` later, times the `count` values from `row` on."""
    one = other = doubles(0)
    for j in range(count):
        x = load(values, row + j)
        one += x * item(numbers, at + j)
        other += x * item(numbers, at + apart + j)
    return one, other


@inline
def _term_by_term(group: Group, own: Tape, at: int, values: Array) -> tuple[Lanes, Lanes]:
    """One sum in wide numbers. A term far below the largest input still counts when that one's weight is tiny."""
    total = doubles(0)
    top = doubles(-math.inf)
    for i in range(group.left, group.right):
        partner = group.right + i - group.left
        for j in range(partner if group.paired else group.right, partner + 1 if group.paired else group.end):
            weight = item(own.numbers, at)
            at += 1
            if weight:
                a, a_exponent = read(values, item(own.inputs, i))
                b, b_exponent = read(values, item(own.inputs, j))
                fraction, power = math.frexp(weight)
                exponent = a_exponent + b_exponent + power
                higher = larger(top, exponent)
                term = a * b * fraction
                total = total * wide.two_to(top - higher) + term * wide.two_to(exponent - higher)
                top = higher
    return wide.normalized(total, top)
