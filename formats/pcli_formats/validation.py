"""Checks every array of a record that came from a binary file, so that no index can point astray."""

from typing import Any

import numpy as np

from pcli_formats.record import (
    BASES,
    CONSTANT_COLUMN,
    DENSE,
    EXPONENTIAL,
    KNOT_COLUMNS,
    KNOT_LAMBDA,
    KNOT_SLOPE,
    KNOT_X,
    KNOT_Y,
    LEAF,
    NO_FLOW,
    OUTER_ROW,
    POLYNOMIAL,
    POWER_COLUMNS,
    PRODUCT,
    SUM,
    UNIT_KINDS,
    Array,
    Record,
)


class Invalid(Exception):
    """A dataset's key, and what is wrong with it."""


def need(condition: Any, key: str, complaint: str) -> None:
    if not condition:
        raise Invalid(f"{key}: {complaint}")


def validate(record: Record) -> None:
    """Each check relies on those before it."""
    _check_graph(record)
    _check_groups(record)
    _check_leaves(record)
    _check_real_leaves(record)
    _check_flows(record)
    _check_knots(record)
    _check_coefficients(record)


def _need_within(values: Array, low: int, high: int | Array, key: str) -> None:
    """`values` has any shape, and `high` is one bound for all or one for each."""
    need(((low <= values) & (values < high)).all(), key, "holds an index out of range")


def _need_shape(record: Record, shape: tuple[int, ...], *keys: str) -> None:
    for key in keys:
        need(getattr(record, key).shape == shape, key, f"should have the shape {shape}")


def _counts(offsets: Array, runs: int, total: int, key: str) -> Array:
    """The lengths (runs,) between offsets that should have the shape (runs + 1,) and end at `total`."""
    need(len(offsets) == runs + 1 and offsets[0] == 0 and offsets[-1] == total, key, "does not span its array")
    need((offsets[1:] >= offsets[:-1]).all(), key, "decreases")
    return np.diff(offsets)


def _check_graph(record: Record) -> None:
    kinds = record.kinds
    need(len(kinds), "kinds", "is empty")
    _need_within(kinds, 0, len(UNIT_KINDS), "kinds")
    counts = _counts(record.offsets, len(kinds), len(record.inputs), "offsets")
    need(not counts[(kinds == LEAF) | (kinds == DENSE)].any(), "offsets", "gives inputs to a leaf or a dense unit")
    need(counts[kinds == SUM].all(), "offsets", "leaves a sum without inputs")
    _need_within(record.inputs, 0, np.arange(len(kinds)).repeat(counts), "inputs")  # each comes before its unit
    _need_shape(record, record.inputs.shape, "log_weights", "negative_weights")
    need((record.log_weights < np.inf).all(), "log_weights", "holds nan or inf")
    weighted = (record.log_weights != 0) | record.negative_weights
    of_products = (kinds == PRODUCT).repeat(counts)
    need(not weighted[of_products].any(), "log_weights", "weighs the input of a product")


def _check_groups(record: Record) -> None:
    claims = np.zeros(len(record.kinds), np.int64)
    for group in record.groups:
        stop = group.first + group.size
        need(stop <= len(record.kinds), "dense_shapes", "runs past the last unit")
        claims[group.first : stop] += 1
        _need_within(np.append(group.left, group.right), 0, group.first, "dense_inputs")
        need(all(np.isfinite(factor).all() for factor in group.factors), "dense_weights", "holds nan or inf")
    need((claims == (record.kinds == DENSE)).all(), "dense_shapes", "does not cover the dense units once each")


def _check_leaves(record: Record) -> None:
    leaves = int((record.kinds == LEAF).sum())
    _need_shape(record, (leaves,), "leaf_variables")
    _need_within(record.leaf_variables, 0, len(record.variables), "leaf_variables")
    entries = int(record.leaf_sizes.sum())
    _need_shape(record, (entries,), "log_entries", "negative_entries")
    need((record.log_entries < np.inf).all(), "log_entries", "holds nan or inf")


