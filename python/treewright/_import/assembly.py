"""What both importers share: the columns, the loss and the record."""

from collections.abc import Iterable, Mapping
from typing import Any

from treewright import _core
from treewright._data.reading import Source
from treewright._data.schema import Schema
from treewright._data.values import as_level
from treewright._data.variable import Variable
from treewright._fitted.boost import FittedBoosting
from treewright._import.refusal import Refusal
from treewright._import.trees import Branch, SourceTree, engine_trees
from treewright._models.boosting import Boosting
from treewright._saving.envelope import FORMAT_VERSION
from treewright._settings.boost import BoostSettings
from treewright._settings.losses import LOSSES


class Example:
    """A table like the training one. Both libraries know a column by its position."""

    def __init__(self, data: Any) -> None:
        source = Source(data)
        self.names = source.names
        self.columns = [source.read(name) for name in self.names]


def column_names(stored: list[str] | None, n_columns: int, example: Example | None) -> list[str]:
    if stored and len(stored) != n_columns:
        raise ValueError(f"it has {len(stored)} names for {n_columns} columns")
    if example is None:
        return stored or [f"x{index}" for index in range(n_columns)]
    if len(example.names) != n_columns:
        raise Refusal(
            f"data has {len(example.names)} columns, but the model was trained on {n_columns};"
            " pass the predictors alone, in their training order"
        )
    for own, given in zip(stored or [], example.names, strict=False):
        if own not in (given, given.replace(" ", "_")):
            raise Refusal(
                f"data has the column {given!r} where the model has {own!r}; pass the predictors"
                " in their training order"
            )
    return example.names


def column_of_codes(name: str, codes: Iterable[int]) -> Variable:
    """A factor that is given as numbers, with a last level for every other code."""
    known = sorted(set(codes))
    return Variable(name, None, "factor", (*known, max([0, *known]) + 1), holds_codes=True)


def not_in_order(name: str) -> Refusal:
    return Refusal(
        f"the model knows the categories of {name!r} only by their order, which text does not have;"
        " in data, make it a categorical with the categories that it was trained on"
    )


def loss_for(objective: str, losses: Mapping[str, str], library: str) -> str:
    if objective not in losses:
        raise Refusal(
            f"{library}'s objective {objective!r} has no counterpart here; these have:"
            f" {', '.join(losses)}"
        )
    return losses[objective]


def schema_for(predictors: list[Variable], loss: str, n_outputs: int, model: Any) -> Schema:
    """Only an estimator knows the labels of its classes."""
    response = Variable("y", None, "number")
    if LOSSES[loss].task == "classification":
        n_classes = max(2, n_outputs)
        labels = getattr(model, "classes_", range(n_classes))
        if len(labels) != n_classes:
            raise Refusal(f"the estimator has {len(labels)} classes, and its trees {n_classes}")
        response = Variable("y", None, "factor", tuple(map(as_level, labels)))
    # A file may hold anything in place of names and labels, and restoring checks them.
    return Schema.restore(**Schema(tuple(predictors), response, False, None).saved())


def require_trees(library: str, n_trees: int, n_outputs: int) -> None:
    if not n_trees:
        raise Refusal(f"the {library} model has no trees")
    if n_outputs < 1 or n_trees % n_outputs:
        raise ValueError(f"its {n_trees} trees are no whole rounds of {n_outputs}")


def assemble(
    library: str,
    schema: Schema,
    trees: list[SourceTree],
    base: list[float],
    *,
    loss: str,
    loss_settings: Mapping[str, Any],
    gap_setting: str,
) -> Boosting:
    """`trees` go round by round, and `loss_settings` are keywords of `boost`."""
    if loss_settings.get("power") == 1:
        # The two deviances are then the same, and our Tweedie loss starts above 1.
        loss, loss_settings = "poisson", {}
    _require_one_kind_of_split(trees, schema)
    nodes = engine_trees(trees, gap_setting)
    payload = _core.assemble_booster(LOSSES[loss].link, base, nodes, schema)
    engine = _core.Booster.load(payload, FORMAT_VERSION, schema)
    keywords: dict[str, Any] = {"loss": loss, "n_trees": engine.n_rounds, "seed": 0}
    settings = BoostSettings(**keywords | dict(loss_settings)).resolved(schema)
    n_rows = max(1, engine.term(0)[0].node(0).rows)
    return Boosting(FittedBoosting(engine, schema, settings, n_rows, 0, imported_from=library))


def _require_one_kind_of_split(trees: list[SourceTree], schema: Schema) -> None:
    for question in (node.question for tree in trees for node in tree if isinstance(node, Branch)):
        if (question.sides is None) != (schema.levels[question.column] is None):
            raise Refusal(
                f"the model reads {schema.names[question.column]!r} both as a number and as a"
                " category, as after further training on another kind of table; train it again"
            )
