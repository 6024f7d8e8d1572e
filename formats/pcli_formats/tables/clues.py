"""What a column's cells suggest that it is. docs/tables.md states the rules.

Every threshold here is a judgement, and a flag overrules what it leads to.
"""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from pcli_formats.record import Array
from pcli_formats.tables import numbers
from pcli_formats.tables.integers import LongIntegers
from pcli_formats.tables.names import fold

FEW = 12  # up to this many distinct whole numbers are states, as the months are
MAX_STRAY_WORDS = 3  # among many distinct numbers, this many words are typos or unnamed gaps
MAX_EXACT_DIGITS = 15  # float64 tells all whole numbers of this length apart
PADDED_SHARE = 1 / 4  # of two-digit cells that must start with 0; among 00 to 99 a tenth do, and among months more
COUNTING_SHARE = 0.9  # of an id's steps that are +1; the rest leaves room for dropped rows
MAX_ID_REPEATS = 10  # how often a counter may start again
MIN_SHUFFLED_IDS = 50  # fewer whole numbers can be close together and all distinct by chance
MIN_TEXT_LABELS = 4  # fewer sentences are the answers to a question
MIN_TEXT_WORDS = 4  # in the mean label of free text
MAX_RARE_USES = 2  # of a label that is rare

HOLDS_DATES = "it holds dates"  # one reason why labels are no states

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.]\d{2,4}"
_MONTH_NAMED = rf"(\d\d?[-/. ]*{_MONTH}|{_MONTH} \d\d?)[-/., ]*\d{{2,4}}"
_DATE = re.compile(rf"({_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED})([T ].*)?", re.IGNORECASE)
_MEASURE = re.compile(r"[-+]?[0-9][0-9.,]* ?[^0-9]{1,8}")
_ID_NAME = re.compile(r"(^|[^a-zA-Z])(id|ID|Id)$|[a-z](Id|ID)$|^(row.?)?index$")


def holds_numbers(uses: Counter[str], decimal: str | None) -> bool:
    """Whether a column is one of numbers, from how often each cell stands in it. Reading it names any that is not."""
    with_units = sum(map(numbers.has_unit, uses))
    if with_units == len(uses) or (len(uses) > FEW and with_units > len(uses) / 2):
        return True
    numeric = [cell for cell in uses if numbers.is_number(cell)]
    if _are_codes([cell.strip() for cell in numeric]):
        return False
    words = len(uses) - len(numeric)
    if not words:
        return True
    many = len(numeric) > FEW
    has_fractions = any((numbers.parse(cell, decimal) or 0) % 1 for cell in numeric)
    fill_most_rows = sum(uses[cell] for cell in numeric) > uses.total() / 2
    return ((many or has_fractions) and fill_most_rows) or (many and words <= MAX_STRAY_WORDS)


def _are_codes(cells: list[str]) -> bool:
    """Digits such as 00123 that are padded to one width, or too long for float64 to tell apart."""
    if not cells or not all(cell.isdecimal() for cell in cells):
        return False
    widths = set(map(len, cells))
    width = max(widths)
    if width > MAX_EXACT_DIGITS:
        return True
    if len(widths) > 1 or width == 1:
        return False
    padded = sum(cell.startswith("0") for cell in cells)
    return padded > 0 if width > 2 else padded >= PADDED_SHARE * len(cells)


def are_close_codes(uses: Counter[str]) -> bool:
    """Whether the cells are a few integers that float64 would merge."""
    if len(uses) > FEW:
        return False
    integers = LongIntegers()
    integers.add(uses)
    return integers.merged is not None


def numbers_the_rows(name: str, values: Array) -> bool:
    """Whether a column's first values (rows,) are ids: called so, counting up, or a shuffled range."""
    rows = len(values)
    if rows <= FEW or (values % 1).any():
        return False
    distinct = len(np.unique(values))
    called_so = _ID_NAME.search(name) and distinct > rows / 2
    counting = np.mean(np.diff(values) == 1) > COUNTING_SHARE and distinct > max(FEW, rows / MAX_ID_REPEATS)
    shuffled = distinct == rows > MIN_SHUFFLED_IDS and np.ptp(values) < 2 * distinct
    return bool(called_so or counting or shuffled)


def why_not_categorical(uses: dict[str, int], cells: int) -> str:
    """Why labels, each with its number of uses, are no states; "" if they are."""
    labels = len(uses)
    if labels > FEW and all(map(_DATE.fullmatch, uses)):
        return HOLDS_DATES
    rare = sum(count <= MAX_RARE_USES for count in uses.values())
    words = sum(len(label.split()) for label in uses)
    if labels >= MIN_TEXT_LABELS and rare >= labels / 3 and words >= MIN_TEXT_WORDS * labels:
        return "it holds free text"
    if labels > FEW and labels >= cells / 2:
        return f"it has {labels:,} labels in {cells:,} cells, like an id or free text"
    return ""


def are_measures(labels: Collection[str]) -> bool:
    """Whether labels are many numbers with a unit, such as 12 kg."""
    return len(labels) > FEW and all(map(_MEASURE.fullmatch, labels))


def likeness(label: str) -> str:
    """Labels that differ only in letter case, spaces or leading zeros are one."""
    return re.sub(r"^0+(?=[0-9]+$)", "", fold(label))
