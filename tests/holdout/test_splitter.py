"""The one splitter, and the samples and shares that do not depend on a table's partitions."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from treewright._data.training import Training, prepare
from treewright._holdout import sampling
from treewright._holdout.folds import Design
from treewright._holdout.repeats import Repeats
from treewright._holdout.rows import LocalRows


@dataclass
class Parts:
    """`Rows` in several parts, as on a cluster."""

    parts: list[Training]

    @classmethod
    def of(cls, rows, rng):
        ends = np.sort(rng.choice(rows.table.n_rows, 5, replace=False))
        return cls([rows.take(x) for x in np.split(np.arange(rows.table.n_rows), ends) if len(x)])

    @property
    def n_rows(self):
        return sum(part.table.n_rows for part in self.parts)

    def gather(self, function):
        firsts = np.cumsum([0, *(part.table.n_rows for part in self.parts)]).tolist()
        return list(map(function, self.parts, firsts))

    def map(self, function):
        return Parts([part for part in self.gather(function) if part.table.n_rows])


def drawn(seed, **design):
    """Column 0 numbers the rows. Class 3 has two of them."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(300, 3000))
    y = np.r_[3, 3, rng.choice(3, n - 2, p=[0.6, 0.3, 0.1])][rng.permutation(n)]
    given = {name: rng.integers(40, size=n) for name in design}
    return prepare({"row": np.arange(n) / 2}, y, "classification", None, **given).training, rng


def numbers(rows):
    return np.concatenate(rows.gather(lambda part, _: part.table.columns[0] * 2)).astype(int)


@pytest.mark.parametrize("seed", range(10))
def test_folds_share_out_each_stratum_and_keep_groups_and_order(seed):
    rows, rng = drawn(seed)
    count = int(rng.integers(2, 8))
    of_row = Design.of(rows).folds(count, seed).of_row
    for label in range(4):
        assert np.ptp(np.bincount(of_row[rows.response == label], minlength=count)) <= 1
    rows, _ = drawn(seed, groups=True)
    for learned, held in Design.of(rows).folds(count, seed):
        assert len(held) and not np.isin(rows.groups[held], rows.groups[learned]).any()
    rows, _ = drawn(seed, time=True)
    folds = Design.of(rows).folds(count, seed)
    assert len(folds) == count
    assert all(rows.times[learned].max() < rows.times[held].min() for learned, held in folds)


@pytest.mark.parametrize("seed", range(10))
def test_a_sample_keeps_every_class_however_the_table_is_divided(seed, monkeypatch):
    monkeypatch.setattr(sampling, "MIN_RARE_ROWS", 1)
    rows, rng = drawn(seed)
    here, spread = (sampling.sample(x, seed, 200) for x in (LocalRows(rows), Parts.of(rows, rng)))
    assert_array_equal(here.table.columns[0], spread.table.columns[0])
    assert 195 <= here.table.n_rows <= 215 and np.sum(here.response == 3) == 2
    assert np.mean(here.response == 0) == pytest.approx(np.mean(rows.response == 0), abs=0.04)


@pytest.mark.parametrize("design", [{}, {"groups": True}, {"time": True}], ids=str)
@pytest.mark.parametrize("seed", range(5))
def test_a_share_is_the_same_however_the_table_is_divided(seed, design):
    rows, rng = drawn(seed, **design)
    learned, held = map(numbers, sampling.hold_out(LocalRows(rows), 0.3, seed))
    assert_array_equal(held, numbers(sampling.hold_out(Parts.of(rows, rng), 0.3, seed)[1]))
    assert sorted([*learned, *held]) == list(range(rows.table.n_rows))
    assert len(held) / rows.table.n_rows == pytest.approx(0.3, abs=0.03 if design else 0.005)
    if "groups" in design:
        assert not np.isin(rows.groups[held], rows.groups[learned]).any()
    if "time" in design:
        assert rows.times[learned].max() < rows.times[held].min()


def tables(seed):
    """Each has its predictors, its response, its weights and the right verdict."""
    rng = np.random.default_rng(seed)
    normal, answers = rng.normal(size=(600, 4)), rng.integers(5, size=(600, 12))
    coin, noise = rng.random(600) < 0.5, rng.normal(size=600)
    few = rng.integers(3, size=(600, 3))
    noisy = rng.random(600) < 0.2 + 0.3 * few[:, 0]
    panel = {"state": np.repeat([f"s{i}" for i in range(150)], 4), "year": np.tile([*"abcd"], 150)}
    cells, counts = np.unique(np.c_[few, noisy], axis=0, return_counts=True)
    third, rare = np.r_[:600, rng.choice(600, 200)], np.r_[:600, np.arange(15).repeat(20)]
    product = rng.integers(30, size=600)
    shop = {
        "product": np.char.add("p", product.astype(str)),
        "aisle": np.char.add("a", (product // 5).astype(str)),
    }
    yield "distinct rows", normal, coin, None, None
    for times in (2, 12):
        rows = np.arange(600).repeat(times)
        yield f"measurements × {times}", normal[rows], coin[rows], None, "copies"
        yield f"answers × {times}", answers[rows], noise[rows], None, "copies"
    yield "a third drawn again", normal[third], np.arange(600)[third] < 30, None, "copies"
    yield "an oversampled class", normal[rare], rare < 15, None, "copies"
    yield (
        "a panel twice",
        {k: x.repeat(2) for k, x in panel.items()},
        noise.repeat(2),
        None,
        "copies",
    )
    yield "few cells", few, noisy, None, None
    yield "parity", few % 2, few.sum(axis=1) % 2 == 0, None, None
    yield "a price list", shop, noise[product], None, None
    yield "a survey", few, noisy, rng.integers(1, 900, 600), None
    for weights in (rng.uniform(1, 3, 600), rng.integers(1, 6, 600), rng.integers(50, 9999, 600)):
        yield "a weighted panel", panel, noise, weights, None
        yield "a weighted panel of events", panel, coin, weights, None
        yield "weighted measurements", normal[:, :1], noise, weights, None
    for scale in (1, 0.37, 1 / 600):
        yield "counts", cells[:, :3], cells[:, 3] > 0, scale * counts, "counts"
    yield (
        "large counts",
        cells[:, :3],
        cells[:, 3] > 0,
        10**6 * counts + rng.integers(999),
        "counts",
    )
    yield "counts less a column", cells[:, :2], cells[:, 3] > 0, counts, "counts"


@pytest.mark.parametrize("seed", range(5))
def test_copies_and_counts_are_told_from_rows_that_are_alike_by_chance(seed):
    for name, x, y, weights, expected in tables(seed):
        rows = prepare(x, y, None, weights).training
        found = Repeats.of(LocalRows(rows), 1)
        assert ("copies" if found.are_copies else found.unit and "counts") == expected, name
        assert Repeats.of(Parts.of(rows, np.random.default_rng(seed)), 1) == found, name
        if expected == "counts":
            divided = found.applied(rows)
            assert divided.weights.sum() == pytest.approx(rows.weights.sum())
            assert 600 <= divided.table.n_rows <= sampling.MAX_ROWS + 600


def test_copies_are_found_in_a_table_larger_than_a_sample(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_ROWS", 500)
    x = np.random.default_rng(0).normal(size=(5000, 3)).repeat(2, axis=0)
    assert Repeats.of(LocalRows(prepare(x, x[:, 0], None, None).training), 2).are_copies
