"""Checks every array of a record that came from a binary file, so that no index can point astray."""

import math
from typing import Any

import numpy as np

from pcli_formats.record import DENSE, EXPONENTIAL, LEAF, POLYNOMIAL, PRODUCT, SUM, Array, Record


class Invalid(Exception):
    pass


def need(condition: Any, key: str, complaint: str) -> None:
    if not condition:
        raise Invalid(f"{key}: {complaint}")


def validate(record: Record) -> None:
    _graph(record)
    _leaves(record)
    _flows(record)


def _within(values: Array, low: int, high: Any, key: str) -> None:
    need(((low <= values) & (values < high)).all(), key, "holds an index out of range")


def _shaped(record: Record, shape: tuple[int, ...], *keys: str) -> None:
    for key in keys:
        need(getattr(record, key).shape == shape, key, f"should have the shape {shape}")


def _counts(offsets: Array, rows: int, total: int, key: str) -> Array:
    need(len(offsets) == rows + 1 and offsets[0] == 0 and offsets[-1] == total, key, "does not span its array")
    need((offsets[1:] >= offsets[:-1]).all(), key, "decreases")
    return np.diff(offsets)


def _graph(record: Record) -> None:
    kinds = record.kinds
    need(len(kinds), "kinds", "is empty")
    _within(kinds, 0, 4, "kinds")
    counts = _counts(record.offsets, len(kinds), len(record.inputs), "offsets")
    need(not counts[(kinds == LEAF) | (kinds == DENSE)].any(), "offsets", "gives inputs to a leaf or a dense unit")
    need(counts[kinds == SUM].all(), "offsets", "leaves a sum without inputs")
    _within(record.inputs, 0, np.arange(len(kinds)).repeat(counts), "inputs")
    _shaped(record, record.inputs.shape, "log_weights", "negative_weights")
    need((record.log_weights < np.inf).all(), "log_weights", "holds nan or inf")
    weighted = (record.log_weights != 0) | record.negative_weights
    need(not weighted[(kinds == PRODUCT).repeat(counts)].any(), "log_weights", "weighs the input of a product")
    claimed = np.zeros(len(kinds), np.int64)
    for first, left, right, factors in record.groups:
        need((stop := first + math.prod(map(len, factors))) <= len(kinds), "dense_shapes", "runs past the last unit")
        claimed[first:stop] += 1
        _within(np.append(left, right), 0, first, "dense_inputs")
        need(all(np.isfinite(factor).all() for factor in factors), "dense_weights", "holds nan or inf")
    need((claimed == (kinds == DENSE)).all(), "dense_shapes", "does not cover the dense units once each")


def _leaves(record: Record) -> None:
    _shaped(record, (int((record.kinds == LEAF).sum()),), "leaf_variables")
    _within(record.leaf_variables, 0, len(record.variables), "leaf_variables")
    sizes, (_, rows, columns) = record.leaf_sizes, record.exponents.shape
    _shaped(record, (int(sizes.sum()),), "log_entries", "negative_entries")
    need((record.log_entries < np.inf).all(), "log_entries", "holds nan or inf")
    reals = int((sizes == 0).sum())
    _shaped(record, (reals, max(rows, 1), max(columns, 1)), "exponents")
    _shaped(record, (reals, columns - 1), "factors", "odd")
    _shaped(record, (reals, 2), "intervals")
    _shaped(record, (reals,), "negative_leaves")
    need(not np.isnan(record.intervals).any(), "intervals", "holds nan")
    _within(record.factors, -1, len(record.bases), "factors")
    unused = record.factors < 0
    need(not (unused[:, :-1] & ~unused[:, 1:]).any(), "factors", "has a used slot after an unused one")
    need(not (record.exponents[:, :, 1:] * unused[:, None] != 0).any(), "exponents", "is not 0 or finite in a slot")
    finite = np.isfinite(record.exponents)
    finite[:, 0, 0] = record.exponents[:, 0, 0] < np.inf
    need(finite.all(), "exponents", "holds nan or inf")
    need((np.append(record.bases, -1)[record.factors[record.odd]] == POLYNOMIAL).all(), "odd", "marks no polynomial")


def _flows(record: Record) -> None:
    bases, knots = record.bases, record.knots
    _within(bases, 0, 4, "bases")
    need(_counts(record.knot_offsets, len(bases), len(knots), "knot_offsets").all(), "knot_offsets", "skips a flow")
    need(knots.shape[1] == 4 and np.isfinite(knots).all(), "knots", "is not four finite columns")
    inner = np.delete(np.arange(len(knots)), record.knot_offsets[1:] - 1)
    need((knots[inner + 1, :2] > knots[inner, :2]).all(), "knots", "does not increase in x and y")
    need((knots[:, 2:] > 0).all() and (knots[:, 3] < 1).all(), "knots", "holds a slope or a lambda out of range")
    terms = _counts(record.term_offsets, len(bases), len(record.coefficients), "term_offsets")
    fits = np.select([bases == POLYNOMIAL, bases == EXPONENTIAL], [terms > 0, terms == 2], terms == 0)
    need(fits.all(), "term_offsets", "does not fit the flows' bases")
    need(np.isfinite(record.coefficients).all(), "coefficients", "holds nan or inf")
    need(record.coefficients[record.term_offsets[1:][bases == POLYNOMIAL] - 1].all(), "coefficients", "ends in a zero")
