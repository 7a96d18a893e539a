"""The path that a prediction takes depends on its table and its size, and its answer does not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import treewright as tw
from learners import each_learner, outputs, usable
from tables import mixed


@each_learner()
@pytest.mark.slow
def test_a_row_has_one_answer_in_a_batch_of_any_size(learner):
    for classes in [2, 3][: 1 + learner.has("multiclass")] + [0] * learner.has("regression"):
        data = usable(learner, mixed(600, 1, classes=classes, gaps=0.05))
        model = learner.fit("y ~ .", data)
        expected, labels = outputs(model, data), model.predict(data)
        for rows in (1, 4, 5, 7, 8, 64, 65, 129, 257, 513):
            assert np.array_equal(outputs(model, data[:rows]), expected[:rows])
            assert np.array_equal(model.predict(data[:rows]), labels[:rows])
        if classes:
            singly = [model.predict_proba_one(row) for row in data[:40].to_dict("records")]
            assert np.array_equal(singly, expected[:40])
        else:
            with pytest.raises(ValueError, match="predict_proba_one is for classification"):
                model.predict_proba_one(data.iloc[0])


@pytest.mark.parametrize("n_trees", [2, 12, 60])
def test_float32_values_beside_a_threshold_go_where_their_doubles_go(n_trees):
    rng = np.random.default_rng(0)
    # So close that the thresholds between them lie between float32 values, or on them.
    grid = (1 + np.arange(300) * 2.0**-23) * np.array([[1], [-1]])
    x = grid.reshape(-1, 1) + rng.normal(size=(600, 1)) * 2.0**-24 * (rng.random((600, 1)) < 0.5)
    model = tw.boost(x, rng.normal(size=600), n_trees=n_trees, min_samples_leaf=1, seed=1)
    new = np.append(grid, [np.nan, np.inf, -np.inf, 0]).reshape(-1, 1)
    assert np.array_equal(model.predict(new.astype("f4")), model.predict(new))


@pytest.mark.parametrize("levels", [255, 256, 700])
def test_boosting_on_many_levels_gives_the_sum_of_its_trees(levels):
    rng = np.random.default_rng(levels)
    codes = np.arange(levels * 30) % levels
    data = pd.DataFrame({"f": pd.Categorical(codes), "x": rng.random(len(codes))})
    data["y"] = rng.normal(size=levels)[codes] + data.x
    data.loc[::17, "f"] = None
    model = tw.boost("y ~ .", data, n_trees=6, max_leaves=12, seed=1)
    new = data[:1000].assign(f=pd.Categorical(np.arange(1000) % (levels + 5)))
    answers = model.predict(new)
    assert np.ptp(answers - sum(tree.predict(new) for tree in model.trees)) < 1e-12
    assert np.array_equal(list(model.staged_predict(new))[2], model.predict(new, n_trees=3))
    assert [model.predict_one(row) for row in new.to_dict("records")] == answers.tolist()


@each_learner("numbers")
def test_a_column_that_no_split_reads_must_still_be_there_and_hold_numbers(learner):
    data = pd.DataFrame({"x": np.arange(60.0), "idle": 0.0})
    model = learner.fit(data, data.x.to_numpy() > 30)
    for rows in (1, 60):
        with pytest.raises(ValueError, match="'idle'"):
            model.predict(data[:rows].drop(columns="idle"))
        with pytest.raises(TypeError, match="'idle' must hold numbers"):
            model.predict(data[:rows].assign(idle="a"))


def test_surrogates_read_their_columns_of_a_sparse_matrix():
    x = np.arange(3000.0).reshape(-1, 1) % 7 * np.ones(2)
    model = tw.cart(x, x[:, 0] > 3)
    x[::2, 0] = np.nan
    for rows in (3, 3000):
        assert np.array_equal(model.predict(sparse.csr_array(x[:rows])), x[:rows, 1] > 3)


@pytest.mark.slow
def test_sorted_lists_that_cannot_fit_are_refused():
    x = np.broadcast_to(np.arange(4_000_000.0)[:, None], (4_000_000, 100_000))
    with pytest.raises(MemoryError, match="100000 columns would need"):
        tw.cart(x, np.arange(4_000_000.0))
