"""Weights and priors: their scale changes nothing, and adjusted figures say that they are."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tables import mixed

CASES = [(tw.tree, 0), (tw.tree, 3), (tw.cart, 0), (tw.cart, 2), (tw.c45, 3), (tw.id3, 3)]
NO_SIZE_LIMITS = {
    tw.tree: {"mincut": 1, "minsize": 2},
    tw.cart: {"min_samples_leaf": 1, "min_samples_split": 2},
    tw.c45: {"min_samples_leaf": 1},
    tw.id3: {},
}
RNG = np.random.default_rng(0)
WEIGHTS = {
    "equal": np.ones(300),
    "counts": RNG.integers(1, 6, 300),
    "survey": RNG.lognormal(size=300),
}


def formula_for(learner):
    return "y ~ few + many + factor(tied)" if learner is tw.id3 else "y ~ ."


def answers(fit, data):
    return fit.predict(data) if fit.classes is None else fit.predict_proba(data).ravel()


def means(fit):
    summary = fit.summary()
    residuals = (summary.residuals or {}).values()
    return [summary.residual_mean_deviance, summary.error_rate or 0, *residuals]


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(("learner", "classes"), CASES)
@pytest.mark.slow
def test_the_scale_of_the_weights_changes_no_answer_and_no_mean(learner, classes, kind):
    data = mixed(300, 1, classes, gaps=0.05)

    def figures(scale):
        fit = learner(formula_for(learner), data, weights=scale * WEIGHTS[kind])
        assert fit.n_leaves > 3
        found = [fit.n_leaves, *answers(fit, data), *means(fit)]
        if learner in (tw.tree, tw.cart):
            result = fit.cross_validate(data, seed=1)
            found += [x for row in result.table for x in (row.cp, row.cv_error, row.cv_se)]
            found += [*answers(result.best(), data), *answers(fit.prune(cp=0.03), data)]
        return found

    expected = figures(1)
    for scale in (1e-20, 0.37, 1000, 3e20):
        assert figures(scale) == pytest.approx(expected, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize(("learner", "classes"), CASES)
def test_whole_weights_give_what_repeated_rows_give(learner, classes):
    data, weights, folds = mixed(300, 2, classes), WEIGHTS["counts"], np.arange(300) % 5
    repeated = data.loc[data.index.repeat(weights)]
    settings = NO_SIZE_LIMITS[learner] | ({"max_depth": 1} if learner is tw.id3 else {})
    fit = learner(formula_for(learner), data, weights=weights, **settings)
    plain = learner(formula_for(learner), repeated, **settings)
    assert answers(fit, data) == pytest.approx(answers(plain, data))
    assert means(fit)[1:] == pytest.approx(means(plain)[1:])
    if learner is not tw.c45:
        # The leaves use up a larger share of the fewer rows.
        assert means(fit)[0] == pytest.approx(means(plain)[0], rel=0.06)
    if learner in (tw.tree, tw.cart):
        tables = (
            fit.cross_validate(data, folds),
            plain.cross_validate(repeated, folds.repeat(weights)),
        )
        errors = [[row.cv_error for row in each.table] for each in tables]
        assert errors[0] == pytest.approx(errors[1])


@pytest.mark.parametrize("learner", [tw.c45, tw.id3])
def test_merged_rows_with_gaps_give_the_tree_of_distinct_rows(learner):
    """A constant factor, missing in a different row each time, is no help, but prevents merging."""
    rng = np.random.default_rng(0)
    code, flag = rng.integers(40, size=1200), rng.integers(3, size=1200)
    data = pd.DataFrame({"k": pd.Categorical(code), "f": pd.Categorical(flag)})
    data["k"] = data.k.where(rng.random(1200) > 0.2)
    y = (code % 2 == 1) ^ ((flag == 1) & (code < 12)) ^ (rng.random(1200) < 0.05)
    marks = {
        f"mark{bit}": pd.Categorical(np.where(np.arange(1200) >> bit & 1, "a", None))
        for bit in range(11)
    }
    weights = rng.integers(1, 4, 1200)
    merged, apart = (learner(x, y, weights=weights) for x in (data, data.assign(**marks)))
    assert merged.depth == 2
    assert str(merged) == str(apart)
    assert [node.n for node in merged.nodes()] == [node.n for node in apart.nodes()]
    assert answers(merged, data) == pytest.approx(answers(apart, data.assign(**marks)))


@pytest.mark.parametrize(
    ("learner", "settings", "cause"),
    [
        (tw.cart, {"priors": [0.9, 0.1]}, "priors"),
        (tw.cart, {"priors": [0.7, 0.3], "weights": WEIGHTS["counts"]}, "weights and priors"),
        (tw.tree, {"weights": np.tile([0.5, 1.5], 150)}, "weights"),
        (tw.c45, {"weights": np.tile([0.5, 1.5], 150)}, "weights"),
    ],
)
def test_adjusted_figures_are_marked(learner, settings, cause):
    data = mixed(300, 0, classes=2)
    fit, plain = learner("y ~ .", data, **settings), learner("y ~ .", data)
    assert all(str(rule).endswith(f" adjusted by {cause})") for rule in fit.rules())
    assert f"Figures adjusted by:  {cause}" in str(fit.summary())
    assert f"* adjusted by {cause}" in fit._repr_html_()
    assert "adjusted" not in f"{plain.rules()}{plain.summary()}{plain._repr_html_()}"
