"""The systems that run an exported model, each as a function of a model and a polars table."""

import datetime as dt
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest


def in_duckdb(fit, data):
    # Through Arrow, NaN stays apart from NULL.
    with duckdb.connect(config={"threads": 1}) as database:
        database.register("arrived", data.with_row_index("row id").to_arrow())
        database.execute("CREATE TABLE data AS FROM arrived")
        found = database.execute(f'SELECT {fit.to_sql()} FROM data ORDER BY "row id"').fetchall()
    return [row[0] for row in found]


def in_sqlite(fit, data, dialect="sqlite"):
    def stored(value):
        return str(value) if isinstance(value, dt.date | dt.time) else value

    names = ", ".join('"' + name.replace('"', '""') + '"' for name in data.columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({names})")
        database.executemany(
            f"INSERT INTO data VALUES ({', '.join('?' * data.width)})",
            [list(map(stored, row)) for row in data.rows()],
        )
        found = database.execute(f"SELECT {fit.to_sql(dialect=dialect)} FROM data").fetchall()
    return [row[0] for row in found]


def in_sqlite_by_default(fit, data):
    return in_sqlite(fit, data, "duckdb")


def onnx_outputs(fit, data):
    model = fit.to_onnx()
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, fit.onnx_inputs(data))


def in_onnx(fit, data):
    return onnx_outputs(fit, data)[0].tolist()


def each_system(*, without=()):
    systems = [in_duckdb, in_sqlite, in_sqlite_by_default, in_onnx]
    return pytest.mark.parametrize("system", [each for each in systems if each not in without])


def assert_same(system, fit, data):
    data = pl.DataFrame(data)
    expected = fit.predict(data).tolist()
    assert len(set(expected)) > 1
    assert system(fit, data) == expected


def around(values):
    """Each value and the doubles on either side of it."""
    values = np.asarray(values, float)
    with np.errstate(over="ignore"):
        return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


def thresholds(fit, column):
    trees = fit._fitted.engine
    engines = [trees.term(index)[0] for index in range(trees.n_terms)]
    splits = [tree.node(index).split for tree in engines for index in range(tree.n_nodes)]
    tests = [t for s in splits if s for t in (s.test, *(each[0] for each in s.surrogates))]
    found = {test.threshold for test in tests if test.column == fit.predictors.index(column)}
    return sorted(each for each in found if not np.isnan(each))


def trying_rows(fit, seed, rows=600):
    """For a model of a `mixed` table: gaps, unseen levels, infinities and values on thresholds."""
    rng = np.random.default_rng(seed)
    columns = {}
    for name in fit.predictors:
        if name in ("few", "many"):
            pool = [*("abc" if name == "few" else "pqrstuv"), "unseen", "A", "", None]
            columns[name] = pl.Series(rng.choice(np.array(pool), rows).tolist(), dtype=pl.String)
        else:
            values = rng.choice([0.0, *around(thresholds(fit, name))], rows).astype(object)
            odd = rng.choice(np.array([np.inf, -np.inf, np.nan, None]), rows)
            values = np.where(rng.random(rows) < 0.3, odd, values)
            columns[name] = pl.Series(values.tolist(), dtype=pl.Float64)
    return pl.DataFrame(columns)
