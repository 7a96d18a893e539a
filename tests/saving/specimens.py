"""A small model of each kind that can be saved. Run this file to record them as fixtures.

Every later version must open the fixtures, so a new format adds a folder and leaves the old ones.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier

import treewright as tw
import treewright.sklearn as tws
from treewright._fitted.record import record_of
from treewright._saving.envelope import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
# Files that LightGBM and XGBoost saved, of models of `table(60, seed=1)`.
SOURCES = Path(__file__).parent / "sources"

RECIPES = [
    *({kind: ["size", "shadow"]} for kind in ("ratio", "sum", "difference", "product")),
    {"linear": {"size": 1, "shadow": -0.4}},
    *({kind: ["kind", "flag"]} for kind in ("mean", "count")),
    *({part: ["zoned"]} for part in ("weekday", "hour", "month", "yearday", "timeofday")),
]


def table(rows, seed):
    rng = np.random.default_rng(seed)
    size, kind = rng.lognormal(size=rows).round(2), rng.integers(0, 4, rows)
    signal = np.log(size) + kind % 2 + rng.normal(0, 0.5, rows)
    columns = {
        "size": size,
        "shadow": (size + rng.normal(0, 0.5, rows)).round(1),
        "kind": np.array(["it's", "é", "", "x, y"])[kind],
        "flag": signal + rng.normal(size=rows) > 0.5,
    }
    data = {name: np.where(rng.random(rows) < 0.1, None, x).tolist() for name, x in columns.items()}
    return data, signal


def with_other_kinds(x):
    """Adds the kinds of column that JSON cannot hold."""
    size = pd.Series(x["size"], dtype=float)
    span = pd.to_timedelta((size * 10_000).round(), "min")
    moment = pd.Timestamp("2024-01-01") + span
    return x | {
        "span": span,
        "moment": moment,
        "day": moment.dt.floor("D"),
        "zoned": moment.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        "grade": pd.cut(size, [0, 0.5, 1, 2, np.inf], labels=["d", "c", "b", "a"]),
    }


def specimens():
    x, y = table(60, seed=1)
    two, three = y > 0.5, np.array(["low", "middle", "high"])[np.digitize(y, [0, 1])]
    few = {"n_trees": 3, "seed": 1}
    boost = {"max_leaves": 4, "min_samples_leaf": 5, **few}
    bart = {"n_draws": 6, "burn_in": 20, **few}
    exposure = 1 + np.arange(60) % 3
    lifetimes = np.rec.fromarrays([np.arange(60) % 4 > 0, np.exp(-y)])
    kinds = with_other_kinds(x) | {"y": y, "two": two, "count": np.exp(y).round(), "e": exposure}
    # Few distinct times, so that events are tied, as durations with a named event.
    kinds |= {"t": pd.to_timedelta(np.ceil(np.exp(-y)), "D"), "end": np.where(two, "died", "left")}
    tied = "Surv(t, end == 'died') ~ size + kind"
    tuned = {"learning_rate": 0.5, "max_depth": 2}
    imported = {path.stem: imported_model(path) for path in sorted(SOURCES.iterdir())}
    derived = tw.boost(
        "y ~ size + shadow + kind + flag + zoned", kinds, derive=RECIPES, blend=True, **boost
    )
    return imported | {
        "tree": tw.tree("y ~ log(size) + kind", x | {"y": y}, mindev=0.03),
        "cart": tw.cart(x, two, min_samples_split=10, priors=[0.4, 0.6], loss=[[0, 2], [1, 0]]),
        "c45": tw.c45(x, three),
        "id3": tw.id3({name: x[name] for name in ("kind", "flag")}, three),
        "pruned": tw.cart(x, y, cp=0, weights=np.arange(60) % 3).prune(leaves=3),
        "cart_counts": tw.cart(x, np.exp(y).round(), exposure=exposure, shrink=0.5),
        "cart_survival": tw.cart(
            "Surv(t, e) ~ .", x | {"t": np.exp(y), "e": np.arange(60) % 4 > 0}
        ),
        "bagging": tw.bagging(x, two, weights=1 + np.arange(60) % 3, **few),
        "forest_classes": tw.forest(x, three, max_depth=3, **few),
        "forest_numbers": tw.forest(x, y, max_depth=2, **few),
        "forest_counts": tw.forest(x, np.exp(y).round(), exposure=exposure, max_depth=2, **few),
        "forest_survival": tw.forest(x, lifetimes, max_depth=2, **few),
        "boost_classes": tw.boost(x, three, **boost),
        "boost_numbers": tw.boost(x, y, validation=0.3, patience=2, **boost),
        "boost_absolute": tw.boost(x, y, loss="absolute", monotone={"size": 1}, **boost),
        "boost_quantile": tw.boost(x, y, loss="quantile", quantile=0.8, **boost),
        "boost_poisson": tw.boost(x, np.exp(y).round(), loss="poisson", **boost),
        "boost_logistic": tw.boost(x, two, subsample=0.8, **boost),
        "boost_gamma": tw.boost(x, np.exp(y), loss="gamma", **boost),
        "boost_tweedie": tw.boost(x, np.exp(y).round(), loss="tweedie", power=1.2, **boost),
        "boost_huber": tw.boost(x, y, loss="huber", **boost),
        "boost_custom": tw.boost(x, y, loss=lambda truth, scores: (scores - truth, 1), **boost),
        "boost_exposure": tw.boost(x, np.exp(y).round(), exposure=exposure, **boost),
        "boost_cox": tw.boost(x, lifetimes, **boost),
        "bart_classes": tw.bart(x, two, **bart),
        "bart_numbers": tw.bart(x, y, **bart),
        "cart_calendar": tw.cart("y ~ hour(zoned) + weekday(day) + yearday(moment)", kinds),
        "tree_classes": tw.tree(x, three),
        "cart_tied": tw.cart(tied, kinds),
        "forest_tied": tw.forest(tied, kinds, max_depth=2, **few),
        "forest_member": tw.forest(x, three, max_depth=3, **few).trees[0],
        "boost_member": tw.boost(x, y, **boost).trees[0],
        "boost_tied": tw.boost(tied, kinds, **boost),
        "boost_named": tw.boost(
            "count ~ sqrt(size) + factor(flag)", kinds, exposure="e", weights="e", **boost
        ),
        "boost_shifted": tw.boost(
            x, y, shift=0.5, random_thresholds=0.5, path_smoothing=2, max_features=0.5, **boost
        ),
        "boost_positive": tw.boost(x, two, positive=False, monotone={"size": -1}, **boost),
        "boost_metric": tw.boost(x, two, validation=0.3, metric="auc", **boost),
        "boost_shared": tw.boost(x, three, shared_splits=True, interactions=[["size"]], **boost),
        "boost_derived": derived,
        "boost_derived_member": derived.trees[0],
        "boost_clipped": tw.boost(x, y, clip=(-1, 1), **boost),
        "boost_timed": tw.boost("y ~ size + kind", kinds, time=np.arange(60), **tuned),
        # With rows enough for the trees that stretch its intervals.
        "forest_stretched": tw.forest(*table(120, seed=2), max_depth=2, n_trees=8, seed=1),
        "forest_grouped": tw.forest("y ~ size + kind", kinds, groups="e", max_depth=2, **few),
        "boost_tuned_numbers": tw.boost(x, y, **tuned),
        "boost_tuned_two": tw.boost(x, two, monotone={"size": 1}, **tuned),
        "boost_tuned_three": tw.boost(x, three, **tuned),
        "boost_tuned_quantile": tw.boost(x, y, loss="quantile", quantile=0.8, **tuned),
        "boost_tuned_exposure": tw.boost(x, np.exp(y).round(), exposure=exposure, **tuned),
        "boost_tuned_cox": tw.boost(x, lifetimes, **tuned),
        "boost_continued": tw.boost(x, y, init=tw.boost(x, y, **boost), **boost),
        "boost_continued_cox": tw.boost(
            x, lifetimes, init=tw.boost(x, lifetimes, **boost), **boost
        ),
        "boost_continued_import": tw.boost(x, y, init=imported["xgboost_numbers"], **boost),
        **{
            f"cart_{name}": tw.cart(f"y ~ {name}", kinds, max_depth=2)
            for name in ("span", "moment", "day", "zoned", "grade")
        },
    }


def imported_model(path):
    return (tw.from_lightgbm if path.suffix == ".txt" else tw.from_xgboost)(path)


def estimators():
    x, y = table(60, seed=1)
    few = {"n_trees": 3, "random_state": 1}
    boost = {"max_leaves": 4, "min_samples_leaf": 5, **few}
    bart = {"n_draws": 6, "burn_in": 20, **few}
    unfitted = [
        tws.TreeClassifier(max_depth=3),
        tws.TreeRegressor(max_depth=3),
        tws.C45Classifier(),
        tws.ForestClassifier(max_depth=2, **few),
        tws.ForestRegressor(max_depth=2, **few),
        tws.BoostingClassifier(**boost),
        tws.BoostingRegressor(**boost),
        tws.BartClassifier(**bart),
        tws.BartRegressor(**bart),
        tws.SurvivalTree(max_depth=2),
        tws.SurvivalForest(max_depth=2, **few),
        tws.SurvivalBoosting(**boost),
    ]
    fitted = {
        type(each).__name__: each.fit(pd.DataFrame(x), response_for(each, y)) for each in unfitted
    }
    tuned = tws.BoostingClassifier(learning_rate=0.5, max_depth=2, class_weight="balanced")
    rates = tws.BoostingRegressor(**boost)
    return fitted | {
        "tuned": tuned.fit(pd.DataFrame(x), np.where(y > 0.5, "yes", "no")),
        "rates": rates.fit(pd.DataFrame(x), np.exp(y).round(), exposure=1 + np.arange(60) % 3),
    }


def is_survival(estimator):
    return hasattr(estimator, "predict_survival_function")


def response_for(estimator, y):
    if is_survival(estimator):
        return np.rec.fromarrays([np.arange(len(y)) % 4 > 0, np.exp(-y).round(1)])
    return y > 0.5 if is_classifier(estimator) else y


def estimator_answers(estimator, rows):
    if is_survival(estimator):
        curves = estimator.predict_survival_function(pd.DataFrame(rows), return_array=True)
        return np.c_[estimator.predict(pd.DataFrame(rows)), curves[:, ::5]].tolist()
    method = estimator.predict_proba if is_classifier(estimator) else estimator.predict
    return method(pd.DataFrame(rows)).tolist()


def has_quantiles(model):
    is_exposed = record_of(model).schema.exposure is not None
    if isinstance(model, tw.Boosting):
        return record_of(model).spread is not None
    return isinstance(model, tw.Forest) and model.task == "regression" and not is_exposed


def answers(model, rows):
    """What a model says of the rows, as JSON values."""
    rows = with_other_kinds(rows)
    found = {"predict": model.predict(rows), "importance": list(model.importance().values())}
    if isinstance(model, tw.Boosting):
        found |= {"explain": model.explain(rows).values[:3], "train_curve": model.train_curve}
        if model.predictors == ["size", "shadow"]:
            found["sparse"] = model.predict(sparse.csr_array([[0, 1.5], [1.5, 0], [0, 0]]))
    elif isinstance(model, tw.Forest):
        found["oob_error"] = model.oob_error
        found["permutation"] = list(model.importance("permutation").values())
    if model.classes is not None:
        found["predict_proba"] = model.predict_proba(rows)
    elif model.task == "survival":
        found["predict_survival"] = model.predict_survival(rows, [0.2, 1, 5])
    elif has_quantiles(model):
        found["predict_quantiles"] = model.predict_quantiles(rows, [0.1, 0.9])
    elif isinstance(model, tw.Bart):
        found["predict_interval"] = model.predict_interval(rows)
    return {name: np.asarray(each).tolist() for name, each in found.items()}


def record():
    folder = FIXTURES / f"format{FORMAT_VERSION}"
    folder.mkdir(parents=True, exist_ok=True)
    rows, _ = table(20, seed=2)
    rows["kind"][0] = "unseen"
    (folder / "rows.json").write_text(json.dumps(rows) + "\n")
    models, fitted = specimens(), estimators()
    for name, model in models.items():
        model.save(folder / f"{name}.tw")
        (folder / f"{name}.json").write_text(json.dumps(answers(model, rows)) + "\n")
    (folder / "models.pickle").write_bytes(pickle.dumps(models))
    (folder / "estimators.pickle").write_bytes(pickle.dumps(fitted))
    said = {name: estimator_answers(each, rows) for name, each in fitted.items()}
    (folder / "estimators.json").write_text(json.dumps(said) + "\n")


if __name__ == "__main__":
    record()
