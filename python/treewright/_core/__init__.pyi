from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, Protocol, Self, final, type_check_only

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from ._bart import Posterior, fit_bart
from ._boost import (
    Bins,
    Booster,
    Rows,
    bin_part,
    bin_table,
    choose_bins,
    cox_baseline,
    fit_boost,
    fit_remote,
    merge_sketches,
    race_boost,
    sketch_columns,
)
from ._derived import Derivation, calendar_part, find_directions
from ._forest import Forest

__all__ = [
    "Bins",
    "Booster",
    "Derivation",
    "Engine",
    "Forest",
    "Learner",
    "Node",
    "Posterior",
    "PrunePath",
    "RowReader",
    "Rows",
    "Split",
    "Test",
    "Tree",
    "all_cores",
    "apply_members",
    "assemble_booster",
    "available_memory",
    "bin_part",
    "bin_table",
    "calendar_part",
    "choose_bins",
    "concordance",
    "count_missing",
    "cox_baseline",
    "explain",
    "find_directions",
    "fit_bart",
    "fit_boost",
    "fit_c45",
    "fit_id3",
    "fit_remote",
    "gain_by_chance",
    "instruction_set",
    "merge_sketches",
    "quinlan_competitors",
    "r_permutation",
    "race_boost",
    "row_keys",
    "sketch_columns",
    "usable_cores",
]

@type_check_only
class Coded(Protocol):
    @property
    def columns(self) -> Sequence[NDArray[Any]]: ...
    @property
    def levels(self) -> list[int | None]: ...
    @property
    def n_rows(self) -> int: ...

@type_check_only
class Schema(Protocol):
    @property
    def derivation(self) -> Derivation | None: ...
    @property
    def levels(self) -> list[int | None]: ...
    @property
    def n_classes(self) -> int: ...

@type_check_only
class Training(Protocol):
    @property
    def table(self) -> Coded: ...
    @property
    def response(self) -> NDArray[Any]: ...
    @property
    def n_classes(self) -> int: ...
    @property
    def weights(self) -> NDArray[np.float64] | None: ...
    @property
    def exposure(self) -> NDArray[np.float64] | None: ...

