"""Tells a table file's kind from its content."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from itertools import chain

from pcli_formats import container, streams
from pcli_formats.errors import FormatError
from pcli_formats.streams import Path
from pcli_formats.tables import arrays, delimited
from pcli_formats.tables.table import Table, TableOptions


@contextmanager
def open_table(
    path: Path, options: TableOptions, expected: Collection[str], limit: int, note: Callable[[str], None]
) -> Iterator[Table]:
    """Names in `expected` help to find the header. Text is streamed; other files are read whole, up to `limit` bytes."""
    source = streams.display_name(path)
    with streams.chunks(path) as pieces:
        first = next(pieces, b"")
        if first.startswith((arrays.NPY, arrays.PARQUET + b"\x15", container.MAGIC)):
            data = streams.read_all(chain([first], pieces), source, limit)
            if first.startswith(container.MAGIC):
                yield arrays.read_hdf5(data, source, options.dataset, limit, note)
            else:
                yield (arrays.read_npy if first.startswith(arrays.NPY) else arrays.read_parquet)(data, source, note)
        elif first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise FormatError(f"{source}: is a workbook or a zip archive. Save the table as CSV.")
        elif re.match(rb'\s*(\[\s*)?\{\s*"', first):
            raise FormatError(f"{source}: is JSON. Save the table as CSV.")
        else:
            yield delimited.read(first, pieces, source, options, expected, note)
