"""The vector kernels and their portable twins give the same bits, over whole fits."""

import hashlib
import json
import os
import pickle
import subprocess
import sys

import pytest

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
    return found


@pytest.mark.slow
@pytest.mark.skipif(_core.instruction_set() == "portable", reason="there is no other path here")
def test_the_portable_path_gives_the_same_models_and_answers():
    portable = os.environ | {"TREEWRIGHT_SIMD": "off"}
    printed = subprocess.check_output([sys.executable, __file__], env=portable)
    assert json.loads(printed) == ["portable", digests()]


if __name__ == "__main__":
    print(json.dumps([_core.instruction_set(), digests()]))
