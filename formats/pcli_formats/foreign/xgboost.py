"""Reads XGBoost's JSON models. The circuit is the margin: the sum of the trees, before any link function."""

import json
import math

import numpy as np

from pcli_formats.errors import FormatError
from pcli_formats.foreign.outputs import selected
from pcli_formats.foreign.trees import Tree, ensemble
from pcli_formats.foreign.xgboost_features import Json, variables_of
from pcli_formats.record import ReadOptions, Record

# How each objective's base score becomes a margin. For all others it is one already.
LOGIT = ("reg:logistic", "binary:logistic")
LOG = ("count:poisson", "reg:gamma", "reg:tweedie", "survival:cox", "survival:aft")
LEAST_PROBABILITY = np.float32(1e-6)  # XGBoost keeps a base score this far from 0 and 1, which one class would give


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


def _convert(learner: Json, name: str, options: ReadOptions) -> Record:
    booster = learner["gradient_booster"]
    parameters = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    if booster["name"] == "gblinear":
        raise ValueError("it is linear")
    model = booster.get("gbtree", booster)["model"]  # a DART booster wraps a plain one
    outputs = max(1, int(parameters["num_class"]), int(parameters.get("num_target", 1)))
    output = selected(options.select, outputs, name)
    bias = _bias(parameters["base_score"], objective, output, name)
    if objective in LOGIT + LOG or objective.startswith(("multi:", "binary:hinge")):
        options.note(f"{name}: the circuit is the margin of {objective}, before its link function")
    if "best_iteration" in learner.get("attributes", {}):
        options.note(f"{name}: the circuit has all the trees, also those after its best iteration")
    trees = _trees(booster, model, output)
    return ensemble(variables_of(learner, model, trees, name, options), trees, bias)


def _bias(base_score: str, objective: str, output: int, name: str) -> float:
    """The base score, of all outputs or of each, as a margin."""
    scores = [np.float32(score) for score in base_score.strip("[]").split(",")]
    score = scores[output if len(scores) > 1 else 0]
    if objective in LOGIT:
        # In float32 as in XGBoost, since near 1 the rounding shows in the margin's third digit.
        one = np.float32(1)
        probability = np.clip(score, LEAST_PROBABILITY, one - LEAST_PROBABILITY)
        return -math.log(one / probability - one)
    if objective not in LOG:
        return float(score)
    if score == 0:
        raise FormatError(f"{name}: its margin is −∞ on every row, as when all the labels of {objective} are 0.")
    return math.log(score)


def _trees(booster: Json, model: Json, output: int) -> list[Tree]:
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * len(model["trees"])
    if any(int(tree["tree_param"].get("size_leaf_vector", 1)) > 1 for tree in model["trees"]):
        raise ValueError("its leaves are vectors; train it with multi_strategy='one_output_per_tree'")
    listed = zip(model["trees"], weights, model["tree_info"], strict=True)
    return [_tree(tree, weight) for tree, weight, its_output in listed if its_output == output]


def _tree(tree: Json, weight: float) -> Tree:
    nodes = tree.get("categories_nodes", [])
    starts = tree.get("categories_segments", [])
    sizes = tree.get("categories_sizes", [])
    to_the_right = {}
    for node, start, size in zip(nodes, starts, sizes):
        to_the_right[node] = frozenset(tree["categories"][start : start + size])
    # At a leaf, the place of the threshold holds the value.
    numbers = np.array(tree["split_conditions"], np.float32).astype(float)
    return Tree(
        left=tree["left_children"],
        right=tree["right_children"],
        feature=tree["split_indices"],
        below=numbers.tolist(),
        value=(weight * numbers).tolist(),
        to_the_right=to_the_right,
    )
