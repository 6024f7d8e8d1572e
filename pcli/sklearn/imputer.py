"""The imputer."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils._set_output import _get_output_config

import pcli
from pcli.analysis.filling import Imputer, Method
from pcli.api.arguments import Names
from pcli.arrays.ragged import Array
from pcli.io.frames import frame_of
from pcli.io.results import WholeTable
from pcli.io.tables import Data
from pcli.learning.settings import Leaf, Structure
from pcli.leaves.variables import are_real
from pcli.sklearn.base import Seed, TableEstimator, real_features, seed_of


class CircuitImputer(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Fills gaps as `pcli impute` does, from a model that `fit` learns and keeps as `circuit_`.

    Other cells stay as they are, also a label that `fit` did not see. So does a column that is not learned, such as
    free text or one that was empty. `continuous` is that of `impute`, and the other parameters are those of `learn`.
    """

    def __init__(
        self,
        method: Method = "mean",
        *,
        continuous: bool = False,
        structure: Structure | None = None,
        deterministic: bool = False,
        units: int | None = None,
        replicas: int | None = None,
        leaf: Leaf | None = None,
        epochs: int | None = None,
        real: Names = (),
        categorical: Names = (),
        dates: Names = (),
        random_state: Seed = 0,
    ) -> None:
        self.method = method
        self.continuous = continuous
        self.structure = structure
        self.deterministic = deterministic
        self.units = units
        self.replicas = replicas
        self.leaf = leaf
        self.epochs = epochs
        self.real = real
        self.categorical = categorical
        self.dates = dates
        self.random_state = random_state

    def fit(self, X: Data, y: None = None) -> Self:
        columns = self._columns(X, fitting=True)
        self.circuit_ = pcli.learn(
            columns,
            structure=self.structure,
            deterministic=self.deterministic,
            units=self.units,
            replicas=self.replicas,
            leaf=self.leaf,
            epochs=self.epochs,
            real=real_features(columns, self.real, self.categorical),
            categorical=self.categorical,
            dates=self.dates,
            seed=seed_of(self.random_state),
        )
        return self

    def transform(self, X: Data) -> Any:
        """An array (rows, columns). After `set_output(transform="pandas")`, a DataFrame with X's dtypes."""
        columns = self._columns(X)
        variables = self.circuit_.variables
        imputer = Imputer(self.circuit_, self.method, seed_of(self.random_state), None, False, self.continuous)
        are_labels = ~are_real(variables)

        def fill(rows: Array) -> Array:
            """(rows, variables), in which an unseen label is negative, and says nothing of the gaps."""
            return imputer(np.where(are_labels & (rows < 0), np.nan, rows))

        table = WholeTable(columns, variables, None, "zero")
        filled = table.as_list(table.filled(fill))
        if _get_output_config("transform", self)["dense"] == "pandas":
            return frame_of(dict(zip(self.get_feature_names_out(), filled)), X)
        arrays = [np.asarray(column) for column in filled]
        if all(array.dtype.kind in "biuf" for array in arrays):
            return np.column_stack(arrays)
        return np.column_stack([np.fromiter(column, object) for column in filled])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
