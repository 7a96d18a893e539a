"""Boosted probabilities for one row and small batches beside LightGBM, and their memory."""

import statistics
from functools import partial

import pandas as pd
import polars as pl
import pyarrow as pa

from benchmarks.harness import CORES, added_mb, print_table, seconds_per_call
from benchmarks.suites.shapes import RUNS, fit_boost, fit_lightgbm
from benchmarks.workloads import SHAPES, shaped

WIDTHS = (20, 200)
SIZES = (1, 3, 10, 30, 100, 300, 1_000, 3_000, 10_000)
MEMORY_SHAPES = {
    "tall": (1_000_000, 100),
    **{name: SHAPES[name] for name in ("wide", "indicators")},
}


def _race(ours, peer, given):
    """Microseconds for each, and the median ratio. LightGBM gets its better count of threads."""
    times = [
        (
            seconds_per_call(ours),
            min(seconds_per_call(partial(peer.predict, given, num_threads=n)) for n in {1, CORES}),
        )
        for _ in range(RUNS)
    ]
    own, theirs = (statistics.median(each) * 1e6 for each in zip(*times, strict=True))
    return [f"{own:,.1f}", f"{theirs:,.1f}", f"{statistics.median(b / a for a, b in times):.2f}×"]


def batches(width, sizes=SIZES):
    x, y = shaped(max(sizes), width)
    model, peer = fit_boost(x, y), fit_lightgbm(x, y)
    rows = [["rows", "from", "treewright µs", "LightGBM µs", "ratio"]]
    row = dict(zip(model.predictors, x[0].tolist(), strict=True))
    one = partial(model.predict_proba_one, row)
    rows.append(["1", "a dict; LightGBM from an array", *_race(one, peer, x[:1])])
    for size in sizes:
        columns = dict(zip(model.predictors, x[:size].T.copy(), strict=True))
        frame, table = pd.DataFrame(columns), pa.table(columns)
        forms = {
            "an array": (x[:size], x[:size]),
            "pandas": (frame, frame),
            "pandas; LightGBM from an array": (frame, x[:size]),
            "polars; LightGBM from pandas": (pl.DataFrame(columns), frame),
            "pyarrow": (table, table),
        }
        for name, (own, theirs) in forms.items():
            rows.append(
                [f"{size:,}", name, *_race(partial(model.predict_proba, own), peer, theirs)]
            )
    print_table(f"Probabilities from {width} columns", rows)


def memory(shapes=MEMORY_SHAPES):
    rows = [["shape", "array MB", "added MB, with the result", "share"]]
    for name, arguments in shapes.items():
        x, y = shaped(*arguments)
        model = fit_boost(x[:20_000], y[:20_000])
        # The first prediction compiles the model and starts the threads.
        model.predict_proba(x[:1000])
        added, size = added_mb(partial(model.predict_proba, x)), x.nbytes / 1e6
        rows.append([name, f"{size:,.0f}", f"{added:.1f}", f"{added / size:.1%}"])
    print_table("Memory added by a prediction from a float32 array", rows)


def run():
    for width in WIDTHS:
        batches(width)
    memory()
