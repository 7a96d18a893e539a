"""A fit drawn at random is imported with its source's answers, or is refused for a stated cause."""

import io
import re
from collections import Counter

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose

import treewright as tw
from imported.sources import XGBOOST_KEEPS_LABELS
from treewright._import.lightgbm import _LOSSES as LIGHTGBM_LOSSES
from treewright._import.xgboost import _LOSSES as XGBOOST_LOSSES

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

SEEDS = range(120)
ROWS = 240
# What may be said of a sound model. Given the training table, a category is never in doubt.
CAUSES = "both as a number and as a category|convert the others to integers"
CAUSES_WITHOUT_DATA = f"{CAUSES}|pass data="
LABELS = {
    "text": np.array(list("qwertyuiop")),
    "accented": np.array(["Zürich", "Bern", "Genève", "é", "a", "東京", "b", "", "x y", "ß"]),
    "from zero": np.arange(10),
    "from one": np.arange(1, 11),
    "uint8": np.arange(246, 256, dtype="uint8"),
    "uint16": np.arange(10, dtype="uint16") * 7001,
    "uint32": np.arange(10, dtype="uint32") * 477_000_001,
    "int64": np.arange(10) * 10**17,
}
LIGHTGBM_LABELS = LABELS | {"halves": np.arange(10) / 2, "truth": np.array([False, True])}
XGBOOST_LABELS = {
    kind: labels
    for kind, labels in LABELS.items()
    if XGBOOST_KEEPS_LABELS or kind not in ("accented", "uint16", "uint32")
}


def one_of(rng, choices):
    return list(choices)[rng.integers(len(choices))]


class Columns:
    """Columns of random kinds, from which tables are drawn."""

    def __init__(self, rng, labels):
        self.rng, self.form = rng, one_of(rng, ["frame", "frame", "floats", "integers"])
        kinds = ["smooth", "counts", "large", "codes", "flag"]
        kinds += ["category"] * 3 * (self.form == "frame")
        self.kinds = [one_of(rng, kinds) for _ in range(rng.integers(1, 5))]
        self.types = [
            pd.CategoricalDtype(
                rng.permutation(labels[one_of(rng, labels)][: rng.integers(2, 11)]),
                ordered=rng.random() < 0.25,
            )
            for _ in self.kinds
        ]

    def where(self, *kinds):
        return [at for at, kind in enumerate(self.kinds) if kind in kinds]

    def draw(self, *, top=10, is_new=False):
        """Codes stay below `top`. New rows also have codes that no training table has."""
        rng, columns, signal = self.rng, {}, np.zeros(ROWS)
        for at, (kind, dtype) in enumerate(zip(self.kinds, self.types, strict=True)):
            most = {"category": len(dtype.categories), "flag": 2}.get(kind, 10)
            codes = rng.integers(0, min(top, most), ROWS)
            signal += np.sin(3 * codes + at)
            has_gap = rng.random(ROWS) < one_of(rng, [0, 0.1]) * (self.form != "integers")
            match kind:
                case "category":
                    values = pd.Categorical.from_codes(np.where(has_gap, -1, codes), dtype=dtype)
                case "flag":
                    values = codes > 0
                case "large":
                    values = 1_700_000_000 + 200 * codes + rng.integers(0, 200, ROWS)
                case "codes" if is_new:
                    values = np.where(has_gap, np.nan, codes + rng.choice([0, 0.5, -12, 12], ROWS))
                case _:
                    noise = rng.normal(-3, 1, ROWS) if kind == "smooth" else 0
                    values = np.where(has_gap, np.nan, codes + noise)
            columns[f"column {at}"] = values
        table = pd.DataFrame(columns)
        if self.form != "frame":
            table = table.to_numpy(float).astype(int if self.form == "integers" else float)
        return table, signal + rng.normal(0, 0.3, ROWS)


def response(signal, loss):
    if loss in ("logistic", "multinomial"):
        return np.argsort(np.argsort(signal)) * (2 if loss == "logistic" else 3) // len(signal)
    return np.exp(signal / 2) if loss in ("poisson", "gamma", "tweedie") else signal


