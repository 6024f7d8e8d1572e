"""Numbers as people type them: decimal commas, thousands separators and the Unicode minus."""

import math
import re
from collections.abc import Iterable

_TIDY = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
LONG = 2**53  # from here on, neighbouring integers can be one float64
_INTEGER = re.compile(
    r"\s*([-+]?[0-9]{16,300})(?:[.,]0*)?\s*"
)  # from as many digits as LONG has, up to float64's range
_UNITS = re.compile(r"[%$€£¥]")


def _shape(decimal: str, thousands: str) -> re.Pattern[str]:
    """A number with this decimal mark. Its thousands may be set off by the other mark, spaces or apostrophes."""
    grouped = rf"[1-9][0-9]{{0,2}}(?P<mark>[{thousands} '])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*"
    with_whole_part = rf"(?:[0-9]+|{grouped})(?:[{decimal}][0-9]*)?"
    only_fraction = rf"[{decimal}][0-9]+"
    return re.compile(rf"[-+]?(?:{with_whole_part}|{only_fraction})(?:[eE][-+]?[0-9]+)?")


_SHAPES = {".": _shape(".", ","), ",": _shape(",", ".")}  # by decimal mark


def parse(cell: str, decimal: str | None) -> float | None:
    """A cell's finite value, if it has one. Without a known decimal mark, both readings must agree."""
    if decimal is None:
        values = {parse(cell, mark) for mark in _SHAPES} - {None}
        return values.pop() if len(values) == 1 else None
    match = _SHAPES[decimal].fullmatch(cell.translate(_TIDY).strip())
    if not match:
        return None
    digits = match[0].replace(match["mark"], "") if match["mark"] else match[0]
    value = float(digits.replace(",", "."))
    return value if math.isfinite(value) else None


def long_integer(cell: str) -> int | None:
    """A cell's exact value, if it spells out an integer that float64 may take for another."""
    match = _INTEGER.fullmatch(cell.translate(_TIDY))
    return int(match[1]) if match and abs(int(match[1])) >= LONG else None


def label_of(value: float) -> str:
    """The state that a number stands for. Adding zero turns -0.0 into 0.0."""
    return repr(float(value) + 0.0).removesuffix(".0")


def is_number(cell: str) -> bool:
    """Under either decimal mark."""
    return any(parse(cell, mark) is not None for mark in _SHAPES)


def has_unit(cell: str) -> bool:
    return bool(_UNITS.search(cell)) and is_number(_UNITS.sub("", cell))


def decimal_mark(cells: Iterable[str], delimiter: str) -> str | None:
    """The mark that more cells can only be read with. None if there are only cells like 1.200 or 1,200."""
    marked = {cell for cell in cells if "," in cell or "." in cell}
    if delimiter != ";" and not any("," in cell for cell in marked):
        return "."
    with_point = {cell for cell in marked if parse(cell, ".") is not None}
    with_comma = {cell for cell in marked if parse(cell, ",") is not None}
    numbers = with_point | with_comma
    only_point = len(with_point - with_comma)
    only_comma = len(with_comma - with_point)
    if only_comma > only_point:
        return "," if delimiter == ";" or not _doubts_comma(numbers) else None
    if only_point:
        return "."
    return None if delimiter == ";" or any("," in cell for cell in numbers) else "."


def _doubts_comma(numbers: set[str]) -> bool:
    """A cell like 1,2 in one column is too little to make 21.125 in another thousands. One like 1.200,5 is enough."""
    has_ambiguous_point = any("." in cell and parse(cell, None) is None for cell in numbers)
    has_both_marks = any("." in cell and "," in cell for cell in numbers)
    return has_ambiguous_point and not has_both_marks


def complaint(cell: str, decimal: str | None) -> str:
    """Why a cell is no number, and what to do about it."""
    if is_number(cell):
        if decimal is None:
            return "can be read with a decimal point or a decimal comma. Say which with --decimal"
        return f"does not use this table's decimal mark {decimal!r}. Mend it, or choose the mark with --decimal"
    if has_unit(cell):
        return "has a unit. Remove it, so that the scale is not left to a guess"
    if cell.strip().casefold().lstrip("+-") in ("inf", "infinity"):
        return "is not finite"
    return "is not a number. If it marks a gap, name it with --missing"
