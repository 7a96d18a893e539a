import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
import treewright.dask as twd
from forests.test_groups import patients
from forests.test_survival import FORMULA, lifetimes
from learners import outputs
from tables import friedman, mixed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("classes", [0, 3])
def test_a_shared_table_gives_the_local_forest(client, classes):
    data = mixed(300, 0, classes, 0.1)
    settings = {"n_trees": 110, "weights": np.arange(300) % 3, "seed": 4}
    spread = twd.forest("y ~ .", data, client=client, **settings)
    assert spread._to_bytes() == tw.forest("y ~ .", data, **settings)._to_bytes()


def test_survival_times_need_a_local_table(client, cut):
    data, settings = lifetimes(200)[0], {"n_trees": 30, "seed": 4}
    spread = twd.forest(FORMULA, data, client=client, **settings)
    assert spread._to_bytes() == tw.forest(FORMULA, data, **settings)._to_bytes()
    with pytest.raises(ValueError, match=r"pass frame\.compute"):
        twd.forest(FORMULA, cut(data, 100), client=client, **settings)


def drawn(seed):
    """A table with factors and gaps, and the keywords for its response and its kind of rows."""
    rng, keywords = np.random.default_rng(seed), {}
    n_rows, classes = int(rng.integers(150, 400)), int(rng.choice([0, 0, 2, 4]))
    data = mixed(n_rows, seed, classes, 0.1).assign(
        many=rng.choice(list("abcdefghijklmnop"), n_rows)
    )
    match seed % 6:
        case 1:
            data, keywords = data.assign(w=rng.lognormal(size=n_rows)), {"weights": "w"}
        case 2:
            cells = data.assign(y=data.y if classes else (data.y > data.y.median()).astype(str))
            data = cells.loc[cells.index.repeat(3)].groupby(["many", "y"], observed=True).size()
            data, keywords = data.reset_index(name="n"), {"weights": "n"}
        case 3:
            data = data.sample(2 * n_rows, replace=True, random_state=seed)
        case 4:
            data = data.assign(g=rng.integers(40, size=n_rows), w=rng.integers(3, size=n_rows))
            keywords = {"groups": "g", "weights": "w"}
        case 5:
            data = data.assign(y=rng.poisson(2, n_rows), e=rng.uniform(1, 3, n_rows))
            keywords = {"exposure": "e"}
    return data.reset_index(drop=True), keywords | {"n_trees": 9, "seed": seed}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", range(12))
def test_a_cluster_gives_the_local_forest_of_any_table(client, cut, seed):
    data, keywords = drawn(seed)
    here = tw.forest("y ~ .", data, **keywords)
    assert twd.forest("y ~ .", data, client=client, **keywords)._to_bytes() == here._to_bytes()

    ends = np.sort(np.random.default_rng(seed).integers(len(data), size=2))
    spread = twd.forest("y ~ .", cut(data, *ends), client=client, n_shares=1, **keywords)
    assert np.array_equal(outputs(spread, data), outputs(here, data))
    assert spread.importance("permutation") == here.importance("permutation")
    assert str(spread) == str(here)
    if here.classes is None and "exposure" not in keywords:
        assert np.array_equal(spread.predict_interval(data), here.predict_interval(data))


def test_a_group_stays_in_one_shard(client, cut):
    data, keywords = patients(200, 0), {"groups": "patient", "n_trees": 60, "seed": 1}
    first, second = (
        twd.forest("y ~ .", cut(data, *ends), client=client, n_shares=3, **keywords)
        for ends in [(601,), (7, 331)]
    )
    assert first._to_bytes() == second._to_bytes()
    assert first.oob_error > 0.9 * tw.try_tree(first, patients(500, 1)).mse
    few = twd.forest("y ~ .", cut(data[:12]), client=client, n_shares=5, **keywords)
    assert len(few.trees) == 60


def test_shares_do_not_depend_on_the_partitions(client, cut):
    data = mixed(500, 0, gaps=0.1)
    first, second = (
        twd.forest("y ~ .", cut(data, *ends), client=client, n_trees=7, n_shares=3, seed=1)
        for ends in [(250,), (0, 1, 7, 7, 331)]
    )
    assert first._to_bytes() == second._to_bytes() and len(first.trees) == 7
    loaded = pickle.loads(pickle.dumps(first))
    assert np.array_equal(loaded.predict_quantiles(data, 0.9), first.predict_quantiles(data, 0.9))
    with pytest.raises(ValueError, match="Dask frame"):
        _ = first.oob_prediction


def test_sorted_rows_do_not_bias_the_shares(client, cut):
    x, y = friedman(6000, 5)
    data, new = x.assign(y=y)[:4000], x.assign(y=y)[4000:]
    spread = twd.forest("y ~ .", cut(data.sort_values("y"), 2000), client=client, n_trees=60)
    # Each of the two workers has half of the rows.
    half = tw.forest("y ~ .", data[:2000], n_trees=60, seed=0)
    error = tw.try_tree(spread, new).mse
    assert error < 1.1 * tw.try_tree(half, new).mse
    assert spread.oob_error == pytest.approx(error, rel=0.25)
    assert (spread.n_rows, spread.settings["n_shares"]) == (4000, 2)


def test_alternating_rows_do_not_bias_the_shares(client, cut):
    data = pd.DataFrame({"x": np.arange(400) % 2, "y": ["even", "odd"] * 200})
    model = twd.forest("y ~ x", cut(data, 200), client=client, n_trees=4, smoothing=0, seed=0)
    assert model.predict_proba(data[:2]).tolist() == [[1, 0], [0, 1]]


def test_shares_are_checked(client, cut):
    data = mixed(50, 0)
    with pytest.raises(ValueError, match="n_shares must be from 1 to 3"):
        twd.forest("y ~ .", cut(data), client=client, n_trees=3, n_shares=4)
    with pytest.raises(ValueError, match="n_shares is for a Dask frame"):
        twd.forest("y ~ .", data, client=client, n_shares=2)
    with pytest.raises(MemoryError, match="n_trees"):
        twd.forest("y ~ .", data, client=client, n_trees=10**12)
