"""Cross-validation against folds that are grown, pruned and scored one by one."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest

import treewright as tw
from tables import mixed, table

LOSS = [[0, 1, 4], [2, 0, 1], [7, 3, 0]]


def row_costs(fit, rows, cost, loss):
    if fit.classes is None:
        return (fit.predict(rows) - rows.y.to_numpy()) ** 2
    truth = np.searchsorted(fit.classes, rows.y.to_numpy(object))
    if cost == "deviance":
        shares = fit.predict_proba(rows)[np.arange(len(rows)), truth]
        return -2 * np.log(np.where(shares > 0, shares, 1e-3))
    answers = np.searchsorted(fit.classes, fit.predict(rows))
    return np.array(loss or 1 - np.eye(len(fit.classes)))[truth, answers]


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(
    ("learner", "classes", "cost", "settings"),
    [
        (tw.tree, 0, "deviance", {}),
        (tw.tree, 3, "deviance", {}),
        (tw.tree, 2, "misclass", {}),
        (tw.cart, 0, "deviance", {"cp": 0.005}),
        (tw.cart, 2, "misclass", {"cp": 0.002, "criterion": "entropy"}),
        (tw.cart, 3, "misclass", {"loss": LOSS, "cp": 0.002}),
    ],
)
def test_each_size_is_scored_as_folds_would_score_it(learner, classes, cost, settings, is_weighted):
    rng = np.random.default_rng(classes)
    data = mixed(300, 7, classes, gaps=0.1 * (learner is tw.cart))
    data["w"] = rng.uniform(0.3, 3, 300) if is_weighted else 1.0
    folds = rng.integers(0, 5, 300)

    def grow(rows, price=1):
        priced = settings | {"cp": settings["cp"] * price} if "cp" in settings else settings
        return learner("y ~ . - w", rows, weights="w" if is_weighted else None, **priced)

    result = grow(data).cross_validate(data, folds, cost=cost)
    cps = [1e9, *(math.sqrt(a.cp * b.cp) for a, b in pairwise(result.table))]
    costs = np.zeros((len(cps), 300))
    for fold in range(5):
        rows, price = data[folds != fold], 1
        if learner is tw.cart and "loss" not in settings:
            # A cp is a share of the whole table's risk for each unit of weight, not of the fold's.
            whole, own = (grow(x).prune_path()[-1].cost / x.w.sum() for x in (data, rows))
            price = whole / own
        fit = grow(rows, price)
        for index, cp in enumerate(cps):
            pruned = fit.prune(cp=cp * price, cost=cost) if cp else fit
            scores = row_costs(pruned, data[folds == fold], cost, settings.get("loss"))
            costs[index, folds == fold] = scores
    shares = data.w.to_numpy() / data.w.sum()
    errors = costs @ shares
    spreads = np.linalg.norm((costs - errors[:, None]) * shares, axis=1)
    assert len(cps) > 3
    assert [row.cv_error for row in result.table] == pytest.approx(errors)
    assert [row.cv_se for row in result.table] == pytest.approx(spreads)


def test_the_two_rules():
    data = mixed(400, 1)
    result = tw.cart("y ~ .", data, cp=0.001).cross_validate(data, seed=1)
    lowest = min(result.table, key=lambda row: row.cv_error)
    near = [row.leaves for row in result.table if row.cv_error <= lowest.cv_error + lowest.cv_se]
    assert result.best("min").n_leaves == lowest.leaves
    assert result.best().n_leaves == min(near) < lowest.leaves


def test_a_drawn_seed_is_kept_and_threads_change_nothing():
    data = mixed(400, 1, classes=2)
    x, y = data.drop(columns="y"), data.y
    first = tw.cart("y ~ .", data).cross_validate(data, n_jobs=1)
    assert tw.cart(x, y).cross_validate(x, seed=first.seed, truth=y, n_jobs=7).table == first.table


@pytest.mark.parametrize("seed", range(3))
def test_heart_gets_a_small_tree_with_the_textbook_error(seed):
    heart = table("heart.csv")
    result = tw.cart("AHD ~ .", heart, cp=0.001).cross_validate(heart, seed=seed)
    assert result.best().n_leaves <= 8
    assert result.choice().cv_error < 0.26


def test_mistakes_in_the_folds_or_the_data():
    data = mixed(50, 0)
    fit = tw.tree("y ~ .", data)
    for folds in (1, 51, [0] * 50, [0, 1] * 24, [0, 1, None, 0, 1] * 10):
        with pytest.raises(ValueError, match="folds"):
            fit.cross_validate(data, folds)
    for other in (data[:40], mixed(50, 1), data.assign(y=100 * data.y)):
        with pytest.raises(ValueError, match="needs the training data"):
            fit.cross_validate(other)
    weighted = tw.tree("y ~ .", data, weights=np.arange(1, 51))
    assert fit.cross_validate(data[::-1]).n_folds == weighted.cross_validate(data).n_folds == 10
    with pytest.raises(ValueError, match="with their weights"):
        weighted.cross_validate(data[::-1])


def test_a_cut_that_the_folds_cannot_repeat_is_refused():
    data = mixed(300, 0, classes=3)
    fit = tw.tree("y ~ .", data, mindev=0)
    for cut in fit.snip(2), fit.prune(leaves=4, cost="misclass"):
        with pytest.raises(ValueError, match="cross-validate the tree as it was grown"):
            cut.cross_validate(data)
    pruned = fit.prune(leaves=4)
    assert pruned.cross_validate(data).table[-1].leaves == pruned.n_leaves


def test_the_result_survives_pickling():
    data = mixed(300, 0, classes=3)
    result = tw.tree("y ~ .", data).cross_validate(data, seed=1, cost="misclass")
    copy = pickle.loads(pickle.dumps(result))
    assert (copy.table, str(copy.best())) == (result.table, str(result.best()))
