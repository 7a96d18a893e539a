"""A forest against its own trees."""

import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from brute_force import arrays, best_gains, rows_by_node
from learners import outputs
from tables import mixed

EVERY_ROW = {"replace": False, "min_samples_leaf": 1}


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_forest_is_the_mean_of_its_trees(classes):
    train, new = mixed(400, 0, classes, gaps=0.1), mixed(300, 1, classes, gaps=0.2)
    fit = tw.forest("y ~ .", train, n_trees=7, min_samples_leaf=3, seed=1)
    mean = np.mean([outputs(tree, new) for tree in fit.trees], axis=0)
    np.testing.assert_allclose(outputs(fit, new), mean, atol=1e-12)
    assert "1) root" in str(fit.trees[-1])
    assert min(node.n for tree in fit.trees for node in tree.nodes()) == 3


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("criterion", "classes"), [("squared_error", 0), ("gini", 2), ("gini", 3), ("entropy", 2)]
)
def test_a_member_takes_the_best_split_and_side_for_gaps(criterion, classes, seed):
    data = mixed(90, seed, classes, gaps=0.25)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 90) if seed % 2 else np.ones(90)
    weights /= weights.mean()
    settings = {"criterion": criterion, "weights": weights if seed % 2 else None, "seed": seed}
    tree = tw.bagging("y ~ .", data, n_trees=1, **EVERY_ROW, **settings).trees[0]
    x, y = arrays(data)
    for node, rows in rows_by_node(tree, data):
        own = {name: column[rows] for name, column in x.items()}
        best = max(best_gains(own, y[rows], weights[rows], criterion, places_missing=True).values())
        assert (node.n, node.weight) == (rows.sum(), pytest.approx(weights[rows].sum()))
        if node.is_leaf:
            assert len(set(y[rows])) == 1 or best == -np.inf
        else:
            assert node.gain == pytest.approx(best, rel=1e-5, abs=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("criterion", "classes"), [("squared_error", 0), ("gini", 2), ("gini", 3)])
def test_a_member_without_sorted_lists_takes_a_column_at_its_best(criterion, classes, is_weighted):
    """With few columns drawn from many, nodes count by rank or sort for themselves."""
    data = mixed(100, classes, classes, gaps=0.25)
    weights = np.random.default_rng(0).uniform(0.5, 2, 100) if is_weighted else np.ones(100)
    weights /= weights.mean()
    settings = {"max_features": 1, "weights": weights, "seed": 1}
    padded = data.assign(**{f"constant{index}": 0.0 for index in range(20)})
    x, y = arrays(data)
    for tree in tw.forest("y ~ .", padded, n_trees=3, **EVERY_ROW, **settings).trees:
        for node, rows in rows_by_node(tree, padded):
            own = {name: column[rows] for name, column in x.items()}
            gains = best_gains(own, y[rows], weights[rows], criterion, places_missing=True)
            assert node.n == rows.sum()
            if not node.is_leaf:
                assert node.gain == pytest.approx(gains[node.predictor], rel=1e-5, abs=1e-7)


@pytest.mark.parametrize("classes", [0, 2])
def test_counting_by_rank_keeps_to_the_size_of_leaves(classes):
    data = mixed(500, 5, classes, gaps=0.1)[["tied", "few", "many", "y"]]
    fit = tw.forest("y ~ .", data, n_trees=5, max_features=1, min_samples_leaf=9, seed=1)
    assert min(node.n for tree in fit.trees for node in tree.nodes()) == 9


def test_out_of_bag_figures_come_from_the_trees_that_left_a_row_out():
    data = mixed(300, 2)
    fit = tw.forest("y ~ .", data, n_trees=3, min_samples_leaf=1, seed=1)
    answers, y = np.array([tree.predict(data) for tree in fit.trees]), data.y.to_numpy()
    # A full tree returns the response of each row that it drew, and of no other.
    left_out = np.ma.masked_where(np.isclose(answers, y, rtol=1e-13, atol=0), answers)
    expected = left_out.mean(axis=0).filled(np.nan)
    assert 0.15 < np.isnan(expected).mean() < 0.35
    np.testing.assert_allclose(fit.oob_prediction, expected)
    curve = [((left_out[:count].mean(axis=0) - y) ** 2).mean() for count in (1, 2, 3)]
    np.testing.assert_allclose(fit.oob_curve, curve)
    assert fit.oob_error == pytest.approx(curve[-1])


@pytest.mark.parametrize("classes", [2, 3])
def test_rows_never_out_of_bag_are_left_out_of_the_confusion_matrix(classes):
    data = mixed(300, 2, classes)
    fit = tw.forest("y ~ .", data, n_trees=3, seed=1)
    judged = data.assign(answer=fit.oob_prediction).dropna(subset="answer")
    assert 180 < len(judged) < 270
    assert fit.oob_confusion.tolist() == pd.crosstab(judged.answer, judged.y).values.tolist()
    assert fit.oob_error == pytest.approx((judged.answer != judged.y).mean())
    assert f"Out-of-bag error rate:  {fit.oob_error:.4g}" in str(fit)


@pytest.mark.parametrize("classes", [0, 2])
def test_samples_have_the_size_asked_for(classes):
    data = mixed(200, 3, classes)
    half = tw.forest("y ~ .", data, n_trees=2, sample_fraction=0.5, max_depth=2, **EVERY_ROW)
    assert [(t.nodes()[0].n, t.nodes()[0].weight, t.depth) for t in half.trees] == [
        (100, 100, 2)
    ] * 2
    root = tw.forest("y ~ .", data, n_trees=1, seed=1).trees[0].nodes()[0]
    assert root.weight == 200 > root.n > 100


def test_a_drawn_seed_is_kept():
    data = mixed(100, 4)
    first, other = (tw.forest("y ~ .", data, n_trees=5) for _ in range(2))
    again = tw.forest("y ~ .", data, n_trees=5, seed=first.seed)
    assert first.predict(data).tolist() == again.predict(data).tolist()
    assert first.predict(data).tolist() != other.predict(data).tolist()


def test_a_progress_bar_counts_trees(capsys):
    tw.forest("y ~ .", mixed(100, 4), n_trees=5, progress=True)
    assert "5/5" in capsys.readouterr().err
    tw.forest("y ~ .", mixed(100, 4), n_trees=5)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("classes", [0, 3])
def test_out_of_bag_answers_line_up_with_the_table(classes):
    data, weights, unused = mixed(60, 2, classes), np.ones(60), [0, 1, 30, 59]
    data.loc[[1, 59], "y"], weights[[0, 30]] = None, 0
    fit = pickle.loads(pickle.dumps(tw.forest("y ~ .", data, weights=weights, seed=1)))
    answers = data.assign(answer=fit.oob_prediction).answer
    assert answers.index[answers.isna()].tolist() == unused
    expected = tw.forest("y ~ .", data.drop(unused), seed=1).oob_prediction
    assert answers.drop(unused).tolist() == expected.tolist()
