"""The operators of an expression on plain numbers, also beyond float64's range."""

import math
from collections.abc import Callable

from pcli.arrays.number import Real, total
from pcli.queries.algebra import MAX_FACTOR_LOG, ln, negated, times
from pcli.runtime.errors import NotTractable

MAX_FLOAT_LOG = 700  # a little below log(largest float64) = 709.8
UNDEFINED = Real(math.nan)


def calculate(operator: str, *numbers: Real) -> Real:
    """The value of an operator, by its name in `Node.operator`. What is undefined is refused."""
    result = OPERATORS[operator](*numbers)
    if math.isnan(result.log):
        raise NotTractable(f"this is undefined for {' and '.join(f'{number}' for number in numbers)}.")
    return result


def _product(a: Real, b: Real) -> Real:
    if math.isnan(a.log + b.log):  # 0·∞
        return UNDEFINED
    return times(a, b)


def _quotient(a: Real, b: Real) -> Real:
    if b.log == -math.inf:
        return UNDEFINED
    if max(abs(a.log), abs(b.log)) < MAX_FACTOR_LOG:
        return Real.of(a / b)
    return Real(a.log - b.log, a.negative != b.negative)


def _power(base: Real, exponent: Real) -> Real:
    is_complex = base.negative and exponent % 1 != 0
    divides_by_zero = base.log == -math.inf and exponent < 0
    if is_complex or divides_by_zero or math.isinf(exponent):
        return UNDEFINED
    log = base.log * exponent if exponent else 0.0
    if max(abs(log), abs(base.log)) < MAX_FLOAT_LOG:
        return Real.of(math.pow(base, exponent))
    return Real(log, base.negative and exponent % 2 == 1)


OPERATORS: dict[str, Callable[..., Real]] = {
    "+": lambda a, b: total([a, b]),
    "-": lambda a, b: total([a, negated(b)]),
    "*": _product,
    "/": _quotient,
    "**": _power,
    "negative": negated,
    "log": lambda a: Real.of(ln(a, "the argument")),
    "exp": lambda a: Real(float(a)),
    "support": lambda a: Real.of(float(a.log > -math.inf)),
    "integral": lambda a: a,  # over no variables
}
