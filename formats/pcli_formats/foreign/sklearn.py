"""Converts fitted scikit-learn models through their public attributes, without importing scikit-learn."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pcli_formats.draft import Draft, Monomial, RealLeaf
from pcli_formats.draft_flows import Flow, Spline
from pcli_formats.errors import FormatError
from pcli_formats.foreign.outputs import selected
from pcli_formats.foreign.trees import Tree, ensemble
from pcli_formats.record import NORMAL, Record, affine_knot
from pcli_formats.variables import Variable

FORESTS = {"RandomForestRegressor", "RandomForestClassifier", "ExtraTreesRegressor", "ExtraTreesClassifier"}


def convert(model: Any, names: Sequence[str] | None, select: int | None) -> Record:
    source = f"the {type(model).__name__}"
    if not hasattr(model, "n_features_in_"):
        raise FormatError(f"{source} is not a fitted scikit-learn model.")
    variables = _variables(model, names, source)
    classes = {base.__name__ for base in type(model).__mro__}
    if "GaussianMixture" in classes and model.covariance_type in ("diag", "spherical"):
        return _mixture(model, variables)
    if hasattr(model, "tree_") or classes & FORESTS:
        members = getattr(model, "estimators_", [model])
        classifies = hasattr(model, "classes_")
        trees = [_tree(member.tree_, classifies, select, 1 / len(members), source) for member in members]
        return ensemble(variables, trees, bias=0.0)
    raise FormatError(f"{source} is not a tree, a forest, or a GaussianMixture with diagonal or spherical covariances.")


def _variables(model: Any, names: Sequence[str] | None, source: str) -> list[Variable]:
    if names is None:
        names = getattr(model, "feature_names_in_", None)
    if names is None:
        names = [f"x{feature + 1}" for feature in range(model.n_features_in_)]
    variables = [Variable.real(str(name)) for name in names]
    if not len(set(variables)) == len(variables) == model.n_features_in_:
        raise FormatError(f"{source} needs {model.n_features_in_} distinct names for its features.")
    return variables


def _tree(tree: Any, classifies: bool, select: int | None, weight: float, source: str) -> Tree:
    """`tree.value` is (nodes, outputs, classes), where a regressor has one class."""
    if classifies and tree.n_outputs > 1:
        raise FormatError(f"{source} classifies several outputs at once, which is not converted.")
    if classifies:
        counts = tree.value[:, 0, :]
        values = counts / counts.sum(axis=1, keepdims=True)
    else:
        values = tree.value[:, :, 0]
    output = selected(select, values.shape[1], source)
    # scikit-learn goes left on float32(x) <= threshold, which is float32(x) < the first float32 above it.
    nearest = tree.threshold.astype(np.float32)
    below = np.where(nearest > tree.threshold, nearest, np.nextafter(nearest, np.float32(np.inf)))
    return Tree(
        left=tree.children_left.tolist(),
        right=tree.children_right.tolist(),
        feature=tree.feature.tolist(),
        below=below.tolist(),
        value=(weight * values[:, output]).tolist(),
    )


def _mixture(model: Any, variables: Sequence[Variable]) -> Record:
    draft = Draft()
    for variable in variables:
        draft.variable(variable)
    # A spherical mixture has one variance for all the features of a component.
    variances = np.broadcast_to(model.covariances_.reshape(len(model.means_), -1), model.means_.shape)
    all_slopes = variances.astype(float) ** -0.5
    components = []
    for means, slopes in zip(model.means_.tolist(), all_slopes.tolist()):
        leaves = []
        for feature, (mean, slope) in enumerate(zip(means, slopes)):
            flow = draft.flows.add(Flow(NORMAL, Spline([affine_knot(mean, slope)])))
            leaves.append(draft.real(feature, RealLeaf(rows=[Monomial(0.0, {flow: 1.0})])))
        components.append(draft.product(leaves))
    return draft.record(draft.weighted(components, model.weights_.tolist()))
