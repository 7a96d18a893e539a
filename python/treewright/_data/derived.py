"""What a model remembers of a column that it works out from the user's own.

`rust/data/derived/` defines each kind's values, and docs/file-format.md its `formula`.
"""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treewright._data.variable import Variable

# As the engine has it: a number may enter arithmetic if it is zero, or of a size in this range.
OPERAND_RANGE = (1e-150, 1e150)
# A lookup's long lists are kept as Base64 of little-endian values, which saves and loads quickly.
_PACKED = {"keys": "<u8", "values": "<f8"}


@dataclass(frozen=True)
class Derived:
    name: str
    # Positions among the predictors.
    inputs: tuple[int, ...]
    # Each input's part of the column's importance.
    shares: tuple[float, ...]
    # A typical value of each input, if they are plain numbers.
    typical: tuple[float, ...]
    # The `kind`, and its parameters.
    formula: dict[str, Any] = field(hash=False)

    @classmethod
    def restore(
        cls, predictors: Sequence[Variable], name: Any, formula: Any, **lists: Any
    ) -> "Derived":
        """Undoes `asdict`, for a saved header that may hold anything."""
        derived = cls(name, formula=formula, **{key: tuple(each) for key, each in lists.items()})
        by_position = dict(enumerate(predictors))
        if not isinstance(name, str) or not all(
            type(at) is int and can_enter(derived.kind, by_position[at]) for at in derived.inputs
        ):
            raise ValueError(f"the derived column {name!r} is not described properly")
        return derived

    @property
    def kind(self) -> str:
        return str(self.formula["kind"])

    def unpacked(self, name: str) -> NDArray[Any]:
        """A lookup's "keys" or "values"."""
        return np.frombuffer(base64.b64decode(self.formula[name], validate=True), _PACKED[name])

    def with_levels(self, levels: Sequence[int | None]) -> "Derived":
        """For predictors that have gained levels, after those that they had."""
        if self.kind != "lookup":
            return self
        counts: list[Any] = [levels[at] for at in self.inputs]
        codes = np.unravel_index(self.unpacked("keys").astype(np.intp), self.formula["levels"])
        keys = packed(keys=np.ravel_multi_index(codes, counts))
        return replace(self, formula=self.formula | {"levels": counts} | keys)

    def for_engine(self) -> dict[str, Any]:
        lists = {name: self.unpacked(name).tolist() for name in _PACKED if name in self.formula}
        return vars(self) | {"formula": self.formula | lists}


def packed(**lists: NDArray[Any]) -> dict[str, str]:
    """A lookup's `keys` and `values`, as its formula holds them."""
    return {
        name: base64.b64encode(each.astype(_PACKED[name]).tobytes()).decode()
        for name, each in lists.items()
    }


def can_enter(kind: str, variable: Variable) -> bool:
    """A logarithm enters nothing, since another system's may round differently from ours."""
    match kind:
        case "lookup":
            return variable.kind == "factor"
        case "calendar":
            # Times with several offsets, or in a zone without a name, have no one clock.
            has_zone = variable.kind == "utc" and variable.zone is not None
            return has_zone or variable.kind in ("date", "datetime")
        case _:
            return variable.is_plain_number
