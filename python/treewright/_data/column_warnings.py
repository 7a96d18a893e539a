"""Signs that a column, or a table's header, was not read or typed as it was meant."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
_ROWS_READ = 20_000
_MAX_CODE_LENGTH = 2
# Spaces, with those of no width and the NULs that pad fixed-width exports.
_SPACING = re.compile(r"[\s\0\u00ad\u200b\u2060\ufeff]+")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid)|id[\W_].*|index|key|row(names?)?|unnamed: 0)|.*[a-z](Id|ID)"
)
# A rank or a count of time is also distinct in every row, and an array's column has no real name.
_COUNTER_NAME = re.compile(
    r"[txy]\d*|ts|age|.*rank.*"
    r"|.*(time|date|year|quarter|month|week|day|hour|minute|second|step|period|epoch).*",
    re.IGNORECASE,
)
# No measurement avoids this many repeats by chance.
_MIN_REPEATS_AVOIDED = 20
_MIN_WORDS_OF_FREE_TEXT = 4
_LIKE_AN_IDENTIFIER = (
    "differs in nearly every row, like an identifier, so a tree can only memorise it"
)


def odd_text(
    name: str, levels: Sequence[Level], is_declared: bool, levels_per_row: float
) -> str | None:
    """A warning for a column of labels, if it needs one."""
    sample = [] if is_declared else [str(level) for level in levels[:_LEVELS_READ]]
    problem = _mistyped(sample, _DATE, "dates") or _mistyped(sample, _NUMBER, "numbers")
    problem = problem or _one_unit(sample)
    if len(levels) >= _MANY_LEVELS and levels_per_row > 0.5 and not problem:
        problem = _free_text(sample)
    if len(levels) >= _MANY_LEVELS and levels_per_row > 0.9:
        if _IDENTIFIER_NAME.fullmatch(name) or _are_serial_numbers(name, sample, levels):
            problem = None
        problem = problem or f"{_LIKE_AN_IDENTIFIER}; leave it out"
    if not problem and not is_declared:
        problem = lookalikes(levels)
    return problem and f"column {name!r} {problem}"


def odd_numbers(name: str, numbers: NDArray[Any]) -> str | None:
    """A warning for a predictor of whole numbers that only names the rows."""
    if len(numbers) < _MANY_LEVELS:
        return None
    is_named_so = _IDENTIFIER_NAME.fullmatch(name) is not None
    if not is_named_so and (numbers.dtype.kind == "f" or _COUNTER_NAME.fullmatch(name)):
        return None
    # Most columns are cleared by their first rows.
    if 2 * len(set(numbers[:_MANY_LEVELS].tolist())) < _MANY_LEVELS:
        return None
    sample = numbers[:_ROWS_READ]
    distinct = np.unique(sample[np.isfinite(sample)])
    if is_named_so:
        is_identifier = len(distinct) > 0.9 * len(sample) and not (distinct % 1).any()
    else:
        is_identifier = len(distinct) == len(sample) and _are_too_dense_for_chance(distinct)
    if not is_identifier:
        return None
    return (
        f"column {name!r} {_LIKE_AN_IDENTIFIER}, or the order of the rows; leave it out, unless"
        " that order is meant to count"
    )


def lookalikes(levels: Sequence[Level]) -> str | None:
    """The end of a warning of labels that differ only in case, spacing or Unicode form."""
    by_look: dict[str, str] = {}
    for level in levels:
        if not isinstance(level, str):
            continue
        look = level
        if not (level.isascii() and level.isalnum()):
            look = unicodedata.normalize("NFKC", _SPACING.sub(" ", level).strip())
        # In a short code, such as "Aa" beside "AA", case often carries meaning.
        look = look.casefold() if len(look) > _MAX_CODE_LENGTH else look
        first = by_look.setdefault(look, level)
        if first != level:
            return f"has the levels {first!a} and {level!a}; if they are one, spell them alike"
    if blank := by_look.get(""):
        return f"has the blank level {blank!a}; if it stands for a missing value, make it one"
    return None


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


def warn_of_respelt_event(column: str, held: Sequence[Level], mark: str) -> None:
    """Any label but the mark means a censored time, so a slip in one loses an event."""
    for level in held:
        if isinstance(level, str) and level != mark and gist(level) in (gist(mark), ""):
            remedy = (
                "marks an event, spell them alike" if gist(level) else "is unknown, make it missing"
            )
            _checks.warn(
                f"column {column!r} holds {level!a}, which counts as a censored time, since it is"
                f" not {mark!a}; if it {remedy}"
            )
            return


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


def _free_text(levels: list[str]) -> str | None:
    if 2 * sum(len(level.split()) >= _MIN_WORDS_OF_FREE_TEXT for level in levels) <= len(levels):
        return None
    return (
        "is free text that differs in nearly every row, so a tree can only memorise it; leave it"
        " out, or count its words with scikit-learn's CountVectorizer, whose sparse matrix every"
        " learner takes as X"
    )


def _are_serial_numbers(name: str, sample: list[str], levels: Sequence[Level]) -> bool:
    """Whether distinct texts are digits that name rows, which would be no better as numbers."""
    if not sample or _COUNTER_NAME.fullmatch(name):
        return False
    texts = list(map(str, levels[:_ROWS_READ]))
    if not all(text.isdecimal() and len(text) < 100 for text in texts):
        return False
    has_one_width = len(set(map(len, texts))) == 1
    return has_one_width or _are_too_dense_for_chance(
        np.sort(np.array(texts, object).astype(float))
    )


def _are_too_dense_for_chance(distinct: NDArray[Any]) -> bool:
    """Whether as many whole numbers, drawn at random from this range, would be sure to repeat."""
    span = float(distinct[-1]) - float(distinct[0]) + 1
    return len(distinct) ** 2 / (2 * span) >= _MIN_REPEATS_AVOIDED
