"""Times contenders side by side, each in a fresh process, and prints one table for each contest."""

import ctypes
import multiprocessing
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workloads import Problem

CORES = len(os.sched_getaffinity(0))
US = "treewright"
# A call is repeated, and its best time kept, until this much time is spent or it has run 5 times.
REPEAT_SECONDS = 3.0


@dataclass
class Entry:
    """One library's calls on one problem. Imports and untimed conversions come before it."""

    fit: Callable[[], Any]
    # From the model to values or labels for the held-out rows.
    predict: Callable[[Any], Any] | None = None
    # From the model to a call that predicts one row.
    predict_one: Callable[[Any], Callable[[], Any]] | None = None
    # From the model to further figures for the table.
    figures: Callable[[Any], dict[str, float]] | None = None


@dataclass
class Result:
    fit_seconds: float
    peak_mb: float | None = None
    predict_seconds: float | None = None
    one_microseconds: float | None = None
    error: float | None = None
    figures: dict[str, float] = field(default_factory=dict)


# A peer in another language times itself, and returns the result.
Contender = Callable[[Problem], Entry | Result]


def contest(title: str, problem: Problem, contenders: Mapping[str, Contender]) -> dict[str, Result]:
    """Measures the contenders, of which ours is first, and prints each time over ours."""
    results = {}
    for name, contender in contenders.items():
        # BENCH_PEERS=LightGBM,YDF narrows the field while tuning.
        if name == US or name in os.environ.get("BENCH_PEERS", name).split(","):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                results[name] = process.submit(measure, contender, problem).result()
    _print(f"{title}: {problem}", results)
    return results


def best_time(call: Callable[[], Any], most_runs: int = 5, spent: Iterable[float] = ()) -> float:
    times = list(spent)
    while len(times) < most_runs and sum(times) < REPEAT_SECONDS:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
        del result
    return min(times)


def memory_mb(field_name: str = "VmRSS") -> float:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field_name}:\s+(\d+)", status)[0]) * 1024 / 1e6


def release_free_memory() -> float:
    """Returns the resident size once the allocator has handed back what is not in use."""
    ctypes.CDLL(None).malloc_trim(0)
    return memory_mb()


def run_r(script: str, problem: Problem) -> dict[str, float]:
    """Runs R with the data frames `train` and `test`, and reads `name=value` from its output."""
    with tempfile.TemporaryDirectory() as folder:
        problem.x.assign(y=problem.y).to_csv(f"{folder}/train.csv", index=False)
        problem.test_x.assign(y=problem.test_y).to_csv(f"{folder}/test.csv", index=False)
        prelude = """
            both <- rbind(read.csv("train.csv"), test <- read.csv("test.csv"))
            both[] <- lapply(both, function(v) if (is.numeric(v)) v else factor(v))
            train <- head(both, -nrow(test)); test <- tail(both, nrow(test))
            error <- function(p) {
                if (is.factor(test$y)) mean(p != test$y) else sqrt(mean((p - test$y)^2))
            }
            report <- function(...) cat(paste0(names(c(...)), "=", c(...)), "\\n")
        """
        Path(folder, "run.R").write_text(prelude + script)
        done = subprocess.run(
            ["Rscript", "run.R"], cwd=folder, stdout=subprocess.PIPE, text=True, check=True
        )
    return {name: float(value) for name, value in re.findall(r"(\w+)=(\S+)", done.stdout)}


def measure(contender: Contender, problem: Problem) -> Result:
    problem.load()
    entry = contender(problem)
    if isinstance(entry, Result):
        return entry
    before = release_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    start = time.perf_counter()
    model = entry.fit()
    first = time.perf_counter() - start
    result = Result(first, peak_mb=memory_mb("VmHWM") - before)
    result.figures["model MB"] = max(0.0, release_free_memory() - before)
    result.fit_seconds = best_time(entry.fit, 5 if first > 0.02 else 200, [first])
    if (predict := entry.predict) is not None:
        result.error = _error(np.asarray(predict(model)), problem.test_y)
        result.predict_seconds = best_time(lambda: predict(model), 20)
    if entry.predict_one is not None:
        call = entry.predict_one(model)
        calls = max(1, int(0.05 / best_time(call)))
        seconds = best_time(lambda: [call() for _ in range(calls)])
        result.one_microseconds = seconds / calls * 1e6
    if entry.figures is not None:
        result.figures |= entry.figures(model)
    return result


def _error(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The misclassification rate, or the root mean squared error."""
    if truth.dtype.kind == "f":
        return float(np.sqrt(np.mean((predicted - truth) ** 2)))
    return float(np.mean(predicted != truth))


def _print(title: str, results: Mapping[str, Result]) -> None:
    ours = next(iter(results.values()))

    def timing(result: Result, name: str) -> str:
        value, base = getattr(result, name), getattr(ours, name)
        ratio = f" ({value / base:.2f}×)" if value and base and result is not ours else ""
        return plain(value) + ratio

    def plain(value: float | None) -> str:
        return "" if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"

    extra = list(dict.fromkeys(name for result in results.values() for name in result.figures))
    rows = [["", "fit s", "predict s", "one row µs", "held-out error", "peak MB", *extra]]
    rows += [
        [
            name,
            *(timing(result, t) for t in ("fit_seconds", "predict_seconds", "one_microseconds")),
            plain(result.error),
            plain(result.peak_mb),
            *(plain(result.figures.get(figure)) for figure in extra),
        ]
        for name, result in results.items()
    ]
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    columns = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    lines.insert(1, "|" + "|".join("-" * (len(column[0]) + 2) for column in columns) + "|")
    print(f"\n**{title}**\n", *lines, sep="\n", flush=True)
