"""SHAP values: each predictor's share of each row's answer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from treewright import _core
from treewright._data.schema import Coded, Schema
from treewright._data.values import Floats, Level
from treewright._fitted.record import Fitted
from treewright._settings.link import Link
from treewright._text import numbers
from treewright._text.report import Block, Fact, Grid, Report

MAX_PREDICTORS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Report):
    """`base + values.sum(axis=1)` is each row's answer, before `link` is undone."""

    # Rows × predictors, and then × classes if the model has an output for each class.
    values: Floats
    # The answer when no predictor is known: one number, or one for each class.
    base: float | Floats
    predictors: list[str]
    link: Link
    # The class whose score is explained, where two classes have one score.
    positive: Level | None = field(default=None, kw_only=True)
    _schema: Schema = field(kw_only=True)
    # Rows × predictors of numbers and level codes, with NaN for what is missing.
    _coded: Floats = field(kw_only=True)

    def importance(self) -> dict[str, float]:
        """Each predictor's mean absolute value, over rows and classes, largest first."""
        by_row = np.abs(np.atleast_3d(self.values)).mean(axis=2)
        sizes = by_row.sum(axis=0) / max(len(by_row), 1)
        pairs = zip(self.predictors, sizes.tolist(), strict=True)
        return dict(sorted(pairs, key=lambda pair: -pair[1]))

    def to_shap(self) -> Any:
        """A `shap.Explanation`, for the plots of the shap package."""
        import shap

        shown = self._coded.astype(object)
        for index, variable in enumerate(self._schema.predictors):
            coded = self._coded[:, index]
            if variable.has_levels:
                labels = np.array([*map(str, variable.levels), "missing"], object)
                shown[:, index] = labels[np.nan_to_num(coded, nan=-1).astype(int)]
            elif variable.kind != "number":
                # Not text, to which the scatter plot would give a tick for each value.
                sort = "timedelta64" if variable.kind in ("duration", "time") else "datetime64"
                unit = "D" if variable.kind == "date" else "us"
                shown[:, index] = coded.astype(f"{sort}[us]").astype(f"{sort}[{unit}]").tolist()
        has_classes = self.values.ndim == 3
        return shap.Explanation(
            self.values,
            base_values=np.full((len(self.values), *np.shape(self.base)), self.base),
            data=self._coded,
            display_data=shown,
            feature_names=self.predictors,
            output_names=list(map(str, self._schema.response.levels)) if has_classes else None,
        )

    def _blocks(self) -> list[Block]:
        sizes = list(self.importance().items())[:MAX_PREDICTORS_SHOWN]
        # One row's values keep their signs, which are its reasons.
        is_one = self.values.shape == (1, len(self.predictors))
        signed = dict(zip(self.predictors, self.values[0], strict=True)) if is_one else {}
        figures = numbers.column((signed.get(name, size) for name, size in sizes), 3)
        rows = [(name, figure) for (name, _), figure in zip(sizes, figures, strict=True)]
        scale = "" if self.link == "identity" else f", on the {self.link} scale"
        scale += f" of {self.positive}" * (self.positive is not None)
        more = len(self.predictors) - len(sizes)
        return [
            f"SHAP values for {len(self.values)} row{'s' * (len(self.values) != 1)}{scale}",
            Grid(("predictor", "value" if is_one else "mean |value|"), rows),
            *([f"and {more} more"] if more else []),
            *([Fact("Base", numbers.number(float(self.base)))] if is_one else []),
        ]


def explain(model: Fitted, data: Any, threads: int) -> Explanation:
    table = model.code(data)
    trees = model.engine
    n_outputs = len(trees.base)
    values = np.zeros((table.n_rows, len(model.schema.features), n_outputs))
    # Two probabilities sum to one, so the first need not be worked out.
    is_pair = n_outputs == 2 and model.link == "identity"
    bases = _core.explain(trees, table, int(is_pair), values[:, :, int(is_pair) :], threads)
    # The engine has handed those of the derived columns on to their inputs.
    values = np.ascontiguousarray(values[:, : len(table.columns)])
    if is_pair:
        values[:, :, 0] -= values[:, :, 1]
        bases.insert(0, 1 - bases[0])
    if model.score_sign < 0:
        values, bases = np.subtract(0, values, out=values), [-bases[0]]
    by_class = n_outputs == model.schema.n_classes
    return Explanation(
        values if by_class else values[:, :, 0],
        np.array(bases) if by_class else bases[0],
        list(model.schema.names),
        model.link,
        positive=None if by_class else model.positive_label,
        _schema=model.schema,
        _coded=_as_matrix(table),
    )


def _as_matrix(table: Coded) -> Floats:
    pairs = zip(table.columns, table.levels, strict=True)
    return np.column_stack(
        [each if levels is None else np.where(each < 0, np.nan, each) for each, levels in pairs]
    )
