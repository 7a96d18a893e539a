"""scikit-learn estimators. Each takes its learner's keywords, and keeps its model as `model_`.

Data frames go to the learner as they are, with their text columns and missing values.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from treewright import _checks
from treewright._data.reading import as_frame
from treewright._data.values import Floats
from treewright._fitted.settings.bart import BartSettings
from treewright._fitted.settings.base import Settings
from treewright._fitted.settings.boost import BoostSettings
from treewright._fitted.settings.cart import CartSettings
from treewright._fitted.settings.forest import ForestSettings
from treewright._fitted.settings.quinlan import C45Settings
from treewright._learners.bart import bart
from treewright._learners.boost import boost
from treewright._learners.cart import cart
from treewright._learners.forest import forest
from treewright._learners.quinlan import c45
from treewright._models.base import Model

_checks.extra("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils import check_array, check_random_state, multiclass, validation  # noqa: E402

__all__ = [
    "BartClassifier",
    "BartRegressor",
    "BoostingClassifier",
    "BoostingRegressor",
    "C45Classifier",
    "ForestClassifier",
    "ForestRegressor",
    "TreeClassifier",
    "TreeRegressor",
]


class _Estimator(BaseEstimator):  # type: ignore[misc]
    _learner: Callable[..., Model]
    model_: Any

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(X, y)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of `model_.importance()`."""
        validation.check_is_fitted(self)
        by_name = self.model_.importance()
        scores = np.array([by_name[name] for name in self.model_.predictors])
        return np.asarray(scores / (scores.sum() or 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _fit(self, X: Any, y: Any, **keywords: Any) -> Self:
        X = self._table(X)
        y = validation.validate_data(self, y=y)
        validation.validate_data(self, X, y, skip_check_array=True)
        keywords |= self.get_params(deep=False) | self._note_response(y)
        if "random_state" in keywords:
            keywords |= {"seed": _seed(keywords.pop("random_state")), "progress": False}
        self.model_ = self._learner(X, y, **keywords)
        return self

    def _note_response(self, y: NDArray[Any]) -> dict[str, str]:
        """Checks the response, and gives the keywords that it implies."""
        raise NotImplementedError

    def _table(self, X: Any) -> Any:
        if as_frame(X) is not None:
            return X
        # numpy would turn the numbers in a list of mixed rows into text.
        dtype = object if isinstance(X, list | tuple) else None
        return check_array(X, dtype=dtype, ensure_all_finite=False, estimator=self, input_name="X")

    def _new_rows(self, X: Any) -> Any:
        """scikit-learn checks the names of columns, and then goes by their positions."""
        validation.check_is_fitted(self)
        X = validation.validate_data(self, self._table(X), reset=False, skip_check_array=True)
        if (frame := as_frame(X)) is None:
            return X
        return frame.rename(dict(zip(frame.columns, self.model_.predictors, strict=True)))


EstimatorT = TypeVar("EstimatorT", bound=_Estimator)


class _Weighted(_Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if sample_weight is not None:
            sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            if sample_weight.ndim != 1:
                raise ValueError("sample_weight must have one number for each row")
        return self._fit(X, y, weights=sample_weight)


class _Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        return np.asarray(self.model_.predict(rows, n_jobs=self.n_jobs))

    def _note_response(self, y: NDArray[Any]) -> dict[str, str]:
        return {"task": "regression"}


class _Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    classes_: NDArray[Any]

    def predict(self, X: Any) -> NDArray[Any]:
        rows = self._new_rows(X)
        return np.asarray(self.model_.predict(rows, n_jobs=self.n_jobs), self.classes_.dtype)

    def predict_proba(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        probabilities = self.model_.predict_proba(rows, n_jobs=self.n_jobs)
        # The model lacks a class whose rows all have weight zero.
        by_label = dict(zip(self.model_.classes.tolist(), probabilities.T, strict=True))
        absent = np.zeros(len(probabilities))
        return np.column_stack([by_label.get(label, absent) for label in self.classes_.tolist()])

    def _note_response(self, y: NDArray[Any]) -> dict[str, str]:
        multiclass.check_classification_targets(y)
        self.classes_ = np.unique(y)
        return {"task": "classification"}


def _seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def _wraps(
    learner: Callable[..., Model], settings: type[Settings], **defaults: Any
) -> Callable[[type[EstimatorT]], type[EstimatorT]]:
    """Gives an estimator a parameter for each of the learner's settings that suits its task."""

    def decorate(estimator: type[EstimatorT]) -> type[EstimatorT]:
        task = "classification" if issubclass(estimator, _Classifier) else "regression"
        parameters: dict[str, tuple[Any, Any]] = {
            each.name: (each.type, defaults.get(each.name, each.default))
            for each in settings.saved_fields()
            if each.metadata["only_for"] in (None, task)
        }
        if parameters.pop("seed", None):
            parameters["random_state"] = Any, None
        parameters["n_jobs"] = int | None, None
        estimator.__annotations__ = {name: kind for name, (kind, _) in parameters.items()}
        members = {name: default for name, (_, default) in parameters.items()}
        for name, value in (members | {"_learner": staticmethod(learner)}).items():
            setattr(estimator, name, value)
        return dataclass(kw_only=True, repr=False, eq=False)(estimator)

    return decorate


# scikit-learn's own limits, under which alone a weight of 2 means the same as a repeated row.
_ROW_LIMITS = {"min_samples_split": 2, "min_samples_leaf": 1}


@_wraps(cart, CartSettings, **_ROW_LIMITS)
class TreeClassifier(_Classifier, _Weighted):
    """`treewright.cart` for classes, with scikit-learn's default limits on a node's rows."""


@_wraps(cart, CartSettings, **_ROW_LIMITS)
class TreeRegressor(_Regressor, _Weighted):
    """`treewright.cart` for numbers, with scikit-learn's default limits on a node's rows."""


@_wraps(c45, C45Settings)
class C45Classifier(_Classifier):
    """`treewright.c45`. It takes no `sample_weight`: C4.5 does not count a weight as repeats."""


@_wraps(forest, ForestSettings)
class ForestClassifier(_Classifier, _Weighted):
    """`treewright.forest` for classes."""


@_wraps(forest, ForestSettings)
class ForestRegressor(_Regressor, _Weighted):
    """`treewright.forest` for numbers."""


@_wraps(boost, BoostSettings)
class BoostingClassifier(_Classifier, _Weighted):
    """`treewright.boost` for classes."""


@_wraps(boost, BoostSettings)
class BoostingRegressor(_Regressor, _Weighted):
    """`treewright.boost` for numbers."""


@_wraps(bart, BartSettings)
class BartClassifier(_Classifier):
    """`treewright.bart` for two classes."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _note_response(self, y: NDArray[Any]) -> dict[str, str]:
        keywords = super()._note_response(y)
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported, but y has {len(self.classes_)} classes;"
                " use ForestClassifier or BoostingClassifier"
            )
        return keywords


@_wraps(bart, BartSettings)
class BartRegressor(_Regressor):
    """`treewright.bart` for numbers."""
