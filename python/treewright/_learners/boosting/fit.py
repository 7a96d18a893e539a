"""The local fit."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from treewright import _checks, _core
from treewright._data.response import ResponseKind
from treewright._data.schema import Schema
from treewright._data.training import Training, prepare
from treewright._fitted.boost import Baseline, FittedBoosting, bounded
from treewright._holdout.rows import LocalRows, Rows, whole
from treewright._learners.boosting import continuation, driver
from treewright._learners.boosting.backend import Grow
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.validation import read_validation
from treewright._learners.signature import learner
from treewright._models.boosting import Boosting
from treewright._settings.boost import BoostSettings
from treewright._statistics.frequencies import count_unit

_SCORE_BYTES = 8


@learner(BoostSettings)
def boost(formula: Any, data: Any, given: BoostSettings) -> Boosting:
    """Fits gradient-boosted trees to `(formula, data)` or `(X, y)`.

    Without `n_trees` the fit tunes itself: it chooses its rounds, and each setting that is left
    out, by held-out loss, and then learns from every row. With `n_trees` it is one plain fit, and
    a setting that is left out has the value in brackets.

    Args:
        n_trees: Rounds of boosting. With three or more classes, each adds a tree per class.
        learning_rate: The shrinkage of each tree, at most 1 [0.1].
        max_leaves: A tree grows by splitting the leaf that gains most, up to this many leaves.
            `None` sets no limit [31].
        max_depth: A further limit; 1 gives stumps.
        min_samples_leaf: The fewest rows in a leaf [20].
        l2: The penalty on the squares of the leaves' values, in rows [0].
        subsample: The fraction of the rows, drawn afresh, that each round learns from [1].
        max_features: The predictors drawn at each split: a count, a fraction or "sqrt" [1.0].
        random_thresholds: The fraction of the trees in which a number offers each split only one
            cut, drawn at random [0].
        path_smoothing: A leaf's value moves toward its parent's, as if it had this many more
            rows there [0].
        shared_splits: With three or more classes, whether the trees of one round have the same
            splits, which makes a round far quicker [False].
        max_bins: The most bins of a numeric predictor, up to 255. `None` is 255, but gives a bin
            to each value of a predictor whose values repeat, such as a day. "auto" is `None`, but
            255 in a plain fit of 100,000 rows or more.
        loss: By default "squared", "logistic", "multinomial", "cox" or, with an exposure,
            "poisson", to suit the response. Also "absolute", "huber", "quantile", "gamma",
            "tweedie", or a `function(truth, scores)` that gives gradients and hessians.
        quantile: The quantile that `loss="quantile"` estimates.
        power: The variance power of `loss="tweedie"`, between 1 and 2.
        delta: The error at which `loss="huber"` turns linear. By default 1.345 times a robust
            standard deviation of the errors.
        clip: `(low, high)`. A response beyond them counts as the nearer. A self-tuned model of the
            mean sets them if a few outliers hold most of its loss.
        shift: Added to every score. By it a self-tuned quantile gets its coverage right, and a
            self-tuned mean its total [0].
        monotone: 1 or -1 for each predictor with which the answer may only rise or only fall.
            A classifier's answer is the probability of `positive`, or of the last of many classes.
        positive: Of two classes, the event; by default the second.
        derive: Columns to work out from the predictors, such as ratios, weighted sums, means by
            level and calendar parts. A self-tuned fit chooses those that help, unless this is
            `False`. A list of recipes, as in a model's `settings`, names them [none].
        blend: Whether every other round belongs to a second model, which sees no derived column.
            The scores are the mean of the two [False].
        interactions: Lists of predictors. Each path through a tree stays within one list, and the
            predictors that are in none form one more.
        validation: A fraction of the rows to hold out, a table, `(X, y)`, `(X, y, weights)` or
            `(X, y, weights, exposure)`. It replaces the folds of a self-tuned fit.
        patience: Stop after this many rounds without a better validation loss, and keep the best.
        metric: What judges the held-out rows in place of the loss: a field of `Trial` by name, or
            `function(truth, answers, weights)`, lower being better.
        init: A fitted `Boosting` to add trees to. It is not changed.
        groups: A column's name or an array. Rows that share a value are held out together, so the
            fit is tuned for new groups. A column of groups is left out of `.`.
        time: A column's name or an array. Settings are judged on later rows, and the final fit
            learns from them all.
        exposure: A column's name or an array. The response is a count or a total over it, and the
            model answers with the rate for one unit.
    """
    threads, (given, init) = given.threads, continuation.continuing(given)
    if init is None:
        beside = {"exposure": given.exposure, "groups": given.groups, "time": given.time}
        prepared = prepare(
            formula, data, given.implied_task, given.weights, **beside, threads=threads
        )
    else:
        prepared = continuation.prepare_as(init.schema, formula, data, given)
        init = continuation.widened(init, prepared.schema)
    schema, training = prepared.schema, prepared.training
    _checks.memory(
        prepared.n_rows * schema.n_classes * _SCORE_BYTES, "a score for each row and class"
    )
    fitted = driver.fit(_Local(given, schema, training, prepared.n_dropped), given, init)
    if schema.kind is ResponseKind.SURVIVAL:
        fitted = replace(fitted, baseline=_baseline(fitted, training, init))
    return Boosting(fitted)


@dataclass(frozen=True)
class _Local:
    """The `Backend` of rows in this process."""

    given: BoostSettings
    schema: Schema
    training: Training
    n_dropped: int

    def prepare(self) -> tuple[Schema, Rows, int]:
        return self.schema, LocalRows(self.training), self.n_dropped

    def validation_rows(self, schema: Schema) -> Rows:
        is_weighted = self.training.weights is not None
        return LocalRows(read_validation(schema, self.given.validation, is_weighted))

    def bins(self, rows: Rows, max_bins: int | None) -> _core.Bins:
        return _core.bin_table(rows.gather(whole)[0], max_bins, self.given.threads)

    def grower(
        self, objective: Objective, rows: Rows, validation: Rows | None, bins: _core.Bins
    ) -> Grow:
        [training], held = (
            rows.gather(whole),
            None if validation is None else validation.gather(whole)[0],
        )

        def grow(settings: BoostSettings, report: Callable[[int], None] | None) -> _core.Booster:
            return objective.fit(settings, training, held, bins, self.given.threads, report)

        return grow


def _baseline(fitted: FittedBoosting, rows: Training, init: FittedBoosting | None) -> Baseline:
    risks = bounded(fitted.engine.predict(rows.table, fitted.threads()))
    unit = None if rows.weights is None else count_unit(rows.weights)
    times, hazards = _core.cox_baseline(rows, risks, unit or 0)
    baseline = Baseline(times, np.cumsum(hazards))
    if init is None or init.baseline is None:
        return baseline
    earlier = bounded(init.engine.predict(rows.table, fitted.threads()))
    # Of the rows that are still at risk at the end, as nearly as these rows tell.
    weights = np.exp(-risks * baseline.hazards[-1]) * (1 if rows.weights is None else rows.weights)
    weights = weights if weights.any() else np.ones(len(risks))
    scale = float(np.average(earlier, weights=weights) / np.average(risks, weights=weights))
    return continuation.extended(baseline, float(rows.response.max()), init.baseline, scale)
