from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Literal, Self, final

import numpy as np
from numpy.typing import NDArray

from treewright._core import Coded, Engine, Schema, Training

@final
class Booster(Engine):
    @property
    def n_rounds(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def best_round(self) -> int: ...
    @property
    def train_curve(self) -> NDArray[np.float64]: ...
    @property
    def validation_curve(self) -> NDArray[np.float64] | None: ...
    def gains(self) -> list[float]: ...
    def predict_first(
        self, table: Coded, threads: int, rounds: int, output: Literal["answer", "proba", "scores"]
    ) -> NDArray[np.float64]: ...
    def add_round(
        self,
        table: Coded,
        threads: int,
        round: int,
        sums: NDArray[np.float64],
        output: Literal["answer", "proba", "scores"],
    ) -> NDArray[np.float64]: ...
    @staticmethod
    def load(payload: NDArray[np.uint8], version: int, schema: Schema) -> Booster: ...

@final
class Bins:
    def __new__(cls, bytes: bytes) -> Self: ...
    def __getnewargs__(self) -> tuple[bytes]: ...

@final
class Rows:
    def __new__(cls, parts: Sequence[bytes], bins: Bins, threads: int) -> Self: ...
    def serve(self, request: bytes) -> bytes: ...

def fit_boost(
    training: Training,
    validation: Training | None,
    plan: SimpleNamespace,
    threads: int,
    progress: Callable[[int], None] | None,
    bins: Bins | None = None,
) -> Booster: ...
def sketch_columns(part: Training) -> bytes: ...
def merge_sketches(first: bytes, others: Sequence[bytes]) -> bytes: ...
def choose_bins(summary: bytes, max_bins: int) -> Bins: ...
def bin_part(part: Training, first_row: int, bins: Bins) -> bytes: ...
def fit_remote(
    training: Callable[[bytes], list[bytes]],
    validation: Callable[[bytes], list[bytes]] | None,
    bins: Bins,
    schema: Schema,
    plan: SimpleNamespace,
    progress: Callable[[int], None] | None,
) -> Booster: ...
