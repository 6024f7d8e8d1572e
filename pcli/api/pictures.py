"""Pictures of circuits and of their distributions."""

from collections.abc import Iterable
from functools import partial

from pcli.api.arguments import (
    CircuitLike,
    Names,
    as_absent,
    as_circuit,
    as_circuits,
    as_data,
    as_flag,
    as_list,
    as_names,
    as_path,
    as_table_options,
    as_whole,
    optional,
)
from pcli.io.streams import Path
from pcli.io.tables import Absent, Data, Gaps, TableOptions, read_rows
from pcli.pictures import dot, plots
from pcli.pictures.plots import Figure
from pcli.runtime.errors import BadInput

__all__ = ["draw", "plot"]


def plot(
    models: CircuitLike | Iterable[CircuitLike],
    output: Path | None = None,
    data: Data = None,
    variables: Names | None = None,
    curve: bool = False,
    shape: tuple[int, int] | None = None,
    seed: int = 0,
    table: TableOptions | None = None,
    *,
    absent: Absent = "error",
) -> Figure:
    """Draw models' exact marginals of one and two variables, over `data` if it is given, as a matplotlib figure.

    `output` is a PNG, SVG or PDF file to write it to.
    `curve` draws their learning curves instead, and `shape` their samples as images of that height and width.
    """
    circuits = as_circuits(models, "models")
    if not circuits:
        raise BadInput("models must hold at least one circuit.")
    output = optional(as_path, output, "output")
    curve = as_flag(curve, "curve")
    asks_for_marginals = data is not None or variables is not None
    if sum([curve, shape is not None, asks_for_marginals]) > 1:
        raise BadInput(
            "a plot shows the marginals, the learning curve or images, and the options ask for more than one."
        )
    if curve:
        return plots.plot_curves(circuits, output)
    if shape is not None:
        return plots.plot_images(circuits, output, _as_shape(shape, "shape"), as_whole(seed, "seed"))
    names = optional(as_names, variables, "variables")
    options = as_table_options(table)
    gaps = Gaps(absent=as_absent(absent))
    read = None if data is None else partial(read_rows, as_data(data), options=options, gaps=gaps)
    return plots.plot_marginals(circuits, output, names, read)


def _as_shape(value: object, name: str) -> tuple[int, int]:
    sides = as_list(value, name, "a height and a width")
    if len(sides) != 2:
        raise BadInput(f"{name} must be a height and a width, not {len(sides)} numbers.")
    height, width = (as_whole(side, f"each side of {name}", least=1) for side in sides)
    return height, width


def draw(circuit: CircuitLike) -> str:
    """A small circuit unit by unit, and a large one by its layers, as the text of a Graphviz graph."""
    return dot.draw(as_circuit(circuit, "circuit"))