def _check_real_leaves(record: Record) -> None:
    leaves = int(record.leaf_is_real.sum())
    _, rows, columns = record.exponents.shape
    slots = columns - 1
    _need_shape(record, (leaves, max(rows, 1), max(columns, 1)), "exponents")
    _need_shape(record, (leaves, slots), "factors", "odd")
    _need_shape(record, (leaves, 2), "intervals")
    _need_shape(record, (leaves,), "negative_leaves")
    need(not np.isnan(record.intervals).any(), "intervals", "holds nan")

    _need_within(record.factors, NO_FLOW, len(record.bases), "factors")
    unused = record.factors == NO_FLOW
    need(not (unused[:, :-1] & ~unused[:, 1:]).any(), "factors", "has a used slot after an unused one")

    powers = record.exponents[:, :, POWER_COLUMNS]
    need(not (powers * unused[:, None] != 0).any(), "exponents", "is not 0 or finite in a slot")
    allowed = np.isfinite(record.exponents)
    log_scales = record.exponents[:, OUTER_ROW, CONSTANT_COLUMN]
    allowed[:, OUTER_ROW, CONSTANT_COLUMN] = log_scales < np.inf  # a leaf that is zero has -inf
    need(allowed.all(), "exponents", "holds nan or inf")

    polynomials = np.flatnonzero(record.bases == POLYNOMIAL)
    need(np.isin(record.factors[record.odd], polynomials).all(), "odd", "marks no polynomial")


def _check_flows(record: Record) -> None:
    flows = len(record.bases)
    _need_within(record.bases, 0, len(BASES), "bases")
    if record.flow_splines is not None:
        _need_shape(record, (flows,), "flow_splines")
        _need_within(record.flow_splines, 0, len(record.knot_offsets) - 1, "flow_splines")
    if record.flow_maps is not None:
        _need_shape(record, (flows, 2), "flow_maps")
        need(np.isfinite(record.flow_maps).all(), "flow_maps", "holds nan or inf")
        scales, _ = record.flow_maps.T
        need((scales > 0).all(), "flow_maps", "holds a scale that is not positive")


def _check_knots(record: Record) -> None:
    knots = record.knots
    splines = len(record.bases) if record.flow_splines is None else max(0, len(record.knot_offsets) - 1)
    counts = _counts(record.knot_offsets, splines, len(knots), "knot_offsets")
    need(counts.all(), "knot_offsets", "skips a spline")
    need(knots.shape[1] == len(KNOT_COLUMNS) and np.isfinite(knots).all(), "knots", "is not four finite columns")

    last_knots = record.knot_offsets[1:] - 1
    bin_starts = np.delete(np.arange(len(knots)), last_knots)
    for column in (KNOT_X, KNOT_Y):
        need((knots[bin_starts + 1, column] > knots[bin_starts, column]).all(), "knots", "does not increase in x and y")
    lambdas = knots[:, KNOT_LAMBDA]
    in_range = (knots[:, KNOT_SLOPE] > 0) & (lambdas > 0) & (lambdas < 1)
    need(in_range.all(), "knots", "holds a slope or a lambda out of range")
    if record.left_slopes is not None:
        _need_shape(record, (len(knots),), "left_slopes")
        in_range = (record.left_slopes > 0) & (record.left_slopes < np.inf)
        need(in_range.all(), "left_slopes", "holds a slope that is not positive and finite")


def _check_coefficients(record: Record) -> None:
    terms = _counts(record.term_offsets, len(record.bases), len(record.coefficients), "term_offsets")
    is_polynomial = record.bases == POLYNOMIAL
    fits = np.select([is_polynomial, record.bases == EXPONENTIAL], [terms > 0, terms == 2], terms == 0)
    need(fits.all(), "term_offsets", "does not fit the flows' bases")
    need(np.isfinite(record.coefficients).all(), "coefficients", "holds nan or inf")
    last_terms = record.term_offsets[1:] - 1
    need(record.coefficients[last_terms[is_polynomial]].all(), "coefficients", "ends in a zero")
