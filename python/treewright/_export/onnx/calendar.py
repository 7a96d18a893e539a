"""The parts of a date or of the clock, as ONNX. See `rust/data/derived/calendar.rs`."""

import numpy as np

from treewright._data.variable import Variable
from treewright._export.onnx.graph import Graph

_SECONDS_PER_DAY = 86_400
_DAYS_TO_MARCH_2000 = 11_017
_DAYS_PER_400_YEARS, _DAYS_PER_4_YEARS = 146_097, 1461
_MARCH_TO_JANUARY = 306


def calendar(graph: Graph, microseconds: str, times: Variable, part: str) -> str:
    """That part of a vector of times, as doubles with NaN where a time is missing."""

    def divided(dividend: str, divisor: int) -> tuple[str, str]:
        """As `divmod`. `Div` alone would round towards zero."""
        rest = graph("Mod", dividend, np.array(divisor, np.int64))
        return graph("Div", graph("Sub", dividend, rest), np.array(divisor, np.int64)), rest

    def linear(value: str, slope: int, shift: int) -> str:
        scaled = value if slope == 1 else graph("Mul", value, np.array(slope, np.int64))
        return graph("Add", scaled, np.array(shift, np.int64))

    is_missing = graph("Or", graph("IsNaN", microseconds), graph("IsInf", microseconds))
    known = graph("Where", is_missing, 0.0, microseconds)
    transitions, offsets = (np.array(each) for each in times.clock)
    ahead: str | np.ndarray = offsets.astype(np.int64)
    if len(transitions):
        is_passed = graph("GreaterOrEqual", graph.as_column(known), transitions)
        n_passed = graph("ReduceSum", graph.cast(is_passed, np.int32), [1], keepdims=0)
        ahead = graph("Gather", ahead, n_passed)
    local = graph("Add", graph.cast(graph("Floor", known), np.int64), ahead)
    days, seconds = divided(divided(local, 10**6)[0], _SECONDS_PER_DAY)
    if part == "weekday":
        value = divided(linear(days, 1, 3), 7)[1]
    elif part in ("hour", "timeofday"):
        value = divided(seconds, 3600)[0] if part == "hour" else seconds
    else:
        # Years are taken from March, so that a leap day is a year's last.
        of_cycle = divided(linear(days, 1, -_DAYS_TO_MARCH_2000), _DAYS_PER_400_YEARS)[1]
        century, quarters = divided(linear(of_cycle, 4, 3), _DAYS_PER_400_YEARS)
        year, quarters = divided(linear(divided(quarters, 4)[0], 4, 3), _DAYS_PER_4_YEARS)
        from_march = divided(quarters, 4)[0]
        if part == "month":
            months = (5 * np.arange(366, dtype=np.int64) + 2) // 153
            value = graph("Gather", (months + 2) % 12 + 1, from_march)
        else:
            years = np.arange(400, dtype=np.int64)
            is_leap = (years % 4 == 0) & ((years % 100 != 0) | (years == 0))
            of_year = graph("Add", linear(century, 100, 0), year)
            value = graph(
                "Where",
                graph("Less", from_march, np.array(_MARCH_TO_JANUARY, np.int64)),
                graph("Add", from_march, graph("Gather", 60 + is_leap.astype(np.int64), of_year)),
                linear(from_march, 1, 1 - _MARCH_TO_JANUARY),
            )
    value = graph.cast(value, np.float64)
    value = graph("Div", value, 3600.0) if part == "timeofday" else value
    return graph("Where", is_missing, np.nan, value)
