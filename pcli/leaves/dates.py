"""ISO 8601 dates and times as numbers: days since 1970 if their pattern has no time, and else seconds.

A pattern is strftime's, such as `%Y-%m-%dT%H:%M:%S.%3f+01:00`. `%3f` is three digits of a second, and a zone stands as
it is written. Times with a zone count from 1970 in UTC.
"""

import math
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.runtime.errors import BadInput

# In microseconds, the finest unit that float64 tells apart among today's seconds since 1970.
SECOND = 10**6
MINUTE = 60 * SECOND
DAY = 24 * 60 * MINUTE
SECOND_DIGITS = 6  # of a microsecond
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FOUR_DIGIT_YEARS = np.array(["0001", "10000"], "datetime64[us]").astype(np.int64)  # their start and their stop

_ZONE = r"(?P<zone>Z|[-+][0-9]{2}(?::?[0-9]{2})?)?"
_TIME = r"(?P<separator>[T ])[0-9]{2}:[0-9]{2}(?P<seconds>:[0-9]{2}(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
_TEXT = re.compile(rf"(?P<compact>[0-9]{{8}})|[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}(?:{_TIME}{_ZONE})?")
_PATTERN = re.compile(
    rf"%Y(?P<dash>-?)%m-?%d(?:(?P<separator>[T ])%H:%M(?P<seconds>:%S(?P<fraction>\.%(?P<digits>[1-9])?f)?)?{_ZONE})?"
)


