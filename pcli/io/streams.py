"""Replacing files, and raising the formats' errors as pcli's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from pcli.runtime.errors import BadInput, NotTractable, OverLimit
from pcli_formats import streams
from pcli_formats.errors import CannotHold, FormatError, TooLarge
from pcli_formats.streams import Path as Path


@contextmanager
def translated_errors() -> Iterator[None]:
    try:
        yield
    except TooLarge as error:
        raise OverLimit(str(error)) from None
    except CannotHold as error:
        raise NotTractable(str(error)) from None
    except FormatError as error:
        raise BadInput(str(error)) from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream that replaces a file atomically when the block ends. "-" is standard output."""
    with translated_errors(), streams.replacing(path) as stream:
        yield stream


def require_writable(path: Path) -> None:
    """Fail now, before the work, where `replacing` would fail after it."""
    with translated_errors():
        streams.require_writable(path)
