"""The record of one tree, whichever learner grew it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._cached import cached_property
from treewright._data.response import ResponseKind
from treewright._data.schema import Coded
from treewright._data.training import Prepared
from treewright._data.values import Floats
from treewright._data.variable import Variable
from treewright._fitted.lifetimes import Lifetimes
from treewright._fitted.outline import Place, walk
from treewright._fitted.pruning import Cost, Pruning
from treewright._fitted.record import Fitted
from treewright._settings.single import MemberSettings, SingleTreeSettings, TreeStyle
from treewright._statistics.frequencies import quantiles

_SPREAD = ("Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max.")


class TrainingCache(NamedTuple):
    """What a tree keeps of its training rows while in memory. None of it is saved."""

    # The responses in the order of the leaves, which pruning does not disturb.
    responses: NDArray[Any] | None = None
    # The weight of each row of the data, if the weights came as an array.
    weights: Floats | None = None
    # The weights of `responses`.
    response_weights: Floats | None = None


@dataclass(frozen=True, eq=False)
class FittedTree(Fitted[_core.Tree, SingleTreeSettings]):
    family = "Tree"
    engine_type = _core.Tree

    training_cache: TrainingCache = field(default_factory=TrainingCache)
    _: KW_ONLY
    # Figures of the summary that the nodes do not give.
    residuals: dict[str, float] | None = None
    misclassified: float | None = None
    # Of the rows that `tree` dropped, those that `cart` would keep.
    kept_by_cart: int = 0
    # Whether the weights were an array, which a file lacks.
    loose_weights: bool = False
    # How the tree was cut back: by hand, or on a cost at this price per leaf.
    snipped: bool = False
    pruned_on_deviance: float | None = None
    pruned_on_misclass: float | None = None
    # For survival, the training rows' times as `lifetimes.pack` gives them.
    lifetimes: dict[str, str] | None = None

    @classmethod
    def grown(
        cls,
        engine: _core.Tree,
        settings: SingleTreeSettings,
        prepared: Prepared,
        n_jobs: int | None,
        leaf_order: NDArray[np.uint32] | None = None,
    ) -> "FittedTree":
        """With `leaf_order`, it keeps what it needs to report its residuals."""
        schema, training = prepared.schema, prepared.training
        has_loose_weights = training.weights is not None and schema.weights_column is None
        cache = TrainingCache(
            weights=np.array(prepared.given_weights) if has_loose_weights else None
        )
        if leaf_order is not None:
            weights = None if training.weights is None else training.weights.take(leaf_order)
            cache = cache._replace(
                responses=training.response.take(leaf_order), response_weights=weights
            )
        sizes = prepared.n_rows, prepared.n_dropped
        return cls(engine, schema, settings, *sizes, n_jobs, cache, loose_weights=has_loose_weights)

    @classmethod
    def member_of(cls, ensemble: Fitted, index: int) -> "FittedTree":
        engine, _, output = ensemble.engine.term(index)
        engine = engine if ensemble.score_sign > 0 else engine.negated()
        schema = ensemble.schema
        is_of_logs = ensemble.link == "log" and schema.kind is not ResponseKind.NUMBER
        if (output is not None and schema.n_classes) or is_of_logs:
            # The member adds to a score; it does not name a class, a risk or a rate.
            score = Variable(f"score for {schema.response.name}", None, "number")
            schema = replace(
                schema, response=score, response_is_named=False, exposure=None, event=None
            )
        elif schema.kind is ResponseKind.SURVIVAL:
            # A member has no curves of its own.
            risk = Variable(f"risk for {schema.response.name}", None, "number")
            schema = replace(schema, response=risk, response_is_named=False, event=None)
        n_rows = max(1, engine.node(0).rows)
        settings = MemberSettings(positive=ensemble.settings.positive if schema.n_classes else None)
        return cls(engine, schema, settings, n_rows, ensemble.n_dropped, ensemble.n_jobs)

    @property
    def style(self) -> TreeStyle:
        return self.settings.style

    @property
    def n_leaves(self) -> int:
        return self.engine.n_leaves

    @property
    def depth(self) -> int:
        return self.engine.depth

    @cached_property
    def adjusted_by(self) -> str:
        """What makes its answers differ from those of its rows, in words; or nothing."""
        root = self.engine.node(0)
        # Members and older files do not say whether they had weights.
        has_weights = (
            self.loose_weights
            or self.schema.weights_column is not None
            or not math.isclose(root.weight, root.rows)
        )
        causes = {"weights": has_weights, "priors": self.settings.rescales_weights}
        return " and ".join(cause for cause, applies in causes.items() if applies)

    @cached_property
    def answer_name(self) -> str:
        """What a node's number is."""
        if self.lifetimes is not None:
            return "risk"
        return "mean" if self.engine.node(0).counts is None else "rate"

    @cached_property
    def node_lifetimes(self) -> Lifetimes | None:
        return None if self.lifetimes is None else Lifetimes(self.engine, self.lifetimes)

    def predict_survival(self, table: Coded, times: Floats, threads: int) -> Floats:
        lifetimes = self.node_lifetimes
        assert lifetimes is not None
        reached, found = np.unique(self.engine.apply(table, threads), return_inverse=True)
        curves = [lifetimes.curve(position).at(times) for position in reached.tolist()]
        return np.reshape(curves, (len(reached), len(times)))[found]

    @cached_property
    def is_binary(self) -> bool:
        return self.engine.is_binary

    @cached_property
    def numbers(self) -> NDArray[Any]:
        """The nodes' numbers, by position in the engine. Past depth 62 they outgrow int64."""
        numbers = np.empty(self.engine.n_nodes, np.int64 if self.depth < 63 else object)
        for place in self.walk():
            numbers[place.position] = place.number
        return numbers

    def importance(self) -> dict[str, float]:
        return self.ranked(self.engine.gains())

    def walk(self, max_depth: int | None = None) -> Iterator[Place]:
        return walk(self.engine, self.is_binary, max_depth)

    def find(self, numbers: Iterable[int]) -> list[Place]:
        wanted = dict.fromkeys(_checks.whole("a node", number, 1) for number in numbers)
        found = {place.number: place for place in self.walk() if place.number in wanted}
        for number in wanted:
            if number not in found:
                raise ValueError(f"the tree has no node {number}; print it to see the numbers")
        return [found[number] for number in wanted]

    def answer(self, node: _core.Node) -> Any:
        labels = self.schema.response.levels
        return labels[int(node.value)] if labels else node.value

    def cost(self, name: str | None) -> Cost:
        if name is None:
            name = self.style.class_cost if self.schema.n_classes else "deviance"
        if _checks.choice("cost", name, ("deviance", "misclass")) == "deviance":
            return Cost(name)
        self.require_task("classification", "cost='misclass'")
        return Cost(name, self.settings.loss_matrix)

    def pruning(self, cost: str | None) -> Pruning:
        return Pruning(self.engine, self.cost(cost))

    def min_cp(self, cost: Cost) -> float:
        """The price per leaf at which this tree has already been pruned, on that cost."""
        grown = self.settings.grown_cp if cost == self.cost(None) else 0.0
        return float(max(grown, self.pruned_on.get(cost.name, 0.0)))

    @property
    def pruned_on(self) -> dict[str, float]:
        prices = {"deviance": self.pruned_on_deviance, "misclass": self.pruned_on_misclass}
        return {cost: price for cost, price in prices.items() if price is not None}

    def subtree(self, pruning: Pruning, index: int) -> "FittedTree":
        cp = max(pruning.subtrees[index].cp, self.min_cp(pruning.cost))
        return self._derived(pruning.path.subtree(index), **{f"pruned_on_{pruning.cost.name}": cp})

    def snip(self, numbers: Iterable[int]) -> "FittedTree":
        positions = {place.position for place in self.find(numbers)}
        return self._derived(self.engine.cut(positions), snipped=True)

    def residual_spread(self) -> dict[str, float] | None:
        responses = self.training_cache.responses
        if responses is None:
            return self.residuals and dict(self.residuals)
        leaves = [place.node for place in self.walk() if place.node.split is None]
        residuals = responses - np.repeat([x.value for x in leaves], [x.rows for x in leaves])
        # As in R, what is only rounding shows as zero.
        noise = 1e-9 * np.abs(residuals).max()
        weights = self.training_cache.response_weights
        figures = quantiles(residuals, weights, [0, 0.25, 0.5, 0.75, 1]).tolist()
        figures.insert(3, np.average(residuals, weights=weights))
        return {
            name: float(x) if abs(x) > noise else 0.0
            for name, x in zip(_SPREAD, figures, strict=True)
        }

    def for_saving(self) -> Self:
        return replace(self, residuals=self.residual_spread())

    def check_loaded(self) -> None:
        if (self.node_lifetimes is None) == (self.schema.kind is ResponseKind.SURVIVAL):
            raise ValueError("a survival tree has times, and no other does")

    def _derived(self, engine: _core.Tree, **cut: Any) -> "FittedTree":
        # The residuals and the mistakes were those of the old leaves.
        return replace(self, engine=engine, residuals=None, misclassified=None, **cut)
