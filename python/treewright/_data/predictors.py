"""Describes and codes the predictors of a fit."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from treewright import _checks
from treewright._data.column_warnings import odd_numbers, odd_text
from treewright._data.design import as_times
from treewright._data.formula import PlainTerms, Term
from treewright._data.reading import Source
from treewright._data.storage import (
    Columns,
    Entries,
    ListedColumns,
    SparseColumns,
)
from treewright._data.values import Labels, Mask, Numbers, Values
from treewright._data.variable import Variable, describe

_MIN_SHARED_ROWS = 100_000


def read_predictors(
    source: Source, terms: Sequence[Term], kept: Mask | None, threads: int, time: str | None
) -> tuple[list[Variable], Columns]:
    """`time` names the column, if any, that the user says holds times."""
    if isinstance(terms, PlainTerms):
        names = terms.columns
    else:
        names = [term.column for term in terms if term.transform is None]
    whole = source.read_numbers(names, for_fit=True) if len(names) == len(terms) else None
    if whole is not None:
        if not source.is_nameless and not isinstance(whole, SparseColumns):
            for name, column in zip(names, whole.each_stored(), strict=True):
                _warn(odd_numbers(name, np.asarray(column)))
        return Variable.of_numbers(names), whole if kept is None else whole.take(kept)
    predictors, stored = [], []
    positions = np.flatnonzero([] if kept is None else kept)
    for term, values in zip(terms, _read_each(source, terms, threads), strict=True):
        if kept is not None:
            values = values.at(positions) if isinstance(values, Entries) else values.take(kept)
        if time is not None and term == Term(time) and isinstance(values, Labels):
            values = as_times(values, time)
        predictors.append(describe(term, values))
        stored.append(predictors[-1].store(values))
        if predictors[-1].has_levels:
            warn_of_odd_text(term.column, values)
        if isinstance(values, Numbers) and values.scale == "number":
            _warn(odd_numbers(term.column, values.values))
    return predictors, ListedColumns(stored, [variable.n_levels for variable in predictors])


def _read_each(source: Source, terms: Sequence[Term], threads: int) -> Iterator[Values | Entries]:
    """Coding text can take a third of a fit, and polars and Arrow do it without the GIL."""

    def read(term: Term) -> Values | Entries:
        return source.read(term.column) if term.transform else source.read_stored(term.column)

    if threads == 1 or source.n_rows < _MIN_SHARED_ROWS:
        yield from map(read, terms)
        return
    with ThreadPoolExecutor(threads) as pool:
        try:
            columns = pool.map(read, terms)
        except RuntimeError as error:
            raise MemoryError(f"cannot start {threads} threads: {error}; lower n_jobs") from None
        yield from columns


def warn_of_odd_text(name: str, values: Values | Entries) -> None:
    if isinstance(values, Labels):
        # There must be nearly as many levels as rows for the count to matter.
        is_crowded = 2 * len(values.levels) > np.count_nonzero(values.codes >= 0)
        present = values.codes[values.codes >= 0] if is_crowded else values.codes[:0]
        levels_per_row = len(np.unique(present)) / max(1, len(present))
        _warn(odd_text(name, values.levels, values.declared, levels_per_row))


def _warn(warning: str | None) -> None:
    if warning is not None:
        _checks.warn(warning)
