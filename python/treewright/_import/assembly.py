"""What both importers share: the columns, the loss and the record."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Any

from treewright import _core
from treewright._data.reading import Source
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.values import Labels, Level, Values, as_level
from treewright._data.variable import Variable
from treewright._fitted.boost import FittedBoosting
from treewright._import.trees import SourceTree, engine_trees
from treewright._models.boosting import Boosting
from treewright._saving.envelope import FORMAT_VERSION
from treewright._settings.boost import BoostSettings
from treewright._settings.losses import LOSSES


class Example:
    """A table like the training one. Both libraries know a column by its position."""

    def __init__(self, data: Any, n_columns: int) -> None:
        self._source = Source(data)
        self.names = self._source.names
        if len(self.names) != n_columns:
            raise ValueError(
                f"data has {len(self.names)} columns, but the model was trained on {n_columns};"
                " pass the predictors alone, in their training order"
            )

    def values(self, column: int) -> Values:
        return self._source.read(self.names[column])

    def categories(self, column: int) -> Sequence[Level] | None:
        values = self.values(column)
        is_factor = isinstance(values, Labels) and values.levels != [False, True]
        return values.as_labels().levels if is_factor else None


def column_names(stored: list[str] | None, n_columns: int, example: Example | None) -> list[str]:
    if example is None:
        return stored or [f"x{index}" for index in range(n_columns)]
    for own, given in zip(stored or [], example.names, strict=False):
        if own not in (given, given.replace(" ", "_")):
            raise ValueError(
                f"data has the column {given!r} where the model has {own!r}; pass the predictors"
                " in their training order"
            )
    return example.names


def loss_for(objective: str, losses: Mapping[str, str], library: str) -> str:
    ours = {name: loss for name, loss in losses.items() if loss in LOSSES}
    if objective not in ours:
        raise ValueError(
            f"{library}'s objective {objective!r} has no counterpart here; these have:"
            f" {', '.join(ours)}"
        )
    return ours[objective]


def schema_for(predictors: list[Variable], loss: str, n_outputs: int, model: Any) -> Schema:
    """Only an estimator knows the labels of its classes."""
    response = Variable("y", None, "number")
    if LOSSES[loss].response is ResponseKind.CLASSES:
        n_classes = max(2, n_outputs)
        labels = getattr(model, "classes_", range(n_classes))
        if len(labels) != n_classes:
            raise ValueError(f"the estimator has {len(labels)} classes, and its trees {n_classes}")
        response = Variable("y", None, "factor", tuple(map(as_level, labels)))
    return Schema(tuple(predictors), response, False, None)


def assemble(
    library: str,
    schema: Schema,
    trees: list[SourceTree],
    base: list[float],
    *,
    loss: str,
    loss_settings: Mapping[str, float],
    gap_setting: str,
) -> Boosting:
    """`trees` go round by round. Of `loss_settings`, those that `boost` takes are kept."""
    if not trees:
        raise ValueError(f"the {library} model has no trees")
    nodes = engine_trees(trees, gap_setting)
    payload = _core.assemble_booster(LOSSES[loss].link, base, nodes, schema)
    engine = _core.Booster.load(payload, FORMAT_VERSION, schema)
    keywords: dict[str, Any] = {"loss": loss, "n_trees": engine.n_rounds, "seed": 0}
    for each in fields(BoostSettings):
        if each.name in loss_settings:
            keywords[each.name] = loss_settings[each.name]
    settings = BoostSettings(**keywords).resolved(schema)
    n_rows = max(1, engine.term(0)[0].node(0).rows)
    return Boosting(FittedBoosting(engine, schema, settings, n_rows, 0, imported_from=library))


@contextmanager
def reading(library: str) -> Iterator[None]:
    """Catches what reading a file of the wrong shape can raise."""
    try:
        yield
    except (LookupError, OverflowError, RecursionError, UnicodeError, struct.error) as error:
        raise ValueError(
            f"this is not a whole {library} model ({type(error).__name__}: {error})"
        ) from None
