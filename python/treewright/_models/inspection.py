"""How any model's answers depend on its predictors."""

from typing import TYPE_CHECKING, Any

from treewright._explanation import Explanation, explain
from treewright._fitted.record import Facade, FittedT

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Inspectable(Facade[FittedT]):
    def explain(self, data: Any, *, n_jobs: int | None = None) -> Explanation:
        """Exact tree SHAP values: each predictor's share of each row's answer."""
        return explain(self._fitted, data, self._fitted.threads(n_jobs))

    def plot_importance(self, *, ax: "Axes | None" = None, top: int = 20, **kind: Any) -> "Axes":
        """Bars for the `top` predictors. Other keywords go to `importance`."""
        from treewright._plots import influence

        return influence.importance(self._fitted, ax=ax, top=top, **kind)

    def plot_dependence(self, data: Any, name: str, *, ax: "Axes | None" = None) -> "Axes":
        """The mean answer over `data` as one predictor is set to each of its values."""
        from treewright._plots import influence

        return influence.dependence(self._fitted, data, name, ax=ax)
