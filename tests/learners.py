"""Every learner, set up for the tests that all must pass."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pytest

import treewright as tw


@dataclass(frozen=True)
class Learner:
    name: str
    function: Callable
    # Smaller ensembles, for speed.
    quick: dict = field(default_factory=dict)
    # The size limits, lowered for tiny inputs.
    tiny: dict = field(default_factory=dict)
    traits: str = ""

    def fit(self, *arguments, **keywords):
        return self.function(*arguments, **self.quick | keywords)

    def fit_tiny(self, *arguments, **keywords):
        return self.fit(*arguments, **self.tiny | keywords)

    def has(self, trait):
        return trait in self.traits.split()


GENERAL = "numbers regression multiclass weights"
FOREST = {"n_trees": 40, "seed": 1}
LEARNERS = [
    Learner("tree", tw.tree, {}, {"mincut": 1, "minsize": 2, "mindev": 0}, f"single {GENERAL}"),
    Learner(
        "cart",
        tw.cart,
        {},
        {"min_samples_split": 2, "min_samples_leaf": 1, "cp": 0, "max_depth": None},
        f"single outcomes {GENERAL}",
    ),
    Learner("c45", tw.c45, {}, {"min_samples_leaf": 1}, "single numbers multiclass weights"),
    Learner("id3", tw.id3, {}, {}, "single multiclass weights"),
    Learner("forest", tw.forest, FOREST, {}, f"ensemble learns_gaps outcomes {GENERAL}"),
    Learner("bagging", tw.bagging, FOREST, {}, f"ensemble learns_gaps outcomes {GENERAL}"),
    Learner(
        "boost",
        tw.boost,
        {"n_trees": 40, "seed": 1},
        {"min_samples_leaf": 1},
        f"ensemble learns_gaps outcomes {GENERAL}",
    ),
    Learner(
        "bart",
        tw.bart,
        {"n_trees": 20, "n_draws": 60, "burn_in": 60, "thin": 1, "seed": 1},
        {},
        "ensemble numbers regression",
    ),
]


def each_learner(*traits):
    """Runs a test for each learner that has all the traits."""
    chosen = [learner for learner in LEARNERS if all(map(learner.has, traits))]
    return pytest.mark.parametrize("learner", chosen, ids=[learner.name for learner in chosen])


def outputs(model, data):
    """Probabilities or values: the finest thing that a model says of each row."""
    return model.predict(data) if model.classes is None else model.predict_proba(data)


def usable(learner, data):
    """A `mixed` table without the columns that the learner refuses."""
    return data if learner.has("numbers") else data.drop(columns=["smooth", "tied"])
