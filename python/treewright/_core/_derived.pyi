from collections.abc import Mapping, Sequence
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

from treewright._core import Coded

@final
class Derivation:
    def __new__(cls, columns: Sequence[Mapping[str, Any]], levels: list[int | None]) -> Self: ...
    def values(self, table: Coded, threads: int) -> NDArray[np.float64]:
        """Derived columns × rows."""

def calendar_part(times: NDArray[np.float64], calendar: Mapping[str, Any]) -> NDArray[np.float64]:
    """`calendar` has the `part`, and the zone's `transitions` and `offsets` in microseconds."""

def find_directions(
    inputs: NDArray[np.float32], targets: NDArray[np.float32], settings: Mapping[str, Any]
) -> tuple[list[list[float]], list[list[float]], float]:
    """The ridge's direction for each target, the network's directions, and the network's error."""
