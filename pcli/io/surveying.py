"""Reads tables to learn from: their variables are found on the way, and the decisions are noted."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from pcli.arrays.ragged import Array
from pcli.io.tables import Data, TableOptions, opened
from pcli.leaves.variables import Variable, Variables, listing
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli_formats.tables.columns import find_column
from pcli_formats.tables.survey import Survey


class Surveyor:
    """First `read` every table, then `conclude`; `recode` then turns what was read into rows of the variables."""

    def __init__(
        self,
        options: TableOptions | None,
        real: Collection[str] = (),
        categorical: Collection[str] = (),
        ignore: Collection[str] = (),
        known: Variables | None = None,
    ) -> None:
        real, categorical, ignore = (
            [names] if isinstance(names, str) else names for names in (real, categorical, ignore)
        )
        if not all(isinstance(name, str) for name in (*real, *categorical, *ignore)):
            raise BadInput("columns are chosen by name, and those of an array are called x1, x2, ….")
        if twice := set(real) & set(categorical):
            raise BadInput(f"{listing(sorted(twice))} cannot be both real and categorical.")
        self._options, self._ignore, self._known = options, ignore, None if known is None else dict(known)
        self._kinds = dict.fromkeys(real, "real") | dict.fromkeys(categorical, "categorical")
        self._survey: Survey | None = None
        self._unseen = set(ignore)
        self._codes: list[tuple[int, Array]] = []

    def read(self, tables: Sequence[Data]) -> Iterator[Array]:
        for data in tables:
            expected = (
                [column.name for column in self._survey.columns if column.name]
                if self._survey
                else list(self._known or ())
            )
            with opened(data, self._options, expected) as table:
                if not self._survey and not table.headed and table.source != "the array":
                    note(f"{table.source} has no header, so its columns are called x1, x2, …; --header overrules that")
                self._survey = self._survey or Survey(table, self._kinds, self._ignore, self._known)
                wanted = {column.name.casefold() for column in self._survey.columns} | {
                    name.casefold() for name in self._ignore
                }
                if extra := [name for name in table.names if name and name.casefold().removeprefix("'") not in wanted]:
                    note(
                        f"{table.source}: not using {listing(extra)}, since the first table or the given model lacks it"
                    )
                self._unseen -= {name for name in self._unseen if find_column(table, name) is not None}
                empty = True
                for block in map(self._survey.reader(table), table.blocks):
                    empty = False
                    yield block
                if empty:
                    raise BadInput(f"{table.source}: the table is empty: it has no rows below its header.")

    def conclude(self) -> Variables:
        if self._unseen:
            raise BadInput(f"there is no column {listing(sorted(self._unseen))} to ignore.")
        variables = []
        for at, column in enumerate(self._survey.columns if self._survey else []):
            if (found := column.conclude()) is None:
                way_in = ". --real or --categorical keeps it" if column.name and column.count else ""
                note(f"leaving out column {column.name or at + 1}: {column.left_out}{way_in}")
                continue
            if not column.count and not column.given:
                raise BadInput(f"column {column.name!r} has no values to learn from.")
            variables.append(Variable(column.name, found[0]))
            self._codes.append((at, found[1]))
            for doubt in column.doubts():
                note(f"{column.name}: {doubt}")
            if column.given and len(found[0]) > len(column.given):
                note(f"{column.name} has states that the given model lacks: {listing(found[0][len(column.given) :])}")
        if not variables:
            raise BadInput("the table has no column to learn from.")
        kinds = {kind: [v.name for v in variables if v.kind == kind] for kind in ("real", "categorical")}
        note("; ".join(f"{kind}: {listing(names)}" for kind, names in kinds.items() if names))
        return tuple(variables)

    def recode(self, block: Array) -> Array:
        rows = block[:, [at for at, _ in self._codes]]
        for column, (_, codes) in zip(rows.T, self._codes):
            if len(codes):
                order, present = np.argsort(codes), ~np.isnan(column)
                column[present] = order[codes[order].searchsorted(column[present])]
        return rows
