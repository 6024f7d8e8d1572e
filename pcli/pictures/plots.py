"""Plots of marginals, learning curves and samples as images, with matplotlib."""

import os
from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit, aligned
from pcli.io.streams import Path, replacing
from pcli.io.tables import Data, TableOptions, read_rows
from pcli.leaves.variables import Variable, find, listing
from pcli.pictures.marginals import Marginals
from pcli.queries.sampling import draws
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note, printable

SHOWN, MAX_SHOWN, MAX_STATES, MAX_POINTS = 5, 12, 20, 5000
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


def plot(
    models: Circuit | Sequence[Circuit],
    output: Path,
    data: Data = None,
    variables: Sequence[str] | None = None,
    curve: bool = False,
    shape: tuple[int, int] | None = None,
    seed: int = 0,
    table: TableOptions | None = None,
) -> None:
    """Draw models' exact marginals of one and two variables, over `data` if it is given, to a PNG, SVG or PDF file.

    `curve` draws their learning curves instead, and `shape` their samples as images of that height and width.
    """
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        raise BadInput("plot needs matplotlib, which is not installed: pip install matplotlib") from None
    models, suffix = [models] if isinstance(models, Circuit) else models, os.path.splitext(output)[1][1:].lower()
    if suffix not in UNDATED:
        raise BadInput(f"{output}: a plot is written as .png, .svg or .pdf.")
    if sum([curve, shape is not None, data is not None or variables is not None]) > 1:
        raise BadInput(
            "a plot shows the marginals, the learning curve or images, and the options ask for more than one."
        )
    with matplotlib.rc_context(STYLE):
        figure = Figure(layout="constrained")
        if curve:
            _curves(figure, models)
        elif shape:
            _images(figure, models, shape, seed)
        else:
            _marginals(figure, models, variables, data, table)
        with replacing(output) as stream:
            figure.savefig(stream, format=suffix, dpi=110, metadata=UNDATED[suffix])


def _legend(figure: Any, models: Sequence[Circuit]) -> None:
    from matplotlib.lines import Line2D

    lines = [Line2D([], [], color=f"C{at}") for at in range(len(models))]
    figure.legend(
        lines, [printable(model.source) for model in models], loc="outside upper center", ncols=4, frameon=False
    )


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
    figure.set_size_inches(8, 0.3 + 4.2 * len(models))
    for axes, model in zip(figure.subplots(len(models), squeeze=False)[:, 0], models):
        if min(shape) < 1 or not 0 <= len(model.variables) - shape[0] * shape[1] <= 1:  # one more may be a label
            raise BadInput(
                f"{model.source} has {len(model.variables)} variables, which are no image of {shape[0]}x{shape[1]}."
            )
        pixels = np.concatenate(list(draws(model, 32, seed)))[:, : shape[0] * shape[1]]
        for column, variable in zip(pixels.T, model.variables):
            column[:] = np.array(variable.values)[column.astype(np.int64)] if variable.values else column
        sheet = pixels.reshape(4, 8, *shape).swapaxes(1, 2).reshape(4 * shape[0], -1)
        axes.imshow(
            sheet, cmap="gray_r", vmin=np.quantile(sheet, 0.02), vmax=np.quantile(sheet, 0.98), interpolation="nearest"
        )
        axes.set_title(printable(model.source))
        axes.axis("off")


def _marginals(
    figure: Any, models: Sequence[Circuit], names: Sequence[str] | None, data: Data, table: TableOptions | None
) -> None:
    if names is None:
        shared = [name for name in models[0].names if all(name in model.names for model in models)]
        constant = {name for name, states in models[0].variables if len(states) == 1}
        names = sorted(shared, key=constant.__contains__)[:SHOWN]
        if shared[SHOWN:]:
            note(f"showing {listing(names)}; --variables chooses others")
    if not 0 < len(set(names)) == len(names) <= MAX_SHOWN:
        raise BadInput(f"a plot shows from 1 to {MAX_SHOWN} different variables that all its models have.")
    everything = aligned(*models)[0].variables
    shown, marginals = tuple(everything[at] for at in find(everything, names)), [Marginals(model) for model in models]
    rows = (
        np.zeros((0, len(shown)))
        if data is None
        else np.concatenate([np.zeros((0, len(shown))), *islice(read_rows(data, shown, table), 20)])
    )
    rows = np.random.default_rng(0).permutation(rows)[: 20 * MAX_POINTS]
    limits = [_limits(variable, marginals) for variable in shown]
    figure.set_size_inches(*[max(4.5, 2.1 * len(shown))] * 2)
    panels = figure.subplots(len(shown), len(shown), squeeze=False)
    for (i, j), axes in np.ndenumerate(panels):
        if j > i:
            axes.remove()
            continue
        if i == j:
            _single(axes, shown[i], limits[i], marginals, rows[:, i])
        else:
            _joint(axes, (shown[j], shown[i]), (limits[j], limits[i]), marginals, rows[:MAX_POINTS, [j, i]])
            _label(axes.yaxis, shown[i], j == 0)
        axes.set_xlim(limits[j])
        _label(axes.xaxis, shown[j], i == len(shown) - 1)
    _legend(figure, models)


