"""C4.5 and ID3, against Weka's trees and against what any such tree must satisfy."""

import re

import numpy as np
import pandas as pd
import pytest

import treewright as tw
from tables import friedman, mixed, recorded, table

THRESHOLD = re.compile(r"(<=|>) ([^\s:]+)")


def whole_listing(fit):
    return fit.listing(max_depth=None, max_nodes=None).splitlines()


@pytest.mark.parametrize("case", recorded("quinlan"), ids=lambda c: f"{c['learner']}:{c['data']}")
def test_reference_trees(case):
    fit = getattr(tw, case["learner"])(case["formula"], table(case["data"]))
    lines = whole_listing(fit)
    if case["data"] == "MASS/fgl":
        # Weka prints 4.110000000000127 as 4.11, which would send that very row the wrong way.
        lines = [THRESHOLD.sub(lambda m: f"{m[1]} {round(float(m[2]), 6)}", x) for x in lines]
    assert lines == case["listing"]
    assert fit.n_leaves == case["leaves"]
    assert fit.summary().misclassified == case["training_errors"]


@pytest.mark.parametrize("case", recorded("j48"), ids=lambda c: str(c["table"]["seed"]))
def test_j48_with_gaps_weights_and_controls(case):
    data = mixed(**case["table"]).round(2)
    fit = tw.c45("y ~ .", data, weights=case["weights"], **case["controls"])
    assert whole_listing(fit) == case["listing"]


@pytest.mark.parametrize("scale", [1, 1e-12, 1e12])
def test_printed_thresholds_send_rows_where_predict_does(scale):
    x, y = friedman(1500, 5)
    x = x * scale
    fit = tw.c45(x, y > 14)
    reaching, printed = {0: np.ones(len(x), bool)}, np.empty(len(x), object)
    for line in whole_listing(fit):
        depth = line.count("|")
        condition, _, answer = line[4 * depth :].partition(": ")
        name, operator, threshold = condition.split()
        reaching[depth + 1] = reaching[depth] & ((x[name] > float(threshold)) == (operator == ">"))
        if answer:
            label, count = re.match(r"(\w+) \(([\d.]+)", answer).groups()
            printed[reaching[depth + 1]] = label == "True"
            assert reaching[depth + 1].sum() == float(count)
    assert fit.n_leaves > 30
    assert list(printed) == list(fit.predict(x))


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_threads_do_not_change_the_tree(gaps):
    data = mixed(20_000, 0, 3, gaps)
    saved = {tw.c45("y ~ .", data, n_jobs=n_jobs)._to_bytes() for n_jobs in (1, 2, 7)}
    assert len(saved) == 1


def test_whole_weights_are_repeated_rows():
    data = mixed(200, 0, 3).round(1)
    weights = np.random.default_rng(0).integers(0, 4, len(data))
    weighted = tw.c45("y ~ .", data, weights=weights, min_samples_leaf=1)
    repeated = tw.c45("y ~ .", data.loc[data.index.repeat(weights)], min_samples_leaf=1)
    assert weighted.n_leaves > 10
    assert str(weighted) == str(repeated)


def test_small_weights_count_as_rows():
    data = mixed(400, 0, 2, 0.1)
    plain = tw.c45("y ~ .", data)
    shares = tw.c45("y ~ .", data, weights=np.full(400, 1 / 400))
    assert shares.n_leaves == plain.n_leaves > 5
    assert shares.predict_proba(data) == pytest.approx(plain.predict_proba(data))


def test_the_least_leaf_counts_rows():
    data = {"x": [1, 2, 3, 4], "y": list("abbb")}
    controls = {"weights": [50, 50, 50, 50], "prune": False}
    assert tw.c45("y ~ x", data, min_samples_leaf=1, **controls).nodes()[1].n == 1
    assert tw.c45("y ~ x", data, min_samples_leaf=3, **controls).n_leaves == 1


