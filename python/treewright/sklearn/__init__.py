"""scikit-learn estimators. Each takes its learner's keywords, and keeps its model as `model_`.

Data frames go to the learner as they are, with their text columns and missing values.
"""

from typing import Any

from treewright import _checks
from treewright._learners.bart import bart
from treewright._learners.boosting.fit import boost
from treewright._learners.cart import cart
from treewright._learners.forest import forest
from treewright._learners.quinlan import c45
from treewright._settings.bart import BartSettings
from treewright._settings.boost import BoostSettings
from treewright._settings.cart import CartSettings
from treewright._settings.forest import ForestSettings
from treewright._settings.quinlan import C45Settings

_checks.extra("sklearn", "sklearn")

from treewright.sklearn import _parameters  # noqa: E402
from treewright.sklearn._base import (  # noqa: E402
    Classifier,
    GroupedRateRegressor,
    RateRegressor,
    Regressor,
    TakesGroups,
    TakesWeights,
    Validated,
    ValidatedRateRegressor,
    WithIntervals,
)
from treewright.sklearn._parameters import wraps  # noqa: E402
from treewright.sklearn._responses import ClassWeight, categorical  # noqa: E402
from treewright.sklearn._survival import Survival  # noqa: E402

__all__ = [
    "BartClassifier",
    "BartRegressor",
    "BoostingClassifier",
    "BoostingRegressor",
    "C45Classifier",
    "ForestClassifier",
    "ForestRegressor",
    "SurvivalBoosting",
    "SurvivalForest",
    "SurvivalTree",
    "TreeClassifier",
    "TreeRegressor",
]


@wraps(cart, CartSettings)
class TreeClassifier(Classifier, TakesWeights, _parameters.Cart):
    """`treewright.cart` for classes, with scikit-learn's default limits on a node's rows."""

    # Under these limits alone, a weight of 2 means the same as a repeated row.
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    class_weight: ClassWeight = None

    def _response(self, y: Any) -> Any:
        """`priors` and `loss` go by the order of a categorical's classes, which an array lacks."""
        values = super()._response(y)
        declared = None if self.priors is None and self.loss is None else categorical(y)
        return values if declared is None else declared


@wraps(cart, CartSettings)
class TreeRegressor(RateRegressor, _parameters.Cart):
    """`treewright.cart` for numbers, with scikit-learn's default limits on a node's rows."""

    min_samples_split: int = 2
    min_samples_leaf: int = 1


@wraps(cart, CartSettings)
class SurvivalTree(Survival, TakesWeights, _parameters.Cart):
    """`treewright.cart` for right-censored times."""


@wraps(c45, C45Settings)
class C45Classifier(Classifier, _parameters.C45):
    """`treewright.c45`. It takes no `sample_weight`: C4.5 does not count a weight as repeats."""

    class_weight: ClassWeight = None


@wraps(forest, ForestSettings)
class ForestClassifier(Classifier, TakesGroups, _parameters.Forest):
    """`treewright.forest` for classes."""

    class_weight: ClassWeight = None


@wraps(forest, ForestSettings)
class ForestRegressor(GroupedRateRegressor, WithIntervals, _parameters.Forest):
    """`treewright.forest` for numbers."""


@wraps(forest, ForestSettings)
class SurvivalForest(Survival, TakesGroups, _parameters.Forest):
    """`treewright.forest` for right-censored times."""


@wraps(boost, BoostSettings)
class BoostingClassifier(Classifier, Validated, _parameters.Boost):
    """`treewright.boost` for classes."""

    class_weight: ClassWeight = None


@wraps(boost, BoostSettings)
class BoostingRegressor(ValidatedRateRegressor, WithIntervals, _parameters.Boost):
    """`treewright.boost` for numbers."""


@wraps(boost, BoostSettings)
class SurvivalBoosting(Survival, Validated, _parameters.Boost):
    """`treewright.boost` for right-censored times, with the Cox loss."""


@wraps(bart, BartSettings)
class BartClassifier(Classifier, _parameters.Bart):
    """`treewright.bart` for two classes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _response(self, y: Any) -> Any:
        values = super()._response(y)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes;"
                " use ForestClassifier or BoostingClassifier"
            )
        return values


@wraps(bart, BartSettings)
class BartRegressor(Regressor, _parameters.Bart):
    """`treewright.bart` for numbers."""
