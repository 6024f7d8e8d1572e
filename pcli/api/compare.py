"""The function that compares two tables."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from pcli.analysis import compare as comparing
from pcli.analysis.drift.schema import schema_of
from pcli.api.arguments import Names, as_data, as_names, as_path, as_seed, as_table_options
from pcli.api.columns import End, as_column_options, surveyor_for
from pcli.io.outlines import Outline, rereadable
from pcli.io.streams import Path
from pcli.io.tables import Data, TableOptions
from pcli.learning.data.options import ColumnOptions
from pcli.learning.data.spool import spooled
from pcli.leaves.variables import listing
from pcli.pictures.findings import draw_findings, findings_figure
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import single_threaded_blas

__all__ = ["compare"]


def compare(
    a: Data,
    b: Data,
    seed: int = 0,
    real: Names = (),
    categorical: Names = (),
    ignore: Names = (),
    table: TableOptions | None = None,
    *,
    step: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[End, End]] | None = None,
    continuous: bool = False,
    dates: Names = (),
    plot: Path | None = None,
) -> dict[str, Any]:
    """How two tables differ. `findings` has the strongest first, each with its `kind`, `columns`, `p_value` and `text`.

    `differs` is true exactly when there is one, and `p_value` is the least of all tests. From a deterministic model of
    each table come, in nats: `kld` and `reverse_kld`; `noise` and `reverse_noise`, the KLD between the two halves of
    each table; and `columns`, the KLD of each marginal. `only_in_a` and `only_in_b` are the states that one table
    lacks. `plot` names a PNG, SVG or PDF file for a picture of the findings.
    """
    columns = as_column_options(step, bounds, continuous, dates)
    seed = as_seed(seed)
    table = as_table_options(table)
    surveyor_for(table, real, categorical, ignore, columns)  # refuses wrong names before a pipe is used up
    real = as_names(real, "real")
    categorical = as_names(categorical, "categorical")
    ignore = as_names(ignore, "ignore")
    with ExitStack() as stack:
        figure = None if plot is None else stack.enter_context(findings_figure(as_path(plot, "plot")))
        a = stack.enter_context(rereadable(as_data(a, "a")))
        b = stack.enter_context(rereadable(as_data(b, "b")))
        of_a = Outline.of(a, table)
        of_b = Outline.of(b, table, [name for name in of_a.names if name not in ignore])
        declared = [*real, *categorical, *columns.dates, *columns.declared]
        schema = schema_of(of_a, of_b, ignore, declared)
        if schema.left_out and not schema.shared:
            raise BadInput(
                f"the tables share no column of one kind: {of_a.source} has {listing(of_a.names)}, "
                f"and {of_b.source} has {listing(of_b.names)}."
            )
        gone = {name for name in declared if (of_a.find(name) or of_b.find(name)) in schema.left_out}
        columns = _without(gone, columns)
        real = [name for name in real if name not in gone]
        categorical = [name for name in categorical if name not in gone] + schema.categorical
        surveyor = surveyor_for(table, real, categorical, [*ignore, *schema.left_out], columns)
        with single_threaded_blas(), spooled(surveyor, [[a], [b]], seed) as tables:
            comparison = comparing.compare(tables, columns, seed, schema.findings)
        if figure is not None:
            draw_findings(figure, comparison)
    return comparison.report


def _without(names: Collection[str], options: ColumnOptions) -> ColumnOptions:
    """The options, less what they say of these columns."""
    return replace(
        options,
        step={name: step for name, step in options.step.items() if name not in names},
        bounds={name: ends for name, ends in options.bounds.items() if name not in names},
        dates=tuple(name for name in options.dates if name not in names),
    )
