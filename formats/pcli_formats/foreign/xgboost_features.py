"""The variables of an XGBoost model. Its splits name categories by codes from 0, whose labels it may not hold."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

from pcli_formats.errors import FormatError
from pcli_formats.foreign.trees import Tree
from pcli_formats.record import ReadOptions
from pcli_formats.variables import Variable

Json: TypeAlias = dict[str, Any]

UNNAMED_STATES = 256  # a guess, since a model without the categories' names does not say how many there are
MAX_NAMES = 1 << 20  # of features or states that are made up from a count, so that one number cannot fill the memory
_WAY_OUT = (
    "List each feature's labels in the order of the data frame's cat.categories, with --categories V=LABEL,LABEL…, "
    "or say --categories codes if your tables hold the codes."
)


def variables_of(learner: Json, model: Json, trees: list[Tree], source: str, options: ReadOptions) -> list[Variable]:
    """`learner` is the file's entry of that name, and `model` its booster's."""
    names = _names(learner)
    given = options.categories if isinstance(options.categories, Mapping) else {}
    _require_categorical(given, dict(zip(names, learner.get("feature_types", []))), source)
    encodings = model.get("cats", {}).get("enc") or [{}] * len(names)
    variables = [Variable.real(name) for name in names]
    unlabelled = []
    for feature, needed in sorted(_needed_states(trees).items()):
        name = names[feature]
        place = f"{source}: {name}"
        if name in given:
            _check_given(given[name], needed, encodings[feature], place)
            states = given[name]
        else:
            states = _stored_labels(encodings[feature], place)
        if not states:
            unlabelled.append(name)
            states = [str(code) for code in range(max(needed, UNNAMED_STATES))]
        variables[feature] = Variable.categorical(name, states)
    if unlabelled and options.categories != "codes":
        # XGBoost stores a data frame's labels, under "cats", only since 3.1. It always stored its columns' names.
        if "cats" not in model and learner.get("feature_names"):
            raise FormatError(f"{_lacking(unlabelled, source)}. {_WAY_OUT}")
        options.note(f"{_lacking(unlabelled, source)}, so the codes are its states; --categories overrules that")
    return variables


def _lacking(names: list[str], source: str) -> str:
    return f"{source}: has only codes from 0, and no labels, for the categories of {', '.join(names)}"


def _names(learner: Json) -> list[str]:
    names = learner.get("feature_names")
    if names:
        return list(map(str, names))
    count = min(int(learner["learner_model_param"]["num_feature"]), MAX_NAMES)
    return [f"x{feature + 1}" for feature in range(count)]


def _require_categorical(given: Mapping[str, Sequence[str]], types: Mapping[str, str], source: str) -> None:
    categorical = [name for name, kind in types.items() if kind == "c"]
    for name in given:
        if name not in categorical:
            raise FormatError(
                f"{source}: --categories names {name!r}, and its categorical features are: "
                f"{', '.join(categorical) or 'none'}."
            )


def _needed_states(trees: list[Tree]) -> dict[int, int]:
    """For each feature that is split by state, the fewest states that hold all the codes in its splits."""
    counts: dict[int, int] = {}
    for tree in trees:
        for node, states in tree.to_the_right.items():
            feature = tree.feature[node]
            counts[feature] = max(counts.get(feature, 0), max(states, default=0) + 1)
    if max(counts.values(), default=0) > MAX_NAMES:
        raise ValueError("a category's number is too large")
    return counts


def _check_given(labels: Sequence[str], needed: int, encoding: Json, place: str) -> None:
    stored = len(encoding["offsets"][1:] if "offsets" in encoding else encoding.get("values", []))
    if len(labels) < needed or stored not in (0, len(labels)):
        count = stored or f"at least {needed}"
        raise FormatError(f"{place} has {count} categories, and --categories lists {len(labels)}.")
    if len(set(labels)) < len(labels) or not all(labels):
        raise FormatError(f"{place} needs labels that are distinct and not empty.")


def _stored_labels(encoding: Json, place: str) -> list[str]:
    """A data frame's categories: numbers, or the bytes of all names with their offsets."""
    values = encoding.get("values", [])
    if "offsets" not in encoding:
        return [str(value) for value in values]
    ascii_codes = range(128)
    if not all(byte in ascii_codes for byte in values):
        raise FormatError(
            f"{place} has categories whose names are not ASCII, which XGBoost cuts short. "
            "List them in the order of the data frame's cat.categories, with --categories V=LABEL,LABEL…."
        )
    return [bytes(values[start:stop]).decode() for start, stop in pairwise(encoding["offsets"])]
