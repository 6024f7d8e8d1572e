"""The table that a learner is given: training rows by the page, and validation rows in memory."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from pcli.arrays.ragged import Array
from pcli.learning.data.domains import says_something, spread_over_cells
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.spool import Pages
from pcli.learning.data.standardization import FARTHEST, Standardization, cell_width
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note

ROWS_PER_HELD_OUT = 10  # the usual tenth
MAX_HELD_OUT = 20_000  # more would sharpen the validation score little, and are scored after every epoch


@dataclass(frozen=True, eq=False)
class Table:
    """A table never changes, and its arrays are read-only. Whoever needs another derives it.

    Each training value is spread evenly over its cell, so no leaf gains by being narrower. The cell is that of the
    variable's domain. Where domains were not looked for, it is the step to which the column seems rounded.
    """

    source: Pages
    seed: int  # of all that is random in learning from this table
    digest: str  # of the variables and of every row that was read
    held_out: int  # the rows at the start of the source's first page that only validate
    valid: Array  # (rows, variables)
    validates_on_training: bool  # there were too few rows to hold any out
    standardization: Standardization
    jitter: Array  # (variables,) the width over which each training cell is spread
    follows_domain: Array  # (variables,) whether only the domain's cells are spread over
    options: tuple[str, ...] = ()  # the words of the command line that decided its columns
    _last_page: dict[int, Array] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        self.valid.setflags(write=False)
        self.jitter.setflags(write=False)
        self.follows_domain.setflags(write=False)

    @staticmethod
    def of(source: Pages, seed: int, valid: Pages | None = None) -> Table:
        """Without `valid`, some of the rows are held out."""
        require_rows(source, valid)
        first = source.page(0)
        if valid is None:
            held_out = min(sum(source.sizes) // ROWS_PER_HELD_OUT, MAX_HELD_OUT, len(first) // 2)
            valid_rows = (first[:held_out] if held_out else first).copy()
        else:
            held_out = 0
            valid_rows = valid.page(0)
        standardization = Standardization.of(source.variables, first)
        _note_far_cells(source.variables, first, standardization)
        follows_domain = np.array([says_something(variable.domain) for variable in source.variables])
        return Table(
            source=source,
            seed=seed,
            digest=_digest(source, valid),
            held_out=held_out,
            valid=valid_rows,
            validates_on_training=valid is None and not held_out,
            standardization=standardization,
            jitter=np.where(follows_domain, _cell_widths(source.variables), standardization.resolution),
            follows_domain=follows_domain,
        )

    def spread_by_domains(self) -> Table:
        """The same rows, spread only over the cells of their domains, also where a domain is the whole line."""
        return replace(self, jitter=_cell_widths(self.variables), follows_domain=np.ones(len(self.variables), bool))

    def standardized_by(self, standardization: Standardization) -> Table:
        """The same rows, with other centres, scales and rounding steps. Domains stay as they are."""
        jitter = np.where(self.follows_domain, self.jitter, standardization.resolution)
        return replace(self, standardization=standardization, jitter=jitter)

    def without_jitter(self, exact: Array) -> Table:
        """The same rows, with the cells left as they were read where the (variables,) flags are set."""
        return replace(self, jitter=np.where(exact, 0.0, self.jitter))

    @property
    def variables(self) -> Variables:
        return self.source.variables

    @property
    def sizes(self) -> tuple[int, ...]:
        """The training rows of each page."""
        first, *others = self.source.sizes
        return (first - self.held_out, *others)

    @property
    def rows(self) -> int:
        """The training rows in all."""
        return sum(self.sizes)

    def page(self, page: int) -> Array:
        """One page's (rows, variables) training cells, with nan for gaps."""
        if page not in self._last_page:
            self._last_page.clear()
            self._last_page[page] = self._read(page)
        return self._last_page[page]

    def _read(self, page: int) -> Array:
        """A page's (rows, variables) cells, less the held-out rows and with their jitter."""
        rows = self.source.page(page)
        if page == 0:
            rows = rows[self.held_out :]
        if self.jitter.any():
            places = generator(self.seed, Purpose.JITTER, page).random((len(rows), len(self.variables)))
            rows += (places - 0.5) * np.where(self.follows_domain, 0.0, self.jitter)
            for at in np.flatnonzero(self.follows_domain & (self.jitter > 0)):
                rows[:, at] = spread_over_cells(self.variables[at].domain, rows[:, at].copy(), places[:, at])
        rows.setflags(write=False)
        return rows

    def pages(self) -> Iterator[Array]:
        """Every (rows, variables) page in turn."""
        return map(self.page, range(len(self.sizes)))

    def sample(self, rows: int) -> Array:
        """Random training cells of shape (rows, variables), as many rows as one page has at most."""
        return self.page(0)[:rows]


def require_rows(source: Pages, valid: Pages | None) -> None:
    if not source.sizes or (valid is not None and not valid.sizes):
        raise BadInput("the table is empty: all its cells are gaps.")


def _cell_widths(variables: Variables) -> Array:
    """The (variables,) widths of their domains' cells."""
    return np.array([cell_width(variable) for variable in variables], float)


def _digest(source: Pages, valid: Pages | None) -> str:
    """Checkpoints are matched to their data by this digest, so the text that it hashes must never change."""
    variables = [f"Variable(name={variable.name!r}, states={variable.states!r})" for variable in source.variables]
    listed = f"({variables[0]},)" if len(variables) == 1 else f"({', '.join(variables)})"
    of_valid = None if valid is None else valid.spool.digest
    return hashlib.sha256(f"({listed}, {source.spool.digest!r}, {of_valid!r})".encode()).hexdigest()


def _note_far_cells(variables: Variables, rows: Array, standardization: Standardization) -> None:
    """Name the variables with a value among the (rows, variables) cells that training will clip."""
    far = np.abs(rows - standardization.centre) > FARTHEST * standardization.scale
    for at in np.flatnonzero(far.any(axis=0)):
        note(
            f"{variables[at].name} has values a billion times its spread away, which are fitted poorly; "
            "--missing makes them gaps"
        )
