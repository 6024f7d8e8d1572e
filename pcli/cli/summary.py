"""`pcli info` for a person. Names go in as `Text`, so brackets in them are never taken for markup."""

from collections.abc import Iterable, Sequence

import numpy as np
from rich.console import Console
from rich.table import Table
from rich.text import Text

import pcli
from pcli.inference.properties import CHECKS
from pcli.inference.requirements import DISTRIBUTION
from pcli.leaves.variables import listing
from pcli.pictures.marginals import Marginals
from pcli.queries.inspection import allows
from pcli.runtime.notes import printable

MAX_VARIABLES, MAX_EDGES, BARS = 16, 2_000_000, " ▁▂▃▄▅▆▇█"
ANSWERS = {True: Text("yes", "green"), False: Text("no", "red"), None: Text("unknown", "yellow")}


def summary(circuit: pcli.Circuit) -> str:
    facts, console = pcli.info(circuit), Console(highlight=False)
    dense = f" ({facts['dense_layers']:,} dense)" if facts["dense_layers"] else ""
    size = [
        ("size", f"{facts['units']:,} units and {facts['edges']:,} edges in {facts['layers']:,} layers{dense}"),
        ("leaves", ", ".join(f"{count:,} {kind}" for kind, count in facts["leaves"].items()) or "none"),
        ("mass", "not defined" if facts["mass"] is None else _short(facts["mass"])),
    ]
    # A marginal costs a few passes over the circuit, so a large one goes without.
    drawn = facts["edges"] <= MAX_EDGES and allows(circuit, facts["mass"], DISTRIBUTION)
    sketches = _sketches(circuit) if drawn else {}
    variables: list[tuple[str, str, str]] = [
        (v.name, v.kind, sketches.get(v.name) or (listing(v.states, 6) if v.states else ""))
        for v in circuit.variables[:MAX_VARIABLES]
    ]
    if more := len(circuit.variables) - len(variables):
        variables.append((f"and {more:,} more", "", ""))
    sections: dict[str, Sequence[Iterable[str | Text]]] = {
        circuit.source: size,
        f"Variables ({len(circuit.variables):,})": variables,
        "Properties": [
            (name.replace("_", "-"), ANSWERS[facts[name]], facts["witnesses"].get(name, "")) for name in CHECKS
        ],
        "Exact queries (with a second circuit, a compatible one)": [
            (ANSWERS[ok], names) for names, ok in facts["allows"].items()
        ],
        "Made by": [(key, value) for key, value in facts["provenance"].items() if key != "curve"],
    }
    with console.capture() as captured:
        for title, rows in sections.items():
            if rows:
                console.print(_text(title, "bold"), _grid(rows))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


def _sketches(circuit: pcli.Circuit) -> dict[str, str]:
    """Each variable's marginal in a line. There are none if the circuit cannot be sampled, which is how the ranges are found."""
    try:
        marginals = Marginals(circuit)
    except pcli.PcliError:
        return {}
    sketches = {}
    for name, states in circuit.variables[:MAX_VARIABLES]:
        if states:
            shares = marginals.density({name: np.arange(min(len(states), 6))})
            more = f" and {len(states) - 6:,} more" * (len(states) > 6)
            sketches[name] = ", ".join(f"{state} {share:.0%}" for state, share in zip(states, shares)) + more
        else:
            low, high = marginals.span(name)
            heights = marginals.density({name: np.linspace(low, high, 96)}).reshape(24, 4).mean(axis=1)
            levels = np.ceil(8 * heights / max(heights.max(), 1e-300) - 0.2).astype(int)
            sketches[name] = f"{low:.4g} {''.join(BARS[level] for level in levels)} {high:.4g}"
    return sketches


def _short(value: pcli.Real) -> str:
    return f"{value:.10g}" if abs(value.log) < 700 else repr(value)


def _text(text: str | Text, style: str = "") -> Text:
    return text if isinstance(text, Text) else Text(printable(text).replace("\n", "\\n"), style)


def _grid(rows: Iterable[Iterable[str | Text]]) -> Table:
    table = Table(show_header=False, box=None, padding=(0, 0, 0, 2))
    for row in rows:
        table.add_row(*map(_text, row))
    for column in table.columns:
        column.overflow = "fold"
    return table
