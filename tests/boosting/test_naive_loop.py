"""With a bin for each value, boosting equals a plain loop over rows."""

import numpy as np
import pytest

import treewright as tw

LOSSES = ["squared", "absolute", "quantile", "poisson", "logistic", "multinomial"]
LOSSES += ["gamma", "tweedie", "huber"]
POWER, DELTA = 1.3, 0.8
PARAMETERS = {"quantile": {"quantile": 0.8}, "tweedie": {"power": POWER}, "huber": {"delta": DELTA}}
SHARES = {"absolute": 0.5, "quantile": 0.8}


def weighted_quantile(values, weights, share):
    order = np.argsort(values)
    reached = np.cumsum(weights[order]) / weights.sum()
    low, high = np.searchsorted(reached, [share - 1e-12, share + 1e-12])
    return (values[order][low] + values[order][high]) / 2


def start(loss, y, w):
    if loss in (*SHARES, "huber"):
        return [weighted_quantile(y, w, SHARES.get(loss, 0.5))]
    mean = np.average(y, weights=w)
    if loss == "multinomial":
        return np.log(np.bincount(y, w) / w.sum())
    if loss == "logistic":
        return [np.log(mean / (1 - mean))]
    return [np.log(mean) if loss in ("poisson", "gamma", "tweedie") else mean]


def terms(loss, scores, y):
    """Gradients and hessians, rows × outputs; each row's loss; and the answers."""
    score, ones = scores[:, 0], np.ones_like(scores)
    # A row that lies on the quantile does so exactly, whatever the rounding here.
    error = np.where(np.abs(score - y) < 1e-12, 0, score - y)
    if loss == "squared":
        return error[:, None], ones, error**2, score
    if loss in SHARES:
        scale = 2 if loss == "absolute" else 1
        slope = scale * ((error > 0) - SHARES[loss]) * (error != 0)
        return slope[:, None], ones, slope * error, score
    if loss == "huber":
        size = np.abs(error)
        losses = np.where(size < DELTA, error**2 / 2, DELTA * (size - DELTA / 2))
        weight = DELTA / np.maximum(size, DELTA)
        return (weight * error)[:, None], weight[:, None], losses, score
    if loss == "gamma":
        ratio = y / np.exp(score)
        return 1 - ratio[:, None], ratio[:, None], 2 * (ratio - np.log(ratio) - 1), np.exp(score)
    if loss == "tweedie":
        mean, p = np.exp(score), POWER
        observed, expected = y * mean ** (1 - p), mean ** (2 - p)
        deviance = 2 * (y ** (2 - p) / (1 - p) / (2 - p) - observed / (1 - p) + expected / (2 - p))
        hessian = (p - 1) * observed + (2 - p) * expected
        return (expected - observed)[:, None], hessian[:, None], deviance, mean
    if loss == "poisson":
        mean = np.exp(scores)
        deviance = 2 * (y * (np.log(np.maximum(y, 1e-9)) - score) - y + mean[:, 0])
        return mean - y[:, None], mean, deviance, mean[:, 0]
    odds = np.exp(np.c_[0 * score, score] if loss == "logistic" else scores)
    p = odds / odds.sum(axis=1, keepdims=True)
    truth, classes = np.eye(p.shape[1])[y], p.shape[1]
    gradient, hessian, losses = p - truth, p * (1 - p), -np.log(p[truth == 1])
    if loss == "logistic":
        return gradient[:, 1:], hessian[:, 1:], losses, p
    return gradient, hessian * classes / (classes - 1), losses, p


def left_sides(column):
    gaps = np.isnan(column)
    for gaps_go_left in [False, True] if gaps.any() else [False]:
        for value in np.unique(column[~gaps])[1:]:
            yield (column < value) | (gaps & gaps_go_left)
    yield ~gaps


