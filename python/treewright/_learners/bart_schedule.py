"""How long BART's chains run when `burn_in` or `thin` is left out."""

from typing import NamedTuple

from treewright._data.values import Floats
from treewright._settings.bart import BartSettings
from treewright._statistics.convergence import r_hat

# Each attempt's burn-in, and the iterations that its draws span. One attempt ends where the next
# one's burn-in does, so no iteration is run twice.
ATTEMPTS = ((200, 1000), (1200, 3000))
BUDGET = sum(ATTEMPTS[-1])
# A larger table gets the first attempt alone, because its iterations are dear.
MAX_ROWS = 50_000
# Stricter than the report's bound, so that stopping at a lucky moment does not pass for agreement.
MAX_SETTLED_R_HAT = 1.05


class Schedule(NamedTuple):
    burn_in: int
    thin: int


class Lengthener:
    """Goes from one schedule to a longer one until the chains agree, or none is left."""

    def __init__(self, settings: BartSettings, n_rows: int) -> None:
        self.current, *self._longer = _schedules(settings, n_rows)
        # For each chain, if all are tried. A chain that has passed the burn-in starts again.
        self.most_iterations = reached = 0
        for burn_in, thin in self.current, *self._longer:
            start = reached if reached <= burn_in else 0
            reached = burn_in + thin * settings.n_draws
            self.most_iterations += reached - start

    def __call__(self, trace: Floats) -> Schedule | None:
        # An R-hat of NaN says that there is nothing to judge.
        if not (self._longer and r_hat(trace) > MAX_SETTLED_R_HAT):
            return None
        self.current = self._longer.pop(0)
        return self.current


def _schedules(settings: BartSettings, n_rows: int) -> list[Schedule]:
    schedules: list[Schedule] = []
    reached = 0
    for burn_in, span in ATTEMPTS:
        burn_in = max(burn_in, reached) if settings.burn_in is None else 0
        thin = settings.thin or max(1, span // settings.n_draws)
        reached = burn_in + thin * settings.n_draws
        if schedules and (n_rows > MAX_ROWS or reached > BUDGET):
            break
        schedules.append(Schedule(settings.burn_in or burn_in, thin))
    return list(dict.fromkeys(schedules))
