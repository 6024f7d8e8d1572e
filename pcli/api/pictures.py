"""Pictures of circuits and of their distributions."""

from collections.abc import Iterable

from pcli.api.arguments import (
    CircuitLike,
    Names,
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
from pcli.io.tables import Data, TableOptions
from pcli.pictures import dot, plots
from pcli.runtime.errors import BadInput

__all__ = ["draw", "plot"]


def plot(
    models: CircuitLike | Iterable[CircuitLike],
    output: Path,
    data: Data = None,
    variables: Names | None = None,
    curve: bool = False,
    shape: tuple[int, int] | None = None,
    seed: int = 0,
    table: TableOptions | None = None,
) -> None:
    """Draw models' exact marginals of one and two variables, over `data` if it is given, to a PNG, SVG or PDF file.

    `curve` draws their learning curves instead, and `shape` their samples as images of that height and width.
    """
    circuits = as_circuits(models, "models")
    if not circuits:
        raise BadInput("models must hold at least one circuit.")
    output = as_path(output, "output")
    curve = as_flag(curve, "curve")
    asks_for_marginals = data is not None or variables is not None
    if sum([curve, shape is not None, asks_for_marginals]) > 1:
        raise BadInput(
            "a plot shows the marginals, the learning curve or images, and the options ask for more than one."
        )
    if curve:
        plots.plot_curves(circuits, output)
    elif shape is not None:
        plots.plot_images(circuits, output, _as_shape(shape, "shape"), as_whole(seed, "seed"))
    else:
        names = optional(as_names, variables, "variables")
        plots.plot_marginals(circuits, output, names, optional(as_data, data, "data"), as_table_options(table))


def _as_shape(value: object, name: str) -> tuple[int, int]:
    sides = as_list(value, name, "a height and a width")
    if len(sides) != 2:
        raise BadInput(f"{name} must be a height and a width, not {len(sides)} numbers.")
    height, width = (as_whole(side, f"each side of {name}", least=1) for side in sides)
    return height, width


def draw(circuit: CircuitLike) -> str:
    """A small circuit unit by unit, and a large one by its layers, as the text of a Graphviz graph."""
    return dot.draw(as_circuit(circuit, "circuit"))
