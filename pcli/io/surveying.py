"""Reads tables to learn from: their variables are found on the way, and the decisions are noted."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io import column_notes
from pcli.io.cells import RealColumn
from pcli.io.streams import translated_errors
from pcli.io.tables import Absent, Data, TableOptions, Unknown, completed, is_array, opened
from pcli.io.variables import from_stored, to_stored
from pcli.leaves.domains import WHOLE_LINE, Domain
from pcli.leaves.variables import Kind, Variable, Variables, listing
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli_formats.tables import markers
from pcli_formats.tables.absent import ADVICE
from pcli_formats.tables.column import Column
from pcli_formats.tables.names import find_column, fold, no_column, require_column
from pcli_formats.tables.survey import Survey
from pcli_formats.tables.table import Table


class Surveyor:
    """First `read` every table, then `conclude`; `recode` then turns what was read into rows of the variables."""

    def __init__(
        self,
        options: TableOptions | None,
        real: Collection[str] = (),
        categorical: Collection[str] = (),
        ignore: Collection[str] = (),
        known: Variables | None = None,
        *,
        dates: Collection[str] = (),
        gaps: bool = False,
        unknown: Unknown = "error",
        declared: Mapping[str, Domain] | None = None,
        absent: Absent = "error",
    ) -> None:
        """`known` variables are a model's. They keep their domains, and decide the dates and the markers.

        With `gaps`, each column that has any gets a marker. Cells must agree with the `declared` steps and bounds.
        With `unknown` as "missing", a label is a gap if its known variable lacks it, or else the first `read`.
        With `absent` as "missing", a column of theirs that a table lacks is all gaps.
        """
        if unknown not in ("error", "missing"):
            raise BadInput(f"in learning, unknown is error or missing, not {unknown!r}.")
        self._options = options
        self._absent = absent
        self._ignore = _column_names(ignore)
        self._dates = _column_names(dates)
        self._declared = dict(declared or {})
        reals = [*_column_names(real), *self._dates, *_column_names(self._declared)]
        self._kinds = _forced_kinds(reals, _column_names(categorical))
        self._known = None if known is None else {variable.name: variable for variable in known}
        self._learns_gaps = gaps
        self._closes_states = unknown == "missing"
        self._survey: Survey | None = None  # the first table starts it
        self._names: set[str] = set()  # of all the first table's columns, folded
        self._readers: dict[str, RealColumn] = {}  # by column, for dates and declared domains
        self._unseen = set(self._ignore)
        self._kept: list[int] = []  # each variable's column, up to the new markers
        self._marked: list[int] = []  # each new marker's column
        self._codes: dict[int, Array] = {}  # by categorical variable: (states,) the number that stands for each

    def read(self, tables: Sequence[Data]) -> Iterator[Array]:
        """Blocks of (rows, columns), with labels numbered as they are met."""
        marker_names = [name for name, variable in (self._known or {}).items() if variable.marks]
        for data in tables:
            with opened(data, self._options, self._expected_names(), marker_names) as given:
                table = completed(given, self._needed_names(marker_names), self._absent)
                if self._survey is None:
                    if not table.headed and not is_array(data):
                        note(
                            f"{table.source} has no header, so its columns are called x1, x2, …; "
                            "--header overrules that"
                        )
                    self._survey = self._started(table)
                self._note_extra_columns(table, self._survey)
                if self._known:
                    _require_columns(table, self._needed_names(marker_names))
                self._unseen = {name for name in self._unseen if find_column(table, name) is None}
                if self._learns_gaps or marker_names:
                    table.blocks = markers.without_empty_end(table, table.blocks)
                for block in _blocks(table, self._survey):
                    # A row of only gaps is an observation too where they are learned, so a number keeps it alive.
                    yield np.c_[block, np.zeros(len(block))] if self._learns_gaps and self._known is None else block
        if self._closes_states and self._survey:
            self._survey.close_states()

    def _started(self, table: Table) -> Survey:
        known = None if self._known is None else to_stored(self._known.values())
        survey = Survey(table, self._kinds, self._ignore, known)
        self._names = set(map(fold, table.names))
        dated = {require_column(table, name) for name in self._dates}
        declared = {require_column(table, name): domain for name, domain in self._declared.items()}
        for column in survey.columns:
            model = self._known[column.name].domain if self._known else WHOLE_LINE
            place = find_column(table, column.name) if column.forced and (dated or declared) else None
            if self._known and place in dated and not model.dates:
                raise BadInput(f"{column.name} holds no dates in the given model, so --dates cannot name it.")
            if place in dated or place in declared or model.dates:
                domain = WHOLE_LINE if place is None else declared.get(place, WHOLE_LINE)
                self._readers[column.name] = RealColumn(place in dated or bool(model.dates), model.spelling, domain)
                column.read_reals = self._readers[column.name]
        if self._closes_states and self._known:
            survey.close_states()
        return survey

    def _expected_names(self) -> list[str]:
        if self._survey is None:
            return list(self._known or ())
        return [column.name for column in self._survey.columns if column.name]

    def _needed_names(self, marker_names: Collection[str]) -> list[str]:
        left_out = [column.name for column in self._survey.columns if column.left_out] if self._survey else []
        not_needed = {*marker_names, *left_out}
        return [name for name in self._expected_names() if name not in not_needed]

    def _note_extra_columns(self, table: Table, survey: Survey) -> None:
        names = [column.name for column in survey.columns] + self._ignore
        names += [column.marks for column in survey.columns if column.marks]
        wanted = {name.casefold() for name in names}
        extra = [name for name in table.names if name and name.casefold().removeprefix("'") not in wanted]
        if extra:
            note(f"{table.source}: not using {listing(extra)}, since the first table or the given model lacks it")

    def conclude(self) -> Variables:
        if self._unseen:
            raise BadInput(f"there is no column {listing(sorted(self._unseen))} to ignore.")
        columns = self._survey.columns if self._survey else []
        variables: list[Variable] = []
        for at, column in enumerate(columns):
            with translated_errors():
                conclusion = column.conclude()
            if conclusion is None:
                column_notes.note_left_out(column, at + 1)
                continue
            if not column.count and not column.given:
                raise BadInput(f"column {column.name!r} has no values to learn from.")
            variable = self._completed(from_stored(conclusion.variable))
            if not variable.is_real:
                self._codes[len(variables)] = conclusion.codes
            self._kept.append(at)
            variables.append(variable)
            column_notes.note_doubts(column, variable)
        if not variables:
            raise BadInput("the table has no column to learn from.")
        if self._learns_gaps:
            variables += self._new_markers(columns)
        column_notes.note_kinds(variables)
        return tuple(variables)

    def _completed(self, variable: Variable) -> Variable:
        """With its domain and its marks."""
        if self._known:
            known = self._known[variable.name]
            if known.marks and known.states != variable.states:
                raise BadInput(
                    f"column {variable.name!r} marks the gaps of {known.marks}, so it holds only no and yes."
                )
            return known._replace(states=variable.states)
        if variable.name in self._readers:
            return variable._replace(domain=self._readers[variable.name].domain)
        return variable

    def _new_markers(self, columns: Sequence[Column]) -> list[Variable]:
        gappy = [at for at in self._kept if columns[at].has_gaps and not columns[at].marks]
        if self._known:
            marked = {variable.marks for variable in self._known.values()}
            unmarked = [columns[at].name for at in gappy if columns[at].name not in marked]
            if unmarked:
                note(f"not learning the gaps of {listing(unmarked)}, since the given model has no variable for them")
            return []
        self._marked = gappy
        new = [from_stored(markers.marker_of(columns[at].name)) for at in gappy]
        for marker in new:
            if fold(marker.name) in self._names:
                raise BadInput(
                    f"--gaps needs the name {marker.name!r} for the gaps of {marker.marks}, and a column has it. "
                    "Rename that column."
                )
        return new

    def recode(self, block: Array) -> Array:
        """A block (rows, columns) from `read` as (rows, variables), with states' positions."""
        rows = block[:, self._kept]
        for variable, codes in self._codes.items():
            rows[:, variable] = _positions(codes, rows[:, variable])
        return np.c_[rows, markers.states_of(block[:, self._marked])] if self._marked else rows


