"""LightGBM's text format, and its rules for a row (`Tree::Decision` in its tree.h)."""

import json
import math
import os
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from treewright._data.variable import Variable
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

_LOSSES = {
    "regression": "squared",
    "regression_l1": "absolute",
    "quantile": "quantile",
    "huber": "huber",
    "poisson": "poisson",
    "gamma": "gamma",
    "tweedie": "tweedie",
    "binary": "logistic",
    "multiclass": "multinomial",
}
# For a loss, our keyword and LightGBM's.
_PARAMETERS = {"quantile": ("quantile", "alpha"), "tweedie": ("power", "tweedie_variance_power")}
# The bits of `decision_type`.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
# A number no larger than this is read as zero.
_TINY = float(np.float32(1e-35))
_ZEROS = (math.nextafter(-_TINY, -math.inf), _TINY)


class _Column(NamedTuple):
    variable: Variable
    # LightGBM's code for each level.
    codes: Sequence[int]


def from_lightgbm(model: Any, data: Any = None) -> Boosting:
    """A `Boosting` that answers as a LightGBM model does, up to its best iteration.

    Args:
        model: A `Booster`, a fitted estimator, or a path or binary file that `save_model` wrote.
        data: Predictors like those it was trained on; no rows are needed. They restore what
            LightGBM forgets: spaces in names, and which columns were ordered categories.
    """
    with reading("LightGBM"):
        body, ending, rest = _text(model).replace("\r\n", "\n").partition("\nend of trees")
        if not ending:
            raise ValueError("this is not a whole LightGBM model in its text format")
        header, *blocks = map(_fields, body.split("\nTree="))
        parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", rest, re.MULTILINE))
        objective, *options = header.get("objective", "custom").split()
        loss = loss_for(objective, _LOSSES, "LightGBM")
        if "sqrt" in options:
            raise ValueError("LightGBM's reg_sqrt has no counterpart here; train without it")
        if any(block.get("is_linear") == "1" for block in blocks):
            raise ValueError("LightGBM's linear_tree has no counterpart here; train without it")
        if "\nparameters:" in rest and "\nend of parameters" not in rest:
            raise ValueError("this is not a whole LightGBM model: it is cut short")

        n_outputs = int(header["num_tree_per_iteration"])
        columns = _columns(header, parameters, rest, data)
        schema = schema_for([each.variable for each in columns], loss, n_outputs, model)
        scale = math.prod(float(x.partition(":")[2]) for x in options if x.startswith("sigmoid:"))
        if "average_output" in header and blocks:
            scale *= n_outputs / len(blocks)
        ours, theirs = _PARAMETERS.get(loss, ("", ""))
        return assemble(
            "LightGBM",
            schema,
            [_tree(block, columns, scale) for block in blocks],
            # Its starting score is part of its first trees.
            [0.0] * n_outputs,
            loss=loss,
            loss_settings={ours: float(parameters[theirs])} if theirs in parameters else {},
            gap_setting="zero_as_missing",
        )


def _text(model: Any) -> str:
    if isinstance(model, str | os.PathLike) or hasattr(model, "read"):
        return files.read(model).decode()
    booster = model.booster_ if hasattr(type(model), "booster_") else model
    if not hasattr(booster, "model_to_string") or hasattr(booster, "boosters"):
        raise TypeError(
            f"from_lightgbm takes LightGBM's Booster, estimator or file, not {type(model).__name__}"
        )
    # Like `predict`, it stops at the best iteration.
    return str(booster.model_to_string())


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _columns(
    header: dict[str, str], parameters: dict[str, str], rest: str, data: Any
) -> list[_Column]:
    stored, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    example = None if data is None else Example(data, len(stored))
    is_named = stored != [f"Column_{index}" for index in range(len(stored))]
    names = column_names(stored if is_named else None, len(stored), example)
    # A number is described by its range, a factor by its codes, and a constant as "none".
    factors = {column for column, info in enumerate(infos) if info[0] != "[" and info != "none"}
    found = re.search(r"^pandas_categorical:(.*)$", rest, re.MULTILINE)
    lists = (json.loads(found[1]) if found else None) or []
    if example is None:
        declared = parameters.get("categorical_feature", "").split(",")
        columns = _labelled_columns(
            lists, infos, factors | {int(x) for x in declared if x.isdigit()}
        )
    else:
        columns = [x for x in range(len(names)) if example.categories(x) is not None]
        # A model trained on codes learns its labels from the table.
        lists = lists or [example.categories(x) for x in columns]
        if len(columns) != len(lists):
            raise ValueError(
                f"data has {len(columns)} categorical columns, but the model was trained on"
                f" {len(lists)}"
            )
    labels = dict(zip(columns, lists, strict=True))

    def described(column: int) -> _Column:
        name, is_factor = names[column], column in factors
        if column in labels:
            levels = tuple(labels[column])
            variable = Variable(name, None, "factor" if is_factor else "ordered", levels)
            return _Column(variable, range(len(levels)))
        if is_factor:
            codes = sorted(code for code in map(int, infos[column].split(":")) if code >= 0)
            return _Column(Variable(name, None, "factor", tuple(codes)), codes)
        return _Column(Variable(name, None, "number"), ())

    return list(map(described, range(len(names))))


