"""Collects joint leaves one at a time, as a reader meets them, into a record's arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcli_formats.draft_flows import Spline
from pcli_formats.joint import Form
from pcli_formats.record import offsets_of


class JointDraft:
    def __init__(self) -> None:
        self._leaves: list[int] = []
        self._form_of_leaf: list[int] = []
        self._numbers: list[float] = []
        self._forms: dict[Form, int] = {}  # the number of each
        self._splines: dict[Spline, int] = {}  # likewise

    def spline(self, spline: Spline) -> int:
        """Returns its number, for a form."""
        return self._splines.setdefault(spline, len(self._splines))

    def add(self, leaf: int, form: Form, numbers: Sequence[float]) -> None:
        """`leaf` is its position among all the leaves."""
        self._leaves.append(leaf)
        self._form_of_leaf.append(self._forms.setdefault(form, len(self._forms)))
        self._numbers += numbers

    def arrays(self) -> dict[str, Any]:
        """A record's fields for joint leaves, in its shapes."""
        if not self._leaves:
            return {}
        forms = self._forms
        arrays = {
            "joint_leaves": np.array(self._leaves),
            "joint_forms": np.array(self._form_of_leaf),
            "joint_numbers": np.array(self._numbers, float),
            "form_sizes": np.array([(len(form.variables), form.quadratics) for form in forms]),
            "form_freedoms": np.array([form.freedom for form in forms], float),
            "form_variables": np.concatenate([form.variables for form in forms]),
            "form_splines": np.concatenate([form.splines for form in forms]),
        }
        if self._splines:
            arrays["joint_knot_offsets"] = offsets_of([len(spline.knots) for spline in self._splines])
            arrays["joint_knots"] = np.concatenate([np.c_[spline.knots, spline.arriving] for spline in self._splines])
        return arrays
