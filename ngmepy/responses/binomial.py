"""The share of successes among some trials."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import betainc, gammaln

from ngmepy.responses.base import WHOLE, Parameters, Response, is_fractional
from ngmepy.responses.links import PROBABILITY_LINKS, Derivatives, Link
from ngmepy.spec import specification


def logistic_kernel(
    successes: np.ndarray, failures: np.ndarray | float, t: np.ndarray
) -> Derivatives:
    """Return successes log(q) + failures log(1 - q), where q = 1 / (1 + exp(-t))."""
    # Nothing overflows and no digits cancel, however far t lies from 0.
    above = np.maximum(t, 0)
    below = above - t
    for_success = np.exp(-below)
    for_failure = np.exp(-above)
    total = for_success + for_failure
    q = for_success / total
    not_q = for_failure / total
    trials = successes + failures
    value = -(successes * below + failures * above + trials * np.log1p(for_success * for_failure))
    second = -trials * q * not_q
    return Derivatives(value, successes * not_q - failures * q, second, second * (not_q - q))


@specification
class binomial(Response):
    """The binomial family, p(k) = choose(n, k) mu^k (1 - mu)^(n - k).

    The response is 0 or 1, ``cbind(successes, failures)``, or a proportion with the number of
    trials in ``weights=``. A fit holds it as the proportion k / n.

    Parameters
    ----------
    link : {"logit", "probit", "cloglog", "cauchit", "log"}
    """

    title: ClassVar[str] = "binomial"
    links: ClassVar[Mapping[str, Link]] = PROBABILITY_LINKS
    discrete: ClassVar[bool] = True
    link: str = "logit"

    def check(self, y: np.ndarray, trials: np.ndarray) -> None:
        advice = "write counts as cbind(successes, failures)"
        self._refuse((y < 0) | (y > 1), "is outside [0, 1]", advice)
        advice = 'a proportion needs its number of trials in weights=, or else family="beta"'
        fractional = is_fractional(y * trials) | is_fractional(np.where(np.isnan(y), 1, trials))
        self._refuse(fractional, "is not a whole number of successes", advice)

    def inner_mean(self, y: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return (y * trials + 0.5) / (trials + 1)

    def edge(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == 1, 1, super().edge(y))

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        successes = y * given.trials
        return logistic_kernel(successes, given.trials - successes, t)

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        n = given.trials
        return gammaln(n + 1) - gammaln(n * y + 1) - gammaln(n * (1 - y) + 1), []

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        return mean * (1 - mean) / given.trials

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        successes = np.floor((y + WHOLE / given.trials) * given.trials)
        failures = given.trials - successes
        return np.where(failures > 0, betainc(failures, successes + 1, 1 - mean), 1.0)

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        return rng.binomial(np.round(given.trials).astype(np.int64), mean) / given.trials
