"""A table that is read once, and then gives any of its rows to a learner."""

from typing import Any

import numpy as np

from treewright._data import formula as formulas
from treewright._data.arguments import terms_in
from treewright._data.reading import Source, as_frame
from treewright._data.storage import is_sparse
from treewright._data.values import Values


class FoldTable:
    def __init__(
        self, formula_or_x: Any, data_or_y: Any, also: list[str], *, as_given: bool
    ) -> None:
        """`also` names further columns. With `as_given`, rows come in the table's own type."""
        has_formula = isinstance(formula_or_x, str)
        # Read by columns, a sparse matrix would become dense.
        self._is_sparse = is_sparse(formula_or_x)
        self.as_given = as_given or self._is_sparse
        self.source = source = Source(data_or_y if has_formula else formula_or_x)
        self._values: dict[str, Values] = {}
        if has_formula:
            self.formula, parsed = formula_or_x, formulas.parse(formula_or_x)
            self.response = parsed.response
            used = [self.response.column, *(x.column for x in terms_in(source, parsed, None))]
            self._names = list(dict.fromkeys([*source.names, *parsed.named_columns(), *also]))
        else:
            name = self._read_y(data_or_y)
            escaped = name.replace("\\", "\\\\").replace("`", "\\`")
            self.formula, self.response = f"`{escaped}` ~ .", formulas.Term(name)
            used, self._names = [] if self._is_sparse else source.names, [*source.names, name]
        if not as_given:
            source.load([*used, *also])
        self._values |= {name: source.read(name) for name in dict.fromkeys([*used, *also])}

    @property
    def n_cells(self) -> int:
        return self.source.n_rows * len(self._values)

    @property
    def truth(self) -> Values:
        return self._values[self.response.column]

    def arguments(self, positions: Any) -> tuple[Any, Any]:
        """A learner's first two."""
        rows = self.rows(positions)
        return (rows, self.truth_beside(positions)) if self._is_sparse else (self.formula, rows)

    def truth_beside(self, positions: Any) -> Any:
        """The response, if `rows` lacks it."""
        return self.truth.take(positions) if self._is_sparse else None

    def rows(self, positions: Any) -> Any:
        if self.as_given:
            return self.source.take(positions)
        # A column that the formula leaves out has a stand-in, and is never read.
        unread = np.broadcast_to(np.nan, len(positions))
        return {
            name: self._values[name].take(positions) if name in self._values else unread
            for name in self._names
        }

    def _read_y(self, y: Any) -> str:
        if isinstance(y, str):
            raise TypeError("give the formula first and then the data, as in ('y ~ .', data)")
        if (frame := as_frame(y)) is not None and len(frame.columns) == 1:
            y = frame.get_column(frame.columns[0])
        given = getattr(y, "name", None)
        name = given if isinstance(given, str) and given else "y"
        values = self.source.read_beside(y, name)
        if name == given and name in self.source:
            ours, theirs = values.as_labels(), self.source.read(name).as_labels()
            if ours.levels == theirs.levels and np.array_equal(ours.codes, theirs.codes):
                raise ValueError(f"the response {name!r} is also a column of X; drop it from X")
        while name in self.source:
            name += "_"
        self._values[name] = values
        return name
