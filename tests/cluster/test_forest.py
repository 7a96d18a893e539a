import pickle

import numpy as np
import pandas as pd
import pytest

import treewright as tw
import treewright.dask as twd
from forests.test_counts import claims
from forests.test_survival import FORMULA, lifetimes
from tables import friedman, mixed

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("classes", [0, 3])
def test_a_shared_table_gives_the_local_forest(client, classes):
    data = mixed(300, 0, classes, 0.1)
    settings = {"n_trees": 110, "weights": np.arange(300) % 3, "seed": 4}
    spread = twd.forest("y ~ .", data, client=client, **settings)
    assert spread._to_bytes() == tw.forest("y ~ .", data, **settings)._to_bytes()


def test_counts_and_survival_times_need_a_local_table(client, cut):
    tables = claims(200)[0], lifetimes(200)[0]
    for data, formula, more in zip(
        tables, ["n ~ .", FORMULA], [{"exposure": "years"}, {}], strict=True
    ):
        settings = {"n_trees": 30, "seed": 4, **more}
        spread = twd.forest(formula, data, client=client, **settings)
        assert spread._to_bytes() == tw.forest(formula, data, **settings)._to_bytes()
        with pytest.raises(ValueError, match=r"pass frame\.compute"):
            twd.forest(formula, cut(data, 100), client=client, **settings)


def test_one_share_gives_the_local_trees(client, cut):
    data = mixed(300, 0, 3, 0.1).assign(w=np.arange(300) % 3)
    settings = {"n_trees": 9, "weights": "w", "seed": 4}
    spread = twd.forest("y ~ .", cut(data, 0, 100), client=client, n_shares=1, **settings)
    here = tw.forest("y ~ .", data, **settings)
    assert np.array_equal(spread.predict_proba(data), here.predict_proba(data))
    assert str(spread) == str(here)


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
