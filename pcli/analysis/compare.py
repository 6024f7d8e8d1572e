"""How two tables differ: findings from exact tests, and exact divergences between compatible deterministic models."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pcli.analysis.drift.finding import Finding, p_value
from pcli.analysis.drift.models import Fitter, Model
from pcli.analysis.drift.search import OWN_KINDS, changed_variables, search
from pcli.analysis.drift.side import Side
from pcli.analysis.drift.significance import LOG_LEVEL
from pcli.analysis.drift.whole_rows import Trial, whole_row_findings
from pcli.arrays.ragged import Array
from pcli.learning.data.options import ColumnOptions
from pcli.learning.data.preparation import prepared_together
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.spool import Pages
from pcli.leaves.variables import Variables
from pcli.runtime.errors import BadInput

MIN_ROWS = 20  # each half then has ten, the fewest of which one is held out


@dataclass(frozen=True, eq=False)
class _Learned:
    """What is learned of one table, without its wild cells."""

    model: Model
    halves: list[Array]  # of its first page, each (rows, variables)
    half_models: list[Model]

    @staticmethod
    def of(pages: Pages, fitter: Fitter, rng: np.random.Generator) -> "_Learned":
        halves = np.array_split(rng.permutation(pages.page(0)), 2)
        return _Learned(fitter.of_pages(pages), halves, [fitter.of_rows(half) for half in halves])

    def noise(self) -> float:
        first, second = self.half_models
        return first.kld(second)

    def column_noise(self) -> Array:
        """The (variables,) divergences between its halves."""
        first, second = self.half_models
        return first.column_klds(second)


@dataclass(frozen=True, eq=False)
class Comparison:
    variables: Variables
    a: Side
    b: Side
    findings: list[Finding]  # that hold, the strongest first
    report: dict[str, Any]  # as `pcli.compare` describes it


def compare(tables: list[Pages], options: ColumnOptions, seed: int, of_schema: list[Finding]) -> Comparison:
    """Of two tables over the same variables, as they were read."""
    if not all(pages.sizes and pages.sizes[0] >= MIN_ROWS for pages in tables):
        raise BadInput(f"compare needs at least {MIN_ROWS} rows in each table.")
    tamed = prepared_together(tables, options)
    variables = tamed[0].variables
    rng = generator(seed, Purpose.ORDER)
    with_wild = [pages.with_domains([variable.domain for variable in variables]) for pages in tables]
    a, b = (Side.of(variables, map(pages.page, range(len(pages.sizes))), rng) for pages in with_wild)
    fitter = Fitter(variables, np.concatenate([pages.page(0) for pages in tamed]), seed)
    of_a, of_b = (_Learned.of(pages, fitter, rng) for pages in tamed)

    tested = [*of_schema, *search(variables, a, b)]
    if not any(finding.holds and finding.kind == "dependence" for finding in tested):
        unchanged = np.setdiff1d(np.arange(len(variables)), changed_variables(variables, tested))
        tested += whole_row_findings(_trials(of_a, of_b), unchanged)
    findings = sorted((finding for finding in tested if finding.holds), key=lambda finding: finding.log_p)
    report = {
        "findings": [_as_entry(finding) for finding in findings],
        "kld": of_a.model.kld(of_b.model),
        "reverse_kld": of_b.model.kld(of_a.model),
        "noise": of_a.noise(),
        "reverse_noise": of_b.noise(),
        "differs": bool(findings),
        "p_value": p_value(min((finding.log_p for finding in tested), default=0.0)),
        "rows": [a.rows, b.rows],
        "columns": _columns((a, b), of_a, of_b, tested),
        "only_in_a": _lacking(variables, a, b),
        "only_in_b": _lacking(variables, b, a),
    }
    return Comparison(variables, a, b, findings, report)


def _as_entry(finding: Finding) -> dict[str, Any]:
    columns = list(finding.columns)
    return {"kind": finding.kind, "columns": columns, "p_value": p_value(finding.log_p), "text": finding.text}


def _trials(a: _Learned, b: _Learned) -> list[Trial]:
    """The models of each half meet the rows of the other."""
    return [
        Trial(a.half_models[learned], b.half_models[learned], a.halves[unseen], b.halves[unseen])
        for learned, unseen in ((0, 1), (1, 0))
    ]


def _columns(sides: tuple[Side, Side], a: _Learned, b: _Learned, tested: list[Finding]) -> list[dict[str, Any]]:
    """Each column's own report. Those that differ come first, and then what most exceeds its own noise."""
    log_p = {variable.name: 0.0 for variable in a.model.cells.variables}
    for finding in tested:
        if finding.kind in OWN_KINDS:
            (name,) = finding.columns
            log_p[name] = min(log_p[name], float(finding.log_p))
    forward = a.model.column_klds(b.model)
    reverse = b.model.column_klds(a.model)
    # Noise goes as 1/m + 1/n for m and n rows, so each table adds a quarter of that between its own halves.
    noise = (a.column_noise() + b.column_noise()) / 4
    columns: list[dict[str, Any]] = [
        {
            "name": name,
            "kld": float(forward[at]),
            "reverse_kld": float(reverse[at]),
            "noise": float(noise[at]),
            "p_value": p_value(log_p[name]),
            "differs": log_p[name] <= LOG_LEVEL,
            "gaps": [int(side.gaps[at]) / side.rows for side in sides],
        }
        for at, name in enumerate(log_p)
    ]
    return sorted(columns, key=lambda column: (not column["differs"], column["noise"] - column["kld"]))


def _lacking(variables: Variables, own: Side, other: Side) -> dict[str, list[str]]:
    """The states that were seen, and that the other table lacks."""
    extra = {
        variable.name: sorted(variable.states[state] for state in np.flatnonzero((seen > 0) & (others == 0)))
        for variable, seen, others in zip(variables, own.states, other.states)
    }
    return {name: extra[name] for name in sorted(extra) if extra[name]}
