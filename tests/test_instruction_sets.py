"""The vector kernels and their portable twins give the same bits, over whole fits."""

import hashlib
import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from derived.recipes import fitted
from learners import LEARNERS, outputs, usable
from tables import mixed
from treewright import _core


def digests():
    """Of each learner's models, and of their answers for new rows."""
    found = {}
    for learner in LEARNERS:
        for classes, trait in ((2, None), (0, "regression"), (4, "multiclass")):
            if trait is None or learner.has(trait):
                data, new = (usable(learner, mixed(2100, seed, classes, 0.03)) for seed in (1, 2))
                model = learner.fit_tiny("y ~ .", data, n_jobs=1)
                parts = pickle.dumps(model), outputs(model, new).tobytes()
                found[f"{learner.name} {classes}"] = [hashlib.sha256(p).hexdigest() for p in parts]
    # Three thousand steps of a network would magnify any difference.
    x = np.random.default_rng(0).normal(size=(500, 7)).astype(np.float32)
    network = {"steps": 3000, "learning_rate": 0.02, "l1": 0.03, "seed": 0}
    found["directions"] = repr(_core.find_directions(x, x[:, :2] * x[:, 2:4], network))
    found["derived"] = hashlib.sha256(fitted()[0].predict(fitted()[1]).tobytes()).hexdigest()
    return found


@pytest.mark.slow
@pytest.mark.parametrize(("limit", "expected"), [("off", "portable"), ("avx2", "avx2")])
def test_a_narrower_path_gives_the_same_models_and_answers(limit, expected):
    narrower = {"avx512": ["avx2", "portable"], "portable": []}
    if expected not in narrower.get(_core.instruction_set(), ["portable"]):
        pytest.skip("this processor has no wider path")
    limited = os.environ | {"TREEWRIGHT_SIMD": limit}
    printed = subprocess.check_output([sys.executable, __file__], env=limited)
    assert json.loads(printed) == [expected, digests()]


if __name__ == "__main__":
    print(json.dumps([_core.instruction_set(), digests()]))
