"""A triangle of panels: each variable's marginal on the diagonal, and each pair's below it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable, Variables
from pcli.pictures.marginals import TINY, Marginals
from pcli.runtime.notes import printable

# How much is drawn: more is finer, but slower and more crowded.
MAX_STATES = 20  # of a variable
MAX_POINTS = 5000  # of the table, in a pair's panel
CURVE_STEPS = 400  # along a density
CONTOUR_STEPS = 90  # along each side of a pair's grid, all of whose points are evaluated
HISTOGRAM_BINS = 30  # of a real column
MAX_LABEL = 16  # characters of a state, and of all the states that lie level under a panel

# Sizes, by eye. Neighbouring states are 1 apart.
PANEL_INCHES = 2.1  # a panel's side
MIN_FIGURE_INCHES = 4.5  # leaves room for the legend
BARS_WIDTH = 0.6  # shared by the models' bars at one state
JITTER = 0.15  # how far a point may stray from its state, so that equal points do not hide each other
VIOLIN_HALF_WIDTH = 0.45  # neighbours never touch
RING_AREA = 2500  # in points², of the largest ring if there were only one state
MASS_OUTSIDE_CONTOURS = np.array([0.05, 0.3, 0.7])  # so they go around 95, 70 and 30% of it


class _Axis(NamedTuple):
    """A variable, and the range over which it is drawn."""

    variable: Variable
    limits: tuple[float, float]

    @staticmethod
    def of(variable: Variable, marginals: Sequence[Marginals]) -> "_Axis":
        if not variable.is_real:
            return _Axis(variable, (-0.5, min(len(variable.states), MAX_STATES) - 0.5))
        lows, highs = zip(*(marginal.span(variable.name) for marginal in marginals))
        return _Axis(variable, (min(lows), max(highs)))

    def grid(self, marginal: Marginals, steps: int) -> tuple[Array, Array]:
        """Where the variable is drawn, and its values there as this model numbers them, both (points,)."""
        if self.variable.is_real:
            points = np.linspace(*self.limits, steps)
            return points, points
        own = dict(marginal.circuit.variables)[self.variable.name]
        shown = self.variable.states[:MAX_STATES]
        positions = np.array([own.index(state) if state in own else -1 for state in shown])
        return np.arange(len(shown)), positions


def draw_panels(figure: Any, marginals: Sequence[Marginals], variables: Variables, rows: Array) -> None:
    """Draw each model's marginals over the rows (rows, variables) of a table, of which there may be none."""
    shown = [_Axis.of(variable, marginals) for variable in variables]
    inches = max(MIN_FIGURE_INCHES, PANEL_INCHES * len(shown))
    figure.set_size_inches(inches, inches)
    panels = figure.subplots(len(shown), len(shown), squeeze=False)
    for (down, across), panel in np.ndenumerate(panels):
        if across > down:
            panel.remove()
            continue
        x = shown[across]
        y = shown[down]
        if across == down:
            _single(panel, x, marginals, rows[:, across])
        else:
            _pair(panel, x, y, marginals, rows[:MAX_POINTS, [across, down]])
            _label(panel.yaxis, y.variable, outer=across == 0)
        panel.set_xlim(x.limits)
        _label(panel.xaxis, x.variable, outer=down == len(shown) - 1)


def _label(axis: Any, variable: Variable, outer: bool) -> None:
    """Only the panels at the figure's edge show the names."""
    if not variable.is_real:
        labels = [_shortened(printable(state)) for state in variable.states[:MAX_STATES]]
        crowded = axis.axis_name == "x" and len(labels) * max(map(len, labels)) > MAX_LABEL
        slant = {"rotation": 45, "ha": "right"} if crowded else {}
        axis.set_ticks(range(len(labels)), labels, **slant)
    axis.set_tick_params(label1On=outer)
    axis.set_label_text(printable(variable.name) if outer else "")


def _shortened(label: str) -> str:
    return label if len(label) <= MAX_LABEL else label[: MAX_LABEL - 1] + "…"


def _single(panel: Any, x: _Axis, marginals: Sequence[Marginals], column: Array) -> None:
    """Curves or bars for one variable, over the histogram of its column (rows,)."""
    _histogram(panel, x, column[~np.isnan(column)])
    for model, marginal in enumerate(marginals):
        points, values = x.grid(marginal, CURVE_STEPS)
        density = marginal.density({x.variable.name: values})
        if x.variable.is_real:
            panel.plot(points, density, color=f"C{model}")
        else:
            width = BARS_WIDTH / len(marginals)
            centres = points - BARS_WIDTH / 2 + (model + 0.5) * width
            panel.bar(centres, density, width, color=f"C{model}")
    panel.set(yticks=[], ylim=(0, None))
    panel.spines.left.set_visible(False)


def _histogram(panel: Any, x: _Axis, cells: Array) -> None:
    """The cells (rows,) of a column, as a density."""
    if not len(cells):
        return
    low, high = x.limits
    edges = np.linspace(low, high, HISTOGRAM_BINS + 1) if x.variable.is_real else np.arange(low, high + 1)
    counts, _ = np.histogram(cells, edges)
    panel.stairs(counts / len(cells) / np.diff(edges), edges, fill=True, color="0.85")


def _pair(panel: Any, x: _Axis, y: _Axis, marginals: Sequence[Marginals], points: Array) -> None:
    """Two variables' marginal over the table's points (rows, 2), drawn in the way that suits their kinds."""
    is_categorical = np.array([not x.variable.is_real, not y.variable.is_real])
    jitter = np.random.default_rng(0).uniform(-JITTER, JITTER, points.shape) * is_categorical
    panel.scatter(*(points + jitter).T, s=3, color="0.6", linewidths=0, rasterized=True)
    for model, marginal in enumerate(marginals):
        across, x_values = x.grid(marginal, CONTOUR_STEPS)
        up, y_values = y.grid(marginal, CONTOUR_STEPS)
        density = marginal.density({x.variable.name: x_values, y.variable.name: y_values})
        density /= max(density.max(), TINY)
        color = f"C{model}"
        if x.variable.is_real and y.variable.is_real:
            panel.contour(across, up, density.T, levels=_contour_levels(density), colors=color, linewidths=1)
        elif y.variable.is_real:
            for sides, along in _violins(density, up):
                panel.plot(sides, along, color=color, linewidth=1)
        elif x.variable.is_real:
            for sides, along in _violins(density.T, across):
                panel.plot(along, sides, color=color, linewidth=1)
        else:
            areas = RING_AREA / max(density.shape) ** 2 * density
            panel.scatter(*np.meshgrid(across, up, indexing="ij"), s=areas, facecolors="none", edgecolors=color)
    panel.set_ylim(y.limits)


def _contour_levels(density: Array) -> Array:
    """The distinct heights (levels,) of the contours of a density (points, points)."""
    heights = np.sort(density.ravel())
    crossings = heights.cumsum().searchsorted(MASS_OUTSIDE_CONTOURS * heights.sum())
    return np.unique(heights[crossings])


def _violins(density: Array, points: Array) -> list[tuple[Array, Array]]:
    """An outline for each state of a density (states, points), as its coordinates across and along, (2 * points,)."""
    along = np.append(points, points[::-1])
    outlines = []
    for state, heights in enumerate(density):
        half_widths = VIOLIN_HALF_WIDTH * heights
        sides = np.append(state - half_widths, state + half_widths[::-1])
        outlines.append((sides, along))
    return outlines
