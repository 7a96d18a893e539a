"""How well 90% prediction intervals cover new rows, and how narrow they are."""

import warnings

import numpy as np

import treewright as tw
from benchmarks import dependent_tables, real_tables

LEVEL = 0.9
TAILS = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]


def run() -> None:
    with warnings.catch_warnings(action="ignore"):
        _on_random_rows()
        _on_later_rows()


def _on_random_rows() -> None:
    print("\nCoverage of 90% intervals, overall and in the worst fifth by prediction\n")
    print("| Table | Boosting | Worst | Score over two quantile fits' | Forest | Worst |")
    print("| --- |" + " ---: |" * 5)
    rows = []
    for source, columns in real_tables.TABLES.items():
        x, y = real_tables.load(source, *columns)
        if y.dtype.kind != "f":
            continue
        parts = [
            _answers(x[~test], y[~test], x[test], y[test]) for test in real_tables.held_out(len(y))
        ]
        truth, boosted, band, pair, forest, forest_band = map(
            np.concatenate, zip(*parts, strict=True)
        )
        ratio = _score(band, truth) / _score(pair, truth)
        rows.append(
            [*_coverage(band, truth, boosted), ratio, *_coverage(forest_band, truth, forest)]
        )
        _print(source, rows[-1])
    _print("Mean", np.mean(rows, axis=0))


def _answers(x, y, new, truth):
    boosted, forest = tw.boost(x, y), tw.forest(x, y, seed=0)
    pair = [tw.boost(x, y, loss="quantile", quantile=level).predict(new) for level in TAILS]
    return (
        truth,
        boosted.predict(new),
        boosted.predict_interval(new, LEVEL),
        np.column_stack(pair),
        forest.predict(new),
        forest.predict_interval(new, LEVEL),
    )


def _on_later_rows() -> None:
    print(
        "\nBoosting's coverage of later rows, with `time`\n\n| Table | Coverage |\n| --- | ---: |"
    )
    found = []
    for source, (response, key, unused) in dependent_tables.TIMED.items():
        x, y = dependent_tables.load(source, response, key, unused)
        covered = [
            _is_inside(
                tw.boost(x[old], y[old], time=key).predict_interval(x[new], LEVEL), y[new]
            ).mean()
            for old, new in dependent_tables.later_rows(x[key])
        ]
        found.append(np.mean(covered))
        _print(source, found[-1:])
    _print("Mean", [np.mean(found)])


def _is_inside(band, truth):
    return (band[:, 0] <= truth) & (truth <= band[:, 1])


def _coverage(band, truth, answers):
    covered = _is_inside(band, truth)[np.argsort(answers)]
    return covered.mean(), min(fifth.mean() for fifth in np.array_split(covered, 5))


def _score(band, truth):
    """Winkler's interval score: the width, and a penalty for each miss."""
    misses = np.maximum(band[:, 0] - truth, 0) + np.maximum(truth - band[:, 1], 0)
    return np.mean(band[:, 1] - band[:, 0] + misses / TAILS[0])


def _print(name, figures):
    print(f"| {name} |" + "".join(f" {figure:.3f} |" for figure in figures), flush=True)
