"""pcli's learner as a scikit-learn estimator. Importing this module needs scikit-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from pcli.circuit.ragged import Array
from pcli.files.tables import Data
from pcli.learning.learn import learn
from pcli.queries.rows import evaluate
from pcli.queries.sampling import sample


class CircuitDensity(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A density model of an array or a data frame, with gaps and labels. The parameters are those of `pcli learn`.

    After `fit`, `circuit_` is the model, for all of pcli's operations and queries.
    """

    def __init__(
        self,
        structure: str | None = None,
        deterministic: bool = False,
        units: int | None = None,
        replicas: int | None = None,
        leaf: str | None = None,
        bins: int | None = None,
        epochs: int | None = None,
        real: tuple[str, ...] = (),
        categorical: tuple[str, ...] = (),
        random_state: int = 0,
    ) -> None:
        self.structure, self.deterministic, self.units, self.replicas = structure, deterministic, units, replicas
        self.leaf, self.bins, self.epochs, self.random_state = leaf, bins, epochs, random_state
        self.real, self.categorical = real, categorical

    def fit(self, X: Data, y: None = None) -> Self:
        options = self.get_params()
        self.circuit_ = learn(X, seed=options.pop("random_state") or 0, **options)
        self.n_features_in_, self._frame = np.shape(X)[1], type(X) if hasattr(X, "columns") else None
        return self

    def score_samples(self, X: Data) -> Array:
        """Each row's log density. A label that `fit` did not see has the density 0."""
        check_is_fitted(self)
        return evaluate(self.circuit_, X, log=True, unknown="zero")

    def score(self, X: Data, y: None = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: int | None = None) -> Any:
        """A data frame if one was fitted, and else an array. States that are numbers come back as numbers."""
        check_is_fitted(self)
        columns = sample(self.circuit_, n_samples, (self.random_state or 0) if random_state is None else random_state)
        columns |= {v.name: columns[v.name].astype(float) for v in self.circuit_.variables if v.values}
        return self._frame(columns) if self._frame else np.column_stack(list(columns.values()))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags
