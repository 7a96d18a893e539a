"""LightGBM's text format, and its rules for a row (`Tree::Decision` in its tree.h)."""

import math
import os
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from treewright._import.assembly import Example, assemble, loss_for, require_trees, schema_for
from treewright._import.lightgbm_columns import ImportedColumn, read_columns
from treewright._import.refusal import Refusal, reading
from treewright._import.trees import Branch, ImportedSplit, Leaf, SourceTree, two_sides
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
# Single precision holds every integer up to this.
_EXACT_INTEGERS = 2**24


def from_lightgbm(model: Any, data: Any = None) -> Boosting:
    """A `Boosting` that answers as a LightGBM model does, up to its best iteration.

    Args:
        model: A `Booster`, a fitted estimator, or a path or binary file that `save_model` wrote.
        data: Predictors like those it was trained on; no rows are needed. They restore what
            LightGBM forgets: spaces in names, and which columns were ordered categories.
    """
    saved, example = _saved(model), None if data is None else Example(data)
    with reading("LightGBM"):
        body, ending, rest = saved.decode().replace("\r\n", "\n").partition("\nend of trees")
        if not ending:
            raise Refusal("this is not a whole LightGBM model in its text format")
        header, *blocks = map(_fields, body.split("\nTree="))
        parameters = dict(re.findall(r"^\[(\w+): (.*)\]$", rest, re.MULTILINE))
        objective, *options = header.get("objective", "custom").split()
        loss = loss_for(objective, _LOSSES, "LightGBM")
        if "sqrt" in options:
            raise Refusal("LightGBM's reg_sqrt has no counterpart here; train without it")
        if any(block.get("is_linear") == "1" for block in blocks):
            raise Refusal("LightGBM's linear_tree has no counterpart here; train without it")
        if "\nparameters:" in rest and "\nend of parameters" not in rest:
            raise Refusal("this is not a whole LightGBM model: it is cut short")

        n_outputs = int(header["num_tree_per_iteration"])
        require_trees("LightGBM", len(blocks), n_outputs)
        columns = read_columns(header, parameters, rest, _codes_by_column(blocks), example)
        schema = schema_for([each.variable for each in columns], loss, n_outputs, model)
        thresholds = (x for block in blocks for x in _listed(block, "threshold", float))
        # LightGBM writes an infinite threshold as 1e300.
        if any(_EXACT_INTEGERS <= abs(threshold) < 2**65 for threshold in thresholds):
            schema = replace(schema, rounds_integer_arrays=True)
        scale = math.prod(float(x.partition(":")[2]) for x in options if x.startswith("sigmoid:"))
        if "average_output" in header:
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


def _saved(model: Any) -> bytes:
    if isinstance(model, str | os.PathLike) or hasattr(model, "read"):
        return files.read(model)
    booster = model.booster_ if hasattr(type(model), "booster_") else model
    if not hasattr(booster, "model_to_string") or hasattr(booster, "boosters"):
        raise TypeError(
            f"from_lightgbm takes LightGBM's Booster, estimator or file, not {type(model).__name__}"
        )
    # Like `predict`, it stops at the best iteration.
    return str(booster.model_to_string()).encode()


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _listed(block: dict[str, str], name: str, kind: type) -> list[Any]:
    return list(map(kind, block.get(name, "").split()))


def _category_sets(block: dict[str, str]) -> dict[int, set[int]]:
    """By node, the codes that go left."""
    bounds = _listed(block, "cat_boundaries", int)
    words = np.array(_listed(block, "cat_threshold", int), "<u4")
    decisions, thresholds = _listed(block, "decision_type", int), _listed(block, "threshold", float)
    sets = {}
    for node, (decision, threshold) in enumerate(zip(decisions, thresholds, strict=True)):
        if decision & _CATEGORICAL:
            bitset = words[bounds[int(threshold)] : bounds[int(threshold) + 1]]
            bits = np.unpackbits(bitset.view(np.uint8), bitorder="little")
            sets[node] = set(np.flatnonzero(bits).tolist())
    return sets


def _codes_by_column(blocks: list[dict[str, str]]) -> dict[int, set[int] | None]:
    """For each column that is split, the codes that its splits name; `None` for a number."""
    found: dict[int, set[int] | None] = {}
    for block in blocks:
        sets = _category_sets(block)
        for node, column in enumerate(_listed(block, "split_feature", int)):
            known = found.setdefault(column, set() if node in sets else None)
            if known is not None:
                known |= sets.get(node, set())
    return found


def _tree(block: dict[str, str], columns: list[ImportedColumn], scale: float) -> SourceTree:
    listed = partial(_listed, block)
    values = listed("leaf_value", float)
    counts = listed("leaf_count", float) or [1.0] * len(values)
    leaves = [Leaf(scale * value, count) for value, count in zip(values, counts, strict=True)]
    n_branches = len(leaves) - 1
    sets = _category_sets(block)
    names = ("split_feature", "decision_type", "left_child", "right_child")
    features, decisions, lefts, rights = (listed(name, int) for name in names)
    thresholds, gains = listed("threshold", float), listed("split_gain", float)
    tree: SourceTree = []
    for index in range(n_branches):
        column, decision, threshold = features[index], decisions[index], thresholds[index]
        gap = None
        if index in sets:
            sides = two_sides(columns[column].codes, sets[index])
            # Missing values and unseen categories always go right.
            question = ImportedSplit(column, math.nan, sides, False, gains[index])
        else:
            edge = _ZEROS[threshold >= 0] if abs(threshold) <= _TINY else threshold
            # A column that had no missing values in training reads NaN as zero.
            has_default = decision & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
            is_left = bool(decision & _DEFAULT_LEFT) if has_default else threshold >= 0
            question = ImportedSplit(column, edge, None, is_left, gains[index])
            gap = _ZEROS if decision & _ZERO_IS_MISSING else None
        # A leaf is known by the complement of its number.
        left, right = (x if x >= 0 else n_branches + ~x for x in (lefts[index], rights[index]))
        tree.append(Branch(question, left, right, gap))
    return tree + leaves
