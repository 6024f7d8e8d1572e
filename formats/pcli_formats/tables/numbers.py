"""Numbers as people type them: decimal commas, thousands separators and the Unicode minus."""

import math
import re
from collections.abc import Iterable

_TIDY = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_SHAPES = {
    decimal: re.compile(
        rf"[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?P<mark>[{other} '])[0-9]{{3}}(?:(?P=mark)[0-9]{{3}})*)"
        rf"(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    )
    for decimal, other in (".,", ",.")
}
_UNITS = re.compile(r"[%$€£¥]")


def parse(cell: str, decimal: str | None) -> float | None:
    """A cell's finite value, if it has one. Without a known decimal mark, both readings must agree."""
    if decimal is None:
        values = {parse(cell, mark) for mark in _SHAPES} - {None}
        return values.pop() if len(values) == 1 else None
    if not (match := _SHAPES[decimal].fullmatch(cell.translate(_TIDY).strip())):
        return None
    value = float(match[0].replace(match["mark"] or " ", "").replace(",", "."))
    return value if math.isfinite(value) else None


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
    readings = [(parse(cell, ".") is not None, parse(cell, ",") is not None) for cell in marked]
    points, commas = readings.count((True, False)), readings.count((False, True))
    # Outside a file with semicolons, a cell like 1,2 in one column is too little to make 21.125 in another thousands.
    doubted = delimiter != ";" and any("." in cell and parse(cell, None) is None and is_number(cell) for cell in marked)
    if commas > points and doubted and not any("." in cell and "," in cell and is_number(cell) for cell in marked):
        return None
    if points or commas:
        return "." if points >= commas else ","
    return None if delimiter == ";" or any("," in cell and is_number(cell) for cell in marked) else "."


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
