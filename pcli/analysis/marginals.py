"""Every variable's distribution, given a condition or given each row of a table."""

from collections.abc import Iterable, Iterator

import numpy as np

from pcli.analysis.markers import as_if_recorded, columns_of, markers_of
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import block_rows
from pcli.inference.requirements import DISTRIBUTION, require
from pcli.inference.signs import non_negative
from pcli.leaves.recorded import as_recorded
from pcli.leaves.variables import Variables
from pcli.logic.conditioning import MAX_LOG, Given, restrict
from pcli.networks import contraction
from pcli.networks.network import Network
from pcli.operations.marginals import mass
from pcli.queries.evidence import conditional_mixture, require_digits
from pcli.queries.marginals import AllMarginals, Marginals
from pcli.queries.measure import MASS_TOLERANCE
from pcli.queries.network_marginals import from_tables, network_given
from pcli.queries.posterior import NumberedRows, Posterior, numbered, require_possible
from pcli.queries.signed_marginals import signed_marginals
from pcli.runtime.errors import BadInput
from pcli.runtime.notes import note
from pcli.runtime.parallel import in_order

BLOCK_CELLS = 1 << 20  # rows times states: 8 MiB as numbers, and some 50 MiB as text
MANY_ROWS = 100  # that a network is planned for, since a stream's length is not known


def marginals(p: Circuit, given: Given | None) -> Marginals:
    """One row, for all of p's variables. An observed real variable has its value for a mean, and the std 0."""
    if network := network_given(p, given):
        (log_mass,), found = from_tables(_planned(network, p), np.full((1, len(p.variables)), np.nan))
        if abs(log_mass) < MAX_LOG:  # or else the general way says what is wrong
            _note_mass(p, given, log_mass)
            return found
    if p.is_network or non_negative(p):
        circuit, observed, logs = conditional_mixture(p, given, "marginals")
        _note_mass(p, given, logs[-1])
        inference = AllMarginals(circuit)
        found = inference.at(np.full((1, len(circuit.variables)), np.nan), logs[:, None])
        inference.moments.report()
    else:
        require(p, DISTRIBUTION, "marginals")
        circuit, observed = restrict(p, given, to_the_float=False)
        found = signed_marginals(circuit)
        _note_mass(p, given, mass(circuit).log)
    of_observed = [np.array([[value, 0.0]]) for value in observed.values()]
    both = Marginals(found.values + of_observed, found.tiny)
    return _chosen(both, {name: at for at, name in enumerate([*circuit.names, *observed])}, p.variables)


def _note_mass(p: Circuit, given: Given | None, log_mass: float) -> None:
    if given is None and abs(log_mass) > MASS_TOLERANCE:
        note(f"{p.source} has mass {Real(log_mass)} and is normalised first")


def _planned(network: Network, p: Circuit, rows: int = 1) -> contraction.Marginals:
    return contraction.Marginals(network, f"the marginals of {p.source}", rows)


def listed_for_rows(p: Circuit) -> Variables:
    """The variables of `marginals_of_rows`. The markers of gaps are no columns, and are left out."""
    return tuple(p.variables[at] for at in columns_of(p.variables))


def marginals_of_rows(p: Circuit, blocks: Iterable[Array], given: Given | None) -> Iterator[Marginals]:
    """Block after block, for blocks of (rows, variables). As in `impute`, a gap counts as recorded."""
    lines = 1 + sum(max(len(variable.states), 1) for variable in p.variables)
    if network := network_given(p, given):

        def of_rows(inference: contraction.Marginals, block: NumberedRows) -> Marginals:
            log_masses, found = from_tables(inference, block.rows)
            require_possible(p, block, log_masses)
            return found

        yield from in_order(of_rows, _planned(network, p, MANY_ROWS), numbered(blocks, max(1, BLOCK_CELLS // lines)))
        return
    circuit, observed, _ = conditional_mixture(p, given, "marginals --rows")
    if observed:
        raise BadInput("marginals takes the observed values of real variables from the table, not from --given.")
    circuit = circuit.over(p.variables)
    posterior = Posterior(circuit, as_recorded(circuit.leaves, circuit.variables, continuous=True))
    markers = markers_of(circuit.variables)
    positions = {name: at for at, name in enumerate(circuit.names)}
    listed = listed_for_rows(p)

    def of_block(inference: AllMarginals, block: NumberedRows) -> Marginals:
        rows, logs = as_if_recorded(block.rows, markers, posterior.logs)
        posterior.require_possible(block, logs)
        require_digits(circuit, logs)
        return _chosen(inference.at(rows, logs), positions, listed)

    inference = AllMarginals(circuit)
    most = min(block_rows(circuit.graph), max(1, BLOCK_CELLS // lines))
    yield from in_order(of_block, inference, numbered(blocks, most))
    inference.moments.report()


def _chosen(found: Marginals, positions: dict[str, int], variables: Variables) -> Marginals:
    """Those of some variables, from marginals that have them at these positions."""
    place = {positions[variable.name]: at for at, variable in enumerate(variables)}
    tiny = {(row, place[at], state): log for (row, at, state), log in found.tiny.items() if at in place}
    return Marginals([found.values[at] for at in place], tiny)
