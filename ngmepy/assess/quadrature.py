"""Integrals over a normal linear predictor, one for each row of a family of responses."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ngmepy.assess.rules import log_normal
from ngmepy.model.rows import Values
from ngmepy.prediction.means import reflected
from ngmepy.responses.rows import ResponseRows

_NODES = 12  # in each of four panels; they give a log density to 0.001
_REACH = 7.0  # standard deviations; a tail probability of 1e-12 lies beyond
_NEWTON_STEPS = 30
_NEAR = 0.1  # in sds; the panels need only be near the peak
_LONGEST_STEP = 2.0  # in sds of eta, so that a flat tail does not throw the search
_LEAST_SD = 1e-9  # stands for 0, where eta is known


class Rule(NamedTuple):
    """Nodes in columns, and the logarithms of their weights."""

    eta: np.ndarray
    log_weight: np.ndarray

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Return the mean of a function that has these `values` at the nodes."""
        return (softmax(self.log_weight, axis=-1) * values).sum(axis=1)


def _peak(
    response: ResponseRows, values: Values, mean: np.ndarray, sd: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return where the normal density times that of y peaks, and its width, both in `sd`s."""
    unweighted = replace(response, weights=np.ones(len(mean)))
    # A sharp likelihood peaks near its own y, and a flat one leaves the peak near the mean.
    precision = np.maximum(-unweighted.derivatives(response.linear_y, values).second, 0)
    z = (response.linear_y - mean) * precision * sd / (1 + precision * sd**2)
    for _ in range(_NEWTON_STEPS):
        found = unweighted.derivatives(
            reflected(response.family.link_function, mean + sd * z), values
        )
        curvature = 1 + np.maximum(-found.second, 0) * sd**2
        step = (found.first * sd - z) / curvature
        z += step.clip(-_LONGEST_STEP, _LONGEST_STEP)
        if (step**2 * curvature < _NEAR**2).all():
            break
    return z, 1 / np.sqrt(curvature)


def adapted_rule(response: ResponseRows, values: Values, mean: np.ndarray, sd: np.ndarray) -> Rule:
    """Return the rule for the density or the distribution function of y, given eta.

    These can change within a small part of `sd`, or far from the `mean`. So two Gauss-Legendre
    panels meet where the integrand of the density peaks, and two more cover the rest.
    """
    sd = np.maximum(sd, _LEAST_SD)
    peak, width = _peak(response, values, mean, sd)
    low = peak - _REACH * width
    high = peak + _REACH * width
    ends = np.array([np.minimum(low, -_REACH) - 1, low, peak, high, np.maximum(high, _REACH) + 1]).T
    lengths = np.diff(ends)[:, :, None]
    x, weight = np.polynomial.legendre.leggauss(_NODES)
    z = ends[:, :-1, None] + lengths * (1 + x) / 2
    log_weight = (np.log(lengths * weight / 2) + log_normal(z, np.ones(1))).reshape(len(mean), -1)
    eta = mean[:, None] + sd[:, None] * z.reshape(len(mean), -1)
    return Rule(reflected(response.family.link_function, eta), log_weight)
