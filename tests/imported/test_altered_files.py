"""An altered file gives a model that works, or a `ValueError` that names the library."""

import io
import json
import random
import re
from collections import Counter

import pytest

import treewright as tw
from saving.mutations import altered_document, altered_payload, use
from saving.specimens import SOURCES
from treewright._import import ubjson

pytestmark = pytest.mark.filterwarnings("ignore")

NUMBERS = ["0", "-1", "1", "2", "7", "0.5", "-1e308", "1e999", "nan", "4294967296", "9" * 30, ""]
WORDS = [*NUMBERS, "none", "x", "[", "é", "null", "true", "[]", "{}", "binary", "sigmoid:0"]


def altered_text(saved, rng):
    text = saved.decode()
    # Most of the file is parameters that are never read.
    lines = re.sub(r"^\[(?!categorical_f|tweedie_v).*\n", "", text, flags=re.MULTILINE).split("\n")
    at = rng.randrange(len(lines))
    match rng.randrange(8):
        case 0:
            del lines[at]
        case 1:
            lines[at] = rng.choice(lines)
        case 2:
            lines[at] += f" {rng.choice(NUMBERS)}"
        case _:
            pieces = re.split(r"([ =:,\[\]])", lines[at])
            pieces[rng.randrange(len(pieces))] = rng.choice(WORDS)
            lines[at] = "".join(pieces)
    return "\n".join(lines).encode()


def altered_json(saved, rng):
    document = ubjson.loads(saved) if saved[1:2].isalpha() else json.loads(saved)
    return json.dumps(altered_document(document, rng, NUMBERS)).encode()


def outcome(saved, library):
    try:
        model = getattr(tw, f"from_{library.lower()}")(io.BytesIO(saved))
    except ValueError as error:
        assert library in str(error) or "both as a number and as a category" in str(error)
        return "refused"
    use(model)
    return "used"


def outcomes(library, pattern, alter, seeds):
    sources, counts = [path.read_bytes() for path in sorted(SOURCES.glob(pattern))], Counter()
    for seed in seeds:
        rng = random.Random(seed)
        try:
            counts[outcome(alter(rng.choice(sources), rng), library)] += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    return counts


FORMS = [
    ("LightGBM", "*.txt", altered_text),
    ("XGBoost", "xgboost*", altered_json),
    ("XGBoost", "*.ubj", altered_payload),
]


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS, ids=["text", "json", "ubjson"])
def test_altered_files_do_no_harm(form):
    counts = outcomes(*form, range(500))
    assert min(counts["used"], counts["refused"]) > 50


@pytest.mark.parametrize("saved", [b'{"learner": 5}', b"{}", b"{i", b'{"a":' * 10**5, b"{$[#L"])
def test_a_document_of_another_shape(saved):
    with pytest.raises(ValueError, match="not a whole XGBoost model"):
        tw.from_xgboost(io.BytesIO(saved))
