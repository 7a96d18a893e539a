"""Signs that text, or a table's header, was not read or typed as it was meant."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from treewright import _checks
from treewright._data.values import Level

_NUMBER = re.compile(r"\s*[-+−(]?[$€£]?\d[\d.,' \u00a0]*+\)?\s?[%€]?\s*")
_DATE = re.compile(
    r"\s*(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d){1,2})([ T]\d\d?:.*)?\s*"
)
_WITH_UNIT = re.compile(r"\s*[-+−]?\d[\d.,]*+\s?(\D{1,8})")
# Fewer than this may well be codes.
_MANY_LEVELS = 20
_LEVELS_READ = 1000
_MAX_CODE_LENGTH = 2
# Spaces, with those of no width and the NULs that pad fixed-width exports.
_SPACING = re.compile(r"[\s\0\u00ad\u200b\u2060\ufeff]+")


def odd_text(
    name: str, levels: Sequence[Level], is_declared: bool, levels_per_row: float
) -> str | None:
    sample = [] if is_declared else [str(level) for level in levels[:_LEVELS_READ]]
    problem = _mistyped(sample, _DATE, "dates") or _mistyped(sample, _NUMBER, "numbers")
    problem = problem or _one_unit(sample)
    if not problem and len(levels) >= _MANY_LEVELS and levels_per_row > 0.9:
        problem = "differs in nearly every row, like an identifier, so a tree can only memorise it"
    problem = problem or _lookalikes(sample)
    return problem and f"column {name!r} {problem}"


def gist(level: str) -> str:
    """What is left of a level without its case, spacing and Unicode form."""
    return _SPACING.sub("", unicodedata.normalize("NFKD", level).casefold())


def warn_of_respelling(column: str, new: str, known: str) -> None:
    look_alike = unicodedata.normalize("NFKC", new) == unicodedata.normalize("NFKC", known)
    show = ascii if look_alike else repr
    _checks.warn(
        f"column {column!r} holds {show(new)}, which counts as a level never seen, though the"
        f" model knows {show(known)}; if they are one, spell them alike",
    )


def hint_for_absent(name: str, names: Collection[str]) -> str:
    """The end of a message about a column that is not among `names`."""
    # Beside other columns, a name with a comma or a space is most likely just a name.
    for separator in ";\t|, " if len(names) == 1 else ";\t|":
        for header in names:
            parts = [part.strip("\"' \ufeff") for part in header.split(separator)]
            if name in parts and sum(map(bool, parts)) > 1:
                shown = header if len(header) <= 60 else f"{header[:57]}..."
                return (
                    f", but one named {shown!r}; if the file was read with the wrong separator,"
                    f" read it again with {separator!r}"
                )
    return _checks.nearest(name, names)


def _mistyped(levels: list[str], pattern: re.Pattern[str], sort: str) -> str | None:
    others = [level for level in levels if not pattern.fullmatch(level)]
    if len(others) >= 0.2 * len(levels) or (not others and len(levels) < _MANY_LEVELS):
        return None
    return (
        f"is text, though most of it looks like {sort} (see {(others or levels)[0]!r}), so each"
        f" value is a level of its own; convert it if it holds {sort}"
    )


def _one_unit(levels: list[str]) -> str | None:
    units = {(found := _WITH_UNIT.fullmatch(level)) and found[1] for level in levels}
    if len(levels) < _MANY_LEVELS or len(units) > 1 or None in units:
        return None
    return (
        f"is text, though it looks like numbers with a unit (see {levels[0]!r}), so each value is"
        " a level of its own; convert it if it holds numbers"
    )


def _lookalikes(levels: list[str]) -> str | None:
    by_look: dict[str, str] = {}
    for level in levels:
        look = unicodedata.normalize("NFKC", _SPACING.sub(" ", level).strip())
        # In a short code, such as "Aa" beside "AA", case often carries meaning.
        look = look.casefold() if len(look) > _MAX_CODE_LENGTH else look
        first = by_look.setdefault(look, level)
        if first != level:
            return f"has the levels {first!a} and {level!a}; if they are one, spell them alike"
    if blank := by_look.get(""):
        return f"has the blank level {blank!a}; if it stands for a missing value, make it one"
    return None
