"""Writes joint leaves as `.pc` text. Each of their splines gets a name and a line of its own."""

import math
from itertools import pairwise

import numpy as np

from pcli_formats import joint
from pcli_formats.draft_flows import Spline
from pcli_formats.record import Array, Record
from pcli_formats.text import splines
from pcli_formats.text.numbers import show_number, show_numbers, show_weight
from pcli_formats.text.words import quoted


def spline_lines(record: Record) -> list[str]:
    if record.joint_knots is None or record.joint_knot_offsets is None:
        return []
    lines = []
    for number, (start, stop) in enumerate(pairwise(record.joint_knot_offsets)):
        rows = record.joint_knots[start:stop]
        spline = Spline(list(map(tuple, rows[:, :-1].tolist())), rows[:, -1].tolist())
        lines.append(" ".join([f"spline j{number}", *splines.words(spline, may_be_straight=True)]))
    return lines


def definitions(record: Record) -> dict[int, str]:
    """By each leaf's position among all the leaves."""
    if record.joint_leaves is None:
        return {}
    found = {}
    for form, own, numbers in joint.leaves_of(record):
        names = ",".join(quoted(record.variables[at].name) for at in form.variables)
        for leaf, fields in zip(record.joint_leaves[own].tolist(), zip(*numbers)):
            one = joint.Numbers(*fields)
            kind, *words = _derived(form, one.body) if form.quadratics else _density(form, one.body)
            found[leaf] = " ".join([kind, names, *words, *_frame(one)])
    return found


def has_signs(record: Record) -> bool:
    """Whether any joint leaf can be negative."""
    parts = () if record.joint_leaves is None else joint.leaves_of(record)
    return any(form.quadratics > 1 or numbers.negative.any() for form, _, numbers in parts)


def _density(form: joint.Form, body: Array) -> list[str]:
    """The kind and the words for one leaf's (d + d²,) numbers."""
    mean, scatter = map(show_numbers, np.split(body, [len(form.variables)]))
    words = []
    if form.freedom < math.inf:
        words.append(f"freedom={show_number(form.freedom)}")
    if joint.NO_SPLINE not in form.splines:
        words.append("splines=" + ",".join(f"j{number}" for number in form.splines))
    if not words:
        return ["gaussian", f"mean={mean}", f"covariance={scatter}"]
    return ["flow", *words, f"mean={mean}", f"scatter={scatter}"]


def _derived(form: joint.Form, body: Array) -> list[str]:
    """The same for the (numbers,) of its quadratics."""
    d = len(form.variables)
    parts = (np.split(quadratic, [d, d + 1, 2 * d + 1]) for quadratic in np.split(body, form.quadratics))
    exponent, *factors = (":".join(map(show_numbers, fields)) for fields in parts)
    return ["derived", f"exp={exponent}", *(f"times={factor}" for factor in factors)]


def _frame(leaf: joint.Numbers) -> list[str]:
    """The words for one leaf's factor and box."""
    if not (leaf.low < leaf.high).all():
        return ["factor=0"]
    factor = show_weight(leaf.log_scale.item(), bool(leaf.negative.item()))
    words = [] if factor == "1" else [f"factor={factor}"]
    ends = np.c_[leaf.low, leaf.high].ravel()
    if np.isfinite(ends).any():
        words.append(f"within={show_numbers(ends)}")
    return words
