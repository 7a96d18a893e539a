"""Warnings for text columns that were probably not meant to be the factors that they make."""

import re
import unicodedata
from collections.abc import Sequence

from treewright._data.values import Level

_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?\d[\d.,' \u00a0]*+\)?\s?[%€]?\s*")
_DATE = re.compile(
    r"\s*(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2})([ T]\d\d?:.*)?\s*"
)
# Fewer than this may well be codes.
_MANY_LEVELS = 20
_LEVELS_READ = 1000


def odd_text(
    name: str, levels: Sequence[Level], is_declared: bool, levels_per_row: float
) -> str | None:
    sample = [] if is_declared else [str(level) for level in levels[:_LEVELS_READ]]
    problem = _mistyped(sample, _DATE, "dates") or _mistyped(sample, _NUMBER, "numbers")
    if not problem and len(levels) >= _MANY_LEVELS and levels_per_row > 0.9:
        problem = "differs in nearly every row, like an identifier, so a tree can only memorise it"
    problem = problem or _lookalikes(sample)
    return problem and f"column {name!r} {problem}"


def _mistyped(levels: list[str], pattern: re.Pattern[str], sort: str) -> str | None:
    others = [level for level in levels if not pattern.fullmatch(level)]
    if len(others) >= 0.2 * len(levels) or (not others and len(levels) < _MANY_LEVELS):
        return None
    return (
        f"is text, though most of it looks like {sort} (see {(others or levels)[0]!r}), so each"
        f" value is a level of its own; convert it if it holds {sort}"
    )


def _lookalikes(levels: list[str]) -> str | None:
    by_look: dict[str, str] = {}
    for level in levels:
        first = by_look.setdefault(unicodedata.normalize("NFC", " ".join(level.split())), level)
        if first != level:
            return f"has the levels {first!a} and {level!a}; if they are one, spell them alike"
    return None
