"""The condition under which a row takes a branch, in words that send it where `predict` does."""

import datetime as dt
import math
from typing import Literal, NamedTuple

import numpy as np

from treewright import _core
from treewright._data.values import MICROSECONDS_PER_DAY, Level
from treewright._data.variable import Variable
from treewright._fitted.outline import Place
from treewright._fitted.tree import FittedTree

Operator = Literal["<", "<=", ">", ">=", "in", "is present", "is missing"]


class Condition(NamedTuple):
    variable: Variable
    operator: Operator
    threshold: str = ""
    levels: tuple[Level, ...] = ()
    # Whether a training value may equal the printed threshold, so that `>=` cannot read `>`.
    touches: bool = False
    or_missing: bool = False

    def __str__(self) -> str:
        if self.or_missing:
            return f"{self._replace(or_missing=False)} or missing"
        name = self.variable.name
        if self.operator != "in":
            return f"{name} {self.operator} {self.threshold}".rstrip()
        if len(self.levels) == 1:
            return f"{name} = {quoted(self.levels[0])}"
        return f"{name} in {{{', '.join(map(quoted, self.levels))}}}"


def branch_condition(tree: FittedTree, place: Place) -> Condition:
    """What leads to a node other than the root."""
    split = place.parent and place.parent.node.split
    assert split
    variable, style = tree.schema.features[split.test.column], tree.style
    found = condition(variable, split.test, place.branch, style.digits)
    takes_missing = style.routes_missing and split.missing == ("right" if place.branch else "left")
    return found._replace(or_missing=takes_missing and found.operator != "is missing")


def condition(variable: Variable, test: _core.Test, branch: int, digits: int = 6) -> Condition:
    if test.kind == "present":
        return Condition(variable, "is missing" if branch else "is present")
    if test.kind == "each_level":
        return Condition(variable, "in", levels=(variable.levels[branch],))
    if test.kind == "levels":
        levels = tuple(variable.levels[code] for code in test.sides[branch])
        return (
            Condition(variable, "in", levels=levels)
            if levels
            else Condition(variable, "is missing")
        )
    is_high = bool(branch) != test.flipped
    is_inclusive = test.kind == "at_most"
    if variable.kind == "ordered":
        edge = min(max(test.threshold, -1), len(variable.levels))
        n_low = max(0, math.floor(edge) + 1 if is_inclusive else math.ceil(edge))
        levels = variable.levels[n_low:] if is_high else variable.levels[:n_low]
        return Condition(variable, "in", levels=levels)
    operators: tuple[Operator, Operator] = ("<=", ">") if is_inclusive else ("<", ">=")
    if variable.kind != "number" and abs(test.threshold) < 2**62:
        text = _time(variable, test.threshold, round_up=not is_inclusive)
        return Condition(variable, operators[is_high], text, touches=True)
    text = _decimal(test.threshold, test.digits and max(test.digits, digits))
    return Condition(variable, operators[is_high], text, touches=not test.digits)


def quoted(level: Level) -> str:
    """A level as it is, in quotes only where it could be misread in a list."""
    text = str(level)
    return f'"{text}"' if "," in text or text != text.strip() or not text else text


def _decimal(value: float, digits: int) -> str:
    """Rounded to significant digits, or in full if `digits` is zero."""
    rounded = float(f"{value:.{digits - 1}e}") if digits else value
    return repr(rounded if math.isfinite(rounded) else value).removesuffix(".0")


def _time(variable: Variable, microseconds: float, round_up: bool) -> str:
    """Rounded in the direction that moves no value of the column's resolution across it."""
    to_whole = math.ceil if round_up else math.floor
    if variable.kind == "date":
        return str(np.datetime64(to_whole(microseconds / MICROSECONDS_PER_DAY), "D"))
    whole = math.floor(microseconds)
    seconds, fraction = divmod(whole * 1000 + to_whole((microseconds - whole) * 1000), 10**9)
    decimals = f".{fraction:09d}".rstrip("0") if fraction else ""
    if variable.kind in ("duration", "time"):
        if microseconds < 0:
            return "-" + _time(variable, -microseconds, not round_up)
        return f"{dt.timedelta(seconds=seconds)}{decimals}"
    moment = str(np.datetime64(seconds, "s")).replace("T", " ")
    return f"{moment}{decimals}{' UTC' * (variable.kind == 'utc')}"
