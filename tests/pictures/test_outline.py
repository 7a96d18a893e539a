"""The outline that a notebook shows."""

from xml.etree import ElementTree

import numpy as np
import pytest

import treewright as tw
from tables import mixed

FULL = {"mincut": 1, "minsize": 2, "mindev": 0}


def parsed(fit):
    return ElementTree.fromstring(fit._repr_html_().replace("<details open>", '<details open="">'))


def rows(element):
    found = [each for each in element.iter() if each.get("class") == "tw-row"]
    return [["".join(cell.itertext()).strip() for cell in row] for row in found]


@pytest.mark.parametrize("learner", [tw.tree, tw.cart, tw.c45])
def test_every_node_has_a_row_inside_its_parent(learner):
    fit = learner("y ~ .", mixed(200, 0, classes=3))
    page, nodes = parsed(fit), fit.nodes()
    shown = [(int(ask.split()[0]), int(n), say.split()[0]) for ask, n, _, say in rows(page)[1:]]
    assert shown == [(node.number, node.n, node.prediction) for node in nodes]
    for details in page.iter("details"):
        parent, *below = (int(row[0].split()[0]) for row in rows(details))
        assert {node.number for node in nodes if node.parent == parent} <= set(below)


def test_names_stay_text():
    data = {"<i>": ["<u>", "R&D"] * 10, "</div>": ["<b>", "$5$"] * 10}
    page = parsed(tw.tree("`</div>` ~ .", data))
    assert [(row[0], row[3]) for row in rows(page)[2:]] == [
        ("2 <i>: <u>", "<b> 100%"),
        ("3 <i>: R&D", "$5$ 100%"),
    ]
    assert page.find("p/strong").text == "</div>"
    assert "mathjax_ignore" in page.get("class")


@pytest.mark.parametrize("shape", ["deep", "wide"])
@pytest.mark.slow
def test_a_huge_tree_is_bounded_and_says_what_it_leaves_out(shape):
    x = np.arange(5000)
    fit = tw.tree({"x": x}, x % 2 if shape == "deep" else x, **FULL)
    page = parsed(fit)
    n_shown = len(rows(page)) - 1
    assert len(fit._repr_html_()) < 300_000
    assert page[-1].text.startswith(f"{2 * fit.n_leaves - 1 - n_shown:,} more nodes")
    assert len(page.findall(".//details[@open]")) < 16
