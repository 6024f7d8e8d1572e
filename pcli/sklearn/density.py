"""The density estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils.validation import check_is_fitted

import pcli
from pcli.api.arguments import Names
from pcli.arrays.ragged import Array
from pcli.io.results import stacked
from pcli.io.tables import Data, Unknown, read_rows
from pcli.leaves.variables import Variable
from pcli.sklearn.base import Seed, TableEstimator, seed_of


class CircuitDensity(DensityMixin, TableEstimator):  # type: ignore[misc]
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
        real: Names = (),
        categorical: Names = (),
        unknown: Unknown = "zero",
        random_state: Seed = 0,
        step: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[Any, Any]] | None = None,
        continuous: bool = False,
        dates: Names = (),
        gaps: bool = False,
    ) -> None:
        self.structure = structure
        self.deterministic = deterministic
        self.units = units
        self.replicas = replicas
        self.leaf = leaf
        self.bins = bins
        self.epochs = epochs
        self.real = real
        self.categorical = categorical
        self.unknown = unknown
        self.random_state = random_state
        self.step = step
        self.bounds = bounds
        self.continuous = continuous
        self.dates = dates
        self.gaps = gaps

    def fit(self, X: Data, y: None = None) -> Self:
        columns = self._columns(X, fitting=True)
        options = {name: value for name, value in self.get_params().items() if name not in ("unknown", "random_state")}
        self.circuit_ = pcli.learn(columns, seed=seed_of(self.random_state), **options)
        self._frame = type(X) if hasattr(X, "columns") else None
        self._keys = list(X.columns) if self._frame else list(range(self.n_features_in_))
        self._cells = {}
        variables = self.circuit_.variables
        rows = stacked(read_rows(columns, variables), len(variables))
        for variable, codes in zip(variables, rows.T):
            if not variable.is_real and variable.name in self._names:
                self._cells[variable.name] = _cells_of_states(variable, codes, np.asarray(columns[variable.name]))
        return self

    def score_samples(self, X: Data) -> Array:
        """The log densities, of shape (rows,).

        A label that `fit` did not see has the density 0, or is a gap if `unknown` is "missing".
        """
        columns = self._columns(X)
        return pcli.eval(self.circuit_, columns, log=True, unknown=self.unknown)

    def score(self, X: Data, y: None = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Seed = None, continuous: bool = False) -> Any:
        """A data frame if one was fitted, and else an array. A column that `fit` left out, such as an id, is all nan.

        Values are ones that their columns could hold, unless `continuous`. `random_state` is by default the
        estimator's.
        """
        check_is_fitted(self)
        seed = seed_of(self.random_state if random_state is None else random_state)
        drawn = pcli.sample(self.circuit_, n_samples, seed, continuous=continuous)
        for name, cells in self._cells.items():
            drawn[name] = _cells_for(drawn[name], cells)
        columns = [drawn.get(name, np.full(n_samples, np.nan)) for name in self._names]
        if self._frame:
            return self._frame(dict(zip(self._keys, columns)))
        return np.column_stack([column.astype(object) if column.dtype.kind in "UM" else column for column in columns])


def _cells_of_states(variable: Variable, codes: Array, column: Array) -> dict[str, Any]:
    """A cell for each state, so that samples have the types of the table: False, not "False".

    `column` holds the (rows,) cells, and `codes` their (rows,) states, with nan for a gap.
    """
    cells: dict[str, Any] = dict(zip(variable.states, variable.values or variable.states))
    present = ~np.isnan(codes)
    seen, first = np.unique(codes[present], return_index=True)
    for code, cell in zip(seen, column[present][first].tolist()):
        cells[variable.states[int(code)]] = cell
    return cells


def _cells_for(states: Array, cells: Mapping[str, Any]) -> Array:
    """The (rows,) cells of (rows,) labels. A gap stays None, or is nan among numbers."""
    found = [cells.get(state) for state in states]
    numeric = all(type(cell) in (int, float) for cell in cells.values())
    return np.array(found, float if numeric and None in found else None)
