"""How any model's answers depend on its predictors."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from treewright._evaluation.measure import MetricLike
from treewright._evaluation.permutation import permutation_importance
from treewright._explanation import Explanation, explain
from treewright._fitted.record import Facade, FittedT
from treewright._results.dependence import Dependence, dependence

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Inspectable(Facade[FittedT]):
    def explain(self, data: Any, *, n_jobs: int | None = None) -> Explanation:
        """Exact tree SHAP values: each predictor's share of each row's answer."""
        return explain(self._fitted, data, self._fitted.threads(n_jobs))

    def permutation_importance(
        self,
        data: Any,
        metric: MetricLike = None,
        seed: int | None = None,
        *,
        truth: Any = None,
        weights: Any = None,
        exposure: Any = None,
        positive: Any = None,
        n_repeats: int = 5,
    ) -> dict[str, float]:
        """How much worse `metric` gets on `data` when each predictor is shuffled, largest first.

        By default it is the fit's own loss, but the Brier score in place of a single tree's error
        rate. `truth`, `weights`, `exposure` and `positive` are as for `try_tree`.
        """
        rows = {"truth": truth, "weights": weights, "exposure": exposure, "positive": positive}
        scores, _ = permutation_importance(
            self._fitted, data, metric, seed, n_repeats=n_repeats, **rows
        )
        return scores

    def dependence(self, data: Any, names: str | Sequence[str], weights: Any = None) -> Dependence:
        """The mean answer over `data` as one or two predictors are set to each of their values.

        `weights` is as for `try_tree`.
        """
        return dependence(self._fitted, data, names, weights)

    def plot_importance(
        self, data: Any = None, *, ax: "Axes | None" = None, top: int = 20, **keywords: Any
    ) -> "Axes":
        """Bars for the `top` predictors, of which the first is 100.

        They show `importance`, or with `data` `permutation_importance`, which get other keywords.
        """
        from treewright._plots import influence

        model = self._fitted
        if data is not None:
            scores, name = permutation_importance(model, data, **keywords)
            measure = f"rise in {name} when shuffled"
        else:
            scores, measure = model.importance(**keywords), model.importance_measure
            if keywords.get("kind") == "permutation":
                measure = "rise in out-of-bag error when shuffled"
        return influence.importance(scores, measure, model.response, ax=ax, top=top)

    def plot_dependence(
        self, data: Any, name: str | Sequence[str], weights: Any = None, *, ax: "Axes | None" = None
    ) -> "Axes":
        """`dependence` as a curve or dots, or for two predictors as a heat map."""
        from treewright._plots import influence

        found = dependence(self._fitted, data, name, weights, plot_levels=influence.most_levels(ax))
        return influence.dependence(self._fitted, found, ax=ax)
