"""The maximum-likelihood slope of the Gutenberg-Richter law, and its standard error."""

import math
from dataclasses import dataclass

import numpy as np

from etaspy.magnitudes.gutenberg_richter import TOLERANCE, beta_from_excess, round_up


@dataclass(frozen=True)
class BValue:
    """An estimate of the Gutenberg-Richter slope.

    Attributes
    ----------
    b, std : float
        The b-value and its standard error.
    beta : float
        ``b log(10)``, the `beta_p` of simulations.
    mc, delta_m : float
        The completeness magnitude (the lowest, if each event has its own) and the rounding step.
    n : int
        The number of magnitudes that were used; for b-positive, of differences.
    """

    b: float
    std: float
    beta: float
    mc: float
    delta_m: float
    n: int


def excess_over(values: np.ndarray, threshold: float | np.ndarray, delta_m: float) -> np.ndarray:
    """Return how far above `threshold` the values that reach it lie, in their own order."""
    excess = values - round_up(threshold, delta_m)
    reaches = excess >= -max(delta_m / 2, TOLERANCE)
    if not reaches.all():  # the copy is the slowest step
        excess = excess[reaches]
    if delta_m:  # for the few that are off the step
        excess /= delta_m
        np.rint(excess, out=excess)
        excess *= delta_m
    return excess


def fit_slope(excess: np.ndarray, mc: float, delta_m: float) -> BValue:
    """Fit an exponential law to `excess`. The standard error is that of Shi and Bolt (1982)."""
    n = len(excess)
    if n < 2 or excess.max() < TOLERANCE:
        raise ValueError(f"a b-value needs at least 2 magnitudes from mc = {mc:g}, one above it")
    beta = beta_from_excess(excess, delta_m)
    deviations = excess - excess.mean()
    beta_error = beta**2 * math.sqrt(np.einsum("i,i", deviations, deviations) / (n - 1) / n)
    return BValue(beta / math.log(10), beta_error / math.log(10), beta, mc, delta_m, n)
