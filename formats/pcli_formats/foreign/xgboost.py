"""Reads XGBoost's JSON models. The circuit is the margin: the sum of the trees, before any link function."""

import json
import math
from itertools import pairwise
from typing import Any

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.foreign.nodes import selected
from pcli_formats.foreign.trees import Tree, ensemble
from pcli_formats.record import ReadOptions, Record

# How each objective's base score becomes a margin. For all others it is one already.
LOGIT = ("reg:logistic", "binary:logistic")
LOG = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
UNNAMED_STATES = 256  # a model without the categories' names does not say how many there are


def read(text: str, name: str, options: ReadOptions) -> Record:
    try:
        return _convert(json.loads(text)["learner"], name, options)
    except json.JSONDecodeError as error:
        raise FormatError(
            f"{name}:{error.lineno}: is not valid JSON ({error.msg}). XGBoost writes JSON to a name that ends in .json."
        ) from None
    except FormatError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError) as error:
        fault = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"{name}: is JSON, but not a whole XGBoost model of trees: {fault}.") from None


def _convert(learner: dict[str, Any], name: str, options: ReadOptions) -> Record:
    booster, parameters, objective = (
        learner["gradient_booster"],
        learner["learner_model_param"],
        learner["objective"]["name"],
    )
    if booster["name"] == "gblinear":
        raise ValueError("it is linear")
    model = booster.get("gbtree", booster)["model"]
    output = selected(options.select, max(1, int(parameters["num_class"]), int(parameters.get("num_target", 1))), name)
    scores = [float(np.float32(score)) for score in parameters["base_score"].strip("[]").split(",")]
    bias = scores[output if len(scores) > 1 else 0]
    bias = math.log(bias / (1 - bias)) if objective in LOGIT else math.log(bias) if objective in LOG else bias
    if objective in LOGIT + LOG or objective.startswith(("multi:", "binary:hinge")):
        options.note(f"{name}: the circuit is the margin of {objective}, before its link function")
    if "best_iteration" in learner.get("attributes", {}):
        options.note(f"{name}: the circuit has all the trees, also those after its best iteration")
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * len(model["trees"])
    if any(int(tree["tree_param"].get("size_leaf_vector", 1)) > 1 for tree in model["trees"]):
        raise ValueError("its leaves are vectors; train it with multi_strategy='one_output_per_tree'")
    trees = [
        _tree(tree, weight)
        for tree, weight, group in zip(model["trees"], weights, model["tree_info"], strict=True)
        if group == output
    ]
    by_state: dict[int, int] = {}
    for tree in trees:
        for node, right in tree.to_the_right.items():
            by_state[tree.feature[node]] = max(
                [by_state.get(tree.feature[node], UNNAMED_STATES), *(s + 1 for s in right)]
            )
    if max(by_state.values(), default=0) > 1 << 20:
        raise ValueError("a category's number is too large")
    names = learner.get("feature_names") or [f"x{at + 1}" for at in range(min(int(parameters["num_feature"]), 1 << 20))]
    encodings = model.get("cats", {}).get("enc") or [{}] * len(names)
    states = [
        _labels(encodings[at]) or list(map(str, range(by_state[at]))) if at in by_state else []
        for at in range(len(names))
    ]
    return ensemble(list(zip(map(str, names), states)), trees, bias)


def _tree(tree: dict[str, Any], weight: float) -> Tree:
    spans = zip(*(tree.get(f"categories_{key}", []) for key in ("nodes", "segments", "sizes")))
    to_the_right = {node: frozenset(tree["categories"][start : start + size]) for node, start, size in spans}
    # At a leaf, the place of the threshold holds the value.
    numbers = np.array(tree["split_conditions"], np.float32).astype(float)
    return Tree(
        tree["left_children"],
        tree["right_children"],
        tree["split_indices"],
        numbers.tolist(),
        (weight * numbers).tolist(),
        to_the_right,
    )


def _labels(encoding: dict[str, Any]) -> list[str]:
    """A data frame's categories: numbers, or the bytes of all names with their offsets."""
    values = encoding.get("values", [])
    if "offsets" not in encoding:
        return [str(value) for value in values]
    if not all(0 <= byte < 128 for byte in values):
        raise ValueError(
            "XGBoost cuts categories' names short unless they are ASCII. Rename them, or train on their codes"
        )
    return [bytes(values[start:stop]).decode() for start, stop in pairwise(encoding["offsets"])]
