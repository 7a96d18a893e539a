"""What an XGBoost model's columns are. Only from version 3.1 does it keep a factor's labels."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from treewright._data.values import Level, Numbers, Values
from treewright._data.variable import Variable
from treewright._import.assembly import Example, column_names, column_of_codes, not_in_order
from treewright._import.refusal import Refusal

# Before this version, XGBoost counts the characters of pandas' labels and then cuts their bytes.
_COUNTS_BYTES_FROM = [3, 4]
# The bits of each unsigned `type` of label. UBJSON holds them as signed.
_UNSIGNED_BITS = {10: 8, 12: 16, 14: 32, 16: 64}
# XGBoost takes no code beyond those that single precision holds.
_MAX_CODE = 2**24


def read_columns(
    learner: Any, forest: Any, version: list[int], missing: float, example: Example | None
) -> list[Variable]:
    n_columns = int(learner["learner_model_param"]["num_feature"])
    if n_columns > max(int(tree["tree_param"]["num_feature"]) for tree in forest["trees"]):
        raise ValueError(f"its trees do not have its {n_columns} columns")
    names = column_names(learner.get("feature_names"), n_columns, example)
    # For each factor, the largest code in any split's set.
    tops = {x: 0 for x, kind in enumerate(learner.get("feature_types", [])) if kind == "c"}
    for tree in forest["trees"]:
        for node, codes in category_sets(tree).items():
            column = tree["split_indices"][node]
            tops[column] = max(tops.get(column, 0), *codes, 0)
    if max(tops.values(), default=0) >= _MAX_CODE:
        raise ValueError("a category's code is too large")
    stored = forest.get("cats", {}).get("enc") or [{"values": []}] * n_columns

    def variable(column: int) -> Variable:
        name = names[column]
        if column not in tops:
            return Variable(name, None, "number")
        if levels := _stored_labels(stored[column], version):
            return Variable(name, None, "factor", tuple(levels))
        if example is None:
            raise Refusal(
                f"the XGBoost model does not keep the categories of {name!r} whole; pass data=, the"
                " table that it was trained on"
            )
        return _factor_like(name, example.columns[column], stored[column], tops[column], missing)

    return list(map(variable, range(n_columns)))


def category_sets(tree: Any) -> dict[int, list[int]]:
    """By node, the codes that go right."""
    parts = (tree.get(f"categories_{name}", []) for name in ("nodes", "segments", "sizes"))
    return {
        node: tree["categories"][start : start + size]
        for node, start, size in zip(*parts, strict=True)
    }


def _stored_labels(stored: Any, version: list[int]) -> list[Level]:
    """Empty if they are absent, or may be garbled."""
    if "offsets" not in stored:
        bits = _UNSIGNED_BITS.get(stored.get("type"))
        return [value % 2**bits for value in stored["values"]] if bits else stored["values"]
    text = _text_bytes(stored)
    if version < _COUNTS_BYTES_FROM and not text.isascii():
        return []
    try:
        return [text[start:end].decode() for start, end in pairwise(stored["offsets"])]
    except UnicodeDecodeError:
        # A newer version has saved an older one's model.
        return []


def _factor_like(name: str, values: Values, stored: Any, top: int, missing: float) -> Variable:
    """A factor whose categories only the user's table can tell."""
    is_text = bool(stored.get("offsets"))
    if isinstance(values, Numbers) and not is_text:
        return column_of_codes(name, [*range(top + 1), *_whole(missing)])
    labels = values.as_labels()
    if not labels.declared and not isinstance(values, Numbers):
        raise not_in_order(name)
    if len(labels.levels) <= top or (is_text and not _is_stored_as(labels.levels, stored)):
        raise Refusal(
            f"in data, {name!r} does not have the categories that it was trained on, in their order"
        )
    return Variable(name, None, "factor", tuple(labels.levels))


def _whole(number: float) -> list[int]:
    return [int(number)] if number.is_integer() and abs(number) < 2**53 else []


def _is_stored_as(levels: Sequence[Level], stored: Any) -> bool:
    texts = list(map(str, levels))
    lengths = [map(len, texts), (len(text.encode()) for text in texts)]
    is_cut_alike = stored["offsets"] in ([0, *accumulate(each)] for each in lengths)
    return is_cut_alike and "".join(texts).encode().startswith(_text_bytes(stored))


def _text_bytes(stored: Any) -> bytes:
    return bytes(byte % 256 for byte in stored["values"])
