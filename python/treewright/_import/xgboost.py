"""XGBoost's JSON schema, in text or binary, and its rules for a row (its predict_fn.h)."""

import json
import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treewright._data.values import Floats
from treewright._data.variable import Variable
from treewright._import import ubjson
from treewright._import.assembly import Example, assemble, loss_for, require_trees, schema_for
from treewright._import.refusal import Refusal, reading
from treewright._import.trees import Branch, ImportedSplit, Leaf, SourceTree, two_sides
from treewright._import.xgboost_columns import category_sets, read_columns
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
# From this version, a logistic base score is kept this far from 0 and 1.
_CLAMPS_FROM, _LEAST_CHANCE = [3, 2], np.float32(1e-6)


def from_xgboost(model: Any, data: Any = None) -> Boosting:
    """A `Boosting` that answers as an XGBoost model does.

    As in XGBoost, an estimator and its file stop at the best iteration, and a `Booster` does not.

    Args:
        model: A `Booster`, a fitted estimator, or a path or binary file that `save_model` wrote.
        data: Predictors like those it was trained on. They are needed if XGBoost did not keep the
            categories: before version 3.1, for codes in an array, or before 3.4 for labels beyond
            ASCII.
    """
    saved, example = _saved(model), None if data is None else Example(data)
    with reading("XGBoost"):
        document = _document(saved)
        learner, version = document["learner"], document["version"]
        shape, objective = learner["learner_model_param"], learner["objective"]
        booster = learner["gradient_booster"]
        if booster["name"] == "gblinear":
            raise Refusal("XGBoost's booster 'gblinear' has no trees to import")
        loss = loss_for(objective["name"], _LOSSES, "XGBoost")
        if (n_targets := int(shape.get("num_target", 1))) > 1:
            raise Refusal(
                f"the XGBoost model has {n_targets} targets or quantiles, and a model here has one;"
                " train one for each"
            )
        forest = booster.get("gbtree", booster)["model"]
        if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
            raise Refusal("XGBoost's multi_output_tree has no counterpart here; train without it")

        n_outputs = max(1, int(shape["num_class"]))
        require_trees("XGBoost", len(forest["trees"]), n_outputs)
        missing = math.nan if getattr(model, "missing", None) is None else float(model.missing)
        predictors = read_columns(learner, forest, version, missing, example)
        schema = replace(schema_for(predictors, loss, n_outputs, model), absent_is_missing=True)
        is_estimator = hasattr(model, "get_booster")
        # Dropout keeps a weight for each tree, which from version 3.4 lies beside the trees.
        # Trees that were added without dropout have none.
        scales = booster.get("weight_drop") or forest.get("weight_drop", [])
        scales += [1.0] * (len(forest["trees"]) - len(scales))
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
            [_tree(forest["trees"][x], predictors, scales[x], missing) for x in order],
            _base_scores(shape["base_score"], LOSSES[loss].link, n_outputs, version),
            loss=loss,
            loss_settings=loss_settings,
            gap_setting=f"missing={missing:g}",
        )


def _is_file(model: Any) -> bool:
    return isinstance(model, str | os.PathLike) or hasattr(model, "read")


def _saved(model: Any) -> bytes:
    if _is_file(model):
        return files.read(model)
    if not hasattr(model, "get_booster") and not hasattr(model, "save_raw"):
        raise TypeError(
            f"from_xgboost takes XGBoost's Booster, estimator or file, not {type(model).__name__}"
        )
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    return bytes(booster.save_raw("ubj"))


def _document(saved: bytes) -> Any:
    if not saved.startswith(b"{"):
        raise Refusal(
            "this is not an XGBoost model in JSON or UBJSON; open it in XGBoost and call"
            " save_model('model.json')"
        )
    # A binary key starts with the type of its length.
    return ubjson.loads(saved) if saved[1:2].isalpha() else json.loads(saved)


def _round_by_round(forest: Any, n_outputs: int, best_iteration: str | None) -> list[int]:
    """With `num_parallel_tree`, an iteration has several trees for each output in turn."""
    outputs = forest["tree_info"]
    if best_iteration is not None:
        parallel = int(forest["gbtree_model_param"].get("num_parallel_tree", 1))
        # Older files do not say where each iteration starts.
        starts = forest.get("iteration_indptr") or range(0, len(outputs) + 1, parallel * n_outputs)
        outputs = outputs[: starts[int(best_iteration) + 1]]
    by_output: list[list[int]] = [[] for _ in range(n_outputs)]
    for index, output in enumerate(outputs):
        by_output[output].append(index)
    return [index for trees in zip(*by_output, strict=True) for index in trees]


def _base_scores(saved: str, link: str, n_outputs: int, version: list[int]) -> list[float]:
    """They are kept as answers, except for several classes."""
    base = _singles(list(map(float, saved.strip("[]").split(","))))
    with np.errstate(all="ignore"):
        if link == "logit":
            chance = base.astype(np.float32)
            if version >= _CLAMPS_FROM:
                chance = chance.clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
            # In single precision, whose rounding shows when the chance is near 1.
            base = -np.log(_singles(1 / chance - 1))
        elif link == "log":
            base = np.log(base)
    if not np.isfinite(base).all():
        raise Refusal(f"the XGBoost model has the base_score {saved:.40}, which gives no score")
    return list(np.broadcast_to(base, n_outputs).tolist())


def _tree(tree: Any, predictors: list[Variable], scale: float, missing: float) -> SourceTree:
    # A leaf's value is kept in place of a threshold.
    conditions, sets = _singles(tree["split_conditions"]), category_sets(tree)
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
            variable = predictors[column]
            codes: Any = variable.levels if variable.holds_codes else range(len(variable.levels))
            sides = two_sides(codes, chosen)[::-1]
        question = ImportedSplit(column, edges[node], sides, is_left, tree["loss_changes"][node])
        nodes.append(Branch(question, left, right, None if sides else gap))
    return nodes


def _singles(values: ArrayLike) -> Floats:
    """JSON has the shortest decimals that give these back in single precision."""
    with np.errstate(over="ignore", invalid="ignore"):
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
