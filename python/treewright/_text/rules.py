"""A tree read as if-then rules, and the way that one row takes through it."""

import math
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from treewright import _core
from treewright._data.schema import Coded, Schema
from treewright._fitted.tree import FittedTree
from treewright._text import numbers
from treewright._text.conditions import Condition, branch_condition, condition
from treewright._text.nodes import class_probability


@dataclass(frozen=True, repr=False)
class Rule:
    node: int
    conditions: tuple[str, ...]
    prediction: Any
    # Rows, of which `c45` and `id3` may hold fractions.
    n: float
    # The predicted class's fraction of the leaf, or of its parent if empty; `None` for regression.
    probability: float | None
    # What the probability or the mean takes into account: "weights", "priors", both or nothing.
    adjusted_by: str = ""

    def __repr__(self) -> str:
        premise = f"if {' and '.join(self.conditions)} then" if self.conditions else "always"
        size = f"n = {numbers.count(round(self.n, 2) or numbers.signif(self.n, 2))}"
        mark = f" adjusted by {self.adjusted_by}" * bool(self.adjusted_by)
        if self.probability is None:
            mean = numbers.number(self.prediction, 6)
            return f"{premise} {mean}  ({size}{mark and ', mean' + mark})"
        source = " in its parent" * (not self.n)
        return f"{premise} {self.prediction}  ({size}, {self.probability:.0%}{source}{mark})"


class Rules(list[Rule]):
    """A list that prints one rule to a line."""

    def __repr__(self) -> str:
        return "\n".join(map(str, self))


@dataclass(frozen=True, repr=False)
class Step:
    """A node that a row reached, and why."""

    node: int
    reason: str

    def __repr__(self) -> str:
        return f"{self.node}) {self.reason}"


class Trace(list[Step]):
    """The steps from the root, which print one to a line above the `prediction`."""

    prediction: Any

    def __repr__(self) -> str:
        answer = self.prediction
        words = numbers.number(answer, 6) if isinstance(answer, float) else answer
        return "\n".join([*map(str, self), f"Prediction: {words}"])


def rules(tree: FittedTree) -> Rules:
    found = Rules()
    # By depth: the tightest condition of each sort on each predictor, so that depth adds no length.
    premises: list[dict[tuple[str, str], Condition]] = [{}]
    for place in tree.walk():
        if place.parent:
            del premises[place.depth :]
            premises.append(_tightened(premises[-1], branch_condition(tree, place)))
        node = place.node
        if node.split is None:
            n_classes = tree.schema.n_classes
            probability = class_probability(place, int(node.value)) if n_classes else None
            # Without weights, a node's weight is the sum of its fractions of rows.
            n = node.weight if tree.style.divides_rows and not tree.adjusted_by else node.rows
            words = [
                f"({each})" if each.or_missing else str(each) for each in premises[-1].values()
            ]
            found.append(
                Rule(
                    place.number,
                    tuple(words),
                    tree.answer(node),
                    n if n % 1 else int(n),
                    probability,
                    tree.adjusted_by,
                )
            )
    return found


def _tightened(
    premise: dict[tuple[str, str], Condition], new: Condition
) -> dict[tuple[str, str], Condition]:
    # Growth cuts inside the node's own range, so a later bound is always the tighter.
    key = (new.variable.name, new.operator)
    if old := premise.get(key):
        allowed = set(old.levels)
        levels = tuple(level for level in new.levels if level in allowed)
        new = new._replace(levels=levels, or_missing=old.or_missing and new.or_missing)
    return {**premise, key: new}


def trace(tree: FittedTree, row: Any) -> Trace:
    reader = tree.schema.row_reader
    values, path = reader.read(row), tree.engine.path(reader, row)
    values += _derived_values(tree.schema, values)
    steps = Trace([Step(1, "root")])
    steps.prediction = tree.predict_one(row)
    for parent, child in zip_longest(path, path[1:]):
        node = tree.engine.node(parent)
        if node.split is not None:
            branch = None if child is None else node.children.index(child)
            number = tree.numbers.item(parent if child is None else child)
            steps.append(Step(number, _reason(tree, node.split, branch, values)))
    return steps


def _derived_values(schema: Schema, values: list[float]) -> list[float]:
    if schema.derivation is None:
        return []
    columns = [
        np.array([value]) if levels is None else np.nan_to_num([value], nan=-1).astype(np.int32)
        for value, levels in zip(values, schema.levels, strict=True)
    ]
    return list(map(float, schema.derivation.values(Coded(columns, schema.levels, 1), 1)[:, 0]))


def _reason(tree: FittedTree, split: _core.Split, branch: int | None, values: list[float]) -> str:
    variable = tree.schema.features[split.test.column]
    if branch is not None and _places(split.test, values):
        return str(condition(variable, split.test, branch))
    lack = f"{variable.name} is missing{' or new to this node' * variable.has_levels}"
    if branch is None:
        return f"{lack}, so {'all branches vote' if split.missing == 'spread' else 'the row stops'}"
    for test, _, _ in split.surrogates:
        if _places(test, values):
            stand_in = condition(tree.schema.features[test.column], test, branch)
            return f"{lack}, and {stand_in}"
    return f"{lack}, so the row takes the default branch"


def _places(test: _core.Test, values: list[float]) -> bool:
    value = values[test.column]
    return not math.isnan(value) and (test.kind != "levels" or any(value in s for s in test.sides))