def _positions(codes: Array, column: Array) -> Array:
    """The position among the codes (states,) of each number of a column (rows,); nan for any other."""
    order = np.argsort(codes)
    nearest = order[np.minimum(codes[order].searchsorted(column), len(codes) - 1)]
    return np.where(codes[nearest] == column, nearest, np.nan)


def _column_names(names: Collection[str]) -> list[str]:
    listed = [names] if isinstance(names, str) else list(names)
    if not all(isinstance(name, str) for name in listed):
        raise BadInput("columns are chosen by name, and those of an array are called x1, x2, ….")
    return listed


def _forced_kinds(real: list[str], categorical: list[str]) -> dict[str, Kind]:
    twice = set(real) & set(categorical)
    if twice:
        raise BadInput(f"{listing(sorted(twice))} cannot be both real and categorical.")
    kinds: dict[str, Kind] = dict.fromkeys(real, "real")
    for name in categorical:
        kinds[name] = "categorical"
    return kinds


def _require_columns(table: Table, names: Collection[str]) -> None:
    present = set(table.names)
    for name in names:
        if name not in present and find_column(table, name) is None:
            raise no_column(table, name, ADVICE)


def _blocks(table: Table, survey: Survey) -> Iterator[Array]:
    """The table's blocks as (rows, columns). It must have one."""
    empty = True
    for block in map(survey.reader(table), table.blocks):
        empty = False
        yield block
    if empty:
        raise BadInput(f"{table.source}: the table is empty: it has no rows below its header.")
