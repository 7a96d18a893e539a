"""Small tables of survival times, and of counts over an exposure."""

import numpy as np
import pandas as pd

SURV = "Surv(time, event) ~ ."


def _predictors(rows, rng):
    kind = rng.integers(0, 3, rows)
    x = pd.DataFrame({"a": rng.normal(size=rows).round(1), "noise": rng.random(rows).round(1)})
    return x.assign(kind=np.array(["p", "q", "r"])[kind]), np.exp(x.a + (kind == 1))


def lifetimes(rows=300, seed=0):
    """With ties, among which are events and censored times."""
    rng = np.random.default_rng(seed)
    x, risks = _predictors(rows, rng)
    ends, last_seen = rng.exponential(20 / risks), rng.exponential(40, rows)
    return x.assign(time=np.minimum(ends, last_seen).round(), event=ends <= last_seen)


def as_x_and_y(data):
    y = np.rec.fromarrays([data.event, data.time], names="event, time")
    return data.drop(columns=["time", "event"]), y


def claims(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    x, rates = _predictors(rows, rng)
    days = rng.integers(1, 700, rows)
    return x.assign(y=rng.poisson(rates * days / 365), days=days)
