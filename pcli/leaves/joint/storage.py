"""Joint leaves as the arrays of docs/hdf5-format.md. Each form and each spline is stored once."""

from collections.abc import Mapping, Sequence

import numpy as np

from pcli.arrays import ragged
from pcli.arrays.ragged import Array
from pcli.leaves.joint.densities import Densities
from pcli.leaves.joint.derived import Derived
from pcli.leaves.joint.stack import Form, Parts, Stack
from pcli.leaves.real.splines import Splines

NO_SPLINE = -1  # for each variable of a form without splines


def to_arrays(stacks: Sequence[Stack], stack_of_leaf: Array) -> dict[str, Array]:
    """`stack_of_leaf` is (leaves,)."""
    forms = [stack.form for stack in stacks]
    sizes = [len(form.scope) for form in forms]
    offsets = ragged.offsets_of(np.array([form.width for form in forms])[stack_of_leaf])
    numbers = np.empty(offsets[-1])
    for number, stack in enumerate(stacks):
        _, places = ragged.select(offsets, np.flatnonzero(stack_of_leaf == number))
        numbers[places] = stack.numbers.ravel() + 0.0  # adding 0 turns −0 into 0
    arrays = {
        "joint_forms": stack_of_leaf,
        "joint_numbers": numbers,
        "form_sizes": np.array([sizes, [form.quadratics for form in forms]]).T,
        "form_freedoms": np.array([form.freedom for form in forms], float),
        "form_variables": np.concatenate([form.scope for form in forms]),
        "form_splines": np.full(sum(sizes), NO_SPLINE),
    }
    batches = [form.splines for form in forms if form.splines is not None]
    if batches:
        splines = Splines.join(batches)
        first, classes = splines.classes()
        arrays["form_splines"][np.repeat([form.splines is not None for form in forms], sizes)] = classes
        splines = splines.take(first)
        arrays["joint_knot_offsets"] = splines.offsets
        arrays["joint_knots"] = np.c_[splines.knots, splines.left_slopes]
    return arrays


def from_arrays(arrays: Mapping[str, Array]) -> Parts:
    """The inverse of `to_arrays`."""
    forms = _forms(arrays)
    offsets = ragged.offsets_of(np.array([form.width for form in forms])[arrays["joint_forms"]])
    parts: Parts = []
    for number, form in enumerate(forms):
        leaves = np.flatnonzero(arrays["joint_forms"] == number)
        _, places = ragged.select(offsets, leaves)
        kind = Derived if form.quadratics else Densities
        parts.append((leaves, kind(form, arrays["joint_numbers"][places].reshape(len(leaves), form.width))))
    return parts


def _forms(arrays: Mapping[str, Array]) -> list[Form]:
    sizes, quadratics = arrays["form_sizes"].T
    ends = sizes.cumsum()[:-1]
    scopes = np.split(arrays["form_variables"], ends)
    forms = []
    for number, (scope, used) in enumerate(zip(scopes, np.split(arrays["form_splines"], ends))):
        splines = None
        if used[0] != NO_SPLINE:
            knots = arrays["joint_knots"]
            splines = Splines(arrays["joint_knot_offsets"], knots[:, :-1], knots[:, -1]).take(used)
        forms.append(Form(scope, float(arrays["form_freedoms"][number]), splines, int(quadratics[number])))
    return forms
