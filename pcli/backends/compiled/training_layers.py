"""The kernels of training's layers. `backends/training.py` says what they compute, and gives the shapes.

Each takes one group at a time through all its steps, within a core's first cache. The arrays that it keeps or works in
have a few more columns than there are rows.
"""

from pcli.arrays.ragged import Array
from pcli.backends.compiled.jit import borrowing_kernel, inline
from pcli.backends.compiled.lanes import LANES, Lanes, larger, quick_exp, quick_log, singles, total, where
from pcli.backends.compiled.memory import load, store
from pcli.backends.compiled.training_products import WIDTH, dot_products, multiply
from pcli.backends.training import LOWEST_SHARE, LOWEST_SHIFT
from pcli.backends.training_updates import TINY

LOWEST = -3e38  # about the lowest float32

Side = tuple[Array, bool]  # the (parents, inputs) units of `Inputs`, and whether it adds


@inline
def _hand(shares: Array, unit: int, row: int, amount: Lanes, adds: bool) -> None:
    if adds:
        amount += load(shares, (unit, row))
    store(shares, (unit, row), amount)


@inline
def _exponentiate(logs: Array, row: int, shift: Lanes, lowest: float) -> None:
    """In place, at one row of (inputs, rows)."""
    for i in range(len(logs)):
        store(logs, (i, row), quick_exp(larger(load(logs, (i, row)) - shift, lowest)))


@inline
def _store_logs(sums: Array, row: int, shift: Lanes, values: Array, first: int) -> None:
    """At one row of a group's (O, rows) sums."""
    for o in range(len(sums)):
        store(values, (first + o, row), quick_log(load(sums, (o, row)) + TINY) + shift)


@inline
def _into_ratios(sums: Array, shares: Array, first: int) -> None:
    """Each of a group's (O, rows) sums becomes its share over itself."""
    for o in range(len(sums)):
        for row in range(0, shares.shape[1], LANES):
            store(sums, (o, row), load(shares, (first + o, row)) / (load(sums, (o, row)) + TINY) + LOWEST_SHARE)


@inline
def _count(weights: Array, gradient: Array, counts: Array) -> None:
    """A weight's expected count is itself times the gradient by it. The (O, P) gradient lies in a larger array."""
    for o in range(len(weights)):
        for p in range(weights.shape[1]):
            counts[o, p] = weights[o, p] * gradient[o, p]


@borrowing_kernel
def products_up(units: Array, first: int, values: Array) -> None:
    """`units` is (products, inputs)."""
    for parent in range(len(units)):
        for row in range(0, values.shape[1], LANES):
            logs = singles(0)
            for i in range(units.shape[1]):
                logs += load(values, (units[parent, i], row))
            store(values, (first + parent, row), logs)


@borrowing_kernel
def products_down(units: Array, adds: bool, first: int, shares: Array) -> None:
    """`units` is (products, inputs)."""
    for parent in range(len(units)):
        for i in range(units.shape[1]):
            for row in range(0, shares.shape[1], LANES):
                _hand(shares, units[parent, i], row, load(shares, (first + parent, row)), adds)


@borrowing_kernel
def sums_up(log_weights: Array, units: Array, first: int, values: Array, terms: Array) -> None:
    """Keeps the (sums, inputs + 1, rows) terms, and after them their sum."""
    count = units.shape[1]
    for parent in range(len(units)):
        for row in range(0, values.shape[1], LANES):
            shift = singles(LOWEST)
            for i in range(count):
                shift = larger(load(values, (units[parent, i], row)) + log_weights[parent, i], shift)
            whole = singles(0)
            for i in range(count):
                logs = load(values, (units[parent, i], row)) + log_weights[parent, i]
                term = quick_exp(larger(logs - shift, LOWEST_SHIFT))
                store(terms, (parent, i, row), term)
                whole += term
            store(terms, (parent, count, row), whole)
            store(values, (first + parent, row), quick_log(whole) + shift)


@borrowing_kernel
def sums_down(units: Array, adds: bool, first: int, shares: Array, terms: Array, counts: Array) -> None:
    """Fills in the (sums, inputs) counts."""
    count = units.shape[1]
    for parent in range(len(units)):
        for row in range(0, shares.shape[1], LANES):
            store(terms, (parent, count, row), load(shares, (first + parent, row)) / load(terms, (parent, count, row)))
        for i in range(count):
            counted = singles(0)
            for row in range(0, shares.shape[1], LANES):
                share = load(terms, (parent, i, row)) * load(terms, (parent, count, row))
                share = where(share > LOWEST_SHARE, share, 0)
                _hand(shares, units[parent, i], row, share, adds)
                counted += share
            counts[parent, i] = total(counted)


