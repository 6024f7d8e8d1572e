"""The rule on digits, which every result passes on its way out."""

import math

import numpy as np

from pcli.arrays.arithmetic import has_sign, require_sign
from pcli.arrays.bounded import Bounded
from pcli.arrays.number import Real, log_sum
from pcli.arrays.signed import Signed
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import note

LOG_PROMISED = math.log(1e-6)  # the relative error of a result without a note, and the absolute one of any other
LOG_ONE_DIGIT = math.log(0.1)  # a relative error above this leaves no digit


def is_rough(value: Real) -> bool:
    """Whether it may have fewer digits than are promised."""
    if not math.isfinite(value.log):
        return value.log_error > -math.inf
    return _log_relative_error(value) > LOG_PROMISED


def settled(value: Real, what: str) -> Real:
    """A result with its six digits, or with a note on what is left. Without a digit or a small bound it is refused."""
    if not is_rough(value):
        return value
    value = _printable(value, what)
    bound = value.error_bound.rounded(2)
    if _has_a_digit(value):
        digits = math.floor(-_log_relative_error(value) / math.log(10))
        note(f"rounding leaves {digits} digit{'s' * (digits > 1)} of {what}, which is right to within {bound}")
    else:
        note(f"rounding leaves no digit of {what}, but it is right to within {bound}")
    return value


class RowDigits:
    """The same rule for the rows of a table, with one note for them all."""

    def __init__(self) -> None:
        self.count = 0
        self.first = 0
        self.log_error = -math.inf

    def settled(self, values: Signed, bounded: Bounded, first: int, log: bool) -> Signed:
        """The (rows,) values, which messages count from `first`. With `log`, their logarithms will be printed."""
        doubtful = (bounded.drift > math.exp(LOG_PROMISED)) & bounded.value.nonzero & (values.log < math.inf)
        for row in np.flatnonzero(doubtful).tolist():
            what = f"the value at row {first + row}"
            value = Real.of_bounded(bounded[row], signed=True)
            if log:
                require_sign(value, what)
            value = _printable(value, what)
            values[row] = value.signed
            self.count += 1
            self.first = self.first or first + row
            self.log_error = max(self.log_error, value.log_error)
        return values

    def report(self) -> None:
        if self.count:
            rows = f"row {self.first}" if self.count == 1 else f"{self.count:,} rows, from row {self.first} on"
            note(
                f"rounding leaves fewer than six digits at {rows}; "
                f"the circuit's value there is right to within {Real(self.log_error).rounded(2)}"
            )


def _printable(value: Real, what: str) -> Real:
    """A rough value, or 0 if not even its sign is known, or a refusal."""
    if _has_a_digit(value):
        return value
    if not has_sign(value):
        value = Real.of(0.0).blurred(log_noise=log_sum(value.log, value.log_error))
    if value.log_error < LOG_PROMISED:
        return value
    _, log_noise = value.error_parts
    if log_noise == -math.inf:
        why = f"its logarithm, {value.log:.3g}, is too large for float64 to hold its decimals. Ask for the logarithm"
    else:
        why = f"its terms cancel, and may leave an error of {value.error_bound.rounded(2)}. Rescale or centre them"
    raise NotTractable(f"rounding leaves no digit of {what}: {why}.")


def _has_a_digit(value: Real) -> bool:
    return math.isfinite(value.log) and _log_relative_error(value) <= LOG_ONE_DIGIT


def _log_relative_error(value: Real) -> float:
    """It is worked out from the parts, as the difference of two huge logarithms would be rounded away."""
    drift, log_noise = value.error_parts
    return log_sum(log_noise - value.log, Real.of(math.expm1(min(drift, 1.0))).log)
