"""A triangle of panels: each variable's marginal on the diagonal, and each pair's below it."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variables
from pcli.pictures.axes import Axis, Places
from pcli.pictures.bins import Bins
from pcli.pictures.marginals import TINY, Marginals
from pcli.runtime.notes import note

# How much is drawn: more is finer, but slower and more crowded.
MAX_ROWS = 5000  # of the table, in a pair's panel
CURVE_STEPS = 400  # along a density
CURVE_BINS = 120  # along one that has cells: about two pixels each
CONTOUR_STEPS = 90  # along each side of a pair's grid, all of whose points are evaluated
HISTOGRAM_BINS = 30  # of a real column
FAINT = 0.03  # of the largest in its panel: a lighter value of a real variable gets no violin
NOTED_OUTSIDE = 0.05  # of a column's cells: five times what its own model's range leaves out

# Sizes, by eye. Widths are shares of an atom's room.
PANEL_INCHES = 2.1  # a panel's side
MIN_FIGURE_INCHES = 4.5  # leaves room for the legend
BARS_WIDTH = 0.6  # shared by the models' bars at one atom
THIN = 0.2  # of that, for a faint point
JITTER = 0.15  # how far a row may stray from its atom, so that equal rows do not hide each other
VIOLIN_HALF_WIDTH = 0.45  # neighbours never touch
RING_AREA = 2500  # in points², of the largest ring if one atom had all the room
MASS_OUTSIDE_CONTOURS = np.array([0.05, 0.3, 0.7])  # so they go around 95, 70 and 30% of it
TABLE_GREY = "0.85"


def draw_panels(figure: Any, marginals: Sequence[Marginals], variables: Variables, rows: Array) -> None:
    """Draw each model's marginals over the rows (rows, variables) of a table, of which there may be none."""
    shown = [Axis.of(variable, marginals) for variable in variables]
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
            _pair(panel, x, y, marginals, rows[:MAX_ROWS, [across, down]])
            y.label(panel.yaxis, outer=across == 0)
            panel.set_ylim(y.view(marginals))
        x.label(panel.xaxis, outer=down == len(shown) - 1)
        panel.set_xlim(x.view(marginals))


def _single(panel: Any, x: Axis, marginals: Sequence[Marginals], column: Array) -> None:
    """Curves and bars for one variable, over the histogram of its column (rows,)."""
    name = x.variable.name
    has_atoms = any(x.atoms(marginal) for marginal in marginals)
    of_bars = _probability_axis(panel) if x.variable.is_real and has_atoms else panel
    cells = column[~np.isnan(column)]
    if len(cells):
        _histogram(panel, of_bars, x, marginals[0], cells)
    for model, marginal in enumerate(marginals):
        has_cells = marginal.domain(name).step or marginal.domain(name).points
        if rest := x.rest(marginal, CURVE_BINS if has_cells else CURVE_STEPS):
            panel.plot(rest.at, marginal.density({name: rest.query}) / rest.widths, color=f"C{model}")
        if atoms := x.atoms(marginal):
            width = BARS_WIDTH * atoms.room / len(marginals)
            centres = atoms.at - BARS_WIDTH * atoms.room / 2 + (model + 0.5) * width
            masses = marginal.density({name: atoms.query})
            of_bars.bar(centres, masses, _thinned(width, masses) if rest else width, color=f"C{model}")
    panel.set(yticks=[], ylim=(0, None))
    panel.spines.left.set_visible(False)


def _thinned(width: float, masses: Array) -> Array:
    """The (points,) widths of bars. Faint points can be many, and would run together."""
    return np.where(masses < FAINT * masses.max(), THIN * width, width)


def _probability_axis(panel: Any) -> Any:
    """A scale of their own for the bars of a real variable, so that a heavy point does not flatten the density."""
    twin = panel.twinx()
    twin.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    twin.set_ylabel("probability (bars)")
    twin.set_in_layout(panel.get_subplotspec().is_last_col())  # beside any other, the triangle leaves room
    twin.spines.left.set_visible(False)
    twin.spines.right.set_visible(True)
    # Under the curves, which would else vanish behind wide bars.
    twin.set_zorder(panel.get_zorder() - 1)
    panel.patch.set_visible(False)
    return twin


