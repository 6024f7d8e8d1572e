"""Real leaves as the arrays of docs/hdf5-format.md.

A file packs four fields into `exponents`, of shape (leaves, 1 + logarithms, 1 + factors). Each leaf's matrix is

    the log of the scale        | the exponents of the powers
    the logarithms' constants   | the logarithms' weights
"""

from collections.abc import Mapping

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import Flows
from pcli.leaves.real.parts import Interval, Logarithms, Powers
from pcli.leaves.real.splines import Splines

# The four blocks of `exponents`, as in the picture above.
LOG_SCALE = np.s_[:, 0, 0]
# Beside it:
EXPONENTS = np.s_[:, 0, 1:]
# Below it:
CONSTANTS = np.s_[:, 1:, 0]
# The rest:
WEIGHTS = np.s_[:, 1:, 1:]


def to_arrays(leaves: FlowProducts) -> dict[str, Array]:
    """The parameters, in the format's shapes."""
    packed = np.empty((len(leaves), 1 + leaves.logarithms.count, 1 + leaves.powers.count))
    packed[LOG_SCALE] = leaves.scale.log
    packed[EXPONENTS] = leaves.powers.exponent
    packed[CONSTANTS] = leaves.logarithms.constant
    packed[WEIGHTS] = leaves.logarithms.weight
    flows = leaves.flows
    return {
        "intervals": np.c_[leaves.interval.low, leaves.interval.high],
        "negative_leaves": leaves.scale.negative,
        "factors": leaves.powers.flow,
        "odd": leaves.powers.odd,
        "exponents": packed,
        "bases": flows.base,
        "knot_offsets": flows.splines.offsets,
        "knots": flows.splines.knots,
        "term_offsets": flows.term_offsets,
        "coefficients": flows.coefficients,
    }


def from_arrays(arrays: Mapping[str, Array]) -> FlowProducts:
    """The inverse of `to_arrays`, with its shapes."""
    packed = arrays["exponents"]
    splines = Splines(arrays["knot_offsets"], arrays["knots"])
    return FlowProducts(
        interval=Interval(*arrays["intervals"].T),
        scale=Signed(packed[LOG_SCALE], arrays["negative_leaves"]),
        powers=Powers(arrays["factors"], packed[EXPONENTS], arrays["odd"]),
        logarithms=Logarithms(packed[CONSTANTS], packed[WEIGHTS]),
        flows=Flows(arrays["bases"], splines, arrays["term_offsets"], arrays["coefficients"]),
    )
