from collections.abc import Callable
from typing import Any, final

from treewright._core import Engine, Tree
from treewright._data.schema import Coded, Schema
from treewright._data.training import Training
from treewright._data.values import Floats

__all__ = ["Posterior", "fit"]

@final
class Posterior(Engine):
    """Its terms are the posterior mean on the latent scale, and its `base` that of every draw."""

    @property
    def n_trees(self) -> int: ...
    def trace(self) -> Floats:
        """Chains × draws of sigma, or of a probit model's log-likelihood."""

    def acceptance(self) -> list[float]:
        """The accepted share of grow, prune, change and nudge proposals; NaN if none was made."""

    def splits(self) -> list[float]:
        """The mean number of splits on each predictor in a draw."""

    def predict_draws(self, table: Coded, threads: int) -> Floats:
        """Rows × draws."""

    def predict_interval(
        self, table: Coded, level: float, with_noise: bool, threads: int
    ) -> Floats: ...
    def spells(self, tree: int) -> list[tuple[Tree, int, Floats]]:
        """Every draw of one of the `n_trees` trees, as `(shape, first_draw, values)`.

        A shape lasts `len(values)` draws from `first_draw`, counted through the chains as in
        `predict_draws`. In draw `first_draw + i`, a row that reaches leaf `node` of the shape adds
        `values[i, node]` to `base[0]`. Inner nodes have zero.
        """

    @staticmethod
    def from_bytes(bytes: bytes, schema: Schema) -> Posterior: ...

def fit(
    training: Training,
    settings: dict[str, Any],
    sigma_scale: float,
    threads: int,
    progress: Callable[[int], None] | None,
) -> Posterior: ...
