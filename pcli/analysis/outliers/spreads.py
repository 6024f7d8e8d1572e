"""How widely each of a circuit's variables ranges, so that no column's unit sways a score or the blame."""

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import quiet
from pcli.circuit.circuit import Circuit

TAIL = 0.01  # of a column at each end, which its range leaves out


class Spreads:
    """A circuit gives a mass to a value that has a cell, and a density to any other."""

    def __init__(self, circuit: Circuit, own: Array) -> None:
        """From (rows, variables) that the circuit has drawn."""
        self._variables = circuit.variables
        self._joint = circuit.leaves.joint_variables  # whose values are all read as densities
        self._sorted = [np.sort(column[~np.isnan(column)]) for column in own.T]
        self._ranges = [
            _range_of(values) or variable.domain.step or 1.0 for variable, values in zip(self._variables, self._sorted)
        ]

    def log_units(self, rows: Array) -> Array:
        """What the (rows,) log values at (rows, variables) gain, where a column has both masses and densities.

        Such a density is taken over the column's range, so that it is a plain number like the masses beside it.
        """
        logs = np.zeros(len(rows))
        for at, variable in enumerate(self._variables):
            if variable.domain.points and variable.domain.step is None and at not in self._joint:
                is_density = ~variable.domain.has_cell(rows[:, at]) & ~np.isnan(rows[:, at])
                logs += is_density * np.log(self._ranges[at])
        return logs

    @quiet
    def log_errors(self, rows: Array) -> Array:
        """(variables, rows): the log of each cell's mass or density if it were an error, and −∞ at a gap.

        An error is as likely to repeat another row's value as to be any value in the column's range.
        """
        chances = np.zeros(rows.T.shape)
        for at, (variable, values, known) in enumerate(zip(self._variables, rows.T, self._sorted)):
            repeats = (known.searchsorted(values, "right") - known.searchsorted(values)) / max(len(known), 1)
            if not variable.is_real:
                chances[at] = repeats + 1 / len(variable.states)
                continue
            starts, stops = variable.domain.cells(values)
            widths = stops - starts
            densities = np.where(widths > 0, repeats / widths, 0.0) + 1 / self._ranges[at]
            chances[at] = densities if at in self._joint else np.where(widths > 0, densities * widths, densities)
        return np.where(np.isnan(rows.T), -np.inf, np.log(chances / 2))


def _range_of(values: Array) -> float:
    """Of increasing (cells,) values. It is 0 if they are all one."""
    if not len(values):
        return 0.0
    low, high = np.quantile(values, [TAIL, 1 - TAIL])
    return float(high - low or values[-1] - values[0])
