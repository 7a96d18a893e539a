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

import treewright as tw
from export import postgres

POSTGRES_TYPES = {
    pl.Float64: "float8",
    pl.Float32: "real",
    pl.Int64: "bigint",
    pl.Boolean: "boolean",
    pl.Date: "date",
    pl.Time: "time",
    pl.Datetime: "timestamp",
    pl.Duration: "interval",
}


def selection(fit, dialect, output):
    if output == "prediction":
        return fit.to_sql(dialect=dialect)
    expressions = tw.Model.to_sql(fit, dialect=dialect, output=output)
    assert list(expressions) == fit.classes.tolist()
    return ", ".join(expressions.values())


def answers(rows, output):
    return [row[0] for row in rows] if output == "prediction" else np.array(rows)


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_duckdb(fit, data, output="prediction"):
    # Through Arrow, NaN stays apart from NULL.
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("SET TimeZone = 'Asia/Kolkata'")
        database.register("arrived", data.with_row_index("row id").to_arrow())
        database.execute("CREATE TABLE data AS FROM arrived")
        query = f'SELECT {selection(fit, "duckdb", output)} FROM data ORDER BY "row id"'
        return answers(database.execute(query).fetchall(), output)


def in_sqlite(fit, data, output="prediction", dialect="sqlite"):
    def stored(value):
        return str(value) if isinstance(value, dt.date | dt.time) else value

    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({', '.join(map(quoted, data.columns))})")
        database.executemany(
            f"INSERT INTO data VALUES ({', '.join('?' * data.width)})",
            [list(map(stored, row)) for row in data.rows()],
        )
        query = f"SELECT {selection(fit, dialect, output)} FROM data"
        return answers(database.execute(query).fetchall(), output)


def in_sqlite_by_default(fit, data, output="prediction"):
    return in_sqlite(fit, data, output, "duckdb")


def in_postgres(fit, data, output="prediction"):
    def declared(name, dtype):
        kind = POSTGRES_TYPES.get(dtype.base_type(), "text")
        return f"{quoted(name)} {kind}{'tz' * bool(getattr(dtype, 'time_zone', None))}"

    database, data = postgres.connection(), data.with_row_index("row id").cast({"row id": pl.Int64})
    with database.transaction(force_rollback=True), database.cursor() as cursor:
        columns = ", ".join(declared(*each) for each in data.schema.items())
        cursor.execute(f"CREATE TABLE data ({columns})")
        with cursor.copy("COPY data FROM STDIN") as copy:
            for row in data.rows():
                copy.write_row(row)
        query = f'SELECT {selection(fit, "postgres", output)} FROM data ORDER BY "row id"'
        return answers(cursor.execute(query).fetchall(), output)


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
    systems = [in_duckdb, in_sqlite, in_sqlite_by_default, in_postgres, in_onnx]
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
