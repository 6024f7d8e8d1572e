"""Each column's own origin and scale. Training works on standardised cells, whose size suits float32."""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from pcli.arrays.ragged import Array
from pcli.leaves.variables import Variable, Variables
from pcli.runtime.errors import BadInput

FARTHEST = 1e9  # of a standardised cell; float32 cannot square much more
DEVIATION_TO_STD = 1.5  # a Gaussian's standard deviation is 1.48 times its median absolute deviation
STEP_QUANTILE = 0.1  # of the gaps between distinct values: low, but above a few cells that have more digits
FINEST_STEP = 8  # in spacings of float64 at the centre, so that a step survives being added to it


@dataclass(frozen=True, eq=False)
class Standardization:
    """The map (cell − centre) / scale of each variable. A categorical one has the centre 0 and the scale 1."""

    centre: Array  # (variables,)
    scale: Array  # (variables,)
    resolution: (
        Array  # (variables,) the width of the domain's cells, or the step that they seem to have; 0 if categorical
    )

    def __post_init__(self) -> None:
        for array in (self.centre, self.scale, self.resolution):
            array.setflags(write=False)

    @staticmethod
    def identity(count: int) -> Standardization:
        """Leaves `count` variables as they are."""
        return Standardization(np.zeros(count), np.ones(count), np.zeros(count))

    @staticmethod
    def of(variables: Variables, rows: Array) -> Standardization:
        """Measured on (rows, variables) cells, with nan for gaps."""
        measures = [
            _measure(variable, column[~np.isnan(column)]) if variable.is_real else (0.0, 1.0, 0.0)
            for variable, column in zip(variables, rows.T)
        ]
        return Standardization(*np.array(measures).T)

    def apply(self, rows: Array) -> Array:
        """Standardise (rows, variables) cells."""
        return (rows - self.centre) / self.scale


def cell_width(variable: Variable) -> float:
    """Of the cells of its domain, or 0 if it has none."""
    return variable.domain.step or variable.domain.point_width


def _measure(variable: Variable, values: Array) -> tuple[float, float, float]:
    """The centre, scale and resolution of a real column's (cells,) values."""
    distinct = np.unique(values)
    cell = cell_width(variable)
    if len(distinct) < 2:
        value = float(distinct[0]) if len(distinct) else 0.0
        last_digit = 10.0 ** int(Decimal(f"{value:.9g}").as_tuple().exponent)
        return value, cell or last_digit, cell or last_digit
    centre = float(np.median(values))
    resolution = cell or float(np.quantile(np.diff(distinct), STEP_QUANTILE, method="lower"))
    # The spread of the cells that differ from the median: neither outliers nor a mass of zeros sways it.
    deviation = float(np.median(np.abs(values[values != centre] - centre)))
    scale = max(DEVIATION_TO_STD * deviation, resolution)
    if not 1e-100 < scale < 1e100:
        raise BadInput(
            f"{variable.name} spreads over {scale:.3g}, outside the range 1e-100 to 1e100 that can be learned. "
            "Rescale it."
        )
    return centre, scale, max(resolution, FINEST_STEP * float(np.spacing(abs(centre))))
