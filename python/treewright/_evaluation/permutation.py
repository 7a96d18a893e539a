"""How much worse a model does when a predictor is shuffled."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from treewright import _checks
from treewright._evaluation.measure import MetricLike, measure_for
from treewright._evaluation.metrics import METRICS
from treewright._evaluation.rows import answers_of, rows_to_score
from treewright._fitted.record import Fitted


def permutation_importance(
    model: Fitted,
    data: Any,
    metric: MetricLike = None,
    seed: int | None = None,
    *,
    truth: Any = None,
    weights: Any = None,
    exposure: Any = None,
    positive: Any = None,
    n_repeats: int = 5,
) -> tuple[dict[str, float], str]:
    """The mean rise in the measure for each predictor, largest first, and the measure's name."""
    n_repeats = _checks.whole("n_repeats", n_repeats, 1)
    measure = measure_for(model, metric, positive)
    if metric is None and measure.metric is METRICS["error_rate"]:
        # The error rate is blind to a class that is never the likeliest.
        measure = measure_for(model, "brier")
    table, observed = rows_to_score(model.schema, data, truth, weights, exposure)
    columns, threads = list(table.columns), model.threads()

    def loss() -> float:
        answers = answers_of(model, table._replace(columns=columns), threads)
        return measure.as_loss(measure.value(observed, answers))

    if not math.isfinite(base := loss()):
        raise ValueError(f"the {measure.metric.words} is {base} on these rows; pass another metric")
    by_origin = defaultdict(list)
    for at, variable in enumerate(model.schema.predictors):
        by_origin[variable.origin].append(at)
    rng, rises = np.random.default_rng(_checks.seed(seed)), np.zeros(len(columns))
    for _ in range(n_repeats):
        # One order serves every column, so that chance does not favour any of them.
        order = rng.permutation(table.n_rows)
        # Predictors of one origin move together, and get the same score.
        for positions in by_origin.values():
            for at in positions:
                columns[at] = table.columns[at][order]
            rises[positions] += loss() - base
            for at in positions:
                columns[at] = table.columns[at]
    return model.ranked(rises / n_repeats), measure.name
