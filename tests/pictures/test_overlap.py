"""No two texts of a chart overlap, and none leaves the figure, on real tables."""

from functools import cache
from itertools import combinations

import pytest
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

import treewright as tw
from tables import table

PRICE, CLASS = "Sale_Price ~ .", "Class ~ ."
FEW = {"n_trees": 8, "seed": 1}


@cache
def homes():
    return table("modeldata/ames")


@cache
def loans():
    return table("modeldata/lending_club")


@cache
def on_homes(learner, **settings):
    return learner(PRICE, homes(), **FEW, **settings)


@cache
def on_loans():
    return tw.boost(CLASS, loans(), weights="funded_amnt", **FEW)


CHARTS = {
    "permutation": lambda: on_homes(tw.forest).plot_importance(kind="permutation"),
    "pruning": lambda: tw.cart(PRICE, homes()).cross_validate(homes(), 3, seed=1).plot(),
    "out of bag": lambda: on_homes(tw.forest).plot(),
    "rounds": lambda: on_homes(tw.boost, validation=0.2).plot(),
    "curve": lambda: on_homes(tw.boost).plot_dependence(homes(), "Lot_Area"),
    "dots": lambda: on_homes(tw.boost).plot_dependence(homes(), "Neighborhood"),
    "band": lambda: on_homes(tw.bart, n_draws=20, burn_in=20, thin=1).plot_dependence(
        homes(), "Lot_Area"
    ),
    "map": lambda: on_homes(tw.boost).plot_dependence(homes(), ["Lot_Area", "Year_Built"]),
    "map of levels": lambda: on_homes(tw.boost).plot_dependence(
        homes(), ["Neighborhood", "MS_SubClass"]
    ),
    "residuals": lambda: tw.try_tree(on_homes(tw.boost), homes()).plot(),
    "sizes": lambda: tw.tune(tw.cart, PRICE, homes(), homes(), cp=[0.1, 0.01]).plot(),
    "settings": lambda: tw.tune(
        tw.boost, PRICE, homes(), folds=2, n_trees=[1, 2, 30], max_depth=[1, 2], l2=[0, 9]
    ).plot(),
    "weighted importance": lambda: on_loans().plot_importance(loans(), n_repeats=1, seed=1),
    "weighted curve": lambda: on_loans().plot_dependence(loans(), "annual_inc"),
} | {
    kind: lambda kind=kind: tw.try_tree(on_loans(), loans(), positive="bad").plot(kind)
    for kind in ("confusion", "roc", "precision_recall", "lift", "calibration")
}


def drawn_texts(figure, monkeypatch):
    """A figure holds ticks beyond its axes too, so only drawing tells which texts show."""
    figure.draw_without_rendering()
    texts, draw = [], Text.draw
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, to: (texts.append(text), draw(text, to)))
        figure.set_layout_engine("none")
        figure.draw_without_rendering()
    return [text for text in texts if text.get_visible() and text.get_text().strip()]


def upright_box(text):
    """The box in a frame that turns with the text, in which slanted neighbours are apart."""
    angle = text.get_rotation()
    x, y = text.get_transform().transform(text.get_unitless_position())
    text.set_rotation(0)
    box = text.get_window_extent()
    text.set_rotation(angle)
    to_x, to_y = Affine2D().rotate_deg(-angle).transform((x, y))
    return box.translated(to_x - x, to_y - y)


def overlap(first, second):
    is_slanted = first.get_rotation() == second.get_rotation() == 45
    box = upright_box if is_slanted else Text.get_window_extent
    return box(first).padded(-0.5).overlaps(box(second).padded(-0.5))


@pytest.mark.slow
@pytest.mark.parametrize("name", CHARTS)
def test_texts_stay_apart(name, monkeypatch):
    figure = CHARTS[name]().figure
    texts, page = drawn_texts(figure, monkeypatch), figure.bbox.padded(1)
    assert len(texts) > 8
    assert [pair for pair in combinations(texts, 2) if overlap(*pair)] == []
    assert [x for x in texts if page.count_contains(x.get_window_extent().corners()) < 4] == []


def test_an_overlap_would_be_found(monkeypatch):
    ax = tw.cart({"x": [1, 2]}, [1.0, 2.0]).plot_importance()
    for words in ("one", "two"):
        ax.text(50, 0, words)
    pairs = combinations(drawn_texts(ax.figure, monkeypatch), 2)
    assert [(a.get_text(), b.get_text()) for a, b in pairs if overlap(a, b)] == [("one", "two")]