@borrowing_kernel
def hidden_up(weights: Array, left: Array, right: Array, first: int, values: Array, kept: Array) -> None:
    """Keeps (groups, I + O, rows): the products, and the sums."""
    groups, width, size = weights.shape
    for group in range(groups):
        products, sums = kept[group, :size], kept[group, size:]
        for row in range(0, values.shape[1], LANES):
            shift = singles(LOWEST)
            for i in range(size):
                logs = load(values, (left[group, i], row)) + load(values, (right[group, i], row))
                store(products, (i, row), logs)
                shift = larger(logs, shift)
            _exponentiate(products, row, shift, LOWEST_SHIFT)
            multiply(weights[group], products, row, sums, row)
            _store_logs(sums, row, shift, values, first + group * width)


@borrowing_kernel
def hidden_down(
    weights: Array, sides: tuple[Side, Side], first: int, shares: Array, kept: Array, room: tuple[Array, ...]
) -> None:
    """`room` has the (groups, O, I) counts, room for their dot products, and (I, LANES) floats."""
    groups, width, size = weights.shape
    (left, left_adds), (right, right_adds) = sides
    counts, dots, by_products = room
    for group in range(groups):
        products, ratio = kept[group, :size], kept[group, size:]
        _into_ratios(ratio, shares, first + group * width)
        for row in range(0, shares.shape[1], LANES):
            multiply(weights[group].T, ratio, row, by_products, 0)
            for i in range(size):
                share = load(by_products, (i, 0)) * load(products, (i, row))
                _hand(shares, left[group, i], row, share, left_adds)
                _hand(shares, right[group, i], row, share, right_adds)
        for i in range(0, size, WIDTH):
            dot_products(ratio, products[i:], shares.shape[1], dots, i)
        _count(weights[group], dots, counts[group])


@inline
def _gather_shifted(values: Array, units: Array, row: int, out: Array) -> Lanes:
    """One side of a Tucker group as plain numbers, into one row of (inputs, rows). Returns the log of their divisor."""
    shift = singles(LOWEST)
    for i in range(len(units)):
        logs = load(values, (units[i], row))
        store(out, (i, row), logs)
        shift = larger(logs, shift)
    _exponentiate(out, row, shift, LOWEST_SHIFT / 2)
    return shift


@inline
def _outer(a: Array, b: Array, row: int, products: Array) -> None:
    """From one row of (I, rows) and (J, rows) into (I·J, LANES)."""
    for i in range(len(a)):
        factor = load(a, (i, row))
        for j in range(len(b)):
            store(products, (i * len(b) + j, 0), factor * load(b, (j, row)))


@borrowing_kernel
def tucker_up(weights: Array, left: Array, right: Array, first: int, values: Array, room: tuple[Array, ...]) -> None:
    """`room` has what is kept, (groups, I + J + O, rows): both sides, and the sums. Then it has (I·J, LANES) floats."""
    groups, width, _ = weights.shape
    kept, products = room
    middle, end = left.shape[1], left.shape[1] + right.shape[1]
    for group in range(groups):
        a, b, sums = kept[group, :middle], kept[group, middle:end], kept[group, end:]
        for row in range(0, values.shape[1], LANES):
            shift = _gather_shifted(values, left[group], row, a) + _gather_shifted(values, right[group], row, b)
            _outer(a, b, row, products)
            multiply(weights[group], products, 0, sums, row)
            _store_logs(sums, row, shift, values, first + group * width)


@borrowing_kernel
def tucker_down(
    weights: Array, sides: tuple[Side, Side], first: int, shares: Array, kept: Array, room: tuple[Array, ...]
) -> None:
    """`room` has the (groups, O, I·J) counts, room for their dot products, and (I·J, LANES) and (WIDTH, rows) floats."""
    groups, width, size = weights.shape
    (left, left_adds), (right, right_adds) = sides
    counts, dots, by_products, products = room
    middle, end = left.shape[1], left.shape[1] + right.shape[1]
    for group in range(groups):
        a, b, ratio = kept[group, :middle], kept[group, middle:end], kept[group, end:]
        _into_ratios(ratio, shares, first + group * width)
        for row in range(0, shares.shape[1], LANES):
            multiply(weights[group].T, ratio, row, by_products, 0)
            for i in range(len(a)):
                by_a = singles(0)
                for j in range(len(b)):
                    by_a += load(by_products, (i * len(b) + j, 0)) * load(b, (j, row))
                _hand(shares, left[group, i], row, by_a * load(a, (i, row)), left_adds)
            for j in range(len(b)):
                by_b = singles(0)
                for i in range(len(a)):
                    by_b += load(by_products, (i * len(b) + j, 0)) * load(a, (i, row))
                _hand(shares, right[group, j], row, by_b * load(b, (j, row)), right_adds)
        # Only a few products are written out at a time, since all of them would not fit the cache.
        i = j = 0
        for p in range(0, size, WIDTH):
            some = products[: size - p]
            for n in range(len(some)):
                for row in range(0, shares.shape[1], LANES):
                    store(some, (n, row), load(a, (i, row)) * load(b, (j, row)))
                i, j = (i, j + 1) if j + 1 < len(b) else (i + 1, 0)
            dot_products(ratio, some, shares.shape[1], dots, p)
        _count(weights[group], dots, counts[group])
