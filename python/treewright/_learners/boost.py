"""Gradient boosting: its arguments, checked, and the local fit."""

import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from treewright import _checks, _core
from treewright._data.schema import Schema
from treewright._data.training import Task, Training, prepare, prepare_again
from treewright._models.base import Fit
from treewright._models.boosting import Boosting
from treewright._progress import progress_bar

Loss: TypeAlias = Literal["squared", "absolute", "quantile", "poisson", "logistic", "multinomial"]

# Each round grows a tree for every class, over every row.
MOST_CLASSES = 1000
_NODE_BYTES = 150
_SCORE_BYTES = 8


def boost(
    formula: Any,
    data: Any,
    /,
    *,
    n_trees: int = 100,
    learning_rate: float = 0.1,
    max_leaves: int | None = 31,
    max_depth: int | None = None,
    min_samples_leaf: int = 20,
    l2: float = 0,
    subsample: float = 1.0,
    max_bins: int = 255,
    loss: Loss | None = None,
    quantile: float = 0.5,
    monotone: Mapping[str, int] | None = None,
    validation: Any = None,
    patience: int | None = None,
    task: Task | None = None,
    weights: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Boosting:
    """Fits gradient-boosted trees to `(formula, data)` or `(X, y)`.

    Args:
        n_trees: Rounds of boosting. With three or more classes, each adds a tree per class.
        learning_rate: The shrinkage of each tree, at most 1.
        max_leaves: A tree grows by splitting the leaf that gains most, up to this many leaves.
        max_depth: A further limit; 1 gives stumps.
        min_samples_leaf: The fewest rows in a leaf.
        l2: The penalty on the squares of the leaves' values.
        subsample: The share of the rows, drawn afresh, that each round learns from.
        max_bins: The most bins of a numeric predictor, up to 255.
        loss: By default "squared", "logistic" or "multinomial", to suit the response.
        quantile: The quantile that `loss="quantile"` estimates.
        monotone: 1 or -1 for each predictor with which the answer may only rise or only fall.
            A classifier's answer is the probability of its last class.
        validation: A share of the rows to hold out, a table, or an `(X, y)` pair.
        patience: Stop after this many rounds without a better validation loss, and keep the best.
    """
    threads = _checks.threads(n_jobs)
    prepared = prepare(formula, data, task_for(loss, task), weights)
    schema, training = prepared.schema, prepared.training
    plan = make_plan(
        schema,
        training.table.n_rows,
        validation is not None,
        n_trees=n_trees,
        learning_rate=learning_rate,
        max_leaves=max_leaves,
        max_depth=max_depth,
        min_samples_leaf=min_samples_leaf,
        l2=l2,
        subsample=subsample,
        max_bins=max_bins,
        loss=loss,
        quantile=quantile,
        monotone=monotone,
        patience=patience,
        seed=seed,
    )
    _checks.memory(
        training.table.n_rows * schema.n_classes * _SCORE_BYTES, "a score for each row and class"
    )
    held_out = None
    if (share := validation_share(validation)) is not None:
        training, held_out = hold_out(training, share, [plan.seed, 0])
        require_held_out(held_out.table.n_rows, prepared.training.table.n_rows, share)
    elif validation is not None:
        held_out = read_validation(schema, validation)
    with progress_bar(progress, plan.n_trees, "tree") as report:
        engine = _core.boost.fit(training, held_out, plan, threads, report)
    fit = Fit("boost", plan.settings(schema, share), training.table.n_rows, prepared.n_dropped)
    return Boosting(engine, schema, fit, n_jobs)


class Plan(NamedTuple):
    """The settings, as the engine reads them."""

    loss: str
    quantile: float
    n_trees: int
    learning_rate: float
    max_leaves: int
    max_depth: int
    min_samples_leaf: int
    l2: float
    subsample: float
    max_bins: int
    directions: list[int]
    patience: int | None
    seed: int

    def settings(self, schema: Schema, validation_share: float | None) -> dict[str, Any]:
        settings = self._asdict()
        for name in ("max_leaves", "max_depth"):
            settings[name] = None if settings[name] == _checks.NO_LIMIT else settings[name]
        directions = zip(schema.names, settings.pop("directions"), strict=True)
        monotone = {name: direction for name, direction in directions if direction}
        return {**settings, "monotone": monotone or None, "validation": validation_share}


def make_plan(schema: Schema, n_rows: int, has_validation: bool, **given: Any) -> Plan:
    patience = given["patience"]
    if patience is not None and not has_validation:
        raise ValueError("patience needs rows to watch; pass validation=, such as validation=0.2")
    plan = Plan(
        loss=_loss(schema, given["loss"]),
        quantile=_checks.real("quantile", given["quantile"], above=0, below=1),
        n_trees=_checks.whole("n_trees", given["n_trees"], 1),
        learning_rate=_checks.real("learning_rate", given["learning_rate"], above=0, most=1),
        max_leaves=_checks.limit("max_leaves", given["max_leaves"], 2),
        max_depth=_checks.limit("max_depth", given["max_depth"]),
        min_samples_leaf=min(
            _checks.whole("min_samples_leaf", given["min_samples_leaf"], 1), _checks.NO_LIMIT
        ),
        l2=_checks.real("l2", given["l2"], least=0),
        subsample=_checks.real("subsample", given["subsample"], above=0, most=1),
        max_bins=_checks.whole("max_bins", given["max_bins"], 2, 255),
        directions=_directions(schema, given["monotone"]),
        patience=None if patience is None else _checks.limit("patience", patience, 1),
        seed=_checks.seed(given["seed"]),
    )
    if plan.quantile != 0.5 and plan.loss != "quantile":
        raise ValueError(f"quantile={plan.quantile:g} needs loss='quantile'")
    leaves = min(plan.max_leaves, 2 ** min(plan.max_depth, 32), n_rows // plan.min_samples_leaf)
    # With patience, n_trees is only a ceiling.
    nodes = 1 if patience else max(1, 2 * leaves - 1)
    outputs = schema.n_classes if plan.loss == "multinomial" else 1
    _checks.memory(
        min(plan.n_trees, 2**64) * outputs * nodes * _NODE_BYTES, f"n_trees={plan.n_trees}"
    )
    return plan


def task_for(loss: str | None, task: Task | None) -> Task | None:
    """A loss implies its task."""
    if loss is None:
        return task
    is_for_classes = _checks.choice("loss", loss, get_args(Loss)) in ("logistic", "multinomial")
    implied: Task = "classification" if is_for_classes else "regression"
    if task not in (None, implied):
        raise ValueError(f"loss={loss!r} is for {implied}, not for task={task!r}")
    return implied


def validation_share(validation: Any) -> float | None:
    if not isinstance(validation, numbers.Real):
        return None
    return _checks.real("validation", validation, above=0, below=1)


def read_validation(schema: Schema, validation: Any) -> Training:
    """A table's rows are weighted if it has the column that weights the training rows."""
    is_pair = isinstance(validation, tuple) and len(validation) == 2
    data, truth = validation if is_pair else (validation, None)
    with in_validation():
        source = schema.source(data)
        if truth is None and not (schema.response_is_named and schema.response.column in source):
            raise ValueError(
                f"it lacks the response {schema.response.column!r}; add it, or pass an (X, y) pair"
            )
        column = schema.weights_column
        weights = column if column is not None and column in source else None
        return prepare_again(schema, source, truth, weights, None).training


@contextmanager
def in_validation() -> Iterator[None]:
    """Says which table an error is about."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"in validation: {error}") from None


def _loss(schema: Schema, loss: str | None) -> str:
    name, classes = schema.response.name, schema.n_classes
    if classes == 1:
        raise ValueError(f"the response {name!r} has only one class; boosting needs two or more")
    if classes > MOST_CLASSES:
        raise ValueError(
            f"the response {name!r} has {classes:,} classes, and boosting takes at most"
            f" {MOST_CLASSES:,}; merge some, or use forest"
        )
    if loss == "logistic" and classes != 2:
        raise ValueError(
            f"loss='logistic' needs two classes, but {name!r} has {classes}; use 'multinomial'"
        )
    return loss or {0: "squared", 2: "logistic"}.get(classes, "multinomial")


def _directions(schema: Schema, monotone: Any) -> list[int]:
    if not isinstance(monotone, Mapping | None):
        raise TypeError(f"monotone must map predictors to 1 or -1, not be {monotone!r}")
    positions = {name: position for position, name in enumerate(schema.names)}
    directions = [0] * len(positions)
    for key, direction in (monotone or {}).items():
        if (name := str(key)) not in positions:
            raise ValueError(
                f"monotone: {name!r} is no predictor{_checks.nearest(name, positions)}"
            )
        position = positions[name]
        directions[position] = _checks.whole(f"monotone[{name!r}]", direction, -1, 1)
        if direction and schema.levels[position] is not None:
            raise ValueError(
                f"monotone: the levels of {name!r} have no order; make it an ordered categorical"
            )
    return directions


def hold_out(training: Training, share: float, seed: list[int]) -> tuple[Training, Training]:
    """Takes evenly from each class, and never a class's first row in the shuffle."""
    n_rows = training.table.n_rows
    order = np.random.default_rng(seed).permutation(n_rows)
    classes = training.response[order] if training.n_classes else np.zeros(n_rows)
    by_class = np.argsort(classes, kind="stable")
    is_due = np.diff(np.floor(np.arange(n_rows + 1) * share)) > 0
    is_first = np.diff(classes[by_class], prepend=-1) > 0
    is_held = np.zeros(n_rows, bool)
    is_held[order[by_class]] = is_due & ~is_first
    return training.take(~is_held), training.take(is_held)


def require_held_out(n_held: int, n_rows: int, share: float) -> None:
    if not n_held:
        raise ValueError(f"validation={share:g} holds out none of the {n_rows} rows; raise it")
