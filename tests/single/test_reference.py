"""Listings, pruning paths and cp tables recorded from R."""

import pytest

import treewright as tw
from tables import recorded, table


def cases(name):
    found = recorded(name)
    names = [f"{case['data']}:{case['formula']}:{len(case['controls'])}" for case in found]
    return pytest.mark.parametrize("case", found, ids=names)


def fit(case):
    return getattr(tw, case["learner"])(case["formula"], table(case["data"]), **case["controls"])


@cases("tree")
def test_tree_listing(case):
    assert str(fit(case)).splitlines() == case["listing"]


@cases("tree")
def test_tree_prune_path(case):
    path = [{"leaves": s.leaves, "cost": s.cost, "alpha": s.alpha} for s in fit(case).prune_path()]
    assert path == [pytest.approx(step, rel=1e-9) for step in case["prune_path"]]


@cases("cart")
def test_cart_listing(case):
    assert str(fit(case)).splitlines() == case["listing"]


@cases("cart")
def test_cart_cp_table(case):
    rows = fit(case).summary().cp_table
    found = [{"cp": row.cp, "leaves": row.leaves, "rel_error": row.rel_error} for row in rows]
    assert found == [pytest.approx(row, rel=1e-9) for row in case["cp_table"]]
