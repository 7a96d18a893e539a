"""Bayesian additive regression trees."""

from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.training import Prepared, Task, prepare
from treewright._learners.noise_prior import sigma_scale
from treewright._models.bart import Bart
from treewright._models.base import Fit
from treewright._progress import progress_bar

# What a tree usually takes: in each kept draw, and beside its labels while a chain runs.
BYTES_PER_DRAW = 60
BYTES_PER_TREE = 500


def bart(
    formula: Any,
    data: Any,
    /,
    *,
    n_trees: int = 200,
    n_draws: int = 1000,
    burn_in: int = 100,
    n_chains: int = 2,
    thin: int = 1,
    base: float = 0.95,
    power: float = 2.0,
    k: float = 2.0,
    sigma_df: float = 3.0,
    sigma_quantile: float = 0.9,
    sigma_guess: float | None = None,
    max_bins: int = 255,
    task: Task | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Bart:
    """Samples a sum of small trees for a numeric response, or for two classes by the probit model.

    Call it as `bart("y ~ .", data)` or `bart(X, y)`. The priors and their defaults are those of
    Chipman, George and McCulloch (2010).

    Args:
        n_trees: The trees in the sum.
        n_draws: The draws that each chain keeps.
        burn_in: The iterations that each chain discards first.
        n_chains: Independent chains, which run in parallel.
        thin: The iterations for each kept draw.
        base: The prior probability that a root splits.
        power: A node at depth d splits with prior probability `base * (1 + d) ** -power`.
        k: The prior standard deviations of the sum that reach the ends of the response's range, or
            ±3 on the probit scale. A larger `k` gives a smoother fit.
        sigma_df: The degrees of freedom of the inverse chi-squared prior for sigma².
        sigma_quantile: The prior probability that sigma is below `sigma_guess`.
        sigma_guess: By default, the residual standard deviation of a linear regression.
        max_bins: The most bins of a numeric predictor, between which a tree can cut.
    """
    if sigma_guess is not None:
        sigma_guess = _checks.real("sigma_guess", sigma_guess, above=0)
    settings: dict[str, Any] = {
        "n_trees": _checks.whole("n_trees", n_trees, 1),
        "n_draws": _checks.whole("n_draws", n_draws, 1),
        "burn_in": _checks.whole("burn_in", burn_in, 0, _checks.NO_LIMIT),
        "n_chains": _checks.whole("n_chains", n_chains, 1),
        "thin": _checks.whole("thin", thin, 1, _checks.NO_LIMIT),
        "base": _checks.real("base", base, above=0, below=1),
        "power": _checks.real("power", power, least=0),
        "k": _checks.real("k", k, least=0.01, most=1e6),
        "sigma_df": _checks.real("sigma_df", sigma_df, least=0.1, most=1e6),
        "sigma_quantile": _checks.real("sigma_quantile", sigma_quantile, above=0, below=1),
        "sigma_guess": sigma_guess,
        "max_bins": _checks.whole("max_bins", max_bins, 2, 255),
        "seed": _checks.seed(seed),
    }
    threads = _checks.threads(n_jobs)
    prepared = prepare(formula, data, task, None)
    training = prepared.training
    n_trees, n_draws, n_chains = settings["n_trees"], settings["n_draws"], settings["n_chains"]
    kept = n_chains * n_trees * (n_draws * BYTES_PER_DRAW + BYTES_PER_TREE)
    running = min(n_chains, threads) * n_trees * training.table.n_rows
    _checks.memory(kept + running, f"n_trees={n_trees}, n_draws={n_draws} and n_chains={n_chains}")
    if training.n_classes:
        _require_two_classes(prepared)
        scale = 1.0
    else:
        scale = sigma_scale(training, sigma_guess, settings["sigma_df"], settings["sigma_quantile"])
    iterations = n_chains * (settings["burn_in"] + n_draws * settings["thin"])
    with progress_bar(progress, iterations, "iteration") as report:
        engine = _core.bart.fit(training, settings, scale, threads, report)
    return Bart(engine, prepared.schema, Fit.of("bart", settings, prepared), n_jobs)


def _require_two_classes(prepared: Prepared) -> None:
    name, n_classes = prepared.schema.response.name, prepared.schema.n_classes
    n_present = len(np.unique(prepared.training.response))
    if n_present == 1:
        raise ValueError(f"the response {name!r} has only one class; bart needs two")
    if n_classes > 2:
        unused = "drop those without rows, or " if n_present == 2 else ""
        raise ValueError(
            f"bart takes a numeric response or two classes, but {name!r} has {n_classes} classes;"
            f" {unused}use forest or boost"
        )
