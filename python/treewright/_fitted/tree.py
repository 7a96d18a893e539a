"""The record of one tree, whichever learner grew it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._cached import cached_property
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

    # In the order of the leaves, which pruning does not disturb.
    responses: NDArray[Any] | None = None
    # By row of the data, if they came as an array.
    weights: Floats | None = None
    # Those of `responses`.
    response_weights: Floats | None = None


@dataclass(frozen=True, eq=False)
class FittedTree(Fitted[_core.Tree, SingleTreeSettings]):
    family = "Tree"
    engine_type = _core.Tree

    training_cache: TrainingCache = field(default_factory=TrainingCache)

    @classmethod
    def grown(
        cls,
        engine: _core.Tree,
        given: SingleTreeSettings,
        prepared: Prepared,
        facts: dict[str, Any],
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
        facts = facts | {"loose_weights": has_loose_weights}
        sizes = prepared.n_rows, prepared.n_dropped
        return cls(engine, schema, given.resolved(schema), *sizes, facts, given.n_jobs, cache)

    @classmethod
    def member_of(cls, ensemble: Fitted, index: int) -> "FittedTree":
        engine, _, output = ensemble.engine.term(index)
        schema = ensemble.schema
        is_of_logs = ensemble.link == "log" and (schema.event or schema.exposure)
        if (output is not None and schema.n_classes) or is_of_logs:
            # The member adds to a score; it does not name a class, a risk or a rate.
            score = Variable(f"score for {schema.response.name}", None, "number")
            schema = replace(
                schema, response=score, response_is_named=False, exposure=None, event=None
            )
        elif schema.event is not None:
            # It has no curves of its own.
            risk = Variable(f"risk for {schema.response.name}", None, "number")
            schema = replace(schema, response=risk, response_is_named=False, event=None)
        n_rows = max(1, engine.node(0).rows)
        return cls(
            engine, schema, MemberSettings(), n_rows, ensemble.n_dropped, {}, ensemble.n_jobs
        )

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
        """What makes its shares and means differ from those of its rows, in words; or nothing."""
        root = self.engine.node(0)
        # Members and older files do not say whether they had weights.
        has_weights = (
            self.facts.get("loose_weights")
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
    def lifetimes(self) -> Lifetimes | None:
        is_kept = self.schema.event is not None
        return Lifetimes(self.engine, self.facts["lifetimes"]) if is_kept else None

    def predict_survival(self, table: Coded, times: Floats, threads: int) -> Floats:
        lifetimes = self.lifetimes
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
        return float(max(grown, self.facts.get(f"pruned_on_{cost.name}", 0.0)))

    def subtree(self, pruning: Pruning, index: int) -> "FittedTree":
        cp = max(pruning.subtrees[index].cp, self.min_cp(pruning.cost))
        return self._derived(pruning.path.subtree(index), **{f"pruned_on_{pruning.cost.name}": cp})

    def snipped(self, numbers: Iterable[int]) -> "FittedTree":
        positions = {place.position for place in self.find(numbers)}
        return self._derived(self.engine.cut(positions), snipped=True)

    def residual_spread(self) -> dict[str, float] | None:
        responses = self.training_cache.responses
        if responses is None:
            return dict(self.facts["residuals"]) if "residuals" in self.facts else None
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

    def saved_facts(self) -> dict[str, Any]:
        residuals = self.residual_spread()
        return dict(self.facts) | ({"residuals": residuals} if residuals else {})

    def check_loaded(self) -> None:
        for name, fact in self.facts.items():
            if name == "lifetimes":
                continue
            for figure in dict(fact).values() if name == "residuals" else [fact + 0]:
                _checks.real(name, figure)
        if ("lifetimes" in self.facts) != (self.lifetimes is not None):
            raise ValueError("only a survival tree has times")

    def _derived(self, engine: _core.Tree, **new_facts: float) -> "FittedTree":
        # These two describe the old leaves.
        facts = {k: v for k, v in self.facts.items() if k not in ("residuals", "misclassified")}
        return replace(self, engine=engine, facts=facts | new_facts)
