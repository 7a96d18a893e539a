"""What a LightGBM model's columns are.

Its header describes only the last table that it was trained on, and it keeps the labels of pandas'
categories in order, but not which columns had them.
"""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from treewright._data.values import Labels, Level, Values
from treewright._data.variable import Variable
from treewright._import.assembly import Example, column_names, column_of_codes, not_in_order
from treewright._import.refusal import Refusal


class ImportedColumn(NamedTuple):
    variable: Variable
    # LightGBM's code for each level.
    codes: Sequence[Any]


def read_columns(
    header: dict[str, str],
    parameters: dict[str, str],
    footer: str,
    split_codes: Mapping[int, set[int] | None],
    example: Example | None,
) -> list[ImportedColumn]:
    """`split_codes` has the codes that each column's splits name, or `None` for a number."""
    stored, infos = header["feature_names"].split(" "), header["feature_infos"].split(" ")
    is_named = stored != [f"Column_{index}" for index in range(len(infos))]
    names = column_names(stored if is_named else None, len(infos), example)
    # A number is described by its range, a factor by its codes, and a constant as "none".
    listed = {column for column, info in enumerate(infos) if info[0] != "[" and info != "none"}
    tops = list(map(_top_code, infos))
    found = re.search(r"^pandas_categorical:(.*)$", footer, re.MULTILINE)
    # An empty list tells of a data frame without categories, and null of an array.
    lists = json.loads(found[1]) if found else None
    if example is None:
        declared = parameters.get("categorical_feature", "").split(",")
        factors = listed | {int(x) for x in declared if x.isdigit()}
        labels = _labels_without_table(lists or [], tops, factors)
    elif lists is None:
        labels = _labels_of_table(example, tops)
    else:
        labels = _labels_by_table(lists, example)

    def described(column: int) -> ImportedColumn:
        name = names[column]
        named = split_codes.get(column, set() if column in listed else None)
        if column in labels:
            levels = tuple(labels[column])
            variable = Variable(name, None, "ordered" if named is None else "factor", levels)
            return ImportedColumn(variable, range(len(levels)))
        if named is None:
            return ImportedColumn(Variable(name, None, "number"), ())
        seen = map(int, infos[column].split(":")) if column in listed else ()
        variable = column_of_codes(name, {*named, *seen} - {-1})
        return ImportedColumn(variable, variable.levels)

    return list(map(described, range(len(names))))


def _labels_without_table(
    lists: list[list[Any]], tops: list[float], factors: set[int]
) -> dict[int, Sequence[Level]]:
    """A column's values must be codes of its labels, and that often leaves one answer.

    Text labels are first tried on the factors, unless other columns' codes fill them better. If
    that is wrong, `predict` meets text where it expects numbers, and says so. Numbers as labels of
    the wrong column would go unnoticed.
    """

    def fits(column: int, labels: list[Any]) -> bool:
        return tops[column] < len(labels)

    def fills(column: int, labels: list[Any]) -> bool:
        return tops[column] == len(labels) - 1

    is_text = all(isinstance(label, str) for labels in lists for label in labels)
    ways = _placings(lists, len(tops), fits, factors) if is_text else []
    is_loose = ways and not all(map(fills, ways[0], lists))
    if not ways or (is_loose and _placings(lists, len(tops), fills, set())):
        ways = _placings(lists, len(tops), fits, set())
    if len(ways) != 1:
        raise Refusal(
            "the LightGBM model does not say which of its columns were pandas categories; pass"
            " data=, a table with the columns that it was trained on"
        )
    return dict(zip(ways[0], lists, strict=True))


def _labels_by_table(lists: list[list[Any]], example: Example) -> dict[int, Sequence[Level]]:
    """The model's labels, on the table's categories. A column of booleans may or may not be one."""
    columns = example.columns
    certain = {column for column, values in enumerate(columns) if _is_category(values)}

    def fits(column: int, labels: list[Any]) -> bool:
        is_boolean = isinstance(columns[column], Labels) and set(map(type, labels)) == {bool}
        return column in certain or is_boolean

    ways = _placings(lists, len(columns), fits, certain)
    if len(ways) > 1:
        raise Refusal(
            "some of the booleans in data were pandas categories, and nothing tells which; in data,"
            " convert the others to integers"
        )
    if not ways:
        raise Refusal(
            f"data has {len(certain)} categorical columns, but the model was trained on"
            f" {len(lists)}; give each column the type that it had in training"
        )
    return dict(zip(ways[0], lists, strict=True))


def _labels_of_table(example: Example, tops: list[float]) -> dict[int, Sequence[Level]]:
    """For a model that was trained on the codes of the table's categories."""
    labels = {}
    for column, (name, values) in enumerate(zip(example.names, example.columns, strict=True)):
        if isinstance(values, Labels) and _is_category(values):
            if not values.declared:
                raise not_in_order(name)
            if tops[column] >= len(values.levels):
                raise Refusal(f"the model was not trained on the codes of {name!r} in data")
            labels[column] = values.levels
    return labels


def _is_category(values: Values) -> bool:
    return isinstance(values, Labels) and set(map(type, values.levels)) != {bool}


def _placings(
    lists: list[list[Any]],
    n_columns: int,
    fits: Callable[[int, list[Any]], bool],
    required: set[int],
) -> list[tuple[int, ...]]:
    """Up to two ways to put the lists, in order, on columns that include the `required` ones."""
    # By the number of lists that are placed in the columns so far.
    ways: dict[int, list[tuple[int, ...]]] = {0: [()]}
    for column in range(n_columns):
        later = {} if column in required else dict(ways)
        for count, placings in ways.items():
            if count < len(lists) and fits(column, lists[count]):
                longer = [(*each, column) for each in placings]
                later[count + 1] = (later.get(count + 1, []) + longer)[:2]
        ways = later
    return ways.get(len(lists), [])


def _top_code(info: str) -> float:
    """The largest value of a column, or infinity if its values cannot be codes."""
    if info == "none":
        return -1
    values = [float(each) for each in info.strip("[]").split(":")]
    are_codes = info[0] != "[" or all(each >= 0 and each.is_integer() for each in values)
    return max(values) if are_codes else math.inf
