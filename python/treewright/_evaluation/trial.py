"""Trying a model on rows that it has not seen."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from treewright._data.response import ResponseKind
from treewright._data.schema import Coded
from treewright._data.values import Floats, Level, Values, recode
from treewright._fitted.record import Facade, Fitted, record_of
from treewright._fitted.tree import FittedTree
from treewright._text import numbers
from treewright._text.report import Block, Fact, Report, confusion_blocks, dropped_rows, ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Keeps the log loss finite where a model rules the true class out.
MIN_PROBABILITY = 1e-15
# Probabilities are asked for in blocks of this many cells, as there may be thousands of classes.
_BLOCK_CELLS = 1 << 24


@dataclass(frozen=True, repr=False)
class Trial(Report):
    """The fields that do not apply to the model are `None`."""

    n: int
    # Rows without a response.
    n_dropped: int
    misclassified: int | None = None
    error_rate: float | None = None
    # Counts, with predictions in rows and the truth in columns, both in the order of `labels`.
    confusion: NDArray[np.int64] | None = None
    labels: list[Level] | None = None
    log_loss: float | None = None
    mse: float | None = None
    rmse: float | None = None
    r2: float | None = None
    deviance: float | None = None
    df: int | None = None

    @property
    def residual_mean_deviance(self) -> float | None:
        if self.deviance is None or self.df is None:
            return None
        return self.deviance / self.df if self.df > 0 else math.nan

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """The confusion matrix."""
        if self.confusion is None or self.labels is None:
            raise ValueError("only a trial of a classifier has a confusion matrix to plot")
        from treewright._plots import errors

        return errors.confusion(self.confusion, self.labels, ax=ax)

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        if self.deviance is not None and self.df is not None:
            # tigerTree shows four decimals, which suits classes but not a response of any scale.
            places = {} if self.confusion is None else {"decimals": 4}
            figures = ratio(self.deviance, self.df, is_count=False, **places)
            blocks.append(Fact("Residual mean deviance", figures))
        if self.misclassified is not None and self.confusion is not None and self.labels:
            blocks.append(Fact("Misclassification error rate", ratio(self.misclassified, self.n)))
            blocks += confusion_blocks("Confusion matrix", self.confusion, self.labels)
        scores = {
            "Log loss": self.log_loss,
            "Mean squared error": self.mse,
            "Root mean squared error": self.rmse,
            "R-squared": self.r2,
        }
        blocks += [Fact(name, numbers.number(x)) for name, x in scores.items() if x is not None]
        return blocks + dropped_rows(self.n_dropped)


def try_tree(model: Facade, data: Any, truth: Any = None) -> Trial:
    """Scores any model on a table. `truth` is needed only if the table lacks the response."""
    if not isinstance(model, Facade):
        raise TypeError(f"try_tree takes a fitted model first, not {type(model).__name__}")
    fitted = record_of(model)
    table, response, n_dropped = rows_to_score(fitted, data, truth)
    match fitted.response_kind:
        case ResponseKind.CLASSES:
            figures = _score_classes(fitted, table, response)
        case ResponseKind.NUMBER:
            figures = _score_numbers(fitted, table, response)
    return Trial(table.n_rows, n_dropped, **figures)


def rows_to_score(model: Fitted, data: Any, truth: Any) -> tuple[Coded, Values, int]:
    """The rows that have a response, that response, and the number of the others."""
    schema = model.schema
    source = schema.source(data)
    response, table = schema.read_response(source, truth), schema.code(source)
    is_known = ~response.missing()
    if not is_known.any():
        raise ValueError(f"there is no row with a response ({model.response!r}) to score")
    if not is_known.all():
        response, table = response.take(is_known), table.take(is_known)
    return table, response, source.n_rows - table.n_rows


def _score_numbers(model: Fitted, table: Coded, response: Values) -> dict[str, Any]:
    truth = model.schema.code_response(response)
    mse = float(np.mean((model.engine.predict(table, model.threads()) - truth) ** 2))
    variance = float(np.var(truth))
    figures = {
        "mse": mse,
        "rmse": math.sqrt(mse),
        "r2": 1 - mse / variance if variance else math.nan,
    }
    if isinstance(model, FittedTree):
        figures |= {"deviance": mse * table.n_rows, "df": table.n_rows - model.n_leaves}
    return figures


def _score_classes(model: Fitted, table: Coded, response: Values) -> dict[str, Any]:
    variable, threads = model.schema.response, model.threads()
    given = response.as_labels()
    # A class that the model never saw is always a mistake, and gets a column of its own.
    unseen = np.unique(given.codes[variable.level_codes(given) < 0])
    labels = [*variable.levels, *(given.levels[code] for code in unseen.tolist())]
    positions = {label: code for code, label in enumerate(labels)}
    truth = recode(given.codes, [positions.get(level, -1) for level in given.levels])
    predicted = model.engine.predict(table, threads).astype(np.intp)
    confusion = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(confusion, (predicted, truth), 1)
    misclassified = int(np.count_nonzero(predicted != truth))
    chances = np.maximum(_chance_of_truth(model, table, truth), MIN_PROBABILITY)
    figures = {
        "misclassified": misclassified,
        "error_rate": misclassified / table.n_rows,
        "confusion": confusion,
        "labels": labels,
        "log_loss": abs(float(np.log(chances).mean())),
    }
    if isinstance(model, FittedTree):
        nodes = model.engine.apply(table, threads).astype(np.int64)
        sizes = np.unique_counts(nodes).counts
        cells = np.unique_counts(nodes * len(labels) + truth).counts
        deviance = 2 * (math.fsum(sizes * np.log(sizes)) - math.fsum(cells * np.log(cells)))
        figures |= {"deviance": deviance, "df": table.n_rows - len(sizes)}
    return figures


def _chance_of_truth(model: Fitted, table: Coded, truth: NDArray[np.int32]) -> Floats:
    n_classes, chances = model.schema.n_classes, []
    step = max(1, _BLOCK_CELLS // n_classes)
    for start in range(0, table.n_rows, step):
        codes = truth[start : start + step]
        block = Coded([c[start : start + step] for c in table.columns], table.levels, len(codes))
        probabilities = model.engine.predict_proba(block, model.threads())
        found = probabilities[np.arange(len(codes)), np.minimum(codes, n_classes - 1)]
        chances.append(np.where(codes < n_classes, found, 0.0))
    return np.concatenate(chances)
