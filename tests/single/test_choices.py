"""The splits that a node turned down, and the sizes that cross-validation chooses among."""

import numpy as np
import pytest

import treewright as tw
from reference.record_rpart_choices import choice_table
from tables import mixed, recorded

# rpart misprices a weakest link of these trees, or of those of their folds, where we are exact.
INEXACT_IN_RPART = [[6, 2, 0], [12, 3, 0.15], [20, 2, 0.15]]
each_case = pytest.mark.parametrize(
    "case", recorded("rpart_choices"), ids=lambda case: f"{case['source']}{list(case['controls'])}"
)


def grown(case):
    data = choice_table(case["source"])
    return tw.cart("y ~ . - w - fold", data, **case["controls"]), data


@each_case
@pytest.mark.slow
def test_competitors_are_those_of_rpart(case):
    fit, data = grown(case)
    lines = [line.split("|") for line in case["competitors"]]
    assert lines
    for node in {line[0] for line in lines}:
        expected = {line[1]: line[2:] for line in lines if line[0] == node}
        found = fit.competitors(int(node), data)
        gains = [float(gain) for gain, _ in expected.values()]
        assert [each.gain for each in found] == pytest.approx(gains, rel=1e-8)
        for each in found:
            gain, left = expected[each.predictor]
            operator, own = each.condition.removeprefix(f"{each.predictor} ").split(" ", 1)
            assert each.gain == pytest.approx(float(gain), rel=1e-8)
            if operator in ("<", ">="):
                assert operator == left.split()[0]
                assert float(own) == pytest.approx(float(left.split()[1]), rel=1e-6)
            else:
                assert own.strip("{}") == left


@each_case
def test_deleted_rows_and_cross_validated_errors_are_those_of_rpart(case):
    fit, data = grown(case)
    assert str(fit).splitlines()[0] == case["heading"]
    table = fit.cross_validate(data, "fold").table
    errors = dict(zip(case["leaves"].split(), map(float, case["errors"].split()), strict=True))
    found = {str(row.leaves): row.cv_error for row in table}
    if case["source"] in INEXACT_IN_RPART:
        assert {size: found[size] for size in errors} == pytest.approx(errors, rel=0.1)
    elif "priors" in case["controls"]:
        assert list(found) == list(errors)
    else:
        assert found == pytest.approx(errors, rel=1e-8)


@pytest.mark.parametrize(
    ("learner", "classes", "settings"),
    [
        (tw.tree, 0, {"mindev": 0}),
        (tw.tree, 3, {"mindev": 0}),
        (tw.cart, 0, {"cp": 0}),
        (tw.id3, 3, {}),
    ],
)
def test_a_competitor_is_the_split_of_its_predictor_alone(learner, classes, settings):
    data = mixed(300, 1, classes).assign(w=np.random.default_rng(0).uniform(1, 3, 300))
    if learner is tw.id3:
        data = data.drop(columns="smooth").assign(tied=data.tied.map("t{}".format))
    fit = learner("y ~ .", data, weights="w", **settings)
    _, node, *_ = fit.nodes()
    found = fit.competitors(node.number, data)
    rows = data[fit.snip(node.number).apply(data) == node.number]
    assert len(found) >= len(fit.predictors) - 2
    for each in found:
        root, left, *_ = learner(f"y ~ {each.predictor}", rows, weights="w", **settings).nodes()
        assert each.gain == pytest.approx(root.gain)
        assert each.gain <= node.gain
        assert each.condition in (left.condition, f"each level of {each.predictor}")


@pytest.mark.parametrize("learner", [tw.cart, tw.c45])
def test_a_snipped_node_has_its_former_split_among_its_competitors(learner):
    data = mixed(400, 2, classes=2, gaps=0.1)
    x, weights = data.drop(columns="y"), np.arange(400) % 3
    settings = {"prune": False} if learner is tw.c45 else {}
    fit = learner(x, data.y.to_numpy(), weights=weights, **settings)
    node = next(node for node in fit.nodes()[1:] if not node.is_leaf)
    found = fit.snip(node.number).competitors(node.number, x, truth=data.y)
    assert {each.predictor: each.gain for each in found}[node.predictor] == pytest.approx(node.gain)


def test_competitors_need_the_training_rows_of_a_lone_tree():
    data = mixed(100, 0, classes=2)
    for learner in (tw.cart, tw.c45):
        with pytest.raises(ValueError, match="competitors needs the training data"):
            learner("y ~ .", data).competitors(1, data[:90])
    with pytest.raises(ValueError, match="no node 999"):
        tw.cart("y ~ .", data).competitors(999, data)
    with pytest.raises(ValueError, match="ensemble"):
        tw.forest("y ~ .", data, n_trees=1).trees[0].competitors(1, data)
