"""Which candidates go on, and for how many rounds: early stopping with successive elimination."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from treewright._data.values import Floats

# The rounds between two looks at the curves, or this fraction of those so far if that is more.
_STAGE_ROUNDS = 20
_STAGE_FRACTION = 0.15
# No candidate is judged on fewer, since an interaction can take some rounds to be found.
_MIN_ROUNDS = 40
# A candidate has converged once its last quarter of rounds gained less than this of its loss.
_MIN_GAIN = 5e-4
# The race is over once a loss is this fraction of the first. It must be tiny, or huge responses
# would end the race before the small ones beside them are fitted.
_PERFECT = 1e-12
# A candidate is dropped if this many times its last quarter's gain would not put it in the lead.
_HOPE = 2.5
# On n held-out rows, luck alone gains up to about this many n-ths of the loss.
_LUCK = 4


def trusted_rounds(curve: Floats, n_rows: int) -> int:
    """The rounds with the least loss, cut by the share of their gain that luck could explain."""
    gain, luck = curve[0] - curve.min(), _LUCK * abs(curve.min()) / n_rows
    return 1 + int(curve.argmin() * (1 - luck / gain) if gain > luck else 0)


class Race:
    """The schedule that `_core.race_boost` calls."""

    def __init__(
        self,
        n_candidates: int,
        fold_weights: Floats,
        max_rounds: int,
        patience: int | None,
        slowness: float,
        report: Callable[[int], None] | None,
    ) -> None:
        # Each candidate's held-out loss by round, over all the folds.
        self.curves = [np.empty(0)] * n_candidates
        self._fold_weights = fold_weights / fold_weights.sum()
        self._max_rounds, self._patience = max_rounds, patience
        self._min_rounds = int(_MIN_ROUNDS * slowness)
        self._report = report

    def __call__(self, new_losses: Sequence[Sequence[Sequence[float]]]) -> list[int]:
        for index, by_fold in enumerate(new_losses):
            if by_fold:
                self.curves[index] = np.append(self.curves[index], self._fold_weights @ by_fold)
        rounds = max(map(len, self.curves))
        if self._report:
            self._report(rounds)
        leading = min((curve.min() for curve in self.curves if len(curve)), default=math.inf)
        stage = min(max(_STAGE_ROUNDS, int(_STAGE_FRACTION * rounds)), self._max_rounds - rounds)
        return [
            stage * (len(curve) == rounds and self._goes_on(curve, leading))
            for curve in self.curves
        ]

    @property
    def winner(self) -> int:
        return int(np.argmin([curve.min() for curve in self.curves]))

    def _goes_on(self, curve: Floats, leading: float) -> bool:
        if (
            self._patience is not None
            and len(curve)
            and len(curve) > self._patience + curve.argmin()
        ):
            return False
        if len(curve) and 0 <= leading <= _PERFECT * curve[0]:
            return False
        if len(curve) < self._min_rounds:
            return True
        best = curve.min()
        gain = curve[: -max(self._min_rounds // 2, len(curve) // 4)].min() - best
        if best == leading and self._patience is not None:
            return True
        return bool(gain > _MIN_GAIN * abs(best) and best - _HOPE * gain <= leading)
