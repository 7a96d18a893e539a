"""Feeds the loader altered files, and the formula parser random text.

    PYTHONPATH=tests python -m saving.fuzz FIRST_SEED LAST_SEED

A file must be refused with a `ValueError` or give a model that works. The run has a process to
itself, since an outsized allocation in Rust aborts, and a hang can only be ended from outside.
"""

import faulthandler
import json
import math
import random
import resource
import struct
import sys
import traceback
import warnings
from collections import Counter

import numpy as np

import treewright as tw
from payloads import sealed
from saving.specimens import has_quantiles, specimens
from treewright._data import formula
from treewright._models.base import from_bytes
from treewright._saving import envelope

MAX_SECONDS = 30
MAX_ADDRESS_SPACE = 8 << 30
MAX_MEMORY = 300 << 20

DOUBLES = [0.0, -0.0, -1.0, 0.5, 1.0, 5e-324, 1e-300, 1e140, 1e308, math.inf, -math.inf, math.nan]
VARINTS = [b"\x80\x01", b"\xff\xff\x03", b"\xff\xff\xff\xff\x07", b"\xff\xff\xff\xff\x0f"]
VARINTS += [b"\xff" * 9 + b"\x01"]
WORDS = (
    "Tree Forest Boosting Bart tree cart c45 id3 member forest number date datetime utc duration"
)
WORDS += " time factor ordered log sqrt quantile gini size kind residuals misclassified"
VALUES = [None, True, False, 0, 1, -1, 2**31, 2**64, 10**400, "", "\ud800", [], {}, [[]], [1, 1]]
VALUES += [*DOUBLES, *WORDS.split()]
PIECES = [*"~~++--..()`\\ \n\0é*:1", "y", "x", "kind", "log(", "sqrt(", "factor(", "`x`", " + x"]


def altered_payload(payload, rng):
    data = bytearray(payload)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at = rng.randrange(len(data))
        match rng.randrange(8):
            case 0:
                data[at] ^= 1 << rng.randrange(8)
            case 1:
                data[at] = rng.choice([0, 1, 2, 3, 4, 127, 254, 255])
            case 2:
                data[at] = (data[at] + rng.choice([-1, 1])) % 256
            case 3:
                data[at : at + 1] = rng.choice(VARINTS)
            case 4 | 5:
                # The last byte of most doubles is one of these.
                ends = [index for index in range(7, len(data)) if data[index] & 127 in (63, 64)]
                end = rng.choice(ends or [7]) + 1
                data[end - 8 : end] = struct.pack("<d", rng.choice(DOUBLES))
            case 6:
                del data[at + 1 : at + rng.randrange(20)]
            case 7:
                data[at:at] = data[rng.randrange(len(data)) :][: rng.randrange(40)]
    return bytes(data)


def altered_header(header, rng):
    header = json.loads(json.dumps(header))
    cells, pending = [], [header]
    while pending:
        holder = pending.pop()
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            cells.append((holder, key))
            pending += [holder[key]] * isinstance(holder[key], dict | list)
    (holder, key), (other, other_key) = rng.choices(cells, k=2)
    match rng.randrange(6):
        case 0:
            del holder[key]
        case 1:
            holder[key] = json.loads(json.dumps(other[other_key]))
        case 2 if isinstance(holder, list):
            holder.append(holder[key])
        case 2:
            holder[rng.choice(WORDS.split())] = rng.choice(VALUES)
        case _:
            holder[key] = rng.choice(VALUES)
    return header


def rows_for(model):
    """Whatever the header now says, rows that fit it."""
    numbers = np.array([0, 0.3, 1, 2, 5, 1e6, np.nan] * 3)
    rows = {}
    for index, variable in enumerate(model._fitted.schema.predictors):
        if variable.column in rows or variable.kind not in ("number", "factor", "ordered"):
            rows[variable.column] = [None] * len(numbers)
        elif variable.has_levels:
            sorts = [type(level) for level in variable.levels]
            alike = [level for level in variable.levels if type(level) is sorts[0]]
            levels = [None, *(level for level in alike if level != 10**400)]
            rows[variable.column] = (levels * len(numbers))[: len(numbers)]
        else:
            rows[variable.column] = np.roll(numbers, index).tolist()
    return rows


def use(model):
    rows = rows_for(model)
    row = {name: values[1] for name, values in rows.items()}
    model.predict(rows), model.predict_one(row), model.importance()
    str(model), str(model.summary()), model._repr_html_(), str(model.explain(rows))
    from_bytes(model._to_bytes())
    is_numeric = model.classes is None
    if not is_numeric:
        model.predict_proba(rows)
    if model.task == "survival":
        model.predict_survival(rows, [0, 1, 5])
    match model:
        case tw.Tree():
            model.nodes(), str(model.rules()), str(model.trace(row)), model.apply(rows)
            if model._fitted.is_binary:
                str(model.prune(leaves=1))
            try:
                model.to_sql()
            except ValueError as error:
                if "SQL" not in str(error):
                    raise
        case tw.Forest():
            str(model.trees[0]), model.oob_prediction, model.importance("permutation")
            if has_quantiles(model):
                model.predict_quantiles(rows, [0, 0.5, 1])
        case tw.Boosting():
            str(model.trees[0]), list(model.staged_predict(rows))
        case tw.Bart():
            model.predict_draws(rows)
            model.predict_interval(rows, kind="prediction" if is_numeric else "mean")


def try_file(saved, rng):
    header, payload = rng.choice(saved)
    match rng.randrange(20):
        case 0:
            payload = rng.choice(saved)[1]
        case 1 | 2 | 3 | 4 | 5 | 6:
            header = altered_header(header, rng)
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
