"""Converts fitted scikit-learn models through their public attributes, without importing scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcli_formats.draft import Draft, Monomial
from pcli_formats.errors import FormatError
from pcli_formats.foreign.nodes import selected
from pcli_formats.foreign.trees import Tree, ensemble
from pcli_formats.record import NORMAL, Record
from pcli_formats.text.leaves import EVERYWHERE

FORESTS = ("RandomForestRegressor", "RandomForestClassifier", "ExtraTreesRegressor", "ExtraTreesClassifier")


def convert(model: Any, names: Sequence[str] | None, select: int | None) -> Record:
    kind, kinds = type(model).__name__, {base.__name__ for base in type(model).__mro__}
    if not hasattr(model, "n_features_in_"):
        raise FormatError(f"the {kind} is not a fitted scikit-learn model.")
    names = getattr(model, "feature_names_in_", None) if names is None else names
    names = [f"x{at + 1}" for at in range(model.n_features_in_)] if names is None else list(map(str, names))
    if not len(set(names)) == len(names) == model.n_features_in_:
        raise FormatError(f"the {kind} needs {model.n_features_in_} distinct names for its features.")
    if "GaussianMixture" in kinds and model.covariance_type in ("diag", "spherical"):
        return _mixture(model, names)
    if hasattr(model, "tree_") or kinds & set(FORESTS):
        members = getattr(model, "estimators_", [model])
        trees = [
            _tree(member.tree_, hasattr(model, "classes_"), select, 1 / len(members), f"the {kind}")
            for member in members
        ]
        return ensemble([(name, ()) for name in names], trees, 0.0)
    raise FormatError(
        f"the {kind} is not a tree, a forest, or a GaussianMixture with diagonal or spherical covariances."
    )


def _tree(tree: Any, classifies: bool, select: int | None, weight: float, name: str) -> Tree:
    if classifies and tree.n_outputs > 1:
        raise FormatError(f"{name} classifies several outputs at once, which is not converted.")
    values = tree.value[:, 0] / tree.value[:, 0].sum(axis=1, keepdims=True) if classifies else tree.value[:, :, 0]
    # scikit-learn goes left on float32(x) <= threshold, which is float32(x) < the first float32 above it.
    nearest = tree.threshold.astype(np.float32)
    below = np.where(nearest > tree.threshold, nearest, np.nextafter(nearest, np.float32(np.inf)))
    chosen = weight * values[:, selected(select, values.shape[1], name)]
    return Tree(*(array.tolist() for array in (tree.children_left, tree.children_right, tree.feature, below, chosen)))


def _mixture(model: Any, names: Sequence[str]) -> Record:
    draft, components = Draft(), []
    variables = [draft.variable(name) for name in names]
    variances = np.broadcast_to(model.covariances_.reshape(len(model.means_), -1), model.means_.shape)
    for means, slopes in zip(model.means_.tolist(), (variances.astype(float) ** -0.5).tolist()):
        flows = [draft.flow(NORMAL, [(mean, 0.0, slope, 0.5)]) for mean, slope in zip(means, slopes)]
        components.append(
            draft.product([draft.real(v, EVERYWHERE, [Monomial(0.0, {f: 1.0})]) for v, f in zip(variables, flows)])
        )
    return draft.record(draft.weighted(components, model.weights_.tolist()))
