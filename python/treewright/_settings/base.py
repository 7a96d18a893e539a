"""How a keyword is declared. Its check, its saved form and every signature follow from that."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields, replace
from functools import cache, partial
from typing import Any, ClassVar, Self, TypeAlias, TypeVar

from treewright import _checks
from treewright._data.positive import position_of
from treewright._data.response import ResponseKind, Task
from treewright._data.schema import Schema
from treewright._data.values import as_level

T = TypeVar("T")
# From a keyword's name and the value given, to the value to keep. It must accept its own result.
Check: TypeAlias = Callable[..., Any]
# Those whose settings are `ForAnyResponse`.
USE_ANOTHER_LEARNER = "use cart, forest, bagging or boost"


def setting(
    default: T,
    check: Check | None = None,
    *,
    only_for: Task | None = None,
    in_older_files: Any = MISSING,
    **bounds: Any,
) -> T:
    """A keyword that shapes the model, and is saved with it as a JSON value.

    Args:
        check: Called with the name, the value and `bounds`. What needs the data is in `resolved`.
        only_for: The task whose scikit-learn estimator alone takes the keyword.
        in_older_files: What a file saved before the keyword existed was in effect fitted with.
            Every keyword newer than format 1 needs one.
    """
    metadata = {
        "is_saved": True,
        "check": check and partial(check, **bounds),
        "only_for": only_for,
        "in_older_files": in_older_files,
    }
    return field(default=default, metadata=metadata)


def optional(check: Check) -> Check:
    return lambda name, value, **bounds: None if value is None else check(name, value, **bounds)


def _label(name: str, value: object) -> object:
    return as_level(value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A learner's keywords, checked. A field that is not a `setting` belongs to the call alone."""

    learner: ClassVar[str]
    responses: ClassVar[frozenset[ResponseKind]] = frozenset(ResponseKind) - {ResponseKind.SURVIVAL}

    task: Task | None = None
    # Of two classes, the event; by default the second.
    positive: Any = setting(None, optional(_label), only_for="classification", in_older_files=None)
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        if self.positive is not None and self.task is None:
            object.__setattr__(self, "task", "classification")
        for each in self.saved_fields():
            if check := each.metadata["check"]:
                object.__setattr__(self, each.name, check(each.name, getattr(self, each.name)))

    @classmethod
    @cache
    def saved_fields(cls) -> tuple[Field[Any], ...]:
        return tuple(each for each in fields(cls) if each.metadata.get("is_saved"))

    @classmethod
    def restore(cls, saved: Mapping[str, Any], schema: Schema) -> Self:
        """Undoes `saved`, for a header that may hold anything."""
        older = {each.name: each.metadata["in_older_files"] for each in cls.saved_fields()}
        if unknown := saved.keys() - older.keys():
            raise ValueError(f"{cls.learner} has no keyword {min(unknown)!r}")
        values = older | dict(saved)
        if absent := [name for name, value in values.items() if value is MISSING]:
            raise ValueError(f"{absent[0]!r} is missing")
        return cls(**values).resolved(schema)

    @property
    def threads(self) -> int:
        return _checks.threads(self.n_jobs)

    def check_response(self, schema: Schema) -> None:
        if schema.kind not in self.responses:
            raise ValueError(f"{self.learner} cannot fit survival times; {USE_ANOTHER_LEARNER}")

    def resolved(self, schema: Schema) -> Self:
        """What a model keeps: checked against the data, complete, and with nothing of the call."""
        self.check_response(schema)
        of_call: dict[str, Any] = {
            each.name: each.default for each in fields(self) if not each.metadata
        }
        if self.positive is not None:
            of_call["positive"] = schema.response.levels[position_of(self.positive, schema)]
        return replace(self, **(of_call | self._for_data(schema)))

    def saved(self) -> dict[str, Any]:
        """A fresh copy of the keywords that shape the model."""
        saved = {each.name: copy.deepcopy(getattr(self, each.name)) for each in self.saved_fields()}
        if self.positive is None:
            # Most models have no two classes.
            del saved["positive"]
        return saved

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        """Makes the checks that need the columns, and gives the values that they settle."""
        return {}


@dataclass(frozen=True, kw_only=True)
class Weighted(Settings):
    weights: Any = None


@dataclass(frozen=True, kw_only=True)
class ForAnyResponse(Weighted):
    """For the learners that also take counts over an exposure, and survival times."""

    responses = frozenset(ResponseKind)

    exposure: Any = None


@dataclass(frozen=True, kw_only=True)
class Grouped(Settings):
    """For the learners that hold rows out, in folds or from bags."""

    groups: Any = None


@dataclass(frozen=True, kw_only=True)
class Seeded(Settings):
    """For the learners that draw at random, which are also those that may take long."""

    seed: int | None = setting(None, lambda _, value: _checks.seed(value))
    progress: bool | None = None

    @property
    def drawn_seed(self) -> int:
        assert self.seed is not None
        return self.seed
