from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import treewright as tw
import treewright.dask as twd
from payloads import payload_of
from tables import friedman, mixed
from treewright import _core
from treewright._data.training import prepare
from treewright._holdout import sampling
from treewright._learners.boosting import tuning
from treewright._learners.boosting.hooks import Hooks

pytestmark = pytest.mark.slow

LOSSES = ["squared", "absolute", "quantile", "poisson", "logistic", "multinomial"]


def assert_same(first, second):
    assert first._to_bytes() == second._to_bytes()


def table_for(loss, rows=1500, seed=0):
    data = mixed(rows, seed, classes={"logistic": 2, "multinomial": 3}.get(loss, 0), gaps=0.1)
    return data.assign(y=np.floor(np.exp(data.y / 2))) if loss == "poisson" else data


@pytest.mark.parametrize("loss", LOSSES)
def test_equals_the_local_fit(client, cut, loss):
    """Sorted, so that a class and a level are in one partition only."""
    data = table_for(loss).sort_values("y").assign(w=np.arange(1500) % 4 * 0.7)
    data.iloc[-40:, data.columns.get_loc("many")] = "last"
    settings = {"loss": loss, "weights": "w", "subsample": 0.8, "monotone": {"tied": 1}}
    settings |= {"n_trees": 2, "min_samples_leaf": 5, "seed": 3}
    spread = twd.boost("y ~ .", cut(data, 0, 1, 700, 700, 1400), client=client, **settings)
    assert_same(spread, tw.boost("y ~ .", data, **settings))


