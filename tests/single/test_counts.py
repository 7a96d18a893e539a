"""Poisson and survival trees, against rpart and survival and by their own invariants."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from tables import prepared_for_counts, recorded, table
from treewright._statistics.survival import kaplan_meier

CASES = recorded("rpart_counts")
STAGEC = table("rpart/stagec")
SURVIVAL = "Surv(pgtime, pgstat) ~ ."

# Cases that meet one of the differences in docs/from-r.md, which move only the figures named.
DIFFERENT_IN_RPART = {
    # In a fold, it sends a row with no surrogate down one of two equal sides, unlike its predict.
    8: {"xerror": 0.01},
    # It drops a factor's surrogate that disagrees on fewer than two rows.
    9: {"xerror": 0.002},
    13: {"xerror": 0.02},
    # That, and it misprices a weakest link.
    12: {"importance": 0.25, "cp": 0.03, "xerror": 0.02},
    18: {"xerror": 0.01},
}


def floats(text):
    return np.array(text.split(), float)


@pytest.mark.parametrize(
    "case", CASES, ids=[f"{at}-{case['table']['source']}" for at, case in enumerate(CASES)]
)
@pytest.mark.slow
def test_cart_agrees_with_rpart(case):
    both = prepared_for_counts(**case["table"])
    train, new = both[both.new == 0], both[both.new == 1]
    fit = tw.cart(case["formula"], train, **case["controls"])
    exact = {"importance": 1e-8, "cp": 1e-8, "xerror": 1e-8}
    rtol = exact | DIFFERENT_IN_RPART.get(CASES.index(case), {})

    assert str(fit).splitlines() == case["listing"]
    assert_allclose(fit.predict(new), floats(case["values"]), rtol=1e-9)
    credited = {name: score for name, score in fit.importance().items() if score}
    assert credited == pytest.approx(case["importance"], rel=rtol["importance"])

    cp, splits, rel_error, xerror, _ = floats(case["cp_table"]).reshape(-1, 5).T
    path = fit.summary().cp_table
    assert [row.leaves - 1 for row in path] == splits.tolist()
    assert_allclose([(row.cp, row.rel_error) for row in path], np.c_[cp, rel_error], rtol["cp"])
    root = fit.nodes()[0]
    held_out = [row.cv_error for row in fit.cross_validate(train, "fold").table]
    assert_allclose(np.multiply(held_out, root.weight / root.deviance), xerror, rtol["xerror"])

    if fit.task == "survival":
        rests = fit.apply(train).tolist()
        firsts = [rests.index(node.number) for node in fit.nodes() if node.is_leaf]
        curves = fit.predict_survival(train.iloc[firsts], floats(case["times"]))
        assert_allclose(curves.ravel(), floats(case["curves"]), rtol=1e-9, atol=1e-12)


def test_curves_follow_pruning_and_saving():
    fit = tw.cart(SURVIVAL, STAGEC, weights=1 + np.arange(146) % 3)
    times = np.array([9.0, 0, 2, 100])
    for tree in (fit, pickle.loads(pickle.dumps(fit)).prune(leaves=3), fit.snip(1)):
        found, rests = tree.predict_survival(STAGEC, times), tree.apply(STAGEC)
        for rows in (np.flatnonzero(rests == node) for node in set(rests)):
            part = STAGEC.iloc[rows]
            curve = kaplan_meier(
                part.pgtime.to_numpy(), part.pgstat.to_numpy() == 1, 1.0 + rows % 3
            )
            assert_allclose(found[rows], np.tile(curve.at(times), (len(rows), 1)))
    assert fit.predict_survival(STAGEC[:0], times).shape == (0, 4)


def test_a_row_that_stops_at_an_inner_node_counts_in_that_node_alone():
    x = [*[0.0] * 10, *[1.0] * 10, None]
    data = {"x": x, "z": [1] * 21, "t": [*range(20, 0, -1), 0.5], "e": [1] * 21}
    fit = tw.cart("Surv(t, e) ~ .", data)
    rows = {"x": [0, 1, None], "z": [1] * 3}
    assert_allclose(fit.predict_survival(rows, 5).ravel(), [1, 0.5, 15 / 21])


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
def test_the_unit_of_time_changes_no_split(scale):
    scaled = STAGEC.assign(pgtime=STAGEC.pgtime * scale)
    assert str(tw.cart(SURVIVAL, scaled)) == str(tw.cart(SURVIVAL, STAGEC))
    plain, other = (tw.cart("pgstat ~ .", each, exposure="pgtime") for each in (STAGEC, scaled))
    assert_allclose(other.predict(STAGEC) * scale, plain.predict(STAGEC))


@pytest.mark.parametrize("times", [[0] * 40, [0, 0, 1, 2] * 10, [3] * 40])
def test_times_of_zero_and_tied_times_give_finite_risks(times):
    fit = tw.cart("Surv(t, e) ~ x", {"t": times, "e": [1, 0] * 20, "x": np.arange(40) % 2})
    risks = fit.predict({"x": [0, 1]})
    assert np.inf > risks[0] > 1 > risks[1] > 0


def test_equal_rates_and_no_events_give_a_root():
    x, exposure = {"x": np.arange(100.0)}, np.linspace(0.1, 9, 100)
    for rate in (0, 0.3):
        fit = tw.cart(x, rate * exposure, exposure=exposure, cp=0)
        assert (fit.n_leaves, fit.predict_one([1])) == (1, pytest.approx(rate))
        assert "Poisson tree" in str(fit.summary())


def test_squared_error_over_an_exposure_is_that_of_the_weighted_rates():
    fit = tw.cart("pgstat ~ .", STAGEC, exposure="pgtime", criterion="squared_error")
    rates = STAGEC.assign(pgstat=STAGEC.pgstat / STAGEC.pgtime)
    assert str(fit) == str(tw.cart("pgstat ~ .", rates, weights="pgtime"))
    assert fit.cross_validate(STAGEC, seed=0).table


@pytest.mark.parametrize("keywords", [{"formula": SURVIVAL}, {"exposure": "pgtime"}])
def test_what_reads_a_tree_reads_these(keywords):
    fit = tw.cart(**{"formula": "pgstat ~ .", "data": STAGEC} | keywords)
    risks = fit.predict(STAGEC)
    explained = fit.explain(STAGEC)
    assert_allclose(explained.base + explained.values.sum(axis=1), risks)
    assert {rule.prediction for rule in fit.rules()} == set(risks)
    assert fit.competitors(1, STAGEC)[0].gain < fit.nodes()[0].gain
    assert sum(node.events for node in fit.nodes() if node.is_leaf) == 54
    formula = keywords.get("formula", "pgstat ~ .")
    assert_array_equal(tw.cart(formula, STAGEC, **fit.settings).predict(STAGEC), risks)
    with pytest.raises(ValueError, match="not the 146 rows"):
        fit.cross_validate(STAGEC.assign(pgtime=STAGEC.pgtime[::-1].to_numpy()))


def test_an_exposure_that_came_as_an_array_is_asked_for_again():
    x, years = STAGEC[["age", "grade"]], STAGEC.pgtime.to_numpy()
    fit = tw.cart(x, STAGEC.pgstat, exposure=years)
    with pytest.raises(ValueError, match="pass exposure="):
        fit.cross_validate(x, truth=STAGEC.pgstat)
    assert fit.cross_validate(x, seed=0, truth=STAGEC.pgstat, exposure=years).table


def test_a_survival_trees_picture_has_each_leafs_curve():
    fit = tw.cart(SURVIVAL, STAGEC).prune(leaves=3)
    lines = fit.plot().collections[0].get_segments()
    assert len(lines) == 2 * fit.n_leaves
    drops = sorted(np.ptp(line[:, 1]) / np.ptp(lines[0][:, 1]) for line in lines[1::2])
    overall = 1 - fit.snip(1).predict_survival(STAGEC, 99)[0, 0]
    assert_allclose(drops, np.unique(1 - fit.predict_survival(STAGEC, 99)) / overall)


def test_what_cannot_be_done_is_explained():
    with pytest.raises(ValueError, match="counts of 0 or more"):
        tw.cart("age ~ g2", STAGEC.assign(age=-1), criterion="poisson")
    with pytest.raises(ValueError, match="cannot show censored times"):
        tw.cart(SURVIVAL, STAGEC).plot_partition(STAGEC)
    with pytest.raises(ValueError, match="predict_survival is for survival"):
        tw.cart("age ~ .", STAGEC).predict_survival(STAGEC, 1)
