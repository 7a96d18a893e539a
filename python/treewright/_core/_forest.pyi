from collections.abc import Callable, Sequence
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from treewright._core import Coded, Engine, Training

@final
class Forest(Engine):
    @staticmethod
    def choose_leaf_size(
        training: Training, rows: NDArray[np.uint32], settings: dict[str, Any], threads: int
    ) -> int: ...
    @staticmethod
    def grow(
        training: Training,
        settings: dict[str, Any],
        threads: int,
        progress: Callable[[int], None] | None,
    ) -> Forest: ...
    @staticmethod
    def grow_part(
        training: Training, settings: dict[str, Any], start: int, stop: int, threads: int
    ) -> bytes: ...
    @staticmethod
    def join_parts(
        training: Training, settings: dict[str, Any], parts: Sequence[bytes], threads: int
    ) -> Forest: ...
    def pooled_with(self, others: Sequence[Forest], threads: int) -> Forest: ...
    @property
    def oob_prediction(self) -> NDArray[np.float64]: ...
    @property
    def oob_curve(self) -> NDArray[np.float64]: ...
    @property
    def oob_confusion(self) -> list[tuple[int, int, float]]: ...
    def gains(self) -> list[float]: ...
    def permutation_importance(self) -> list[float]: ...
    def save(self, write: Callable[[bytes], object]) -> None: ...
    def predict_quantiles(
        self, table: Coded, levels: Sequence[float], threads: int
    ) -> NDArray[np.float64]: ...
    def predict_survival(
        self, table: Coded, times: Sequence[float], threads: int
    ) -> NDArray[np.float64]: ...
