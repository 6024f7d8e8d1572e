"""The function that compares two tables."""

from collections.abc import Mapping
from typing import Any

from pcli.analysis import compare as comparing
from pcli.api.arguments import Names, as_data, as_seed
from pcli.api.columns import End, as_column_options, surveyor_for
from pcli.io.tables import Data, TableOptions
from pcli.learning.data.preparation import prepared_together
from pcli.learning.data.spool import spooled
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
) -> dict[str, Any]:
    """Learn a deterministic model of each table on one vtree, and report, in nats:

    `kld` and `reverse_kld`; `noise` and `reverse_noise`, the KLD between the two halves of each table; `columns`, the
    KLD of each marginal; `only_in_a` and `only_in_b`, the states that one table lacks; and the verdict `differs` with
    its `p_value`. The models have the same domains, which are found in both tables together.
    """
    columns = as_column_options(step, bounds, continuous, dates)
    seed = as_seed(seed)
    surveyor = surveyor_for(table, real, categorical, ignore, columns)
    groups = [[as_data(a, "a")], [as_data(b, "b")]]
    with single_threaded_blas(), spooled(surveyor, groups, seed) as tables:
        of_a, of_b = prepared_together(tables, columns)
        return comparing.compare(of_a, of_b, seed)
