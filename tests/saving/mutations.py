"""Random changes to bytes and to JSON, and every use to which a model that survives is put."""

import json
import math
import re
import struct
from contextlib import contextmanager

import numpy as np

import treewright as tw
from saving.specimens import has_quantiles
from treewright._models.base import from_bytes

DOUBLES = [0.0, -0.0, -1.0, 0.5, 1.0, 5e-324, 1e-300, 1e140, 1e308, math.inf, -math.inf, math.nan]
VARINTS = [b"\x80\x01", b"\xff\xff\x03", b"\xff\xff\xff\xff\x07", b"\xff\xff\xff\xff\x0f"]
VARINTS += [b"\xff" * 9 + b"\x01"]
WORDS = (
    "Tree Forest Boosting Bart tree cart c45 id3 member forest number date datetime utc duration"
)
WORDS += " time factor ordered log sqrt quantile gini size kind residuals misclassified"
VALUES = [None, True, False, 0, 1, -1, 2**31, 2**64, 10**400, "", "\ud800", [], {}, [[]], [1, 1]]
VALUES += [*DOUBLES, *WORDS.split()]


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


def altered_document(document, rng, values=()):
    document, values = json.loads(json.dumps(document)), [*VALUES, *values]
    cells, pending = [], [document]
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
            holder[rng.choice(WORDS.split())] = rng.choice(values)
        case _:
            holder[key] = rng.choice(values)
    return document


def rows_for(model):
    """Whatever the header now says, rows that fit it."""
    numbers = np.array([0, 0.3, 1, 2, 5, 1e6, np.nan] * 3)
    rows = {}
    for index, variable in enumerate(model._fitted.schema.predictors):
        kind = variable.time_kind or variable.kind
        if variable.column in rows or kind not in ("number", "factor", "ordered"):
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
    export(model, rows)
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
        case tw.Forest():
            str(model.trees[0]), model.oob_prediction, model.importance("permutation")
            if has_quantiles(model):
                model.predict_quantiles(rows, [0, 0.5, 1])
        case tw.Boosting():
            str(model.trees[0]), list(model.staged_predict(rows))
        case tw.Bart():
            model.predict_draws(rows)
            model.predict_interval(rows, kind="prediction" if is_numeric else "mean")


def export(model, rows):
    for dialect in ("duckdb", "sqlite", "postgres"):
        with refused_by("SQL|DuckDB"):
            model.to_sql(dialect=dialect)
    if model.classes is not None:
        with refused_by("SQL|DuckDB"):
            model.to_sql(output="probability")
    with refused_by("ONNX"):
        model.to_onnx().SerializeToString(), model.onnx_inputs(rows)


@contextmanager
def refused_by(systems):
    """Lets pass a refusal that names the system which cannot hold the model."""
    try:
        yield
    except ValueError as error:
        if not re.search(systems, str(error)):
            raise
