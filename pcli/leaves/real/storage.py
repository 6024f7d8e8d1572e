"""Real leaves as the arrays of docs/hdf5-format.md.

A file packs four fields into `exponents`, of shape (leaves, 1 + logarithms, 1 + factors). Each leaf's matrix is

    the log of the scale        | the exponents of the powers
    the logarithms' constants   | the logarithms' weights

Three arrays are absent when they say nothing new: `flow_splines`, `flow_maps` and `left_slopes`.
"""

from collections.abc import Mapping

import numpy as np

from pcli.arrays.ragged import Array
from pcli.arrays.signed import Signed
from pcli.leaves.real.encoding import FlowProducts
from pcli.leaves.real.flows import IDENTITY, Flows
from pcli.leaves.real.parts import Interval, Logarithms, Powers
from pcli.leaves.real.splines import Knots, Splines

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
    return {
        "intervals": np.c_[leaves.interval.low, leaves.interval.high],
        "negative_leaves": leaves.scale.negative,
        "factors": leaves.powers.flow,
        "odd": leaves.powers.odd,
        "exponents": packed,
        **_arrays_of(leaves.flows),
    }


def _arrays_of(flows: Flows) -> dict[str, Array]:
    splines = flows.splines
    optional = {}
    if flows.plain.all():  # the first version of the formats holds these, each with a copy of its spline
        splines = splines.take(flows.spline)
    elif not np.array_equal(flows.spline, np.arange(len(splines))):
        optional["flow_splines"] = flows.spline
    if flows.is_mapped.any():
        optional["flow_maps"] = flows.maps
    if splines.is_kinked.any():
        optional["left_slopes"] = splines.left_slopes
    return {
        "bases": flows.base,
        "knot_offsets": splines.offsets,
        "knots": splines.knots,
        "term_offsets": flows.term_offsets,
        "coefficients": flows.coefficients,
        **optional,
    }


def from_arrays(arrays: Mapping[str, Array]) -> FlowProducts:
    """The inverse of `to_arrays`, with its shapes."""
    packed = arrays["exponents"]
    return FlowProducts(
        interval=Interval(*arrays["intervals"].T),
        scale=Signed(packed[LOG_SCALE], arrays["negative_leaves"]),
        powers=Powers(arrays["factors"], packed[EXPONENTS], arrays["odd"]),
        logarithms=Logarithms(packed[CONSTANTS], packed[WEIGHTS]),
        flows=_flows_of(arrays),
    )


def _flows_of(arrays: Mapping[str, Array]) -> Flows:
    def optional(name: str, default: Array) -> Array:
        found = arrays.get(name)
        return default if found is None else found

    count = len(arrays["bases"])
    knots = arrays["knots"]
    return Flows(
        base=arrays["bases"],
        splines=Splines(arrays["knot_offsets"], knots, optional("left_slopes", Knots.of(knots).slope)),
        spline=optional("flow_splines", np.arange(count)),
        maps=optional("flow_maps", np.tile(IDENTITY, (count, 1))),
        term_offsets=arrays["term_offsets"],
        coefficients=arrays["coefficients"],
    )
