"""The summary of a BART model."""

import math
from dataclasses import dataclass

import numpy as np

from treewright._data.response import Task
from treewright._data.values import Level
from treewright._fitted.bart import FittedBart
from treewright._statistics import convergence
from treewright._text.numbers import number
from treewright._text.report import Block, Fact, Report, positive_class

MOVES = ("grow", "prune", "change", "nudge")
# Gelman and Rubin's bound.
MAX_AGREEING_R_HAT = 1.1


@dataclass(frozen=True, repr=False)
class BartSummary(Report):
    task: Task
    response: str
    # Of two classes, the one that the draws speak of.
    positive: Level | None
    n_rows: int
    n_dropped: int
    # The rows of `n_dropped` whose response was far from all others.
    n_wild: int
    n_trees: int
    n_chains: int
    n_draws: int
    burn_in: int
    thin: int
    mean_leaves: float
    # The posterior mean and the central 95% interval; `None` for classes.
    sigma: float | None
    sigma_interval: tuple[float, float] | None
    # The accepted fraction of each kind of proposal that was made.
    acceptance: dict[str, float]
    # R-hat and the effective sample size of `Bart.trace`; NaN if that is too short or never varies.
    r_hat: float
    effective_size: float

    @property
    def chains_disagree(self) -> bool:
        return self.r_hat > MAX_AGREEING_R_HAT

    def _blocks(self) -> list[Block]:
        model = "regression" if self.task == "regression" else "probit classification"
        n_missing = self.n_dropped - self.n_wild
        dropped = f" ({n_missing} without a response left out)" * bool(n_missing)
        chains = f"{self.n_chains} chain{'s' * (self.n_chains > 1)}"
        blocks: list[Block] = [
            f"BART {model} of {self.response}",
            Fact("Rows", f"{self.n_rows}{dropped}"),
            *positive_class(self.positive),
            Fact("Trees", f"{self.n_trees}, with {self.mean_leaves:.2f} leaves on average"),
            Fact("Draws", f"{self.n_draws} from {'each of ' * (self.n_chains > 1)}{chains}"),
            Fact("Iterations", f"{self.burn_in} of burn-in, then {self.thin} for each draw"),
        ]
        if self.n_wild:
            wild = f"{self.n_wild} left out, far from all others; drop_wild=False keeps such rows"
            blocks.insert(2, Fact("Wild responses", wild))
        if self.sigma is not None and self.sigma_interval is not None:
            low, high = map(number, self.sigma_interval)
            blocks.append(Fact("Sigma", f"{number(self.sigma)} (95% interval {low} to {high})"))
        rates = ", ".join(f"{move} {rate:.0%}" for move, rate in self.acceptance.items())
        blocks.append(Fact("Proposals accepted", rates))
        traced = "sigma" if self.task == "regression" else "the log-likelihood"
        if math.isnan(self.r_hat):
            return [*blocks, f"Too few distinct draws of {traced} to judge convergence."]
        blocks.append(Fact(f"R-hat of {traced}", f"{self.r_hat:.2f}"))
        blocks.append(Fact("Effective sample size", f"{self.effective_size:.0f}"))
        if self.chains_disagree:
            parts = "chains" if self.n_chains > 1 else "two halves of the chain"
            blocks.append(
                f"The {parts} disagree (R-hat is above {MAX_AGREEING_R_HAT}), so intervals may"
                " be too narrow; raise burn_in and thin."
            )
        return blocks


def summarise(model: FittedBart) -> BartSummary:
    trace = model.engine.trace()
    low, high = np.quantile(trace, [0.025, 0.975]).tolist()
    has_sigma = model.task == "regression"
    rates = zip(MOVES, model.engine.acceptance(), strict=True)
    burn_in, thin = model.settings.burn_in, model.settings.thin
    assert burn_in is not None
    assert thin is not None
    return BartSummary(
        task=model.task,
        response=model.response,
        positive=model.positive_label,
        n_rows=model.n_rows,
        n_dropped=model.n_dropped + model.n_wild,
        n_wild=model.n_coded + model.n_wild,
        n_trees=model.engine.n_trees,
        n_chains=trace.shape[0],
        n_draws=trace.shape[1],
        burn_in=burn_in,
        thin=thin,
        mean_leaves=model.mean_leaves,
        sigma=float(trace.mean()) if has_sigma else None,
        sigma_interval=(low, high) if has_sigma else None,
        acceptance={move: rate for move, rate in rates if not math.isnan(rate)},
        r_hat=convergence.r_hat(trace),
        effective_size=convergence.effective_size(trace),
    )