def lightgbm_fit(rng):
    columns, objective = Columns(rng, LIGHTGBM_LABELS), one_of(rng, LIGHTGBM_LOSSES)
    settings = {"objective": objective, "num_leaves": 6, "min_data_per_group": 5, "verbose": -1}
    settings |= {"num_threads": 1, "min_data_in_leaf": 5, "num_class": 1}
    settings |= {"num_class": 3} if objective == "multiclass" else {}
    settings |= one_of(
        rng,
        [
            {},
            {"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0},
            {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
            {"zero_as_missing": True},
            {"use_missing": False, "tweedie_variance_power": 1},
            {"sigmoid": 0.7, "max_cat_to_onehot": 10},
        ],
    )
    declared = columns.where("codes", *["category"] * (rng.random() < 0.6)) or "auto"

    def rows(**limits):
        table, signal = columns.draw(**limits)
        return table, response(signal, LIGHTGBM_LOSSES[objective])

    def trained(table, y, start=None):
        data = lightgbm.Dataset(table, y, categorical_feature=declared, free_raw_data=False)
        return lightgbm.train(settings, data, 3, init_model=start)

    table, y = rows()
    booster = trained(table, y)
    match one_of(rng, ["plain", "continued", "refitted"]):
        case "continued" if settings.get("boosting") != "rf":
            booster = trained(*rows(top=rng.integers(1, 11)), start=booster)
        case "refitted" if "boosting" not in settings:
            booster = booster.refit(*rows(top=rng.integers(2, 11)), categorical_feature=declared)
    new = columns.draw(is_new=True)[0]
    file = io.BytesIO(booster.model_to_string().encode())
    return one_of(rng, [booster, file]), table, new, booster.predict(new)


def xgboost_fit(rng):
    columns, objective = Columns(rng, XGBOOST_LABELS), one_of(rng, XGBOOST_LOSSES)
    loss = XGBOOST_LOSSES[objective]
    settings = {"objective": objective, "max_depth": 3, "nthread": 1, "verbosity": 0}
    settings |= {
        "multinomial": {"num_class": 3},
        "quantile": {"quantile_alpha": 0.3},
        "tweedie": {"tweedie_variance_power": one_of(rng, [1, 1.3])},
        "logistic": one_of(rng, [{}, {"base_score": 1e-9}, {"base_score": 0.9999}]),
    }.get(loss, {})
    dropout = {"booster": "dart", "rate_drop": 0.5, "normalize_type": "forest"}
    variants = [{}, dropout, {"rate_drop": 0.5}, {"max_cat_to_onehot": 20}]
    variants += [{"num_parallel_tree": 2, "subsample": 0.6}] * (
        loss not in ("absolute", "quantile")
    )
    types = ["c" if kind in ("codes", "category") else "q" for kind in columns.kinds]

    def rows(table, signal):
        y = response(signal, loss)
        return xgboost.DMatrix(table, y, feature_types=types, enable_categorical=True, nthread=1)

    table, signal = columns.draw()
    variant = one_of(rng, variants)
    booster = xgboost.train(settings | variant, rows(table, signal), 3)
    match one_of(rng, ["plain", "continued", "refitted"]):
        case "continued":
            later = rows(*columns.draw(top=rng.integers(2, 11)))
            changes = one_of(rng, [{}, {"rate_drop": 0}])
            booster = xgboost.train(settings | variant | changes, later, 2, xgb_model=booster)
        case "refitted" if not variant and loss not in ("absolute", "quantile"):
            refresh = settings | {"process_type": "update", "updater": "refresh"}
            booster = xgboost.train(refresh, rows(*columns.draw()), 3, xgb_model=booster)
    new, signal = columns.draw(is_new=True)
    scores = booster.predict(rows(new, signal), output_margin=True)
    file = io.BytesIO(booster.save_raw(one_of(rng, ["json", "ubj"])))
    return one_of(rng, [booster, file]), table, new, scores


def outcome(read, model, data, check):
    if isinstance(model, io.BytesIO):
        model.seek(0)
    try:
        fit = read(model, data)
    except ValueError as error:
        assert re.search(CAUSES_WITHOUT_DATA if data is None else CAUSES, str(error))
        return "refused"
    try:
        check(fit)
    except TypeError as error:
        # Text labels that LightGBM's file does not place are refused once a table shows it.
        assert data is None and read is tw.from_lightgbm and "convert it" in str(error)
        return "refused"
    return "agreed"


def lightgbm_outcomes(seed):
    model, table, new, expected = lightgbm_fit(np.random.default_rng(seed))

    def check(fit):
        rows = new.set_axis(fit.predictors, axis=1) if isinstance(new, pd.DataFrame) else new
        found = fit.predict(rows) if fit.classes is None else fit.predict_proba(rows)
        assert_allclose(
            found[:, 1] if found.ndim > expected.ndim else found, expected, 1e-12, 1e-12
        )

    return [outcome(tw.from_lightgbm, model, data, check) for data in (None, table)]


def xgboost_outcomes(seed):
    model, table, new, expected = xgboost_fit(np.random.default_rng(seed))

    def check(fit):
        assert_allclose(fit.predict_scores(new), expected, 1e-5, 1e-5)

    return [outcome(tw.from_xgboost, model, data, check) for data in (None, table)]


@pytest.mark.parametrize("outcomes", [lightgbm_outcomes, xgboost_outcomes])
def test_each_import_agrees_or_is_refused(outcomes):
    without_data, with_data = Counter(), Counter()
    for seed in SEEDS:
        try:
            first, second = outcomes(seed)
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        without_data[first] += 1
        with_data[second] += 1
    assert without_data["agreed"] > 0.5 * len(SEEDS)
    assert with_data["agreed"] > 0.9 * len(SEEDS)
