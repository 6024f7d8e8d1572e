"""Writes flows as `.pc` text. A spline that one flow cannot spell by itself gets a name and a line of its own."""

import sys

import numpy as np

from pcli_formats.draft_flows import Spline
from pcli_formats.record import BASES, EXPONENTIAL, KNOT_SLOPE, NORMAL, POLYNOMIAL, SAME_MAP, T3, Record
from pcli_formats.text import splines
from pcli_formats.text.numbers import show_number, show_numbers


class FlowWriter:
    def __init__(self, record: Record) -> None:
        flows = len(record.bases)
        self._record = record
        self._splines = np.arange(flows) if record.flow_splines is None else record.flow_splines
        self._maps = np.tile(SAME_MAP, (flows, 1)) if record.flow_maps is None else record.flow_maps
        self._left_slopes = record.knots[:, KNOT_SLOPE] if record.left_slopes is None else record.left_slopes

        shared = np.flatnonzero(np.bincount(self._splines) > 1)
        mapped = self._splines[(self._maps != SAME_MAP).any(axis=1)]
        kinks = np.flatnonzero(self._left_slopes != record.knots[:, KNOT_SLOPE])
        kinked = record.knot_offsets.searchsorted(kinks, "right") - 1
        named = np.unique(np.concatenate([shared, mapped, kinked])).tolist()
        self._names = {spline: f"s{number}" for number, spline in enumerate(named)}

    def spline_lines(self) -> list[str]:
        """The declarations of the named splines."""
        return [
            " ".join(["spline", name, *splines.words(self._spline(spline), may_be_straight=True)])
            for spline, name in self._names.items()
        ]

    def definition(self, variable: str, flow: int) -> str:
        """The leaf that is just this flow, on a variable as it is written."""
        record = self._record
        base = record.bases[flow]
        terms = record.coefficients[record.term_offsets[flow] : record.term_offsets[flow + 1]].tolist()
        number = int(self._splines[flow])
        if number in self._names:
            words = [f"spline={self._names[number]}", *self._map_words(flow)]
        else:
            spline = self._spline(number)
            plain = _plain_kind(variable, base, spline, terms)
            if plain:
                return plain
            words = splines.words(spline, may_be_straight=False)
        if terms:
            words.append(f"coefficients={show_numbers(terms)}")
        if base != T3:
            words.append(f"base={BASES[base]}")
        return " ".join(["flow", variable, *words])

    def _map_words(self, flow: int) -> list[str]:
        entries = zip(("scale", "shift"), self._maps[flow].tolist(), SAME_MAP)
        return [f"{key}={show_number(value)}" for key, value, default in entries if value != default]

    def _spline(self, number: int) -> Spline:
        offsets = self._record.knot_offsets
        own = slice(offsets[number], offsets[number + 1])
        knots = [tuple(knot) for knot in self._record.knots[own].tolist()]
        return Spline(knots, self._left_slopes[own].tolist())


def _plain_kind(variable: str, base: int, spline: Spline, terms: list[float]) -> str:
    """The flow as a Gaussian, a polynomial or an exponential; "" if it is none of them."""
    x, y, slope, _ = spline.knots[0]
    if len(spline.knots) > 1 or y != 0:
        return ""
    if base == NORMAL:
        return f"gaussian {variable} mean={show_number(x)} std={show_number(_reciprocal(slope))}"
    is_identity = x == 0 and slope == 1
    if base == POLYNOMIAL and is_identity and len(terms) > 1:
        return f"polynomial {variable} {show_numbers(terms, ' ')}"
    if base == EXPONENTIAL and is_identity:
        intercept, rate = terms
        return f"exponential {variable} intercept={show_number(intercept)} slope={show_number(rate)}"
    return ""


def _reciprocal(slope: float) -> float:
    """1 / slope, as a shorter decimal if that reads back as the same slope."""
    short = float(f"{1 / slope:.{sys.float_info.dig}g}")
    return short if 1 / short == slope else 1 / slope
