"""Plots of marginals, learning curves and samples as images, with matplotlib."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.io.streams import Path, replacing
from pcli.leaves.variables import Variables, find, listing, union
from pcli.pictures.marginals import Marginals
from pcli.pictures.panels import draw_panels
from pcli.queries.sampling import draws
from pcli.runtime.errors import BadInput
from pcli.runtime.extras import loading
from pcli.runtime.notes import note, printable

Figure: TypeAlias = Any  # matplotlib's, which is imported only when a plot is made
RowReader: TypeAlias = Callable[[Variables], Iterator[Array]]  # gives a table's blocks of (rows, variables)

# The panels grow with the square of the number of variables.
SHOWN = 5  # unless others are asked for
MAX_SHOWN = 12  # 78 panels
# A histogram gains little from more of a table, and reading it all would take long.
MAX_BLOCKS = 20  # read from the table's start
MAX_ROWS = 100_000  # chosen from those blocks

SHEET = (4, 8)  # images down and across
SHEET_INCHES = (8, 4.2)  # width and height, by eye, with the title
SHEET_MARGIN_INCHES = 0.3  # by eye
CLIPPED = (
    0.02  # the share of the pixels that is drawn fully white, and fully black, so that outliers do not grey the rest
)
DOTS_PER_INCH = 110  # sharp enough on a screen, in a small file

# Names are never read as formulas, and neither the time nor random ids end up in the file.
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.hashsalt": "pcli",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
UNDATED: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def plot_marginals(
    models: Sequence[Circuit], output: Path | None, variables: Sequence[str] | None, read: RowReader | None
) -> Figure:
    """Draw models' exact marginals of one and two variables, over a table if there is one to `read`."""
    with new_figure(output) as figure:
        shown = _shown_variables(models, variables)
        marginals = [Marginals(model) for model in models]
        draw_panels(figure, marginals, shown, _some_rows(read, shown))
        _legend(figure, models)
    return figure


def plot_curves(models: Sequence[Circuit], output: Path | None) -> Figure:
    """Draw models' learning curves."""
    with new_figure(output) as figure:
        _curves(figure, models)
    return figure


def plot_images(models: Sequence[Circuit], output: Path | None, shape: tuple[int, int], seed: int) -> Figure:
    """Draw models' samples as images of this height and width."""
    with new_figure(output) as figure:
        _images(figure, models, shape, seed)
    return figure


@contextmanager
def new_figure(output: Path | None) -> Iterator[Any]:
    """An empty figure, which is written to the file, if there is one, when the block ends well."""
    with loading("matplotlib", "plot", install="matplotlib"):
        import matplotlib
        from matplotlib.figure import Figure
    suffix = ".png" if output is None else os.path.splitext(output)[1]
    format = suffix.removeprefix(".").lower()
    if format not in UNDATED:
        raise BadInput(f"{output}: a plot is written as .png, .svg or .pdf.")
    with matplotlib.rc_context(STYLE):
        figure = Figure(layout="constrained")
        yield figure
        if output is None:
            figure.draw_without_rendering()  # makes the ticks' labels while the style holds
        else:
            with replacing(output) as stream:
                figure.savefig(stream, format=format, dpi=DOTS_PER_INCH, metadata=UNDATED[format])
    # A notebook knows how to show figures only once pyplot has been used.
    vars(figure)["_repr_png_"] = partial(_png, figure)


def _png(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=DOTS_PER_INCH)
    return stream.getvalue()


def _legend(figure: Any, models: Sequence[Circuit]) -> None:
    from matplotlib.lines import Line2D

    lines = [Line2D([], [], color=f"C{at}") for at in range(len(models))]
    names = [printable(model.source) for model in models]
    figure.legend(lines, names, loc="outside upper center", ncols=4, frameon=False)


def _curves(figure: Any, models: Sequence[Circuit]) -> None:
    axes = figure.subplots()
    for model in models:
        try:
            scores = [float(score) for score in model.provenance["curve"].split(",")]
        except (KeyError, ValueError):
            raise BadInput(
                f"{model.source} has no learning curve. Only a model that was trained in epochs has one."
            ) from None
        axes.plot(range(1, len(scores) + 1), scores, marker=".")
    axes.set(xlabel="epoch", ylabel="validation log-likelihood per row (nats)")
    axes.xaxis.get_major_locator().set_params(integer=True)
    _legend(figure, models)


def _images(figure: Any, models: Sequence[Circuit], shape: tuple[int, int], seed: int) -> None:
    width, height = SHEET_INCHES
    figure.set_size_inches(width, SHEET_MARGIN_INCHES + height * len(models))
    for axes, model in zip(figure.subplots(len(models), squeeze=False)[:, 0], models):
        sheet = _sheet(model, shape, seed)
        white, black = np.quantile(sheet, [CLIPPED, 1 - CLIPPED])
        axes.imshow(sheet, cmap="gray_r", vmin=white, vmax=black, interpolation="nearest")
        axes.set_title(printable(model.source))
        axes.axis("off")


def _sheet(model: Circuit, shape: tuple[int, int], seed: int) -> Array:
    """Samples side by side in one image, (images down * height, images across * width)."""
    height, width = shape
    others = len(model.variables) - height * width
    if min(shape) < 1 or others not in (0, 1):  # one more may be a label
        raise BadInput(f"{model.source} has {len(model.variables)} variables, which are no image of {height}x{width}.")
    down, across = SHEET
    samples = np.concatenate(list(draws(model, down * across, seed)))
    pixels = samples[:, : height * width]
    for column, variable in zip(pixels.T, model.variables):
        if variable.values:  # states that are numbers are drawn as those
            column[:] = np.array(variable.values)[column.astype(np.int64)]
    images = pixels.reshape(down, across, height, width)
    return images.swapaxes(1, 2).reshape(down * height, across * width)


def _shown_variables(models: Sequence[Circuit], names: Sequence[str] | None) -> Variables:
    """The named variables, with the states of all the models."""
    if names is None:
        names = _default_names(models)
    if not 0 < len(names) <= MAX_SHOWN or len(set(names)) < len(names):
        raise BadInput(f"a plot shows from 1 to {MAX_SHOWN} different variables that all its models have.")
    everything = union(*(model.variables for model in models))
    return tuple(everything[at] for at in find(everything, names))


def _default_names(models: Sequence[Circuit]) -> list[str]:
    """The first few variables that all the models have, with constants and markers of gaps last."""
    shared = [name for name in models[0].names if all(name in model.names for model in models)]
    dull = {v.name for v in models[0].variables if len(v.states) == 1 or v.domain.low == v.domain.high or v.marks}
    names = sorted(shared, key=lambda name: name in dull)[:SHOWN]
    if len(shared) > SHOWN:
        note(f"showing {listing(names)}; --variables chooses others")
    return names


def _some_rows(read: RowReader | None, variables: Variables) -> Array:
    """Rows from a table's start in random order, (rows, variables). Without a table there are none."""
    blocks = [np.zeros((0, len(variables)))]
    if read is not None:
        blocks += islice(read(variables), MAX_BLOCKS)
    return np.random.default_rng(0).permutation(np.concatenate(blocks))[:MAX_ROWS]
