"""`interactions`: the lists of predictors within which each path through a tree must stay."""

from collections.abc import Collection, Mapping
from typing import Any

from treewright._checks import nearest
from treewright._data.schema import Schema


def named_lists(schema: Schema, interactions: Any) -> list[list[str]] | None:
    """The lists as a model keeps them: each in the order of the predictors, and none empty."""
    return [[schema.names[at] for at in each] for each in _positions(schema, interactions)] or None


def predictor_lists(schema: Schema, interactions: Any) -> list[list[int]]:
    """The positions in each list, and in one more of the predictors that are in none."""
    lists = _positions(schema, interactions)
    others = sorted(set(range(len(schema.names))).difference(*lists))
    return lists + [others] * bool(others)


def feature_lists(schema: Schema, interactions: Any) -> list[list[int]]:
    """For the engine. A derived column joins each list that holds all its inputs."""
    derived = list(enumerate(schema.derived, len(schema.names)))
    lists = predictor_lists(schema, interactions)
    if len(lists) == 1:
        return []
    return [own + [at for at, each in derived if set(each.inputs) <= set(own)] for own in lists]


def _positions(schema: Schema, interactions: Any) -> list[list[int]]:
    if interactions is None:
        return []
    if not (_is_list(interactions) and all(map(_is_list, interactions))):
        raise TypeError(
            "interactions must be lists of predictors, such as [['a', 'b'], ['c']], not"
            f" {interactions!r}"
        )
    positions = {name: at for at, name in enumerate(schema.names)}
    for name in (str(key) for each in interactions for key in each):
        if name not in positions:
            raise ValueError(f"interactions: {name!r} is no predictor{nearest(name, positions)}")
    return [sorted({positions[str(key)] for key in each}) for each in interactions if len(each)]


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | bytes | Mapping)
