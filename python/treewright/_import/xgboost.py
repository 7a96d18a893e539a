"""XGBoost's JSON schema, in text or binary, and its rules for a row (its predict_fn.h)."""

import json
import math
import os
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treewright._data.values import Floats, Level, Numbers
from treewright._data.variable import Variable
from treewright._import import ubjson
from treewright._import.assembly import (
    Example,
    assemble,
    column_names,
    loss_for,
    reading,
    schema_for,
)
from treewright._import.trees import Branch, Leaf, Question, SourceTree, two_sides
from treewright._models.boosting import Boosting
from treewright._saving import files
from treewright._settings.losses import LOSSES

_LOSSES = {
    "reg:squarederror": "squared",
    "reg:absoluteerror": "absolute",
    "reg:quantileerror": "quantile",
    "reg:pseudohubererror": "huber",
    "count:poisson": "poisson",
    "reg:gamma": "gamma",
    "reg:tweedie": "tweedie",
    "binary:logistic": "logistic",
    "multi:softprob": "multinomial",
    "multi:softmax": "multinomial",
}
# For a loss, our keyword and where XGBoost keeps it.
_PARAMETERS = {
    "quantile": ("quantile", "quantile_loss_param", "quantile_alpha"),
    "tweedie": ("power", "tweedie_regression_param", "tweedie_variance_power"),
}


def from_xgboost(model: Any, data: Any = None) -> Boosting:
    """A `Boosting` that answers as an XGBoost model does.

    As in XGBoost, an estimator and its file stop at the best iteration, and a `Booster` does not.

    Args:
        model: A `Booster`, a fitted estimator, or a path or binary file that `save_model` wrote.
        data: Predictors like those it was trained on. They are needed if XGBoost did not keep the
            categories: before version 3.1, for codes in an array, or for labels beyond ASCII.
    """
    with reading("XGBoost"):
        learner = _document(model)["learner"]
        shape, objective = learner["learner_model_param"], learner["objective"]
        booster = learner["gradient_booster"]
        if booster["name"] == "gblinear":
            raise ValueError("XGBoost's booster 'gblinear' has no trees to import")
        loss = loss_for(objective["name"], _LOSSES, "XGBoost")
        if (n_targets := int(shape.get("num_target", 1))) > 1:
            raise ValueError(
                f"the XGBoost model has {n_targets} targets or quantiles, and a model here has one;"
                " train one for each"
            )
        forest = booster.get("gbtree", booster)["model"]
        if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
            raise ValueError(
                "XGBoost's multi_output_tree has no counterpart here; train without it"
            )

        n_outputs = max(1, int(shape["num_class"]))
        schema = schema_for(_predictors(learner, forest, data), loss, n_outputs, model)
        schema = replace(schema, absent_is_missing=True)
        is_estimator = hasattr(model, "get_booster")
        missing = math.nan if getattr(model, "missing", None) is None else float(model.missing)
        # DART keeps a weight for each tree.
        scales = booster.get("weight_drop") or [1.0] * len(forest["trees"])
        attributes = learner["attributes"]
        stops = is_estimator or (_is_file(model) and "scikit_learn" in attributes)
        order = _round_by_round(
            forest, n_outputs, attributes.get("best_iteration") if stops else None
        )
        loss_settings = {}
        if loss in _PARAMETERS:
            ours, group, theirs = _PARAMETERS[loss]
            loss_settings[ours] = float(objective[group][theirs].strip("[]()"))
        return assemble(
            "XGBoost",
            schema,
            [_tree(forest["trees"][x], schema.levels, scales[x], missing) for x in order],
            _base_scores(shape["base_score"], LOSSES[loss].link, n_outputs),
            loss=loss,
            loss_settings=loss_settings,
            gap_setting=f"missing={missing:g}",
        )


def _is_file(model: Any) -> bool:
    return isinstance(model, str | os.PathLike) or hasattr(model, "read")


def _document(model: Any) -> Any:
    if _is_file(model):
        saved = files.read(model)
    elif hasattr(model, "get_booster") or hasattr(model, "save_raw"):
        booster = model.get_booster() if hasattr(model, "get_booster") else model
        saved = bytes(booster.save_raw("ubj"))
    else:
        raise TypeError(
            f"from_xgboost takes XGBoost's Booster, estimator or file, not {type(model).__name__}"
        )
    if not saved.startswith(b"{"):
        raise ValueError(
            "this is not an XGBoost model in JSON or UBJSON; open it in XGBoost and call"
            " save_model('model.json')"
        )
    # A binary key starts with the type of its length.
    if saved[1:2].isalpha():
        return ubjson.loads(saved)
    try:
        return json.loads(saved)
    except json.JSONDecodeError as error:
        raise ValueError(f"this is not a whole XGBoost model ({error})") from None


