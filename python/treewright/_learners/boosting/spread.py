"""Learns the size of a self-tuned model's errors from those on its held-out rows."""

import base64
from dataclasses import replace

import numpy as np

from treewright import _core
from treewright._data.schema import Schema
from treewright._data.training import Training
from treewright._data.values import Floats
from treewright._fitted.spread import Spread, scale_schema, scale_table
from treewright._holdout import sampling
from treewright._holdout.rows import LocalRows
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._learners.boosting.outliers import cap_of
from treewright._learners.boosting.race import MIN_SIGNAL, RaceResult, race
from treewright._saving.engines import to_payload
from treewright._saving.envelope import FORMAT_VERSION
from treewright._settings.boost import BoostSettings
from treewright._settings.link import inverse

# These bound its share of a fit's time.
_MAX_ROWS, _MAX_COLUMNS = 8_000, 40
_SETTINGS = BoostSettings(
    n_trees=1,
    loss="gamma",
    learning_rate=0.2,
    max_leaves=5,
    l2=5,
    max_features=0.6,
    max_bins=63,
    seed=0,
)
# Even in the log-odds, so that the tails are as exact as the middle.
_LEVELS = np.r_[0, 1 / (1 + np.exp(np.linspace(7, -7, 99))), 1].round(6)


def learn_spread(
    schema: Schema, judging: Judging, result: RaceResult, model: _core.Booster, threads: int
) -> Spread:
    """`result` is that of the race on `judging` which chose the `model`."""
    answers = inverse(model.link, result.scores)
    columns = sorted(np.argsort(model.gains(), kind="stable")[::-1][:_MAX_COLUMNS].tolist())
    order = np.argsort(judging.held_out)
    rows, answers = judging.judged.take(judging.held_out[order]), answers[order]
    groups = rows.groups
    if rows.times is not None:
        # Neighbours in time share their errors, so each period is held out whole.
        groups = np.repeat(np.arange(len(judging.folds)), [len(x) for _, x in judging.folds])
        groups = groups[order].astype(np.uint64)
    # Answers that are mostly luck differ between the folds' models and the final one.
    table = scale_table(rows.table, columns, answers * (result.significance >= MIN_SIGNAL))
    errors = Training(table, rows.response - answers, 0, rows.weights, groups=groups)
    errors = sampling.sample(LocalRows(errors), 0, _MAX_ROWS)

    sizes = np.abs(errors.response)
    # The gamma loss takes no zeros, and a few outliers should not shape it.
    sizes = np.minimum(sizes, cap_of(sizes) or np.inf)
    sized = errors._replace(response=sizes + (sizes.mean() or 1e-80) / 100)
    objective = Objective(scale_schema(schema, columns), None, None, None)
    settings = replace(_SETTINGS, min_samples_leaf=max(10, len(sizes) // 100)).resolved(
        objective.schema
    )
    bins, folds = _core.bin_table(sized, settings.bin_limit, threads), Judging.on_folds(sized, 0)
    scaled, weights = errors.response / sized.response.mean(), errors.weights
    if folds.folds:
        result = race([settings], objective, folds, bins, threads)
        settings = replace(settings, n_trees=result.rounds)
        scaled, weights = (
            errors.response[folds.held_out] / np.exp(result.scores[:, 0]),
            folds.weights,
        )
    engine = objective.fit(settings, sized, None, bins, threads)
    is_positive = bool(judging.training.response.min() >= 0)
    quantiles = _conformal_quantiles(scaled, np.ones(len(scaled)) if weights is None else weights)
    saved = base64.b64encode(to_payload(engine)).decode()
    return Spread(saved, FORMAT_VERSION, columns, _LEVELS, quantiles, is_positive)


def _conformal_quantiles(values: Floats, weights: Floats) -> Floats:
    """A new value falls below the i-th of n with a chance of i / (n + 1)."""
    order = np.argsort(values)
    weights = weights[order] / weights.mean()
    chances = (np.cumsum(weights) - weights / 2 + 0.5) / (len(values) + 1)
    return np.asarray(np.interp(_LEVELS, chances, values[order]))
