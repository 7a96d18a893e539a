"""Times contenders side by side, each in a fresh process, and prints one table for each contest."""

import ctypes
import multiprocessing
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.workloads import Problem, Shape

CORES = len(os.sched_getaffinity(0))
US = "treewright"
# A call is repeated, and its best time kept, until this much time is spent or it has run 5 times.
REPEAT_SECONDS = 3.0
# A longer fit is measured in only the first of a contest's runs.
MAX_RERUN_SECONDS = 8.0
TIMINGS = ("fit_seconds", "predict_seconds", "one_microseconds")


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
    # Whether `predict` gives probabilities instead, which `figures` is then to judge.
    gives_proba: bool = False


@dataclass
class Result:
    fit_seconds: float
    peak_mb: float | None = None
    predict_seconds: float | None = None
    one_microseconds: float | None = None
    error: float | None = None
    figures: dict[str, float] = field(default_factory=dict)


# A peer in another language times itself, and returns the result.
Contender = Callable[[Any], Entry | Result]


def contest(
    title: str, problem: Problem | Shape, contenders: Mapping[str, Contender], runs: int = 1
) -> dict[str, Result]:
    """Measures the contenders, of which ours is first, and prints each time over ours.

    They take turns, and each time and each ratio is the median over the runs.
    """
    # BENCH_PEERS=LightGBM,YDF narrows the field while tuning.
    results: dict[str, list[Result]] = {
        name: [] for name in contenders if name == US or is_chosen("BENCH_PEERS", name)
    }
    for _ in range(runs):
        for name, own in results.items():
            is_slow = own and own[0].fit_seconds > MAX_RERUN_SECONDS
            own.append(own[0] if is_slow else in_fresh_process(measure, contenders[name], problem))
    _print(f"{title}: {problem}", results)
    return {name: _median(own) for name, own in results.items()}


def fresh_process() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def in_fresh_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with fresh_process() as process:
        return process.submit(function, *arguments).result()


def is_chosen(variable: str, name: str) -> bool:
    """Whether an environment variable lists the name, or is not set."""
    return name in os.environ.get(variable, name).split(",")


def _median(runs: list[Result]) -> Result:
    timed = [name for name in TIMINGS if getattr(runs[0], name) is not None]
    medians = {name: statistics.median(getattr(run, name) for run in runs) for name in timed}
    return replace(runs[0], **medians)


def seconds_per_call(call: Callable[[], Any]) -> float:
    """For a call too quick to time by itself."""
    calls = max(1, int(0.05 / best_time(call)))
    return best_time(lambda: [call() for _ in range(calls)]) / calls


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


def reset_peak() -> float:
    """Returns the resident size from which the new peak starts."""
    before = release_free_memory()
    Path("/proc/self/clear_refs").write_text("5")
    return before


def added_mb(call: Callable[[], Any]) -> float:
    before = reset_peak()
    result = call()
    added = memory_mb("VmHWM") - before
    del result
    return added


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


def measure(contender: Contender, problem: Problem | Shape) -> Result:
    problem.load()
    entry = contender(problem)
    if isinstance(entry, Result):
        return entry
    before = reset_peak()
    start = time.perf_counter()
    model = entry.fit()
    first = time.perf_counter() - start
    result = Result(first, peak_mb=memory_mb("VmHWM") - before)
    result.figures["model MB"] = max(0.0, release_free_memory() - before)
    result.fit_seconds = best_time(entry.fit, 5 if first > 0.02 else 200, [first])
    if (predict := entry.predict) is not None:
        answers = np.asarray(predict(model))
        result.error = None if entry.gives_proba else _error(answers, problem.test_y)
        result.predict_seconds = best_time(lambda: predict(model), 20)
    if entry.predict_one is not None:
        result.one_microseconds = seconds_per_call(entry.predict_one(model)) * 1e6
    if entry.figures is not None:
        result.figures |= entry.figures(model)
    return result


def _error(predicted: np.ndarray, truth: np.ndarray) -> float:
    """The misclassification rate, or the root mean squared error."""
    if truth.dtype.kind == "f":
        return float(np.sqrt(np.mean((predicted - truth) ** 2)))
    return float(np.mean(predicted != truth))


def _print(title: str, runs: Mapping[str, list[Result]]) -> None:
    results, ours = {name: _median(own) for name, own in runs.items()}, next(iter(runs.values()))

    def timing(contender: str, name: str) -> str:
        pairs = zip(runs[contender], ours, strict=True)
        times = [(getattr(own, name), getattr(base, name)) for own, base in pairs]
        text = plain(getattr(results[contender], name))
        if runs[contender] is ours or not all(times[0]):
            return text
        return f"{text} ({statistics.median(own / base for own, base in times):.2f}×)"

    def plain(value: float | None) -> str:
        return "" if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"

    extra = list(dict.fromkeys(name for result in results.values() for name in result.figures))
    rows = [["", "fit s", "predict s", "one row µs", "held-out error", "peak MB", *extra]]
    rows += [
        [
            name,
            *(timing(name, each) for each in TIMINGS),
            plain(result.error),
            plain(result.peak_mb),
            *(plain(result.figures.get(figure)) for figure in extra),
        ]
        for name, result in results.items()
    ]
    print_table(title, rows)


def print_table(title: str, rows: list[list[str]]) -> None:
    """In Markdown, with the first row as the header, and without empty columns."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    columns = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    lines.insert(1, "|" + "|".join("-" * (len(column[0]) + 2) for column in columns) + "|")
    print(f"\n**{title}**\n", *lines, sep="\n", flush=True)
