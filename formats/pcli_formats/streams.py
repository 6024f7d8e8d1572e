"""Opening inputs and replacing outputs: paths, pipes, `-` and gzip alike."""

import errno
import math
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, TypeAlias, cast

from xopen import xopen

from pcli_formats.errors import FormatError, TooLarge

Path: TypeAlias = str | os.PathLike[str]
CHUNK = 1 << 20  # bytes read at a time: few calls, and little memory
GZIP_LEVEL = 6  # the default of zlib and of the gzip command
STDOUT = 1  # its descriptor
ZIP_MAGIC = b"PK\x03\x04"
ENCODINGS = {"utf_8": "utf_8_sig", "utf_16": "utf_16", "cp1252": "cp1252"}  # the strictest first


def display_name(path: Path) -> str:
    return "<stdin>" if path == "-" else os.fspath(path)


@contextmanager
def chunks(path: Path) -> Iterator[Iterator[bytes]]:
    """A file's content in pieces, decompressed if need be."""

    def read(raw: BinaryIO) -> Iterator[bytes]:
        try:
            with xopen(raw, "rb", threads=0) as stream:
                yield from iter(lambda: stream.read(CHUNK), b"")
        except MemoryError:
            raise
        except Exception as error:  # each decompressor has its own kinds
            raise FormatError(f"{display_name(path)}: cannot be read: {error}") from None

    try:
        # From a descriptor, because xopen would otherwise trust the name's suffix over the content.
        descriptor = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY)
        raw = os.fdopen(descriptor, "rb")
    except OSError as error:
        raise FormatError(f"{display_name(path)}: {error.strerror}") from None
    with raw:
        yield read(raw)


def read_all(pieces: Iterator[bytes], name: str, limit: int) -> bytes:
    kept = []
    size = 0
    for piece in pieces:
        size += len(piece)
        if size > limit:
            raise TooLarge(f"{name}: its content is over the limit of {limit / 2**20:,.1f} MiB. Raise --max-memory.")
        kept.append(piece)
    return b"".join(kept)


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's whole content, decompressed if need be, unless that is over `limit` bytes."""
    with chunks(path) as pieces:
        return read_all(pieces, display_name(path), limit)


def decoded(data: bytes, name: str) -> str:
    """A whole file's text."""
    return data.decode("ascii" if data.isascii() else encoding_of(data, name))


def read_text(path: Path, limit: int) -> str:
    return decoded(read_bytes(path, limit), display_name(path))


def encoding_of(sample: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Left to choose among all encodings, or to rank them by how tidy the text looks, it garbles short files.
    matches = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=math.inf, preemptive_behaviour=False)
    fitting = {encoding for match in matches for encoding in match.could_be_from_charset}
    if not fitting:
        raise FormatError(f"{name}: is not text in UTF-8, UTF-16 or Windows-1252.")
    return next(codec for encoding, codec in ENCODINGS.items() if encoding in fitting)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content takes the file's place once it is whole. A name that ends in .gz is compressed."""
    with _naming_failure(path), _destination(path) as stream:
        if os.fspath(path).lower().endswith(".gz"):
            import gzip

            # Without a name or a time, the same content gives the same bytes.
            with gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0) as compressed:
                yield cast(BinaryIO, compressed)
        else:
            yield stream


def require_writable(path: Path) -> None:
    """Go as far as `replacing` can without changing anything. A closed or full device refuses even no bytes."""
    with _naming_failure(path), suppress(BrokenPipeError):
        if path == "-":
            os.write(STDOUT, b"")
        elif not _is_special(path):
            with _part_beside(os.path.realpath(path)) as part:
                part.write(b"\0")  # a full disk may still take an empty file
        elif not stat.S_ISFIFO(os.stat(path).st_mode):
            with open(path, "wb") as device:
                os.write(device.fileno(), b"")
        elif not os.access(path, os.W_OK):  # opening and closing a pipe would end its reader's input
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))


@contextmanager
def _naming_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "<stdout>" if path == "-" else os.fspath(path)
        lacks_folder = error.errno == errno.ENOENT and not os.path.isdir(os.path.dirname(os.path.realpath(path)))
        reason = "there is no such folder." if lacks_folder else error.strerror or error
        raise FormatError(f"{name}: cannot be written: {reason}") from None


def _is_special(path: Path) -> bool:
    """Whether it is a pipe, a device or a folder, which cannot be replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


@contextmanager
def _destination(path: Path) -> Iterator[BinaryIO]:
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_special(path):
        with open(path, "wb") as stream:
            yield stream
    else:
        target = os.path.realpath(path)
        with _part_beside(target) as part:
            yield part
            part.flush()
            os.fsync(part.fileno())
            part.close()
            os.replace(part.name, target)


@contextmanager
def _part_beside(target: str) -> Iterator[BinaryIO]:
    """A new file in the target's folder and with its permissions. It is removed, unless the block renames it."""
    if os.path.isdir(target):  # as an empty name resolves to
        raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
    temporary = os.path.join(os.path.dirname(target), f".pcli-{os.urandom(8).hex()}.part")
    try:
        with open(temporary, "xb") as stream:
            with suppress(FileNotFoundError):
                os.chmod(temporary, stat.S_IMODE(os.stat(target).st_mode))
            yield stream
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)
