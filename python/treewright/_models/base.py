"""What every fitted model can do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

from numpy.typing import NDArray

from treewright import _checks
from treewright._data.response import Task
from treewright._data.values import Floats, Level
from treewright._evaluation.measure import MetricLike
from treewright._evaluation.permutation import permutation_importance
from treewright._explanation import Explanation, explain
from treewright._export.onnx.inputs import feed
from treewright._export.sql import probabilities_to_sql, to_sql
from treewright._fitted.record import Facade, Fitted, FittedT
from treewright._results.dependence import Dependence, dependence
from treewright._saving import files, records
from treewright._settings.base import Seeded
from treewright._statistics.survival import read_times
from treewright._text.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto


_FAMILIES: dict[type[Fitted], type["Model"]] = {}


class Model(Facade[FittedT], ABC):
    """A fitted model. It never changes, so threads may share it."""

    def __init_subclass__(cls, record: type[Fitted] | None = None, **keywords: Any) -> None:
        """A family names its record. A user's subclass names none, and loads as its family."""
        super().__init_subclass__(**keywords)
        if record is not None:
            _FAMILIES[record] = cls

    @property
    def predictors(self) -> list[str]:
        return list(self._fitted.schema.names)

    @property
    def response(self) -> str:
        return self._fitted.schema.response.name

    @property
    def task(self) -> Task:
        return self._fitted.task

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; `None` for regression."""
        return self._fitted.schema.classes if self._fitted.schema.n_classes else None

    @property
    def positive(self) -> Level | None:
        """Of two classes, the event: the second, unless the fit was given `positive`."""
        return self._fitted.positive_label

    @property
    def n_rows(self) -> int:
        """The rows that the fit used."""
        return self._fitted.n_rows

    @property
    def n_dropped(self) -> int:
        """The rows that the fit left out because of missing values, or codes for them."""
        return self._fitted.n_dropped

    @property
    def settings(self) -> dict[str, Any]:
        """A copy of the learner's keywords, with defaults filled in, that repeats the fit."""
        return self._fitted.keywords()

    @property
    def seed(self) -> int | None:
        """The seed that the fit was given or drew; `None` if its learner draws nothing."""
        settings = self._fitted.settings
        return settings.seed if isinstance(settings, Seeded) else None

    def predict(
        self, data: Any, *, threshold: float | None = None, n_jobs: int | None = None
    ) -> NDArray[Any]:
        """A value or a label for each row of a table. Columns are found by name.

        With `threshold`, the answer is the `positive` class wherever its probability reaches that.
        """
        if threshold is not None:
            chances = partial(self.predict_proba, data, n_jobs=n_jobs)
            return self._fitted.answers_at(threshold, chances)
        return self._fitted.answers(
            self._fitted.engine.predict(self._fitted.code(data), self._fitted.threads(n_jobs))
        )

    def predict_proba(self, data: Any, *, n_jobs: int | None = None) -> Floats:
        """The probability of each entry of `classes`, for each row."""
        self._fitted.require_task("classification", "predict_proba")
        return self._fitted.engine.predict_proba(
            self._fitted.code(data), self._fitted.threads(n_jobs)
        )

    def predict_survival(self, data: Any, times: Any, *, n_jobs: int | None = None) -> Floats:
        """Rows × times: the chance of lasting past each time without the event."""
        fitted = self._fitted
        fitted.require_task("survival", "predict_survival")
        table, times = fitted.code(data), read_times(fitted.schema, times)
        _checks.memory(8 * table.n_rows * len(times), "a chance for each row and time")
        return fitted.predict_survival(table, times, fitted.threads(n_jobs))

    def predict_one(self, row: Any, *, threshold: float | None = None) -> Any:
        """The answer for a mapping from names to values, or for values in predictor order."""
        if threshold is not None:
            answers = self._fitted.answers_at(threshold, lambda: self.predict_proba_one(row)[None])
            return answers.tolist()[0]
        return self._fitted.predict_one(row)

    def predict_proba_one(self, row: Any) -> Floats:
        """The probability of each entry of `classes`, for a row as `predict_one` takes it."""
        fitted = self._fitted
        fitted.require_task("classification", "predict_proba_one")
        return fitted.engine.predict_proba_one(fitted.schema.row_reader, row)

    @abstractmethod
    def summary(self) -> Report:
        """The figures of the fit; printing them gives the report."""

    @abstractmethod
    def importance(self) -> dict[str, float]:
        """A score for each predictor, largest first."""

    @abstractmethod
    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """A picture of the tree, or of the course of the fit."""

    def explain(self, data: Any, *, n_jobs: int | None = None) -> Explanation:
        """Exact tree SHAP values: each predictor's contribution to each row's answer."""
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

    def to_onnx(self) -> "ModelProto":
        """An ONNX model that gives the same answers. `onnx_inputs` feeds it a table."""
        _checks.extra("onnx", "onnx")
        from treewright._export.onnx.model import to_onnx

        return to_onnx(self._fitted)

    def onnx_inputs(self, data: Any) -> dict[str, NDArray[Any]]:
        """A table as the arrays that the model from `to_onnx` reads, by input name."""
        return feed(self._fitted.schema, data)

    @overload
    def to_sql(self, *, dialect: str = ..., output: Literal["prediction"] = ...) -> str: ...
    @overload
    def to_sql(self, *, dialect: str = ..., output: Literal["probability"]) -> dict[Any, str]: ...
    def to_sql(
        self, *, dialect: str = "duckdb", output: str = "prediction"
    ) -> str | dict[Any, str]:
        """A SQL expression that gives `predict`'s answer for a row of a table.

        Args:
            dialect: "duckdb", "sqlite" or "postgres".
            output: "probability" gives a mapping from each class to an expression instead.
        """
        if _checks.choice("output", output, ("prediction", "probability")) == "prediction":
            return to_sql(self._fitted, dialect)
        return probabilities_to_sql(self._fitted, dialect)

    def save(self, path: files.File) -> None:
        """Writes the model for `treewright.load`, to a path or an open binary file.

        A save that fails leaves the old file whole.
        """
        with files.writing(path) as file:
            records.write(self._fitted, file)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self._to_bytes(),)

    def __getstate__(self) -> dict[str, bytes]:
        """For skops, which calls no function that a file names, and so ignores `__reduce__`."""
        return {"saved": self._to_bytes()}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        fitted: Any = records.from_bytes(state["saved"])
        if not isinstance(self, family := _FAMILIES[type(fitted)]):
            raise ValueError(f"the file holds a {family.__name__}, not a {type(self).__name__}")
        self._fitted = fitted

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _to_bytes(self) -> bytes:
        return records.to_bytes(self._fitted)


def load(path: files.File) -> Model:
    """Opens a model that `save` wrote. The file holds no code, and all of it is checked."""
    return from_bytes(files.read(path))


def from_bytes(saved: bytes) -> Model:
    """Pickles refer to this function by its path, which therefore cannot change."""
    fitted = records.from_bytes(saved)
    return _FAMILIES[type(fitted)](fitted)