@pytest.mark.parametrize("learner", [tw.c45, tw.id3])
def test_a_row_without_values_gets_the_class_shares(learner):
    data = mixed(500, 3, 3, 0.2)
    fit = learner("y ~ few + many + factor(tied)", data)
    new = {"few": [None, "new"], "many": [None, "new"], "tied": [None, 99]}
    assert fit.n_rows == 500
    assert fit.n_leaves > 5
    shares = data.y.value_counts(normalize=True)[fit.classes].to_numpy()
    assert fit.predict_proba(new) == pytest.approx(np.array([shares, shares]))
    assert fit.summary().misclassified == (fit.predict(data) != data.y).sum()


def test_an_empty_branch_answers_as_its_parent():
    colour = pd.Categorical(["red"] * 3 + ["blue"] * 5, ["red", "green", "blue"])
    fit = tw.c45("y ~ colour", pd.DataFrame({"colour": colour, "y": list("aaabbbbb")}))
    assert whole_listing(fit) == [
        "colour = red: a (3.0)",
        "colour = green: b (0.0)",
        "colour = blue: b (5.0)",
    ]
    assert fit.predict_proba({"colour": ["green"]}).tolist() == [[3 / 8, 5 / 8]]


@pytest.mark.slow
def test_a_deep_tree():
    # Each split peels off the shortest run that it may.
    x = np.arange(30_000)
    y = x // 30 % 2
    fit = tw.c45({"x": x}, y == 1)
    assert fit.depth > 900
    assert (fit.predict({"x": x}) == y).all()
    assert tw.c45({"x": x}, x % 2 == 1).n_leaves == 1


def test_dates_infinities_and_ordered_factors():
    y = ["a"] * 5 + ["b"] * 5
    days = np.datetime64("2024-01-01") + np.arange(10) * np.timedelta64(7, "D")
    size = pd.Categorical(list("sssmmlllll"), list("sml"), ordered=True)
    assert whole_listing(tw.c45({"x": days}, y))[0] == "x <= 2024-01-29: a (5.0)"
    assert whole_listing(tw.c45({"x": [-np.inf] * 5 + [np.inf] * 5}, y))[0] == "x <= -inf: a (5.0)"
    assert whole_listing(tw.c45(pd.DataFrame({"x": size}), y))[0] == "x in {s, m}: a (5.0)"
    assert str(tw.id3(pd.DataFrame({"x": size}), y)) == "x = s: a\nx = m: a\nx = l: b"


@pytest.mark.slow
def test_id3_takes_the_greatest_gain_at_every_node():
    def entropy(labels):
        counts = labels.value_counts()
        return -(counts * np.log2(counts / len(labels))).sum()

    data = mixed(150, 1, 3).drop(columns="smooth").astype(str)
    fit = tw.id3("y ~ .", data)
    rows = {}
    for place in fit._fitted.walk():
        part = data
        if place.parent:
            variable, part = (
                fit._fitted.schema.predictors[place.test.column],
                rows[place.parent.position],
            )
            part = part[part[variable.name] == variable.levels[place.branch]]
        rows[place.position] = part
        gains = [
            entropy(part.y) - sum(entropy(y) for _, y in part.groupby(name).y)
            for name in fit.predictors
        ]
        split = place.node.split
        assert (gains[split.test.column] if split else 0) == pytest.approx(max(gains), abs=1e-9)
        assert not split or split.gain == pytest.approx(max(gains))
    assert fit.depth == 3
    assert tw.id3("y ~ .", data, max_depth=1).depth == 1


def test_refusals():
    data = mixed(50, 0, 2)
    with pytest.raises(ValueError, match=r"'smooth'.*c45.*factor\(smooth\)"):
        tw.id3("y ~ .", data)
    with pytest.raises(ValueError, match="task='classification'"):
        tw.c45("smooth ~ few", data)
    with pytest.raises(ValueError, match="confidence"):
        tw.c45("y ~ .", data, confidence=0.75)


@pytest.mark.slow
def test_millions_of_empty_branches_are_refused():
    rng = np.random.default_rng(0)
    data = {name: rng.integers(0, levels, 40_000) for name, levels in (("a", 2000), ("b", 3000))}
    with pytest.raises(ValueError, match=r"'factor\(b\)' has 3,000 levels"):
        tw.id3("y ~ factor(a) + factor(b)", data | {"y": rng.random(40_000) < 0.5})
