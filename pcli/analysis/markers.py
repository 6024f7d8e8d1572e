"""Gap markers: variables with the states no and yes, which say whether another variable's cell is empty.

A model has seen a column's values only where its marker is no. Under yes it has a density too, which no row has shaped.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.leaves.variables import Variables
from pcli.logic.conditioning import Given, event_of
from pcli.runtime.notes import note


class Marker(NamedTuple):
    """Positions: the first two among the variables, and the others among the marker's states."""

    variable: int
    column: int
    no: int
    yes: int


def markers_of(variables: Variables) -> list[Marker]:
    """Those whose column is among the variables. Any other is a variable like the rest."""
    positions = {variable.name: at for at, variable in enumerate(variables)}
    return [
        Marker(at, positions[variable.marks], variable.states.index("no"), variable.states.index("yes"))
        for at, variable in enumerate(variables)
        if variable.marks in positions and {"no", "yes"} <= set(variable.states)
    ]


def columns_of(variables: Variables) -> list[int]:
    """The positions of the variables that a table shows."""
    markers = {marker.variable for marker in markers_of(variables)}
    return [at for at in range(len(variables)) if at not in markers]


def giving_away(variables: Variables, target: str) -> list[str]:
    """What a prediction must not read: the target, with its marker or with the column that it marks."""
    pairs = ([variables[marker.variable].name, variables[marker.column].name] for marker in markers_of(variables))
    return next((pair for pair in pairs if target in pair), [target])


def as_if_recorded(rows: Array, markers: Collection[Marker], logs_at: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The (rows, variables) to condition on when gaps are asked about, and the (units, rows) `logs_at` them.

    A gap's marker is taken as no, since the model knows a column only from such rows. Where the last unit rules that
    out, the gaps' markers are integrated out.
    """
    evidence = _with_markers_of_gaps(rows, markers, known=True)
    logs = logs_at(evidence)
    ruled_out = logs[-1] == -np.inf
    if markers and ruled_out.any():
        evidence[ruled_out] = _with_markers_of_gaps(rows[ruled_out], markers, known=False)
        logs[:, ruled_out] = logs_at(evidence[ruled_out])
    return evidence, logs


def _with_markers_of_gaps(rows: Array, markers: Collection[Marker], known: bool) -> Array:
    """A copy of (rows, variables) in which each gap's marker is no, or else a gap itself."""
    rows = rows.copy()
    for marker in markers:
        rows[np.isnan(rows[:, marker.column]), marker.variable] = marker.no if known else np.nan
    return rows


class Blanker:
    """Turns a circuit's own rows into those of a table: gaps take the place of the markers."""

    def __init__(self, circuit: Circuit, given: Given | None) -> None:
        self._columns = columns_of(circuit.variables)
        self.variables = tuple(circuit.variables[at] for at in self._columns)
        self._markers = markers_of(circuit.variables)
        if self._markers and given is not None:
            self._keep_named_columns(circuit, given)

    def _keep_named_columns(self, circuit: Circuit, given: Given) -> None:
        """An empty cell would not satisfy a condition on its value, unless that speaks of its marker too."""
        event, observed = event_of(given, circuit)
        named = {*event.names, *observed}
        for marker in list(self._markers):
            name = circuit.names[marker.variable]
            column = circuit.names[marker.column]
            if column in named and name not in named:
                self._markers.remove(marker)
                note(
                    f"the condition is on {column} whether it was recorded or not. Add '{name} = no' for recorded values"
                )

    def __call__(self, rows: Array) -> Array:
        """From (rows, the circuit's variables), which it may change, to (rows, variables)."""
        for marker in self._markers:
            rows[rows[:, marker.variable] == marker.yes, marker.column] = np.nan
        return rows if len(self._columns) == rows.shape[1] else rows[:, self._columns]
