"""How two tables differ: exact divergences between compatible deterministic models, and a test of whether it is noise."""

import io
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from pcli.analysis.significance import FLOOR, LEVEL, column_p_values, joint_p_value
from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.circuit.builder import Builder
from pcli.circuit.circuit import Circuit
from pcli.inference.logs import unit_values
from pcli.inference.shares import shares as shares_of
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data, TableOptions
from pcli.learning import vtrees
from pcli.learning.automaton import reading_order
from pcli.learning.dataset import STRUCTURE, Dataset, Spool, Units, generator, spooled
from pcli.learning.deterministic import deterministic_circuit
from pcli.leaves.categorical import CategoricalLeaves
from pcli.leaves.family import Family
from pcli.leaves.leaves import Leaves
from pcli.leaves.real.family import RealLeaves
from pcli.leaves.variables import Variables
from pcli.queries.information import kld
from pcli.runtime.errors import BadInput
from pcli.runtime.parallel import single_threaded_blas

MIN_ROWS = 20


def compare(
    a: Data,
    b: Data,
    seed: int = 0,
    real: Collection[str] = (),
    categorical: Collection[str] = (),
    ignore: Collection[str] = (),
    table: TableOptions | None = None,
) -> dict[str, Any]:
    """Learn a deterministic model of each table on one vtree, and report, in nats:

    `kld` and `reverse_kld`; `noise` and `reverse_noise`, the KLD between the two halves of each table; `columns`, the KLD of
    each marginal; `only_in_a` and `only_in_b`, the states that one table lacks; and the verdict `differs` with its `p_value`.
    """
    surveyor, rng = Surveyor(table, real, categorical, ignore), generator(seed, STRUCTURE)
    with single_threaded_blas(), spooled(surveyor, [[a], [b]], seed) as (variables, spools):
        if not all(spool.pages and spool.size(0) >= MIN_ROWS for spool in spools):
            raise BadInput(f"compare needs at least {MIN_ROWS} rows in each table.")
        samples = [surveyor.recode(spool.page(0)) for spool in spools]
        units = Units.of(variables, np.concatenate(samples))

        def dataset(spool: Spool, recode: Callable[[Array], Array] = np.copy) -> Dataset:
            data = Dataset(variables, spool, recode, None, seed)
            data.units, data.jitter = (
                units,
                units.resolution,
            )  # a rounding step guessed apart would itself be a difference
            return data

        def fit(data: Dataset) -> Circuit:
            return deterministic_circuit(data, vtree, None, generator(seed, STRUCTURE))[0]

        # The vtree comes from the pooled rows, without regard to their tables, so the test below stays exact.
        information = vtrees.mutual_information(variables, np.concatenate(samples))
        vtree = vtrees.linear_vtree(reading_order(information))
        p, q = (fit(dataset(spool, surveyor.recode)) for spool in spools)
        halves = [np.array_split(rows, 2) for rows in samples]
        models = [[fit(dataset(Spool(io.BytesIO(), [half], seed))) for half in pair] for pair in halves]
        seen = [_states_seen(variables, spool, surveyor) for spool in spools]
        own = column_p_values(variables, *samples).tolist()
        trials = [(models[0][k], models[1][k], halves[0][1 - k], halves[1][1 - k]) for k in (0, 1)]
        p_value = min(*own, joint_p_value(trials, rng)) if min(own) > FLOOR else FLOOR
        columns = [
            {
                "name": name,
                "kld": kld(x, y),
                "reverse_kld": kld(y, x),
                "p_value": own[at],
                "differs": own[at] <= LEVEL,
                "gaps": [float(np.isnan(rows[:, at]).mean()) for rows in samples],
            }
            for at, (name, x, y) in enumerate(zip(p.names, _marginals(p), _marginals(q)))
        ]
        return {
            "kld": kld(p, q),
            "reverse_kld": kld(q, p),
            "noise": kld(*models[0]),
            "reverse_noise": kld(*models[1]),
            "differs": p_value <= LEVEL,
            "p_value": p_value,
            "rows": [sum(map(spool.size, range(spool.pages))) for spool in spools],
            "columns": sorted(columns, key=lambda column: -column["kld"]),
            "only_in_a": _grouped(seen[0] - seen[1]),
            "only_in_b": _grouped(seen[1] - seen[0]),
        }


def _marginals(model: Circuit) -> list[Circuit]:
    """Each variable's marginal, as a deterministic circuit. A real one's leaves are all pieces of one flow."""
    leaves, marginals = model.leaves, []
    shares = shares_of(model.graph, unit_values(model.graph, leaves.integrals[:, None]).log)[: len(leaves), 0]
    for at, variable in enumerate(model.variables):
        units, builder = np.flatnonzero(leaves.variable == at), Builder(model.variables)
        own = leaves.take(units)
        family: Family
        if variable.is_real:
            reals = own.batch(RealLeaves)
            densities, cuts = reals.densities(), np.unique([reals.low, reals.high])
            covers = (reals.low[:, None] <= cuts[:-1]) & (cuts[1:] <= reals.high[:, None])
            weights = shares[units] * np.exp(densities.log_scale) @ covers
            whole = RealLeaves.of_flows(at, densities.flows.take(densities.flow[:1]))
            family = whole.take(np.zeros(len(weights), np.int64)).within(cuts[:-1], cuts[1:])
        else:
            table = shares[units] @ own.batch(CategoricalLeaves).matrix().values()
            family, weights = CategoricalLeaves.of(at, Signed.of(table[None])), np.ones(1)
        pieces = builder.leaves(Leaves.of(family))
        marginals.append(builder.finish(builder.sums(pieces[None], Signed.of(weights))[0]))
    return marginals


def _states_seen(variables: Variables, spool: Spool, surveyor: Surveyor) -> set[tuple[str, str]]:
    seen: set[tuple[str, str]] = set()
    for page in range(spool.pages):
        for (name, states), column in zip(variables, surveyor.recode(spool.page(page)).T):
            seen.update(
                (name, states[int(state)]) for state in (np.unique(column[~np.isnan(column)]) if states else ())
            )
    return seen


def _grouped(states: set[tuple[str, str]]) -> dict[str, list[str]]:
    return {
        name: sorted(state for owner, state in states if owner == name) for name in sorted({name for name, _ in states})
    }
