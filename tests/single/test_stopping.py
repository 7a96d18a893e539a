"""The limits on a tree's size."""

import pytest

import treewright as tw
from tables import mixed

LOOSE = {"cp": 0, "min_samples_split": 2, "min_samples_leaf": 1}


def grown(**limits):
    return tw.cart("y ~ .", mixed(300, 0), **LOOSE | limits)


def inner(fit):
    return {node.number: node for node in fit.nodes() if not node.is_leaf}


def test_depth_cuts_off_the_full_tree():
    assert set(inner(grown(max_depth=3))) == {number for number in inner(grown()) if number < 8}
    assert grown(max_depth=0).n_leaves == 1


def test_rows_to_split():
    expected = {number for number, node in inner(grown()).items() if node.n >= 40}
    assert set(inner(grown(min_samples_split=40))) == expected


def test_rows_per_leaf():
    assert min(node.n for node in grown(min_samples_leaf=15).nodes()) == 15


def test_least_decrease_is_per_row_of_the_root():
    splits, expected = inner(grown()), set()
    for number, node in splits.items():
        if node.gain >= 0.02 * 300 and (number == 1 or node.parent in expected):
            expected.add(number)
    assert 3 < len(expected) < len(splits)
    assert set(inner(grown(min_impurity_decrease=0.02))) == expected


@pytest.mark.parametrize("leaves", [1, 2, 7, 30])
def test_leaves_are_grown_best_first(leaves):
    splits, chosen, frontier = inner(grown()), set(), {1}
    for _ in range(leaves - 1):
        best = max(frontier & set(splits), key=lambda number: splits[number].gain)
        chosen.add(best)
        frontier ^= {best, 2 * best, 2 * best + 1}
    assert set(inner(grown(max_leaves=leaves))) == chosen


@pytest.mark.parametrize("cp", [0.002, 0.02, 0.1])
def test_cp_gives_the_pruned_full_tree(cp):
    assert str(grown(cp=cp)) == str(grown().prune(cp=cp))


def test_mincut_and_minsize_move_to_fit():
    iris = tw.datasets.iris()
    assert tw.tree("Species ~ .", iris, mincut=20).settings["minsize"] == 40
    assert tw.tree("Species ~ .", iris, minsize=4).settings["mincut"] == 2
    with pytest.raises(ValueError, match="mincut=20 needs minsize of at least 40"):
        tw.tree("Species ~ .", iris, mincut=20, minsize=10)


@pytest.mark.parametrize(
    "setting",
    [
        {"cp": -1},
        {"max_depth": 2.5},
        {"max_leaves": 0},
        {"criterion": "squared_error"},
        {"priors": [0.5, 0.5]},
        {"priors": {"setosa": 1}},
        {"loss": [[1, 1, 1]] * 3},
        {"n_jobs": 0},
        {"task": "ranking"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises((TypeError, ValueError), match=next(iter(setting))):
        tw.cart("Species ~ .", tw.datasets.iris(), **setting)
