"""Checks every array of a record that came from a binary file, so that no index can point astray."""

from typing import Any

import numpy as np

from pcli_formats import joint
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

# The datasets that any joint leaf needs.
JOINT_KEYS = (
    "joint_leaves",
    "joint_forms",
    "joint_numbers",
    "form_sizes",
    "form_freedoms",
    "form_variables",
    "form_splines",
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
    _check_joint_leaves(record)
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
    users = np.flatnonzero(counts)
    starts = record.offsets[users]
    for extreme in (np.minimum, np.maximum):  # each input comes before its unit
        _need_within(extreme.reduceat(record.inputs, starts), 0, users, "inputs")
    _need_shape(record, record.inputs.shape, "log_weights", "negative_weights")
    need((record.log_weights < np.inf).all(), "log_weights", "holds nan or inf")
    is_weighted = np.logical_or.reduceat(record.log_weights != 0, starts)  # (users,)
    is_weighted |= np.logical_or.reduceat(record.negative_weights, starts)
    need(not is_weighted[kinds[users] == PRODUCT].any(), "log_weights", "weighs the input of a product")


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
    splines = len(record.bases) if record.flow_splines is None else max(0, len(record.knot_offsets) - 1)
    _check_splines(record.knot_offsets, splines, record.knots, "")
    if record.left_slopes is not None:
        _need_shape(record, (len(record.knots),), "left_slopes")
        _need_slopes(record.left_slopes, "left_slopes")


def _check_splines(offsets: Array, splines: int, knots: Array, prefix: str) -> None:
    """`offsets` should be (splines + 1,) and `knots` (knots, 4). Their keys start with `prefix`."""
    key = prefix + "knots"
    counts = _counts(offsets, splines, len(knots), prefix + "knot_offsets")
    need(counts.all(), prefix + "knot_offsets", "skips a spline")
    need(knots.shape[1] == len(KNOT_COLUMNS) and np.isfinite(knots).all(), key, "is not four finite columns")

    bin_starts = np.delete(np.arange(len(knots)), offsets[1:] - 1)
    for column in (KNOT_X, KNOT_Y):
        need((knots[bin_starts + 1, column] > knots[bin_starts, column]).all(), key, "does not increase in x and y")
    lambdas = knots[:, KNOT_LAMBDA]
    in_range = (knots[:, KNOT_SLOPE] > 0) & (lambdas > 0) & (lambdas < 1)
    need(in_range.all(), key, "holds a slope or a lambda out of range")


def _need_slopes(slopes: Array, key: str) -> None:
    need(((slopes > 0) & (slopes < np.inf)).all(), key, "holds a slope that is not positive and finite")


def _check_coefficients(record: Record) -> None:
    terms = _counts(record.term_offsets, len(record.bases), len(record.coefficients), "term_offsets")
    is_polynomial = record.bases == POLYNOMIAL
    fits = np.select([is_polynomial, record.bases == EXPONENTIAL], [terms > 0, terms == 2], terms == 0)
    need(fits.all(), "term_offsets", "does not fit the flows' bases")
    need(np.isfinite(record.coefficients).all(), "coefficients", "holds nan or inf")
    last_terms = record.term_offsets[1:] - 1
    need(record.coefficients[last_terms[is_polynomial]].all(), "coefficients", "ends in a zero")


def _check_joint_leaves(record: Record) -> None:
    arrays = record.arrays
    if not any(key.startswith(("joint_", "form_")) for key in arrays):
        return
    for key in JOINT_KEYS:
        need(key in arrays, key, "is missing")
    leaves = arrays["joint_leaves"]
    _need_within(leaves, 0, len(record.leaf_variables), "joint_leaves")
    need(len(leaves) and (np.diff(leaves) > 0).all(), "joint_leaves", "does not increase")
    _need_shape(record, leaves.shape, "joint_forms")
    forms = _checked_forms(record)
    need(set(arrays["joint_forms"].tolist()) == set(range(len(forms))), "joint_forms", "does not use each form")
    widths = [sum(form.sizes) for form in forms]
    total = sum(widths[form] for form in arrays["joint_forms"].tolist())
    _need_shape(record, (total,), "joint_numbers")
    for form, own, numbers in joint.leaves_of(record):
        need((record.leaf_variables[leaves[own]] == form.variables[0]).all(), "leaf_variables", "does not fit a form")
        in_range = (numbers.log_scale < np.inf).all() and not np.isnan([numbers.low, numbers.high]).any()
        need(in_range and np.isfinite(numbers.body).all(), "joint_numbers", "holds nan or inf")
        matrices = numbers.matrices(form)
        need((matrices == matrices.swapaxes(1, 2)).all(), "joint_numbers", "holds a matrix that is not symmetric")
        fault = "" if form.quadratics else joint.covariance_fault(matrices)
        need(not fault, "joint_numbers", f"holds a covariance that {fault}")


def _checked_forms(record: Record) -> list[joint.Form]:
    arrays = record.arrays
    _need_shape(record, (len(arrays["form_freedoms"]), 2), "form_sizes")
    need((arrays["form_sizes"] >= (2, 0)).all(), "form_sizes", "holds an impossible size")
    _need_shape(record, (sum(arrays["form_sizes"][:, 0].tolist()),), "form_variables", "form_splines")
    _need_within(arrays["form_variables"], 0, len(record.variables), "form_variables")
    offsets = arrays.get("joint_knot_offsets", np.zeros(1, np.int64))
    knots = arrays.get("joint_knots", np.zeros((0, len(KNOT_COLUMNS) + 1)))
    _check_splines(offsets, max(0, len(offsets) - 1), knots[:, :-1], "joint_")
    _need_slopes(knots[:, -1], "joint_knots")
    _need_within(arrays["form_splines"], joint.NO_SPLINE, len(offsets) - 1, "form_splines")
    forms = joint.forms_of(record)
    for variables, splines, freedom, quadratics in forms:
        real = {at for at in variables if record.variables[at].is_real}
        need(len(real) == len(variables), "form_variables", "repeats a variable, or holds a categorical one")
        is_plain = set(splines) == {joint.NO_SPLINE}
        need(is_plain or not (quadratics or joint.NO_SPLINE in splines), "form_splines", "does not fit its form")
        is_t = 0 < freedom <= joint.MAX_FREEDOM and not quadratics
        need(is_t or freedom == np.inf, "form_freedoms", "holds a value out of range")
    return forms
