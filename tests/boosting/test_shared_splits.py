"""One set of splits for all the classes' trees of a round."""

import numpy as np
import pytest

import treewright as tw


def clusters(rows, classes, seed=0):
    rng, centres = np.random.default_rng(seed), np.random.default_rng(9).normal(size=(classes, 6))
    y = np.arange(rows) % classes
    return 1.3 * centres[y] + rng.normal(size=(rows, 6)), y


def log_loss(model, x, y):
    return -np.log(model.predict_proba(x)[np.arange(len(y)), y]).mean()


def test_each_class_takes_its_newton_step_in_the_same_leaves():
    (x, y), rate, l2 = clusters(600, 5), 0.1, 2.0
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 600)
    model = tw.boost(
        x, y, task="classification", weights=weights, n_trees=3, shared_splits=True, l2=l2, seed=0
    )
    for round_ in (1, 2):
        shares = model.predict_proba(x, n_trees=round_)
        steps = np.column_stack([model.trees[5 * round_ + k].predict(x) for k in range(5)])
        _, leaves = np.unique(steps, axis=0, return_inverse=True)
        assert leaves.max() + 1 == model.trees[5 * round_].n_leaves > 5
        for k, p in enumerate(shares.T):
            gradients = np.bincount(leaves.ravel(), weights * (p - (y == k)))
            hessians = np.bincount(leaves.ravel(), weights * p * (1 - p) * 5 / 4)
            expected = -rate * gradients / (hessians + l2 * weights.mean())
            np.testing.assert_allclose(steps[:, k], expected[leaves.ravel()], atol=1e-7)


def test_the_curves_are_those_of_the_model_on_any_threads():
    (x, y), new = clusters(7000, 4), clusters(500, 4, 1)
    settings = {"task": "classification", "n_trees": 4, "shared_splits": True, "seed": 0}
    settings |= {"subsample": 0.7, "path_smoothing": 5, "validation": new}
    one, two = (tw.boost(x, y, n_jobs=jobs, **settings) for jobs in (1, 2))
    assert one._to_bytes() == two._to_bytes()
    assert one.train_curve[-1] == pytest.approx(log_loss(one, x, y))
    assert one.validation_curve[-1] == pytest.approx(log_loss(one, *new))


@pytest.mark.slow
def test_a_self_tuned_fit_shares_splits_only_where_that_is_better():
    x, y = clusters(1500, 12)
    assert tw.boost(x, y, task="classification", derive=False).settings["shared_splits"]
    # Here each class has a predictor of its own.
    x = np.random.default_rng(0).random((1500, 12))
    y = (4 * (x > 0.85) + np.random.default_rng(1).gumbel(size=x.shape)).argmax(axis=1)
    assert not tw.boost(x, y, task="classification", derive=False).settings["shared_splits"]


def test_monotone_constraints_rule_them_out():
    x, y = clusters(90, 3)
    with pytest.raises(ValueError, match="shared_splits cannot keep monotone"):
        tw.boost({"a": x[:, 0]}, y, task="classification", shared_splits=True, monotone={"a": 1})
