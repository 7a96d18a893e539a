"""How a model with derived columns, and its blend with the plain one, do on held-out rows."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treewright._data.values import Floats
from treewright._fitted.boost import bounded
from treewright._learners.boosting.derive.targets import target
from treewright._learners.boosting.hooks import Objective
from treewright._learners.boosting.judging import Judging
from treewright._learners.boosting.race import Comparison, RaceResult
from treewright._settings.derive import Recipe


class FoldFit(NamedTuple):
    recipes: list[Recipe]
    # The held-out loss after each round.
    curve: Floats
    # From a number of rounds to the held-out scores, by no more rounds than this fold's best.
    scores: Callable[[int], Floats]


class Verdict(NamedTuple):
    judging: Judging
    result: RaceResult
    # The fall from the plain model's loss, as a fraction of it and in standard errors.
    gain: float
    significance: float
    is_blend: bool
    # Those of the last fold, which with `time` has the most rows.
    recipes: list[Recipe]


class Verdicts:
    def __init__(
        self, fits: list[FoldFit], judging: Judging, plain: RaceResult, objective: Objective
    ) -> None:
        """There is a fit for each fold of `judging`, with which those of `plain` begin."""
        truth = objective.part(judging.judged, 1).truth[judging.held_out]
        self._judging, self._plain, self._recipes = judging, plain, fits[-1].recipes
        self._row_losses = objective.row_losses(plain.winner, truth)
        # Luck is told by a loss for each row, also where the rows are judged by something else.
        own_losses = replace(objective, metric=None).row_losses(plain.winner, truth)
        stand_in = _errors_of_a_line if judging.judged.events is None else _hazard_losses
        self._comparison = Comparison(judging, self._row_losses or own_losses or stand_in(judging))
        self._before = plain.scores[: self._comparison.n_rows]
        self._was = self._loss_of(self._before, otherwise=float(plain.curve.min()))
        longest = max(len(each.curve) for each in fits)
        curves = [np.pad(each.curve, (0, longest - len(each.curve)), "edge") for each in fits]
        self._curve = np.sum(self._comparison.fold_weights[:, None] * curves, axis=0)
        self._rounds = int(self._curve.argmin()) + 1
        self._scores = np.concatenate([each.scores(self._rounds) for each in fits])

    def alone(self) -> Verdict:
        return self._verdict(self._scores, self._curve, self._rounds, is_blend=False)

    def blend(self) -> Verdict:
        """Its rounds are those of one of its models, and its loss is known only after the last."""
        scores, least = (self._before + self._scores) / 2, float(self._curve.min())
        # Each fold's scores stop at its own best round, which flatters them by this much.
        flattery = max(0.0, least - self._loss_of(self._scores, otherwise=least))
        curve = np.full((self._plain.rounds + self._rounds) // 2, np.nan)
        curve[-1] = self._loss_of(scores, otherwise=math.nan) + flattery / 2
        return self._verdict(scores, curve, len(curve), is_blend=True)

    def _loss_of(self, scores: Floats, otherwise: float) -> float:
        if self._row_losses is None:
            return otherwise
        return float(np.average(self._row_losses(scores), weights=self._judging.weights))

    def _verdict(self, scores: Floats, curve: Floats, rounds: int, *, is_blend: bool) -> Verdict:
        was, loss = self._was, float(curve[rounds - 1])
        gain, seeming_gain, significance = (
            was - loss,
            was - self._loss_of(scores, otherwise=loss),
            0.0,
        )
        if gain > 0 and seeming_gain > 0:
            significance = self._comparison.significance(self._before, scores, was, loss)
            significance *= gain / seeming_gain
        constant = np.broadcast_to(np.average(scores, 0, self._judging.weights), scores.shape)
        signal = self._comparison.significance(constant, scores, was, loss)
        result = RaceResult(self._plain.winner, curve, rounds, scores, signal)
        fraction = gain / abs(was or math.inf)
        return Verdict(self._judging, result, fraction, significance, is_blend, self._recipes)


def _hazard_losses(judging: Judging) -> Callable[[Floats], Floats]:
    """From scores to each row's part of Cox's likelihood, under Breslow's baseline."""
    rows, held = judging.judged, judging.held_out
    assert rows.events is not None
    ranks, events = np.unique(rows.response[held], return_inverse=True)[1], rows.events[held]
    ending = np.bincount(ranks, judging.weights * events)

    def losses(scores: Floats) -> Floats:
        risks = bounded(np.exp(scores[:, 0]))
        hazards = ending / np.cumsum(np.bincount(ranks, judging.weights * risks)[::-1])[::-1]
        expected = np.cumsum(hazards)[ranks] * risks
        return np.asarray(expected - events * np.log(bounded(hazards[ranks] * risks)))

    return losses


def _errors_of_a_line(judging: Judging) -> Callable[[Floats], Floats]:
    """From scores to the squared errors of the best rising line from them to the response."""
    truth = target(judging.judged, None).scores[judging.held_out]
    truth -= np.average(truth, weights=judging.weights)

    def errors(scores: Floats) -> Floats:
        centred = scores[:, 0] - np.average(scores[:, 0], weights=judging.weights)
        cross, square = (np.sum(judging.weights * centred * each) for each in (truth, centred))
        return np.asarray(truth - centred * (cross / square if cross > 0 and square else 0)) ** 2

    return errors
