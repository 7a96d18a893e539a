"""From recipes and some rows to derived columns, and tables that have them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from treewright import _core
from treewright._data.derived import OPERAND_RANGE, Derived, packed
from treewright._data.schema import Coded, Schema
from treewright._data.storage import Columns, ListedColumns
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._learners.boosting.derive.lookups import Cells, Order
from treewright._learners.boosting.derive.targets import Standardised, target
from treewright._settings.derive import OPERATORS, Recipe

# The name of a weighted sum has its largest terms.
_TERMS_NAMED = 3


class LearnedColumn(NamedTuple):
    recipe: Recipe
    derived: Derived
    # For a lookup: what the rows that it was learned from have in place of its values.
    own_values: Floats | None = None


class Maker:
    """Learns columns from one table, and remembers what several of them share."""

    def __init__(self, schema: Schema, rows: Training, seed: int) -> None:
        self.schema, self.rows, self.seed = schema, rows, seed
        order = cache(partial(Order.of, rows, seed))
        self.target = cache(partial(target, rows))
        self.standardised = cache(lambda at: Standardised.of(rows.table.columns[at]))
        self._cells = cache(lambda inputs: Cells(rows, inputs, order()))
        self._median = cache(lambda at: _median(rows.table.columns[at]))

    def make(self, recipe: Recipe) -> LearnedColumn:
        inputs, own_values = recipe.inputs, None
        shares, has_numbers = np.ones(len(inputs)), recipe.kind in ("arithmetic", "linear")
        typical = tuple(map(self._median, inputs)) if has_numbers else ()
        formula: dict[str, Any] = {"kind": recipe.kind}
        match recipe.kind:
            case "arithmetic":
                formula["operator"] = OPERATORS[recipe.name]
            case "linear":
                formula |= {"weights": list(recipe.weights), "stand_ins": list(typical)}
                sizes = np.abs(recipe.weights) * [self.standardised(at).spread for at in inputs]
                shares = (sizes / sizes.max()) ** 2 if sizes.any() else shares
            case "calendar":
                formula |= {
                    "part": recipe.name,
                    **self.schema.predictors[inputs[0]].clock._asdict(),
                }
            case _:
                cells, is_mean = self._cells(inputs), recipe.name == "mean"
                lookup = cells.means(self.target(recipe.of_class)) if is_mean else cells.counts()
                levels, own_values = [self.schema.levels[at] for at in inputs], lookup.own_values
                formula |= {"levels": levels, "fallback": lookup.fallback}
                formula |= packed(keys=lookup.keys, values=lookup.values)
        name, credit = _name(recipe, self.schema, shares), tuple((shares / shares.sum()).tolist())
        return LearnedColumn(recipe, Derived(name, inputs, credit, typical, formula), own_values)


def with_columns(schema: Schema, columns: Sequence[LearnedColumn]) -> Schema:
    """No two of its features have one name."""
    taken, derived = set(schema.names), []
    for column in columns:
        name, number = column.derived.name, 1
        while name in taken:
            name = f"{column.derived.name} #{(number := number + 1)}"
        taken.add(name)
        derived.append(replace(column.derived, name=name))
    return replace(schema, derived=tuple(derived))


def own_values(
    columns: Sequence[LearnedColumn], table: Coded, threads: int, positions: Any = slice(None)
) -> list[Floats]:
    """For a table of the rows that the columns were learned from, at these positions."""
    plain = [each.derived.for_engine() for each in columns if each.own_values is None]
    values = iter(_core.Derivation(plain, table.levels).values(table, threads))
    return [
        next(values) if each.own_values is None else each.own_values[positions] for each in columns
    ]


def with_values(schema: Schema, threads: int, rows: Training, first_row: int = 0) -> Training:
    """For rows that the schema's derived columns were not learned from."""
    if schema.derivation is None:
        return rows
    return widened(rows, list(schema.derivation.values(rows.table, threads)))


def widened(rows: Training, values: Sequence[Floats]) -> Training:
    """With more numeric columns. Its own are not copied, and sparse ones stay sparse."""
    given, levels = rows.table.columns, rows.table.levels + [None] * len(values)
    stored = given.each_stored() if isinstance(given, Columns) else given
    return rows._replace(
        table=Coded(ListedColumns([*stored, *values], levels), levels, rows.table.n_rows)
    )


def _median(values: Floats) -> float:
    """Of those that may enter arithmetic."""
    sizes = np.abs(values)
    usable = values[((sizes >= OPERAND_RANGE[0]) & (sizes <= OPERAND_RANGE[1])) | (sizes == 0)]
    return float(np.partition(usable, len(usable) // 2)[len(usable) // 2]) if len(usable) else 0.0


def _name(recipe: Recipe, schema: Schema, shares: Floats) -> str:
    names = [schema.names[at] for at in recipe.inputs]
    match recipe.kind:
        case "arithmetic":
            return f" {OPERATORS[recipe.name]} ".join(names)
        case "calendar":
            return f"{recipe.name}({names[0]})"
        case "lookup":
            what, by = recipe.name, names[0] if len(names) == 1 else f"({', '.join(names)})"
            if recipe.of_class is not None and (schema.n_classes, recipe.of_class) != (2, 1):
                what = f"share of {schema.response.levels[recipe.of_class]}"
            return f"{what} by {by}"
    largest = np.argsort(-shares, kind="stable")[:_TERMS_NAMED]
    text = ""
    for weight, name in ((recipe.weights[nth], names[nth]) for nth in largest):
        text += f" {'-' if weight < 0 else '+'} {f'{abs(weight):g} ' * (abs(weight) != 1)}{name}"
    n_more = len(names) - len(largest)
    return text[3 if text[1] == "+" else 1 :] + f" + ({n_more} more)" * (n_more > 0)