def _limits(variable: Variable, marginals: Sequence[Marginals]) -> tuple[float, float]:
    if variable.states:
        return -0.5, min(len(variable.states), MAX_STATES) - 0.5
    spans = np.array([marginal.span(variable.name) for marginal in marginals])
    return spans[:, 0].min(), spans[:, 1].max()


def _label(axis: Any, variable: Variable, outer: bool) -> None:
    if states := variable.states[:MAX_STATES]:
        labels = [label if len(label) <= 16 else label[:15] + "…" for label in map(printable, states)]
        slanted = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > 16
        axis.set_ticks(range(len(states)), labels, **({"rotation": 45, "ha": "right"} if slanted else {}))
    axis.set_tick_params(label1On=outer)
    axis.set_label_text(printable(variable.name) * outer)


def _grid(variable: Variable, limits: tuple[float, float], marginal: Marginals, steps: int) -> tuple[Array, Array]:
    """Where a variable is drawn, and its values there as this model numbers them."""
    if not variable.states:
        return (np.linspace(*limits, steps),) * 2
    own = dict(marginal.circuit.variables)[variable.name]
    positions = np.array([own.index(state) if state in own else -1 for state in variable.states[:MAX_STATES]])
    return np.arange(len(positions)), positions


def _single(
    axes: Any, variable: Variable, limits: tuple[float, float], marginals: Sequence[Marginals], column: Array
) -> None:
    if len(column := column[~np.isnan(column)]):
        edges = np.arange(limits[0], limits[1] + 1) if variable.states else np.linspace(*limits, 31)
        axes.stairs(np.histogram(column, edges)[0] / len(column) / np.diff(edges), edges, fill=True, color="0.85")
    for at, marginal in enumerate(marginals):
        x, values = _grid(variable, limits, marginal, 400)
        density, width = marginal.density({variable.name: values}), 0.6 / len(marginals)
        if variable.states:
            axes.bar(x - 0.3 + (at + 0.5) * width, density, width, color=f"C{at}")
        else:
            axes.plot(x, density, color=f"C{at}")
    axes.set(yticks=[], ylim=(0, None))
    axes.spines.left.set_visible(False)


def _joint(
    axes: Any,
    pair: Sequence[Variable],
    limits: Sequence[tuple[float, float]],
    marginals: Sequence[Marginals],
    points: Array,
) -> None:
    """Contours for two real variables, a violin for each state beside a real one, and rings for two categorical ones."""
    spread = np.random.default_rng(0).uniform(-0.15, 0.15, points.shape) * np.array([bool(v.states) for v in pair])
    axes.scatter(*(points + spread).T, s=3, color="0.6", linewidths=0, rasterized=True)
    for at, marginal in enumerate(marginals):
        (x, xs), (y, ys) = (_grid(variable, limit, marginal, 90) for variable, limit in zip(pair, limits))
        density, color = marginal.density({pair[0].name: xs, pair[1].name: ys}), f"C{at}"
        density /= max(density.max(), 1e-300)
        if pair[0].states and pair[1].states:
            axes.scatter(
                *np.meshgrid(x, y, indexing="ij"),
                s=2500 / max(len(x), len(y)) ** 2 * density,
                facecolors="none",
                edgecolors=color,
            )
        elif pair[0].states or pair[1].states:
            for state, widths in enumerate(density if pair[0].states else density.T):
                outline = np.r_[state - 0.45 * widths, (state + 0.45 * widths)[::-1]]
                along = np.r_[y, y[::-1]] if pair[0].states else np.r_[x, x[::-1]]
                axes.plot(*((outline, along) if pair[0].states else (along, outline)), color=color, linewidth=1)
        else:
            ordered = np.sort(density.ravel())
            levels = np.unique(ordered[ordered.cumsum().searchsorted(np.array([0.05, 0.3, 0.7]) * ordered.sum())])
            axes.contour(
                x, y, density.T, levels=levels, colors=color, linewidths=1
            )  # around 95, 70 and 30% of the mass
    axes.set_ylim(limits[1])
