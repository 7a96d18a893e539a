"""The summary of a boosted model."""

from dataclasses import dataclass

from treewright._fitted.boost import FittedBoosting
from treewright._fitted.settings.losses import LOSSES
from treewright._text.numbers import number
from treewright._text.report import Block, Fact, Report

_PREDICTORS_SHOWN = 5


@dataclass(frozen=True, repr=False)
class BoostingSummary(Report):
    response: str
    loss: str
    # `None` unless the loss is "quantile".
    quantile: float | None
    n_trees: int
    trees_per_round: int
    mean_leaves: float
    learning_rate: float
    n_rows: int
    n_dropped: int
    train_loss: float
    validation_loss: float | None
    best_n_trees: int
    # The rounds that were grown, of which early stopping kept `n_trees`.
    n_grown: int
    importance: dict[str, float]

    def _blocks(self) -> list[Block]:
        measure = LOSSES[self.loss].measure
        loss = f"{self.loss} loss" + (f" at {self.quantile:g}" if self.quantile else "")
        trees = str(self.n_trees)
        if self.trees_per_round > 1:
            trees += f" for each of {self.trees_per_round} classes"
        if self.n_grown > self.n_trees:
            trees += f" (the best of {self.n_grown} grown)"
        dropped = f" ({self.n_dropped} dropped for a missing response)" * bool(self.n_dropped)
        blocks: list[Block] = [
            f"Gradient boosting of {self.response}, with {loss}",
            Fact("Rows", f"{self.n_rows}{dropped}"),
            Fact("Number of trees", trees),
            Fact("Mean leaves per tree", number(self.mean_leaves, 3)),
            Fact("Learning rate", f"{self.learning_rate:g}"),
            Fact(f"Training {measure}", number(self.train_loss)),
        ]
        if self.validation_loss is not None:
            best = f" (lowest at {self.best_n_trees} trees)" * (self.best_n_trees < self.n_trees)
            blocks.append(Fact(f"Validation {measure}", number(self.validation_loss) + best))
        if total := sum(self.importance.values()):
            used = [f"{name} {gain / total:.0%}" for name, gain in self.importance.items() if gain]
            more = ", ..." * (len(used) > _PREDICTORS_SHOWN)
            blocks.append(Fact("Share of gain", ", ".join(used[:_PREDICTORS_SHOWN]) + more))
        return blocks


def summarise(model: FittedBoosting) -> BoostingSummary:
    engine = model.engine
    last = engine.n_rounds - 1
    curve = engine.validation_curve
    return BoostingSummary(
        response=model.response,
        loss=str(model.settings.loss),
        quantile=model.settings.quantile if model.settings.loss == "quantile" else None,
        n_trees=engine.n_rounds,
        trees_per_round=engine.n_outputs,
        mean_leaves=engine.n_leaves / (engine.n_rounds * engine.n_outputs),
        learning_rate=model.settings.learning_rate,
        n_rows=model.n_rows,
        n_dropped=model.n_dropped,
        train_loss=float(engine.train_curve[last]),
        validation_loss=None if curve is None else float(curve[last]),
        best_n_trees=engine.best_round,
        n_grown=len(engine.train_curve),
        importance=model.importance(),
    )
