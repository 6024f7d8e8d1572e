"""The outlier detector."""

from typing import Self

import numpy as np
from sklearn.base import OutlierMixin

from pcli.analysis.outliers.detector import Detector
from pcli.api.arguments import Names, as_names, as_number, as_seed
from pcli.arrays.ragged import Array
from pcli.io.results import stacked
from pcli.io.surveying import Surveyor
from pcli.io.tables import Data, read_rows
from pcli.runtime.errors import BadInput
from pcli.sklearn.base import Seed, TableEstimator, real_features, seed_of


class CircuitOutlierDetector(OutlierMixin, TableEstimator):  # type: ignore[misc]
    """`pcli outliers` without a model. `predict` gives −1 to rows as odd as the oddest `contamination` of `fit`'s.

    Rows with gaps are on the same scale as the others, and a label that `fit` did not see is odd.
    """

    def __init__(
        self,
        contamination: float = 0.05,
        *,
        real: Names = (),
        categorical: Names = (),
        dates: Names = (),
        random_state: Seed = 0,
    ) -> None:
        self.contamination = contamination
        self.real = real
        self.categorical = categorical
        self.dates = dates
        self.random_state = random_state

    def fit(self, X: Data, y: None = None) -> Self:
        share = as_number(self.contamination, "contamination")
        if not 0 < share <= 0.5:
            raise BadInput(f"contamination is a share above 0 and at most 0.5, not {share:g}.")
        columns = self._columns(X, fitting=True)
        real = real_features(columns, self.real, self.categorical)
        surveyor = Surveyor(None, real, as_names(self.categorical, "categorical"), dates=as_names(self.dates, "dates"))
        read = np.concatenate(list(surveyor.read([columns])))
        if len(read) == 1:
            raise BadInput("1 sample is too few to find outliers in.")
        variables = surveyor.conclude()
        self.detector_ = Detector(variables, surveyor.recode(read), as_seed(seed_of(self.random_state)))
        self.offset_ = float(np.quantile(self.score_samples(X), share))
        return self

    def _ranks(self, X: Data) -> tuple[Array, Array]:
        columns = self._columns(X)
        variables = self.detector_.variables
        return self.detector_.rank(stacked(read_rows(columns, variables, unknown="zero"), len(variables)))

    def score_samples(self, X: Data) -> Array:
        """(rows,): lower for an odder row, as in scikit-learn. It is minus the `score` of `pcli outliers`."""
        scores, _ = self._ranks(X)
        return -scores

    def p_values(self, X: Data) -> Array:
        """(rows,): the share of the rows of `fit` that are as odd."""
        _, shares = self._ranks(X)
        return shares

    def decision_function(self, X: Data) -> Array:
        """(rows,): negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Data) -> Array:
        """(rows,): −1 for an outlier, and else 1."""
        return np.where(self.decision_function(X) < 0, -1, 1)