def _labelled_columns(lists: list[list[Any]], infos: list[str], factors: set[int]) -> list[int]:
    """LightGBM keeps the labels of pandas' categories in order, but not which columns had them.

    They are the factors, unless some were ordered, which it reads as numbers. A column's values
    must be codes of its labels, and that often leaves one answer.
    """
    tops = list(map(_top_code, infos))
    for required in (factors, set[int]()):
        # For each count of lists placed, up to two ways to place them in the columns so far.
        ways: dict[int, list[tuple[int, ...]]] = {0: [()]}
        for column, top in enumerate(tops):
            later = {} if column in required else dict(ways)
            for count, placings in ways.items():
                if count < len(lists) and top < len(lists[count]):
                    longer = [(*each, column) for each in placings]
                    later[count + 1] = (later.get(count + 1, []) + longer)[:2]
            ways = later
        if found := ways.get(len(lists)):
            break
    if not found or len(found) > 1:
        raise ValueError(
            "the LightGBM model does not say which of its columns were pandas categories; pass"
            " data=, a table with the columns that it was trained on"
        )
    return list(found[0])


def _top_code(info: str) -> float:
    """The largest value of a column, or infinity if its values cannot be codes."""
    if info == "none":
        return -1
    values = [float(each) for each in info.strip("[]").split(":")]
    are_codes = info[0] != "[" or all(each >= 0 and each.is_integer() for each in values)
    return max(values) if are_codes else math.inf


def _tree(block: dict[str, str], columns: list[_Column], scale: float) -> SourceTree:
    def listed(name: str, kind: type) -> list[Any]:
        return list(map(kind, block.get(name, "").split()))

    values = listed("leaf_value", float)
    counts = listed("leaf_count", float) or [1.0] * len(values)
    leaves = [Leaf(scale * value, count) for value, count in zip(values, counts, strict=True)]
    n_branches = len(leaves) - 1
    bounds, words = listed("cat_boundaries", int), np.array(listed("cat_threshold", int), "<u4")
    names = ("split_feature", "decision_type", "left_child", "right_child")
    features, decisions, lefts, rights = (listed(name, int) for name in names)
    thresholds, gains = listed("threshold", float), listed("split_gain", float)
    tree: SourceTree = []
    for index in range(n_branches):
        column, decision, threshold = features[index], decisions[index], thresholds[index]
        gap = None
        if decision & _CATEGORICAL:
            bitset = words[bounds[int(threshold)] : bounds[int(threshold) + 1]]
            codes = np.flatnonzero(np.unpackbits(bitset.view(np.uint8), bitorder="little"))
            sides = two_sides(columns[column].codes, set(codes.tolist()))
            # Missing values and unseen categories always go right.
            question = Question(column, math.nan, sides, False, gains[index])
        else:
            edge = _ZEROS[threshold >= 0] if abs(threshold) <= _TINY else threshold
            # A column that had no missing values in training reads NaN as zero.
            has_default = decision & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
            is_left = bool(decision & _DEFAULT_LEFT) if has_default else threshold >= 0
            question = Question(column, edge, None, is_left, gains[index])
            gap = _ZEROS if decision & _ZERO_IS_MISSING else None
        # A leaf is known by the complement of its number.
        left, right = (x if x >= 0 else n_branches + ~x for x in (lefts[index], rights[index]))
        tree.append(Branch(question, left, right, gap))
    return tree + leaves
