"""Each learner's keywords: their signature, their copy in a model, and their saved form."""

import inspect
import json
import pickle
from dataclasses import MISSING, dataclass

import numpy as np
import pytest

import treewright as tw
from learners import each_learner, usable
from tables import mixed
from treewright._saving.header import FORMAT_1_KEYWORDS
from treewright._saving.records import LEARNERS
from treewright._settings.base import setting
from treewright._settings.cart import CartSettings

IRIS = tw.datasets.iris()


@each_learner()
def test_the_settings_repeat_the_fit(learner):
    data = usable(learner, mixed(100, 0, classes=2))
    data["y"] = np.unique(data.y, return_inverse=True)[1]
    weights = {"weights": "w"} if learner.has("weights") else {}
    data = data.assign(w=np.arange(100) % 3 + 1) if weights else data
    fit = learner.fit("y ~ .", data, task="classification", **weights)
    settings = json.loads(json.dumps(fit.settings))
    again = getattr(tw, fit._fitted.settings.learner)(formula="y ~ .", data=data, **settings)
    assert pickle.dumps(again) == pickle.dumps(fit)


def test_the_settings_are_a_deep_copy():
    fit = tw.cart("Species ~ .", IRIS, loss=1 - np.eye(3))
    fit.settings["loss"][1][0] = 50
    assert fit.settings["loss"][1][0] == 1


def test_a_learner_shows_its_keywords_and_refuses_others():
    signature = inspect.signature(tw.id3)
    assert " ".join(signature.parameters) == "formula data max_depth task positive weights n_jobs"
    assert signature.return_annotation is tw.Tree
    with pytest.raises(TypeError, match=r"id3\(\) got an unexpected keyword argument 'depth'"):
        tw.id3("Species ~ .", IRIS, depth=2)


@pytest.mark.parametrize("settings", LEARNERS)
def test_a_keyword_newer_than_format_1_says_what_older_files_meant(settings):
    required = {x.name for x in settings.saved_fields() if x.metadata["in_older_files"] is MISSING}
    assert required <= set(FORMAT_1_KEYWORDS[settings.learner].split())


def test_an_older_file_gets_the_old_behaviour_and_not_the_new_default():
    @dataclass(frozen=True, kw_only=True)
    class Later(CartSettings):
        smoothing: float = setting(1.0, in_older_files=0.0)

    fitted = tw.cart("Species ~ .", IRIS)._fitted
    assert Later.restore(fitted.settings.saved(), fitted.schema).smoothing == 0


def test_a_users_subclass_loads_as_its_family_whatever_its_name():
    class Forest(tw.Tree):
        pass

    tree, forest = tw.tree("Species ~ .", IRIS), tw.forest("Species ~ .", IRIS, n_trees=2)
    assert type(pickle.loads(pickle.dumps(Forest(tree._fitted)))) is tw.Tree
    assert type(pickle.loads(pickle.dumps(forest))) is tw.Forest
