"""`pcli info` for a person. Names go in as `Text`, so brackets in them are never taken for markup."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

import pcli
from pcli.inference.properties import CHECKS
from pcli.inference.requirements import DISTRIBUTION
from pcli.leaves.variables import Variable, listing
from pcli.pictures.bins import Bins, even_edges
from pcli.pictures.marginals import TINY, Marginals
from pcli.queries.inspection import allows
from pcli.runtime.notes import printable

Row: TypeAlias = Iterable[str | Text]

MAX_VARIABLES = 16  # listed, so that the summary stays about a screen long
MAX_STATES = 6  # listed for a variable, so that they fit its line
MAX_POINTS = 3  # likewise, after the step and the bounds
MAX_EDGES = 2_000_000  # a marginal costs a few passes over the circuit, so a larger one goes without sketches
BARS = " ▁▂▃▄▅▆▇█"
SKETCH_WIDTH = 24  # bars, which leaves room for the name and the range in 80 columns
POINTS_PER_BAR = 4  # averaged, so that a narrow peak is less easily missed
BLANK_BELOW = 0.2  # of one step of BARS, so that a thin tail stays blank
MAX_FLOAT_LOG = 700  # a little below log(largest float64) = 709.8
ANSWERS = {True: Text("yes", "green"), False: Text("no", "red"), None: Text("unknown", "yellow")}


def summary(circuit: pcli.Circuit) -> str:
    facts = pcli.info(circuit)
    sections: dict[str, Sequence[Row]] = {
        circuit.source: _size(facts),
        f"Variables ({len(circuit.variables):,})": _variables(circuit, facts),
        "Properties": [
            (name.replace("_", "-"), ANSWERS[facts[name]], facts["witnesses"].get(name, "")) for name in CHECKS
        ],
        "Exact queries (with a second circuit, a compatible one)": [
            (ANSWERS[allowed], commands) for commands, allowed in facts["allows"].items()
        ],
        "Made by": [(key, value) for key, value in facts["provenance"].items() if key != "curve"],
    }
    console = Console(highlight=False)
    with console.capture() as captured:
        for title, rows in sections.items():
            if rows:
                console.print(_text(title, "bold"), _grid(rows))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _size(facts: dict[str, Any]) -> list[Row]:
    size = f"{facts['units']:,} units and {facts['edges']:,} edges in {facts['layers']:,} layers"
    if facts["dense_layers"]:
        size += f" ({facts['dense_layers']:,} dense)"
    leaves = ", ".join(f"{count:,} {kind}" for kind, count in facts["leaves"].items())
    return [("size", size), ("leaves", leaves or "none"), ("mass", _mass(facts["mass"]))]


def _mass(mass: pcli.Real | None) -> str:
    if mass is None:
        return "not defined"
    return f"{mass:.10g}" if abs(mass.log) < MAX_FLOAT_LOG else repr(mass)


def _variables(circuit: pcli.Circuit, facts: dict[str, Any]) -> list[Row]:
    marginals = _marginals(circuit, facts)
    rows: list[Row] = []
    for variable in circuit.variables[:MAX_VARIABLES]:
        first, *more = [line for line in (_sketch(variable, marginals), _holds(variable, marginals)) if line] or [""]
        rows += [(variable.name, variable.kind, first), *(("", "", line) for line in more)]
    hidden = len(circuit.variables[MAX_VARIABLES:])
    if hidden:
        rows.append((f"and {hidden:,} more", "", ""))
    return rows


def _marginals(circuit: pcli.Circuit, facts: dict[str, Any]) -> Marginals | None:
    """There are none for a large circuit, or for one that cannot be sampled, which is how the ranges are found."""
    if facts["edges"] > MAX_EDGES or not allows(circuit, facts["mass"], DISTRIBUTION):
        return None
    try:
        return Marginals(circuit)
    except pcli.PcliError:
        return None


def _sketch(variable: Variable, marginals: Marginals | None) -> str:
    """A variable's marginal in a line, or else its states."""
    if marginals is None:
        return "" if variable.is_real else listing(variable.states, MAX_STATES)
    return _bars(variable, marginals) if variable.is_real else _percentages(variable, marginals)


def _percentages(variable: Variable, marginals: Marginals) -> str:
    states = variable.states[:MAX_STATES]
    probabilities = marginals.density({variable.name: np.arange(len(states))})
    text = ", ".join(f"{state} {probability:.0%}" for state, probability in zip(states, probabilities))
    hidden = len(variable.states) - len(states)
    return f"{text} and {hidden:,} more" if hidden else text


def _bars(variable: Variable, marginals: Marginals) -> str:
    """The mass off the points, which would else be all that shows."""
    if marginals.has_only_points(variable.name):
        return ""
    domain = variable.domain
    span = marginals.span(variable.name)
    if domain.step or domain.points:
        bins = Bins.between(domain, even_edges(domain, span, SKETCH_WIDTH))
        heights = marginals.density({variable.name: bins}) / np.maximum(bins.widths, TINY)
    else:
        density = marginals.density({variable.name: np.linspace(*span, SKETCH_WIDTH * POINTS_PER_BAR)})
        heights = density.reshape(SKETCH_WIDTH, POINTS_PER_BAR).mean(axis=1)
    tallest = len(BARS) - 1
    levels = np.ceil(tallest * heights / max(heights.max(), TINY) - BLANK_BELOW).astype(int)
    low, high = (variable.show(end) if domain.step or domain.dates else f"{end:.4g}" for end in span)
    return f"{low} {''.join(BARS[level] for level in levels)} {high}"


def _holds(variable: Variable, marginals: Marginals | None) -> str:
    """A variable's domain in a line, or what it marks."""
    if variable.marks:
        return f"marks the gaps of {variable.marks}"
    domain = variable.domain
    if domain.low == domain.high:
        return f"always {variable.show(domain.low)}"
    facts = []
    if domain.dates:
        facts.append("dates" if domain.date_unit == "days" else "times")
    if domain.step:
        unit = {None: "", "days": " d"}.get(domain.date_unit, " s")
        facts.append(f"step {np.format_float_positional(domain.step, trim='-')}{unit}")
    ends = (("from", domain.low), ("up to", domain.high))
    facts.append(" ".join(f"{word} {variable.show(end)}" for word, end in ends if math.isfinite(end)))
    if domain.points:
        facts.append(f"points {listing(_points(variable, marginals), MAX_POINTS)}")
    return "; ".join(filter(None, facts))


def _points(variable: Variable, marginals: Marginals | None) -> list[str]:
    """With their probabilities and the likeliest first, if those are known."""
    points = np.array(variable.domain.points)
    texts = variable.domain.spell(points)
    if marginals is None:
        return texts
    masses = marginals.density({variable.name: Bins.of_cells(variable.domain, points)})
    return [f"{texts[at]} ({masses[at]:.1%})" for at in np.argsort(-masses, kind="stable")]


def _text(text: str | Text, style: str = "") -> Text:
    if isinstance(text, Text):
        return text
    return Text(printable(text).replace("\n", "\\n"), style)


def _grid(rows: Iterable[Row]) -> Table:
    table = Table(show_header=False, box=None, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*map(_text, row))
    for column in table.columns:
        column.overflow = "fold"
    return table
