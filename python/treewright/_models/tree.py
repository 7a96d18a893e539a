"""One fitted tree, whichever learner grew it."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.response import ResponseKind
from treewright._evaluation.pruning import CrossValidation, cross_validate
from treewright._fitted.pruning import Subtree
from treewright._fitted.training_rows import RowArguments, training_rows
from treewright._fitted.tree import FittedTree
from treewright._models.base import Model
from treewright._text.competitors import Competitor, competitors
from treewright._text.html_outline import outline
from treewright._text.listing import listing
from treewright._text.nodes import Node, Surrogate, record, surrogates
from treewright._text.rules import Rules, Trace, rules, trace
from treewright._text.tree_summary import TreeSummary, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Tree(Model[FittedTree], record=FittedTree):
    """A fitted tree. Printing it lists the nodes."""

    @property
    def n_leaves(self) -> int:
        return self._fitted.engine.n_leaves

    @property
    def depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._fitted.engine.depth

    def listing(self, *, max_depth: int | None = 50, max_nodes: int | None = 2000) -> str:
        """The node listing, which says how many nodes the two limits leave out."""
        depth = _checks.optional_limit("max_depth", max_depth)
        return listing(self._fitted, depth, _checks.optional_limit("max_nodes", max_nodes, 1))

    def summary(self) -> TreeSummary:
        return summarise(self._fitted)

    def importance(self) -> dict[str, float]:
        """The fall in impurity from each predictor's splits, and from its surrogates in `cart`."""
        return self._fitted.importance()

    def nodes(self) -> list[Node]:
        """One record for each node, in listing order. A data frame accepts the list."""
        return [record(self._fitted, place) for place in self._fitted.walk()]

    def surrogates(self, node: int) -> list[Surrogate]:
        """The splits that stand in at a node when a row lacks its predictor, best first."""
        return surrogates(self._fitted, self._fitted.find([node])[0].node)

    def competitors(
        self, node: int, data: Any, *, truth: Any = None, weights: Any = None, exposure: Any = None
    ) -> list[Competitor]:
        """The best split on each other predictor at a node, best first, from the training data.

        For a tree fitted on `(X, y)`, pass `truth=y`.
        """
        return competitors(self._fitted, node, data, RowArguments(truth, weights, exposure))

    def rules(self) -> Rules:
        """One if-then rule for each leaf."""
        return rules(self._fitted)

    def trace(self, row: Any) -> Trace:
        """The questions that one row is asked, and the answer that it ends with."""
        return trace(self._fitted, row)

    def apply(self, data: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """The number of the node at which each row comes to rest."""
        positions = self._fitted.engine.apply(self._fitted.code(data), self._fitted.threads(n_jobs))
        return np.asarray(self._fitted.numbers[positions])

    def predict_interval(self, data: Any, level: float = 0.95) -> NoReturn:
        """One tree has no held-out errors to give an interval from."""
        raise ValueError(
            "a single tree gives no interval; use forest, bart, or boost without n_trees"
        )

    def prune_path(self, cost: str | None = None) -> list[Subtree]:
        """The best subtree of each size that pruning reaches, largest first.

        `cost` is "deviance" or "misclass"; by default, the learner's own.
        """
        return self._fitted.pruning(cost).subtrees

    def prune(
        self,
        *,
        leaves: int | None = None,
        alpha: float | None = None,
        cp: float | None = None,
        cost: str | None = None,
    ) -> "Tree":
        """The smallest subtree on the path with at least `leaves`, or the best at a price."""
        pruning = self._fitted.pruning(cost)
        return Tree(self._fitted.subtree(pruning, pruning.choose(leaves, alpha, cp)))

    def snip(self, *nodes: int) -> "Tree":
        """The tree in which the nodes with these numbers are leaves."""
        return Tree(self._fitted.snip(nodes))

    def cross_validate(
        self,
        data: Any,
        folds: Any = 10,
        seed: int | None = None,
        cost: str | None = None,
        *,
        truth: Any = None,
        weights: Any = None,
        exposure: Any = None,
        groups: Any = None,
        n_jobs: int | None = None,
    ) -> CrossValidation["Tree"]:
        """The held-out error of each subtree on the pruning path, from the tree's training data.

        `folds` is a number, or each row's fold. For a tree fitted on `(X, y)`, pass `truth=y`.
        Rows that share a value of `groups`, a column's name or an array, stay in one fold.
        """
        return cross_validate(
            self,
            data,
            folds,
            seed,
            cost,
            RowArguments(truth, weights, exposure),
            groups,
            self._fitted.threads(n_jobs),
        )

    def plot(
        self,
        *,
        ax: "Axes | None" = None,
        max_depth: int | None = None,
        node: int = 1,
        uniform: bool = True,
        all_levels: bool = False,
        data: Any = None,
        truth: Any = None,
        weights: Any = None,
        exposure: Any = None,
    ) -> "Axes":
        """Draws the tree below `node`, to `max_depth` or as deep as stays legible.

        Without `uniform`, branches grow with the drop in deviance. `all_levels` names every level
        of a branch. With the training `data`, each split shows how its rows are distributed.
        The leaves of a survival tree show their Kaplan–Meier curves.
        """
        from treewright._plots import split_panels, tree_layout, tree_picture

        tree, panels = self._fitted, None
        if data is not None:
            _refuse_survival(tree, "plot(data=)")
            rows = training_rows(tree, data, RowArguments(truth, weights, exposure), "plot(data=)")
            panels = split_panels.SplitPanels(tree, rows.training)
        flags = _checks.flag("uniform", uniform), _checks.flag("all_levels", all_levels)
        look = tree_layout.Look(*flags, panels)
        return tree_picture.draw_tree(tree, ax=ax, max_depth=max_depth, node=node, look=look)

    def plot_partition(
        self, data: Any, *, ax: "Axes | None" = None, truth: Any = None, exposure: Any = None
    ) -> "Axes":
        """Draws the regions of a tree on one or two predictors, over the data."""
        from treewright._plots import regions

        _refuse_survival(self._fitted, "plot_partition")
        return regions.partition(self._fitted, data, ax=ax, truth=truth, exposure=exposure)

    def __repr__(self) -> str:
        return self.listing()

    def _repr_html_(self) -> str:
        return outline(self._fitted)


def _refuse_survival(tree: FittedTree, picture: str) -> None:
    if tree.schema.kind is ResponseKind.SURVIVAL:
        raise ValueError(f"{picture} cannot show censored times; plot() draws each leaf's curve")
