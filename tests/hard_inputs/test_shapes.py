"""Tables that are empty, wide, deep or full of levels."""

import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed

SIZE_LIMITS = {"tree": "mincut"}


@each_learner()
def test_an_identifier_among_the_predictors_is_pointed_out(learner):
    ids, y = {"id": [f"row {row}" for row in range(3000)]}, np.arange(3000) % 3 == 0
    with pytest.warns(UserWarning, match="'id' differs in nearly every row") as caught:
        fit = learner.fit(ids, y)
    assert caught[0].filename.endswith("learners.py")
    assert len(fit.predict(ids)) == 3000
    assert len(str(fit)) < 200_000


@pytest.mark.slow
@each_learner("multiclass")
def test_an_identifier_as_the_response_is_pointed_out(learner):
    data = usable(learner, mixed(1500, 0)).assign(y=[f"row {row}" for row in range(1500)])
    with pytest.warns(UserWarning, match="'y' differs in nearly every row"):
        if learner.name == "boost":
            # It would grow a tree for each class in each round.
            with pytest.raises(ValueError, match="classes"):
                learner.fit("y ~ .", data)
            return
        fit = learner.fit("y ~ .", data)
    assert len(str(fit)) + len(str(fit.summary())) + len(str(tw.try_tree(fit, data))) < 200_000


@pytest.mark.slow
@each_learner("numbers")
def test_fifty_thousand_columns(learner):
    x = np.random.default_rng(0).random((50_000, 10))
    data = {f"c{index}": column for index, column in enumerate(x)} | {"y": x[0] > 0.5}
    fit = learner.fit_tiny("y ~ .", data)
    assert len(fit.importance()) == 50_000
    assert len(fit.predict(data)) == 10


@each_learner("multiclass")
def test_sixty_levels_and_three_classes(learner):
    levels = np.arange(1800) % 60
    x, y = {"x": [f"level {level}" for level in levels]}, (levels * 7 % 3).astype(str)
    assert learner.fit(x, y).predict(x).tolist() == y.tolist()


@pytest.mark.slow
@each_learner("single", "numbers")
def test_a_tree_as_deep_as_its_rows(learner):
    x, y = {"x": np.arange(20_000)}, np.arange(20_000) % 2 == 0
    fit = pickle.loads(pickle.dumps(learner.fit_tiny(x, y)))
    assert len(str(fit)) < 200_000
    assert fit.prune(leaves=1).n_leaves == 1
    if learner.name != "c45":  # Whose penalty on numeric splits stops it at the root.
        assert (fit.n_leaves, fit.depth) == (20_000, 19_999)
        ends = {"x": [0, 1, 19_998, 19_999]}
        assert fit.predict(ends).tolist() == [True, False, True, False]
        assert len(set(fit.apply(ends))) == 4
        assert max(len(rule.conditions) for rule in fit.rules()) == 2
        assert "more nodes" in str(fit)
        assert "~2^19999" in repr(fit.apply(ends)) and "~2^19999" in repr(fit.nodes())


@each_learner()
@pytest.mark.parametrize("case", ["one row", "one class", "constant"])
@pytest.mark.slow
def test_nothing_to_split(learner, case):
    x, y = {
        "one row": (["u"], ["a"]),
        "one class": (["u", "v"] * 20, ["a"] * 40),
        "constant": (["u"] * 40, ["a", "a", "a", "b"] * 10),
    }[case]
    if learner.name in ("boost", "bart") and case != "constant":
        with pytest.raises(ValueError, match="class"):
            learner.fit({"x": x}, y)
        return
    fit = learner.fit({"x": x}, y)
    assert fit.predict({"x": ["u", "new", None]}).tolist() == ["a"] * 3
    assert str(fit) and str(fit.summary()) and str(tw.try_tree(fit, {"x": x}, y))
    tree = fit if learner.has("single") else None if learner.name == "bart" else fit.trees[0]
    if tree is not None:
        assert (tree.n_leaves, len(tree.rules())) == (1, 1)
        assert tree.plot(ax=Figure().subplots()).texts


@each_learner("regression")
def test_a_constant_response(learner):
    data = mixed(40, 0).assign(y=0.1)
    np.testing.assert_allclose(learner.fit("y ~ .", data).predict(data), 0.1, rtol=1e-14)


@each_learner("numbers", "multiclass")
def test_a_huge_size_limit_gives_the_root(learner):
    data = mixed(60, 0, classes=2)
    fit = learner.fit("y ~ .", data, **{SIZE_LIMITS.get(learner.name, "min_samples_leaf"): 2**63})
    assert len(np.unique(outputs(fit, data), axis=0)) == 1


@each_learner()
def test_no_rows(learner):
    data = usable(learner, mixed(60, 0, classes=2))
    with pytest.raises(ValueError, match="no rows"):
        learner.fit("y ~ .", data[:0])
    fit = learner.fit("y ~ .", data)
    for empty in (data[:0], {name: [] for name in data}):
        assert fit.predict(empty).shape == (0,)
        assert fit.predict_proba(empty).shape == (0, 2)


@each_learner("ensemble")
def test_more_trees_than_memory(learner):
    with pytest.raises(MemoryError, match="n_trees"):
        learner.fit("y ~ .", mixed(60, 0), n_trees=10**12)
