"""Each chart draws the model's own numbers."""

import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.collections import QuadMesh
from matplotlib.colors import to_rgba_array
from sklearn import metrics

import treewright as tw
from tables import mixed
from treewright._text.node_display import PALETTE

CLASSES, NUMBERS = mixed(300, 0, classes=3), mixed(300, 0)


def line(ax, label):
    return next(each for each in ax.lines if each.get_label().startswith(label))


def ticks(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize("formula", ["y ~ smooth + tied", "y ~ many + smooth", "y ~ few + many"])
@pytest.mark.parametrize("learner", [tw.tree, tw.cart, tw.c45])
def test_each_region_has_the_colour_of_its_prediction(learner, formula):
    fit = learner(formula, CLASSES)
    ax = fit.plot_partition(CLASSES)
    mesh = next(each for each in ax.collections if isinstance(each, QuadMesh))
    corners = np.asarray(mesh.get_coordinates())
    middles = ((corners[:-1, :-1] + corners[1:, 1:]) / 2).reshape(-1, 2)
    rows = {}
    for axis, at in zip((ax.xaxis, ax.yaxis), middles.T, strict=True):
        name = axis.get_label_text()
        is_factor = name in ("few", "many")
        rows[name] = np.array(ticks(axis.get_ticklabels()))[at.astype(int)] if is_factor else at
    colours = to_rgba_array(PALETTE)[np.searchsorted(fit.classes, fit.predict(rows)), :3]
    assert len(np.unique(colours, axis=0)) > 1
    np.testing.assert_allclose(mesh.get_array().reshape(-1, 3), 1 - 0.18 * (1 - colours))


def test_points_stay_with_their_level_when_levels_are_regrouped():
    data = pd.DataFrame({"level": list("abcd") * 20, "y": [0.0, 10, 1, 11] * 20})
    ax = tw.tree("y ~ level", data).plot_partition(data)
    names = ticks(ax.get_xticklabels())
    assert names == list("acbd")
    points = {(names[round(x)], y) for x, y in ax.collections[0].get_offsets().tolist()}
    assert points == set(zip(data.level, data.y, strict=True))
    np.testing.assert_allclose(ax.patches[0].get_data().values, [0.5, 0.5, 10.5, 10.5])


def test_partition_takes_the_predictors_that_the_tree_uses():
    iris = tw.datasets.iris()
    fit = tw.tree("Species ~ .", iris)
    with pytest.raises(ValueError, match=r"splits on 3: Petal\.Length"):
        fit.plot_partition(iris)
    ax = fit.prune(leaves=3).plot_partition(iris)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Petal.Length", "Petal.Width")


def test_partition_leaves_a_long_tail_beyond_the_axes_unless_it_is_cut():
    x = np.array([*range(98), 1e4, 1e5])
    ax = tw.cart({"x": x}, x > 50).plot_partition({"x": x}, truth=x > 50)
    assert ax.get_xlim()[0] < 0 and 97 < ax.get_xlim()[1] < 150
    assert any("2 beyond the axes" in text.get_text() for text in ax.texts)
    fit = tw.tree({"x": x}, x > 2e4, mincut=1)
    assert fit.plot_partition({"x": x}, truth=x > 2e4).get_xlim()[1] > 1e5


def test_partition_leaves_out_what_has_no_place():
    x = np.array([-np.inf, np.nan, *range(36), np.inf, 5])
    y = np.array([*range(39), np.nan])
    ax = tw.cart({"x": x}, y).plot_partition({"x": x}, truth=y)
    assert len(ax.collections[0].get_offsets()) == 36


@pytest.mark.parametrize(
    ("x", "mark"),
    [
        (pd.date_range("2020-01-01", periods=60, freq="MS"), "2022"),
        (pd.date_range("2020-01-01", periods=60, freq="min", tz="UTC"), "00:30"),
        (pd.to_timedelta(range(60), "D"), "30 days"),
    ],
)
def test_times_are_marked_as_times(x, mark):
    data = pd.DataFrame({"x": x, "y": np.arange(60.0)})
    fit = tw.tree("y ~ x", data)
    for ax in (fit.plot_partition(data), fit.plot_dependence(data, "x")):
        assert mark in ticks(ax.get_xticklabels())


def test_cross_validation_marks_both_rules():
    result = tw.cart("y ~ .", NUMBERS, cp=0).cross_validate(NUMBERS, seed=1)
    ax, least = result.plot(), result.choice("min")
    assert ax.lines[0].get_xydata().tolist() == [[r.leaves, r.cv_error] for r in result.table]
    assert line(ax, "least error +").get_ydata()[0] == least.cv_error + least.cv_se
    assert line(ax, "least error:").get_xdata()[0] == least.leaves
    assert line(ax, "smallest").get_xdata()[0] == result.best().n_leaves


def test_confusion_has_predictions_in_rows():
    trial = tw.try_tree(tw.tree("y ~ .", CLASSES), mixed(200, 1, classes=3))
    ax = trial.plot()
    assert (trial.confusion != trial.confusion.T).any()
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    for (row, column), count in np.ndenumerate(trial.confusion):
        assert cells[column, row] == str(count)
    assert ax.get_ylabel() == "prediction"
    assert ticks(ax.get_yticklabels()) == trial.labels


def test_confusion_of_very_many_classes_is_bounded():
    data = mixed(1000, 0, classes=100)
    ax = tw.try_tree(tw.cart("y ~ .", data), data).plot()
    assert len(ax.get_xticks()) == 30
    assert "30 commonest of 100" in " ".join(" ".join(ticks(ax.texts)).split())


def test_importance_shows_the_top_scores():
    fit = tw.cart("y ~ .", NUMBERS)
    ax = fit.plot_importance(top=3)
    drawn = zip(ticks(ax.get_yticklabels()), [bar.get_width() for bar in ax.patches], strict=True)
    scores = list(fit.importance().items())[:3]
    assert list(drawn) == [(name, pytest.approx(100 * x / scores[0][1])) for name, x in scores]


def test_dependence_is_the_mean_prediction():
    data = NUMBERS.assign(size=np.exp(NUMBERS.smooth)).drop(columns="smooth")
    fit = tw.boost("y ~ . + log(size)", data, n_trees=10)
    points = fit.plot_dependence(data, "size").lines[0].get_xydata()
    assert points[0, 0] == data["size"].min() and points[-1, 0] >= data["size"].quantile(0.98)
    for x, mean in points[::7]:
        assert mean == pytest.approx(fit.predict(data.assign(size=x)).mean())


def test_dependence_on_a_factor_has_a_dot_for_each_class():
    fit = tw.cart("y ~ .", CLASSES, cp=0)
    ax = fit.plot_dependence(CLASSES, "many")
    levels = ticks(ax.get_yticklabels())
    expected = [fit.predict_proba(CLASSES.assign(many=level)).mean(axis=0) for level in levels]
    assert sorted(levels) == list("pqrstuv")
    np.testing.assert_allclose(np.transpose([dots.get_xdata() for dots in ax.lines]), expected)
    with pytest.raises(ValueError, match="did you mean 'many'"):
        fit.plot_dependence(CLASSES, "mani")


def test_boosting_draws_both_curves_and_the_best_round():
    fit = tw.boost(
        "y ~ .", NUMBERS, n_trees=100, learning_rate=0.5, validation=mixed(100, 1), patience=5
    )
    ax = fit.plot()
    np.testing.assert_array_equal(line(ax, "training").get_ydata(), fit.train_curve)
    np.testing.assert_array_equal(line(ax, "validation").get_ydata(), fit.validation_curve)
    assert line(ax, "best").get_xydata().tolist() == [[fit.best_n_trees, min(fit.validation_curve)]]


def test_a_forest_draws_its_out_of_bag_curve():
    fit = tw.forest("y ~ .", CLASSES, n_trees=20, seed=1)
    np.testing.assert_array_equal(fit.plot().lines[0].get_ydata(), fit.oob_curve)
    assert "shuffled" in fit.plot_importance(kind="permutation").get_xlabel()
    with pytest.raises(ValueError, match="out of bag"):
        tw.forest("y ~ .", CLASSES, n_trees=2, replace=False).plot()


def test_bart_draws_a_line_for_each_chain():
    fit = tw.bart("y ~ .", NUMBERS, n_trees=5, n_draws=20, n_chains=3, seed=1)
    np.testing.assert_array_equal([each.get_ydata() for each in fit.plot().lines], fit.trace)


def test_an_outlier_does_not_squeeze_the_dependence():
    x = np.array([*range(200), 1e5])
    fit = tw.cart({"x": x}, np.minimum(x, 150))
    ax = fit.plot_dependence({"x": x}, "x")
    assert 198 < ax.get_xlim()[1] < 250
    assert "1 row beyond the axis" in " ".join(" ".join(ticks(ax.texts)).split())
    assert fit.dependence({"x": x}, "x").grid["x"][-1] == 1e5


def test_a_sample_of_rows_follows_neither_their_order_nor_only_their_number():
    rows = np.arange(20_000)
    data = pd.DataFrame({"a": rows % 2, "b": rows // 2 % 2, "w": np.where(rows == 7, 2e4, 1)})
    fit = tw.cart("y ~ a + b", data.assign(y=10.0 * data.a + data.b))
    for weights in (None, "w"):
        drawn = fit.plot_dependence(data, "b", weights).lines[0].get_ydata()
        np.testing.assert_allclose(drawn, fit.dependence(data, "b", weights).mean, atol=0.5)


def test_a_heat_map_keeps_each_level_with_its_means():
    fit = tw.cart("y ~ .", NUMBERS, cp=0)
    ax, found = (
        fit.plot_dependence(NUMBERS, ["many", "tied"]),
        fit.dependence(NUMBERS, ["many", "tied"]),
    )
    order = [found.grid["many"].tolist().index(level) for level in ticks(ax.get_xticklabels())]
    assert order != sorted(order)
    np.testing.assert_allclose(ax.collections[0].get_array(), found.mean[order].T)


def test_the_curves_of_a_trial_are_scikit_learns():
    data, weights = mixed(400, 1, classes=2), np.linspace(1, 5, 400)
    fit = tw.cart("y ~ .", mixed(300, 0, classes=2))
    trial = tw.try_tree(fit, data, weights=weights)
    given = {"y_true": data.y == "class1", "y_score": fit.predict_proba(data)[:, 1]}
    roc = metrics.roc_curve(**given, sample_weight=weights, drop_intermediate=False)[:2]
    np.testing.assert_allclose(trial.plot("roc").lines[0].get_data(), roc, atol=1e-12)
    precision, recall, _ = metrics.precision_recall_curve(**given, sample_weight=weights)
    drawn = trial.plot("precision_recall").lines[0].get_xydata()[1:]
    np.testing.assert_allclose(drawn, np.c_[recall, precision][-2::-1])
    with pytest.raises(ValueError, match="kind must be one of 'confusion'"):
        trial.plot("residuals")


def test_a_tree_is_calibrated_and_unbiased_on_its_own_rows():
    data = mixed(300, 0, classes=2).assign(w=np.linspace(1, 5, 300))
    x, y = (
        tw.try_tree(tw.cart("y ~ .", data, weights="w"), data)
        .plot("calibration")
        .lines[0]
        .get_data()
    )
    assert len(x) > 2
    np.testing.assert_allclose(x, y)
    fit = tw.cart("y ~ .", NUMBERS)
    ax, predicted = tw.try_tree(fit, NUMBERS).plot(), fit.predict(NUMBERS)
    points = set(map(tuple, ax.collections[0].get_offsets().tolist()))
    assert points == set(zip(predicted, NUMBERS.y - predicted, strict=True))
    np.testing.assert_allclose(line(ax, "mean residual").get_ydata(), 0, atol=1e-12)


def test_an_ensembles_tuning_shows_its_settings():
    result = tw.tune(tw.boost, "y ~ .", NUMBERS, NUMBERS, max_depth=[1, 2], n_trees=[8, 2, 4])
    ax, errors = result.plot(), [row.error for row in result.table]
    assert ax.get_xlabel() == "n_trees"
    assert ticks(ax.get_legend().get_texts()) == ["max_depth=1", "max_depth=2"]
    assert ax.lines[1].get_xydata().tolist() == [[2, errors[4]], [4, errors[5]], [8, errors[3]]]


def written(ax):
    """The texts of a saved picture. Mathematics would be saved letter by letter."""
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg, format="svg")
    texts = ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")
    return " ".join(text.text or "" for text in texts)


@pytest.mark.slow
def test_names_appear_as_typed():
    labels = ["$5$", "<b>", r"_$\x$"]
    data = pd.DataFrame({"$x$": ["$a$", "R&D", "é"] * 20, "$y$": labels * 20})
    fit = tw.tree("`$y$` ~ .", data)
    everything = ["$x$", "$y$", "$a$", "R&D", "é", *labels]
    pictures = [
        (fit.plot(), everything),
        (fit.plot_partition(data), everything),
        (fit.plot_dependence(data, "$x$"), everything),
        (fit.plot_importance(), ["$x$", "$y$"]),
        (fit.cross_validate(data).plot(), ["$y$"]),
        (tw.try_tree(fit, data).plot(), labels),
    ]
    for ax, names in pictures:
        text = written(ax)
        assert [name for name in names if name not in text] == []


@pytest.mark.slow
@pytest.mark.parametrize("y", [[3.0], ["a"], [""]])
def test_a_single_row_plots(y):
    data = {"x": [1.0], "y": y}
    fit = tw.cart("y ~ x", data)
    assert "1 row, 1 leaf" in written(fit.plot())
    assert "1 leaf; 1 row" in written(fit.plot_partition(data))
    assert "1 row" in written(fit.plot_dependence(data, "x"))
    assert "Importance" in written(fit.plot_importance())


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "treewright._plots", raising=False)
    with pytest.raises(ImportError, match='pip install "matplotlib'):
        tw.tree("y ~ .", NUMBERS).plot()


@pytest.mark.slow
def test_import_and_the_outline_need_no_extra():
    script = (
        "import sys, treewright as tw; tw.tree('Species ~ .', tw.datasets.iris())._repr_html_();"
        "print({'matplotlib', 'shiny'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize("height", [None, 2, 4.8])
def test_every_dot_of_a_factor_is_named(height):
    data = {"x": [f"level {code}" for code in range(30)] * 5, "y": [*range(30)] * 5}
    fit = tw.tree("y ~ x", data, mincut=1, minsize=2, mindev=0)
    ax = fit.plot_dependence(data, "x", ax=height and pyplot.subplots(figsize=(6, height))[1])
    means, rows = ax.lines[0].get_data()
    assert ax.get_yticks().tolist() == list(rows)
    assert ticks(ax.get_yticklabels()) == [f"level {mean:.0f}" for mean in means]
    assert len(means) == 30 or f"the {len(means)} commonest of 30" in " ".join(written(ax).split())


def test_dependence_is_of_the_positive_class():
    data = mixed(300, 0, classes=2)
    fit = tw.cart("y ~ .", data, positive="class0")
    ax = fit.plot_dependence(data, "smooth")
    assert ax.get_ylabel() == "probability of class0"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), fit.dependence(data, "smooth").mean[:, 0])


