"""R-style model formulas. They are parsed, never evaluated."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

CALENDAR_PARTS = ("weekday", "hour", "timeofday", "month", "yearday")
TRANSFORMS = ("log", "sqrt", "factor", *CALENDAR_PARTS)

_NAME = r"`(?:[^`\\]|\\.)*+`|[\w.]++"
_TERM = re.compile(
    rf"\s*+(?:(?P<call>\w++)\s*+\(\s*+(?P<argument>{_NAME})\s*+\)|(?P<name>{_NAME}))\s*+", re.DOTALL
)
_SURV = re.compile(
    rf"\s*+Surv\s*+\(\s*+(?:time\s*+=\s*+)?(?P<time>{_NAME})\s*+,\s*+"
    rf"(?:event\s*+=(?!=)\s*+)?(?P<event>{_NAME})\s*+"
    r"""(?:==\s*+(?:(?P<number>-?\d{1,15}+)|(?P<text>"[^"]*+"|'[^']*+'))\s*+)?\)\s*+""",
    re.DOTALL,
)
# The ways in which glm and rpart are given an exposure.
_EXPOSED = re.compile(r"\s*+(?:offset|cbind)\s*+\(")
_SIGN = re.compile(r"\s*+([+-])")


class Term(NamedTuple):
    column: str
    transform: str | None = None


class PlainTerms(Sequence[Term]):
    """Distinct columns without a transform. A wide table's fit never needs them as terms."""

    def __init__(self, columns: list[str]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, at: Any) -> Any:
        return PlainTerms(self.columns[at]) if isinstance(at, slice) else Term(self.columns[at])


class Formula(NamedTuple):
    response: Term
    # Each term with its sign; `None` is the dot.
    terms: tuple[tuple[str, Term | None], ...]
    # In `Surv(time, event == mark)`, the time is the response and the comparison is optional.
    event: str | None = None
    event_mark: int | str | None = None

    @property
    def response_columns(self) -> list[str]:
        return [self.response.column, *([] if self.event is None else [self.event])]

    def named_columns(self) -> Iterator[str]:
        yield from self.response_columns
        yield from (term.column for _, term in self.terms if term is not None)

    def predictors(self, columns: Collection[str], *set_aside: str | None) -> list[Term]:
        """The terms that remain, in order. The dot is all but the response and `set_aside`."""
        left_out = {*self.response_columns, *set_aside}
        others = [Term(name) for name in columns if name not in left_out]
        chosen: dict[Term, None] = {}
        for sign, term in self.terms:
            for each in others if term is None else [term]:
                if sign == "+":
                    chosen[each] = None
                else:
                    chosen.pop(each, None)
        for name in self.response_columns:
            if any(term.column == name for term in chosen):
                raise ValueError(
                    f"the response {name!r} is also a predictor; remove it from the right of the"
                    " formula"
                )
        return list(chosen)


def parse(text: str) -> Formula:
    surv = _SURV.match(text)
    if surv is None and re.match(r"\s*+Surv\s*+\(", text):
        raise _syntax_error(text, 0, "right-censored times, as in 'Surv(time, event) ~ .'")
    response, at = (Term(_unquoted(surv["time"])), surv.end()) if surv else _term(text, 0)
    if response is None or not text.startswith("~", at):
        raise _syntax_error(text, at, "one response and then '~', as in 'y ~ a + b'")
    if response.transform in CALENDAR_PARTS:
        raise ValueError(f"{response.transform}() is for predictors; make the response a column")
    at += 1
    terms: list[tuple[str, Term | None]] = []
    while at < len(text) or not terms:
        sign = _SIGN.match(text, at)
        if sign is None and terms:
            raise _syntax_error(text, at, "'+' or '-' (trees find interactions by themselves)")
        term, at = _term(text, sign.end() if sign else at)
        terms.append((sign[1] if sign else "+", term))
    if surv is None:
        return Formula(response, tuple(terms))
    mark = int(surv["number"]) if surv["number"] else surv["text"] and surv["text"][1:-1]
    return Formula(response, tuple(terms), _unquoted(surv["event"]), mark)


def _term(text: str, at: int) -> tuple[Term | None, int]:
    if _EXPOSED.match(text, at):
        raise ValueError(
            "a formula takes no offset() or cbind(); for counts over an exposure, write"
            " 'claims ~ .' and pass exposure='years'"
        )
    match = _TERM.match(text, at)
    if match is None:
        raise _syntax_error(text, at, "a column name")
    if match["name"] == ".":
        return None, match.end()
    if match["call"] not in (None, *TRANSFORMS):
        raise _syntax_error(text, at, f"a column name, or one inside {'(), '.join(TRANSFORMS)}()")
    return Term(_unquoted(match["name"] or match["argument"]), match["call"]), match.end()


def _unquoted(name: str) -> str:
    return re.sub(r"\\([`\\])", r"\1", name[1:-1]) if name.startswith("`") else name


def _syntax_error(text: str, at: int, expected: str) -> ValueError:
    found = repr(text[at : at + 30].strip()) if text[at:].strip() else "its end"
    return ValueError(
        f"the formula cannot be read at {found}: expected {expected}."
        " Put a name with spaces or symbols in `backticks`."
    )
