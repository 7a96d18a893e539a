"""Models as SQL expressions."""

from typing import Any

from treewright._export.sql.conditions import Conditions
from treewright._export.sql.dialect import dialect_named
from treewright._export.sql.ensemble import EnsembleSql
from treewright._export.sql.single import SingleTree
from treewright._export.sql.syntax import Syntax
from treewright._fitted.bart import FittedBart
from treewright._fitted.record import Fitted
from treewright._fitted.tree import FittedTree


def to_sql(model: Fitted, dialect: str) -> str:
    writer, conditions = _writer(model, dialect)
    return conditions.derived.around(writer.prediction())


def probabilities_to_sql(model: Fitted, dialect: str) -> dict[Any, str]:
    model.require_task("classification", "output='probability'")
    writer, conditions = _writer(model, dialect)
    expressions = map(conditions.derived.around, writer.probabilities())
    return dict(zip(model.schema.response.levels, expressions, strict=True))


def _writer(model: Fitted, name: str) -> tuple[SingleTree | EnsembleSql, Conditions]:
    dialect, columns = dialect_named(name), model.schema.columns
    if isinstance(model, FittedBart):
        raise ValueError(
            "BART cannot be written as SQL: its answer is a mean over every draw of every tree,"
            " which is too much for a database; use to_onnx"
        )
    # Derived columns need names, and a subquery that gave them would reorder DuckDB's rows.
    is_plain_tree = isinstance(model, FittedTree) and not model.schema.derived
    syntax = Syntax(dialect, columns, uses_lists=dialect.prefers_lists and not is_plain_tree)
    conditions = Conditions(model.schema, syntax)
    if isinstance(model, FittedTree):
        return SingleTree(model, syntax, conditions), conditions
    return EnsembleSql(model, syntax, conditions), conditions
