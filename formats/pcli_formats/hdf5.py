"""pcli's HDF5 circuit files. docs/hdf5-format.md is the specification."""

import math
from typing import Any, BinaryIO

import numpy as np

from pcli_formats import container
from pcli_formats.errors import FormatError
from pcli_formats.header import entry_of, variables_of
from pcli_formats.record import VERSION, Array, Group, ReadOptions, Record, offsets_of, side_sizes
from pcli_formats.validation import Invalid, need, validate

KIND = "pcli circuit"
# Each dataset's type, and what stands for it when it is left out for being empty.
DATASETS: dict[str, Array] = {
    "kinds": np.zeros(0, np.int8),
    "offsets": np.zeros(1, np.int64),
    "inputs": np.zeros(0, np.int64),
    "log_weights": np.zeros(0),
    "negative_weights": np.zeros(0, bool),
    "leaf_variables": np.zeros(0, np.int64),
    "log_entries": np.zeros(0),
    "negative_entries": np.zeros(0, bool),
    "intervals": np.zeros((0, 2)),
    "negative_leaves": np.zeros(0, bool),
    "factors": np.zeros((0, 0), np.int64),
    "odd": np.zeros((0, 0), bool),
    "exponents": np.zeros((0, 1, 1)),
    "bases": np.zeros(0, np.int8),
    "knot_offsets": np.zeros(1, np.int64),
    "knots": np.zeros((0, 4)),
    "term_offsets": np.zeros(1, np.int64),
    "coefficients": np.zeros(0),
}
# Those of version 2, with their types. One that is left out is None in the record.
OPTIONAL_DATASETS: dict[str, Array] = {
    "flow_splines": np.zeros(0, np.int64),
    "flow_maps": np.zeros((0, 2)),
    "left_slopes": np.zeros(0),
    "joint_leaves": np.zeros(0, np.int64),
    "joint_forms": np.zeros(0, np.int64),
    "joint_numbers": np.zeros(0),
    "form_sizes": np.zeros((0, 2), np.int64),
    "form_freedoms": np.zeros(0),
    "form_variables": np.zeros(0, np.int64),
    "form_splines": np.zeros(0, np.int64),
    "joint_knot_offsets": np.zeros(1, np.int64),
    "joint_knots": np.zeros((0, 5)),
}
DENSE_DATASETS: dict[str, Array] = {
    "dense_shapes": np.zeros((0, 4), np.int64),
    "dense_inputs": np.zeros(0, np.int64),
    "dense_weights": np.zeros(0),
}
# A row of `dense_shapes` is (first unit, O, I, J), with J = 0 for a factor of two axes. These are their least values.
LEAST_DENSE_SHAPE = (0, 1, 1, 0)


def write(record: Record) -> bytes:
    header = {
        "variables": [entry_of(variable) for variable in record.variables],
        "properties": record.properties,
        "provenance": record.provenance,
    }
    arrays = record.arrays | _dense_datasets(record.groups)
    empty = DATASETS | OPTIONAL_DATASETS | DENSE_DATASETS
    stored = {key: _narrow(array) for key, array in arrays.items() if len(array) > len(empty[key])}
    return container.pack(KIND, record.version, header, stored)


def _narrow(array: Array) -> Array:
    """The same values and shape, in the type that they are stored in."""
    if array.dtype == bool:
        return array.view(np.uint8)
    if array.dtype == np.int64 and array.max(initial=0) <= np.iinfo(np.int32).max:
        return array.astype(np.int32)
    return array


def _dense_datasets(groups: list[Group]) -> dict[str, Array]:
    """The groups' shapes (factors, 4), inputs (inputs,) and weights (weights,)."""
    if not groups:
        return {}
    shapes = []
    for group in groups:
        for factor in group.factors:
            sizes = factor.shape if factor.ndim == 3 else (*factor.shape, 0)
            shapes.append((group.first, *sizes))
    return {
        "dense_shapes": np.array(shapes),
        "dense_inputs": np.concatenate([side for group in groups for side in (group.left, group.right)]),
        "dense_weights": np.concatenate([factor.ravel() for group in groups for factor in group.factors]),
    }


def read(data: bytes | BinaryIO, name: str, options: ReadOptions) -> Record:
    """From a file's content, or from the open file, which spares a copy of it in memory."""
    header, stored = container.unpack(data, name, KIND, VERSION, options.limit)
    try:
        record = _record(header, stored)
        validate(record)
    except Invalid as error:
        raise FormatError(f"{name}: {error}.") from None
    return record


def _record(header: dict[str, Any], stored: dict[str, Array]) -> Record:
    """The record of a file's datasets, whose shapes are still to be checked."""
    arrays: dict[str, Any] = {key: _widened(stored, key, empty) for key, empty in DATASETS.items()}
    arrays |= {key: _widened(stored, key, empty) for key, empty in OPTIONAL_DATASETS.items() if key in stored}
    dense = [_widened(stored, key, empty) for key, empty in DENSE_DATASETS.items()]
    groups = _groups(*dense)
    variables = variables_of(header)
    properties = header.get("properties", {})
    provenance = header.get("provenance", {})
    need(isinstance(properties, dict) and isinstance(provenance, dict), "header", "is malformed")
    return Record(
        variables=variables,
        groups=groups,
        # Properties vouch for the arrays as they were written, so they count only beside checksums.
        properties=properties if "checksums" in header else {},
        provenance={key: str(value) for key, value in provenance.items()},
        **arrays,
    )


def _widened(stored: dict[str, Array], key: str, empty: Array) -> Array:
    """A dataset in its stored shape, with the type and the number of axes of `empty`. It leaves `stored`."""
    array = stored.pop(key, empty)
    loses_fractions = array.dtype.kind == "f" and empty.dtype.kind != "f"
    need(array.ndim == empty.ndim and not loses_fractions, key, "has the wrong type")
    if empty.dtype == bool and array.dtype == np.uint8 and array.max(initial=0) <= 1:
        return array.view(bool)
    widened = array.astype(empty.dtype, copy=False)
    need(np.can_cast(array.dtype, empty.dtype) or (widened == array).all(), key, "holds a value out of range")
    return widened


def _groups(shapes: Array, inputs: Array, weights: Array) -> list[Group]:
    """The groups in the datasets of shapes (factors, 4), inputs (inputs,) and weights (weights,)."""
    factors = _factors(shapes, weights)
    sizes = [size for group in factors.values() for size in side_sizes(group)]
    need(sum(sizes) == len(inputs), "dense_inputs", "does not fit dense_shapes")
    sides = np.split(inputs, offsets_of(sizes)[1:])
    lefts = sides[0::2]
    rights = sides[1::2]
    return [Group(first, left, right, tuple(factors[first])) for first, left, right in zip(factors, lefts, rights)]


def _factors(shapes: Array, weights: Array) -> dict[int, list[Array]]:
    """Each group's factors, (O, I, J) or (O, I), by its first unit."""
    possible = shapes.shape[1] == len(LEAST_DENSE_SHAPE) and (shapes >= LEAST_DENSE_SHAPE).all()
    need(possible, "dense_shapes", "holds an impossible shape")
    firsts = shapes[:, 0].tolist()
    axes = [[size for size in row if size] for row in shapes[:, 1:].tolist()]
    sizes = [math.prod(shape) for shape in axes]
    need(sum(sizes) == len(weights), "dense_weights", "does not fit dense_shapes")
    factors: dict[int, list[Array]] = {}
    for first, shape, start, size in zip(firsts, axes, offsets_of(sizes), sizes):
        factors.setdefault(first, []).append(weights[start : start + size].reshape(shape))
    return factors
