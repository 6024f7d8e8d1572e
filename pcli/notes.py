"""Notes for the user go through `logging`, so that a program decides where they end up."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

_logger = logging.getLogger("pcli")
note = _logger.info


@contextmanager
def once_each() -> Iterator[None]:
    """Drop the notes that repeat an earlier one in this block."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        before = len(seen)
        seen.add(record.getMessage())
        return len(seen) > before

    _logger.addFilter(is_new)
    try:
        yield
    finally:
        _logger.removeFilter(is_new)
