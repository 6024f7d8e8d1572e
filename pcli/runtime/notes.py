"""Notes for the user go through `logging`, so that a program decides where they end up."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

UNPRINTABLE = "[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]"  # control characters but the newline, and lone surrogates

_logger = logging.getLogger("pcli")
note = _logger.info


@contextmanager
def once_each() -> Iterator[None]:
    """Drop the notes that repeat an earlier one in this block."""
    seen: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        message = record.getMessage()
        if message in seen:
            return False
        seen.add(message)
        return True

    with _filtered(is_new):
        yield


def silenced() -> AbstractContextManager[None]:
    """Drop all notes in this block."""
    return _filtered(lambda record: False)


@contextmanager
def _filtered(is_wanted: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    _logger.addFilter(is_wanted)
    try:
        yield
    finally:
        _logger.removeFilter(is_wanted)


def printable(text: str) -> str:
    """Control characters in a user's names must not steer the terminal."""
    return re.sub(UNPRINTABLE, lambda match: ascii(match[0]).strip("'"), text)
