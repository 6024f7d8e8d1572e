"""pcli's HDF5 circuit files. docs/hdf5-format.md is the specification."""

import math
from typing import Any

import numpy as np

from pcli_formats import container
from pcli_formats.errors import FormatError
from pcli_formats.record import Array, Group, Record, offsets_of
from pcli_formats.validation import Invalid, need, validate

KIND, VERSION = "pcli circuit", 1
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
DENSE_DATASETS: dict[str, Array] = {
    "dense_shapes": np.zeros((0, 4), np.int64),
    "dense_inputs": np.zeros(0, np.int64),
    "dense_weights": np.zeros(0),
}


def write(record: Record) -> bytes:
    header = {
        "variables": [{"name": name, "states": list(states) or None} for name, states in record.variables],
        "properties": record.properties,
        "provenance": record.provenance,
    }
    arrays = {key: getattr(record, key) for key in DATASETS} | _flat(record.groups)
    empty = DATASETS | DENSE_DATASETS
    stored = {key: _narrow(array) for key, array in arrays.items() if len(array) > len(empty[key])}
    return container.pack(KIND, VERSION, header, stored)


def _narrow(array: Array) -> Array:
    if array.dtype == bool:
        return array.astype(np.uint8)
    return array.astype(np.int32) if array.dtype == np.int64 and array.max(initial=0) < 2**31 else array


def _flat(groups: list[Group]) -> dict[str, Array]:
    if not groups:
        return {}
    return {
        "dense_shapes": np.array([(group.first, *factor.shape, 0)[:4] for group in groups for factor in group.factors]),
        "dense_inputs": np.concatenate([side for group in groups for side in (group.left, group.right)]),
        "dense_weights": np.concatenate([factor.ravel() for group in groups for factor in group.factors]),
    }


def read(data: bytes, name: str, limit: int) -> Record:
    header, stored = container.unpack(data, name, KIND, VERSION, limit)
    try:
        arrays = {}
        for key, empty in (DATASETS | DENSE_DATASETS).items():
            array = stored.get(key, empty)
            need(
                array.ndim == empty.ndim and (array.dtype.kind != "f" or empty.dtype.kind == "f"),
                key,
                "has the wrong type",
            )
            arrays[key] = array.astype(empty.dtype, copy=False)
            need(array.dtype == empty.dtype or (arrays[key] == array).all(), key, "holds a value out of range")
        groups = _groups(*(arrays.pop(key) for key in DENSE_DATASETS))
        record = Record(_variables(header), groups=groups, **arrays)  # type: ignore[arg-type]
        properties, provenance = header.get("properties", {}), header.get("provenance", {})
        need(isinstance(properties, dict) and isinstance(provenance, dict), "header", "is malformed")
        # Properties vouch for the arrays as they were written, so they count only beside checksums.
        record.properties = properties if "checksums" in header else {}
        record.provenance = {key: str(value) for key, value in provenance.items()}
        validate(record)
    except Invalid as error:
        raise FormatError(f"{name}: {error}.") from None
    return record


def _variables(header: dict[str, Any]) -> list[tuple[str, tuple[str, ...]]]:
    try:
        variables = [(entry["name"], tuple(entry["states"] or ())) for entry in header["variables"]]
    except (KeyError, TypeError):
        raise Invalid("header: lacks a list of variables, each with a name and states") from None
    for names in ([name for name, _ in variables], *(states for _, states in variables)):
        need(all(isinstance(name, str) for name in names), "header", "has a name that is not text")
        need(len(set(names)) == len(names), "header", "names a variable or a state twice")
    return variables


def _groups(shapes: Array, inputs: Array, weights: Array) -> list[Group]:
    need(shapes.shape[1] == 4 and (shapes >= [0, 1, 1, 0]).all(), "dense_shapes", "holds an impossible shape")
    factors: dict[int, list[Array]] = {}
    sizes = [math.prod(filter(None, shape[1:])) for shape in shapes.tolist()]
    need(sum(sizes) == len(weights), "dense_weights", "does not fit dense_shapes")
    for (first, *shape), start, size in zip(shapes.tolist(), offsets_of(sizes), sizes):
        factors.setdefault(first, []).append(weights[start : start + size].reshape(*filter(None, shape)))
    sizes = [math.prod(factor.shape[axis] for factor in group) for group in factors.values() for axis in (1, -1)]
    need(sum(sizes) == len(inputs), "dense_inputs", "does not fit dense_shapes")
    sides = iter(np.split(inputs, offsets_of(sizes)[1:]))
    return [Group(first, next(sides), next(sides), tuple(group)) for first, group in factors.items()]
