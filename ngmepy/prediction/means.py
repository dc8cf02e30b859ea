"""From the linear predictor to the mean of a response, mu = h(eta), and to the response itself."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.model.rows import Values
from ngmepy.responses.base import Response
from ngmepy.responses.links import POSITIVE_LINKS, Link
from ngmepy.responses.rows import ResponseRows

# These give the mean of a probability to 0.001 for an sd of eta up to 3.
_POINTS, _WEIGHTS = hermegauss(20)
_WEIGHTS /= _WEIGHTS.sum()
_TINY = 1e-100  # stands for an eta of 0, and its reciprocal can still be cubed
# Under a log link with an sd of 2, half the mean comes from beyond the 97.7% quantile. A normal law
# has no authority further out, where an uncertain sd makes the exact mean infinite.
_MOST_LOG_VARIANCE = 4.0

LOG = POSITIVE_LINKS["log"]


@dataclass(frozen=True)
class Mean:
    """Stands where the rows of a `family` would, and draws their mean in place of a response."""

    family: Response

    def take(self, rows: np.ndarray) -> "Mean":
        """Return the same, as all rows have one link."""
        return self

    def draw(self, eta: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        """Return mu."""
        return mean_of(self.family.link_function, eta)


Outcome = ResponseRows | Mean
"""What becomes of a linear predictor."""


def _is_invalid(link: Link, eta: np.ndarray) -> np.ndarray:
    """Return where eta gives no mean, which only links with an edge at eta = 0 allow."""
    return np.isnan(link.scale(eta))


def reflected(link: Link, eta: np.ndarray) -> np.ndarray:
    """Return eta, with any that a normal law has put beyond the link's edge reflected in it."""
    if link.to_scale is None:
        return eta
    return np.where(_is_invalid(link, eta), -eta, eta)


def mean_of(link: Link, eta: np.ndarray) -> np.ndarray:
    """Return mu for draws of eta."""
    return link.mean(reflected(link, eta))


def mean_quantile(link: Link, eta: np.ndarray) -> np.ndarray:
    """Return mu at a quantile of eta, which ends at the link's edge."""
    return link.mean(np.where(_is_invalid(link, eta), -np.sign(eta) * _TINY, eta))


def is_decreasing(link: Link) -> bool:
    """Return whether mu falls as eta rises."""
    low, high = link.of_mean(np.array([0.25, 0.75]))
    return bool(low > high)


def draw(outcome: Outcome, eta: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
    """Return an `outcome` for each draw of eta."""
    return outcome.draw(reflected(outcome.family.link_function, eta), values, rng)


def _trusted(link: Link, variance: np.ndarray) -> np.ndarray:
    """Return the variance of eta as far as it counts in the moments of mu."""
    return np.minimum(variance, _MOST_LOG_VARIANCE) if link is LOG else variance


def _quadrature(
    link: Link, mean: np.ndarray, variance: np.ndarray
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield the weights and the points of a normal eta."""
    sd = np.sqrt(_trusted(link, variance))
    for point, weight in zip(_POINTS, _WEIGHTS, strict=True):
        yield weight, reflected(link, mean + point * sd)


def normal_moments(
    link: Link, mean: np.ndarray, variance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of mu for a normal eta."""
    if link is LOG:
        variance = _trusted(link, variance)
        expected = np.exp(mean + variance / 2)
        return expected, expected**2 * np.expm1(variance)
    central = mean_of(link, mean)  # differences from it lose no digits
    first, second = np.zeros((2, *mean.shape))
    for weight, eta in _quadrature(link, mean, variance):
        difference = link.mean(eta) - central
        first += weight * difference
        second += weight * difference**2
    return central + first, second - first**2


def mean_moments(link: Link, eta: NormalMixture) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the variance of mu."""
    means, variances = normal_moments(link, eta.means, eta.variances)
    return means.mean(axis=0), variances.mean(axis=0) + means.var(axis=0)


def scatter(response: ResponseRows, eta: NormalMixture, values: list[Values]) -> np.ndarray:
    """Return the mean of Var(y | eta), given the parameters' `values` in each component."""
    total = np.zeros(eta.means.shape[1])
    for mean, variance, own in zip(eta.means, eta.variances, values, strict=True):
        for weight, point in _quadrature(response.family.link_function, mean, variance):
            total += weight * response.variance(point, own)
    return total / len(values)


def log_of_mean(link: Link, eta: NormalMixture) -> NormalMixture:
    """Return the law of log mu by the delta method."""
    centres = reflected(link, eta.means)
    mu = link.mean(centres)
    return NormalMixture(np.log(mu), eta.variances * (link.mean_slopes(centres)[0] / mu) ** 2)
