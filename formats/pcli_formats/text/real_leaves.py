"""Reads the definitions of leaves on real variables."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

from pcli_formats.draft import Draft, Monomial, RealLeaf
from pcli_formats.draft_flows import Spline
from pcli_formats.record import EVERYWHERE, POLYNOMIAL, Interval
from pcli_formats.text import flows, splines
from pcli_formats.text.arguments import Arguments
from pcli_formats.text.numbers import number, weight
from pcli_formats.text.words import Malformed, Quotes, shown, unknown

KINDS = (*flows.KINDS, "uniform", "derived")
# A factor log(…) of a product. It may hold one more level of parentheses, for a number such as exp(-900).
_LOGARITHM = re.compile(r"(?:^|\*)log\(((?:[^()]|\([^()]*\))*)\)(?=\*|$)")


class _Function(NamedTuple):
    """A leaf that is one whole flow, and so can be named in a derived leaf."""

    variable: int
    flow: int
    signed: bool  # whether it can be negative


class _Product(NamedTuple):
    """A monomial with its sign."""

    monomial: Monomial
    negative: bool
    odd: frozenset[int]  # the flows whose signs multiply it


class RealLeafReader:
    def __init__(self, draft: Draft, quotes: Quotes, find_unit: Callable[[str], int | None]) -> None:
        self._draft = draft
        self._quotes = quotes
        self._find_unit = find_unit
        self._splines: dict[str, Spline] = {}
        self._functions: dict[int, _Function] = {}  # by unit

    def declare_spline(self, words: list[str]) -> None:
        """Name a spline, from the words after `spline`."""
        if not words or "=" in words[0]:
            raise Malformed("expected 'spline NAME x=… y=…'")
        word, *rest = words
        name = self._quotes.name(word)
        if name in self._splines:
            raise Malformed(f"the spline {shown(name)} is declared twice")
        arguments = Arguments(" ".join(rest))
        self._splines[name] = splines.kinked(arguments)
        arguments.finish()

    def find_spline(self, word: str) -> Spline:
        name = self._quotes.name(word)
        if name not in self._splines:
            raise unknown("earlier spline", name, self._splines)
        return self._splines[name]

    def read(self, kind: str, variable: int, text: str) -> int:
        """Add a leaf to the draft, from the text after its variable."""
        arguments = Arguments(text)
        within = _interval(arguments)
        if kind == "uniform":
            unit = self._draft.real(variable, _uniform(arguments, within))
        elif kind == "derived":
            unit = self._draft.real(variable, self._derived(variable, arguments, within))
        else:
            unit = self._flow(kind, variable, arguments, within)
        arguments.finish()
        return unit

    def _flow(self, kind: str, variable: int, arguments: Arguments, within: Interval) -> int:
        flow = flows.read(kind, arguments, self.find_spline)
        signed = flow.base == POLYNOMIAL
        is_zero = signed and not flow.coefficients
        is_constant = kind == "polynomial" and len(flow.coefficients) == 1  # a spline's slope would vary it
        if is_zero or is_constant:
            log, negative = weight(repr(sum(flow.coefficients)))
            return self._draft.real(variable, RealLeaf(within, [Monomial(log, {})], negative))
        index = self._draft.flows.add(flow)
        odd = frozenset([index] if signed else [])
        unit = self._draft.real(variable, RealLeaf(within, [Monomial(0.0, {index: 1.0})], odd=odd))
        if within == EVERYWHERE:
            self._functions[unit] = _Function(variable, index, signed)
        return unit

    def _derived(self, variable: int, arguments: Arguments, within: Interval) -> RealLeaf:
        """A leaf such as `2*f^0.5*|g|^3*log(f*g^-1)`."""
        words = arguments.rest()
        if len(words) != 1:
            raise Malformed("a derived leaf is one product, such as 2*f^0.5*log(g)")
        (text,) = words
        outer = self._product(_LOGARITHM.sub("", text).lstrip("*") or "1", variable)
        logarithms = [self._product(inside, variable) for inside in _LOGARITHM.findall(text)]
        if any(inside.negative or inside.monomial.constant == -math.inf for inside in logarithms):
            raise Malformed("the number inside log(...) must be positive")
        rows = [product.monomial for product in (outer, *logarithms)]
        return RealLeaf(within, rows, outer.negative, outer.odd)

    def _product(self, text: str, variable: int) -> _Product:
        constant = 0.0
        negative = False
        odd: set[int] = set()
        powers: dict[int, float] = {}
        for item in text.split("*"):
            name, caret, exponent = item.partition("^")
            function = self._function(name.strip("|"), variable)
            if function is None:
                log, minus = weight(item)
                constant += log
                negative ^= minus
                continue
            power = number(exponent) if caret else 1.0
            if function.signed and not name.startswith("|"):
                if power % 1:
                    raise Malformed(f"a polynomial can be negative, so write its real power as |name|^{power:g}")
                if power % 2:
                    odd ^= {function.flow}
            powers[function.flow] = powers.get(function.flow, 0.0) + power
        return _Product(Monomial(constant, powers), negative, frozenset(odd))

    def _function(self, word: str, variable: int) -> _Function | None:
        """None for a word that names no unit, and so must be a number."""
        unit = self._find_unit(word)
        if unit is None:
            return None
        function = self._functions.get(unit)
        if function is None or function.variable != variable:
            raise Malformed(f"{shown(word)} is not a {', '.join(flows.KINDS)} leaf on this variable, without within=")
        return function


def _interval(arguments: Arguments) -> Interval:
    ends = [number(word, allow=EVERYWHERE) for word in arguments.take("within", "-inf,inf").split(",")]
    if len(ends) != 2 or not ends[0] < ends[1]:
        raise Malformed("within=A,B takes two numbers, and A must be below B")
    low, high = ends
    return low, high


def _uniform(arguments: Arguments, within: Interval) -> RealLeaf:
    low = arguments.number("low")
    high = arguments.number("high")
    if not low < high:
        raise Malformed("low must be below high")
    if high - low == math.inf:
        raise Malformed("low and high are too far apart: high - low must be a float64, at most 1.79e308")
    within_low, within_high = within
    interval = (max(low, within_low), min(high, within_high))
    return RealLeaf(interval, [Monomial(-math.log(high - low), {})])
