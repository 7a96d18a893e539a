"""BART: one chain of 200 trees and 100 + 1,000 iterations, on one thread."""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import treewright as tw
from benchmarks.harness import US, Entry, Result, contest, run_r
from benchmarks.workloads import Problem
from treewright._statistics.convergence import effective_size

TREES, BURN_IN, DRAWS = 200, 100, 1000
# The held-out rows whose draws are searched for autocorrelation.
TRACED_ROWS = 100


def mixing(sigma: np.ndarray, draws: np.ndarray, seconds: float) -> dict[str, float]:
    """Effective samples per second: of sigma, and the median over rows of draws × rows."""
    by_row = [effective_size(row[None]) for row in np.asarray(draws, float).T[:TRACED_ROWS]]
    return {
        "ESS/s of sigma": effective_size(np.asarray(sigma, float).reshape(1, -1)) / seconds,
        "ESS/s of f(x)": float(np.median(by_row)) / seconds,
    }


def entry(fit: Callable[[], Any], predict: Callable, traces: Callable, **more: Any) -> Entry:
    """`traces` goes from the model to its sigma and its draws × rows."""
    times = []

    def timed_fit() -> Any:
        start = time.perf_counter()
        model = fit()
        times.append(time.perf_counter() - start)
        return model

    return Entry(timed_fit, predict, figures=lambda m: mixing(*traces(m), min(times)), **more)


def treewright(problem: Problem) -> Entry:
    sizes = {"n_trees": TREES, "burn_in": BURN_IN, "thin": 1, "n_draws": DRAWS, "n_chains": 1}
    row = problem.one_row()
    return entry(
        lambda: tw.bart(problem.x, problem.y, **sizes, seed=0, n_jobs=1),
        lambda model: model.predict(problem.test_x),
        lambda model: (model.sigma, model.predict_draws(problem.test_x)),
        predict_one=lambda model: lambda: model.predict_one(row),
    )


def dbarts(problem: Problem) -> Result:
    figures = run_r(
        f"""
        x <- subset(train, select = -y); new_x <- subset(test, select = -y)
        fit_seconds <- system.time(fit <- dbarts::bart(
            x, train$y, ntree = {TREES}, nskip = {BURN_IN}, ndpost = {DRAWS}, nchain = 1,
            keeptrees = TRUE, keeptrainfits = FALSE, verbose = FALSE, seed = 0
        ))[["elapsed"]]
        predict_seconds <- system.time(draws <- predict(fit, new_x))[["elapsed"]]
        report(fit = fit_seconds, predict = predict_seconds, error = error(colMeans(draws)))
        report(trace = c(fit$sigma, draws[, 1:{TRACED_ROWS}]))
        """,
        problem,
    )
    traces = [value for name, value in figures.items() if name.startswith("trace")]
    sigma, *by_row = np.reshape(traces, (1 + TRACED_ROWS, DRAWS))
    return Result(
        figures["fit"],
        predict_seconds=figures["predict"],
        error=figures["error"],
        figures=mixing(sigma, np.transpose(by_row), figures["fit"]),
    )


def stochtree(problem: Problem) -> Entry:
    from stochtree import BARTModel

    x, test_x = problem.x.to_numpy(), problem.test_x.to_numpy()

    def fit() -> BARTModel:
        model = BARTModel()
        model.sample(
            x,
            problem.y,
            num_gfr=0,
            num_burnin=BURN_IN,
            num_mcmc=DRAWS,
            general_params={"random_seed": 0, "num_threads": 1},
            mean_forest_params={"num_trees": TREES},
        )
        return model

    return entry(
        fit,
        lambda model: model.predict(test_x, type="mean", terms="y_hat"),
        lambda model: (
            np.sqrt(model.global_var_samples),
            model.predict(test_x[:TRACED_ROWS], terms="y_hat").T,
        ),
    )


def bartz(problem: Problem) -> Entry:
    # JAX has no setting for its number of threads.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    from bartz.BART import gbart

    x, test_x = problem.x.to_numpy(), problem.test_x.to_numpy()

    def fit() -> gbart:
        model = gbart(x, problem.y, ntree=TREES, nskip=BURN_IN, ndpost=DRAWS, printevery=None)
        model.sigma.block_until_ready()
        return model

    # Compiles, so that the timed call need not.
    fit()
    return entry(
        fit,
        lambda model: np.asarray(model.predict(test_x)).mean(axis=0),
        lambda model: (model.sigma[-DRAWS:], model.predict(test_x)),
    )


def run(sizes: tuple[int, ...] = (1_000, 20_000)) -> None:
    contenders = {US: treewright, "dbarts": dbarts, "stochtree": stochtree, "bartz": bartz}
    for rows in sizes:
        problem = Problem("friedman", "regression", rows, columns=10, held_out=1_000)
        contest("BART, one chain on one thread", problem, contenders)
