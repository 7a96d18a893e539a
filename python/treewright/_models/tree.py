"""One fitted tree, whichever learner grew it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.values import Floats
from treewright._evaluation.cross_validation import CrossValidation, cross_validate
from treewright._export.sql import to_sql
from treewright._models.base import Fit, Model, plots
from treewright._models.outline import Place, walk
from treewright._models.pruning import Cost, Pruning, Subtree
from treewright._text.listing import listing
from treewright._text.nodes import Node, Surrogate, record, surrogates
from treewright._text.rules import Rules, Trace, rules, trace
from treewright._text.tree_summary import TreeSummary, residual_spread, summarise

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEARNERS = ("tree", "cart", "c45", "id3", "member")


class Recollection(NamedTuple):
    """What a tree keeps of its training rows while in memory. None of it is saved."""

    # In the order of the leaves, which pruning does not disturb.
    responses: NDArray[Any] | None = None
    # By row of the data, if they came as an array.
    weights: Floats | None = None


class Tree(Model[_core.Tree]):
    """A fitted tree. Printing it lists the nodes."""

    _engine_type = _core.Tree

    def __init__(
        self,
        engine: _core.Tree,
        schema: Schema,
        fit: Fit,
        n_jobs: int | None,
        recollection: Recollection | None = None,
    ) -> None:
        super().__init__(engine, schema, fit, n_jobs)
        self._recollection = recollection or Recollection()

    @property
    def n_leaves(self) -> int:
        return self._engine.n_leaves

    @property
    def depth(self) -> int:
        """The most splits between the root and a leaf."""
        return self._engine.depth

    def listing(self, *, max_depth: int | None = 50, max_nodes: int | None = 2000) -> str:
        """The node listing, which says how many nodes the two limits leave out."""
        depth = _checks.optional_limit("max_depth", max_depth)
        return listing(self, depth, _checks.optional_limit("max_nodes", max_nodes, 1))

    def summary(self) -> TreeSummary:
        return summarise(self)

    def importance(self) -> dict[str, float]:
        """The fall in impurity from each predictor's splits, and from its surrogates in `cart`."""
        return self._ranked(self._engine.gains())

    def nodes(self) -> list[Node]:
        """One record for each node, in listing order. A data frame accepts the list."""
        return [record(self, place) for place in self._walk()]

    def surrogates(self, node: int) -> list[Surrogate]:
        """The splits that stand in at a node when a row lacks its predictor, best first."""
        return surrogates(self, self._find([node])[0].node)

    def rules(self) -> Rules:
        """One if-then rule for each leaf."""
        return rules(self)

    def trace(self, row: Any) -> Trace:
        """The questions that one row is asked, and the answer that it ends with."""
        return trace(self, row)

    def apply(self, data: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """The number of the node at which each row comes to rest."""
        positions = self._engine.apply(self._schema.code(data), self._threads(n_jobs))
        return np.asarray(self._numbers[positions])

    def prune_path(self, cost: str | None = None) -> list[Subtree]:
        """The best subtree of each size that pruning reaches, largest first.

        `cost` is "deviance" or "misclass"; by default, the learner's own.
        """
        return self._pruning(cost).subtrees

    def prune(
        self,
        *,
        leaves: int | None = None,
        alpha: float | None = None,
        cp: float | None = None,
        cost: str | None = None,
    ) -> "Tree":
        """The smallest subtree on the path with at least `leaves`, or the best at a price."""
        pruning = self._pruning(cost)
        return self._subtree(pruning, pruning.choose(leaves, alpha, cp))

    def snip(self, *nodes: int) -> "Tree":
        """The tree in which the nodes with these numbers are leaves."""
        positions = {place.position for place in self._find(nodes)}
        return self._derived(self._engine.cut(positions), snipped=True)

    def cross_validate(
        self,
        data: Any,
        folds: Any = 10,
        seed: int | None = None,
        cost: str | None = None,
        *,
        truth: Any = None,
        weights: Any = None,
        n_jobs: int | None = None,
    ) -> CrossValidation:
        """The held-out error of each subtree on the pruning path, from the tree's training data.

        `folds` is a number, or each row's fold. For a tree fitted on `(X, y)`, pass `truth=y`.
        """
        return cross_validate(self, data, folds, seed, cost, truth, weights, self._threads(n_jobs))

    def to_sql(self, *, dialect: str = "duckdb") -> str:
        """A SQL expression that gives `predict`'s answer for a row of a table.

        `dialect` is "duckdb" or "sqlite". SQLite also runs the first, unless the tree reads
        durations or times with a zone.
        """
        return to_sql(self, dialect)

    def plot(
        self, *, ax: "Axes | None" = None, max_depth: int | None = None, node: int = 1
    ) -> "Axes":
        """Draws the tree below `node`, to `max_depth` or as deep as stays legible."""
        return plots().tree(self, ax=ax, max_depth=max_depth, node=node)

    def plot_partition(self, data: Any, *, ax: "Axes | None" = None, truth: Any = None) -> "Axes":
        """Draws the regions of a tree on one or two predictors, over the data."""
        return plots().partition(self, data, ax=ax, truth=truth)

    def __repr__(self) -> str:
        return self.listing()

    def _repr_html_(self) -> str:
        from treewright._text.html_outline import outline

        return outline(self)

    @cached_property
    def _is_binary(self) -> bool:
        return self._engine.is_binary

    def _walk(self, max_depth: int | None = None) -> Iterator[Place]:
        return walk(self._engine, self._is_binary, max_depth)

    @cached_property
    def _numbers(self) -> NDArray[Any]:
        """By position in the engine. Past depth 62 they outgrow int64."""
        numbers = np.empty(self._engine.n_nodes, np.int64 if self.depth < 63 else object)
        for place in self._walk():
            numbers[place.position] = place.number
        return numbers

    def _find(self, numbers: Any) -> list[Place]:
        wanted = dict.fromkeys(_checks.whole("a node", number, 1) for number in numbers)
        found = {place.number: place for place in self._walk() if place.number in wanted}
        for number in wanted:
            if number not in found:
                raise ValueError(f"the tree has no node {number}; print it to see the numbers")
        return [found[number] for number in wanted]

    def _answer(self, node: _core.Node) -> Any:
        labels = self._schema.response.levels
        return labels[int(node.value)] if labels else node.value

    def _cost(self, name: str | None) -> Cost:
        if name is None:
            is_deviance = self._fit.learner == "tree" or not self._schema.n_classes
            name = "deviance" if is_deviance else "misclass"
        if _checks.choice("cost", name, ("deviance", "misclass")) == "deviance":
            return Cost(name)
        self._require_task("classification", "cost='misclass'")
        return Cost(name, self._fit.settings.get("loss"))

    def _pruning(self, cost: str | None) -> Pruning:
        return Pruning(self._engine, self._cost(cost))

    def _least_cp(self, cost: Cost) -> float:
        """The price per leaf at which this tree has already been pruned, on that cost."""
        grown = self._fit.settings.get("cp", 0.0) if cost == self._cost(None) else 0.0
        return float(max(grown, self._fit.facts.get(f"pruned_on_{cost.name}", 0.0)))

    def _subtree(self, pruning: Pruning, index: int) -> "Tree":
        cp = max(pruning.subtrees[index].cp, self._least_cp(pruning.cost))
        return self._derived(pruning.path.subtree(index), **{f"pruned_on_{pruning.cost.name}": cp})

    def _derived(self, engine: _core.Tree, **new_facts: float) -> "Tree":
        # These two describe the old leaves.
        facts = {
            k: v for k, v in self._fit.facts.items() if k not in ("residuals", "misclassified")
        }
        fit = replace(self._fit, facts=facts | new_facts)
        return Tree(engine, self._schema, fit, self._n_jobs, self._recollection)

    def _saved_fit(self) -> Fit:
        residuals = residual_spread(self)
        return replace(
            self._fit, facts=self._fit.facts | ({"residuals": residuals} if residuals else {})
        )

    def _check_settings(self) -> None:
        from treewright._learners import cart

        learner, settings, facts = self._fit.learner, self._fit.settings, self._fit.facts
        if _checks.choice("learner", learner, LEARNERS) in ("tree", "cart"):
            _core.Learner(learner, settings)
        for name, check in (("priors", cart.check_priors), ("loss", cart.check_loss)):
            if settings.get(name) is not None:
                check(list(settings[name]), self._schema)
        for name, fact in facts.items():
            for figure in dict(fact).values() if name == "residuals" else [fact + 0]:
                _checks.real(name, figure)
