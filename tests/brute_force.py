"""Splits found the slow and obvious way, to hold the engine to."""

from itertools import combinations

import numpy as np
import pandas as pd


def impurity(y, weights, criterion):
    """A total over the rows' weight, with entropy in natural units."""
    if criterion == "squared_error":
        return float(weights @ (y - np.average(y, weights=weights)) ** 2)
    totals = np.bincount(y, weights)
    shares = totals[totals > 0] / totals.sum()
    of_one = {
        "gini": 1 - shares @ shares,
        "entropy": -shares @ np.log(shares),
        "misclass": 1 - shares.max(),
    }
    return float(totals.sum() * of_one[criterion])


def gain(y, weights, left, criterion):
    if criterion == "gain_ratio":
        return gain(y, weights, left, "entropy") / impurity(left.astype(int), weights, "entropy")
    sides = sum(impurity(y[side], weights[side], criterion) for side in (left, ~left))
    return impurity(y, weights, criterion) - sides


def left_sides(column):
    """Every division that a column offers: thresholds rising, or all sets of levels."""
    values = np.unique(column[~pd.isna(column)])
    if column.dtype.kind == "f":
        return [column <= value for value in values[:-1]]
    sets = (combinations(values[1:], size) for size in range(1, len(values)))
    return [np.isin(column, levels) for each in sets for levels in each]


def best_gains(x, y, weights, criterion, min_leaf=1, places_missing=False):
    """The greatest gain that each column of a dict offers, or -inf."""

    def gains(column):
        missing = pd.isna(column)
        sides, counted = left_sides(column), ~missing | places_missing
        if places_missing and missing.any():
            sides += [side | missing for side in sides] + [missing]
        for left in (side[counted] for side in sides):
            if min(left.sum(), (~left).sum()) >= min_leaf:
                yield gain(y[counted], weights[counted], left, criterion)

    return {name: max(gains(column), default=-np.inf) for name, column in x.items()}


def arrays(data):
    """The predictors of a `mixed` table as a dict, and its response as numbers or codes."""
    x = {name: data[name].to_numpy() for name in data if name != "y"}
    return x, data.y.to_numpy() if data.y.dtype.kind == "f" else pd.factorize(data.y)[0]


def rows_by_node(fit, data):
    """Each node of a binary tree with the rows that pass through it."""
    ends = [int(end) for end in fit.apply(data)]
    for node in fit.nodes():
        ancestors = [end >> max(0, end.bit_length() - node.number.bit_length()) for end in ends]
        yield node, np.array([ancestor == node.number for ancestor in ancestors])
