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


def l2_unit(settings: BoostSettings, rates: Training) -> float:
    """The weight of one row in `l2`, which makes the fit the same in any unit of exposure.

    It is as if the exposures had a mean of one.
    """
    assert rates.weights is not None and rates.exposure is not None
    weights = rates.weights / rates.exposure
    # The hessians grow as this power of the exposures.
    power = {"poisson": 0, "tweedie": settings.power - 1}.get(str(settings.loss), 1)
    return float(observation_weight(weights) * np.average(rates.exposure, weights=weights) ** power)
