"""The operators of an expression on plain numbers, also beyond float64's range."""

import math
from collections.abc import Callable

from pcli.arrays import arithmetic
from pcli.arrays.number import Real, total
from pcli.runtime.errors import NotTractable


def calculate(operator: str, *numbers: Real) -> Real:
    """The value of an operator, by its name in `Node.operator`. What is undefined is refused."""
    result = OPERATORS[operator](*numbers)
    if math.isnan(result.log):
        raise NotTractable(f"this is undefined for {' and '.join(f'{number}' for number in numbers)}.")
    return result


def _product(a: Real, b: Real) -> Real:
    if math.isnan(a.log + b.log):  # 0·∞
        return arithmetic.UNDEFINED
    return arithmetic.times(a, b)


def _support(a: Real) -> Real:
    arithmetic.require_sign(a, "the argument")
    return Real.of(float(a.log > -math.inf))


OPERATORS: dict[str, Callable[..., Real]] = {
    "+": lambda a, b: total([a, b]),
    "-": arithmetic.difference,
    "*": _product,
    "/": arithmetic.quotient,
    "**": arithmetic.power,
    "negative": arithmetic.negated,
    "log": lambda a: arithmetic.ln(a, "the argument"),
    "exp": arithmetic.exp,
    "support": _support,
    "integral": lambda a: a,  # over no variables
}
