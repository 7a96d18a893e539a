"""Random tables whose truth is known, to hold the defaults to.

A seed draws a size, a signal, a response and some awkward traits. A default passes if it learns
nearly as much of the signal as the best of a few plain fits, and if the error that it reports is
about its error on new rows.
"""

from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd

import treewright as tw

NEW_ROWS = 20_000
# The most that a default may trail the best plain fit, as a share of the signal.
MAX_REGRET = 0.15
# A fainter signal counts as this share of the noise.
MIN_SIGNAL = 0.02
TERMS = ["slope", "step", "wave", "product", "levels", "hot levels", "far cluster", "special days"]
TRAITS = ["weights", "copies", "id column", "idle columns", "gaps", "uneven noise", "sorted"]


class Scenario(NamedTuple):
    name: str
    x: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    new_x: pd.DataFrame
    new_y: np.ndarray
    new_mean: np.ndarray  # Or the chance of True.


def scenario(seed: int) -> Scenario:
    rng = np.random.default_rng(seed)
    rows = int(np.exp(rng.uniform(np.log(400), np.log(30_000))))
    n = rows + NEW_ROWS
    terms = [str(term) for term in rng.choice(TERMS, rng.integers(1, 4), replace=False)]
    traits = [trait for trait in TRAITS if rng.random() < (0.1 if trait == "copies" else 0.25)]
    z = rng.normal(size=(n, 24 if "idle columns" in traits else 5))
    x = pd.DataFrame(z).add_prefix("x")
    n_levels = int(rows / rng.uniform(8, 30))
    level, day = rng.integers(n_levels, size=n), rng.integers(min(2 * n_levels, 1500), size=n)
    signal = np.zeros(n)
    for term in terms:
        if term in ("levels", "hot levels"):
            x["level"] = pd.Categorical(level)
        if term == "special days":
            x["day"] = day
        if term == "far cluster":
            x["x4"] = z[:, 4] + 8 * (rng.random(n) < 20 / rows)
        effect = {
            "slope": z[:, 0] + z[:, 1] / 2,
            "step": z[:, 1] > 1,
            "wave": np.sin(3 * z[:, 2]),
            "product": z[:, 2] * z[:, 3],
            "levels": rng.normal(size=n_levels)[level],
            "hot levels": level < 3,
            "far cluster": x["x4"].to_numpy() > 4.5,
            "special days": np.isin(day, rng.choice(day, 6)),
        }[term].astype(float)
        # A rare effect is a large one, but at most six standard deviations of the noise.
        signal += (effect - effect.mean()) / max(effect.std(), 1 / 6) * rng.uniform(0.5, 1)
    signal *= rng.choice([0.4, 1, 2])
    response = rng.choice(["numbers", "classes", "a rare class"])
    if response == "numbers":
        mean, spread = signal, np.where(z[:, 0] > 1, 3, 0.5) if "uneven noise" in traits else 1
        y = mean + spread * rng.normal(size=n)
    else:
        mean = 1 / (
            1 + np.exp(-1.5 * signal + (np.log(rows / 40) if response == "a rare class" else 0))
        )
        y = rng.random(n) < mean
    if "id column" in traits:
        x["id"] = pd.Categorical(rng.integers(rows // 5, size=n))
    if "gaps" in traits:
        x["spare"] = np.where(rng.random(n) < 0.4, np.nan, z[:, 0] + rng.normal(size=n))
    train = np.argsort(y[:rows], kind="stable") if "sorted" in traits else np.arange(rows)
    if "copies" in traits:
        train = np.r_[train, rng.choice(train, rows // 3)]
    weights = rng.uniform(1, 3, rows)[train] if "weights" in traits else None
    name = f"{rows:,} rows of {response}: {', '.join(terms + traits)}"
    return Scenario(
        name,
        x.iloc[train].reset_index(drop=True),
        y[train],
        weights,
        x[rows:],
        y[rows:],
        mean[rows:],
    )


def loss(truth: np.ndarray, answers: np.ndarray, is_number: bool) -> float:
    if is_number:
        return float(np.mean((answers - truth) ** 2))
    p = np.clip(answers, 1e-6, 1 - 1e-6)
    return float(-np.mean(truth * np.log(p) + (1 - truth) * np.log1p(-p)))


def verdicts(case: Scenario):
    """Yields what was judged, the figure, and whether it passes."""
    is_number = case.y.dtype.kind == "f"

    def answers(model):
        return model.predict(case.new_x) if is_number else model.predict_proba(case.new_x)[:, 1]

    def fit(learner, **settings):
        return learner(case.x, case.y, weights=case.weights, seed=0, **settings)

    best, constant = (
        loss(case.new_mean, a, is_number) for a in (case.new_mean, np.full(NEW_ROWS, case.y.mean()))
    )
    signal = max(constant - best, MIN_SIGNAL * loss(case.new_y, case.new_mean, is_number))

    def share(model):
        return (constant - loss(case.new_mean, answers(model), is_number)) / signal

    peer = (lightgbm.LGBMRegressor if is_number else lightgbm.LGBMClassifier)(verbose=-1, n_jobs=1)
    plain = [peer.fit(case.x, case.y, sample_weight=case.weights)]
    plain += [
        fit(tw.boost, n_trees=n, max_leaves=leaves) for n, leaves in ((30, 4), (200, 4), (50, 16))
    ]
    boosted = fit(tw.boost)
    regret = max(0, *map(share, plain)) - share(boosted)
    yield "boost's regret", regret, regret <= MAX_REGRET

    plain = [fit(tw.forest, n_trees=100, min_samples_leaf=size) for size in (1, 10, 100)]
    forest = fit(tw.forest, n_trees=100)
    regret = max(0, *map(share, plain)) - share(forest)
    yield "forest's regret", regret, regret <= MAX_REGRET

    if is_number:
        for name, reported, model in (
            ("boost", boosted.summary().validation_loss, boosted),
            ("forest", forest.oob_error, forest),
        ):
            ratio = reported / loss(case.new_y, answers(model), True)
            yield (
                f"{name}'s reported error over its real one",
                ratio,
                ratio >= 1 - 0.1 - 5 / np.sqrt(len(case.y)),
            )


def failures(seeds: range):
    for seed in seeds:
        case = scenario(seed)
        if failed := [
            f"{what} {figure:.2f}" for what, figure, passes in verdicts(case) if not passes
        ]:
            yield f"{seed}: {case.name}: {'; '.join(failed)}"
