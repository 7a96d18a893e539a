"""Reads Arrow's columns, in each of the layouts that one kind of value may have."""

import graphlib
import importlib
import itertools
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from narwhals.dependencies import get_pyarrow
from numpy.typing import NDArray

from treewright._data.values import (
    Labels,
    Level,
    Numbers,
    Values,
    compact,
    from_booleans,
    from_calendar_spans,
    from_categories,
    from_decimals,
    from_distinct,
    from_objects,
    recode,
)
from treewright._data.zones import zone_name

_PANDAS_TYPES = ("pandas.period", "pandas.interval")
_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])


def read_arrow(column: Any, name: str, all_levels: bool = True, field: Any = None) -> Values:
    """`field` describes the column in its table, if it has one."""
    pa = get_pyarrow()
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if not chunks:
        chunks = [pa.nulls(0, column.type)]
    column = pa.chunked_array([_plain(chunk) for chunk in chunks])
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _read_dictionaries(column.chunks, name, all_levels)
    if (restored := _from_pandas_type(column, field)) is not None:
        codes, distinct = restored.factorize()
        return from_distinct(codes, list(distinct), name)
    if types.is_floating(kind):
        return Numbers((column if types.is_float32(kind) else column.cast(pa.float64())).to_numpy())
    if types.is_decimal(kind):
        # By way of text, since the direct cast turns 0.35 into 0.35000000000000003.
        floats = column.cast(pa.large_string()).cast(pa.float64()).to_numpy()
        return from_decimals(floats, column.to_pylist, name)
    if types.is_string(kind) or types.is_large_string(kind):
        encoded = column.cast(pa.large_string()).combine_chunks().dictionary_encode()
        return from_distinct(_indices(encoded), encoded.dictionary.to_pylist(), name)
    if types.is_timestamp(kind) or types.is_date(kind):
        if zone := getattr(kind, "tz", None):
            return Numbers(column.to_numpy(), None, "utc", zone_name(zone))
        return Numbers(column.to_numpy(), scale="datetime")
    if types.is_duration(kind):
        return Numbers(column.to_numpy(), scale="duration")
    gaps = column.is_null().to_numpy() if column.null_count else None
    if types.is_integer(kind):
        return Numbers((column if gaps is None else column.fill_null(0)).to_numpy(), gaps)
    if types.is_boolean(kind):
        return from_booleans(column.fill_null(False).to_numpy(), gaps)
    if kind == pa.month_day_nano_interval() and len(column):
        array = column.combine_chunks()
        spans = np.frombuffer(array.buffers()[1], _INTERVAL, len(array), 16 * array.offset)
        durations = from_calendar_spans(spans["months"], spans["days"], spans["nanoseconds"])
        return Numbers(durations, gaps, "duration")
    return from_objects(column.to_pylist(), name)


def take_arrow(column: Any, rows: NDArray[np.intp]) -> Any:
    """The rows, which must ascend, chunk by chunk so that each keeps its own dictionary."""
    pa = get_pyarrow()
    if isinstance(column, pa.Array):
        return _take_from_chunk(column, rows)
    starts = np.cumsum([0, *map(len, column.chunks)])
    by_chunk = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    taken = [
        _take_from_chunk(chunk, own - start)
        for chunk, own, start in zip(column.chunks, by_chunk, starts, strict=False)
    ]
    return pa.chunked_array(taken, column.type)


def _take_from_chunk(array: Any, rows: NDArray[np.intp]) -> Any:
    pa = get_pyarrow()
    try:
        return array.take(rows)
    except pa.ArrowNotImplementedError:
        # Arrow cannot take from views or runs, at any depth, but it can slice anything.
        if str(array.type) in ("string_view", "binary_view"):
            return _plain(array).take(rows).cast(array.type)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return pa.concat_arrays([array.slice(run[0] if len(run) else 0, len(run)) for run in runs])


