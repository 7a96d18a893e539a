"""The recipes for derived columns that `boost` takes as `derive`, and gives back in `settings`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from treewright import _checks
from treewright._data.derived import OPERAND_RANGE, can_enter
from treewright._data.formula import CALENDAR_PARTS
from treewright._data.schema import Schema

OPERATORS = {"sum": "+", "difference": "-", "product": "*", "ratio": "/"}
# The kind of formula that each recipe makes.
KINDS = {
    **dict.fromkeys(OPERATORS, "arithmetic"),
    "linear": "linear",
    **dict.fromkeys(("mean", "count"), "lookup"),
    **dict.fromkeys(CALENDAR_PARTS, "calendar"),
}
# The fewest and the most inputs of each kind, and what they must be.
_INPUTS = {
    "arithmetic": (2, 2, "two plain numbers"),
    "linear": (1, 1000, "plain numbers, each with its weight"),
    "lookup": (1, 3, "one, two or three factors"),
    "calendar": (1, 1, "one column of dates or times"),
}
# The most combinations of levels that a lookup can tell apart.
MAX_COMBINATIONS = 2**53 - 1


class Recipe(NamedTuple):
    # One of `KINDS`.
    name: str
    # Positions among the predictors.
    inputs: tuple[int, ...]
    weights: tuple[float, ...] = ()
    # For a mean of classes, the position of the class whose share it is.
    of_class: int | None = None

    @property
    def kind(self) -> str:
        return KINDS[self.name]

    def written(self, schema: Schema) -> dict[str, Any]:
        """As `derive` has it."""
        names = [schema.names[at] for at in self.inputs]
        written: dict[str, Any] = {
            self.name: dict(zip(names, self.weights, strict=True)) if self.weights else names
        }
        if self.of_class is not None:
            written["class"] = schema.response.levels[self.of_class]
        return written


def check_derive(name: str, value: object) -> object:
    if value is None or isinstance(value, list | tuple):
        return value
    return _checks.flag(name, value)


def read_recipes(schema: Schema, derive: Any) -> list[Recipe]:
    """Those that `derive` lists, if it is a list."""
    if not isinstance(derive, Sequence):
        return []
    positions = {name: position for position, name in enumerate(schema.names)}
    return list(dict.fromkeys(_read(schema, positions, each) for each in derive))


def _read(schema: Schema, positions: dict[str, int], written: Any) -> Recipe:
    names = [name for name in written if name != "class"] if isinstance(written, Mapping) else []
    if len(names) != 1:
        raise TypeError(
            f"derive must list recipes such as {{'ratio': ['a', 'b']}}, not {written!r}"
        )
    name = _checks.choice("a recipe in derive", names[0], KINDS)
    given, (least, most, wanted) = written[name], _INPUTS[KINDS[name]]
    given = [given] if isinstance(given, str) else given
    fault = f"derive: {name!r} takes {wanted}, not {given!r}"
    if not isinstance(given, Mapping if name == "linear" else list | tuple):
        raise TypeError(fault)
    for each in map(str, given):
        if each not in positions:
            raise ValueError(f"derive: {each!r} is no predictor{_checks.nearest(each, positions)}")
    inputs = tuple(positions[str(each)] for each in given)
    can_all_enter = all(can_enter(KINDS[name], schema.predictors[at]) for at in inputs)
    if not (can_all_enter and least <= len(inputs) <= most):
        raise ValueError(fault)
    if n_combinations(schema, inputs) > MAX_COMBINATIONS:
        raise ValueError(f"derive: the levels of {given!r} have too many combinations")
    weights = tuple(map(_weight, given.values())) if isinstance(given, Mapping) else ()
    return Recipe(name, inputs, weights, _class_of(schema, name, written))


def n_combinations(schema: Schema, inputs: Sequence[int]) -> int:
    count = 1
    for at in inputs:
        count *= schema.levels[at] or 1
    return count


def _weight(given: object) -> float:
    weight = _checks.real("a weight in derive", given)
    if not OPERAND_RANGE[0] <= abs(weight) <= OPERAND_RANGE[1]:
        raise ValueError(f"derive: a weight's size must be from 1e-150 to 1e150, not {weight:g}")
    return weight


def _class_of(schema: Schema, name: str, written: Mapping[str, Any]) -> int | None:
    if name != "mean" or not schema.n_classes:
        if "class" in written:
            raise ValueError("derive: 'class' is for the mean of a response with classes")
        return None
    label = written.get("class", schema.response.levels[-1])
    if label not in schema.response.levels:
        raise ValueError(f"derive: the response has no class {label!r}")
    return schema.response.positions[label]
