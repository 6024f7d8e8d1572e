"""pcli's learners as scikit-learn estimators. Importing this package needs scikit-learn."""

from pcli.sklearn.density import CircuitDensity
from pcli.sklearn.imputer import CircuitImputer
from pcli.sklearn.outliers import CircuitOutlierDetector
from pcli.sklearn.predictors import CircuitClassifier, CircuitRegressor

__all__ = ["CircuitClassifier", "CircuitDensity", "CircuitImputer", "CircuitOutlierDetector", "CircuitRegressor"]
