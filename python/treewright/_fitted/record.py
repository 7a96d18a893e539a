"""The record of a fit, which text, plots, exports and evaluation read."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self

import numpy as np
from numpy.typing import NDArray

from treewright import _checks, _core
from treewright._cached import cached_property
from treewright._data.positive import called_at, position_of, require_two_classes, sign_of
from treewright._data.response import ResponseKind, Task
from treewright._data.schema import Coded, Schema
from treewright._data.values import Floats, Level
from treewright._data.variable import Variable
from treewright._settings.base import Settings
from treewright._settings.link import Link

# The defaults let `Fitted` and `Model` stand bare. Before Python 3.13, only checkers know of them.
if TYPE_CHECKING:
    from typing_extensions import TypeVar

    EngineT = TypeVar("EngineT", bound=_core.Engine, default=_core.Engine, covariant=True)
    SettingsT = TypeVar("SettingsT", bound=Settings, default=Settings, covariant=True)
    FittedT = TypeVar("FittedT", bound="Fitted", default="Fitted", covariant=True)
else:
    from typing import TypeVar

    EngineT, SettingsT, FittedT = TypeVar("EngineT"), TypeVar("SettingsT"), TypeVar("FittedT")

_BLOCK_ROWS = 2**15
_MIN_IMPORTANT_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class Fitted(ABC, Generic[EngineT, SettingsT]):
    """A family adds what its engine does not hold as keyword-only fields, which are saved."""

    # The name under which it is saved.
    family: ClassVar[str]
    # The class in `_core` whose `load` undoes `engine.save`.
    engine_type: ClassVar[Any]
    # What `importance` measures, in words.
    importance_measure: ClassVar[str] = "fall in impurity"

    engine: EngineT
    schema: Schema
    settings: SettingsT
    n_rows: int
    n_dropped: int
    # For prediction. It is not saved.
    n_jobs: int | None = None

    @property
    def response(self) -> str:
        return self.schema.response.name

    @cached_property
    def task(self) -> Task:
        return self.schema.kind.task

    @property
    def link(self) -> Link:
        return self.engine.link

    @property
    def positive(self) -> int:
        """Of two classes, the position of the positive one."""
        return position_of(self.settings.positive, self.schema)

    @property
    def positive_label(self) -> Level | None:
        return self.schema.response.levels[self.positive] if self.schema.n_classes == 2 else None

    @property
    def score_sign(self) -> int:
        """What the engine's scores are multiplied by, to be those that the user sees."""
        has_one_score = self.link in ("logit", "probit")
        return sign_of(self.settings.positive, self.schema) if has_one_score else 1

    @property
    def size(self) -> int:
        """The leaves, summed over the trees."""
        return sum(self.engine.term(index)[0].n_leaves for index in range(self.engine.n_terms))

    @abstractmethod
    def importance(self) -> dict[str, float]:
        """A score for each predictor, largest first."""

    @abstractmethod
    def check_loaded(self) -> None:
        """Raises if the settings or fields from a file do not suit the engine."""

    def for_saving(self) -> Self:
        return self

    def keywords(self) -> dict[str, Any]:
        """What repeats the fit, given the same formula and data."""
        keywords, response = self.settings.saved(), self.schema.response
        are_numbers = {type(level) for level in response.levels} <= {int, float}
        if response.levels and are_numbers and response.transform is None:
            keywords["task"] = self.task
        for name in ("weights", "exposure", "groups", "time"):
            if (column := getattr(self.schema, f"{name}_column")) is not None:
                keywords[name] = column
        return keywords

    def threads(self, n_jobs: int | None = None) -> int:
        return _checks.threads(self.n_jobs if n_jobs is None else n_jobs)

    def code(self, data: Any) -> Coded:
        """Rows to predict, with a warning if a predictor that matters seems to be recoded."""
        return self.schema.code(data, self._warn_if_important)

    def _warn_if_important(self, variable: Variable, example: Level) -> None:
        scores = self.importance()
        if scores[variable.name] > _MIN_IMPORTANT_FRACTION * sum(scores.values()):
            _checks.warn(
                f"column {variable.column!r} holds only levels never seen, such as {example!r},"
                f" where the model knows levels such as {variable.levels[0]!r}; if the column has"
                " been recoded, restore its labels"
            )

    def predict_one(self, row: Any) -> Any:
        schema = self.schema
        answer = self.engine.predict_one(schema.row_reader, row)
        labels = schema.response.levels
        return labels[int(answer)] if labels else answer

    def stages(
        self, table: Coded, threads: int, output: Literal["answer", "proba"] = "answer"
    ) -> Iterator[Floats]:
        """The engine's answers or probabilities with one tree or round, with two, and so on."""
        n_stages, width = self.engine.stage_shape
        sums = np.zeros((table.n_rows, width))
        for stage in range(n_stages):
            found = self.engine.add_stage(table, stage, sums, output, threads)
            yield found[:, 0] if output == "answer" else found

    def predict_survival(self, table: Coded, times: Floats, threads: int) -> Floats:
        """Rows × times: the chance of lasting past each time."""
        raise ValueError(f"this {self.family} holds no survival curves")

    def answers(self, predictions: Floats) -> NDArray[Any]:
        """The engine's predictions as the user's values or labels."""
        return _labels(self.schema.classes, predictions) if self.schema.n_classes else predictions

    def answers_at(self, threshold: float, probabilities: Callable[[], Floats]) -> NDArray[Any]:
        """The positive class wherever its probability reaches the threshold."""
        require_two_classes(self.schema, "threshold")
        return self.answers(called_at(threshold, probabilities()[:, self.positive], self.positive))

    def ranked(self, scores: Iterable[float]) -> dict[str, float]:
        pairs = zip(self.schema.names, map(float, scores), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    def require_spread(self, member: str) -> None:
        """Refuses a response whose rows have no quantiles of their own."""
        self.require_task("regression", member)
        if self.schema.kind is ResponseKind.RATES:
            raise ValueError(
                f"{member} is for a fit without an exposure, as a count's spread depends on its own"
                " exposure; fit with the exposure as a predictor"
            )

    def predict_quantiles(
        self, data: Any, levels: list[float], n_jobs: int | None, member: str
    ) -> Floats:
        """Rows × levels. `member` is the public method, for the errors."""
        raise ValueError(f"{member} is for forests and boosting, not for a {self.family}")

    def require_task(self, task: Task, member: str) -> None:
        if self.task != task:
            keyword = "'Surv(time, event) ~ .'" if task == "survival" else f"task={task!r}"
            remedy = "see predict_survival" if self.task == "survival" else f"fit with {keyword}"
            raise ValueError(
                f"{member} is for {task}, but {self.response!r} was fitted by {self.task}; {remedy}"
            )


def _labels(classes: NDArray[Any], indexes: Floats) -> NDArray[Any]:
    """The label at each index. It goes in blocks, so that the indexes are never all held twice."""
    if len(indexes) <= _BLOCK_ROWS:
        return np.asarray(classes.take(indexes.astype(np.intp)))
    labels = np.empty(indexes.shape, classes.dtype)
    for start in range(0, len(indexes), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        labels[rows] = _labels(classes, indexes[rows])
    return labels


class Facade(Generic[FittedT]):
    """A public model, as the layers below `_models` know it: something that holds a record."""

    def __init__(self, fitted: FittedT) -> None:
        self._fitted = fitted

    def __fitted__(self) -> FittedT:
        """For `record_of`. A plain name would become part of every model's public interface."""
        return self._fitted


def record_of(model: Facade[FittedT]) -> FittedT:
    return model.__fitted__()
