"""Choosing a tree's size by cross-validation."""

import math
import numbers as abstract_numbers
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Generic

import numpy as np

from treewright import _checks
from treewright._data.reading import Source
from treewright._data.training import Prepared, with_design
from treewright._evaluation.folds import given_folds
from treewright._fitted.record import Facade, record_of
from treewright._fitted.training_rows import RowArguments, training_rows
from treewright._fitted.tree import FittedTree
from treewright._holdout.folds import Design, Positions
from treewright._holdout.repeats import Repeats
from treewright._holdout.rows import LocalRows
from treewright._results.candidates import Candidate
from treewright._settings.single import BinaryTreeSettings
from treewright._text import numbers
from treewright._text.report import Block, Grid, Report

# As in `_fitted.record`, the default lets the class stand bare.
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from typing_extensions import TypeVar

    TreeT = TypeVar("TreeT", bound=Facade[FittedTree], default=Any)
else:
    from typing import TypeVar

    TreeT = TypeVar("TreeT")

_MAX_ROWS_SHOWN = 40


@dataclass(frozen=True, repr=False)
class CrossValidation(Report, Generic[TreeT]):
    # Smallest tree first.
    table: list[Candidate]
    # What `cv_error` is, in words.
    measure: str
    n_folds: int
    seed: int | None
    _tree: TreeT
    _cost: str | None

    def choice(self, rule: str = "1se") -> Candidate:
        """The row of the table that `best` picks."""
        lowest = min(row.cv_error for row in self.table) * (1 + 1e-9)
        best = next(row for row in self.table if row.cv_error <= lowest)
        if _checks.choice("rule", rule, ("1se", "min")) == "min":
            return best
        return next(row for row in self.table if row.cv_error <= lowest + best.cv_se)

    def best(self, rule: str = "1se") -> TreeT:
        """The smallest tree within one standard error of the least error, or with the least."""
        position = len(self.table) - 1 - self.table.index(self.choice(rule))
        tree = record_of(self._tree)
        return type(self._tree)(tree.subtree(tree.pruning(self._cost), position))

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Error by size, with the one-standard-error line."""
        from treewright._plots import errors

        return errors.cross_validation(
            self.table,
            self.choice("min"),
            self.choice("1se"),
            measure=self.measure,
            n_folds=self.n_folds,
            response=record_of(self._tree).response,
            ax=ax,
        )

    def _blocks(self) -> list[Block]:
        chosen = {rule: self.choice(rule) for rule in ("1se", "min")}
        step = math.ceil(len(self.table) / _MAX_ROWS_SHOWN)
        shown = [
            row for at, row in enumerate(self.table) if at % step == 0 or row in chosen.values()
        ]
        columns = (
            [str(row.leaves) for row in shown],
            *(
                numbers.column((getattr(row, name) for row in shown), 4)
                for name in ("cp", "rel_error", "cv_error", "cv_se")
            ),
            [" ".join(rule for rule, choice in chosen.items() if choice is row) for row in shown],
        )
        header = ["leaves", "cp", "rel error", "cv error", "cv se", "best"]
        note = [f"{len(shown)} of {len(self.table):,} sizes; see table"] * (step > 1)
        return [
            f"{self.n_folds}-fold cross-validation; cv error is the {self.measure}",
            Grid(header, list(zip(*columns, strict=True))),
            *note,
        ]


def cross_validate(
    model: TreeT,
    data: Any,
    folds: Any,
    seed: int | None,
    cost: str | None,
    beside: RowArguments,
    groups: Any,
    threads: int,
) -> CrossValidation[TreeT]:
    tree = record_of(model)
    if not isinstance(tree.settings, BinaryTreeSettings):
        raise ValueError(
            "cross_validate prunes trees from tree() and cart(); tune() takes any model"
        )
    pruning = tree.pruning(cost)
    # The folds repeat the growth and the pruning on this cost, and could repeat no other cut.
    if tree.snipped or tree.pruned_on.keys() - {pruning.cost.name}:
        raise ValueError(
            "this tree was snipped, or pruned on another cost, which the folds cannot repeat;"
            " cross-validate the tree as it was grown"
        )
    source = tree.schema.source(data)
    prepared = training_rows(tree, source, beside, "cross_validate")
    seed = _checks.seed(seed) if isinstance(folds, abstract_numbers.Number) else None
    fold_of_row = _assign(folds, groups, seed, source, prepared).astype(np.uint32)

    # A subtree is the best from its own cp to the next; the geometric mean stands for that range.
    cps = [max(subtree.cp, tree.min_cp(pruning.cost)) for subtree in pruning.subtrees]
    typical = [*(math.sqrt(low * high) for low, high in pairwise(cps)), math.inf]
    estimates = tree.settings.for_engine().cross_validate(
        prepared.training, pruning.cost, fold_of_row, typical, threads
    )
    table = [
        Candidate(subtree.leaves, cp * pruning.root_cost, cp, subtree.rel_error, *estimate)
        for subtree, cp, estimate in zip(pruning.subtrees, cps, estimates, strict=True)
    ]
    if pruning.cost.name == "misclass":
        measure = "mean loss" if pruning.cost.loss else "misclassification rate"
    else:
        measure = "mean deviance" if tree.schema.n_classes else "mean squared error"
        measure = "mean Poisson deviance" if tree.engine.node(0).counts else measure
    if tree.adjusted_by:
        measure += f", adjusted by {tree.adjusted_by}"
    if groups is not None:
        measure += " on new groups"
    return CrossValidation(table[::-1], measure, int(fold_of_row.max()) + 1, seed, model, cost)


def _assign(
    folds: Any, groups: Any, seed: int | None, source: Source, prepared: Prepared
) -> Positions:
    rows = prepared.training
    if prepared.n_rows < 2:
        raise ValueError("cross-validation needs at least two rows")
    if seed is None:
        if groups is not None:
            raise ValueError("groups needs folds to be a number; these folds are fixed")
        return given_folds(source, folds, prepared.kept)
    count = _checks.whole("folds", folds, 2, prepared.n_rows)
    if groups is not None:
        rows = with_design(rows, source, prepared.kept, groups, None)
    elif (repeats := Repeats.of(LocalRows(rows._replace(weights=None)), 1)).are_copies:
        rows = together if Design.of(together := repeats.applied(rows)).max_folds >= count else rows
    return Design.of(rows)._replace(is_stratified=False).folds(count, seed).of_row
