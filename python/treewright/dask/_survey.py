"""Finds the schema of a Dask frame from what each partition says of itself."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from treewright._data.arrow import read_arrow
from treewright._data.column_warnings import odd_numbers, odd_text
from treewright._data.design import as_times
from treewright._data.formula import Term
from treewright._data.outcome import Outcome
from treewright._data.reading import Source
from treewright._data.response import Task
from treewright._data.training import (
    describe_response,
    usable_rows,
    weights_of_part,
)
from treewright._data.values import Labels, Level, Numbers, Values
from treewright._data.variable import Variable, describe


@dataclass(frozen=True)
class ColumnProfile:
    """One column, as some partitions hold it."""

    variable: Variable
    n_present: int
    # Whether the levels come from a categorical type; `None` if the values are not labels.
    is_declared: bool | None
    # Each distinct order of levels that a partition's ordered categorical declares.
    orders: tuple[tuple[Level, ...], ...]
    # The warning that its numbers look like identifiers, with each partition's least number.
    numbers_warning: str | None = None
    least: tuple[float, ...] = ()

    @classmethod
    def of(cls, variable: Variable, values: Values) -> "ColumnProfile":
        is_declared = values.declared if isinstance(values, Labels) else None
        is_ordered = isinstance(values, Labels) and values.ordered and variable.has_levels
        orders = (variable.levels,) if is_ordered else ()
        return cls(variable, int(np.count_nonzero(~values.missing())), is_declared, orders)

    def settled(self) -> Variable:
        """The variable, once all partitions are merged: only all of them may fix an order."""
        if len(self.orders) < 2:
            return self.variable
        # Partitions are read as the chunks of an Arrow column are.
        no_rows, column = pa.array([], pa.int32()), self.variable.column
        kind = pa.array(self.variable.levels).type
        chunks = [
            pa.DictionaryArray.from_arrays(no_rows, pa.array(order, kind), ordered=True)
            for order in self.orders
        ]
        labels = read_arrow(pa.chunked_array(chunks), column).as_labels()
        if labels.order_problem and self.variable.kind == "ordered":
            raise ValueError(
                f"the partitions of column {column!r} {labels.order_problem}; give it one"
                " CategoricalDtype with astype, or drop the order"
            )
        # A factor needs no order.
        levels = self.variable.levels if labels.order_problem else tuple(labels.levels)
        return replace(self.variable, levels=levels)

    def warning(self) -> str | None:
        if self.is_declared is None:
            # In a panel, each partition may hold every subject once.
            return self.numbers_warning if len(set(self.least)) == len(self.least) else None
        levels = self.variable.levels
        levels_per_row = len(levels) / max(1, self.n_present)
        return odd_text(self.variable.column, levels, self.is_declared, levels_per_row)


@dataclass(frozen=True)
class Survey:
    # The response, then the predictors. Empty if no row can be learned from.
    profiles: list[ColumnProfile]
    n_dropped: int


def survey(
    partition: object,
    response: Term,
    terms: list[Term],
    weights: str | None,
    exposure: str | None,
    task: Task | None,
    time: str | None,
) -> Survey:
    source = Source(partition)
    answers = source.read(response.column)
    outcome = Outcome(answers, None, None if exposure is None else source.read(exposure))
    kept, n_dropped = usable_rows(outcome, weights_of_part(source, weights))
    if not kept.any():
        return Survey([], n_dropped)
    is_whole = kept.all()
    answers = answers if is_whole else answers.take(kept)
    profiles = [ColumnProfile.of(describe_response(response, answers, task), answers)]
    for term in terms:
        values = source.read(term.column)
        values = values if is_whole else values.take(kept)
        if time is not None and term == Term(time):
            values = as_times(values, time)
        profile = ColumnProfile.of(describe(term, values), values)
        if (
            isinstance(values, Numbers)
            and profile.variable.is_plain_number
            and (warning := odd_numbers(term.column, values.values))
        ):
            profile = replace(profile, numbers_warning=warning, least=(values.values.min(),))
        profiles.append(profile)
    return Survey(profiles, n_dropped)


def merge_surveys(surveys: list[Survey]) -> Survey:
    columns = zip(*(each.profiles for each in surveys if each.profiles), strict=True)
    return Survey([_merge(column) for column in columns], sum(each.n_dropped for each in surveys))


def _merge(profiles: Sequence[ColumnProfile]) -> ColumnProfile:
    # A column that is all gaps has no type to speak of.
    profiles = [profile for profile in profiles if profile.n_present] or profiles[:1]
    variables = list(dict.fromkeys(profile.variable for profile in profiles))
    merged = variables[0] if len(variables) == 1 else _unite(variables)
    n_present = sum(profile.n_present for profile in profiles)
    orders = tuple(dict.fromkeys(order for profile in profiles for order in profile.orders))
    # Or the levels of a partition without an order would be lost.
    orders = orders if all(profile.orders for profile in profiles) else ()
    least = tuple(each for profile in profiles for each in profile.least)
    return replace(profiles[0], variable=merged, n_present=n_present, orders=orders, least=least)


def _unite(variables: list[Variable]) -> Variable:
    first, kinds = variables[0], {variable.kind for variable in variables}
    levels = {level for variable in variables for level in variable.levels}
    if kinds == {"date", "datetime"}:
        return replace(first, kind="datetime")
    is_one_sort = len({isinstance(level, str) for level in levels}) == 1
    if kinds in ({"factor"}, {"ordered"}) and is_one_sort:
        return replace(first, levels=tuple(sorted(levels)))
    raise TypeError(
        f"column {first.column!r} has different types of values in different partitions; give it"
        " one type with astype"
    )
