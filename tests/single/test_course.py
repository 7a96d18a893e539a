"""The figures that the course examples print in R."""

import pytest

import treewright as tw
from tables import pitches, recorded, table

FULL = {"mincut": 1, "minsize": 2, "mindev": 0}
COURSE = recorded("course")


def parts():
    return tw.divide_train_test(pitches(), prop_train=0.6, prop_quiz=0.2, seed=3030)


DATA = {
    "survey": lambda: table("m111survey.csv"),
    "iris": tw.datasets.iris,
    "pitches": pitches,
    "train": lambda: parts().train,
}


@pytest.mark.parametrize(
    ("formula", "data", "controls", "leaves", "deviance", "mistakes"),
    [
        ("sex ~ .", "survey", {}, 4, "0.1975 = 12.64 / 64", "3 / 68"),
        ("sex ~ .", "survey", FULL, 6, "0 = 0 / 62", "0 / 68"),
        ("sex ~ seat", "survey", {}, 2, "1.358 = 93.72 / 69", "29 / 71"),
        ("Species ~ .", "iris", {}, 6, "0.1253 = 18.05 / 144", "4 / 150"),
        ("pitch_type ~ .", "pitches", FULL, 261, "0 = 0 / 15045", "0 / 15306"),
        ("pitch_type ~ .", "train", {}, 6, "0.2488 = 2283 / 9177", "292 / 9183"),
        ("pitch_type ~ .", "train", FULL, 157, "0 = 0 / 9026", "0 / 9183"),
        ("pitch_type ~ .", "train", {"mindev": 0.0004}, 41, "= 679.8 / 9142", "142 / 9183"),
    ],
)
def test_summary(formula, data, controls, leaves, deviance, mistakes):
    lines = str(tw.tree(formula, DATA[data](), **controls).summary()).splitlines()
    assert lines[2] == f"Number of terminal nodes:  {leaves}"
    assert lines[3].endswith(f" {deviance}")
    assert lines[4].endswith(f"= {mistakes}")


def test_variables_used():
    survey = table("m111survey.csv")
    assert tw.tree("sex ~ .", survey).summary().used == ["ideal_ht", "GPA", "fastest"]
    full = tw.tree("sex ~ .", survey, **FULL).summary()
    assert full.used == ["ideal_ht", "GPA", "height", "sleep", "fastest"]
    assert full.n_dropped == 3
    assert "3 (cart keeps" in str(full)


def test_trying_the_default_tree():
    train, quiz, _ = parts()
    report = str(tw.try_tree(tw.tree("pitch_type ~ .", train), quiz)).splitlines()
    assert report[:-1] == COURSE["quiz_report"]
    assert report[-1].startswith("Log loss:")


def test_trying_the_full_tree():
    train, quiz, _ = parts()
    report = str(tw.try_tree(tw.tree("pitch_type ~ .", train, **FULL), quiz))
    assert "0.0987 = 292.2 / 2961" in report
    assert "0.02777 = 85 / 3061" in report


def test_pitches_listing():
    assert str(tw.tree("pitch_type ~ .", pitches())).splitlines() == COURSE["pitches_listing"]


def test_iris_cart_listing():
    fit = tw.cart("Species ~ Sepal.Length + Sepal.Width", table("datasets/iris").head(100))
    assert str(fit).splitlines() == COURSE["iris_cart_listing"]
