"""How the databases differ."""

from dataclasses import dataclass

from treewright import _checks


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    name_quote: str
    nul_character: str
    # Whether a column can hold NaN, which then sorts above infinity.
    has_nan: bool
    has_intervals: bool
    has_time_zones: bool


DIALECTS = {
    "duckdb": Dialect(
        title="DuckDB",
        name_quote='"',
        nul_character="chr(0)",
        has_nan=True,
        has_intervals=True,
        has_time_zones=True,
    ),
    "sqlite": Dialect(
        title="SQLite",
        # It takes a misspelt name in double quotes for a text, but not one in backticks.
        name_quote="`",
        nul_character="char(0)",
        has_nan=False,
        has_intervals=False,
        has_time_zones=False,
    ),
}


def dialect_named(name: str) -> Dialect:
    return DIALECTS[_checks.choice("dialect", name, DIALECTS)]
