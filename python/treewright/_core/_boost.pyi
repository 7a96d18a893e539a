from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, Self, TypeAlias, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from treewright._core import Coded, Engine, Schema, Training

_Floats: TypeAlias = NDArray[np.float64]

@type_check_only
class Hooks(Protocol):
    @property
    def objective(self) -> Callable[[_Floats], tuple[_Floats, _Floats, float]] | None:
        """From the training rows' scores to their gradients and hessians, and the mean loss."""
    @property
    def metric(self) -> Callable[[_Floats], float] | None:
        """It is given the validation rows' values, or their probabilities end to end."""
    @property
    def offsets(self) -> tuple[_Floats, _Floats] | None:
        """The scores that the training rows and the validation rows start from."""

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
    def following(self, first: Booster) -> Booster: ...
    def shifted(self, shift: float) -> Booster: ...
    def deriving(self, schema: Schema) -> Booster: ...
    def blended(self, other: Booster) -> Booster: ...
    def gains(self) -> list[float]: ...
    def predict_first(
        self, table: Coded, threads: int, rounds: int, output: Literal["answer", "proba", "scores"]
    ) -> NDArray[np.float64]: ...

@final
class Bins:
    def __new__(cls, bytes: bytes) -> Self: ...
    def __getnewargs__(self) -> tuple[bytes]: ...

@final
class Rows:
    def __new__(cls, parts: Sequence[bytes], bins: Bins, threads: int) -> Self: ...
    def serve(self, request: bytes) -> bytes: ...

def bin_table(training: Training, max_bins: int | None, threads: int) -> Bins: ...
def fit_boost(
    training: Training,
    validation: Training | None,
    hooks: Hooks,
    bins: Bins,
    settings: dict[str, Any],
    threads: int,
    progress: Callable[[int], None] | None,
) -> Booster: ...
def cox_baseline(
    training: Training, risks: NDArray[np.float64], count_unit: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def race_boost(
    tables: tuple[Training, Training | None],
    folds: Sequence[tuple[NDArray[np.uint32], NDArray[np.uint32]]],
    hooks: Sequence[Sequence[Hooks]],
    bins: Bins,
    candidates: list[dict[str, Any]],
    schedule: Callable[[list[list[list[_Floats]]]], list[int]],
    threads: int,
) -> None:
    """Fits each candidate on each fold, for as many more rounds as `schedule` grants it.

    That is given, by candidate and fold, the held-out loss of each new round and the held-out
    rows' scores. A fold names the rows to learn from, and those to judge on, which are of the
    second table if there is one.
    """

def sketch_columns(part: Training) -> bytes: ...
def merge_sketches(first: bytes, others: Sequence[bytes]) -> bytes: ...
def choose_bins(summary: bytes, max_bins: int | None) -> Bins: ...
def bin_part(part: Training, first_row: int, bins: Bins) -> bytes: ...
def fit_remote(
    training: Callable[[bytes], list[bytes]],
    validation: Callable[[bytes], list[bytes]] | None,
    bins: Bins,
    schema: Schema,
    settings: dict[str, Any],
    progress: Callable[[int], None] | None,
) -> Booster: ...