@type_check_only
class Cost(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def loss(self) -> list[list[float]] | None: ...

@final
class RowReader:
    def __new__(
        cls,
        fields: Sequence[tuple[str, bool, dict[Any, int] | None, Callable[[Any], float]]],
        as_list: Callable[[Any], list[Any]],
    ) -> Self: ...
    def read(self, row: Any) -> list[float]: ...

@final
class Test:
    @property
    def column(self) -> int: ...
    @property
    def kind(self) -> Literal["below", "at_most", "present", "levels", "each_level"]: ...
    @property
    def threshold(self) -> float: ...
    @property
    def digits(self) -> int: ...
    @property
    def flipped(self) -> bool: ...
    @property
    def sides(self) -> list[list[int]]: ...

@final
class Split:
    @property
    def test(self) -> Test: ...
    @property
    def surrogates(self) -> list[tuple[Test, float, float]]: ...
    @property
    def missing(self) -> Literal["left", "right", "stop", "spread"]: ...
    @property
    def gain(self) -> float: ...

@final
class Node:
    @property
    def rows(self) -> int: ...
    @property
    def weight(self) -> float: ...
    @property
    def value(self) -> float: ...
    @property
    def deviance(self) -> float: ...
    @property
    def class_weights(self) -> list[tuple[int, float]]: ...
    @property
    def counts(self) -> tuple[float, float] | None: ...
    @property
    def children(self) -> list[int]: ...
    @property
    def split(self) -> Split | None: ...

@disjoint_base
class Engine:
    """The Rust half of a model. A prediction is a number, or the index of a class.

    Before any link function, the outputs are `base` plus the sum of the terms.
    """

    def predict(self, table: Coded, threads: int) -> NDArray[np.float64]: ...
    def predict_proba(self, table: Coded, threads: int) -> NDArray[np.float64]: ...
    def predict_proba_one(self, reader: RowReader, row: Any) -> NDArray[np.float64]: ...
    def predict_one(self, reader: RowReader, row: Any) -> float: ...
    @property
    def stage_shape(self) -> tuple[int, int]:
        """A forest's trees or a booster's rounds, and the sums that a row keeps between them."""

    def add_stage(
        self,
        table: Coded,
        stage: int,
        sums: NDArray[np.float64],
        output: Literal["answer", "proba"],
        threads: int,
    ) -> NDArray[np.float64]:
        """Adds a stage to `sums`, and gives the output of the stages up to it."""

    @property
    def link(self) -> Literal["identity", "log", "logit", "softmax", "probit"]: ...
    @property
    def base(self) -> list[float]: ...
    @property
    def n_terms(self) -> int: ...
    def term(self, index: int) -> tuple[Tree, float, int | None]:
        """A tree, its scale, and the output it adds to; `None` if it adds class shares to all."""

    def save(self, write: Callable[[bytes], object]) -> None:
        """Hands the payload to `write`, piece by piece."""

    @classmethod
    def load(cls, payload: NDArray[np.uint8], version: int, schema: Schema) -> Self: ...

@final
class Tree(Engine):
    @property
    def n_nodes(self) -> int: ...
    @property
    def n_leaves(self) -> int: ...
    @property
    def depth(self) -> int: ...
    @property
    def is_binary(self) -> bool: ...
    def cut(self, nodes: set[int]) -> Tree: ...
    def negated(self) -> Tree: ...
    def node(self, index: int) -> Node: ...
    def gains(self) -> list[float]: ...
    def apply(self, table: Coded, threads: int) -> NDArray[np.uint32]: ...
    def path(self, reader: RowReader, row: Any) -> list[int]: ...

@final
class Learner:
    @staticmethod
    def tree(settings: dict[str, Any]) -> Learner: ...
    @staticmethod
    def cart(settings: dict[str, Any]) -> Learner: ...
    def grow(self, training: Training, threads: int) -> tuple[Tree, NDArray[np.uint32]]: ...
    def competitors(
        self, training: Training, tree: Tree, node: int, threads: int
    ) -> list[Split]: ...
    def cross_validate(
        self,
        training: Training,
        cost: Cost,
        folds: NDArray[np.uint32],
        cps: Sequence[float],
        threads: int,
    ) -> list[tuple[float, float]]: ...

@final
class PrunePath:
    def __new__(cls, tree: Tree, cost: Cost) -> Self: ...
    def subtrees(self) -> NDArray[np.float64]: ...
    def best_at(self, alpha: float) -> int: ...
    def subtree(self, index: int) -> Tree: ...

def assemble_booster(
    link: str, base: Sequence[float], trees: Iterable[Sequence[tuple[Any, ...]]], schema: Schema
) -> NDArray[np.uint8]: ...
def apply_members(model: Engine, table: Coded, threads: int) -> NDArray[np.int64]: ...
def r_permutation(rows: int, seed: int) -> NDArray[np.uint32]: ...
def row_keys(table: Coded, threads: int) -> NDArray[np.uint64]: ...
def count_missing(table: Coded, threads: int) -> NDArray[np.uint32]: ...
def concordance(
    times: NDArray[np.float64],
    events: NDArray[np.bool_],
    risks: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
) -> float: ...
def gain_by_chance(
    levels: Sequence[int], rows: Sequence[int], skewness: float, axes: int, margin: float
) -> float: ...
def available_memory() -> int: ...
def all_cores() -> int: ...
def usable_cores() -> int: ...
def instruction_set() -> str: ...
def seconds_spun() -> float: ...
def fit_c45(
    training: Training,
    case_weight: float,
    min_leaf_rows: int,
    confidence: tuple[float, float] | None,
    threads: int,
) -> Tree: ...
def quinlan_competitors(
    training: Training,
    case_weight: float,
    min_leaf_rows: int,
    tree: Tree,
    branches: Sequence[int],
    threads: int,
) -> list[Split]: ...
def fit_id3(training: Training, max_depth: int, threads: int) -> Tree: ...
def explain(
    model: Engine, table: Coded, first_output: int, values: NDArray[np.float64], threads: int
) -> list[float]:
    """Fills rows × predictors × outputs, from `first_output` on, and returns each output's base."""