def _plain(array: Any) -> Any:
    """An array without views or runs, for which Arrow has few functions."""
    pa = get_pyarrow()
    if isinstance(array.type, pa.RunEndEncodedType):
        rows = np.arange(array.offset, array.offset + len(array))
        return _plain(array.values).take(np.searchsorted(array.run_ends, rows, side="right"))
    larger = {"string_view": "large_string", "binary_view": "large_binary"}.get(str(array.type))
    return array.cast(larger) if larger else array


def _from_pandas_type(column: Any, field: Any = None) -> Any:
    """The periods or intervals that pandas stored, or `None` for any other column.

    Until pandas has registered these types, Arrow shows their bare storage and a note in the field.
    """
    pa, kind = get_pyarrow(), column.type
    if isinstance(kind, pa.ExtensionType):
        sort, details = kind.extension_name, kind.__arrow_ext_serialize__()
        column = column.cast(kind.storage_type)
    else:
        notes = (field is not None and field.metadata) or {}
        sort = notes.get(b"ARROW:extension:name", b"").decode()
        details = notes.get(b"ARROW:extension:metadata", b"")
    if sort not in _PANDAS_TYPES:
        return None
    pandas, details = importlib.import_module("pandas"), json.loads(details)
    if sort == "pandas.period":
        ordinals = np.asarray(column.fill_null(pandas.NaT.value))
        return pandas.arrays.PeriodArray(ordinals, dtype=pandas.PeriodDtype(details["freq"]))
    left, right = (side.to_pandas() for side in column.flatten())
    return pandas.arrays.IntervalArray.from_arrays(left, right, details["closed"])


def _indices(array: Any) -> NDArray[Any]:
    return np.asarray(array.indices.cast("int32").fill_null(-1))


def _read_dictionaries(chunks: list[Any], name: str, all_levels: bool) -> Labels:
    """Arrow's own merge overflows narrow indices, and puts levels in the order that it met them."""
    is_ordered = chunks[0].type.ordered
    parts = []
    # Neighbours mostly share a dictionary, which is then read once.
    for dictionary, run in itertools.groupby(chunks, lambda chunk: chunk.dictionary):
        codes = np.concatenate([_indices(chunk) for chunk in run])
        if not all_levels and len(codes) < len(dictionary):
            codes, used = compact(codes)
            dictionary = _take_from_chunk(dictionary, used)
        restored = _from_pandas_type(dictionary)
        categories = dictionary.to_pylist() if restored is None else list(restored)
        parts.append(from_categories(codes, categories, name, is_ordered))
    if len(parts) == 1:
        return parts[0]
    levels, problem = list(dict.fromkeys(x for part in parts for x in part.levels)), None
    if is_ordered and all_levels:
        levels, problem = _merge_orders([part.levels for part in parts], levels)
    positions = {level: code for code, level in enumerate(levels)}
    merged = [recode(part.codes, [positions[level] for level in part.levels]) for part in parts]
    return Labels(np.concatenate(merged), levels, True, is_ordered, problem)


def _merge_orders(
    orders: list[Sequence[Level]], levels: list[Level]
) -> tuple[list[Level], str | None]:
    """The one order of `levels` that agrees with every chunk's, or why there is not one."""
    are_numbers = not any(isinstance(level, str) for level in levels)
    if are_numbers and all(list(order) == sorted(order) for order in orders):
        return sorted(levels), None
    sorter = graphlib.TopologicalSorter[Level]({level: [] for level in levels})
    steps = dict.fromkeys(step for order in orders for step in itertools.pairwise(order))
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        merged = list(sorter.static_order())
    except graphlib.CycleError as error:
        first, second = error.args[1][:2]
        return levels, f"have orders that conflict, as over {first!r} and {second!r}"
    for first, second in itertools.pairwise(merged):
        if (first, second) not in steps:
            return merged, f"do not say in which order {first!r} and {second!r} come"
    return merged, None
