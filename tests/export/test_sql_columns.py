"""How a column is declared changes no answer."""

import datetime as dt
import sqlite3
from contextlib import closing
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import pytest

import treewright as tw
from export import postgres

LEVELS = ["m", "M", "m ", "ḿ", "n", "N", "o", "O", "p", "P", "q", "Q", "r", "R"]


def models(values, formula="y ~ x"):
    """Each tells some values from their neighbours."""
    data = {"x": values * 6, "y": [*range(len(values))] * 6}
    parity = {"x": data["x"], "y": [each % 2 for each in data["y"]]}
    return [
        tw.tree(formula, data, mincut=1, minsize=2, mindev=0),
        tw.boost(formula, parity, n_trees=2, min_samples_leaf=1),
        tw.forest(formula, data, n_trees=2, min_samples_leaf=1, task="classification", seed=1),
    ]


def select(database, dialect, kind, literals, fit):
    database.execute(f"CREATE TEMPORARY TABLE data (i INTEGER, x {kind})")
    rows = ", ".join(f"({index}, {each})" for index, each in enumerate(literals))
    database.execute(f"INSERT INTO data VALUES {rows}")
    try:
        query = f"SELECT {fit.to_sql(dialect=dialect)} FROM data ORDER BY i"
        return [row[0] for row in database.execute(query).fetchall()]
    finally:
        database.execute("DROP TABLE data")


def assert_levels_stay_apart(database, dialect, kind):
    # The second set leaves levels unseen that a collation would match.
    for fit in [*models(LEVELS), *models(LEVELS[::2]), tw.id3({"x": LEVELS[::2]}, LEVELS[::2])]:
        found = select(database, dialect, kind, [*map(repr, LEVELS), "NULL"], fit)
        assert found == fit.predict({"x": [*LEVELS, None]}).tolist()


# `predict` warns of a level that looks like another.
pytestmark = pytest.mark.filterwarnings("ignore:column 'x'")


@pytest.mark.parametrize("collation", ["NOCASE", "RTRIM", "ALL_ALIKE"])
def test_collations_in_sqlite(collation):
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_collation("ALL_ALIKE", lambda *_: 0)
        assert_levels_stay_apart(database, "sqlite", f"TEXT COLLATE {collation}")


@pytest.mark.parametrize("default", ["binary", "nocase"])
@pytest.mark.parametrize("kind", ["TEXT", "TEXT COLLATE NOCASE.NOACCENT", f"ENUM{tuple(LEVELS)}"])
@pytest.mark.slow
def test_collations_in_duckdb(kind, default):
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(f"SET default_collation = '{default}'")
        assert_levels_stay_apart(database, "duckdb", kind)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text COLLATE blind", "citext", "letter"])
def test_collations_in_postgres(kind):
    database = postgres.connection()
    with database.transaction(force_rollback=True):
        database.execute(
            "CREATE COLLATION blind (provider=icu, locale='und-u-ks-level1', deterministic=false);"
            f"CREATE EXTENSION citext; CREATE TYPE letter AS ENUM {tuple(LEVELS)}"
        )
        assert_levels_stay_apart(database, "postgres", kind)


