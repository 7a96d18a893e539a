"""Bayesian additive regression trees."""

from dataclasses import replace
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.training import Prepared, prepare
from treewright._fitted.bart import FittedBart
from treewright._learners.bart_schedule import Lengthener
from treewright._learners.missing_codes import rows_with_codes
from treewright._learners.noise_prior import sigma_scale
from treewright._learners.signature import learner
from treewright._models.bart import Bart
from treewright._progress import progress_bar
from treewright._settings.bart import BartSettings

# What a tree usually takes: in each kept draw, and beside its labels while a chain runs.
BYTES_PER_DRAW = 60
BYTES_PER_TREE = 500


@learner(BartSettings)
def bart(formula: Any, data: Any, given: BartSettings) -> Bart:
    """Samples a sum of small trees for a numeric response, or for two classes by the probit model.

    Call it as `bart("y ~ .", data)` or `bart(X, y)`. The priors and their defaults are those of
    Chipman, George and McCulloch (2010).

    Args:
        n_trees: The trees in the sum.
        n_draws: The draws that each chain keeps.
        burn_in: The iterations that each chain discards first. By default 200, or 1,200 if the
            chains do not agree sooner.
        n_chains: Independent chains, which run in parallel.
        thin: The iterations for each kept draw. By default the draws span 1,000 iterations, or
            3,000 if the chains do not agree sooner.
        informed: Whether to propose cuts by how well they fit, which mixes faster but doubles the
            time of an iteration. By default, only if `thin` is left out.
        base: The prior probability that a root splits.
        power: A node at depth d splits with prior probability `base * (1 + d) ** -power`.
        k: The prior standard deviations of the sum that reach the ends of the response's range, or
            ±3 on the probit scale. A larger `k` gives a smoother fit.
        sigma_df: The degrees of freedom of the inverse chi-squared prior for sigma².
        sigma_quantile: The prior probability that sigma is below `sigma_guess`.
        sigma_guess: By default, the residual standard deviation of a linear regression.
        max_bins: The most bins of a numeric predictor, between which a tree can cut.
        drop_wild: Whether to leave out, with a warning, a response such as 99999 that is far from
            all others, is spelt like a code for a missing value, and cannot be predicted.
    """
    threads = given.threads
    prepared = prepare(formula, data, given.task, None, threads=threads)
    schema, training = prepared.schema, prepared.training
    settings = given.resolved(schema)
    n_trees, n_draws, n_chains = settings.n_trees, settings.n_draws, settings.n_chains
    kept = n_chains * n_trees * (n_draws * BYTES_PER_DRAW + BYTES_PER_TREE)
    running = n_chains * n_trees * prepared.n_rows
    _checks.memory(kept + running, f"n_trees={n_trees}, n_draws={n_draws} and n_chains={n_chains}")
    n_coded = 0
    if training.n_classes:
        _require_two_classes(prepared)
        scale = 1.0
    else:
        if settings.drop_wild and (is_code := rows_with_codes(training, threads)).any():
            n_coded = int(is_code.sum())
            _checks.warn(
                f"the response {schema.response.name!r} holds {training.response[is_code][0]:.15g},"
                " which is far from its other values and looks like a code for a missing one, so"
                f" {n_coded:,} of {len(is_code):,} rows are left out; drop_wild=False keeps them"
            )
            training = training.take(~is_code)
        scale = sigma_scale(
            training, settings.sigma_guess, settings.sigma_df, settings.sigma_quantile
        )
    n_rows = training.table.n_rows
    lengthen = Lengthener(settings, n_rows)
    iterations = n_chains * lengthen.most_iterations
    with progress_bar(given.progress, iterations, "iteration") as report:
        engine = _core.fit_bart(
            training, settings.for_engine(), scale, lengthen.current, lengthen, threads, report
        )
        if report is not None:
            report(iterations)
    used = replace(settings, burn_in=lengthen.current.burn_in, thin=lengthen.current.thin)
    n_dropped = prepared.n_dropped + n_coded
    return Bart(FittedBart(engine, schema, used, n_rows, n_dropped, given.n_jobs, n_coded=n_coded))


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
