"""Lets a table that comes through a pipe be read twice."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from pcli.io.streams import translated_errors
from pcli.io.tables import Data, is_path
from pcli.runtime.errors import BadInput
from pcli_formats import streams


class _CopyPath(str):
    """The path of a copy, which messages call by the name of the original."""

    original: str

    def __format__(self, specification: str) -> str:
        return format(self.original, specification)


@contextmanager
def rereadable(data: Data) -> Iterator[Data]:
    """The table itself, or a temporary file with what the pipe held."""
    if not is_path(data) or (data != "-" and os.path.isfile(data)):
        yield data
        return
    with tempfile.NamedTemporaryFile(prefix="pcli-", buffering=0) as file:
        try:
            with translated_errors(), streams.chunks(data) as pieces, open(file.name, "wb") as writer:
                writer.writelines(pieces)
        except OSError as error:
            raise BadInput(f"the table cannot be kept in the temporary folder ($TMPDIR): {error.strerror}.") from None
        path = _CopyPath(file.name)
        path.original = streams.display_name(data)
        yield path
