"""How two tables differ: exact divergences between compatible deterministic models, and a test of whether it is noise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pcli.analysis.significance import FLOOR, LEVEL, Trial, column_p_values, joint_p_value
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.inference.logs import unit_values
from pcli.inference.shares import shares as shares_of
from pcli.learning.data.dependence import mutual_information
from pcli.learning.data.randomness import Purpose, generator
from pcli.learning.data.spool import Pages
from pcli.learning.data.standardization import Standardization
from pcli.learning.data.table import Table
from pcli.learning.learners.cells import Cells
from pcli.learning.learners.decision_diagram import cells_per_real, learn_diagram
from pcli.learning.learners.vtrees import chain_vtree
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variables
from pcli.queries.information import kld
from pcli.runtime.errors import BadInput

MIN_ROWS = 20  # each half then has ten, the fewest of which one is held out


@dataclass(frozen=True, eq=False)
class _Side:
    """What is learned of one table."""

    model: Circuit
    sample: Array  # (rows, variables), its first page
    halves: list[Array]  # of the sample, each (rows, variables)
    half_models: list[Circuit]


def compare(a: Pages, b: Pages, seed: int) -> dict[str, Any]:
    """The report that `pcli.compare` describes, for two tables over the same variables."""
    if not all(pages.sizes and pages.sizes[0] >= MIN_ROWS for pages in (a, b)):
        raise BadInput(f"compare needs at least {MIN_ROWS} rows in each table.")
    first, second = _learn_sides(a, b, seed)
    of_columns = column_p_values(a.variables, first.sample, second.sample).tolist()
    p_value = min(of_columns)
    if p_value > FLOOR:
        p_value = min(p_value, joint_p_value(_trials(first, second), generator(seed, Purpose.STRUCTURE)))
    seen_in_a = _states_seen(a)
    seen_in_b = _states_seen(b)
    return {
        "kld": kld(first.model, second.model),
        "reverse_kld": kld(second.model, first.model),
        "noise": kld(*first.half_models),
        "reverse_noise": kld(*second.half_models),
        "differs": p_value <= LEVEL,
        "p_value": p_value,
        "rows": [sum(a.sizes), sum(b.sizes)],
        "columns": _columns(first, second, of_columns),
        "only_in_a": _lacking(seen_in_a, seen_in_b),
        "only_in_b": _lacking(seen_in_b, seen_in_a),
    }


def _learn_sides(a: Pages, b: Pages, seed: int) -> list[_Side]:
    samples = [a.page(0), b.page(0)]
    fit = _common_fit(a.variables, np.concatenate(samples), seed)
    sides = []
    for pages, sample in zip((a, b), samples):
        model = fit(pages)
        halves = np.array_split(sample, 2)
        half_models = [fit(Pages.of(pages.variables, half, seed)) for half in halves]
        sides.append(_Side(model, sample, halves, half_models))
    return sides


def _common_fit(variables: Variables, pooled: Array, seed: int) -> Callable[[Pages], Circuit]:
    """Learns models that differ only by their rows, since all else comes from the pooled (rows, variables).

    The vtree, the columns' flows and their cuts are chosen without regard to the rows' tables, so the tests stay exact.
    A flow or a rounding step that was fitted to each table apart would add its own noise to the divergences.
    """
    standardization = Standardization.of(variables, pooled)
    vtree = chain_vtree(variables, mutual_information(variables, pooled))
    cells = Cells.of(variables, pooled, cells_per_real(variables, len(pooled) // 2))

    def fit(pages: Pages) -> Circuit:
        model, _ = learn_diagram(Table.of(pages, seed).standardized_by(standardization), cells, vtree)
        return model

    return fit


def _trials(a: _Side, b: _Side) -> list[Trial]:
    """The models of each half meet the rows of the other."""
    return [
        Trial(a.half_models[learned], b.half_models[learned], a.halves[unseen], b.halves[unseen])
        for learned, unseen in ((0, 1), (1, 0))
    ]


def _columns(a: _Side, b: _Side, p_values: list[float]) -> list[dict[str, Any]]:
    """Each column's own report, with the largest divergence first."""
    columns: list[dict[str, Any]] = []
    for at, (of_a, of_b) in enumerate(zip(_marginals(a.model), _marginals(b.model))):
        column = {
            "name": a.model.names[at],
            "kld": kld(of_a, of_b),
            "reverse_kld": kld(of_b, of_a),
            "p_value": p_values[at],
            "differs": p_values[at] <= LEVEL,
            "gaps": [float(np.isnan(side.sample[:, at]).mean()) for side in (a, b)],
        }
        columns.append(column)
    return sorted(columns, key=lambda column: -column["kld"])


def _marginals(model: Circuit) -> list[Circuit]:
    """Each variable's marginal in a decision diagram, as a deterministic circuit."""
    leaves = model.leaves
    masses = unit_values(model.graph, leaves.integrals[:, None])
    shares = shares_of(model.graph, masses.log)[: len(leaves), 0]
    marginals = []
    for at, variable in enumerate(model.variables):
        units = np.flatnonzero(leaves.variable == at)
        own = leaves.take(units)
        family: Family
        if variable.is_real:
            family, weights = _disjoint_pieces(at, own.batch(RealLeaves), shares[units])
        else:
            probabilities = shares[units] @ own.batch(CategoricalLeaves).matrix().values()
            family = CategoricalLeaves.of(at, Signed.of(probabilities[None]))
            weights = np.ones(1)
        builder = Builder(model.variables)
        terms = builder.leaves(Leaves.of(family))
        marginals.append(builder.finish(builder.sums(terms[None], Signed.of(weights))[0]))
    return marginals


def _disjoint_pieces(variable: int, reals: RealLeaves, shares: Array) -> tuple[RealLeaves, Array]:
    """Leaves that are all cut from one flow, mixed by (leaves,) shares, as disjoint pieces with (pieces,) weights."""
    densities = reals.densities()
    cuts = np.unique([reals.low, reals.high])
    low = cuts[:-1]
    high = cuts[1:]
    covers = (reals.low[:, None] <= low) & (high <= reals.high[:, None])
    weights = shares * np.exp(densities.log_scale) @ covers
    whole = RealLeaves.of_flows(variable, densities.flows.take(densities.flow[:1]))
    return whole.take(np.zeros(len(weights), np.int64)).within(low, high), weights


def _states_seen(pages: Pages) -> dict[str, set[str]]:
    """The states that occur in each categorical column."""
    seen: dict[str, set[str]] = {variable.name: set() for variable in pages.variables if not variable.is_real}
    for page in range(len(pages.sizes)):
        for variable, column in zip(pages.variables, pages.page(page).T):
            if not variable.is_real:
                seen[variable.name].update(map(variable.show, np.unique(column[~np.isnan(column)])))
    return seen


def _lacking(seen: dict[str, set[str]], others: dict[str, set[str]]) -> dict[str, list[str]]:
    """The states that were seen, and that the other table lacks."""
    extra = {name: sorted(seen[name] - others[name]) for name in sorted(seen)}
    return {name: states for name, states in extra.items() if states}
