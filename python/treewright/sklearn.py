"""scikit-learn estimators. Each takes its learner's keywords, and keeps its model as `model_`.

Data frames go to the learner as they are, with their text columns and missing values.
"""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

import treewright as tw
from treewright import _checks
from treewright._data.reading import as_frame
from treewright._data.values import Floats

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
    _learner: ClassVar[Callable[..., Any]]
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
        self.model_ = type(self)._learner(X, y, **keywords)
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
        shares = self.model_.predict_proba(rows, n_jobs=self.n_jobs)
        # The model lacks a class whose rows all have weight zero.
        by_label = dict(zip(self.model_.classes.tolist(), shares.T, strict=True))
        absent = np.zeros(len(shares))
        return np.column_stack([by_label.get(label, absent) for label in self.classes_.tolist()])

    def _note_response(self, y: NDArray[Any]) -> dict[str, str]:
        multiclass.check_classification_targets(y)
        self.classes_ = np.unique(y)
        return {"task": "classification"}


def _seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


@dataclass(kw_only=True, repr=False, eq=False)
class _Cart(_Weighted):
    _learner = tw.cart

    criterion: str | None = None
    cp: float = 0.01
    # scikit-learn's own limits, under which alone a weight of 2 means the same as a repeated row.
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    max_depth: int | None = 30
    max_leaves: int | None = None
    min_impurity_decrease: float = 0
    n_jobs: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class TreeClassifier(_Classifier, _Cart):
    """`treewright.cart` for classes, with scikit-learn's default limits on a node's rows."""

    priors: Any = None
    loss: Any = None


class TreeRegressor(_Regressor, _Cart):
    """`treewright.cart` for numbers, with scikit-learn's default limits on a node's rows."""


@dataclass(kw_only=True, repr=False, eq=False)
class C45Classifier(_Classifier):
    """`treewright.c45`. It takes no `sample_weight`: C4.5 does not count a weight as repeats."""

    _learner = tw.c45

    confidence: float = 0.25
    min_samples_leaf: int = 2
    prune: bool = True
    n_jobs: int | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class _Forest(_Weighted):
    _learner = tw.forest

    n_trees: int = 500
    max_features: int | None = None
    min_samples_leaf: int = 1
    max_depth: int | None = None
    criterion: str | None = None
    sample_fraction: float = 1.0
    replace: bool = True
    random_state: Any = None
    n_jobs: int | None = None


class ForestClassifier(_Classifier, _Forest):
    """`treewright.forest` for classes."""


class ForestRegressor(_Regressor, _Forest):
    """`treewright.forest` for numbers."""


@dataclass(kw_only=True, repr=False, eq=False)
class _Boosting(_Weighted):
    _learner = tw.boost

    n_trees: int = 100
    learning_rate: float = 0.1
    max_leaves: int | None = 31
    max_depth: int | None = None
    min_samples_leaf: int = 20
    l2: float = 0
    subsample: float = 1.0
    max_bins: int = 255
    loss: str | None = None
    monotone: Mapping[str, int] | None = None
    validation: float | None = None
    patience: int | None = None
    random_state: Any = None
    n_jobs: int | None = None


class BoostingClassifier(_Classifier, _Boosting):
    """`treewright.boost` for classes."""


@dataclass(kw_only=True, repr=False, eq=False)
class BoostingRegressor(_Regressor, _Boosting):
    """`treewright.boost` for numbers."""

    quantile: float = 0.5


@dataclass(kw_only=True, repr=False, eq=False)
class _Bart(_Estimator):
    _learner = tw.bart

    n_trees: int = 200
    n_draws: int = 1000
    burn_in: int = 100
    n_chains: int = 2
    thin: int = 1
    base: float = 0.95
    power: float = 2.0
    k: float = 2.0
    max_bins: int = 255
    random_state: Any = None
    n_jobs: int | None = None


class BartClassifier(_Classifier, _Bart):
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


@dataclass(kw_only=True, repr=False, eq=False)
class BartRegressor(_Regressor, _Bart):
    """`treewright.bart` for numbers."""

    sigma_df: float = 3.0
    sigma_quantile: float = 0.9
    sigma_guess: float | None = None
