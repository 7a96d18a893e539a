"""The splits that a node turned down."""

from dataclasses import dataclass
from typing import Any

from treewright import _core
from treewright._fitted.outline import Place
from treewright._fitted.training_rows import RowArguments, training_rows
from treewright._fitted.tree import FittedTree
from treewright._settings.quinlan import C45Settings
from treewright._settings.single import BinaryTreeSettings
from treewright._statistics.frequencies import observation_weight
from treewright._text import numbers
from treewright._text.conditions import condition


@dataclass(frozen=True)
class Competitor:
    predictor: str
    # What would send a row to the left child.
    condition: str
    # The fall in impurity, as in a node's `gain`.
    gain: float


def competitors(tree: FittedTree, node: int, data: Any, beside: RowArguments) -> list[Competitor]:
    place = tree.find([node])[0]
    training = training_rows(tree, data, beside, "competitors").training
    settings, threads = tree.settings, tree.threads()
    if isinstance(settings, BinaryTreeSettings):
        splits = settings.for_engine().competitors(training, tree.engine, place.position, threads)
    else:
        min_leaf_rows = settings.min_samples_leaf if isinstance(settings, C45Settings) else 1
        unit = observation_weight(training.weights)
        splits = _core.quinlan_competitors(
            training, unit, min_leaf_rows, tree.engine, _branches_to(place), threads
        )
    own = place.node.split and place.node.split.test.column
    # Rounded, so that of tied gains the first predictor comes first.
    splits.sort(key=lambda split: -numbers.signif(split.gain, 10))
    return [_worded(tree, split) for split in splits if split.test.column != own]


def _branches_to(place: Place) -> list[int]:
    branches = []
    while place.parent:
        branches.append(place.branch)
        place = place.parent
    return branches[::-1]


def _worded(tree: FittedTree, split: _core.Split) -> Competitor:
    variable = tree.schema.predictors[split.test.column]
    if split.test.kind == "each_level":
        return Competitor(variable.name, f"each level of {variable.name}", split.gain)
    words = condition(variable, split.test, 0, tree.style.digits)
    return Competitor(variable.name, str(words), split.gain)
