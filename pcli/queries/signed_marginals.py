"""The marginals of a square, whose terms cancel. Shares would carry no bound on the error, so each number is a query."""

import math

import numpy as np

from pcli.arrays.arithmetic import difference, times
from pcli.arrays.digits import settled
from pcli.arrays.number import Real
from pcli.arrays.ragged import Array
from pcli.circuit.circuit import Circuit
from pcli.inference.evaluation import bounded_outputs
from pcli.operations.marginals import normalizer
from pcli.queries.expectations import moment
from pcli.queries.marginals import TRUSTED, Marginals
from pcli.runtime.errors import NotTractable
from pcli.runtime.notes import silenced


def signed_marginals(circuit: Circuit) -> Marginals:
    """One row, for a decomposable circuit that is known to be non-negative."""
    scale = normalizer(circuit)
    values = []
    tiny = {}
    for at, variable in enumerate(circuit.variables):
        if variable.is_real:
            values.append(_moments(circuit, variable.name))
            continue
        rows = np.full((len(variable.states), len(circuit.variables)), np.nan)
        rows[:, at] = np.arange(len(rows))
        masses = bounded_outputs(circuit, rows)
        values.append(np.empty((1, len(rows))))
        for state, label in enumerate(variable.states):
            ratio = times(Real.of_bounded(masses[state], signed=True), scale)
            probability = settled(ratio, f"the probability of {variable.name} = {label}")
            values[at][0, state] = min(probability, 1.0)
            if -math.inf < probability.log < math.log(TRUSTED):
                tiny[0, at, state] = probability.log
    return Marginals(values, tiny)


def _moments(circuit: Circuit, name: str) -> Array:
    """The (1, 2) mean and standard deviation."""
    with silenced():  # each would note the circuit's mass again
        mean = moment(circuit, [name])
        square = moment(circuit, [name], order=2)
    if not math.isfinite(mean) or not math.isfinite(square):
        raise NotTractable(
            f"{name} has no finite mean and std under {circuit.source}. `pcli moment` gives what it has."
        )
    variance = settled(difference(square, times(mean, mean)), f"the variance of {name}")
    if not variance > 0:
        raise NotTractable(f"rounding leaves no digit of the std of {name}. `pcli transform` can centre it.")
    return np.array([[settled(mean, f"the mean of {name}"), math.sqrt(variance)]])
