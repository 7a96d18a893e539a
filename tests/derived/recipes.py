"""A table with every kind of input, and a fit that derives every kind of column from it."""

import datetime as dt
from functools import cache

import numpy as np
import polars as pl

import treewright as tw

EVERY_KIND = [
    {"sum": ["a", "b"]},
    {"difference": ["a", "c"]},
    {"product": ["b", "c"]},
    {"ratio": ["a", "b"]},
    {"linear": {"a": 1.0, "b": -0.37, "c": 2.5}},
    {"mean": ["shop"]},
    {"mean": ["shop", "it's"]},
    {"count": ["shop", "it's"]},
    {"weekday": ["when"]},
    {"timeofday": ["when"]},
    {"yearday": ["when"]},
    {"hour": ["when"]},
    {"month": ["when"]},
]
ODD_NUMBERS = [np.inf, -np.inf, np.nan, None, 0.0, -0.0, 1e200, -1e-200, 1e150, 1e-150]


def table(n_rows, seed, *, is_odd=False):
    """With `is_odd`, it has gaps, infinities, zeros, extreme sizes and unseen levels."""
    rng = np.random.default_rng(seed)
    a, c = rng.normal(size=(2, n_rows))
    b = rng.integers(-3, 6, n_rows) * 0.7
    shop, kind = rng.integers(40 + 5 * is_odd, size=n_rows), rng.integers(5, size=n_rows)
    seconds = rng.integers(1_500_000_000, 1_700_000_000, n_rows)
    when = pl.Series(seconds * 10**6).cast(pl.Datetime("us", "UTC"))
    when = when.dt.convert_time_zone("America/New_York")
    effects = np.random.default_rng(0).normal(size=(45, 5))
    y = np.sin(a - 0.37 * b + 2.5 * c) + np.clip(a / np.where(b == 0, 1, b), -1, 1) + (b * c > 0)
    y += (a + b > 1) + 1.0 * (a - c > 0) + effects[shop, kind] + effects[shop, 0]
    y += (when.dt.weekday() > 5).to_numpy() + np.sin(when.dt.hour().to_numpy() / 2)
    y += np.sin(when.dt.ordinal_day().to_numpy() / 30)
    columns = {
        "a": a.tolist(),
        "b": b.tolist(),
        "c": c.tolist(),
        "shop": [f"s{each}" for each in shop],
        "it's": [["", "x, y", "<b>", "é", "a|b"][each] for each in kind],
        "when": [each.astimezone(dt.UTC) for each in when],
    }
    for name, values in columns.items() if is_odd else ():
        pool = ODD_NUMBERS if name in "abc" else [None]
        for row in np.flatnonzero(rng.random(n_rows) < 0.15):
            values[row] = pool[rng.integers(len(pool))]
    zoned = pl.col("when").dt.convert_time_zone("America/New_York")
    return pl.DataFrame(columns | {"y": y}).with_columns(zoned)


@cache
def fitted(response="y", **keywords):
    data = table(1500, 1, is_odd=True)
    if response != "y":
        cuts = {"two": [2.0], "three": [1.0, 3.0]}[response]
        data = data.with_columns(y=pl.Series([f"k{each}" for each in np.digitize(data["y"], cuts)]))
    settings = {"n_trees": 24, "max_leaves": 10, "max_features": 0.3, "seed": 1} | keywords
    return tw.boost("y ~ .", data, derive=EVERY_KIND, **settings), data