def test_lift_is_the_rate_among_the_likeliest_rows_over_that_of_all():
    data = mixed(300, 0, classes=2)
    fit = tw.boost("y ~ .", data, n_trees=30, positive="class0")
    ranked = (data.y == "class0").to_numpy()[np.argsort(-fit.predict_proba(data)[:, 0])]
    depths, lifts = tw.try_tree(fit, data).plot("lift").lines[0].get_data()
    expected = [ranked[: round(300 * depth)].mean() / ranked.mean() for depth in depths]
    np.testing.assert_allclose(lifts, expected, atol=0.02)
    root = tw.tree("y ~ .", data).prune(leaves=1)
    np.testing.assert_allclose(tw.try_tree(root, data).plot("lift").lines[0].get_ydata(), 1)


@pytest.mark.slow
def test_a_self_tuned_model_shows_its_held_out_curve():
    fit = tw.boost("y ~ .", NUMBERS)
    ax = fit.plot()
    (trees, losses), loss = line(ax, "held out").get_data(), fit.summary().validation_loss
    assert losses[0] > 1.3 * loss
    assert np.interp(fit.n_trees, trees, losses) == pytest.approx(loss, rel=0.05)
    assert line(ax, "chosen").get_xydata().tolist() == [[fit.n_trees, loss]]


def test_the_dependence_on_a_time_does_not_zigzag_with_its_hour():
    times = pd.date_range("2024-01-01", periods=24 * 140, freq="h", tz="Europe/Paris")
    data = {"t": times, "y": 10.0 * (times.hour > 11) + np.arange(len(times)) / len(times)}
    ax = tw.boost("y ~ t", data, n_trees=50, derive=[{"hour": ["t"]}]).plot_dependence(data, "t")
    means = ax.lines[0].get_ydata()
    assert len(means) >= 20 and 0.5 < np.ptp(means) < 1.1
