"""Draws what `compare` found: a panel for each finding, under its sentence."""

import math
import textwrap
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from pcli.analysis.compare import Comparison
from pcli.analysis.drift.finding import Finding
from pcli.arrays.ragged import Array
from pcli.io.streams import Path, require_writable
from pcli.leaves.variables import Variable, find
from pcli.pictures.plots import new_figure
from pcli.runtime.notes import printable

MAX_PANELS = 12  # fill a screen
ACROSS = 3  # panels
PANEL_INCHES = (4.4, 3.4)  # width and height, by eye
TITLE_CHARACTERS = 58  # in a line over a panel, by eye
LABEL_CHARACTERS = 20  # of a state on an axis
MAX_STATES = 10  # in a panel
TICKS = 4  # at most, on a real axis, so that dates and long numbers do not collide
BINS = 30  # of a histogram
BULK = (0.005, 0.995)  # the quantiles between which values are drawn, unless the finding is about far ones
MAX_DOTS = 1500  # of each table; more would hide the other's
JITTER = 0.15  # to either side of a state's place
BAR = 0.4  # the thickness of each of two bars side by side
COLOURS = {"A": "C0", "B": "C1"}


def findings_figure(output: Path) -> AbstractContextManager[Any]:
    """An empty figure for a file, which is refused now if it cannot be written."""
    require_writable(output)
    return new_figure(output)


def draw_findings(figure: Any, comparison: Comparison) -> None:
    from matplotlib.patches import Patch

    findings = comparison.findings[:MAX_PANELS]
    across = min(ACROSS, max(1, len(findings)))
    down = max(1, math.ceil(len(findings) / ACROSS))
    width, height = PANEL_INCHES
    figure.set_size_inches(across * width, down * height)
    if not findings:
        figure.text(0.5, 0.5, "No difference is shown.", ha="center")
        return
    for at, finding in enumerate(findings):
        _panel(figure.add_subplot(down, across, at + 1), comparison, finding)
    patches = [Patch(color=colour, label=name) for name, colour in COLOURS.items()]
    more = len(comparison.findings) - len(findings)
    title = f"{more:,} weaker findings are not drawn" if more else None
    figure.legend(handles=patches, loc="outside lower center", ncols=2, frameon=False, title=title)


def _panel(axes: Any, comparison: Comparison, finding: Finding) -> None:
    sentence = textwrap.fill(printable(finding.text), TITLE_CHARACTERS)
    if finding.kind == "schema" or len(finding.columns) > 2:
        axes.text(0.5, 0.5, sentence, ha="center", va="center", fontsize="medium", in_layout=False)
        axes.axis("off")
        return
    axes.set_title(sentence, loc="left", fontsize="small")
    positions = find(comparison.variables, finding.columns)
    at = positions[0]
    variable = comparison.variables[at]
    sides = (comparison.a, comparison.b)
    if finding.kind == "dependence":
        _scatter(axes, comparison, positions)
    elif finding.kind == "gaps":
        _bars(axes, ["gap", "value"], np.array([[side.gaps[at], side.rows - side.gaps[at]] for side in sides]))
    elif variable.is_real:
        _histograms(axes, variable, [side.values(at) for side in sides], finding.kind == "range")
    else:
        _bars(axes, list(variable.states), np.array([side.states[at] for side in sides]))


def _bars(axes: Any, labels: list[str], counts: Array) -> None:
    """The shares of (2, labels) counts, for the labels that changed most for their size."""
    shares = counts / counts.sum(axis=1, keepdims=True)
    chosen = np.argsort(-np.abs(np.sqrt(shares[1]) - np.sqrt(shares[0])), kind="stable")[:MAX_STATES]
    places = np.arange(len(chosen))
    for own, offset, colour in zip(shares, (-BAR / 2, BAR / 2), COLOURS.values()):
        axes.barh(places + offset, 100 * own[chosen], BAR, color=colour)
    axes.set_yticks(places, [_short(labels[at]) for at in chosen])
    axes.invert_yaxis()
    axes.set_xlabel("% of cells")


def _histograms(axes: Any, variable: Variable, samples: list[Array], shows_far: bool) -> None:
    """Of each table's (cells,) values. Far ones are few, so they need a logarithmic scale."""
    pooled = np.concatenate(samples)
    low, high = np.quantile(pooled, BULK)
    if shows_far or low == high:
        low = pooled.min()
        high = pooled.max()
    edges = np.linspace(low, high, BINS + 1)
    step = variable.domain.step
    if step:  # or bins would hold unequal numbers of its multiples
        width = step * max(1, math.ceil((high - low) / BINS / step))
        edges = step * (math.floor(low / step) - 0.5) + width * np.arange(int((high - low + 2 * step) / width) + 2)
    for values, colour in zip(samples, COLOURS.values()):
        counts, _ = np.histogram(values, edges)
        axes.stairs(100 * counts / len(values), edges, color=colour, fill=True, alpha=0.5)
    axes.set(ylabel="% of cells", yscale="log" if shows_far else "linear")
    axes.yaxis.set_major_formatter("{x:g}")  # a logarithmic axis would write formulas
    axes.yaxis.set_minor_formatter("")
    _name_real_axis(axes.xaxis, variable)


def _scatter(axes: Any, comparison: Comparison, positions: list[int]) -> None:
    """Rows of both tables on two variables. On a categorical one they stand side by side."""
    rng = np.random.default_rng(0)
    rows = np.concatenate([side.sample[:MAX_DOTS, positions] for side in (comparison.a, comparison.b)])
    in_b = np.arange(len(rows)) >= min(MAX_DOTS, len(comparison.a.sample))
    for axis, column, at in zip((axes.xaxis, axes.yaxis), rows.T, positions):
        variable = comparison.variables[at]
        if variable.is_real:
            pooled = np.r_[comparison.a.values(at), comparison.b.values(at)]
            low, high = np.quantile(pooled, BULK)
            column[(column < low) | (column > high)] = np.nan
            _name_real_axis(axis, variable)
            continue
        commonest = np.argsort(-(comparison.a.states[at] + comparison.b.states[at]), kind="stable")[:MAX_STATES]
        is_state = column[:, None] == commonest  # (rows, shown states)
        column[:] = np.where(is_state.any(axis=1), is_state.argmax(axis=1), np.nan)
        column += np.where(in_b, BAR / 2, -BAR / 2) + rng.uniform(-JITTER, JITTER, len(rows))
        slant = {"rotation": 30, "ha": "right"} if axis is axes.xaxis else {}
        axis.set_ticks(range(len(commonest)), [_short(variable.states[state]) for state in commonest], **slant)
        axis.set_label_text(printable(variable.name))
    order = rng.permutation(len(rows))  # so that neither table lies on top
    colours = np.where(in_b, COLOURS["B"], COLOURS["A"])[order]
    axes.scatter(*rows[order].T, s=5, c=colours.tolist(), alpha=0.6, linewidths=0)


def _name_real_axis(axis: Any, variable: Variable) -> None:
    axis.set_label_text(printable(variable.name))
    axis.get_major_locator().set_params(nbins=TICKS)
    if variable.domain.dates:
        axis.set_major_formatter(lambda value, _: variable.domain.spell(np.rint([value]))[0])


def _short(label: str) -> str:
    label = printable(label)
    return label if len(label) <= LABEL_CHARACTERS else label[: LABEL_CHARACTERS - 1] + "…"
