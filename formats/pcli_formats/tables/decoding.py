"""Turns a text table's bytes into lines, in constant memory."""

import codecs
import io
from collections.abc import Iterator
from itertools import chain

from pcli_formats.errors import FormatError, TooLarge
from pcli_formats.streams import encoding_of

MAX_LINE = 1 << 24  # characters: over 160 for each column of the widest table
_NOT_ASCII = bytes(range(128, 256))  # every byte of a longer character in UTF-8


def lines_of(pieces: Iterator[bytes], source: str, encoding: str | None) -> Iterator[str]:
    """The lines, with their ends. Without an encoding, the first piece tells it."""
    first = next(pieces, b"")
    second = next(pieces, b"")
    if not encoding:
        encoding = encoding_of(_whole_characters(first) if second else first, source)
    return chain.from_iterable(_batches(chain([first, second], pieces), source, _decoder(encoding)))


def _whole_characters(sample: bytes) -> bytes:
    """A sample that ends in the middle of a character would rule its own encoding out."""
    is_utf_16 = b"\0" in sample
    return sample if is_utf_16 else sample.rstrip(_NOT_ASCII)


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "".encode(encoding)  # refuses a codec that is not for text
        return codecs.getincrementaldecoder("utf_8_sig" if encoding == "ascii" else encoding)()
    except LookupError:
        raise FormatError(f"there is no encoding called {encoding!r}.") from None


def _batches(pieces: Iterator[bytes], source: str, decoder: codecs.IncrementalDecoder) -> Iterator[list[str]]:
    """The lines that each piece completes."""
    unfinished = ""
    count = 0
    for piece in chain(filter(None, pieces), [b""]):
        at_end = not piece
        try:
            text = unfinished + decoder.decode(piece, at_end)
        except UnicodeError as error:
            line = count + piece.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise FormatError(
                f"{source}:{line}: is not in the encoding of the lines before. Name it with --encoding."
            ) from None
        if "\0" in text:
            raise FormatError(f"{source}: holds NUL bytes, so it is no text table. If it is one, name its --encoding.")
        if not count:
            text = text.removeprefix("\ufeff")  # the byte order mark
        lines = io.StringIO(text, newline="").readlines()
        goes_on = not at_end and lines and not lines[-1].endswith("\n")
        unfinished = lines.pop() if goes_on else ""
        count += len(lines)
        if len(unfinished) > MAX_LINE:
            raise TooLarge(f"{source}:{count + 1}: the line is longer than the limit of {MAX_LINE:,} characters.")
        yield lines
