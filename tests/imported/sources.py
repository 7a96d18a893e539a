"""What the tests of both importers share."""

import numpy as np
import pandas as pd
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import treewright as tw
from export.systems import around, in_onnx, in_sqlite, thresholds, trying_rows
from tables import mixed

# Before 3.4, XGBoost garbles labels beyond ASCII, and fails on wide unsigned ones.
XGBOOST_KEEPS_LABELS = tuple(map(int, xgboost.__version__.split(".")[:2])) >= (3, 4)


def training(loss="squared", gaps=0.1):
    data = mixed(400, 1, {"logistic": 2, "multinomial": 3}.get(loss, 0), gaps)
    y = data.pop("y")
    if loss in ("poisson", "gamma", "tweedie"):
        y = y.abs()
    # Not in sorted order, so that a label's code is not its rank.
    many = pd.Categorical(data.many, list("vqtprus"))
    return data.assign(tied=data.tied - 2, few=data.few.astype("category"), many=many), y


def hard_rows(fit, like, *, unseen, rows=1500):
    """Gaps, zeros and values on and beside each threshold, in double and in single precision."""
    rng, columns = np.random.default_rng(0), {}
    for name in like:
        if like[name].dtype == "category":
            levels = [*like[name].cat.categories[::-1], *["unseen"] * unseen]
            columns[name] = pd.Categorical.from_codes(rng.integers(-1, len(levels), rows), levels)
            continue
        edges = np.array([each for each in thresholds(fit, name) if abs(each) < 1e30])
        near = around([*edges, *edges.astype(np.float32)])
        odd = [np.nan, 0.0, -0.0, 1e-36, -1e-36, 1e30, -1e30, -1.0, 1.0]
        columns[name] = np.where(
            rng.random(rows) < 0.3, rng.choice(odd, rows), rng.choice([0, *near], rows)
        )
    return pd.DataFrame(columns)


def assert_agrees(fit, estimator, rows, tolerance):
    if fit.classes is None:
        assert_allclose(fit.predict(rows), estimator.predict(rows), tolerance, tolerance)
        return
    assert fit.classes.tolist() == estimator.classes_.tolist()
    assert_allclose(fit.predict_proba(rows), estimator.predict_proba(rows), 0, tolerance)
    assert_array_equal(fit.predict(rows), estimator.predict(rows))


def assert_is_ordinary(fit, library, folder):
    rows = trying_rows(fit, 0, rows=100)
    expected = fit.predict(rows)
    fit.save(folder / "model.tw")
    again = tw.load(folder / "model.tw")
    assert type(again) is tw.Boosting
    assert again._fitted.imported_from == library
    assert_array_equal(again.predict(rows), expected)
    assert [fit.predict_one(row) for row in rows.to_dicts()] == expected.tolist()
    assert in_sqlite(fit, rows) == expected.tolist()
    assert_allclose(in_onnx(fit, rows), expected, atol=1e-12)
    assert "smooth" in str(fit.trees[0])
