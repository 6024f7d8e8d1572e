"""Numbers as the text formats spell them."""

import math
import re
from collections.abc import Iterable

from pcli_formats.text.words import Malformed, shown

MAX_PLAIN_LOG = 680  # float64 spans exp(±708), which leaves room for a factor of MAX_MANTISSA = exp(20.7)
MAX_MANTISSA = 1e9  # with a mantissa within this factor of 1, a decimal's exponent tells whether float64 holds it
SHORT_DIGITS = (12, 15)  # a typed number is mostly within the first, and float64 keeps any decimal of the second


def number(word: str, allow: tuple[float, ...] = ()) -> float:
    """A finite number, or one of the infinities in `allow`."""
    try:
        value = float(word if word.isascii() else word.replace("−", "-").replace("∞", "inf"))
    except ValueError:
        hint = "; write decimals with a point" if re.fullmatch(r"-?\d+,\d+", word) else ""
        raise Malformed(f"{shown(word)} is not a number{hint}") from None
    if "_" in word or not (math.isfinite(value) or value in allow):
        raise Malformed(f"{shown(word)} is not a finite number")
    return value


def log_number(word: str) -> float:
    """A logarithm, which is -inf for zero."""
    return number(word, (-math.inf,))


def whole(word: str, low: float = 0) -> int:
    """A whole number from `low` up. Its 18 digits at most fit an int64."""
    if not re.fullmatch("[-+]?[0-9]{1,18}", word) or int(word) < low:
        bound = f" from {low} up" if low > -math.inf else ""
        raise Malformed(f"{shown(word)} is not a whole number{bound}")
    return int(word)


def weight(word: str) -> tuple[float, bool]:
    """A number of any size, as its log magnitude and whether it is negative."""
    if not word.isascii():
        word = word.replace("−", "-")
    if "e" in word.lower():
        exponential = re.fullmatch(r"(?P<sign>[-+]?)exp\((?P<log>.*)\)", word)
        if exponential:
            return log_number(exponential["log"]), exponential["sign"] == "-"
        extreme = re.fullmatch(r"(?P<mantissa>[-+]?[\d.]+)[eE](?P<exponent>[-+]?\d{3,15})", word)
        if extreme:
            mantissa = number(extreme["mantissa"])
            log_scale = int(extreme["exponent"]) * math.log(10)
            if abs(log_scale) < MAX_PLAIN_LOG and 1 / MAX_MANTISSA < abs(mantissa) < MAX_MANTISSA:
                return _signed_log(float(word))
            log, negative = _signed_log(mantissa)
            return log + log_scale, negative
    return _signed_log(number(word))


def _signed_log(value: float) -> tuple[float, bool]:
    log = math.log(abs(value)) if value else -math.inf
    return log, value < 0


def show_number(value: float) -> str:
    """The shortest decimal that reads back the same. Adding zero turns -0.0 into 0.0."""
    return repr(float(value) + 0.0).removesuffix(".0")


def show_weight(log: float, negative: bool = False) -> str:
    """The shortest decimal that stands for the same number, or exp(log) beyond float64's range."""
    if log == -math.inf:
        return "0"
    sign = "-" if negative else ""
    if abs(log) > MAX_PLAIN_LOG:
        return f"{sign}exp({show_number(log)})"
    value = math.exp(log)
    for digits in SHORT_DIGITS:
        short = float(f"{value:.{digits}g}")
        if math.log(short) == log:
            return sign + show_number(short)
    return sign + show_number(value)


def show_numbers(values: Iterable[float], separator: str = ",") -> str:
    return separator.join(map(show_number, values))