def _histogram(panel: Any, of_bars: Any, x: Axis, marginal: Marginals, cells: Array) -> None:
    """The cells (rows,) of a column, divided as a model divides them. All heights are shares of all the cells."""
    at_atoms = _at_atoms(x, marginal, cells)
    shown = at_atoms.sum()
    rest = x.rest(marginal, HISTOGRAM_BINS)
    if atoms := x.atoms(marginal):
        shares = at_atoms.mean(axis=0)
        of_bars.bar(atoms.at, shares, _thinned(atoms.room, shares) if rest else atoms.room, color=TABLE_GREY)
    if rest:
        edges = x.edges(marginal, HISTOGRAM_BINS)
        bins = Bins.between(marginal.domain(x.variable.name), edges)
        counts, _ = np.histogram(cells[~at_atoms.any(axis=1)], edges)
        widths = np.maximum(bins.widths, TINY)
        panel.stairs(counts / len(cells) / widths, edges, fill=True, color="0.5", alpha=0.3)
        shown += counts.sum()
    outside = 1 - shown / len(cells)
    if x.variable.is_real and outside > NOTED_OUTSIDE:
        note(f"{outside:.0%} of the table's {x.variable.name} lie outside what is drawn of the model")


def _at_atoms(x: Axis, marginal: Marginals, cells: Array) -> Array:
    """(rows, atoms) flags, for the cells (rows,) of a column."""
    atoms = x.atoms(marginal)
    if atoms is None:
        return np.zeros((len(cells), 0), bool)
    return atoms.query.hold(cells) if isinstance(atoms.query, Bins) else cells[:, None] == atoms.at


def _pair(panel: Any, x: Axis, y: Axis, marginals: Sequence[Marginals], rows: Array) -> None:
    """Two variables' marginal over the table's rows (rows, 2): each part of one with each part of the other."""
    rng = np.random.default_rng(0)
    across, up = (_jittered(axis, marginals[0], cells, rng) for axis, cells in zip((x, y), rows.T))
    panel.scatter(across, up, s=3, color="0.6", linewidths=0, rasterized=True)
    for model, marginal in enumerate(marginals):
        color = f"C{model}"
        for of_x, of_y in product(_parts(x, marginal), _parts(y, marginal)):
            density = marginal.density({x.variable.name: of_x.query, y.variable.name: of_y.query})
            density /= np.outer(of_x.widths, of_y.widths)
            density /= max(density.max(), TINY)
            if of_x.room and of_y.room:
                crowding = max(np.ptp(x.view(marginals)) / of_x.room, np.ptp(y.view(marginals)) / of_y.room)
                centres = np.meshgrid(of_x.at, of_y.at, indexing="ij")
                panel.scatter(*centres, s=RING_AREA / crowding**2 * density, facecolors="none", edgecolors=color)
            elif of_x.room:
                for sides, along in _violins(density, x, of_x, of_y.at):
                    panel.plot(sides, along, color=color, linewidth=1)
            elif of_y.room:
                for sides, along in _violins(density.T, y, of_y, of_x.at):
                    panel.plot(along, sides, color=color, linewidth=1)
            elif min(density.shape) > 1:
                panel.contour(of_x.at, of_y.at, density.T, levels=_contour_levels(density), colors=color, linewidths=1)


def _parts(axis: Axis, marginal: Marginals) -> list[Places]:
    return [part for part in (axis.atoms(marginal), axis.rest(marginal, CONTOUR_STEPS)) if part]


def _jittered(axis: Axis, marginal: Marginals, cells: Array, rng: np.random.Generator) -> Array:
    """The cells (rows,) of a column, with those at atoms spread a little."""
    atoms = axis.atoms(marginal)
    room = _at_atoms(axis, marginal, cells).any(axis=1) * (atoms.room if atoms else 0.0)
    return cells + room * rng.uniform(-JITTER, JITTER, len(cells))


def _contour_levels(density: Array) -> Array:
    """The distinct heights (levels,) of the contours of a density (places, places)."""
    heights = np.sort(density.ravel())
    crossings = heights.cumsum().searchsorted(MASS_OUTSIDE_CONTOURS * heights.sum())
    return np.unique(heights[crossings])


def _violins(density: Array, axis: Axis, atoms: Places, places: Array) -> list[tuple[Array, Array]]:
    """An outline for each atom of a density (atoms, places), as its coordinates across and along, (2 * places,)."""
    along = np.append(places, places[::-1])
    outlines = []
    for centre, heights in zip(atoms.at, density):
        if heights.max() > FAINT or not axis.variable.is_real:
            half_widths = VIOLIN_HALF_WIDTH * atoms.room * heights
            outlines.append((np.append(centre - half_widths, centre + half_widths[::-1]), along))
    return outlines
