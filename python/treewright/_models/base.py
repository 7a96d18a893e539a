"""What every fitted model can do."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core, _storage
from treewright._data.schema import Schema
from treewright._data.training import Prepared, Task
from treewright._data.values import Floats
from treewright._export.onnx.inputs import feed
from treewright._text.report import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from onnx import ModelProto

    from treewright._explanation import Explanation
    from treewright._plots import Plots

# What turns the sum of a model's trees into its answers.
Link = Literal["identity", "log", "logit", "softmax", "probit"]
# What reading a header of the wrong shape can raise.
_FAULTS = (KeyError, OverflowError, TypeError, ValueError)


EngineT = TypeVar("EngineT", bound=_core.Engine)


@dataclass(frozen=True)
class Fit:
    """How a model came about. The settings are JSON values, and are saved with it."""

    learner: str
    settings: dict[str, Any]
    n_rows: int
    n_dropped: int
    # What the report needs and the engine does not hold; also JSON values.
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, learner: str, settings: dict[str, Any], prepared: Prepared) -> "Fit":
        return cls(learner, settings, prepared.training.table.n_rows, prepared.n_dropped)


class Model(ABC, Generic[EngineT]):
    """A fitted model. It never changes, so threads may share it."""

    # The class in `_core` whose `from_bytes(payload, schema)` undoes `to_bytes`.
    _engine_type: ClassVar[Any]

    def __init__(self, engine: EngineT, schema: Schema, fit: Fit, n_jobs: int | None) -> None:
        self._engine = engine
        self._schema = schema
        self._fit = fit
        self._n_jobs = n_jobs

    @property
    def predictors(self) -> list[str]:
        return list(self._schema.names)

    @property
    def response(self) -> str:
        return self._schema.response.name

    @property
    def task(self) -> Task:
        return "classification" if self._schema.n_classes else "regression"

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; `None` for regression."""
        return self._schema.classes if self._schema.n_classes else None

    @property
    def n_rows(self) -> int:
        """The rows that the fit used."""
        return self._fit.n_rows

    @property
    def n_dropped(self) -> int:
        """The rows that the fit left out because of missing values."""
        return self._fit.n_dropped

    @property
    def settings(self) -> Mapping[str, Any]:
        """The learner's keywords, with defaults filled in."""
        return MappingProxyType(self._fit.settings)

    @property
    def seed(self) -> int | None:
        """The seed that the fit was given or drew; `None` if its learner draws nothing."""
        return self._fit.settings.get("seed")

    def predict(self, data: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """A value or a label for each row of a table. Columns are found by name."""
        return self._answers(self._engine.predict(self._schema.code(data), self._threads(n_jobs)))

    def predict_proba(self, data: Any, *, n_jobs: int | None = None) -> Floats:
        """The probability of each entry of `classes`, for each row."""
        self._require_task("classification", "predict_proba")
        return self._engine.predict_proba(self._schema.code(data), self._threads(n_jobs))

    def predict_one(self, row: Any) -> Any:
        """The answer for a mapping from names to values, or for values in predictor order."""
        schema = self._schema
        answer = self._engine.predict_one(schema.row_reader, row)
        labels = schema.response.levels
        return labels[int(answer)] if labels else answer

    @abstractmethod
    def summary(self) -> Report:
        """The figures of the fit; printing them gives the report."""

    @abstractmethod
    def importance(self) -> dict[str, float]:
        """A score for each predictor, largest first."""

    def explain(self, data: Any, *, n_jobs: int | None = None) -> "Explanation":
        """Exact tree SHAP values: each predictor's share of each row's answer."""
        from treewright._explanation import explain

        return explain(self, data, self._threads(n_jobs))

    def to_onnx(self) -> "ModelProto":
        """An ONNX model that gives the same answers. `onnx_inputs` feeds it a table."""
        _checks.extra("onnx", "onnx")
        from treewright._export.onnx.model import to_onnx

        return to_onnx(self)

    def onnx_inputs(self, data: Any) -> dict[str, NDArray[Any]]:
        """A table as the arrays that the model from `to_onnx` reads, by input name."""
        return feed(self._schema, data)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The course of the fit: error by number of trees, or BART's trace."""
        return plots().fit_course(self, ax=ax)

    def plot_importance(self, *, ax: "Axes | None" = None, top: int = 20, **kind: Any) -> "Axes":
        """Bars for the `top` predictors. Other keywords go to `importance`."""
        return plots().importance(self, ax=ax, top=top, **kind)

    def plot_dependence(self, data: Any, name: str, *, ax: "Axes | None" = None) -> "Axes":
        """The mean answer over `data` as one predictor is set to each of its values."""
        return plots().dependence(self, data, name, ax=ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model for `treewright.load`. A save that fails leaves the old file whole."""
        _storage.write_atomically(Path(path), self._to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return from_bytes, (self._to_bytes(),)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def _link(self) -> Link:
        return "identity"

    def _threads(self, n_jobs: int | None) -> int:
        return _checks.threads(self._n_jobs if n_jobs is None else n_jobs)

    def _answers(self, predictions: Floats) -> NDArray[Any]:
        if self._schema.n_classes:
            return np.asarray(self._schema.classes.take(predictions.astype(np.intp)))
        return predictions

    def _ranked(self, scores: Iterable[float]) -> dict[str, float]:
        pairs = zip(self._schema.names, map(float, scores), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    def _require_task(self, task: Task, member: str) -> None:
        if self.task != task:
            raise ValueError(
                f"{member} is for {task}, but {self.response!r} was fitted by {self.task};"
                f" fit with task={task!r}"
            )

    def _check_settings(self) -> None:
        """Raises if a loaded model's settings lack something that its methods read."""

    def _saved_fit(self) -> Fit:
        return self._fit

    def _to_bytes(self) -> bytes:
        header = {
            "family": type(self).__name__,
            "schema": asdict(self._schema),
            "fit": asdict(self._saved_fit()),
        }
        return _storage.pack(header, self._engine.to_bytes())


def plots() -> "Plots":
    _checks.extra("matplotlib", "plot")
    from treewright._plots import Plots

    return Plots()


def load(path: str | os.PathLike[str]) -> Any:
    """Opens a model that `save` wrote. The file holds no code, and all of it is checked."""
    return from_bytes(Path(path).read_bytes())


def from_bytes(saved: bytes) -> Any:
    """Pickles refer to this function by its path, which therefore cannot change."""
    header, payload = _storage.unpack(saved)
    families: dict[str, Any] = {family.__name__: family for family in Model.__subclasses__()}
    try:
        family = families[header["family"]]
        schema = Schema.restore(**header["schema"])
        fit = Fit(**header["fit"])
        _checks.whole("n_rows", fit.n_rows, 1, 2**63)
        _checks.whole("n_dropped", fit.n_dropped, 0, 2**63)
        if [type(fit.learner), type(fit.settings), type(fit.facts)] != [str, dict, dict]:
            raise TypeError("the fit is not described properly")
    except _FAULTS as error:
        raise _storage.damaged(f"its header is not valid ({error})") from None
    model = family(family._engine_type.from_bytes(payload, schema), schema, fit, None)
    try:
        model._check_settings()
    except _FAULTS as error:
        raise _storage.damaged(f"its settings are not valid ({error})") from None
    return model
