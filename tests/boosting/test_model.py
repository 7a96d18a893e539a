import contextlib
import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from payloads import engine_from, payload_of
from tables import friedman, mixed


def widened(data):
    """Adds a factor with more levels than a byte has, and one that nearly fills a byte."""
    rank = data.y.rank(method="first").astype(int)
    wide, full = pd.Categorical(rank // 7 % 300), pd.Categorical(rank // 3 % 255)
    return data.assign(wide=wide, full=full)


@pytest.mark.slow
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("max_leaves", [2, 31, 256, 257])
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - wide"])
def test_every_predictor_gives_the_sum_of_the_trees(classes, max_leaves, formula):
    train, new = widened(mixed(2200, 0, classes, 0.1)), widened(mixed(515, 1, classes, 0.2))
    new.loc[:9, "many"], new.loc[10:11, "smooth"] = "unseen", [np.inf, -np.inf]
    model = tw.boost(formula, train, n_trees=6, max_leaves=max_leaves, min_samples_leaf=2)
    base = model._fitted.engine.base
    scores = np.zeros((len(new), len(base)))
    for index, tree in enumerate(model.trees):
        scores[:, index % len(base)] += tree.predict(new)
    scores += base
    if classes:
        odds = np.exp(np.c_[np.zeros(len(new)), scores][:, -classes:])
        np.testing.assert_allclose(model.predict_proba(new), odds / odds.sum(1, keepdims=True))
    expected = model.classes[odds.argmax(1)] if classes else scores[:, 0]
    assert np.array_equal(model.predict(new), expected)
    assert [model.predict_one(row) for row in new.to_dict("records")] == list(expected)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_stages_are_the_shorter_models(classes):
    data = mixed(300, 0, classes, 0.1)
    model, short = tw.boost("y ~ .", data, n_trees=7), tw.boost("y ~ .", data, n_trees=3)
    stages = list(model.staged_predict(data))
    assert len(stages) == 7 and np.array_equal(stages[2], short.predict(data))
    assert all(np.array_equal(s, model.predict(data, n_trees=n)) for n, s in enumerate(stages, 1))
    if classes:
        shares = list(model.staged_predict_proba(data))[2]
        assert np.array_equal(shares, short.predict_proba(data))
        assert np.array_equal(shares, model.predict_proba(data, n_trees=3))
    with pytest.raises(ValueError, match="from 0 to 7"):
        model.predict(data, n_trees=8)


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_the_validation_curve_is_the_loss_of_the_stages(classes):
    train, held = mixed(500, 0, classes, 0.1), mixed(200, 1, classes, 0.1)
    train["w"], held["w"] = np.arange(500) % 3 + 1, np.arange(200) % 4
    held.loc[:9, "many"] = "unseen"
    model = tw.boost("y ~ .", train, n_trees=12, validation=held, weights="w")
    if classes:
        is_true = held.y.to_numpy()[:, None] == model.classes
        losses = [-np.log(shares[is_true]) for shares in model.staged_predict_proba(held)]
    else:
        losses = [(stage - held.y) ** 2 for stage in model.staged_predict(held)]
    np.testing.assert_allclose(model.validation_curve, np.average(losses, 1, held.w), rtol=1e-10)
    alone = tw.boost("y ~ .", train, n_trees=12, weights="w")
    assert np.array_equal(alone.train_curve, model.train_curve)
    assert alone.validation_curve is None and alone.best_n_trees == 12


def test_early_stopping_keeps_the_best_trees():
    x, y = friedman(400)
    settings = {"learning_rate": 0.5, "validation": (x[300:], y[300:])}
    stopped = tw.boost(x[:300], y[:300], n_trees=10**6, patience=5, **settings)
    best, curve = stopped.best_n_trees, stopped.validation_curve
    assert best == np.argmin(curve) + 1 == len(stopped.trees) == len(curve) - 5
    full = tw.boost(x[:300], y[:300], n_trees=best + 5, **settings)
    assert (full.best_n_trees, full.n_trees) == (best, best + 5)
    assert np.array_equal(full.train_curve, stopped.train_curve)
    assert np.array_equal(stopped.predict(x), full.predict(x, n_trees=best))
    loaded = pickle.loads(pickle.dumps(stopped))
    assert np.array_equal(loaded.predict(x), stopped.predict(x)) and str(loaded) == str(stopped)
    assert f"{best} (the best of {best + 5} grown)" in str(loaded)


def test_a_validation_share_keeps_every_class_in_training():
    y = np.array(["a"] * 80 + ["b"] * 19 + ["c"])
    for seed in range(5):
        model = tw.boost({"x": np.arange(100)}, y, validation=0.5, n_trees=1, seed=seed)
        counts = np.exp(model._fitted.engine.base) * model.n_rows
        np.testing.assert_allclose(counts, [40, 10, 1])


def test_nodes_describe_their_training_rows():
    data = mixed(400, 0, gaps=0.1)
    tree = tw.boost("y ~ .", data, n_trees=3, subsample=0.5, seed=0).trees[2]
    root, values = tree._fitted.engine.node(0), tree.predict(data)
    assert (root.rows, root.weight) == (400, 400) and root.value == pytest.approx(values.mean())
    assert root.deviance == pytest.approx(400 * values.var())
    nodes = map(tree._fitted.engine.node, range(tree._fitted.engine.n_nodes))
    leaves = {node.value: node.rows for node in nodes if not node.children}
    assert leaves == pd.Series(values).value_counts().to_dict()


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.slow
def test_a_damaged_payload_is_refused_or_harmless(classes):
    data = mixed(100, 0, classes, 0.1)
    model = tw.boost("y ~ .", data, n_trees=1, max_leaves=3, validation=0.2, seed=0)
    payload, loaded = payload_of(model._fitted.engine), 0
    table, row = model._fitted.schema.code(data[:2]), data.iloc[0].to_dict()
    for at in range(len(payload)):
        for byte in (0, 3, 255, payload[at] ^ 1):
            altered = payload[:at] + bytes([byte]) + payload[at + 1 :]
            with contextlib.suppress(ValueError):
                engine = engine_from(altered, model)
                one = engine.predict_one(model._fitted.schema.row_reader, row)
                np.testing.assert_array_equal(engine.predict(table, 1)[0], one)
                loaded += 1
    assert 0 < loaded < 4 * len(payload)


def test_the_progress_bar_counts_rounds(capsys):
    tw.boost("y ~ .", mixed(100, 0, 3), n_trees=4, progress=True)
    assert "4/4" in capsys.readouterr().err