def _round_by_round(forest: Any, n_outputs: int, best_iteration: str | None) -> list[int]:
    """With `num_parallel_tree`, an iteration has several trees for each output in turn."""
    outputs = forest["tree_info"]
    if best_iteration is not None:
        parallel = int(forest["gbtree_model_param"].get("num_parallel_tree", 1))
        outputs = outputs[: (int(best_iteration) + 1) * parallel * n_outputs]
    by_output: list[list[int]] = [[] for _ in range(n_outputs)]
    for index, output in enumerate(outputs):
        by_output[output].append(index)
    return [index for trees in zip(*by_output, strict=True) for index in trees]


def _base_scores(saved: str, link: str, n_outputs: int) -> list[float]:
    """They are kept as answers, except for several classes."""
    base = np.broadcast_to(_singles(list(map(float, saved.strip("[]").split(",")))), n_outputs)
    if link in ("log", "logit"):
        base = np.log(base if link == "log" else base / (1 - base))
    return list(base.tolist())


def _predictors(learner: Any, forest: Any, data: Any) -> list[Variable]:
    n_columns = int(learner["learner_model_param"]["num_feature"])
    example = None if data is None else Example(data, n_columns)
    names = column_names(learner.get("feature_names"), n_columns, example)
    # For each factor, a code that no split's set passes.
    tops = {x: 0 for x, kind in enumerate(learner.get("feature_types", [])) if kind == "c"}
    for tree in forest["trees"]:
        for node, codes in _category_sets(tree).items():
            column = tree["split_indices"][node]
            tops[column] = max(tops.get(column, 0), *codes, 0)
    stored = forest.get("cats", {}).get("enc") or [{"values": []}] * n_columns

    def variable(column: int) -> Variable:
        name = names[column]
        if column not in tops:
            return Variable(name, None, "number")
        if levels := _stored_labels(stored[column]):
            return Variable(name, None, "factor", tuple(levels))
        if example is None:
            raise ValueError(
                f"the XGBoost model does not keep the categories of {name!r} whole; pass data=, the"
                " table that it was trained on"
            )
        if isinstance(values := example.values(column), Numbers):
            top = np.nanmax(values.floats(), initial=tops[column])
            return Variable(name, None, "factor", tuple(range(int(top) + 1)))
        n_stored = len(stored[column].get("offsets", ())) - 1
        if len(values.levels) <= tops[column] or n_stored not in (-1, len(values.levels)):
            raise ValueError(
                f"in data, {name!r} does not have the categories that it was trained on"
            )
        return Variable(name, None, "factor", tuple(values.levels))

    return list(map(variable, range(n_columns)))


def _stored_labels(stored: Any) -> list[Level]:
    """Beyond ASCII, XGBoost counts characters where it cuts bytes, and so garbles the labels."""
    values = stored["values"]
    if "offsets" not in stored:
        return list(values)
    if not all(0 <= byte < 128 for byte in values):
        return []
    return [bytes(values[start:end]).decode() for start, end in pairwise(stored["offsets"])]


def _category_sets(tree: Any) -> dict[int, list[int]]:
    """By node, the codes that go right."""
    parts = (tree.get(f"categories_{name}", []) for name in ("nodes", "segments", "sizes"))
    return {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(*parts, strict=True)
    }


def _tree(tree: Any, n_levels: list[int | None], scale: float, missing: float) -> SourceTree:
    # A leaf's value is kept in place of a threshold.
    conditions, sets = _singles(tree["split_conditions"]), _category_sets(tree)
    edges, values = _greatest_below(conditions).tolist(), (scale * conditions).tolist()
    gap = None
    if not math.isnan(missing):
        single = np.float32(missing)
        below, top = _greatest_below([single, np.nextafter(single, np.float32(np.inf))]).tolist()
        gap = below, math.inf if missing == math.inf else top
    nodes: SourceTree = []
    for node, (left, right) in enumerate(
        zip(tree["left_children"], tree["right_children"], strict=True)
    ):
        if left < 0:
            nodes.append(Leaf(values[node], tree["sum_hessian"][node]))
            continue
        column, is_left = tree["split_indices"][node], bool(tree["default_left"][node])
        sides = None
        if node in sets:
            chosen = set(sets[node])
            if missing.is_integer():
                (chosen.discard if is_left else chosen.add)(int(missing))
            sides = two_sides(range(n_levels[column] or 0), chosen)[::-1]
        question = Question(column, edges[node], sides, is_left, tree["loss_changes"][node])
        nodes.append(Branch(question, left, right, None if sides else gap))
    return nodes


def _singles(values: ArrayLike) -> Floats:
    """JSON has the shortest decimals that give these back in single precision."""
    return np.asarray(values, np.float32).astype(np.float64)


def _greatest_below(thresholds: ArrayLike) -> Floats:
    """For each threshold, the greatest double that is below it once rounded to single precision."""
    upper = np.asarray(thresholds, np.float32)
    with np.errstate(over="ignore", invalid="ignore"):
        lower = np.nextafter(upper, np.float32(-np.inf))
        # In rounding, infinity stands where the next power of two would.
        middle = sum(_singles(each).clip(-(2.0**128), 2.0**128) for each in (lower, upper)) / 2
        is_below = _singles(middle) < upper
    return np.where(is_below, middle, np.nextafter(middle, -np.inf))
