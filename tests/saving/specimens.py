"""A small model of each kind that can be saved. Run this file to record them as fixtures.

Every later version must open the fixtures, so a new format adds a folder and leaves the old ones.
"""

import json
from pathlib import Path

import numpy as np

import treewright as tw
from treewright._storage import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"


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


def specimens():
    x, y = table(60, seed=1)
    two, three = y > 0.5, np.array(["low", "middle", "high"])[np.digitize(y, [0, 1])]
    few = {"n_trees": 3, "seed": 1}
    boost = {"max_leaves": 4, "min_samples_leaf": 5, **few}
    bart = {"n_draws": 6, "burn_in": 20, **few}
    return {
        "tree": tw.tree("y ~ log(size) + kind", x | {"y": y}, mindev=0.03),
        "cart": tw.cart(x, two, min_samples_split=10, priors=[0.4, 0.6], loss=[[0, 2], [1, 0]]),
        "c45": tw.c45(x, three),
        "forest_classes": tw.forest(x, three, max_depth=3, **few),
        "forest_numbers": tw.forest(x, y, max_depth=2, **few),
        "boost_classes": tw.boost(x, three, **boost),
        "boost_numbers": tw.boost(x, y, validation=0.3, patience=2, **boost),
        "bart_classes": tw.bart(x, two, **bart),
        "bart_numbers": tw.bart(x, y, **bart),
    }


def answers(model, rows):
    """What a model says of the rows, as JSON values."""
    found = {"predict": model.predict(rows), "importance": list(model.importance().values())}
    if model.classes is not None:
        found["predict_proba"] = model.predict_proba(rows)
    elif isinstance(model, tw.Forest):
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
    for name, model in specimens().items():
        model.save(folder / f"{name}.tw")
        (folder / f"{name}.json").write_text(json.dumps(answers(model, rows)) + "\n")


if __name__ == "__main__":
    record()
