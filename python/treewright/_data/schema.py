"""The columns that a model reads, and the coded form in which the engine gets them."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from treewright import _core
from treewright._cached import cached_property
from treewright._data.derived import Derived
from treewright._data.outcome import (
    Event,
    Exposure,
    Outcome,
    in_days,
    read_exposure,
    survival_fields,
)
from treewright._data.reading import Source
from treewright._data.response import ResponseKind
from treewright._data.rows import RowAsList
from treewright._data.storage import (
    Columns,
    DenseColumns,
    Entries,
    ListedColumns,
    Rows,
    is_read_in_place,
)
from treewright._data.values import Floats, Level, Mask, Values
from treewright._data.variable import PicklesFieldsOnly, Variable

# In fewer rows than this, all the labels may well be new ones.
_MANY_LABELS = 50
# These fields of a schema or a variable are saved only where they are set.
_OPTIONAL = (
    "zone",
    "time_kind",
    "exposure",
    "event",
    "absent_is_missing",
    "rounds_integer_arrays",
    "holds_codes",
    "derived",
    "groups_column",
    "time_column",
)

# Takes a predictor and one of the labels that it does not know.
OnUnknown: TypeAlias = Callable[[Variable, Level], None]


class Coded(NamedTuple):
    """float64 columns with NaN for missing values, and int32 factor codes with -1."""

    # A list, or `Columns`, which keep a matrix whole and numbers in their own type.
    columns: Sequence[NDArray[Any]]
    # A factor's number of levels; `None` for the rest.
    levels: list[int | None]
    n_rows: int

    def take(self, rows: Rows) -> "Coded":
        """Sparse columns stay sparse."""
        given = self.columns
        columns = given if isinstance(given, Columns) else ListedColumns(list(given), self.levels)
        taken = columns.take(rows)
        return Coded(taken, self.levels, taken.n_rows)


class CodedOutcome(NamedTuple):
    # Class codes, numbers, counts over an exposure, or times. Durations are in days.
    response: Floats | NDArray[np.int32]
    exposure: Floats | None
    events: Mask | None


@dataclass(frozen=True)
class Schema(PicklesFieldsOnly):
    predictors: tuple[Variable, ...]
    response: Variable
    # Whether a table's column of the response's name can be trusted to be the response.
    response_is_named: bool
    weights_column: str | None
    exposure: Exposure | None = None
    # With an event, the response is a right-censored time.
    event: Event | None = None
    # XGBoost's reading of a sparse matrix, in place of zero.
    absent_is_missing: bool = False
    # LightGBM's reading of a numpy array of integers: in single precision.
    rounds_integer_arrays: bool = False
    # The engine works these out from the predictors. No coded table holds them.
    derived: tuple[Derived, ...] = ()
    # The columns that said how to hold rows out.
    groups_column: str | None = None
    time_column: str | None = None

    def saved(self) -> dict[str, Any]:
        return asdict(self, dict_factory=_without_unset)

    @classmethod
    def restore(
        cls,
        predictors: list[Any],
        response: Any,
        exposure: Any = None,
        event: Any = None,
        derived: Any = (),
        **rest: Any,
    ) -> "Schema":
        """Undoes `saved`, for a saved header that may hold anything."""
        variables = tuple(Variable.restore(**each) for each in predictors)
        schema = cls(
            variables,
            Variable.restore(**response),
            exposure=None if exposure is None else Exposure(**exposure),
            event=None if event is None else Event(**event),
            derived=tuple(Derived.restore(variables, **each) for each in derived),
            **rest,
        )
        kinds = ["number"] if event is None else ["number", "duration"]
        named = schema.weights_column, schema.groups_column, schema.time_column
        is_valid = (
            0 < len(variables) == len(set(schema.names))
            and schema.response.kind in (["factor"] if schema.n_classes else kinds)
            and (schema.n_classes > 0) + (exposure is not None) + (event is not None) <= 1
            and isinstance(schema.response_is_named, bool)
            and isinstance(schema.absent_is_missing, bool)
            and isinstance(schema.rounds_integer_arrays, bool)
            and all(isinstance(name, str | None) for name in named)
        )
        if not is_valid:
            raise ValueError("the columns are not described properly")
        # The engine checks the derived columns as it takes them in.
        _ = schema.derivation
        return schema

    @cached_property
    def features(self) -> tuple[Variable, ...]:
        """The columns that the trees split on: the predictors, and then the derived ones."""
        return self.predictors + tuple(Variable(each.name, None, "number") for each in self.derived)

    @cached_property
    def derivation(self) -> _core.Derivation | None:
        columns = [each.for_engine() for each in self.derived]
        return _core.Derivation(columns, self.levels) if columns else None

    @cached_property
    def names(self) -> list[str]:
        return [variable.name for variable in self.predictors]

    @cached_property
    def columns(self) -> list[str]:
        """The columns behind the predictors, in the order that a matrix or a sequence has them."""
        return list(dict.fromkeys(variable.column for variable in self.predictors))

    @cached_property
    def levels(self) -> list[int | None]:
        return [variable.n_levels for variable in self.predictors]

    @cached_property
    def ordered_factors(self) -> list[int]:
        """Their positions, which the engine cannot tell from those of numbers."""
        return [at for at, variable in enumerate(self.predictors) if variable.kind == "ordered"]

    @cached_property
    def kind(self) -> ResponseKind:
        return ResponseKind.of(self.n_classes, self.exposure, self.event)

    @property
    def exposure_column(self) -> str | None:
        return None if self.exposure is None else self.exposure.column

    @property
    def outcome_columns(self) -> list[str]:
        """The names of the response, and of its event or exposure."""
        event = None if self.event is None else self.event.column
        names = (self.response.column, event, self.exposure_column)
        return [name for name in names if name is not None]

    @property
    def n_classes(self) -> int:
        """Zero for regression and survival."""
        return len(self.response.levels)

    @cached_property
    def classes(self) -> NDArray[Any]:
        levels = self.response.levels
        classes = np.array(levels)
        if classes.dtype.kind == "U" or classes.tolist() != list(levels):
            classes = np.array(levels, object)
        classes.flags.writeable = False
        return classes

    def source(self, data: Any) -> Source:
        if self.rounds_integer_arrays and isinstance(data, np.ndarray) and data.dtype.kind in "iu":
            data = data.astype(np.float32)
        source = data if isinstance(data, Source) else Source(data, self.columns)
        return source.with_absent_as_missing() if self.absent_is_missing else source

    def code(self, data: Any, on_unknown: OnUnknown | None = None) -> Coded:
        """`on_unknown` hears of each predictor with many labels in `data`, none of them known."""
        is_ready = type(data) is np.ndarray and data.shape[1:] == self._shape_of_plain_row
        if is_ready and is_read_in_place(data) and not self.rounds_integer_arrays:
            return Coded(DenseColumns(data), self.levels, len(data))
        source = self.source(data)
        if source is not data:
            # Whoever made a source may read other columns from it, so theirs is the choice.
            source.load(self.columns)
        return Coded(self._read(source, on_unknown), self.levels, source.n_rows)

    def _read(self, source: Source, on_unknown: OnUnknown | None) -> Columns:
        numbers = source.read_numbers(self._plain_numbers)
        if numbers is not None and self._shape_of_plain_row is not None:
            return numbers
        ready = iter(() if numbers is None else numbers.each_stored())
        stored = []
        for variable in self.predictors:
            if numbers is not None and variable.is_plain_number:
                stored.append(next(ready))
                continue
            values = source.read_stored(variable.column, all_levels=False)
            stored.append(variable.store(values))
            if on_unknown is not None and variable.has_levels:
                _report_if_unknown(variable, values, stored[-1], on_unknown)
        return ListedColumns(stored, self.levels)

    @cached_property
    def _shape_of_plain_row(self) -> tuple[int] | None:
        """`None` unless every predictor is a plain number."""
        return (len(self.predictors),) if len(self._plain_numbers) == len(self.predictors) else None

    @cached_property
    def _plain_numbers(self) -> list[str]:
        return [variable.column for variable in self.predictors if variable.is_plain_number]

    def read_outcome(self, source: Source, truth: Any, exposure: Any = None) -> Outcome:
        """`None` stands for the fit's columns. For survival, `truth` is a structured array."""
        if exposure is not None and self.kind is not ResponseKind.RATES:
            raise ValueError("the model was fitted without an exposure; leave out exposure=")
        if self.event is not None:
            return self._read_survival(source, truth, self.event.column)
        values = self.read_response(source, truth)
        if self.exposure is None:
            return Outcome(values)
        column = self.exposure.column
        if exposure is None and (column is None or column not in source):
            remedy = "; pass exposure=" if column is None else f" {column!r}; add it"
            raise ValueError(f"the data lacks the exposure{remedy}")
        return Outcome(
            values, None, read_exposure(source, column if exposure is None else exposure)
        )

    def _read_survival(self, source: Source, truth: Any, event: str) -> Outcome:
        if truth is None:
            return Outcome(self.read_response(source, None), source.read(event))
        if isinstance(truth, Outcome):
            return truth
        if (fields := survival_fields(truth)) is None:
            raise TypeError(
                "the truth of a survival model must be a structured array, with a boolean event and"
                " then a time"
            )
        return Outcome(*(source.read_beside(truth[name], name) for name in fields))

    def code_outcome(self, outcome: Outcome) -> CodedOutcome:
        """No row may miss any part."""
        response, exposure, events = self.code_response(outcome.values), None, None
        if self.exposure is not None and outcome.exposure is not None:
            exposure = self.exposure.code(outcome.exposure)
        if self.event is not None and outcome.events is not None:
            events = self.event.code(outcome.events)
            if response.min() < 0:
                raise ValueError(
                    f"the time {self.response.name!r} has negative values, such as"
                    f" {response.min():g}; correct or remove those rows"
                )
        return CodedOutcome(response, exposure, events)

    def read_response(self, source: Source, truth: Any) -> Values:
        """`truth` is an array, a column's name, or `None` for the column that the fit used."""
        if isinstance(truth, str):
            return source.read(truth)
        if truth is not None:
            return source.read_beside(truth, "truth")
        if not self.response_is_named or self.response.column not in source:
            raise ValueError(
                f"the data lacks the response {self.response.column!r}; add it, or pass truth="
            )
        return source.read(self.response.column)

    def code_response(self, values: Values) -> Floats | NDArray[np.int32]:
        if self.n_classes:
            return self.response.level_codes(values)
        # A copy, so that what is checked here still holds if another thread writes to the original.
        numbers = in_days(self.response, values).copy()
        if np.isinf(numbers).any():
            raise ValueError(
                f"the response {self.response.name!r} has infinite values; remove those rows"
            )
        return numbers

    @cached_property
    def row_reader(self) -> _core.RowReader:
        fields = [
            (
                variable.column,
                variable.is_plain_number,
                variable.positions if variable.has_levels else None,
                variable.code_one,
            )
            for variable in self.predictors
        ]
        wanted = [variable.column for variable in self.predictors]
        return _core.RowReader(fields, RowAsList(self.columns, wanted))


def _without_unset(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value or name not in _OPTIONAL}


def _report_if_unknown(
    variable: Variable, values: Values | Entries, codes: Any, report: OnUnknown
) -> None:
    if (
        len(codes) < _MANY_LABELS
        or codes[0] >= 0
        or (codes >= 0).any()
        or isinstance(values, Entries)
    ):
        return
    labels = values.as_labels()
    if len(present := labels.codes[labels.codes >= 0]) >= _MANY_LABELS:
        report(variable, labels.levels[present[0]])
