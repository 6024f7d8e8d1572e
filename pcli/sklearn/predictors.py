"""The classifier and the regressor."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

import pcli
from pcli.api.arguments import Names, as_names
from pcli.arrays.ragged import Array
from pcli.io.tables import Columns, Data, Unknown
from pcli.runtime.errors import BadInput
from pcli.sklearn.base import NamedColumns, Seed, TableEstimator, real_features, seed_of


class _Predictor(TableEstimator):
    """After `fit`, `circuit_` is a model of X and y together, in which y is the variable `target_`."""

    def __init__(
        self,
        *,
        real: Names = (),
        categorical: Names = (),
        dates: Names = (),
        unknown: Unknown = "missing",
        random_state: Seed = 0,
    ) -> None:
        self.real = real
        self.categorical = categorical
        self.dates = dates
        self.unknown = unknown
        self.random_state = random_state

    def _answers(self, X: Data, y: Any, dtype: Any) -> Array:
        """y as (rows,)."""
        if y is None:
            raise BadInput(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=dtype, input_name="y"), warn=True)
        check_consistent_length(X, y)
        return y

    def _learn(self, columns: NamedColumns, answers: Array) -> None:
        """The (rows,) answers are floats for a real target, and whole numbers for classes."""
        taken = {name.strip().casefold() for name in columns}
        self.target_ = "y"
        while self.target_ in taken:
            self.target_ += "_"
        real = real_features(columns, self.real, self.categorical)
        categorical = as_names(self.categorical, "categorical")
        (real if answers.dtype.kind == "f" else categorical).append(self.target_)
        # A constant leaves nothing to spend a model on, and any model predicts it.
        options: dict[str, Any] = {"target": self.target_} if np.ptp(answers) else {"epochs": 0}
        table = columns | {self.target_: answers}
        seed = seed_of(self.random_state)
        self.circuit_ = pcli.learn(table, real=real, categorical=categorical, dates=self.dates, seed=seed, **options)

    def _predictions(self, X: Data, quantiles: float | Iterable[float] = ()) -> Columns:
        columns = self._columns(X)
        return pcli.predict(self.circuit_, columns, self.target_, unknown=self.unknown, quantiles=quantiles)


class CircuitClassifier(ClassifierMixin, _Predictor):  # type: ignore[misc]
    """`pcli learn --target` and `pcli predict`. Gaps are integrated out, and so is a label that `fit` did not see.

    After `fit`, `circuit_` is a model of X and y. Its variable `target_` has the positions in `classes_` as states.
    """

    def fit(self, X: Data, y: Any) -> Self:
        columns = self._columns(X, fitting=True)
        y = self._answers(X, y, dtype=None)
        check_classification_targets(y)
        self.classes_, positions = np.unique(y, return_inverse=True)
        self._learn(columns, positions)
        return self

    def predict_proba(self, X: Data) -> Array:
        """(rows, classes)"""
        found = self._predictions(X)
        return np.column_stack([found[str(at)] for at in range(len(self.classes_))])

    def predict(self, X: Data) -> Array:
        """The (rows,) likeliest classes."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


class CircuitRegressor(RegressorMixin, _Predictor):  # type: ignore[misc]
    """`pcli learn --target` and `pcli predict`. Gaps are integrated out, and so is a label that `fit` did not see.

    After `fit`, `circuit_` is a model of X and y, in which y is the variable `target_`.
    """

    def fit(self, X: Data, y: Any) -> Self:
        columns = self._columns(X, fitting=True)
        self._learn(columns, self._answers(X, y, dtype=np.float64))
        return self

    def predict(self, X: Data, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The (rows,) conditional means, and with `return_std` the standard deviations too."""
        found = self._predictions(X)
        return (found["mean"], found["std"]) if return_std else found["mean"]

    def predict_quantiles(self, X: Data, quantiles: float | Iterable[float] = (0.05, 0.5, 0.95)) -> Array:
        """The model's exact conditional quantiles, (rows, quantiles)."""
        found = self._predictions(X, quantiles)
        return np.column_stack([column for name, column in found.items() if name not in ("mean", "std")])
