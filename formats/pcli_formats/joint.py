"""The joint leaves of a record: how their numbers are laid out, and what those must be like."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pcli_formats.record import Array, Record, offsets_of

NO_SPLINE = -1  # in `form_splines`, for each variable of a form without splines
ASYMMETRY = 1e-12  # relative to the two deviations: what printing a computed covariance with 13 digits can leave
LEAST_EIGENVALUE = 1e-15  # of a correlation matrix, for each variable: below that, rounding decides its sign
MAX_FREEDOM = 1e6  # the t law's constant is a difference of two log-gammas, which keeps eight digits up to here


class Form(NamedTuple):
    """What some joint leaves share."""

    variables: tuple[int, ...]
    splines: tuple[int, ...]  # one for each variable
    freedom: float = math.inf
    quadratics: int = 0  # 0 for a density

    @property
    def sizes(self) -> list[int]:
        """How many numbers a leaf has for each field of `Numbers`."""
        d = len(self.variables)
        return [1, 1, d, d, self.quadratics * (1 + 2 * d + d * d) if self.quadratics else d + d * d]


class Numbers(NamedTuple):
    """The numbers of some leaves of one form, as (leaves, size) arrays."""

    log_scale: Array
    negative: Array
    low: Array
    high: Array
    body: Array  # a mean and a scatter matrix; or each quadratic's centre, constant, slope and curvature

    @staticmethod
    def of(form: Form, rows: Array) -> "Numbers":
        """From (leaves, all the sizes)."""
        return Numbers(*np.split(rows, np.cumsum(form.sizes)[:-1], axis=1))

    def matrices(self, form: Form) -> Array:
        """The (matrices, d, d) scatter matrices or curvatures."""
        d = len(form.variables)
        pieces = self.body.reshape(len(self.body) * max(1, form.quadratics), form.sizes[-1] // max(1, form.quadratics))
        return pieces[:, -d * d :].reshape(-1, d, d)


def forms_of(record: Record) -> list[Form]:
    arrays = record.arrays
    sizes, quadratics = arrays["form_sizes"].T
    ends = sizes.cumsum()[:-1]
    variables = (tuple(own.tolist()) for own in np.split(arrays["form_variables"], ends))
    splines = (tuple(own.tolist()) for own in np.split(arrays["form_splines"], ends))
    return list(map(Form, variables, splines, arrays["form_freedoms"].tolist(), quadratics.tolist()))


def leaves_of(record: Record) -> Iterator[tuple[Form, Array, Numbers]]:
    """Each form, with its leaves' (leaves,) positions among the joint ones and their numbers."""
    arrays = record.arrays
    forms = forms_of(record)
    starts = offsets_of(np.array([sum(form.sizes) for form in forms])[arrays["joint_forms"]])
    for number, form in enumerate(forms):
        own = np.flatnonzero(arrays["joint_forms"] == number)
        yield form, own, Numbers.of(form, arrays["joint_numbers"][starts[own, None] + np.arange(sum(form.sizes))])


def covariance_fault(matrices: Array) -> str:
    """What keeps one of (matrices, d, d) finite matrices from being a covariance, or nothing."""
    variances = matrices.diagonal(axis1=1, axis2=2)
    if not (variances > 0).all():
        return "is not positive definite: a variance on its diagonal is not above 0"
    deviations = np.sqrt(variances)
    with np.errstate(over="ignore", invalid="ignore"):
        correlations = matrices / deviations[:, :, None] / deviations[:, None, :]
        uneven = np.argwhere(np.abs(correlations - correlations.swapaxes(1, 2)) > ASYMMETRY)
    if len(uneven):
        _, row, column = uneven[0] + 1
        return f"is not symmetric: row {row} has another number in column {column} than row {column} in column {row}"
    least = LEAST_EIGENVALUE * matrices.shape[1]
    if not np.isfinite(correlations).all() or (np.linalg.eigvalsh(correlations) <= least).any():
        return "is not positive definite: some combination of the variables would have no variance above 0"
    return ""
