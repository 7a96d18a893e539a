"""The share of a large fit that only one thread can work on, estimated in two ways."""

import statistics
import time
from functools import partial

import treewright as tw
from benchmarks.harness import CORES, print_table
from benchmarks.workloads import Problem
from treewright._core import seconds_spun

RUNS = 3
FITS = {
    "One full tree": partial(tw.tree, mindev=0),
    "A forest of 20 trees": partial(tw.forest, n_trees=20, min_samples_leaf=5, seed=1),
    "Boosting, 100 trees": partial(tw.boost, n_trees=100),
}


def _seconds_worked():
    return time.process_time() - seconds_spun()


def _timed(fit):
    """Seconds on the clock, and of all threads' work."""
    start, used = time.perf_counter(), _seconds_worked()
    fit()
    return time.perf_counter() - start, _seconds_worked() - used


def _shares(fit):
    (alone, _), (shared, work) = (_timed(partial(fit, n_jobs=n)) for n in (1, CORES))
    by_idleness = (CORES * shared - work) / (CORES - 1) / work
    karp_flatt = (CORES * shared / alone - 1) / (CORES - 1)
    return alone, shared, by_idleness, karp_flatt


def run():
    problem = Problem("friedman", "classification", 1_000_000).load()
    rows = [["fit", "1 thread s", f"{CORES} threads s", "serial by idle time", "by Karp-Flatt"]]
    for name, fit in FITS.items():
        runs = [_shares(partial(fit, problem.x, problem.y)) for _ in range(RUNS)]
        alone, shared, *shares = map(statistics.median, zip(*runs, strict=True))
        rows.append([name, f"{alone:.2f}", f"{shared:.2f}", *map("{:.1%}".format, shares)])
    print_table(f"Serial share: {problem}", rows)
