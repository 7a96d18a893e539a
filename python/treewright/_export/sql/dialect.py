"""How the databases differ. In a template, `{0}` is the operand."""

from dataclasses import dataclass

from treewright import _checks


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    name_quote: str
    # Names that agree in this many bytes are one name; `None` if only their case is ignored.
    name_bytes: int | None
    # `None` if no text can hold it.
    nul_character: str | None
    # Whether a plain literal is a decimal, a backslash may escape, and types are never mixed.
    is_strict: bool
    double_type: str
    # A double without its fraction.
    truncated: str
    # A column as text that compares byte by byte, whatever its type and collation.
    # A strict dialect's is empty for NULL.
    exact_text: str
    # The same for a column of dates or times, in ISO 8601.
    time_text: str
    type_name: str
    # The function that gives the position of one text in another, or 0.
    find_text: str
    # Whether it has types for times, zones and durations, or keeps them all as text.
    has_time_types: bool
    # For ensembles. It plans a subquery as a join, and a chain of `+` in quadratic time.
    prefers_lists: bool
    # The most terms in a chain of `+`, each of which is a level of the expression.
    max_chain: int
    least: str
    greatest: str
    # The most leaves in the expressions for an ensemble.
    max_leaves: int


DIALECTS = {
    # SQLite also runs this one for a single tree, so those templates must suit both.
    "duckdb": Dialect(
        title="DuckDB",
        name_quote='"',
        name_bytes=None,
        nul_character="chr(0)",
        is_strict=False,
        double_type="DOUBLE",
        truncated="trunc({0})",
        exact_text='CAST({0} AS TEXT) COLLATE "binary"',
        time_text='CAST({0} AS TEXT) COLLATE "binary"',
        type_name="typeof({0})",
        find_text="instr",
        has_time_types=True,
        prefers_lists=True,
        max_chain=300,
        least="least",
        greatest="greatest",
        max_leaves=100_000,
    ),
    "sqlite": Dialect(
        title="SQLite",
        # It takes a misspelt name in double quotes for a text, but not one in backticks.
        name_quote="`",
        name_bytes=None,
        nul_character="char(0)",
        is_strict=False,
        double_type="REAL",
        truncated="CAST({0} AS INTEGER)",
        exact_text="{0} COLLATE BINARY",
        time_text="{0} COLLATE BINARY",
        type_name="typeof({0})",
        find_text="instr",
        has_time_types=False,
        prefers_lists=False,
        # It allows 1,000 levels, and a subquery's may count twice.
        max_chain=300,
        least="min",
        greatest="max",
        max_leaves=500_000,
    ),
    "postgres": Dialect(
        title="PostgreSQL",
        name_quote='"',
        name_bytes=63,
        nul_character=None,
        is_strict=True,
        double_type="float8",
        truncated="trunc({0})",
        # As a driver gets it. A cast would trim a `char(n)`, and add a mask to an `inet`.
        exact_text='concat({0}) COLLATE "C"',
        # A cast would follow the session's DateStyle.
        time_text="(to_json({0}) #>> '{{}}') COLLATE \"C\"",
        # `COALESCE` gives a domain's base type.
        type_name='upper(CAST(pg_typeof(COALESCE({0}, NULL)) AS TEXT) COLLATE "C")',
        find_text="strpos",
        has_time_types=True,
        prefers_lists=False,
        # Its default stack holds over 3,000. It rates a recursive sum at 30 times the cost, and
        # would then spend minutes compiling it for a hundred rows.
        max_chain=2000,
        least="least",
        greatest="greatest",
        max_leaves=250_000,
    ),
}


def dialect_named(name: str) -> Dialect:
    return DIALECTS[_checks.choice("dialect", name, DIALECTS)]
