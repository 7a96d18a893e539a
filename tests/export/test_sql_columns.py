"""How a column is declared changes no answer."""

import datetime as dt
import sqlite3
from contextlib import closing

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
