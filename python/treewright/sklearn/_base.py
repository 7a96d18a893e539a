"""What the estimators share: fitting, predicting and being stored."""

import io
import numbers
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from treewright._data.positive import called_at, require_two_classes
from treewright._data.reading import Source
from treewright._data.response import ResponseKind, Task
from treewright._data.values import Floats
from treewright._evaluation.trial import try_tree
from treewright._fitted.record import record_of
from treewright._models.base import Model, load
from treewright.sklearn import _responses
from treewright.sklearn._tables import later_table, training_table


class Estimator(BaseEstimator):  # type: ignore[misc]
    _learner: Callable[..., Model]
    _task: Task
    model_: Any

    def fit(self, X: Any, y: Any) -> Self:
        return self._fit(X, y)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of `model_.importance()`."""
        check_is_fitted(self)
        by_name = self.model_.importance()
        scores = np.array([by_name.get(name, 0.0) for name in self._columns()])
        return np.asarray(scores / (scores.sum() or 1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """The model goes as its saved file, which skops can store and need not trust."""
        state = dict(super().__getstate__())
        if "model_" in state:
            self.model_.save(file := io.BytesIO())
            state["model_"] = file.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of format 1 hold the model itself.
        if isinstance(state.get("model_"), bytes):
            state = state | {"model_": load(io.BytesIO(state["model_"]))}
        super().__setstate__(state)

    def _fit(
        self,
        X: Any,
        y: Any,
        weights: Any = None,
        exposure: Any = None,
        held_out: tuple[Any, Any, Any, Any] | None = None,
        **design: Any,
    ) -> Self:
        keywords = self._keywords() | design
        class_weight = keywords.pop("class_weight", None)
        with _undone_on_failure(self):
            X = training_table(self, X)
            if y is None:
                raise ValueError(
                    f"{type(self).__name__} requires y to be passed, but the target y is None"
                )
            y = self._response(y)
            weights = _responses.row_weights(weights, "sample_weight", len(y))
            by_level = None
            if class_weight is not None:
                by_level = _responses.weights_by_level(class_weight, y, weights)
                weights = _responses.reweighted(weights, y, by_level)
            if weights is not None:
                keywords["weights"] = weights
            if exposure is not None:
                keywords["exposure"] = self._exposure(exposure, "exposure", len(y))
            if held_out is not None:
                keywords["validation"] = self._validation(Source(X).names, *held_out, by_level)
            self.model_ = self._learner(X, y, **keywords)
            self._finish(y)
        return self

    def _finish(self, y: Any) -> None:
        """Sets any further attributes of a fitted estimator."""

    def _keywords(self) -> dict[str, Any]:
        keywords: dict[str, Any] = self.get_params(deep=False)
        if "random_state" in keywords:
            # Boosting without n_trees is repeatable with no seed.
            seed = _seed(keywords.pop("random_state"), keywords["n_trees"] is None)
            keywords |= {"seed": seed, "progress": False}
        return keywords | {"task": self._task, "n_jobs": self.n_jobs}

    def _response(self, y: Any) -> Any:
        """Checks `y`, and gives it as the learner is to have it."""
        return self._checked(y, "y")

    def _checked(self, y: Any, name: str) -> NDArray[Any]:
        return _responses.response_array(y, name)

    def _exposure(self, exposure: Any, name: str, n_rows: int) -> Floats | str | None:
        if not isinstance(exposure, str):
            return _responses.row_weights(exposure, name, n_rows)
        if exposure not in getattr(self, "feature_names_in_", ()):
            raise ValueError(f"{name}={exposure!r} names no column of X")
        return exposure

    def _validation(
        self,
        names: list[str],
        X: Any,
        y: Any,
        weights: Any,
        exposure: Any,
        by_level: dict[Any, float] | None,
    ) -> tuple[Any, ...]:
        X, y = later_table(self, X, names), self._checked(y, "y_val")
        weights = _responses.row_weights(weights, "sample_weight_val", len(y))
        if by_level is not None:
            weights = _responses.reweighted(weights, y, by_level)
        return X, y, weights, self._exposure(exposure, "exposure_val", len(y))

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return later_table(self, X, self._columns())

    def _columns(self) -> list[str]:
        """The model's names for the columns of X, among which may be the exposure or the groups."""
        schema = record_of(self.model_).schema
        if schema.exposure_column is None and schema.groups_column is None:
            return list(self.model_.predictors)
        return list(self.feature_names_in_)


class TakesWeights(Estimator):
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)


class TakesGroups(Estimator):
    """Its `fit` takes `groups`, and under metadata routing gets those of a search unasked."""

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        return self._fit(X, y, sample_weight, groups=groups)


