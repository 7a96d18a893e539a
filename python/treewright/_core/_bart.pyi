from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

from treewright._core import Coded, Engine, Training, Tree

@final
class Posterior(Engine):
    """Its terms are the posterior mean on the latent scale, and its `base` that of every draw."""

    @property
    def n_trees(self) -> int: ...
    def trace(self) -> NDArray[np.float64]:
        """Chains × draws of sigma, or of a probit model's log-likelihood."""

    def acceptance(self) -> list[float]:
        """The accepted share of grow, prune, change and nudge proposals; NaN if none was made."""

    def splits(self) -> list[float]:
        """The mean number of splits on each predictor in a draw."""

    def predict_draws(self, table: Coded, threads: int) -> NDArray[np.float64]:
        """Rows × draws."""

    def predict_interval(
        self, table: Coded, level: float, with_noise: bool, threads: int
    ) -> NDArray[np.float64]: ...
    def spells(self, tree: int) -> list[tuple[Tree, int, NDArray[np.float64]]]:
        """Every draw of one of the `n_trees` trees, as `(shape, first_draw, values)`.

        A shape lasts `len(values)` draws from `first_draw`, counted through the chains as in
        `predict_draws`. In draw `first_draw + i`, a row that reaches leaf `node` of the shape adds
        `values[i, node]` to `base[0]`. Inner nodes have zero.
        """

def fit_bart(
    training: Training,
    settings: dict[str, Any],
    sigma_scale: float,
    first: tuple[int, int],
    lengthen: Callable[[NDArray[np.float64]], tuple[int, int] | None],
    threads: int,
    progress: Callable[[int], None] | None,
) -> Posterior:
    """Runs for the `first` burn-in and thinning, then for each that `lengthen(trace)` gives."""