class Spelling(NamedTuple):
    """The parts of a pattern. The default is that of 2021-03-04."""

    dashes: bool = True
    separator: str = ""  # before the time, if there is one
    seconds: bool = False
    digits: int = 0  # of the seconds' fraction
    zone: str = ""

    @staticmethod
    def of(pattern: str) -> "Spelling":
        match = _PATTERN.fullmatch(pattern)
        if not match:
            raise BadInput(f"{pattern!r} is not the pattern of an ISO 8601 date or time, such as '%Y-%m-%d'.")
        digits = int(match["digits"] or SECOND_DIGITS) if match["fraction"] else 0
        separator = match["separator"] or ""
        return Spelling(bool(match["dash"]), separator, bool(match["seconds"]), digits, match["zone"] or "")

    @staticmethod
    def like(texts: Iterable[str]) -> "Spelling":
        """That of the first date, made as fine as the finest. Several zones give UTC."""
        matches = [match for match in map(_TEXT.fullmatch, texts) if match]
        times = [match for match in matches if match["separator"]]
        if not times:
            return Spelling(dashes=not (matches and matches[0]["compact"]))
        zone = times[0]["zone"] or ""
        if zone and any(match["zone"] not in (zone, None) for match in times):
            zone = "Z"
        seconds = any(match["seconds"] for match in times)
        digits = max(len(match["fraction"] or "") for match in times)
        return Spelling(True, times[0]["separator"], seconds, digits, zone)

    @property
    def pattern(self) -> str:
        pattern = "%Y-%m-%d" if self.dashes else "%Y%m%d"
        if self.separator:
            pattern += self.separator + "%H:%M"
        if self.seconds:
            pattern += ":%S"
        if self.digits:
            pattern += ".%f" if self.digits == SECOND_DIGITS else f".%{self.digits}f"
        return pattern + self.zone

    @property
    def unit(self) -> int:
        """The microseconds that the value 1 stands for."""
        return SECOND if self.separator else DAY

    @property
    def resolution(self) -> int:
        """The microseconds that the last digit stands for."""
        if self.seconds:
            return 10 ** max(0, SECOND_DIGITS - self.digits)
        return MINUTE if self.separator else DAY

    @property
    def offset(self) -> timedelta:
        """How far the zone is ahead of UTC."""
        return datetime.fromisoformat("1970-01-01T00:00" + self.zone).utcoffset() or timedelta()

    def plainest(self, values: Array) -> "Spelling":
        """Without the parts that are 0 in all the values (cells,). That may change the unit."""
        whole_seconds = self._replace(digits=0)
        fractions = [self._replace(digits=digits) for digits in (3, SECOND_DIGITS) if digits < self.digits]
        coarser = [whole_seconds, *fractions] if self.zone else [Spelling(self.dashes), whole_seconds, *fractions]
        micros = self._micros(values)
        return next((spelling for spelling in coarser if not (micros % spelling.resolution).any()), self)

    def parse(self, text: str) -> float:
        """The value of a date or a time in any ISO spelling. One without a zone is in this spelling's."""
        moment = moment_of(text)
        if moment is None:
            raise BadInput(f"{text!r} is not an ISO 8601 date or time, such as 2021-03-04 or 2021-03-04T17:30:00.")
        if moment.tzinfo and not self.zone:
            raise BadInput(f"{text!r} has a time zone, and the variable's dates have none.")
        return self.value_of(moment)

    def value_of(self, moment: datetime) -> float:
        since = moment - EPOCH if moment.tzinfo else moment.replace(tzinfo=UTC) - EPOCH - self.offset
        return since / timedelta(microseconds=self.unit)

    def spell(self, values: Array) -> list[str]:
        """Values (cells,) in this spelling, or in full where it is too coarse. Beyond the years 1 to 9999, numbers."""
        micros = self._micros(values)
        start, stop = FOUR_DIGIT_YEARS
        in_range = (start <= micros) & (micros < stop)
        texts = np.datetime_as_string(np.where(in_range, micros, 0).astype("datetime64[us]")).tolist()
        full = Spelling(True, self.separator or "T", True, SECOND_DIGITS, self.zone)
        fits = (micros % self.resolution == 0).tolist()
        spelled = [(self if fit else full)._shortened(text) for text, fit in zip(texts, fits)]
        for at in np.flatnonzero(~in_range).tolist():
            spelled[at] = repr(float(values[at]))
        return spelled

    def truncated(self, values: Array) -> Array:
        """What a calendar or a clock with this spelling's digits shows at each value, in the same shape."""
        micros = self._micros(values)
        shown = micros - micros % self.resolution - self.offset // timedelta(microseconds=1)
        start, stop = FOUR_DIGIT_YEARS
        ticks = math.gcd(self.resolution, self.unit)  # float64 holds the count of these, where not that of microseconds
        return np.where((start <= micros) & (micros < stop), (shown // ticks) / (self.unit // ticks), values)

    @quiet
    def _micros(self, values: Array) -> Array:
        """The zone's clock at values of any shape, in microseconds since 1970. What is far out of range is cut."""
        start, stop = FOUR_DIGIT_YEARS
        cut = np.clip(np.nan_to_num(values, nan=np.inf), 2 * start / self.unit, 2 * stop / self.unit)
        wholes = np.floor(cut)  # apart from the fraction, since float64 cannot hold so many microseconds
        micros = wholes.astype(np.int64) * self.unit + np.rint((cut - wholes) * self.unit).astype(np.int64)
        micros += self.offset // timedelta(microseconds=1)
        # Far from 1970, a value is coarser than a microsecond, and stands for the spelled time that is nearest.
        nearest = (micros + self.resolution // 2) // self.resolution * self.resolution
        return np.where(np.abs(micros - nearest) <= np.spacing(np.abs(cut)) * self.unit, nearest, micros)

    def _shortened(self, text: str) -> str:
        """From numpy's 2021-03-04T17:30:00.000000."""
        day, _, time = text.partition("T")
        if not self.separator:
            return day if self.dashes else day.replace("-", "")
        clock, _, fraction = time.partition(".")
        if not self.seconds:
            clock, _, _ = clock.rpartition(":")
        if self.digits:
            clock += "." + fraction.ljust(self.digits, "0")[: self.digits]
        return day + self.separator + clock + self.zone


def moment_of(text: str) -> datetime | None:
    """None unless the text is an ISO 8601 date or time. Digits beyond the microsecond are dropped."""
    try:
        return datetime.fromisoformat(text) if _TEXT.fullmatch(text) else None
    except ValueError:  # such as 30 February
        return None
