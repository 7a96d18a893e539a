"""Dividing a table with its groups kept together."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw


def visits(seed):
    rng = np.random.default_rng(seed)
    patient = rng.permutation(np.repeat(np.arange(200), rng.integers(1, 9, 200)))
    is_first = ~pd.Series(patient).duplicated()
    return pd.DataFrame({"patient": patient, "ill": (patient < 20) & is_first})


@pytest.mark.parametrize("stratify", [None, "ill", "patient"])
@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_shares_are_nearly_met(seed, stratify):
    data = visits(seed)
    parts = tw.divide_train_test(data, 0.6, 0.2, seed, stratify, groups="patient")
    assert pd.concat(parts).sort_index().equals(data)
    assert sum(part.patient.nunique() for part in parts) == 200
    for part, share in zip(parts, (0.6, 0.2, 0.2), strict=True):
        assert part.index.is_monotonic_increasing
        assert abs(len(part) - share * len(data)) <= 8 * (1 + bool(stratify))
        if stratify == "ill":
            held = data.patient < 20
            assert abs((part.patient < 20).sum() - share * held.sum()) <= 16


def test_the_seed_chooses_the_groups_whatever_the_order_of_rows():
    data = visits(0)
    first = set(tw.divide_train_test(data, seed=1, groups="patient").test.patient)
    turned = data[::-1]
    assert set(tw.divide_train_test(turned, seed=1, groups=turned.patient).test.patient) == first
    assert set(tw.divide_train_test(data, seed=2, groups="patient").test.patient) != first


@pytest.mark.parametrize("seed", range(6))
def test_no_part_is_left_empty(seed):
    parts = tw.divide_train_test({"g": [0] * 98 + [1, 2]}, 0.9, 0.05, seed, groups="g")
    assert sorted(len(part["g"]) for part in parts) == [1, 1, 98]


@pytest.mark.parametrize(
    ("groups", "words"),
    [([1, 2, None], "missing in 1 of 3 rows"), ([1, 1, 1], "needs 2 values"), ([1], "1 values")],
)
def test_bad_groups_are_errors(groups, words):
    with pytest.raises(ValueError, match=f"groups.* {words}"):
        tw.divide_train_test({"x": [1, 2, 3]}, groups=groups)
