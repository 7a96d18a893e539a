"""A table that is read once, and then gives any of its rows to a learner."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright._data import formula as formulas
from treewright._data.arguments import arrange, terms_in
from treewright._data.outcome import Event, Outcome
from treewright._data.reading import Source
from treewright._data.schema import Coded
from treewright._data.storage import SparseColumns, aligned_columns, is_sparse
from treewright._data.training import Training
from treewright._data.values import Labels, Values
from treewright._holdout.repeats import Repeats
from treewright._holdout.rows import LocalRows


class FoldTable:
    def __init__(
        self, formula_or_x: Any, data_or_y: Any, also: list[str], *, as_given: bool
    ) -> None:
        """`also` names further columns. With `as_given`, rows come in the table's own type."""
        has_formula = isinstance(formula_or_x, str)
        # Read by columns, a sparse matrix would become dense.
        self._is_sparse = is_sparse(formula_or_x)
        self.as_given = as_given or self._is_sparse
        self._values: dict[str, Values] = {}
        if has_formula:
            self.source = source = Source(data_or_y)
            self.formula, parsed = formula_or_x, formulas.parse(formula_or_x)
            used = [*parsed.response_columns, *(x.column for x in terms_in(source, parsed, None))]
            self._names = list(dict.fromkeys([*source.names, *parsed.named_columns(), *also]))
        else:
            given = arrange(formula_or_x, data_or_y)
            self.source = source = given.source
            response = self._add(given.response.column, given.outcome.values)
            if given.event is not None and given.outcome.events is not None:
                response = (
                    f"Surv({response}, {self._add(given.event.column, given.outcome.events)})"
                )
            self.formula = f"{response} ~ ."
            parsed = formulas.parse(self.formula)
            used = [] if self._is_sparse else source.names
            self._names = [*source.names, *self._values]
        if not as_given:
            source.load([*used, *also])
        self._values |= {name: source.read(name) for name in dict.fromkeys([*used, *also])}
        self.response, self.event = parsed.response, Event.of(parsed)
        self.outcome = Outcome(*(self._values[name] for name in parsed.response_columns))
        self._x, self._y = formula_or_x, data_or_y
        self._predictors = [name for name in used if name not in parsed.response_columns]

    def copies(self) -> NDArray[np.uint64] | None:
        """A key for each row, if rows repeat beyond chance and so must be held out together."""
        n_rows, values = self.source.n_rows, [self._values[name] for name in self._predictors]
        if self._is_sparse:
            table = Coded(SparseColumns.of(self._x), [None] * self._x.shape[1], n_rows)
        else:
            levels = [len(x.levels) if isinstance(x, Labels) else None for x in values]
            columns = [x.codes if isinstance(x, Labels) else x.floats() for x in values]
            table = Coded(aligned_columns(columns, levels), levels, n_rows)
        truth = self.outcome.values
        rows = Training(
            table, truth.codes if isinstance(truth, Labels) else truth.floats(), 0, None
        )
        return Repeats.of(LocalRows(rows), 1).applied(rows).groups if table.levels else None

    @property
    def n_cells(self) -> int:
        return self.source.n_rows * len(self._values)

    def arguments(self, positions: Any) -> tuple[Any, Any]:
        """A learner's first two."""
        rows = self.rows(positions)
        return (rows, self.truth_beside(positions)) if self._is_sparse else (self.formula, rows)

    def truth_beside(self, positions: Any) -> Any:
        """The response, if `rows` lacks it."""
        if not self._is_sparse:
            return None
        return (self.outcome.values if self.event is None else self._y).take(positions)

    def rows(self, positions: Any) -> Any:
        if self.as_given:
            return self.source.take(positions)
        # A column that the formula leaves out has a stand-in, and is never read.
        unread = np.broadcast_to(np.nan, len(positions))
        return {
            name: self._values[name].take(positions) if name in self._values else unread
            for name in self._names
        }

    def _add(self, name: str, values: Values) -> str:
        """Keeps a part of the response under a name that is free, and quotes that for a formula."""
        while name in self.source or name in self._values:
            name += "_"
        self._values[name] = values
        return "`" + name.replace("\\", "\\\\").replace("`", "\\`") + "`"
