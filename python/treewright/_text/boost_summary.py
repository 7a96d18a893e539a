"""The summary of a boosted model."""

from dataclasses import dataclass
from typing import Any

from treewright._data.positive import constrained_answer
from treewright._data.response import ResponseKind
from treewright._data.values import Level
from treewright._fitted.boost import FittedBoosting
from treewright._settings.losses import LOSSES
from treewright._text.numbers import number
from treewright._text.report import Block, Fact, Report, positive_class

_PREDICTORS_SHOWN, _UNLISTED_SHOWN = 5, 20


@dataclass(frozen=True, repr=False)
class BoostingSummary(Report):
    response: str
    # Whether it answers with a rate over an exposure.
    has_exposure: bool
    # Of two classes, the one that the scores and constraints speak of.
    positive: Level | None
    # The constraints, and in words what they hold for.
    monotone: dict[str, int]
    answer: str
    # The lists within which predictors may interact, and how many are in none.
    interactions: list[list[str]]
    unlisted: list[str]
    loss: str
    # `None` unless the loss is "quantile".
    quantile: float | None
    n_trees: int
    trees_per_round: int
    mean_leaves: float
    learning_rate: float
    n_rows: int
    n_dropped: int
    # `None` for a model that was trained elsewhere.
    train_loss: float | None
    # On the validation rows, or on those that a self-tuned fit held out.
    validation_loss: float | None
    validation_measure: str
    best_n_trees: int
    # The rounds that were grown, of which early stopping kept `n_trees`.
    n_grown: int
    importance: dict[str, float]
    # What a self-tuned fit chose; empty for a plain fit.
    chosen: dict[str, Any]
    # The rows that `validation_loss` is of, in words; empty for a plain fit's validation table.
    held_out: str
    imported_from: str | None
    # The columns that it works out, and whether every other round does without them.
    derived: list[str]
    is_blend: bool

    def _blocks(self) -> list[Block]:
        loss = f"{self.loss} loss" + (f" at {self.quantile:g}" if self.quantile else "")
        trees = str(self.n_trees)
        if self.trees_per_round > 1:
            trees += f" for each of {self.trees_per_round} classes"
        if self.n_grown > self.n_trees:
            trees += f" (the best of {self.n_grown} grown)"
        dropped = f" ({self.n_dropped} dropped for a missing response)" * bool(self.n_dropped)
        response = self.response + " per unit of exposure" * self.has_exposure
        blocks: list[Block] = [
            f"Gradient boosting of {response}, with {loss}",
            Fact("Imported from", self.imported_from)
            if self.imported_from
            else Fact("Rows", f"{self.n_rows}{dropped}"),
            *positive_class(self.positive),
            *self._constraints(),
            Fact("Number of trees", trees),
            Fact("Mean leaves per tree", number(self.mean_leaves, 3)),
        ]
        if self.train_loss is not None:
            blocks.append(Fact("Learning rate", f"{self.learning_rate:g}"))
            blocks.append(Fact(f"Training {LOSSES[self.loss].measure}", number(self.train_loss)))
        if self.chosen and self.validation_loss is not None:
            settings = ", ".join(f"{name}={value}" for name, value in self.chosen.items())
            figure = f"{number(self.validation_loss)} ({self.held_out})"
            blocks += [
                Fact(f"Held-out {self.validation_measure}", figure),
                Fact("Chosen", settings),
            ]
        elif self.validation_loss is not None:
            notes = [f"lowest at {self.best_n_trees} trees"] * (self.best_n_trees < self.n_trees)
            remark = "; ".join(filter(None, [self.held_out, *notes]))
            best = remark and f" ({remark})"
            blocks.append(
                Fact(f"Validation {self.validation_measure}", number(self.validation_loss) + best)
            )
        if self.derived:
            blocks.append(Fact("Derived columns", "; ".join(self.derived)))
        if self.is_blend:
            blocks.append(Fact("Blend", "every other round is of a model without them"))
        if total := sum(self.importance.values()):
            used = [f"{name} {gain / total:.0%}" for name, gain in self.importance.items() if gain]
            more = ", ..." * (len(used) > _PREDICTORS_SHOWN)
            blocks.append(Fact("Share of gain", ", ".join(used[:_PREDICTORS_SHOWN]) + more))
        return blocks

    def _constraints(self) -> list[Block]:
        blocks: list[Block] = [
            Fact(f"Monotone, {self.answer} {way} with", ", ".join(names))
            for way, direction in (("rising", 1), ("falling", -1))
            if (names := [name for name, each in self.monotone.items() if each == direction])
        ]
        if self.interactions:
            lists = [", ".join(each) for each in self.interactions]
            if self.unlisted:
                is_short = len(self.unlisted) <= _UNLISTED_SHOWN
                rest = ", ".join(self.unlisted) if is_short else f"the other {len(self.unlisted)}"
                lists.append(rest)
            blocks.append(
                Fact("Interactions only within", ", ".join(f"({each})" for each in lists))
            )
        return blocks


def summarise(model: FittedBoosting) -> BoostingSummary:
    engine, settings, tuning = model.engine, model.settings, model.tuning
    last, train, validation = engine.n_rounds - 1, engine.train_curve, engine.validation_curve
    validation_loss = None if validation is None else float(validation[last])
    interactions = [list(each) for each in settings.interactions or ()]
    listed = set[str]().union(*interactions)
    return BoostingSummary(
        response=model.response,
        has_exposure=model.schema.kind is ResponseKind.RATES,
        positive=model.positive_label,
        interactions=interactions,
        unlisted=[name for name in model.schema.names if name not in listed],
        monotone=dict(settings.monotone or {}),
        answer=constrained_answer(model.schema, settings.positive),
        loss=str(settings.loss),
        quantile=settings.quantile if settings.loss == "quantile" else None,
        n_trees=engine.n_rounds,
        trees_per_round=engine.n_outputs,
        mean_leaves=engine.n_leaves / (engine.n_rounds * engine.n_outputs),
        learning_rate=settings.learning_rate or 1.0,
        n_rows=model.n_rows,
        n_dropped=model.n_dropped,
        train_loss=float(train[last]) if len(train) else None,
        validation_loss=tuning.loss if tuning else validation_loss,
        validation_measure=model.validation_measure,
        best_n_trees=engine.best_round,
        n_grown=len(train),
        importance=model.importance(),
        chosen={name: getattr(settings, name) for name in tuning.chosen} if tuning else {},
        held_out=tuning.held_out if tuning else model.held_out or "",
        derived=[each.name for each in model.schema.derived],
        is_blend=bool(settings.blend),
        imported_from=model.imported_from,
    )
