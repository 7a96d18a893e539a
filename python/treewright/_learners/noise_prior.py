"""BART's data-based prior for sigma (Chipman, George and McCulloch 2010, section 2.2.4)."""

import math

import numpy as np
from numpy.typing import NDArray

from treewright._data.training import Training
from treewright._data.values import Floats

# The guess need only be rough, so its regression is kept to a few hundredths of a second.
MAX_ROWS = 10_000
MAX_TERMS = 250


def sigma_scale(training: Training, guess: float | None, df: float, quantile: float) -> float:
    """The s for which sigma² = df × s² / χ² is below the guess with probability `quantile`.

    It is in ranges of the response.
    """
    response = training.response.astype(np.float64, copy=False)
    span = float(np.ptp(response))
    if span == 0:
        return 0.0
    if guess is None:
        relative = _linear_sigma(training, (response - response.min()) / span)
    else:
        relative = min(guess / span, 1e12)
    # Rounded, so that the last bits of a linear algebra library cannot change the chain.
    return float(f"{relative * math.sqrt(chi_squared_quantile(1 - quantile, df) / df):.5g}")


def _linear_sigma(training: Training, response: Floats) -> float:
    """The residual standard deviation of least squares, or with too many terms the response's."""
    table = training.table
    rows: slice | NDArray[np.int64] = slice(None)
    if table.n_rows > MAX_ROWS:
        rows = np.random.default_rng(0).choice(table.n_rows, MAX_ROWS, replace=False)
    sample = response[rows]
    n_terms = sum(1 if levels is None else levels for levels in table.levels)
    if n_terms >= min(len(sample) - 1, MAX_TERMS) or np.ptp(sample) == 0:
        return float(response.std(ddof=1))
    terms = [
        _standardised(column[rows]) if levels is None else column[rows, None] == np.arange(levels)
        for column, levels in zip(table.columns, table.levels, strict=True)
    ]
    design = np.column_stack([np.ones(len(sample)), *terms])
    slopes, _, rank, _ = np.linalg.lstsq(design.T @ design, design.T @ sample, rcond=1e-11)
    return math.sqrt(np.square(sample - design @ slopes).sum() / (len(sample) - rank))


def _standardised(column: Floats) -> Floats:
    """Within ±1, with missing and infinite values at the mean."""
    is_finite = np.isfinite(column)
    result = np.zeros(len(column))
    if is_finite.any():
        values = column[is_finite] / (np.abs(column[is_finite]).max() or 1)
        values -= values.mean()
        result[is_finite] = values / (np.abs(values).max() or 1)
    return result


def chi_squared_quantile(probability: float, df: float) -> float:
    shape = df / 2
    low, high = 0.0, shape + 10 * math.sqrt(shape) + 40
    steps = shape + np.arange(1, 40 * math.sqrt(shape) + 200)
    for _ in range(60):
        middle = (low + high) / 2
        # The series of the lower incomplete gamma function.
        first = math.exp(shape * math.log(middle) - middle - math.lgamma(shape + 1))
        below = first * (1 + np.cumprod(middle / steps).sum())
        low, high = (middle, high) if below < probability else (low, middle)
    return low + high
