"""Hints, warnings and rules say only what is so."""

import warnings

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tables import recorded, table


@pytest.mark.parametrize(
    ("gaps", "ending"),
    [
        ({"y": [0, 1]}, "2"),
        ({"y": [0], "a": [0, 1], "b": [1]}, "2"),
        ({"a": [0, 1]}, "2 (cart keeps rows that miss a predictor)"),
        ({"y": [0], "a": [0, 1, 2]}, "3 (cart keeps 2 of them)"),
    ],
)
def test_cart_is_suggested_only_for_rows_that_it_keeps(gaps, ending):
    data = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=["a", "b", "y"])
    for name, rows in gaps.items():
        data.loc[rows, name] = np.nan
    lines = str(tw.tree("y ~ .", data).summary()).splitlines()
    assert f"Rows dropped for missing values:  {ending}" in lines


@pytest.mark.parametrize("learner", [tw.c45, tw.id3])
def test_the_rule_of_an_empty_leaf_has_its_parents_share(learner):
    colour = pd.Categorical(["red"] * 3 + ["blue"] * 5, ["red", "green", "blue"])
    rule = learner(pd.DataFrame({"colour": colour}), list("aaabbbbb")).rules()[1]
    assert rule.probability == 5 / 8
    assert str(rule) == "if colour = green then b  (n = 0, 62% in its parent)"


def test_rules_count_divided_rows_as_the_listing_does():
    fit = tw.c45("species ~ .", tw.datasets.penguins())
    assert "then Gentoo  (n = 2.18, 54%)" in str(fit.rules())
    assert sum(rule.n for rule in fit.rules()) == pytest.approx(344)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("classes", [0, 2, 4])
@pytest.mark.parametrize("learner", [tw.tree, tw.cart])
def test_a_factor_of_noise_is_warned_of_and_one_of_signal_is_not(learner, classes, seed):
    rng = np.random.default_rng(seed)
    code, x = rng.integers(200, size=2000), rng.random(2000)
    data = {"x": x, "zip": [f"z{each}" for each in code]}
    weights = rng.lognormal(size=2000) if seed == 2 else None

    y = x + rng.normal(size=2000)
    y = pd.qcut(y, classes, labels=list("abcd"[:classes])) if classes else y

    with pytest.warns(UserWarning, match=r"chance may explain the split on 'zip'") as caught:
        learner(data, y, weights=weights)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        stump = {"mindev": 0.2} if learner is tw.tree else {"max_depth": 1}
        y = 3 * (code % 2) + rng.normal(size=2000)
        assert learner(data, y > 1.5 if classes else y, weights=weights, **stump).n_leaves == 2


@pytest.mark.parametrize("case", recorded("tree") + recorded("cart"), ids=lambda case: case["data"])
def test_the_textbook_cases_are_silent(case):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "chance")
        getattr(tw, case["learner"])(case["formula"], table(case["data"]), **case["controls"])
