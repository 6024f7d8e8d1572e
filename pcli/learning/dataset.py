"""The rows to learn from, shuffled into pages so that only one page need be in memory."""

from __future__ import annotations

import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import IO, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.resources import max_memory

PAGE_CELLS, MIN_PAGE_ROWS = 1 << 20, 8192
MAX_HELD_OUT = 20_000
FARTHEST = 1e9  # in standard units; float32 cannot square much more


def generator(seed: int, *purpose: int) -> np.random.Generator:
    """Random numbers for one purpose. No stream depends on how much of another was used, so a run can resume."""
    return np.random.default_rng([seed, *purpose])


SHUFFLE, DEAL, JITTER, ORDER, STRUCTURE = range(5)


class Units(NamedTuple):
    """Each variable's own origin and unit, and the step to which it seems rounded. Categorical ones have 0, 1 and 0."""

    centre: Array
    scale: Array
    resolution: Array

    @staticmethod
    def of(variables: Variables, rows: Array) -> Units:
        each = [
            (0.0, 1.0, 0.0) if v.states else _units(v.name, column[~np.isnan(column)])
            for v, column in zip(variables, rows.T)
        ]
        return Units(*np.array(each).T)


def _units(name: str, values: Array) -> tuple[float, float, float]:
    distinct = np.unique(values)
    if len(distinct) < 2:
        value = float(distinct[0]) if len(distinct) else 0.0
        last_digit = 10.0 ** int(Decimal(f"{value:.9g}").as_tuple().exponent)
        return value, last_digit, last_digit
    centre, resolution = float(np.median(values)), float(np.quantile(np.diff(distinct), 0.1, method="lower"))
    # The spread of the cells that differ from the median: neither outliers nor a mass of zeros sways it.
    scale = max(1.5 * float(np.median(np.abs(values[values != centre] - centre))), resolution)
    if not 1e-100 < scale < 1e100:
        raise BadInput(
            f"{name} spreads over {scale:.3g}, outside the range 1e-100 to 1e100 that can be learned. Rescale it."
        )
    return centre, scale, max(resolution, 8 * float(np.spacing(abs(centre))))


class Spool:
    """Rows in shuffled chunks, in memory or a temporary file. Page p takes the p-th slice of every chunk."""

    def __init__(self, file: IO[bytes], blocks: Iterable[Array], seed: int) -> None:
        self._file, self._chunks, self._width = file, list[tuple[int, int]](), 0
        digest, start = hashlib.sha256(), file.seek(0, 2)
        for index, chunk in enumerate(_chunks(blocks)):
            digest.update(np.where(np.isnan(chunk), np.nan, chunk + 0.0).tobytes())
            try:
                file.write(generator(seed, SHUFFLE, index).permutation(chunk).data)
                file.flush()
            except OSError as error:
                raise BadInput(
                    f"the table cannot be kept in the temporary folder ($TMPDIR): {error.strerror}."
                ) from None
            self._chunks.append((start, len(chunk)))
            start, self._width = start + chunk.nbytes, chunk.shape[1]
        self.digest, self.pages, self._seed = digest.hexdigest(), len(self._chunks), seed

    def _slices(self, page: int) -> list[tuple[int, int]]:
        cuts = [(start, rows * page // self.pages, rows * (page + 1) // self.pages) for start, rows in self._chunks]
        return [(start + 8 * self._width * first, last - first) for start, first, last in cuts]

    def size(self, page: int) -> int:
        return sum(rows for _, rows in self._slices(page))

    def page(self, page: int) -> Array:
        parts = []
        for start, rows in self._slices(page):
            self._file.seek(start)
            parts.append(np.frombuffer(self._file.read(8 * self._width * rows)).reshape(rows, self._width))
        return generator(self._seed, DEAL, page).permutation(np.concatenate(parts))


def _chunks(blocks: Iterable[Array]) -> Iterator[Array]:
    """Runs of a fixed length, whatever the reader's blocks were. A row of gaps has probability 1 under any model."""
    held, count = list[Array](), 0
    for block in blocks:
        held.append(block[~np.isnan(block).all(axis=1)])
        count, size = count + len(held[-1]), max(MIN_PAGE_ROWS, PAGE_CELLS // max(1, block.shape[1]))
        while count >= size:
            joined = np.concatenate(held)
            held, count = [joined[size:].copy()], count - size
            yield np.ascontiguousarray(joined[:size])
    if count:
        yield np.ascontiguousarray(np.concatenate(held))


class Dataset:
    """Training rows by the page, and validation rows in memory.

    Training cells of rounded columns are spread evenly over their rounding step, so no leaf gains by being narrower.
    """

    def __init__(
        self, variables: Variables, spool: Spool, recode: Callable[[Array], Array], valid: Spool | None, seed: int
    ) -> None:
        if not spool.pages or (valid and not valid.pages):
            raise BadInput("the table is empty: all its cells are gaps.")
        self.variables, self.seed, self._spool, self._recode = variables, seed, spool, recode
        self.digest = hashlib.sha256(repr((variables, spool.digest, valid and valid.digest)).encode()).hexdigest()
        first, self.sizes = recode(spool.page(0)), [spool.size(page) for page in range(spool.pages)]
        self.held_out = 0 if valid else min(sum(self.sizes) // 10, MAX_HELD_OUT, len(first) // 2)
        self.valid = recode(valid.page(0)) if valid else first[: self.held_out or None].copy()
        self.validates_on_training = not valid and not self.held_out
        self.sizes[0] -= self.held_out
        self.rows, self.units = sum(self.sizes), Units.of(variables, first)
        for at in np.flatnonzero(np.any(np.abs(first - self.units.centre) > FARTHEST * self.units.scale, axis=0)):
            note(
                f"{variables[at].name} has values a billion times its spread away, which are fitted poorly; --missing makes them gaps"
            )
        self.jitter = self.units.resolution.copy()
        self._cached: tuple[int, Array] | None = None

    def page(self, page: int) -> Array:
        if self._cached is None or self._cached[0] != page:
            self._cached = None
            rows = self._recode(self._spool.page(page))[0 if page else self.held_out :]
            if self.jitter.any():
                rows += (generator(self.seed, JITTER, page).random(rows.shape) - 0.5) * self.jitter
            self._cached = page, rows
        return self._cached[1]

    def sample(self, rows: int) -> Array:
        """Random training rows, as many as one page has at most."""
        return self.page(0)[:rows]


@contextmanager
def spooled(surveyor: Surveyor, groups: Sequence[Sequence[Data]], seed: int) -> Iterator[tuple[Variables, list[Spool]]]:
    """Read each group of tables as one. What does not fit a quarter of the memory limit goes to a nameless file."""
    with tempfile.SpooledTemporaryFile(max(1, max_memory() // 4)) as file:
        spools = [Spool(file, surveyor.read(tables), seed) for tables in groups]
        yield surveyor.conclude(), spools
