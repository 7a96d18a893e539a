"""Dividing a table of ten million rows into training and test rows."""

from functools import partial

import treewright as tw
from benchmarks.harness import best_time
from benchmarks.workloads import friedman

ROWS, COLUMNS = 10_000_000, 5


def run():
    x, _, label = friedman(ROWS, COLUMNS)
    print(f"\n**Dividing friedman({ROWS:,} × {COLUMNS})**\n\n| | seconds |\n|---|---|")
    for name, stratify in [("plain", None), ("stratified", label)]:
        divide = partial(tw.divide_train_test, x, seed=1, stratify=stratify)
        print(f"| {name} | {best_time(divide):.3g} |", flush=True)
