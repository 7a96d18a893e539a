"""A column means on a cluster what it means in one table, however the partitions hold it."""

from decimal import Decimal

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import treewright as tw
import treewright.dask as twd
from tables import mixed

pytestmark = pytest.mark.slow

SETTINGS = {"n_trees": 2, "min_samples_leaf": 1, "seed": 1}
SIZES = ["S", "M", "L", "XL"]


def frame_of(parts):
    return dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0], verify_meta=False)


def sized(order):
    ranks = [float(SIZES.index(size)) for size in order]
    return pd.DataFrame({"size": pd.Categorical(order * 5, order, True), "rank": ranks * 5})


@pytest.mark.parametrize("formula", ["rank ~ size", "size ~ rank", "rank ~ factor(size)"])
def test_ordered_categories_get_the_order_that_all_partitions_agree_with(client, formula):
    # The first eight, which are merged first, leave the order open.
    parts = [sized(["S", "M"]), sized(["L", "XL"])] * 4 + [sized(["M", "L"])]
    whole = pd.concat(parts).astype({"size": pd.CategoricalDtype(SIZES, True)})
    spread = twd.boost(formula, frame_of(parts), client=client, **SETTINGS)
    assert spread._to_bytes() == tw.boost(formula, whole, **SETTINGS)._to_bytes()


@pytest.mark.parametrize(("other", "words"), [(["M", "S"], "conflict"), (["L"], "which order")])
def test_orders_that_conflict_or_are_open_are_refused(client, other, words):
    with pytest.raises(ValueError, match=f"partitions of column 'size' .*{words}"):
        twd.boost("rank ~ size", frame_of([sized(["S", "M"]), sized(other)]), client=client)


def test_thousands_of_levels_with_each_partitions_own_categories(client):
    store = np.arange(4200).repeat(2)
    data = pd.DataFrame({"store": store, "y": np.random.default_rng(0).normal(size=4200)[store]})
    parts = [data[at : at + 2801].astype({"store": "category"}) for at in range(0, 8400, 2801)]
    spread = twd.boost("y ~ factor(store)", frame_of(parts), client=client, **SETTINGS)
    assert spread._to_bytes() == tw.boost("y ~ factor(store)", data, **SETTINGS)._to_bytes()
    assert np.corrcoef(spread.predict(data), data.y)[0, 1] > 0.8


@pytest.mark.parametrize("formula", ["y ~ price", "y ~ factor(price)"])
def test_decimals_in_parquet(client, tmp_path, formula):
    data = pd.DataFrame({"price": [Decimal(n) / 100 for n in range(200)] * 2, "y": [0.0, 1] * 200})
    for index, part in enumerate([data[:200], data[200:]]):
        pq.write_table(pa.table(part.reset_index(drop=True)), tmp_path / f"{index}.parquet")
    frame, here = dd.read_parquet(tmp_path), tw.boost(formula, data, **SETTINGS)
    assert twd.boost(formula, frame, client=client, **SETTINGS)._to_bytes() == here._to_bytes()
    assert np.array_equal(client.compute(twd.predict(here, frame), sync=True), here.predict(data))


def test_validation_rows_are_weighted_as_the_training_rows_are(client, cut):
    data, held = (mixed(300, seed).assign(w=np.arange(300) % 7) for seed in (0, 1))
    settings = {"weights": "w", **SETTINGS}
    frame = cut(data, 100)
    spread = twd.boost("y ~ .", frame, client=client, validation=cut(held, 50), **settings)
    assert spread._to_bytes() == tw.boost("y ~ .", data, validation=held, **settings)._to_bytes()


def test_calendar_parts_are_on_the_clock_of_the_columns_zone(client, cut):
    times = pd.date_range("2024-03-01", periods=900, freq="5h", tz="Europe/Paris")
    data = pd.DataFrame({"t": times, "y": times.hour + 30.0 * (times.day_of_week > 4)})
    formula = "y ~ weekday(t) + hour(t)"
    spread = twd.boost(formula, cut(data, 300), client=client, n_trees=3)
    assert (spread.predict(data) == tw.boost(formula, data, n_trees=3).predict(data)).all()


def test_text_that_is_named_as_the_time_is_read_as_dates(client, cut):
    days = pd.date_range("2024-03-01", periods=200).astype(str)
    data, settings = pd.DataFrame({"t": days, "y": np.arange(200)}), {"time": "t", "n_trees": 3}
    spread = twd.boost("y ~ .", cut(data, 90), client=client, **settings)
    assert (spread.predict(data) == tw.boost("y ~ .", data, **settings).predict(data)).all()


def test_integer_identifiers_are_warned_of_but_not_a_panels_subjects(client, cut):
    data = pd.DataFrame({"case": np.arange(200), "shop_id": np.arange(200) % 100, "y": 1.0})
    with pytest.warns(UserWarning, match="'case' differs in nearly every row") as caught:
        twd.boost("y ~ .", cut(data, 100), client=client, n_trees=1)
    assert len(caught) == 1
