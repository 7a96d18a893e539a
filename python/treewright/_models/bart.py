"""A fitted BART model: draws from the posterior of a sum of trees."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from treewright import _checks, _convergence, _core
from treewright._data.training import Task
from treewright._data.values import Floats
from treewright._models.base import Link, Model
from treewright._text.numbers import number
from treewright._text.report import Block, Fact, Report

MOVES = ("grow", "prune", "change", "nudge")
# Gelman and Rubin's bound.
HIGHEST_AGREEING_R_HAT = 1.1


@dataclass(frozen=True, repr=False)
class BartSummary(Report):
    task: Task
    response: str
    n_rows: int
    n_dropped: int
    n_trees: int
    n_chains: int
    n_draws: int
    mean_leaves: float
    # The posterior mean and the central 95% interval; `None` for classes.
    sigma: float | None
    sigma_interval: tuple[float, float] | None
    # The accepted share of each kind of proposal that was made.
    acceptance: dict[str, float]
    # Both are of `Bart.trace`, and NaN if that is too short or never varies.
    r_hat: float
    effective_size: float

    @property
    def chains_disagree(self) -> bool:
        return self.r_hat > HIGHEST_AGREEING_R_HAT

    def _blocks(self) -> list[Block]:
        model = "regression" if self.task == "regression" else "probit classification"
        dropped = f" ({self.n_dropped} without a response left out)" * bool(self.n_dropped)
        chains = f"{self.n_chains} chain{'s' * (self.n_chains > 1)}"
        blocks: list[Block] = [
            f"BART {model} of {self.response}",
            Fact("Rows", f"{self.n_rows}{dropped}"),
            Fact("Trees", f"{self.n_trees}, with {self.mean_leaves:.2f} leaves on average"),
            Fact("Draws", f"{self.n_draws} from {'each of ' * (self.n_chains > 1)}{chains}"),
        ]
        if self.sigma is not None and self.sigma_interval is not None:
            low, high = map(number, self.sigma_interval)
            blocks.append(Fact("Sigma", f"{number(self.sigma)} (95% interval {low} to {high})"))
        rates = ", ".join(f"{move} {share:.0%}" for move, share in self.acceptance.items())
        blocks.append(Fact("Proposals accepted", rates))
        traced = "sigma" if self.task == "regression" else "the log-likelihood"
        if math.isnan(self.r_hat):
            return [*blocks, f"Too few distinct draws of {traced} to judge convergence."]
        blocks.append(Fact(f"R-hat of {traced}", f"{self.r_hat:.2f}"))
        blocks.append(Fact("Effective sample size", f"{self.effective_size:.0f}"))
        if self.chains_disagree:
            parts = "chains" if self.n_chains > 1 else "two halves of the chain"
            blocks.append(
                f"The {parts} disagree (R-hat is above {HIGHEST_AGREEING_R_HAT}), so intervals may"
                " be too narrow; raise burn_in and thin."
            )
        return blocks


class Bart(Model[_core.bart.Posterior]):
    """`predict` and `predict_proba` give posterior means. Made by `treewright.bart`."""

    _engine_type = _core.bart.Posterior

    @property
    def sigma(self) -> Floats:
        """Chains × draws of the noise's standard deviation, which the probit model fixes at 1."""
        return self.trace if self.task == "regression" else np.ones_like(self.trace)

    @property
    def trace(self) -> Floats:
        """Chains × draws of what R-hat is computed on: sigma, or for classes the log-likelihood."""
        return self._engine.trace()

    def predict_draws(self, data: Any, *, n_jobs: int | None = None) -> Floats:
        """Draws × rows of the mean response, or of the probability of the second class.

        The chains come one after the other, as in `sigma.ravel()`.
        """
        return self._engine.predict_draws(self._schema.code(data), self._threads(n_jobs)).T

    def predict_interval(
        self,
        data: Any,
        level: float = 0.95,
        kind: Literal["prediction", "mean"] = "prediction",
        *,
        n_jobs: int | None = None,
    ) -> Floats:
        """Rows × 2: the central interval for a new observation, or for the mean response.

        For classes, the mean is the probability of the second class.
        """
        level = _checks.real("level", level, above=0, below=1)
        with_noise = _checks.choice("kind", kind, ("prediction", "mean")) == "prediction"
        if with_noise and self.task == "classification":
            raise ValueError(
                "a class has no prediction interval; pass kind='mean' for an interval around the"
                " probability of the second class"
            )
        table = self._schema.code(data)
        return self._engine.predict_interval(table, level, with_noise, self._threads(n_jobs))

    def importance(self) -> dict[str, float]:
        """Each predictor's share of all splits in all draws, largest first."""
        splits = np.array(self._engine.splits())
        return self._ranked(splits / (splits.sum() or 1))

    def summary(self) -> BartSummary:
        trace = self.trace
        low, high = np.quantile(trace, [0.025, 0.975]).tolist()
        has_sigma = self.task == "regression"
        rates = zip(MOVES, self._engine.acceptance(), strict=True)
        return BartSummary(
            task=self.task,
            response=self.response,
            n_rows=self.n_rows,
            n_dropped=self.n_dropped,
            n_trees=self._engine.n_trees,
            n_chains=trace.shape[0],
            n_draws=trace.shape[1],
            mean_leaves=1 + sum(self._engine.splits()) / self._engine.n_trees,
            sigma=float(trace.mean()) if has_sigma else None,
            sigma_interval=(low, high) if has_sigma else None,
            acceptance={move: share for move, share in rates if not math.isnan(share)},
            r_hat=_convergence.r_hat(trace),
            effective_size=_convergence.effective_size(trace),
        )

    @property
    def _link(self) -> Link:
        return "identity" if self.task == "regression" else "probit"

    def _check_settings(self) -> None:
        _checks.whole("seed", self._fit.settings["seed"])
