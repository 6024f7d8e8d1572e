"""Rows shuffled into pages, so that only one page need be in memory."""

from __future__ import annotations

import hashlib
import io
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data
from pcli.learning.data.domains import without_noise
from pcli.learning.data.randomness import Purpose, generator
from pcli.leaves.domains import Domain
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.resources import max_memory

PAGE_CELLS = 1 << 20  # 8 MiB: a larger page shuffles better, and takes more memory
MIN_PAGE_ROWS = 8192  # a wide table's page still holds the largest default batch
CELL_BYTES = 8  # of float64


class _Chunk(NamedTuple):
    start: int  # in the file, in bytes
    rows: int


class Spool:
    """Rows in shuffled chunks, in memory or a temporary file. Page p takes the p-th slice of every chunk."""

    def __init__(self, file: IO[bytes], blocks: Iterable[Array], seed: int) -> None:
        """Append (rows, columns) blocks to the file."""
        self._file = file
        self._seed = seed
        self._chunks: list[_Chunk] = []
        self._width = 0
        digest = hashlib.sha256()
        start = file.seek(0, io.SEEK_END)
        for index, chunk in enumerate(_in_chunks(blocks)):
            canonical = np.where(np.isnan(chunk), np.nan, chunk + 0.0)  # one pattern of bits for nan, and one for ±0
            digest.update(canonical.tobytes())
            self._write(generator(seed, Purpose.SHUFFLE, index).permutation(chunk))
            self._chunks.append(_Chunk(start, len(chunk)))
            self._width = chunk.shape[1]
            start += chunk.nbytes
        self.digest = digest.hexdigest()
        self.sizes = tuple(sum(part.rows for part in self._slices(page)) for page in range(len(self._chunks)))

    def _write(self, rows: Array) -> None:
        """Append a (rows, columns) array."""
        try:
            self._file.write(rows.data)
            self._file.flush()
        except OSError as error:
            raise BadInput(f"the table cannot be kept in the temporary folder ($TMPDIR): {error.strerror}.") from None

    def _slices(self, page: int) -> Iterator[_Chunk]:
        pages = len(self._chunks)
        for start, rows in self._chunks:
            first = rows * page // pages
            stop = rows * (page + 1) // pages
            yield _Chunk(start + CELL_BYTES * self._width * first, stop - first)

    def page(self, page: int) -> Array:
        """A new (rows, columns) array."""
        parts = []
        for start, rows in self._slices(page):
            self._file.seek(start)
            content = self._file.read(CELL_BYTES * self._width * rows)
            parts.append(np.frombuffer(content).reshape(rows, self._width))
        return generator(self._seed, Purpose.DEAL, page).permutation(np.concatenate(parts))


def _in_chunks(blocks: Iterable[Array]) -> Iterator[Array]:
    """(rows, columns) runs of a fixed length, whatever the reader's blocks were."""
    held: list[Array] = []
    count = 0
    for block in blocks:
        held.append(block[~np.isnan(block).all(axis=1)])  # a row of gaps has probability 1 under any model
        count += len(held[-1])
        size = max(MIN_PAGE_ROWS, PAGE_CELLS // max(1, block.shape[1]))
        while count >= size:
            joined = np.concatenate(held)
            held = [joined[size:].copy()]
            count -= size
            yield np.ascontiguousarray(joined[:size])
    if count:
        yield np.ascontiguousarray(np.concatenate(held))


@dataclass(frozen=True, eq=False)
class Pages:
    """A spool read as rows of some variables."""

    variables: Variables
    spool: Spool
    recode: Callable[[Array], Array]  # from the spool's (rows, columns) to a new (rows, variables) array

    @staticmethod
    def of(variables: Variables, rows: Array, seed: int) -> Pages:
        """Shuffle (rows, variables) cells that are in memory already."""
        return Pages(variables, Spool(io.BytesIO(), [rows], seed), np.copy)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The rows of each page."""
        return self.spool.sizes

    def page(self, page: int) -> Array:
        """A new (rows, variables) array."""
        return self.recode(self.spool.page(page))

    def then(self, change: Callable[[Array], Array]) -> Pages:
        """The same pages, after a function that may change each (rows, variables) array in place, and returns it."""
        return Pages(self.variables, self.spool, lambda rows: change(self.recode(rows)))

    def with_domains(self, domains: Sequence[Domain]) -> Pages:
        """The same rows, of variables with these domains."""
        variables = tuple(variable._replace(domain=domain) for variable, domain in zip(self.variables, domains))
        return replace(self.then(partial(denoised, variables)), variables=variables)


def denoised(variables: Variables, rows: Array) -> Array:
    """The (rows, variables) cells, put exactly on their steps in place."""
    for variable, column in zip(variables, rows.T):
        if variable.domain.step is not None:
            column[:] = without_noise(variable.domain, column.copy())
    return rows


@contextmanager
def spooled(surveyor: Surveyor, groups: Sequence[Sequence[Data]], seed: int) -> Iterator[list[Pages]]:
    """Read each group of tables as one. What does not fit a quarter of the memory limit goes to a nameless file."""
    with tempfile.SpooledTemporaryFile(max(1, max_memory() // 4)) as file:
        spools = [Spool(file, surveyor.read(tables), seed) for tables in groups]
        variables = surveyor.conclude()
        yield [Pages(variables, spool, surveyor.recode) for spool in spools]
