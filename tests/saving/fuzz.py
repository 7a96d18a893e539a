"""Feeds the loader altered files, and the formula parser random text.

    PYTHONPATH=tests python -m saving.fuzz FIRST_SEED LAST_SEED

A file must be refused with a `ValueError` or give a model that works. The run has a process to
itself, since an outsized allocation in Rust aborts, and a hang can only be ended from outside.
"""

import faulthandler
import json
import random
import resource
import sys
import traceback
import warnings
from collections import Counter

from payloads import sealed
from saving.mutations import altered_document, altered_payload, use
from saving.specimens import specimens
from treewright._data import formula
from treewright._models.base import from_bytes
from treewright._saving import envelope

MAX_SECONDS = 30
MAX_ADDRESS_SPACE = 8 << 30
MAX_MEMORY = 300 << 20

PIECES = [*"~~++--..()`\\ \n\0é*:1", "y", "x", "kind", "log(", "sqrt(", "factor(", "`x`", " + x"]
SURVIVAL = ["Surv(", "y", ",", "x", ")", "~", "."]
PIECES += [*SURVIVAL, ",", "==", "'", '"', "time=", "event="]


def try_file(saved, rng):
    header, payload = rng.choice(saved)
    match rng.randrange(20):
        case 0:
            payload = rng.choice(saved)[1]
        case 1 | 2 | 3 | 4 | 5 | 6:
            header = altered_document(header, rng)
        case _:
            payload = altered_payload(payload, rng)
    try:
        model = from_bytes(sealed(header, payload))
    except ValueError as error:
        assert "damaged" in str(error)
        return "files refused"
    use(model)
    return "files used"


def try_formula(rng):
    pieces = ["y ~ ", *rng.choices(PIECES, k=rng.randrange(6))][rng.random() < 0.2 :]
    if rng.random() < 0.4:
        pieces, at = list(SURVIVAL), rng.randrange(len(SURVIVAL))
        pieces[at : at + rng.randrange(2)] = rng.choices(PIECES, k=rng.randrange(4))
    # Long runs of one piece would show up a pattern that backtracks.
    text = "".join(piece * (20_000 if rng.random() < 0.01 else 1) for piece in pieces)
    try:
        formula.parse(text).predictors(["y", "x", "kind"], None)
    except ValueError as error:
        assert "formula" in str(error)
        return "formulas refused"
    return "formulas read"


def peak_memory():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main(first_seed, last_seed):
    warnings.simplefilter("ignore")
    saved = [envelope.unpack(model._to_bytes())[1:] for model in specimens().values()]
    with open("/proc/self/statm") as sizes:
        mapped = int(sizes.read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + MAX_ADDRESS_SPACE,) * 2)
    counts, faults, most_memory = Counter(), {}, peak_memory() + MAX_MEMORY
    for seed in range(first_seed, last_seed + 1):
        faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
        rng = random.Random(seed)
        try:
            counts.update([try_file(saved, rng), try_formula(rng)])
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic is not an `Exception`.
            place = traceback.extract_tb(error.__traceback__)[-1]
            faults.setdefault(f"{place.filename}:{place.lineno}", f"seed {seed}: {error!r:.200}")
        if peak_memory() > most_memory:
            sys.exit(f"seed {seed} took {peak_memory() >> 20} MB")
    print(json.dumps(counts))
    sys.exit("\n".join(f"{place} {fault}" for place, fault in faults.items()) or None)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
