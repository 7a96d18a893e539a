"""What a fit with `init` keeps of the earlier model, and what it may add."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw

GRID = pd.DataFrame({"a": np.linspace(0, 1, 200), "b": 0.5})


def wavy(seed):
    a, b, noise = np.random.default_rng(seed).uniform(size=(3, 800))
    return pd.DataFrame({"a": a, "b": b, "y": 2 * a + 0.5 * np.sin(12 * a) + b + noise})


def rises(fit):
    return bool((np.diff(fit.predict(GRID)) >= 0).all())


def test_it_keeps_the_constraints_of_init_unless_told_otherwise():
    first = tw.boost("y ~ .", wavy(0), monotone={"a": 1}, n_trees=30)
    second = tw.boost("y ~ .", wavy(1), init=first, n_trees=30)
    assert rises(second) and rises(tw.boost("y ~ .", wavy(2), init=second, n_trees=30))
    assert not rises(tw.boost("y ~ .", wavy(1), init=first, n_trees=30, monotone={"a": 0}))


def test_a_constraint_is_refused_only_if_init_breaks_it():
    with pytest.raises(ValueError, match="init are not monotone in 'a'"):
        tw.boost("y ~ .", wavy(1), init=tw.boost("y ~ .", wavy(0), n_trees=30), monotone={"a": 1})
    stump = tw.boost("y ~ .", wavy(0), n_trees=1, max_depth=1)
    assert rises(tw.boost("y ~ .", wavy(1), init=stump, monotone={"a": 1}, n_trees=30))
    with pytest.raises(ValueError, match="not monotone"):
        tw.boost("y ~ .", wavy(1), init=stump, monotone={"a": -1}, n_trees=30)


def shops(names):
    shop = np.random.default_rng(0).choice([*names], 600)
    return pd.DataFrame({"shop": shop, "y": [float(ord(each) * 7 % 11) for each in shop]})


def test_new_levels_are_learned():
    old, new = shops("bcd"), shops("abcde")
    first = tw.boost("y ~ .", old, n_trees=50)
    fit = tw.boost("y ~ .", new, init=first, n_trees=80)
    assert_allclose(fit.predict(new), new.y, atol=0.05)
    assert_array_equal(fit.predict(new, n_trees=50), first.predict(new))


def test_a_new_level_of_an_ordered_column_is_refused():
    old, new = (shops(x).astype({"shop": pd.CategoricalDtype([*x], True)}) for x in ("ac", "abc"))
    with pytest.raises(ValueError, match="level 'b', which has no place"):
        tw.boost("y ~ .", new, init=tw.boost("y ~ .", old, n_trees=2), n_trees=2)


def test_a_short_follow_up_keeps_the_later_curve():
    rng = np.random.default_rng(19)

    def rows(n, end):
        x = rng.normal(size=n)
        times = rng.exponential(5 * np.exp(-0.6 * x))
        return pd.DataFrame({"x": x, "time": np.minimum(times, end), "event": times < end})

    old, formula, few = rows(1500, 8), "Surv(time, event) ~ .", {"n_trees": 30, "max_leaves": 4}
    fit = tw.boost(formula, rows(600, 1), init=tw.boost(formula, old, **few), **few)
    assert fit.predict_survival(old, [5]).mean() == pytest.approx(np.mean(old.time > 5), abs=0.04)