def grow(x, g, h, longest, max_leaves, max_depth, min_samples_leaf, l2):
    """The rows and the Newton step of each leaf."""

    def step(rows):
        return np.clip(-g[rows].sum() / (h[rows].sum() + l2), -longest, longest)

    def score(rows):
        value = step(rows)
        return -value * (2 * g[rows].sum() + (h[rows].sum() + l2) * value)

    def leaf(rows, depth):
        best, sides = score(rows), None
        for column in x[rows].T if depth != max_depth else []:
            for left in left_sides(column):
                if min(left.sum(), (~left).sum()) >= min_samples_leaf:
                    total = score(rows[left]) + score(rows[~left])
                    if total > best * (1 + 1e-11):
                        best, sides = total, (rows[left], rows[~left])
        return best - score(rows), sides, rows, depth

    leaves = [leaf(np.arange(len(x)), 0)]
    while len(leaves) != max_leaves and any(each[1] for each in leaves):
        _, sides, _, depth = leaves.pop(int(np.argmax([each[0] for each in leaves])))
        leaves += [leaf(side, depth + 1) for side in sides]
    return [(rows, step(rows)) for _, _, rows, _ in leaves]


def naive_boost(x, y, w, loss, n_trees, learning_rate, **limits):
    scores, curve = np.tile(start(loss, y, w), (len(y), 1)), []
    longest = np.inf if loss in ("squared", "huber", *SHARES) else 1 / learning_rate
    for index in range(n_trees):
        gradients, hessians, _, _ = terms(loss, scores, y)
        if loss == "quantile" and index % 2 == 0:
            residuals = y - scores[:, 0]
            level = 0.02 + 0.96 * ((0.5 + index // 2 * 0.618034) % 1)
            errors = weighted_quantile(residuals, w, level) - residuals
            gradients = np.sign(errors.round(12))[:, None]
        for output, (g, h) in enumerate(zip(gradients.T, hessians.T, strict=True)):
            for rows, value in grow(x, g * w, h * w, longest, **limits):
                if loss in SHARES:
                    value = weighted_quantile(y[rows] - scores[rows, 0], w[rows], SHARES[loss])
                scores[rows, output] += learning_rate * value
        if loss == "quantile":
            scores += weighted_quantile(y - scores[:, 0], w, SHARES[loss])
        curve.append(np.average(terms(loss, scores, y)[2], weights=w))
    return terms(loss, scores, y)[3], curve


@pytest.mark.slow
@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("seed", "is_weighted", "gaps", "max_leaves", "max_depth", "min_samples_leaf", "l2", "rate"),
    [
        (0, False, 0.0, None, 1, 1, 0.0, 0.1),
        (1, False, 0.2, None, 2, 5, 0.0, 0.3),
        (2, True, 0.0, 5, None, 4, 0.0, 0.7),
        (3, True, 0.2, 6, 3, 3, 2.5, 0.4),
    ],
)
def test_equals_the_naive_loop(
    loss, seed, is_weighted, gaps, max_leaves, max_depth, min_samples_leaf, l2, rate
):
    rng = np.random.default_rng(seed)
    x = np.c_[rng.normal(size=(70, 2)).round(1), rng.integers(0, 4, 70)]
    signal = x[:, 0] + np.abs(x[:, 1]) - 0.5 * x[:, 2] + rng.normal(size=70)
    y = {
        "poisson": rng.poisson(np.exp(signal / 2)).astype(float),
        "gamma": rng.gamma(2, np.exp(signal / 2)),
        "tweedie": rng.poisson(np.exp(signal / 2)) * rng.random(70),
        "logistic": (signal > 0).astype(int),
        "multinomial": np.digitize(signal, [-1, 1]),
    }.get(loss, signal)
    x[rng.permuted(np.arange(70)[:, None] < [70 * gaps] * 3, axis=0)] = np.nan
    w = rng.uniform(0.5, 3, 70) if is_weighted else np.ones(70)
    settings = {
        "n_trees": 4,
        "learning_rate": rate,
        "max_leaves": max_leaves,
        "max_depth": max_depth,
        "min_samples_leaf": min_samples_leaf,
        "l2": l2,
    }
    answers, curve = naive_boost(x, y, w, loss, **settings | {"l2": l2 * w.mean()})
    weights, parameters = w if is_weighted else None, PARAMETERS.get(loss, {})
    model = tw.boost(x, y, loss=loss, weights=weights, **parameters, **settings)
    ours = model.predict(x) if model.classes is None else model.predict_proba(x)
    np.testing.assert_allclose(ours, answers, rtol=1e-9, atol=1e-10)
    np.testing.assert_allclose(model.train_curve, curve, rtol=1e-9)
