"""Loading and saving. This is the only part of pcli that sees the file formats."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from pcli.runtime.errors import BadInput, NotTractable, OverLimit
from pcli_formats import streams
from pcli_formats.errors import CannotHold, FormatError, TooLarge
from pcli_formats.streams import Path

__all__ = ["Path", "replacing", "translated_errors"]


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        kinds = {TooLarge: OverLimit, CannotHold: NotTractable}
        raise kinds.get(type(error), BadInput)(str(error)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream that replaces a file atomically when the block ends. "-" is standard output."""
    with translated_errors(), streams.replacing(path) as stream:
        yield stream
