"""The marginals of all variables."""

from pcli.analysis import marginals as analysis
from pcli.api.arguments import (
    CircuitLike,
    Condition,
    as_absent,
    as_circuit,
    as_condition,
    as_data,
    as_flag,
    as_restructuring,
    as_table_options,
)
from pcli.api.tables import Frame
from pcli.io.frames import frame_of
from pcli.io.marginals import MarginalsTable
from pcli.io.streams import Path
from pcli.io.tables import Absent, Columns, Data, Gaps, TableOptions, Unknown, read_rows

__all__ = ["marginals"]


def marginals(
    p: CircuitLike,
    given: Condition | None = None,
    *,
    rows: Data | None = None,
    table: TableOptions | None = None,
    unknown: Unknown = "error",
    absent: Absent = "error",
    as_frame: bool = False,
    evidence: Path | None = None,
    restructure: bool = False,
) -> Columns | Frame:
    """Every variable's distribution, as the columns "variable", "state", "probability", "mean" and "std".

    A categorical variable has a line for each state, and a real one has one line. A cell that does not apply or has no
    value is nan, or None for a state. Dates count days or seconds since 1970. With `rows`, the lines are repeated given
    each row's cells, and a first column "row" counts from 1.
    """
    with as_restructuring(restructure):
        p = as_circuit(p, "p")
        condition = as_condition(given, evidence)
        as_frame = as_flag(as_frame, "as_frame")
        if rows is None:
            columns = MarginalsTable(p.variables, numbered=False).columns([analysis.marginals(p, condition)])
        else:
            gaps = Gaps(absent=as_absent(absent))
            cells = read_rows(as_data(rows, "rows"), p.variables, as_table_options(table), unknown, gaps)
            blocks = analysis.marginals_of_rows(p, cells, condition)
            columns = MarginalsTable(analysis.listed_for_rows(p), numbered=True).columns(blocks)
        return frame_of(columns) if as_frame else columns
