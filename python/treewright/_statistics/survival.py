"""Estimates of survival from right-censored times. A time censored at t is still at risk at t."""

from typing import Any, NamedTuple

import numpy as np

from treewright._data.columns import read_column
from treewright._data.outcome import in_days, is_duration
from treewright._data.schema import Schema
from treewright._data.values import Floats, Mask
from treewright._data.variable import Variable

_MAX_INTERVALS = 1000


class Steps(NamedTuple):
    """A function of time that is `start` at first, and takes each value from its time on."""

    times: Floats
    values: Floats
    start: float

    def at(self, times: Floats) -> Floats:
        return np.append(self.start, self.values)[np.searchsorted(self.times, times, "right")]

    def just_before(self, times: Floats) -> Floats:
        return np.append(self.start, self.values)[np.searchsorted(self.times, times, "left")]


def kaplan_meier(times: Floats, events: Mask, weights: Floats | None = None) -> Steps:
    """The chance of lasting past each time."""
    event_times, hazards = _hazards(times, events, weights)
    return Steps(event_times, np.cumprod((1.0 - hazards).clip(0), dtype=np.float64), 1.0)


def nelson_aalen(times: Floats, events: Mask, weights: Floats | None = None) -> Steps:
    """The cumulative hazard."""
    event_times, hazards = _hazards(times, events, weights)
    return Steps(event_times, np.cumsum(hazards), 0.0)


def expected_events(times: Floats, events: Mask) -> Floats:
    """Each time on a scale on which the hazard of all rows is 1, as `rpart` rescales it.

    The hazard is taken as constant between one event and the next, or between 1,000 quantiles of
    the events' times. No row may go unexposed, so a time of 0 counts as half the shortest other.
    """
    times = np.maximum(times, times[times > 0].min(initial=times.max() or 1) / 2)
    ends = np.unique(times[events])
    if len(ends) > _MAX_INTERVALS:
        ends = np.unique(np.quantile(ends, np.linspace(0, 1, _MAX_INTERVALS + 1)))
    knots = np.r_[0, ends[:-1], times.max()]
    intervals, widths = np.searchsorted(knots, times) - 1, np.diff(knots)
    fractions = (times - knots[intervals]) / widths[intervals]
    n_passing = len(times) - np.cumsum(np.bincount(intervals))
    rises = np.bincount(intervals, events) / (n_passing + np.bincount(intervals, fractions))
    expected: Floats = np.r_[0, np.cumsum(rises)][intervals] + fractions * rises[intervals]
    return expected


def _hazards(times: Floats, events: Mask, weights: Floats | None) -> tuple[Floats, Floats]:
    weights = np.ones(len(times)) if weights is None else weights
    distinct, ranks = np.unique(times, return_inverse=True)
    ending = np.bincount(ranks, weights * events)
    leaving = np.bincount(ranks, weights)
    at_risk, has_events = np.cumsum(leaving[::-1])[::-1], ending > 0
    return distinct[has_events], ending[has_events] / at_risk[has_events]


def read_times(schema: Schema, times: Any) -> Floats:
    """The `times` of `predict_survival`: one or several, in any order.

    A model that was fitted on durations takes durations, or numbers of days.
    """
    values = read_column([times] if np.ndim(times) == 0 else times, "times")
    are_durations = is_duration(values)
    if are_durations and schema.response.kind != "duration":
        raise TypeError(
            f"times must be numbers in the unit of {schema.response.name!r}, not durations"
        )
    floats = in_days(Variable("times", None, "duration" if are_durations else "number"), values)
    if not (floats >= 0).all():
        raise ValueError("times must be 0 or more, with none missing")
    return floats
