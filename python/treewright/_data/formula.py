"""R-style model formulas. They are parsed, never evaluated."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

TRANSFORMS = ("log", "sqrt", "factor")

_NAME = r"`(?:[^`\\]|\\.)*+`|[\w.]++"
_TERM = re.compile(
    rf"\s*+(?:(?P<call>\w++)\s*+\(\s*+(?P<argument>{_NAME})\s*+\)|(?P<name>{_NAME}))\s*+", re.DOTALL
)
_SIGN = re.compile(r"\s*+([+-])")


class Term(NamedTuple):
    column: str
    transform: str | None = None


class Formula(NamedTuple):
    response: Term
    # Each term with its sign; `None` is the dot.
    terms: tuple[tuple[str, Term | None], ...]

    def named_columns(self) -> Iterator[str]:
        yield self.response.column
        yield from (term.column for _, term in self.terms if term is not None)

    def predictors(self, columns: Collection[str], weights: str | None) -> list[Term]:
        """The terms that remain, in order. The dot is every column but the response and weights."""
        others = [Term(name) for name in columns if name not in (self.response.column, weights)]
        chosen: dict[Term, None] = {}
        for sign, term in self.terms:
            for each in others if term is None else [term]:
                if sign == "+":
                    chosen[each] = None
                else:
                    chosen.pop(each, None)
        if any(term.column == self.response.column for term in chosen):
            raise ValueError(
                f"the response {self.response.column!r} is also a predictor; remove it from the"
                " right of the formula"
            )
        return list(chosen)


def parse(text: str) -> Formula:
    response, at = _term(text, 0)
    if response is None or not text.startswith("~", at):
        raise _syntax_error(text, at, "one response and then '~', as in 'y ~ a + b'")
    at += 1
    terms: list[tuple[str, Term | None]] = []
    while at < len(text) or not terms:
        sign = _SIGN.match(text, at)
        if sign is None and terms:
            raise _syntax_error(text, at, "'+' or '-' (trees find interactions by themselves)")
        term, at = _term(text, sign.end() if sign else at)
        terms.append((sign[1] if sign else "+", term))
    return Formula(response, tuple(terms))


def _term(text: str, at: int) -> tuple[Term | None, int]:
    match = _TERM.match(text, at)
    if match is None:
        raise _syntax_error(text, at, "a column name")
    if match["name"] == ".":
        return None, match.end()
    if match["call"] not in (None, *TRANSFORMS):
        raise _syntax_error(text, at, "a column name, or log, sqrt or factor of one")
    name = match["name"] or match["argument"]
    if name.startswith("`"):
        name = re.sub(r"\\([`\\])", r"\1", name[1:-1])
    return Term(name, match["call"]), match.end()


def _syntax_error(text: str, at: int, expected: str) -> ValueError:
    found = repr(text[at : at + 30].strip()) if text[at:].strip() else "its end"
    return ValueError(
        f"the formula cannot be read at {found}: expected {expected}."
        " Put a name with spaces or symbols in `backticks`."
    )
