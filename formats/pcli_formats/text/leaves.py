"""Reads the definitions of leaves on real variables."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from pcli_formats.draft import Knot, Monomial
from pcli_formats.record import BASES, EXPONENTIAL, NORMAL, POLYNOMIAL
from pcli_formats.text.words import Malformed, number, shown, weight

EVERYWHERE = (-math.inf, math.inf)
MAX_DEGREE = 200
SPLINE_KEYS = ("x", "y", "slopes", "lambdas")


class Flow(NamedTuple):
    base: int
    knots: Sequence[Knot]
    coefficients: Sequence[float] = ()


class Arguments:
    """The words after a unit's kind: `key=value` pairs, and the rest in order."""

    def __init__(self, text: str) -> None:
        self.words: list[str] = []
        self.pairs: list[tuple[str, str]] = []
        for word in (
            re.sub(r" ?([=,*^:]) ?", r"\1", " ".join(text.split())).replace("( ", "(").replace(" )", ")").split()
        ):
            key, equals, value = word.partition("=")
            if equals:
                self.pairs.append((key, value))
            else:
                self.words.append(word)

    def take_all(self, key: str) -> list[str]:
        values = [value for name, value in self.pairs if name == key]
        self.pairs = [pair for pair in self.pairs if pair[0] != key]
        return values

    def take(self, key: str, default: str | None = None) -> str:
        values = self.take_all(key) or ([] if default is None else [default])
        if len(values) != 1:
            raise Malformed(f"{key}= is given twice" if values else f"{key}= is missing")
        return values[0]

    def numbers(self, key: str, default: str | None = None) -> list[float]:
        text = self.take(key, default)
        return [number(word) for word in text.split(",")] if text else []

    def rest(self) -> list[str]:
        words, self.words = self.words, []
        return words

    def finish(self) -> None:
        for word in [*(f"{key}=" for key, _ in self.pairs), *self.words]:
            raise Malformed(f"{shown(word)} does not belong here")


def interval(arguments: Arguments) -> tuple[float, float]:
    ends = [number(word, EVERYWHERE) for word in arguments.take("within", "-inf,inf").split(",")]
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise Malformed("within=A,B takes two numbers, and A must be below B")
    return ends[0], ends[1]


def gaussian(arguments: Arguments) -> Flow:
    mean, std = number(arguments.take("mean")), number(arguments.take("std"))
    if not 1e-150 <= std <= 1e150:
        raise Malformed(f"std must be positive, between 1e-150 and 1e150, not {std:g}")
    return Flow(NORMAL, [(mean, 0.0, 1 / std, 0.5)])


def polynomial(arguments: Arguments) -> Flow:
    return _checked(Flow(POLYNOMIAL, [(0.0, 0.0, 1.0, 0.5)], [number(word) for word in arguments.rest()]))


def exponential(arguments: Arguments) -> Flow:
    return Flow(
        EXPONENTIAL, [(0.0, 0.0, 1.0, 0.5)], [number(arguments.take("intercept", "0")), number(arguments.take("slope"))]
    )


def flow(arguments: Arguments) -> Flow:
    if (base := arguments.take("base", "t3")) not in BASES:
        raise Malformed(f"the base is one of {', '.join(BASES)}, not {shown(base)}")
    coefficients = arguments.numbers("coefficients") if BASES.index(base) >= POLYNOMIAL else []
    return _checked(Flow(BASES.index(base), spline(arguments), coefficients))


def spline(arguments: Arguments) -> list[Knot]:
    x, y, slopes, lambdas = (arguments.numbers(key, "" if key == "lambdas" else None) for key in SPLINE_KEYS)
    if not len(x) == len(y) == len(slopes) == len(lambdas) + 1:
        raise Malformed("a spline of K bins has K+1 values in each of x, y and slopes, and K lambdas")
    if any(not 0 < b - a < math.inf for values in (x, y) for a, b in pairwise(values)):
        raise Malformed("a spline's x and y must both increase")
    if not all(1e-150 <= slope <= 1e150 for slope in slopes) or not all(0 < lam < 1 for lam in lambdas):
        raise Malformed("a spline's slopes must be positive, and its lambdas between 0 and 1")
    return list(zip(x, y, slopes, [*lambdas, 0.5]))


def _checked(flow: Flow) -> Flow:
    terms = list(flow.coefficients)
    if flow.base == EXPONENTIAL and len(terms) != 2:
        raise Malformed("the exponential base takes two coefficients")
    if flow.base == POLYNOMIAL:
        if not 0 < len(terms) <= MAX_DEGREE + 1:
            raise Malformed(f"a polynomial has from 1 to {MAX_DEGREE + 1} coefficients")
        while terms and terms[-1] == 0:
            terms.pop()
    return flow._replace(coefficients=terms)


FLOWS: dict[str, Callable[[Arguments], Flow]] = {
    "gaussian": gaussian,
    "polynomial": polynomial,
    "exponential": exponential,
    "flow": flow,
}


def derived(
    text: str, function: Callable[[str], tuple[int, bool] | None]
) -> tuple[list[Monomial], bool, frozenset[int]]:
    """Parse `2*f^0.5*|g|^3*log(f*g^-1)`. `function` gives a name's flow, and whether that has a sign."""
    logarithm = re.compile(r"(?:^|\*)log\(((?:[^()]|\([^()]*\))*)\)(?=\*|$)")
    outside = logarithm.sub("", text).lstrip("*")
    monomials = [_monomial(part, function) for part in (outside or "1", *logarithm.findall(text))]
    if any(negative or row.constant == -math.inf for row, negative, _ in monomials[1:]):
        raise Malformed("the number inside log(...) must be positive")
    return [row for row, _, _ in monomials], monomials[0][1], monomials[0][2]


def _monomial(text: str, function: Callable[[str], tuple[int, bool] | None]) -> tuple[Monomial, bool, frozenset[int]]:
    constant, negative, odd = 0.0, False, frozenset[int]()
    powers: dict[int, float] = {}
    for item in text.split("*"):
        name, caret, exponent = item.partition("^")
        if (found := function(name.strip("|"))) is None:
            log, minus = weight(item)
            constant, negative = constant + log, negative ^ minus
            continue
        (flow, signed), power = found, number(exponent) if caret else 1.0
        if signed and not name.startswith("|"):
            if power % 1:
                raise Malformed(f"a polynomial can be negative, so write its real power as |name|^{power:g}")
            odd ^= {flow} if power % 2 else set()
        powers[flow] = powers.get(flow, 0.0) + power
    return Monomial(constant, powers), negative, odd
