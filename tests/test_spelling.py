"""Values are read and written as their column spells them."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import pcli
from pcli.leaves.dates import Spelling
from pcli.leaves.domains import WHOLE_LINE, Domain
from pcli.leaves.variables import union


def test_numbers_have_no_needless_digits():
    assert Domain(1).spell([37, -0.0, 37.25, np.nan, 1e17]) == ["37", "0", "37.25", "", "100000000000000000"]
    assert Domain(0.01).spell([0.1 + 0.2, 0.25, 0, -1e-12]) == ["0.3", "0.25", "0", "0"]
    assert Domain(1e-6).spell([3e-6]) == ["0.000003"]
    assert Domain(points=(0.0,), point_width=0.1).spell([0, 2, 0.01]) == ["0", "2.0", "0.01"]
    assert WHOLE_LINE.spell([37, 0.1 + 0.2]) == ["37.0", "0.30000000000000004"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1970-01-02", 1),
        ("19691231", -1),
        ("1970-01-01 00:01", 60),
        ("1970-01-01T01:00:00", 3600),
        ("1970-01-01T00:00:00.25Z", 0.25),
        ("1970-01-01T02:00:00+02:00", 0),
        ("1970-01-01 00:00:00.000001000-0530", 19800.000001),
        ("2001-09-09T01:46:40.001+00", 1e9 + 0.001),
    ],
)
def test_a_date_is_read_and_written_in_its_spelling(text, value):
    domain = Domain(dates=Spelling.like([text]).pattern)
    assert domain.parse(text) == value
    assert domain.spell([value]) == [text]


def test_times_of_all_years_agree_with_datetime():
    domain = Domain(dates="%Y-%m-%dT%H:%M:%S.%3f+00:00")
    millis = np.random.default_rng(0).integers(-6 * 10**13, 25 * 10**13, 2000).tolist()
    moments = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=count) for count in millis]
    texts = [moment.isoformat(timespec="milliseconds") for moment in moments]
    values = [domain.parse(text) for text in texts]
    assert values == [moment.timestamp() for moment in moments]
    assert domain.spell(values) == texts


def test_what_the_pattern_cannot_hold_is_written_in_full():
    days = Domain(1, dates="%Y-%m-%d")
    assert days.spell([0.5, np.nan, 1e300, -np.inf]) == ["1970-01-01T12:00:00.000000", "", "1e+300", "-inf"]
    assert days.parse("1970-01-01T12:00:00.000000") == 0.5


@pytest.mark.parametrize("text", ["2021", "2021-02-30", "04/03/2021", "2021-W01-1", "2021-03-04T10:00Z", ""])
def test_what_is_no_date_is_refused(text):
    with pytest.raises(pcli.BadInput, match=r"ISO 8601|time zone"):
        Domain(dates="%Y-%m-%d").parse(text)


def test_days_are_never_taken_for_seconds():
    days, seconds, spaced = (
        (pcli.Variable("t", domain=Domain(dates=dates)),) for dates in ("%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M")
    )
    assert union(seconds, spaced) == seconds
    with pytest.raises(pcli.BadInput, match="count days in one circuit and seconds"):
        union(days, seconds)
