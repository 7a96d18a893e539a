"""The keywords of `boost`."""

import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

from treewright._checks import choice, flag, nearest, optional_limit, real, whole
from treewright._data.positive import sign_of
from treewright._data.response import ResponseKind, Task
from treewright._data.schema import Schema
from treewright._settings.base import ForAnyResponse, Grouped, Seeded, optional, setting
from treewright._settings.derive import check_derive, read_recipes
from treewright._settings.features import MaxFeatures, check_max_features, count_features
from treewright._settings.interactions import feature_lists, named_lists, predictor_lists
from treewright._settings.losses import CUSTOM, LOSSES

# From the responses and the scores to each row's gradient and hessian.
LossFunction: TypeAlias = Callable[[Any, Any], tuple[Any, Any]]

# Each round grows a tree for every class, over every row.
MAX_CLASSES = 1000
# With the bin for missing values, a byte's worth.
MAX_BINS = 255
# What a plain fit takes for the keywords that a self-tuned one would choose.
PLAIN: dict[str, Any] = {
    "learning_rate": 0.1,
    "max_leaves": 31,
    "min_samples_leaf": 20,
    "l2": 0.0,
    "subsample": 1.0,
    "max_features": 1.0,
    "random_thresholds": 0.0,
    "path_smoothing": 0.0,
    "shift": 0.0,
}


def _leaf_count(name: str, value: object) -> int | str | None:
    return "auto" if isinstance(value, str) and value == "auto" else optional_limit(name, value, 2)


def _bin_count(name: str, value: object) -> int | str | None:
    if value is None or (isinstance(value, str) and value == "auto"):
        return value
    return whole(name, value, 2, MAX_BINS)


def _name_or_function(name: str, value: object) -> object:
    return value if callable(value) else choice(name, value, LOSSES)


def _bounds(name: str, value: Any) -> list[float]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise TypeError(f"{name} must be a pair, (low, high), not {value!r}")
    return [low := real(name, value[0]), real(name, value[1], above=low)]


def _fraction_or_table(name: str, value: object) -> object:
    return real(name, value, above=0, below=1) if isinstance(value, numbers.Real) else value