def as_the_driver_reads(database, kind, literals):
    values = database.execute(f"SELECT {', '.join(f'{x}::{kind}' for x in literals)}").fetchone()
    return list(values)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        ("char(3)", ["a", "bb", "ccc", ""]),
        ("text", ["a", "a ", "b", ""]),
        ("inet", ["10.0.0.1", "10.0.0.2", "10.0.0.0/8", "::1"]),
        ("cidr", ["10.0.0.1", "10.0.0.0/8"]),
        ("uuid", ["A" * 32, "0" * 32]),
    ],
)
def test_levels_are_as_postgres_gives_them_to_a_driver(kind, texts):
    database, literals = postgres.connection(), [*map(repr, texts), "NULL"]
    values = as_the_driver_reads(database, kind, literals)
    for fit in models(values[:-1]):
        expected = fit.predict({"x": values}).tolist()
        assert len(set(expected)) > 1
        assert select(database, "postgres", kind, literals, fit) == expected


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["real", "float8", "numeric", "integer"])
def test_decimals_are_as_postgres_gives_them_to_a_driver(kind):
    database, literals = postgres.connection(), [f"({x / 20})" for x in range(-40, 41)]
    values, tenths = as_the_driver_reads(database, kind, literals), np.arange(-20, 21) / 10
    labels = np.repeat(np.arange(41) // 2 % 3, 3).astype(str)
    on_values = tw.c45({"x": np.repeat(tenths, 3)}, labels, prune=False)
    seen = tenths.tolist()
    for fit in [on_values, *models(seen), *models(seen, "y ~ factor(x)")]:
        found = select(database, "postgres", kind, literals, fit)
        assert found == fit.predict({"x": values}).tolist()


def test_a_model_of_single_precision_reads_reals_exactly():
    literals, reals = [f"({x / 20})" for x in range(41)], np.float32(np.arange(41) / 20)
    labels = np.repeat(np.arange(21) % 2, 3).astype(str)
    for learn in (tw.c45, partial(tw.boost, n_trees=2, min_samples_leaf=1)):
        fit = learn({"x": np.repeat(reals[::2], 3)}, labels)
        found = select(postgres.connection(), "postgres", "real", literals, fit)
        assert found == fit.predict({"x": reals}).tolist()


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMP_NS", "TEXT"])
def test_times_of_each_type_in_an_ensemble_in_duckdb(kind):
    fit = models([dt.date(2024, 1, day) for day in (1, 2, 3, 4)])[1]
    texts = ["2024-01-01", "2024-01-01T11:59:59.999999999", "2024-01-01 12:00:00.000001"]
    texts += ["2024-01-03"] + ["1000-01-01", "9999-12-31"] * (kind != "TIMESTAMP_NS")
    texts = [text[: {"DATE": 10, "TIMESTAMP": 26}.get(kind)] for text in texts]
    expected = [fit.predict_one({"x": np.datetime64(text)}) for text in texts]
    with duckdb.connect(config={"threads": 1}) as database:
        found = select(database, "duckdb", kind, [*map(repr, texts), "NULL"], fit)
    assert found == [*expected, fit.predict_one({"x": None})]


def test_levels_that_hold_the_separator_of_a_list():
    levels = ["a|b", "a", "b", "c", "", "|", "it's", "d"]
    with duckdb.connect(config={"threads": 1}) as database:
        for seen in (levels, levels[1:5]):
            fit, literals = models(seen)[1], ["'" + x.replace("'", "''") + "'" for x in levels]
            found = select(database, "duckdb", "TEXT", literals, fit)
            assert found == fit.predict({"x": levels}).tolist()


def test_a_column_of_gaps_and_a_collated_one_in_a_spread_row():
    data = {"z": ["a"] * 6 + ["b"] * 2, "x": [*"mmmMMM", "m", "M"]}
    fit = tw.id3(data, [*"uuuvvv", "w", "w"])
    rows = {"z": [None, None], "x": ["m", "M"]}
    assert fit.predict(rows).tolist() == ["u", "v"]
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute("CREATE TABLE data (i INT, z TEXT, x TEXT COLLATE NOCASE)")
        database.execute("INSERT INTO data VALUES (0, NULL, 'm'), (1, NULL, 'M')")
        found = database.execute(f"SELECT {fit.to_sql()} FROM data ORDER BY i").fetchall()
    assert found == [("u",), ("v",)]


@pytest.mark.parametrize("kind", ["TEXT", "", "NUMERIC"])
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ factor(x)"])
def test_numbers_that_sqlite_holds_as_text(kind, formula):
    texts = ["'-10'", "'-2'", "'0.50'", "'2.0'", "'10'", "'1e2'", "''", "'NA'", "NULL"]
    values = [-10, -2, 0.5, 2, 10, 100]
    single, *ensembles = models(values, formula)
    with closing(sqlite3.connect(":memory:")) as database:
        for dialect, fit in [("duckdb", single), *(("sqlite", x) for x in [single, *ensembles])]:
            found = select(database, dialect, kind, texts, fit)
            assert found == fit.predict({"x": values + [np.nan] * 3}).tolist()


def test_truth_values_that_sqlite_holds_as_text():
    with closing(sqlite3.connect(":memory:")) as database:
        for fit in models([False, True]):
            found = select(database, "sqlite", "TEXT", ["'False'", "'true'", "0", "1"], fit)
            assert found == fit.predict({"x": [False, True] * 2}).tolist()


@pytest.mark.parametrize(
    ("values", "formula"),
    [
        ([dt.timedelta(seconds=1), dt.timedelta(seconds=2)], "y ~ factor(x)"),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], "y ~ factor(x)"),
        ([dt.date(2024, 1, 1), dt.date(2024, 1, 2)], "y ~ x"),
    ],
)
def test_sqlite_stops_at_a_time_held_as_a_number(values, formula):
    fit = models(values, formula)[0]
    with (
        closing(sqlite3.connect(":memory:")) as database,
        pytest.raises(sqlite3.OperationalError, match="x must hold times as ISO 8601 text"),
    ):
        select(database, "sqlite", "INTEGER", [10**9], fit)


def test_booleans_that_an_ensemble_reads_as_numbers():
    fit = models([0.0, 1.0])[1]
    with duckdb.connect(config={"threads": 1}) as database:
        found = select(database, "duckdb", "BOOLEAN", ["FALSE", "TRUE", "NULL"], fit)
    assert found == fit.predict({"x": [False, True, None]}).tolist()


def test_a_categorical_of_times():
    times = pd.date_range("2024-01-01", periods=8, freq="6h")
    fit = tw.tree({"x": pd.Categorical(times)}, np.arange(8.0), mincut=1, minsize=2, mindev=0)
    with duckdb.connect(config={"threads": 1}) as database:
        found = select(database, "duckdb", "TIMESTAMP", [f"'{each}'" for each in times], fit)
    assert found == list(range(8))