def test_nodes_on_both_sides_of_a_packed_count_give_the_local_fit(client, cut):
    """A cell counts up to 2**18 rows, which each worker's root exceeds and its leaves do not."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers(9, size=(600_000, 3)), columns=["a", "b", "c"])
    data["y"] = data.a * data.b + rng.normal(size=len(data))
    spread = twd.boost("y ~ .", cut(data, 300_000), client=client, n_trees=2, seed=0)
    assert_same(spread, tw.boost("y ~ .", data, n_trees=2, seed=0))


def test_lists_shared_splits_and_fine_bins_give_the_local_fit(client, cut):
    """No partition has enough rows of a day to tell that days repeat."""
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.integers([700, 9, 9], size=(4000, 3)), columns=["day", "a", "b"])
    data["y"] = (data.day // 7 + (data.a > 4) + (data.b > 4)) % 4
    settings = {"n_trees": 3, "shared_splits": True, "interactions": [["a", "day"]], "seed": 0}
    settings["task"] = "classification"
    spread = twd.boost("y ~ .", cut(data, 900, 1800, 2900), client=client, **settings)
    assert_same(spread, tw.boost("y ~ .", data, **settings))


@pytest.mark.parametrize(
    "settings",
    [
        {"n_trees": 3, "l2": 4},
        {"n_trees": 3, "loss": "tweedie", "weights": "w", "l2": 4},
        {"max_leaves": 3, "learning_rate": 0.5},
    ],
)
def test_an_exposure_gives_the_local_fit(client, cut, settings):
    data = table_for("poisson", 600).assign(w=np.arange(600) % 3, years=1 + np.arange(600) % 7 / 3)
    data.loc[:5, "years"] = np.nan
    settings = settings | {"exposure": "years", "seed": 1}
    here = tw.boost("y ~ .", data, **settings)
    assert_same(twd.boost("y ~ .", cut(data, 3, 400), client=client, **settings), here)
    assert here.n_dropped and "years" not in here.predictors
    watched = settings | {"n_trees": 3}
    assert_same(
        twd.boost("y ~ .", cut(data, 400), validation=cut(data, 50), client=client, **watched),
        tw.boost("y ~ .", data, validation=data, **watched),
    )


def test_what_needs_all_the_rows_at_once_is_refused(client, cut):
    frame = cut(table_for("poisson", 100).assign(event=1), 50)
    with pytest.raises(ValueError, match="cannot be fitted on a Dask frame"):
        twd.boost("Surv(y, event) ~ .", frame, client=client)
    with pytest.raises(ValueError, match=r"Cox loss.*use treewright\.boost"):
        twd.boost("y ~ .", frame, loss="cox", client=client)
    with pytest.raises(TypeError, match="exposure of a Dask frame must be the name"):
        twd.boost("y ~ .", frame, exposure=np.ones(100), client=client)


@pytest.mark.parametrize("ends", [(), (3000, 3001), tuple(range(0, 40_000, 2100))])
def test_the_partitions_make_no_difference(client, cut, ends):
    data = mixed(40_000, 0, gaps=0.1).round({"smooth": 2})
    data["wide"] = pd.Categorical(data.y.rank().astype(int) // 100)
    settings = {"n_trees": 2, "max_leaves": 70, "subsample": 0.5, "seed": 1}
    spread = twd.boost("y ~ .", cut(data, *ends), client=client, **settings)
    assert_same(spread, tw.boost("y ~ .", data, **settings))


def test_many_values_get_bins_as_good_as_the_local_ones(client, cut):
    x, y = friedman(90_000, 5)
    data, new = x.assign(y=y)[:40_000].sort_values("x0"), x.assign(y=y)[40_000:]
    parts = [data[:9000], data[9000:25_000], data[25_000:]]
    tables = [prepare("y ~ .", part, None, None).training for part in parts]
    first, *others = map(_core.sketch_columns, tables)
    bins = _core.choose_bins(_core.merge_sketches(first, others), 255)
    whole, here = prepare("y ~ .", data, None, None), tw.boost("y ~ .", data, n_trees=200)

    def with_those_bins(n_trees):
        plan = replace(here._fitted.settings, n_trees=n_trees).for_engine(whole.schema)
        return _core.fit_boost(whole.training, None, Hooks(None, None, None), bins, plan, 2, None)

    # The cluster grows the trees that those bins give here, where many are quick to grow.
    spread = twd.boost("y ~ .", cut(data, 9000, 25_000), client=client, n_trees=3)
    assert payload_of(spread._fitted.engine) == payload_of(with_those_bins(3))
    errors = with_those_bins(200).predict(whole.schema.code(new), 2) - new.y
    assert 0 < abs(np.sqrt(np.mean(errors**2)) / tw.try_tree(here, new).rmse - 1) < 0.005


def test_the_schema_is_that_of_the_whole_table(client, cut):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {
            "text": pd.Series([None] * 100 + list(rng.choice(["b", "a", "é"], 200)), dtype=object),
            "size": pd.Categorical(rng.choice(["S", "L"], 300), ["S", "M", "L"], ordered=True),
            "when": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(300) ** 2 // 9999, "D"),
            "code": np.arange(300) // 40,
            "flag": rng.random(300) < 0.5,
            "id": [[row] for row in range(300)],
            "y": np.r_[np.full(20, np.nan), rng.integers(2, 4, 200), np.full(80, 10)],
        }
    )
    data.loc[299, "when"] += pd.Timedelta(hours=1)
    data.loc[0, "text"] = "only where the response is missing"
    formula = "factor(y) ~ . - id - code + factor(code)"
    spread = twd.boost(formula, cut(data, 20, 100, 200), client=client, n_trees=1, seed=0)
    assert_same(spread, tw.boost(formula, data, n_trees=1, seed=0))
    assert (spread.n_rows, spread.n_dropped, list(spread.classes)) == (280, 20, [2, 3, 10])


@pytest.mark.parametrize("is_spread", [True, False])
def test_early_stopping_on_a_table(client, cut, is_spread):
    data, held = table_for("logistic", 400), table_for("logistic", 300, seed=1)
    settings = {"patience": 2, "learning_rate": 0.9, "max_leaves": 6, "seed": 0}
    validation = cut(held, 0, 100) if is_spread else held
    spread = twd.boost("y ~ .", cut(data, 150), client=client, validation=validation, **settings)
    assert_same(spread, tw.boost("y ~ .", data, validation=held, **settings))
    assert spread.n_trees < 20


@pytest.mark.parametrize(("loss", "max_rows"), [("logistic", 1000), ("quantile", 100)])
def test_it_tunes_itself_as_the_local_fit_does(client, cut, monkeypatch, loss, max_rows):
    """On every row, and on a sample."""
    monkeypatch.setattr(sampling, "MAX_ROWS", max_rows)
    monkeypatch.setattr(sampling, "MIN_RARE_ROWS", 10)
    monkeypatch.setattr(tuning, "_CLEAR_SIGNAL", 0)
    data = table_for(loss, 300).sort_values("y").assign(w=np.arange(300) % 4 * 0.7)
    settings = {"loss": loss, "weights": "w", "learning_rate": 0.7, "max_leaves": 3}
    spread = twd.boost("y ~ .", cut(data, 0, 90, 200), client=client, **settings)
    assert_same(spread, tw.boost("y ~ .", data, **settings))
    assert ("sample" in spread.summary().held_out) == (max_rows < 300)


def drawn_fit(seed):
    """A table and keywords, with weights, counts, copies, groups or times as the seed draws."""
    rng = np.random.default_rng(seed)
    data = table_for(
        rng.choice(["squared", "logistic", "multinomial"]), rng.integers(100, 500), seed
    )
    settings = [{}, {"validation": 0.3}, {"n_trees": 3, "validation": 0.3}][seed // 6 % 3]
    settings |= {"learning_rate": 0.8, "max_leaves": 3, "seed": seed}
    match seed % 6:
        case 0:
            return data.assign(w=rng.lognormal(size=len(data))), settings | {"weights": "w"}
        case 1:
            return data.assign(w=rng.integers(0, 9, len(data))), settings | {"weights": "w"}
        case 2:
            cells = data.assign(y=rng.random(len(data)) < 0.4, tied=data.smooth > 0)
            counts = cells.value_counts(["few", "tied", "y"]).reset_index()
            return counts[counts["count"] > 0], settings | {"weights": "count"}
        case 3:
            return data.sample(2 * len(data), replace=True, random_state=seed), settings
    key = rng.integers(25, size=len(data))
    if seed % 6 == 4:
        return data.assign(key=key.astype(str)), settings | {"groups": "key"}
    return data.assign(key=key), settings | {"time": "key"}


@pytest.mark.parametrize("seed", range(18))
def test_drawn_tables_give_the_local_fit(client, cut, seed):
    data, settings = drawn_fit(seed)
    data, ends = (
        data.reset_index(drop=True),
        np.random.default_rng(seed).integers(len(data), size=3),
    )
    spread = twd.boost("y ~ .", cut(data, *sorted(ends)), client=client, **settings)
    assert_same(spread, tw.boost("y ~ .", data, **settings))


def test_a_validation_share_is_taken_from_every_partition(client, cut):
    data = pd.DataFrame({"x": np.arange(1000), "y": np.repeat(list("abcd"), 250)})
    model = twd.boost("y ~ x", cut(data, 250, 600), client=client, validation=0.2, n_trees=1)
    np.testing.assert_allclose(np.exp(model._fitted.engine.base) * model.n_rows, [200] * 4)
    assert model.validation_curve[0] == pytest.approx(model.train_curve[0], rel=0.05)


def test_an_identifier_is_warned_of(client, cut):
    data = mixed(100, 0).assign(name=[f"row {row}" for row in range(100)])
    with pytest.warns(UserWarning, match="'name' differs in nearly every row") as caught:
        twd.boost("y ~ .", cut(data, 50), client=client, n_trees=1)
    assert caught[0].filename == __file__


DATA = mixed(100, 0)


@pytest.mark.parametrize(
    ("data", "settings", "error", "words"),
    [
        (DATA[:0], {}, ValueError, "no rows"),
        (DATA.assign(y=np.nan), {}, ValueError, "'y' is missing in every row"),
        (DATA.assign(y=np.r_[np.ones(99), np.inf]), {}, ValueError, "infinite"),
        (DATA.assign(y=DATA.y * 1e200), {}, ValueError, "rescale"),
        (DATA.assign(w=0), {"weights": "w"}, ValueError, "'w'.* positive"),
        (DATA.assign(w=98 - np.arange(100)), {"weights": "w"}, ValueError, "0 or more"),
        (DATA, {"weights": np.ones(100)}, TypeError, "name of one of its columns"),
        (DATA, {"weights": "tide"}, ValueError, "did you mean 'tied'"),
        (DATA, {"n_tres": 3}, TypeError, "n_tres"),
        (DATA, {"loss": "poisson"}, ValueError, "0 or more"),
        (DATA, {"validation": 0.001}, ValueError, "holds out none"),
        (DATA.rename(columns={"y": "Y"}), {}, ValueError, "did you mean 'Y'"),
    ],
)
def test_bad_input_is_named(client, cut, data, settings, error, words):
    with pytest.raises(error, match=words):
        twd.boost("y ~ .", cut(data, 50), client=client, **settings)


def test_partitions_must_agree_on_types(client, cut):
    def as_text_if_late(part):
        return part.astype({"tied": str}) if part.index[0] else part

    frame = cut(DATA, 50).map_partitions(as_text_if_late, meta=DATA[:0], enforce_metadata=False)
    with pytest.raises(TypeError, match="'tied' has different types"):
        twd.boost("y ~ .", frame, client=client)


def test_a_frame_and_a_client_are_needed(client, cut):
    with pytest.raises(TypeError, match="Dask data frame"):
        twd.boost("y ~ .", DATA, client=client)
    with pytest.raises(ValueError, match="no Dask client"):
        twd.boost("y ~ .", cut(DATA))
