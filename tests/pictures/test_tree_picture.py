"""The picture of a tree: what it says, and that nothing in it collides."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import treewright as tw
from tables import boston, mixed, pitches, table
from treewright._fitted.training_rows import RowArguments, training_rows
from treewright._plots.split_panels import SplitPanels
from treewright._text.node_display import PALETTE

FULL = {"mincut": 1, "minsize": 2, "mindev": 0}


def pitch_tree(**controls):
    train = tw.divide_train_test(pitches(), prop_train=0.6, prop_quiz=0.2, seed=3030).train
    return tw.tree("pitch_type ~ .", train, **controls)


def wordy():
    rng = np.random.default_rng(0)
    level, day = rng.integers(0, 60, 900), rng.integers(0, 900, 900)
    return pd.DataFrame(
        {
            "Country of residence at the time of the survey": [f"Republic {x}" for x in level],
            "first_recorded_visit_to_any_clinic": pd.to_datetime(day, unit="D"),
            "y": [f"{'A long answer ' * 3}{x}" for x in level % 3 + (day > 400)],
        }
    )


def chain(rows):
    x = np.arange(rows)
    return tw.tree({"x": x}, x % 2 == 0, **FULL)


TREES = {
    "1 leaf": lambda: tw.tree("Species ~ .", tw.datasets.iris()).prune(leaves=1),
    "6 leaves": lambda: tw.tree("Species ~ .", tw.datasets.iris()),
    "41 leaves": lambda: pitch_tree(mindev=0.0004),
    "261 leaves": lambda: tw.tree("pitch_type ~ .", pitches(), **FULL),
    "regression": lambda: tw.tree("medv ~ .", boston()[0]),
    "long names": lambda: tw.tree("y ~ .", wordy()),
    "many classes": lambda: tw.cart("y ~ .", mixed(600, 0, classes=25), cp=0.004),
    "multiway": lambda: tw.c45("y ~ .", mixed(300, 1, classes=3, gaps=0.1)),
    "many branches": lambda: tw.id3("y ~ .", wordy().iloc[:, [0, 2]]),
    "member": lambda: tw.boost("y ~ .", mixed(300, 2, gaps=0.2), n_trees=1).trees[0],
    "chain": lambda: chain(2000),
}


def cards(ax):
    return [patch for patch in ax.patches if patch.get_gid()]


def extents(artists):
    return np.array([artist.get_window_extent().extents for artist in artists])


def overlaps(boxes):
    low = np.maximum(boxes[:, None, :2], boxes[None, :, :2])
    high = np.minimum(boxes[:, None, 2:], boxes[None, :, 2:])
    return np.triu((low < high).all(axis=2), 1).sum()


def actors(inner, outer):
    """How many of the outer boxes hold each inner one."""
    holds = (outer[:, :2] <= inner[:, None, :2]) & (inner[:, None, 2:] <= outer[:, 2:])
    return holds.all(axis=2).sum(axis=1)


def assert_tidy(ax):
    ax.figure.draw_without_rendering()
    boxes, texts = extents(cards(ax)), extents(ax.texts)
    # A text's box includes room for the tallest and deepest letters.
    texts[:, [1, 3]] += np.outer(texts[:, 3] - texts[:, 1], [0.15, -0.15])
    assert overlaps(boxes) == 0
    assert overlaps(texts) == 0
    assert actors(np.vstack([boxes, texts]), extents([ax.figure])).all()
    is_in_card = actors(texts, boxes) > 0
    assert is_in_card.sum() >= 2 * len(boxes)
    assert overlaps(np.vstack([boxes, texts[~is_in_card]])) == 0


def words(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.slow
@pytest.mark.parametrize("name", TREES)
def test_nothing_overlaps_and_the_picture_suits_a_slide(name):
    ax = TREES[name]().plot()
    assert_tidy(ax)
    assert (ax.figure.get_size_inches() < (23, 16)).all()
    assert min(text.get_fontsize() for text in ax.texts) > 8


def houses():
    columns = ["Sale_Price", "Neighborhood", "MS_SubClass", "Gr_Liv_Area", "Year_Built"]
    return table("modeldata/ames")[columns].rename(columns={"Sale_Price": "y"})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "make", "is_weighted"),
    [
        (tw.tree, houses, False),
        (tw.cart, lambda: mixed(200, 0, classes=4, gaps=0.1), True),
        (tw.c45, wordy, True),
    ],
)
def test_nothing_overlaps_with_all_that_can_be_asked_for(learner, make, is_weighted):
    data = make()
    weights = np.random.default_rng(0).lognormal(5, size=len(data)) if is_weighted else None
    fit = learner("y ~ .", data, weights=weights)
    assert_tidy(
        fit.plot(max_depth=1 if learner is tw.c45 else 3, uniform=False, all_levels=True, data=data)
    )


def test_cards_have_their_numbers_and_class_counts():
    ax = tw.tree("Species ~ .", tw.datasets.iris()).prune(leaves=3).plot()
    x = {text.get_text(): text.get_position()[0] for text in ax.texts}
    assert x["node 1"] == x["50 / 50 / 50"]
    assert x["node 6"] == x["0 / 49 / 5"] < x["node 7"] == x["0 / 1 / 45"]


def test_adjusted_shares_are_not_given_as_shares_of_the_rows():
    shown = words(tw.cart("y ~ .", mixed(100, 0, classes=2), priors=[0.7, 0.3]).plot())
    assert "* adjusted by priors" in shown
    assert any("%* n = " in text for text in shown)
    assert not any("% of" in text for text in shown)


def test_every_level_is_named_on_request():
    data = wordy().iloc[:, [0, 2]]
    fit = tw.tree("y ~ .", data).prune(leaves=2)
    assert " ".join(words(fit.plot())).count("Republic") < 20
    assert " ".join(words(fit.plot(all_levels=True))).count("Republic") == 60


def test_branches_grow_with_the_drop_in_deviance():
    fit = tw.tree("y ~ .", mixed(200, 0)).prune(leaves=4)
    boxes = {card.get_gid(): card.get_bbox() for card in cards(fit.plot(uniform=False))}
    splits = [place for place in fit._fitted.walk() if place.node.split]
    lengths = [
        boxes[f"node-{p.node.children[0]}"].y0 - boxes[f"node-{p.position}"].y1 for p in splits
    ]
    drops = [place.node.split.gain for place in splits]
    assert len(splits) >= 3
    assert np.corrcoef(lengths, drops)[0, 1] == pytest.approx(1)


def test_a_panel_shows_the_rows_of_its_node_on_either_side_of_the_cut():
    iris = tw.datasets.iris()
    tree = tw.tree("Species ~ .", iris)._fitted
    panels = SplitPanels(
        tree, training_rows(tree, iris, RowArguments(None, None, None), "").training
    )
    panel = panels.of(tree.find([3])[0])
    sides = Counter()
    for left, _, _, height, colour in panel.bars:
        sides[left >= panel.cuts[0], PALETTE.index(colour)] += height
    counts = {key: round(100 * height / sides.total()) for key, height in sides.items()}
    assert counts == {(False, 1): 49, (False, 2): 5, (True, 1): 1, (True, 2): 45}
    assert (panel.ends, panel.cuts) == (("1", "2.5"), [0.5])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:chance")
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ Neighborhood + MS_SubClass",
        "y ~ Neighborhood + Gr_Liv_Area",
        "y ~ Neighborhood",
        "MS_SubClass ~ Neighborhood",
    ],
)
def test_no_two_texts_of_a_partition_overlap(formula):
    ax = tw.tree(formula, houses()).plot_partition(houses())
    ax.figure.draw_without_rendering()
    down, along = ax.get_yticklabels(), ax.get_xticklabels()
    assert max(len(down), len(along)) == 28
    assert overlaps(extents([*down, *ax.texts])) == 0
    # Slanted names are as far apart as their ticks, times the sine of the slant.
    pitch = np.diff(ax.transData.transform([(tick, 0) for tick in ax.get_xticks()])[:, 0]).min()
    assert pitch * np.sin(np.pi / 4) * 72 / ax.figure.dpi > along[0].get_fontsize()


@pytest.mark.slow
def test_the_whole_of_a_large_tree_can_be_asked_for():
    fit = TREES["261 leaves"]()
    boxes = extents(cards(fit.plot(max_depth=fit.depth)))
    assert len(boxes) == 521
    assert overlaps(boxes) == 0


@pytest.mark.slow
@pytest.mark.parametrize("size", [(4, 3), (14, 3), (5, 9)])
def test_given_axes_are_filled_tidily_even_after_a_resize(size):
    figure, (ax, other) = pyplot.subplots(1, 2, figsize=(2 * size[0], size[1]))
    assert TREES["regression"]().plot(ax=ax) is ax
    assert pyplot.get_fignums() == [figure.number]
    assert not other.texts
    assert_tidy(ax)
    figure.set_size_inches(figure.get_size_inches() * 0.8)
    assert_tidy(ax)


def test_cards_and_branches_say_what_the_nodes_do():
    fit = tw.tree("Species ~ .", tw.datasets.iris()).prune(leaves=3)
    ax = fit.plot()
    at = {text.get_text(): text.get_position() for text in ax.texts}
    assert {"Petal.Length", "n = 150", "100% of 50", "91% of 54", "98% of 46"} <= set(at)
    assert at["< 2.45"][0] == at["100% of 50"][0] < at["≥ 2.45"][0] == at["Petal.Width"][0]
    assert at["< 1.75"][0] == at["91% of 54"][0]


def test_a_flipped_split_is_labelled_as_it_sends_rows():
    data = {"x": np.arange(40.0), "y": np.repeat([7.5, 1.5], 20)}
    at = {text.get_text(): text.get_position()[0] for text in tw.cart("y ~ x", data).plot().texts}
    assert at["≥ 19.5"] == at["1.50"] < at["< 19.5"] == at["7.50"]


@pytest.mark.parametrize("y", [[7.5, 1.5], [1.5, 7.5], ["b", "a"], ["a", "b"]])
@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_branch_leaves_on_its_rows_side_of_the_panel(y, is_ordered):
    x = np.repeat([1.0, 2.0], 20)
    data = {"x": pd.Categorical(x, ordered=True) if is_ordered else x, "y": np.repeat(y, 20)}
    fit = tw.cart("y ~ x", data)
    at = {text.get_text(): text.get_position()[0] for text in fit.plot(data=data).texts}
    low, high = fit.apply(data)[[0, -1]]
    assert at[f"node {low}"] < at[f"node {high}"]


def test_divided_rows_are_counted_as_in_the_listing():
    fit = tw.c45("species ~ .", tw.datasets.penguins())
    assert "Gentoo (2.18/1.0)" in str(fit)
    assert "54% of 2.2" in words(fit.plot())


def test_rounding_noise_in_a_mean_is_not_shown():
    y = np.repeat([-0.3, 0.1, 0.2], 10)
    fit = tw.tree({"x": np.arange(30)}, y)
    assert fit.nodes()[0].prediction != 0
    assert "mean 0" in words(fit.plot())


@pytest.mark.slow
def test_41_leaves_show_whole():
    assert len(cards(TREES["41 leaves"]().plot())) == 81


def test_a_window_accounts_for_every_leaf():
    fit = tw.tree("y ~ .", mixed(400, 3, classes=2), **FULL)
    ax = fit.plot(max_depth=2)
    folded = [int(text.split()[0]) for text in words(ax) if text.endswith(" leaves")]
    assert len(cards(ax)) == 7
    assert sum(folded) + 4 - len(folded) == fit.n_leaves
    assert any(f"depths 0 to 2 of {fit.depth}" in text for text in words(ax))


def test_a_branch_is_drawn_from_its_node():
    fit = tw.tree("Species ~ .", tw.datasets.iris())
    shown = words(fit.plot(node=3, max_depth=1))
    assert {"≥ 2.45", "n = 100", "node 6", "node 7"} <= set(shown)
    assert "n = 150" not in shown


def test_left_out_branches_are_counted():
    fit = TREES["many branches"]()
    assert "49 more" in words(fit.plot())
    assert len(cards(fit.plot(max_depth=1))) == 61


def test_bad_requests_are_refused_before_a_figure_opens():
    with pytest.raises(ValueError, match="more than 2,000 nodes"):
        chain(3000).plot(max_depth=3000)
    with pytest.raises(ValueError, match="no node 99"):
        chain(4).plot(node=99)
    with pytest.raises(ValueError, match="max_depth"):
        chain(4).plot(max_depth=-1)
    with pytest.raises(TypeError, match="ax must be one"):
        chain(4).plot(ax=[])
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 2.0**-40), (0, 2.0**40), (-5, 0.01)])
def test_means_are_told_apart_at_any_scale(shift, scale):
    y = shift + scale * np.repeat([1.0, 2.0], 20)
    ax = tw.tree({"x": np.arange(40)}, y).plot()
    titles = [text.get_text() for text in ax.texts if text.get_weight() == "bold"][2:]
    means = np.array([float(title.replace(",", "")) for title in titles])
    np.testing.assert_allclose((means - shift) / scale, [1, 2], atol=0.02)