class Validated(TakesGroups):
    validation: Any

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """`X_val` and `y_val` are validation rows, used in place of the share `validation`."""
        return self._fit_validated(
            X,
            y,
            sample_weight,
            None,
            (X_val, y_val, sample_weight_val, None),
            groups=groups,
            time=time,
        )

    def _fit_validated(
        self,
        X: Any,
        y: Any,
        weights: Any,
        exposure: Any,
        held_out: tuple[Any, Any, Any, Any],
        **design: Any,
    ) -> Self:
        X_val, y_val, weights_val, exposure_val = held_out
        if not isinstance(self.validation, numbers.Real | None):
            raise ValueError(
                "validation must be a share of the rows, such as 0.2, since rows given to the"
                " constructor would skip a pipeline's earlier steps; pass those as"
                " fit(X, y, X_val=..., y_val=...)"
            )
        if all(part is None for part in held_out):
            return self._fit(X, y, weights, exposure, **design)
        if X_val is None or y_val is None:
            raise ValueError("validation rows need both X_val and y_val")
        if weights is not None and weights_val is None:
            raise ValueError(
                "the training rows have weights, so the validation rows need them too; pass"
                " sample_weight_val"
            )
        if not isinstance(exposure, str | None) and exposure_val is None:
            raise ValueError("the validation rows need their exposure too; pass exposure_val")
        return self._fit(X, y, weights, exposure, held_out, **design)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    _task = "regression"

    def predict(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        return np.asarray(self.model_.predict(rows, n_jobs=self.n_jobs))


class RateRegressor(Regressor):
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> Self:
        """`exposure` is an array or names a column of X. `predict` then gives a rate over it."""
        return self._fit(X, y, sample_weight, exposure)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """R-squared. With an exposure it is that of the rates, each weighted by its exposure."""
        rows, schema = self._new_rows(X), record_of(self.model_).schema
        if schema.kind is not ResponseKind.RATES and exposure is None:
            return float(super().score(X, y, sample_weight))
        if exposure is None and schema.exposure_column is None:
            raise ValueError(
                "the model answers with rates, so score needs exposure too. In a search, route it"
                " with set_score_request, or keep it in X and pass its name to fit"
            )
        truth = self._checked(y, "y")
        exposure = self._exposure(exposure, "exposure", len(truth))
        r2 = try_tree(self.model_, rows, truth, sample_weight, exposure=exposure).r2
        assert r2 is not None
        return r2


class GroupedRateRegressor(RateRegressor, TakesGroups):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None, groups: Any = None
    ) -> Self:
        """`exposure` is an array or names a column of X. `predict` then gives a rate over it."""
        return self._fit(X, y, sample_weight, exposure, groups=groups)


class WithIntervals(Estimator):
    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Rows × 2: the central interval that holds a response with the chance `level`."""
        rows = self._new_rows(X)
        return np.asarray(self.model_.predict_interval(rows, level, n_jobs=self.n_jobs))


class ValidatedRateRegressor(RateRegressor, Validated):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        exposure: Any = None,
        groups: Any = None,
        time: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
        exposure_val: Any = None,
    ) -> Self:
        """`exposure` is an array or names a column of X. `predict` then gives a rate over it.

        `X_val` and `y_val` are validation rows, used in place of the share `validation`.
        """
        held_out = X_val, y_val, sample_weight_val, exposure_val
        return self._fit_validated(
            X, y, sample_weight, exposure, held_out, groups=groups, time=time
        )


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    _task = "classification"
    classes_: NDArray[Any]

    def predict(self, X: Any, *, threshold: float | None = None) -> NDArray[Any]:
        """With `threshold`, the answer is `positive` wherever its probability reaches that."""
        rows, fitted = self._new_rows(X), record_of(self.model_)
        if threshold is None:
            codes = fitted.engine.predict(fitted.code(rows), fitted.threads(self.n_jobs))
        else:
            require_two_classes(fitted.schema, "threshold")
            chances = self.model_.predict_proba(rows, n_jobs=self.n_jobs)[:, fitted.positive]
            codes = called_at(threshold, chances, fitted.positive)
        # A loss matrix can favour a declared class that no row has.
        own = dict(zip(_responses.levels_of(self.classes_), self.classes_, strict=True))
        labels = (own.get(level, level) for level in fitted.schema.response.levels)
        return np.asarray(np.array(list(labels), self.classes_.dtype).take(codes.astype(np.intp)))

    def predict_proba(self, X: Any) -> Floats:
        rows = self._new_rows(X)
        probabilities = self.model_.predict_proba(rows, n_jobs=self.n_jobs)
        # The model lacks a class whose rows all have weight zero.
        by_level = dict(zip(self.model_.classes.tolist(), probabilities.T, strict=True))
        absent = np.zeros(len(probabilities))
        levels = _responses.levels_of(self.classes_)
        return np.column_stack([by_level.get(level, absent) for level in levels])

    def _response(self, y: Any) -> Any:
        values = super()._response(y)
        self.classes_ = _responses.classes_in(values)
        return values


@contextmanager
def _undone_on_failure(estimator: Estimator) -> Iterator[None]:
    """Or an old model would answer under new classes and columns."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def _seed(random_state: Any, tunes_itself: bool) -> int | None:
    if random_state is None and tunes_itself:
        return None
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
