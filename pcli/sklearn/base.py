"""What the estimators share: scikit-learn's rules for X and for `random_state`."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted, check_random_state, validate_data

from pcli.api.arguments import Names, WrongType, as_names
from pcli.io.frames import column_at
from pcli.io.tables import FEW, Data, is_path, opened
from pcli.runtime.errors import BadInput

Seed: TypeAlias = int | np.random.RandomState | None
NamedColumns: TypeAlias = dict[str, Any]  # each (rows,), in the type that it was given in

SEEDS = 1 << 31  # as many as RandomState.randint can draw on every platform


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    """Takes an array or a data frame with gaps and labels. Columns go by position, and keep the names of `fit`."""

    def _columns(self, X: Data, fitting: bool = False) -> NamedColumns:
        if not fitting:
            check_is_fitted(self)
        if is_path(X) or (isinstance(X, Mapping) and not issparse(X)):
            name = type(self).__name__
            raise BadInput(f"{name} takes an array or a data frame. pcli.learn takes paths and mappings too.")
        if not hasattr(X, "columns"):
            X = _checked_array(X, least_rows=int(fitting))
        validate_data(self, X, skip_check_array=True, reset=fitting)
        if fitting:
            with opened(X) as table:
                self._names = table.names
            if len(set(self._names)) < len(self._names):
                raise BadInput("two columns of X have the same name.")
        return {name: column_at(X, at) for at, name in enumerate(self._names)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        return tags


def _checked_array(X: Data, least_rows: int) -> Any:
    """(rows, columns)"""
    try:
        array = check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least_rows)
    except ValueError as error:
        raise BadInput(str(error)) from None
    if isinstance(X, np.ma.MaskedArray):
        return X
    if array.dtype.kind in "US":  # numpy makes text of a list's numbers too
        return np.array(X, object)
    if array.dtype == object and any(isinstance(cell, dict | list | set) for cell in array.flat):
        raise WrongType("each cell of the argument must be a string, a number or a date, not a collection.")
    return array.astype(np.uint8) if array.dtype == bool else array


def real_features(columns: NamedColumns, real: Names, categorical: Names) -> list[str]:
    """`real`, and the columns of many numbers: a feature is never left out for looking like an id."""
    real = as_names(real, "real")
    named = {*real, *as_names(categorical, "categorical")}
    numeric = [name for name, column in columns.items() if getattr(column.dtype, "kind", "O") in "iuf"]
    return real + [name for name in numeric if name not in named and _has_many_values(columns[name])]


def _has_many_values(column: Any) -> bool:
    values = np.asarray(column, float)
    return len(np.unique(values[~np.isnan(values)])) > FEW


def seed_of(state: Seed) -> int:
    """None draws from numpy's global generator, as everywhere in scikit-learn."""
    if state is None or isinstance(state, np.random.RandomState):
        return int(check_random_state(state).randint(SEEDS))
    return state
