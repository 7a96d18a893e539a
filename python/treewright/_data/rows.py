"""Single rows. One that has names is read by them, and any other by position."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from treewright._data.column_warnings import hint_for_absent

# A row's names, which may repeat, and its values.
Named: TypeAlias = tuple[list[str], list[Any]]


def named(row: Any) -> Named | None:
    values: Iterable[Any]
    if hasattr(row, "as_py"):  # An Arrow struct.
        row = row.as_py()
    if not isinstance(row, Mapping) and isinstance(getattr(row, "_mapping", None), Mapping):
        row = row._mapping
    if isinstance(row, Mapping):
        names, values = row.keys(), row.values()
    elif isinstance(row, np.void | np.ndarray):
        if row.ndim or row.dtype.names is None:
            return None
        record: Any = row[()] if type(row) is np.ndarray else row
        return list(row.dtype.names), [record[name] for name in row.dtype.names]
    elif hasattr(row, "keys") and getattr(row, "ndim", 1) == 1:
        # sqlite3.Row has no `items`, and iterates over its values.
        names = row.keys()
        values = [value for _, value in row.items()] if hasattr(row, "items") else row
    elif hasattr(row, "_fields"):
        names, values = row._fields, row
    elif hasattr(row, "_asdict"):
        return named(row._asdict())
    else:
        return None
    return list(map(str, names)), list(values)


def columns_of(rows: Sequence[Any]) -> tuple[list[str], list[list[Any]]] | None:
    """The names and columns of rows that have names. A name that a row lacks is a gap in it."""
    if all(named(row) is None for row in {type(row): row for row in rows}.values()):
        return None
    columns: dict[str, list[Any]] = {}
    repeated: dict[str, None] = {}
    for position, row in enumerate(rows):
        if (fields := named(row)) is None:
            raise TypeError(f"some rows have names, but row {position} has none")
        if len(set(fields[0])) < len(fields[0]):
            repeated |= {name: None for name in fields[0] if fields[0].count(name) > 1}
        for name, value in zip(*fields, strict=True):
            if name not in columns:
                columns[name] = [None] * len(rows)
            columns[name][position] = value
    names = [*columns, *repeated]
    return names, [columns[name] for name in names]


@dataclass(frozen=True)
class RowAsList:
    """Gives a row's value for each predictor. It holds no schema, which would make a cycle."""

    # The order of a row without names.
    columns: list[str]
    # The column behind each predictor.
    wanted: list[str]

    def __call__(self, row: Any) -> list[Any]:
        if (fields := named(row)) is None:
            names, values = self.columns, self._in_order(row)
            if len(values) == len(self.wanted):
                return values
        else:
            names, values = fields
        by_name = dict(zip(names, values, strict=True))
        for name in self.columns:
            if name not in by_name:
                raise ValueError(f"the row has no {name!r}{hint_for_absent(name, by_name)}")
            if len(by_name) < len(names) and names.count(name) > 1:
                raise ValueError(f"the row has two values named {name!r}; rename one")
        return [by_name[name] for name in self.wanted]

    def _in_order(self, row: Any) -> list[Any]:
        is_array = isinstance(row, np.ndarray)
        is_table = row.dtype.names is not None if is_array else hasattr(row, "columns")
        if isinstance(row, str | set | frozenset) or not hasattr(row, "__len__") or is_table:
            raise TypeError(f"a row is a mapping or a sequence, not {type(row).__name__}")
        values: list[Any] = row.tolist() if is_array and row.dtype.kind in "fiu" else list(row)
        if len(values) != len(self.columns):
            raise ValueError(
                f"the row has {len(values)} values, but the model reads {len(self.columns)}:"
                f" {self.columns[:8]}"
            )
        return values
