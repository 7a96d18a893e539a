"""What a formula selects."""

import numpy as np
import pandas as pd
import pytest

import treewright as tw

DATA = {name: np.arange(1.0, 41) for name in ("y", "a", "b.c", "dose (mg)", "tick`", "é")}


@pytest.mark.parametrize(
    ("formula", "predictors"),
    [
        ("y ~ .", ["a", "b.c", "dose (mg)", "tick`", "é"]),
        ("y~é+a", ["é", "a"]),
        ("y ~ . - a - `dose (mg)` - `tick\\``", ["b.c", "é"]),
        ("y ~ a + a\n + b.c - a + a", ["b.c", "a"]),
        ("y ~ log(b.c) + sqrt( `dose (mg)` ) + b.c", ["log(b.c)", "sqrt(dose (mg))", "b.c"]),
    ],
)
def test_predictors(formula, predictors):
    assert tw.tree(formula, DATA).predictors == predictors


@pytest.mark.parametrize(
    "formula",
    ["", "y", "~ a", "y ~", "y ~ a +", "y ~ a * b.c", "y ~ a:é", "y ~ exp(a)", "y ~ `a", ". ~ a"],
)
def test_a_malformed_formula_says_what_was_expected(formula):
    with pytest.raises(ValueError, match=r"formula cannot be read at .* expected"):
        tw.tree(formula, DATA)


def test_a_formula_is_never_run(tmp_path):
    with pytest.raises(ValueError, match="cannot be read"):
        tw.tree(f"y ~ open({str(tmp_path / 'made')!r}, 'w')", DATA)
    assert not list(tmp_path.iterdir())


def test_transforms_apply_again_at_prediction():
    logs = {"y": np.log(DATA["y"]), "a": np.log(DATA["a"])}
    fit, by_hand = tw.tree("log(y) ~ log(a)", DATA), tw.tree("y ~ a", logs)
    assert fit.predict(DATA).tolist() == by_hand.predict(logs).tolist()
    assert fit.predict_one({"a": 40}) == by_hand.predict(logs)[-1]
    with pytest.raises(ValueError, match=r"log\(a\) needs values of 0 or more"):
        fit.predict({"a": [-1]})


def test_factor_makes_levels_of_numbers():
    data = {"x": np.arange(40) % 4, "y": np.arange(40) % 2}
    fit = tw.tree("factor(y) ~ factor(x)", data)
    assert (fit.n_leaves, fit.classes.tolist()) == (2, [0, 1])
    assert fit.predict(data).tolist() == data["y"].tolist()


@pytest.mark.parametrize(("ordered", "leaves"), [(False, 2), (True, 3)])
def test_an_ordered_factor_is_cut_only_in_its_order(ordered, leaves):
    sizes = pd.Categorical(["small", "medium", "large"] * 10, ["small", "medium", "large"], ordered)
    assert tw.tree({"size": sizes}, sizes == "medium").n_leaves == leaves
