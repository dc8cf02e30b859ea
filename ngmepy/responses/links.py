"""Links between the linear predictor eta and the mean mu.

A family states its density in one scale t: log mu for a positive mean, and logit mu for a
probability. A link gives t as a function of eta, and the chain rule does the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtri

Function = Callable[[np.ndarray], np.ndarray]


class Derivatives(NamedTuple):
    """The values of a function and of its first three derivatives."""

    value: np.ndarray
    first: np.ndarray
    second: np.ndarray
    third: np.ndarray

    def through(self, inner: "Derivatives") -> "Derivatives":
        """Return those of this function composed with `inner`."""
        squared = inner.first**2
        second = self.second * squared + self.first * inner.second
        third = inner.first * (self.third * squared + 3 * self.second * inner.second)
        third = third + self.first * inner.third
        return Derivatives(self.value, self.first * inner.first, second, third)


def exponential(t: np.ndarray) -> Derivatives:
    """Return exp(t) with its derivatives."""
    value = np.exp(t)
    return Derivatives(value, value, value, value)


def logistic(t: np.ndarray) -> Derivatives:
    """Return 1 / (1 + exp(-t)) with its derivatives."""
    value = expit(t)
    slope = value * expit(-t)
    return Derivatives(value, slope, slope * (1 - 2 * value), slope * (1 - 6 * slope))


@dataclass(frozen=True)
class Link:
    """A link function.

    Attributes
    ----------
    name : str
    of_mean : callable
        From mu to eta.
    from_scale : callable
        From t to mu, with derivatives.
    to_scale : callable, optional
        From eta to t, with derivatives; None where they are the same. It is NaN for an eta that
        gives no valid mean.
    """

    name: str
    of_mean: Function
    from_scale: Callable[[np.ndarray], Derivatives]
    to_scale: Callable[[np.ndarray], Derivatives] | None = None

    @property
    def is_unbounded(self) -> bool:
        """Whether eta may have either sign."""
        return bool(np.isfinite(self.scale(np.array([-1.0, 1.0]))).all())

    def scale(self, eta: np.ndarray) -> np.ndarray:
        """Return t."""
        return eta if self.to_scale is None else self.to_scale(eta).value

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """Return mu."""
        return self.from_scale(self.scale(eta)).value

    def mean_slopes(self, eta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the first two derivatives of mu in eta."""
        found = self.from_scale(self.scale(eta))
        if self.to_scale is not None:
            found = found.through(self.to_scale(eta))
        return found.first, found.second


def _power_link(name: str, power: float) -> Link:
    """Return the link with mu = eta^power."""

    def to_scale(eta: np.ndarray) -> Derivatives:
        valid = np.where(eta > 0, eta, np.nan)
        slope = power / valid
        return Derivatives(power * np.log(valid), slope, -slope / valid, 2 * slope / valid**2)

    return Link(name, lambda mu: mu ** (1 / power), exponential, to_scale)


class _Tails(NamedTuple):
    """log F, log(1 - F) and log F' for mu = F(eta), and two derivatives of the last."""

    log_lower: np.ndarray
    log_upper: np.ndarray
    log_density: np.ndarray
    slope: np.ndarray | float
    bend: np.ndarray | float


def _probability_link(name: str, of_mean: Function, tails: Callable[[np.ndarray], _Tails]) -> Link:
    """Return the link whose inverse has these `tails`, so that t = log F - log(1 - F)."""

    def to_scale(eta: np.ndarray) -> Derivatives:
        at = tails(eta)
        lower = np.exp(at.log_density - at.log_lower)
        upper = np.exp(at.log_density - at.log_upper)
        first = lower + upper
        growth = at.slope + upper - lower  # the derivative of log(first)
        change = at.bend + upper * (at.slope + upper) - lower * (at.slope - lower)
        t = at.log_lower - at.log_upper
        return Derivatives(t, first, first * growth, first * (growth**2 + change))

    return Link(name, of_mean, logistic, to_scale)


def _normal(eta: np.ndarray) -> _Tails:
    return _Tails(log_ndtr(eta), log_ndtr(-eta), -(eta**2 + np.log(2 * np.pi)) / 2, -eta, -1.0)


def _gumbel(eta: np.ndarray) -> _Tails:
    rate = np.exp(np.minimum(eta, _CERTAIN))
    return _Tails(np.log(-np.expm1(-rate)), -rate, np.log(rate) - rate, 1 - rate, -rate)


def _cauchy(eta: np.ndarray) -> _Tails:
    width = 1 + eta**2
    log_lower = np.log(np.arctan2(1, -eta) / np.pi)
    log_upper = np.log(np.arctan2(1, eta) / np.pi)
    bend = 2 * (eta**2 - 1) / width**2
    return _Tails(log_lower, log_upper, -np.log(np.pi * width), -2 * eta / width, bend)


def _relative_risk(eta: np.ndarray) -> _Tails:
    valid = np.where(eta < 0, eta, np.nan)
    return _Tails(valid, np.log(-np.expm1(valid)), valid, 1.0, 0.0)


_CERTAIN = 12.0  # a failure then has a log-probability of -160,000; further on, digits cancel

POSITIVE_LINKS = {
    "log": Link("log", np.log, exponential),
    "identity": _power_link("identity", 1),
    "sqrt": _power_link("sqrt", 2),
    "inverse": _power_link("inverse", -1),
}
"""The links of a mean above 0, under R's names."""

PROBABILITY_LINKS = {
    "logit": Link("logit", logit, logistic),
    "probit": _probability_link("probit", ndtri, _normal),
    "cloglog": _probability_link("cloglog", lambda mu: np.log(-np.log1p(-mu)), _gumbel),
    "cauchit": _probability_link("cauchit", lambda mu: np.tan(np.pi * (mu - 0.5)), _cauchy),
    "log": _probability_link("log", np.log, _relative_risk),
}
"""The links of a mean between 0 and 1."""
