"""Normal stand-ins for the responses, in the data rows e = B x - d of the standard form."""

from typing import NamedTuple

import numpy as np

from ngmepy.model.point import Point

_LEAST_WEIGHT = 1e-4  # of the mean; a row with less curvature, or none, still needs a variance


class Expansion(NamedTuple):
    """Each row's log density at e, less a constant, with its slope in e and its curvature.

    The curvature is minus the second derivative.
    """

    e: np.ndarray
    value: np.ndarray
    slope: np.ndarray
    curvature: np.ndarray


class Responses:
    """The log densities of the observed rows, at the parameters of `point`."""

    def __init__(self, point: Point) -> None:
        system = point.system
        assert system.response is not None
        self._rows = system.response
        self._linear_y = system.model.linear_y[system.observed]
        self._values = point.values

    def at(self, e: np.ndarray) -> Expansion:
        """Return the expansion at `e`, which is not finite where the mean is out of its range."""
        with np.errstate(all="ignore"):
            found = self._rows.derivatives(self._linear_y - e, self._values)
        return Expansion(e, found.value, -found.first, -found.second)

    def constant(self) -> tuple[float, np.ndarray]:
        """Return what `at` leaves out of the log-likelihood, and its gradient in the family."""
        value, slopes = self._rows.normaliser(self._values)
        return float(value.sum()), np.array([slope.sum() for slope in slopes])

    def family_score(self, e: np.ndarray) -> np.ndarray:
        """Return the gradient of the rest in the family's parameters."""
        slopes = self._rows.slopes(self._linear_y - e, self._values)
        return np.array([slope[0].sum() for slope in slopes])


class Sites:
    """The normal densities of e that have the mean slope and curvature of the responses.

    Under a normal posterior those are the closest (Opper and Archambeau 2009, Neural Computation
    21). Any sites give the same posterior; good ones give it sooner.

    Attributes
    ----------
    mean : Expansion
        The average over the posterior.
    target, variance : ndarray
    """

    def __init__(self, mean: Expansion) -> None:
        self.mean = mean
        least = _LEAST_WEIGHT * np.abs(mean.curvature).mean()
        self.variance = 1 / np.maximum(mean.curvature, least)
        self.target = mean.e + mean.slope * self.variance

    def towards(self, mean: Expansion, share: float) -> "Sites":
        """Return the sites that give a new `mean` this `share` of the weight."""
        old = np.array(self.mean)
        return Sites(Expansion(*(old + share * (np.array(mean) - old))))

    def excess(self, true: Expansion) -> tuple[float, np.ndarray]:
        """Return the logarithm of the responses' density over the sites', and its slope in e.

        The sites count as 1 at their `mean` e.
        """
        offset = true.e - self.mean.e
        pull = offset / self.variance
        own = offset @ (self.mean.slope - pull / 2)
        return float(true.value.sum() - own), true.slope - self.mean.slope + pull
