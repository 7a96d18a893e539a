"""A total over an exposure is fitted as a rate, in a row whose weight is multiplied by it."""

import numpy as np

from treewright._data.training import Training
from treewright._settings.boost import BoostSettings
from treewright._statistics.frequencies import observation_weight


def as_rates(rows: Training, first_row: int = 0) -> Training:
    if (exposure := rows.exposure) is None:
        return rows
    weights = exposure if rows.weights is None else rows.weights * exposure
    return rows._replace(response=rows.response / exposure, weights=weights)


def size_of_events(settings: BoostSettings, rows: Training) -> float:
    """The factor on `l2` for amounts below 1, whose Poisson or Tweedie hessians shrink with them.

    Without it, a penalty that suits counts would leave the model a constant.
    """
    amounts = rows.response if rows.exposure is None else rows.response * rows.exposure
    typical = float(amounts[amounts > 0].mean()) if (amounts > 0).any() else 1.0
    # Rounded, so that counts which were divided by an exposure and multiplied again give 1.
    size = min(1, float(f"{typical:.6g}"))
    return float(size ** (1 if settings.loss == "poisson" else 2 - settings.power))


def l2_unit(settings: BoostSettings, rates: Training) -> float:
    """The weight of one row in `l2`, which makes the fit the same in any unit of exposure.

    It is as if the exposures had a mean of one.
    """
    assert rates.weights is not None and rates.exposure is not None
    weights = rates.weights / rates.exposure
    # The hessians grow as this power of the exposures.
    power = {"poisson": 0, "tweedie": settings.power - 1}.get(str(settings.loss), 1)
    return float(observation_weight(weights) * np.average(rates.exposure, weights=weights) ** power)
