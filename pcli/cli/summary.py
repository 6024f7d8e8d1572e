"""`pcli info` for a person. Names go in as `Text`, so brackets in them are never taken for markup."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

import pcli
from pcli.circuit.properties import CHECKS
from pcli.circuit.variables import listing
from pcli.cli.output import printable

MAX_VARIABLES = 16
ANSWERS = {True: Text("yes", "green"), False: Text("no", "red"), None: Text("unknown", "yellow")}


def summary(circuit: pcli.Circuit) -> str:
    facts, console = pcli.info(circuit), Console(highlight=False)
    dense = f" ({facts['dense_layers']:,} dense)" if facts["dense_layers"] else ""
    size = [
        ("size", f"{facts['units']:,} units and {facts['edges']:,} edges in {facts['layers']:,} layers{dense}"),
        ("leaves", ", ".join(f"{count:,} {kind}" for kind, count in facts["leaves"].items()) or "none"),
        ("mass", "not defined" if facts["mass"] is None else _short(facts["mass"])),
    ]
    variables = [(v.name, v.kind, listing(v.states, 6) if v.states else "") for v in circuit.variables[:MAX_VARIABLES]]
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
        "Made by": list(facts["provenance"].items()),
    }
    with console.capture() as captured:
        for title, rows in sections.items():
            if rows:
                console.print(_text(title, "bold"), _grid(rows))
    return "\n".join(line.rstrip() for line in captured.get().splitlines())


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
