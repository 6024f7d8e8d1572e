"""A circuit as a notebook shows it. Nothing is computed, so showing a large one costs nothing."""

from collections.abc import Iterable, Mapping
from html import escape

from pcli.leaves.variables import Variable, Variables, listing

MAX_VARIABLES = 16  # listed, so that the summary stays about a screen long
CELL = '<td style="text-align: left">{}</td>'


def summary(title: str, variables: Variables, properties: Mapping[str, bool | None]) -> str:
    """An HTML table. Its classes keep MathJax from reading names with dollars as formulas."""
    rows = [_row([variable.name, variable.kind, _values(variable)]) for variable in variables[:MAX_VARIABLES]]
    if len(variables) > MAX_VARIABLES:
        rows.append(_row([f"and {len(variables) - MAX_VARIABLES:,} more", "", ""]))
    known = [name.replace("_", "-") for name, holds in properties.items() if holds]
    footer = f"<p>Known to be {escape(', '.join(known))}.</p>" if known else ""
    body = f"<p><b>{escape(title)}</b></p><table>{''.join(rows)}</table>{footer}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _row(cells: Iterable[str]) -> str:
    return "<tr>" + "".join(CELL.format(escape(cell)) for cell in cells) + "</tr>"


def _values(variable: Variable) -> str:
    """Its states, or what its domain says."""
    if not variable.is_real:
        return listing(variable.states)
    domain = variable.domain
    ends = {"from": domain.low, "to": domain.high}
    parts = [f"{word} {variable.show(end)}" for word, end in ends.items() if abs(end) < float("inf")]
    if domain.step:
        parts.append(f"in steps of {domain.step:g} {domain.date_unit or ''}".rstrip())
    return " ".join(parts)
