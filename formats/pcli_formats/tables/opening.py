"""Every format of table files, as data. A new format is one reader and one entry in `FORMATS`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from pcli_formats import container, streams
from pcli_formats.errors import FormatError
from pcli_formats.streams import Path
from pcli_formats.tables import binary, delimited, hdf5
from pcli_formats.tables.table import Request, Table


class TableFormat(NamedTuple):
    description: str
    start: bytes  # a regular expression for a file's first bytes
    read: Callable[[Iterator[bytes], Request], Table] | None  # None for a format that is only told and refused


# The first that matches is taken.
FORMATS = (
    TableFormat("a .npy file", rb"\x93NUMPY", binary.read_npy),
    TableFormat("a Parquet file", rb"PAR1\x15", binary.read_parquet),  # a header line can start with PAR1 too
    TableFormat("an HDF5 file", re.escape(container.MAGIC), hdf5.read),
    TableFormat("a workbook or a zip archive", streams.ZIP_MAGIC + rb"|\xd0\xcf\x11\xe0", None),
    TableFormat("JSON", rb'\s*(\[\s*)?\{\s*"', None),
    TableFormat("delimited text", rb"", delimited.read),
)


@contextmanager
def open_table(path: Path, request: Request) -> Iterator[Table]:
    """The table in a file, in whichever format its content shows. Text is streamed; other files are read whole."""
    with streams.chunks(path) as pieces:
        first = next(pieces, b"")
        format = next(format for format in FORMATS if re.match(format.start, first))
        if format.read is None:
            raise FormatError(f"{request.source}: is {format.description}. Save the table as CSV.")
        yield format.read(chain([first], pieces), request)