@dataclass(frozen=True, kw_only=True)
class BoostSettings(Seeded, Grouped, ForAnyResponse):
    learner = "boost"

    n_trees: int | None = setting(None, optional(whole), least=1)
    learning_rate: float | None = setting(None, optional(real), above=0, most=1)
    max_leaves: int | Literal["auto"] | None = setting("auto", _leaf_count)
    max_depth: int | None = setting(None, optional_limit)
    min_samples_leaf: int | None = setting(None, optional_limit, least=1)
    l2: float | None = setting(None, optional(real), least=0)
    subsample: float | None = setting(None, optional(real), above=0, most=1)
    max_features: MaxFeatures | None = setting(
        None, optional(check_max_features), in_older_files=1.0
    )
    random_thresholds: float | None = setting(
        None, optional(real), least=0, most=1, in_older_files=0.0
    )
    path_smoothing: float | None = setting(None, optional(real), least=0, in_older_files=0.0)
    shared_splits: bool | None = setting(
        None, optional(flag), in_older_files=None, only_for="classification"
    )
    max_bins: int | Literal["auto"] | None = setting("auto", _bin_count)
    loss: str | LossFunction | None = setting(None, optional(_name_or_function))
    quantile: float = setting(0.5, real, above=0, below=1, only_for="regression")
    power: float = setting(1.5, real, above=1, below=2, in_older_files=1.5, only_for="regression")
    delta: float | None = setting(
        None, optional(real), above=0, in_older_files=None, only_for="regression"
    )
    clip: Sequence[float] | None = setting(
        None, optional(_bounds), in_older_files=None, only_for="regression"
    )
    shift: float | None = setting(None, optional(real), in_older_files=0.0, only_for="regression")
    monotone: Mapping[str, int] | None = setting(None)
    interactions: Sequence[Collection[str]] | None = setting(None, in_older_files=None)
    derive: bool | Sequence[Mapping[str, Any]] | None = setting(
        None, check_derive, in_older_files=None
    )
    blend: bool | None = setting(None, optional(flag), in_older_files=None)
    # A model keeps only a fraction, not a table.
    validation: Any = setting(None, _fraction_or_table)
    patience: int | None = setting(None, optional_limit, least=1)
    # A model keeps only a name, not a function.
    metric: str | Callable[..., float] | None = setting(None, in_older_files=None)
    init: Any = None
    time: Any = None

    def __post_init__(self) -> None:
        # What users get with nothing set is the same every time.
        if self.n_trees is None and self.seed is None:
            object.__setattr__(self, "seed", 0)
        super().__post_init__()

    @property
    def left_out(self) -> list[str]:
        """The keywords of `PLAIN` that have no value yet."""
        return [
            name
            for name in PLAIN
            if getattr(self, name) == ("auto" if name == "max_leaves" else None)
        ]

    def filled(self, values: Mapping[str, Any]) -> Self:
        """With `values`, or else a plain fit's, for the keywords that were left out."""
        return replace(self, **{name: values.get(name, PLAIN[name]) for name in self.left_out})

    @property
    def bin_limit(self) -> int | None:
        """For the engine, to which `None` allows a bin for each value that repeats."""
        return None if self.max_bins == "auto" else self.max_bins

    @property
    def loss_name(self) -> str | None:
        return CUSTOM if callable(self.loss) else self.loss

    @property
    def validation_fraction(self) -> float | None:
        return self.validation if isinstance(self.validation, float) else None

    @property
    def implied_task(self) -> Task | None:
        if self.loss_name is None:
            return self.task
        implied = LOSSES[self.loss_name].task
        if self.task not in (None, implied):
            raise ValueError(
                f"loss={self.loss_name!r} is for {implied}, not for task={self.task!r}"
            )
        return implied

    def for_engine(self, schema: Schema) -> dict[str, Any]:
        parameter = LOSSES[str(self.loss)].parameter
        sign, directions = sign_of(self.positive, schema), _directions(schema, self.monotone)
        return self.saved() | {
            "loss": {"name": self.loss, "parameter": (parameter and getattr(self, parameter)) or 0},
            "max_features": count_features(self.max_features or 1.0, len(schema.features)),
            "monotone": [sign * each for each in directions] + [0] * len(schema.derived),
            "ordered_factors": schema.ordered_factors,
            "interactions": feature_lists(schema, self.interactions),
            "shared_splits": bool(self.shared_splits),
        }

    def combinable(self, schema: Schema) -> list[list[int]]:
        """The sets of predictors within which a column may be derived.

        A split on a derived column could go against a monotone constraint on one of its inputs.
        """
        directions, lists = (
            _directions(schema, self.monotone),
            predictor_lists(schema, self.interactions),
        )
        return [[at for at in each if not directions[at]] for each in lists]

    def _for_data(self, schema: Schema) -> dict[str, Any]:
        loss = _loss(schema, self.loss_name)
        directions = zip(schema.names, _directions(schema, self.monotone), strict=True)
        for owner, each in LOSSES.items():
            is_set = each.parameter and getattr(self, each.parameter) != getattr(
                BoostSettings, each.parameter
            )
            if each.parameter and is_set and loss != owner:
                raise ValueError(
                    f"{each.parameter}={getattr(self, each.parameter):g} needs loss={owner!r}"
                )
        if (self.shift or self.clip) and schema.kind.task != "regression":
            raise ValueError(f"{'shift' if self.shift else 'clip'} is for a numeric response")
        if self.shared_splits and schema.n_classes > 2 and any(_directions(schema, self.monotone)):
            raise ValueError(
                "shared_splits cannot keep monotone constraints; leave one of them out"
            )
        if self.max_features is not None:
            count_features(self.max_features, len(schema.names))
        return {
            **({} if self.n_trees is None else {name: PLAIN[name] for name in self.left_out}),
            "metric": self.metric if isinstance(self.metric, str) else None,
            "loss": loss,
            "max_bins": self.bin_limit,
            "monotone": {name: direction for name, direction in directions if direction} or None,
            "interactions": named_lists(schema, self.interactions),
            "validation": self.validation_fraction,
            "derive": self._derive_for(schema),
        }

    def _derive_for(self, schema: Schema) -> Any:
        recipes, is_plain = read_recipes(schema, self.derive), self.n_trees is not None
        if self.init is not None and (recipes or self.derive is True or self.blend):
            raise ValueError(
                "trees that are added to init derive nothing; leave out derive and blend"
            )
        if is_plain and self.derive is True:
            raise ValueError(
                "derive=True needs a self-tuned fit; leave out n_trees, or list recipes"
            )
        if self.blend and not recipes and (is_plain or self.derive not in (None, True)):
            raise ValueError("blend needs derived columns; list them in derive")
        has_own_rows = self.validation is not None and self.validation_fraction is None
        if self.blend and ((self.n_trees == 1 or self.patience) if is_plain else has_own_rows):
            raise ValueError(
                "a blend needs two or more rounds, and cannot stop early on validation rows"
            )
        sets = [set(each) for each in self.combinable(schema)] if recipes else []
        for recipe in recipes:
            if not any(each.issuperset(recipe.inputs) for each in sets):
                raise ValueError(
                    f"derive: {recipe.written(schema)} would break monotone or interactions"
                )
        return (
            [each.written(schema) for each in recipes]
            if isinstance(self.derive, Sequence)
            else self.derive
        )


def _loss(schema: Schema, loss: str | None) -> str:
    name, classes = schema.response.name, schema.n_classes
    if classes == 1:
        raise ValueError(f"the response {name!r} has only one class; boosting needs two or more")
    if classes > MAX_CLASSES:
        raise ValueError(
            f"the response {name!r} has {classes:,} classes, and boosting takes at most"
            f" {MAX_CLASSES:,}; merge some, or use forest"
        )
    if loss == "logistic" and classes != 2:
        raise ValueError(
            f"loss='logistic' needs two classes, but {name!r} has {classes}; use 'multinomial'"
        )
    if loss is not None and (task := LOSSES[loss].task) != schema.kind.task:
        raise ValueError(f"loss={loss!r} is for {task}, which the response {name!r} is not")
    usual = {
        ResponseKind.NUMBER: "squared",
        ResponseKind.CLASSES: "logistic" if classes == 2 else "multinomial",
        ResponseKind.RATES: "poisson",
        ResponseKind.SURVIVAL: "cox",
    }
    return loss or usual[schema.kind]


def _directions(schema: Schema, monotone: Any) -> list[int]:
    if not isinstance(monotone, Mapping | None):
        raise TypeError(f"monotone must map predictors to 1 or -1, not be {monotone!r}")
    positions = {name: position for position, name in enumerate(schema.names)}
    directions = [0] * len(positions)
    for key, direction in (monotone or {}).items():
        if (name := str(key)) not in positions:
            raise ValueError(f"monotone: {name!r} is no predictor{nearest(name, positions)}")
        position = positions[name]
        directions[position] = whole(f"monotone[{name!r}]", direction, -1, 1)
        if direction and schema.levels[position] is not None:
            raise ValueError(
                f"monotone: the levels of {name!r} have no order; make it an ordered categorical"
            )
    return directions
