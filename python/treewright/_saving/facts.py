"""A record's keyword-only fields as JSON, and back. Their annotations say what a file may hold."""

import dataclasses
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

from treewright import _checks
from treewright._data.values import Floats
from treewright._fitted.record import Fitted


def write(fitted: Fitted) -> dict[str, Any]:
    """Those that are not at their defaults."""
    values = {each: getattr(fitted, each.name) for each in _facts(type(fitted))}
    return {each.name: _to_json(x) for each, x in values.items() if x is not each.default}


def read(record_type: type[Fitted], saved: dict[str, Any]) -> dict[str, Any]:
    types = {each.name: each.type for each in _facts(record_type)}
    return {name: _from_json(name, types[name], value) for name, value in saved.items()}


def _facts(record_type: type[Fitted]) -> list[dataclasses.Field[Any]]:
    return [each for each in dataclasses.fields(record_type) if each.kw_only]


def _to_json(value: Any) -> Any:
    if isinstance(value, tuple):
        return dict(zip(get_type_hints(type(value)), map(_to_json, value), strict=True))
    if isinstance(value, list):
        return list(map(_to_json, value))
    return value.tolist() if isinstance(value, np.ndarray) else value


def _from_json(name: str, wanted: Any, value: Any) -> Any:
    if type(None) in get_args(wanted):
        return None if value is None else _from_json(name, get_args(wanted)[0], value)
    if wanted is int:
        return _checks.whole(name, value)
    if wanted is float:
        return _checks.real(name, value)
    if wanted == Floats:
        return np.array(_from_json(name, list[float], value), float)
    if fields := getattr(wanted, "_fields", None):
        # A named tuple, by name or by position.
        types = get_type_hints(wanted)
        named = dict(zip(fields, value, strict=True)) if isinstance(value, list) else dict(value)
        return wanted(**{key: _from_json(key, types[key], each) for key, each in named.items()})
    if type(value) is not (get_origin(wanted) or wanted):
        raise TypeError(f"{name} may not be a {type(value).__name__}")
    if isinstance(value, list):
        return [_from_json(name, get_args(wanted)[0], each) for each in value]
    if isinstance(value, dict):
        return {key: _from_json(name, get_args(wanted)[1], each) for key, each in value.items()}
    return value
