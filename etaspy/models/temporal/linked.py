"""The model of ETAS.inlabru: five parameters, each with the prior that its link gives."""

import itertools
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from scipy.special import ndtri

from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from etaspy.arguments import PARAMETERS, Table, parameter_rows
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.model import Stored
from etaspy.models.observations import Observations, observe
from etaspy.models.temporal.base import TemporalModel
from etaspy.models.temporal.intensity import log_daughters
from etaspy.models.temporal.prior import Links
from etaspy.models.temporal.process import MAX_P, Process

# The least relative error that doubles allow in Omori's law, and the most that is ever taken.
_TOLERANCE_RANGE = (1e-13, 1e-7)

# Real sequences often have two maxima: one at a high alpha, where the mainshock explains most
# events, and one at a low alpha, where they explain each other. A search starts at each of these.
_START_ALPHAS = (0.8, 1.8, 2.8)
_START_C = (0.03, 1, 10)  # as multiples of a short wait between events
_START_BACKGROUND = (0.2, 0.8)  # as shares of the events
_START_P = 1.15
_EVENTS_FOR_STARTS = 100_000


def starting_points(data: Observations) -> np.ndarray:
    """Return parameters that explain the count, in any unit of time; shape (alphas, n, 5)."""
    length = data.T2 - data.T1
    waits = np.diff(data.ts)
    short_wait = np.quantile(waits[waits > 0], 0.25) if waits.any() else length / 10
    thinned = slice(None, None, 1 + len(data.ts) // _EVENTS_FOR_STARTS)
    ts = data.ts[thinned]
    excess = data.magnitudes[thinned] - data.law.M0
    rows = []
    for alpha, multiple in itertools.product(_START_ALPHAS, _START_C):
        c = multiple * short_wait
        daughters = np.exp(log_daughters((0, 1, alpha, c, _START_P), ts, excess, data.T1, data.T2))
        daughters_per_K = max(daughters.mean() * len(data.ts), c)
        for share in _START_BACKGROUND:
            mu = share * data.n_scored / length
            K = (1 - share) * data.n_scored / daughters_per_K
            rows.append((mu, K, alpha, c, _START_P))
    return np.reshape(rows, (len(_START_ALPHAS), -1, len(PARAMETERS)))


@dataclass(frozen=True, eq=False)
class LinkedModel(TemporalModel):
    """R's model of `data`, with a bound on the absolute `error` of its log-likelihood."""

    links: Links = field(default_factory=Links)
    error: float = 2e-7

    kind: ClassVar[str] = "linked"
    title: ClassVar[str] = "Temporal ETAS"
    ridge: ClassVar[int] = PARAMETERS.index("alpha")  # along which K makes up for it

    @property
    def names(self) -> tuple[str, ...]:
        return PARAMETERS

    @property
    def tolerance(self) -> float:
        return float(np.clip(self.error / self.data.n_scored, *_TOLERANCE_RANGE))

    def process(self, theta: np.ndarray) -> Process:
        return Process.plain(theta, self.data.law)

    def to_parameters(self, z: np.ndarray) -> np.ndarray:
        return self.links.to_etas(z)

    def log_prior(self, z: np.ndarray) -> np.ndarray:
        return -(z * z).sum(axis=1) / 2

    def sample_prior(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.to_parameters(rng.standard_normal((n, len(PARAMETERS))))

    def priors_in_words(self) -> list[str]:
        quantiles = self.links.table(ndtri([0.025, 0.5, 0.975]))
        sentences = [
            f"{name}: median {middle:.3g}, 95% from {low:.3g} to {high:.3g}."
            for name, (low, middle, high) in zip(PARAMETERS, np.sort(quantiles.T), strict=True)
        ]
        return [*sentences, "These are independent, and b is held at its estimate."]

    def log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        return self.time_log_likelihood(theta)

    def for_workers(self) -> "LinkedModel":
        return replace(self, links=Links())  # the user's may be lambdas

    def starts(self) -> np.ndarray:
        return np.array([self.links.nearest_internal(each) for each in starting_points(self.data)])

    def stored(self) -> Stored:
        return {}, {"links": self.links.table()}

    @classmethod
    def restore(cls, data: Observations, stored: Stored) -> "LinkedModel":
        _, arrays = stored
        # Files of maximum-likelihood fits in format 1 hold no links.
        return cls(data, Links.from_table(arrays["links"])) if "links" in arrays else cls(data)


@checked_keywords
def log_likelihood(
    theta: Table,
    total_data: Table,
    M0: float,
    T1: float,
    T2: float,
    *,
    completeness: Completeness = None,
    beta_p: float | None = None,
    delta_m: float | None = None,
) -> float | np.ndarray:
    """Log-likelihood of the event times after `T1` and up to `T2`, given all magnitudes.

    This is the sum of ``log lambda`` at those times minus the integral of ``lambda``, for the
    intensity of `cond_lambda`.

    Parameters
    ----------
    theta : dict, sequence or DataFrame
        One set of mu, K, alpha, c and p, or a table of them.
    total_data, M0, T1, T2, completeness, beta_p, delta_m
        As in `Temporal_ETAS`.

    Returns
    -------
    float or ndarray
        One value for each set of parameters.

    References
    ----------
    Ogata (1988), J. Am. Stat. Assoc. 83, 9-27.

    Examples
    --------
    >>> events = {"ts": [1.0, 2.0], "magnitudes": [3.0, 3.0]}
    >>> poisson = dict(mu=0.5, K=0, alpha=1, c=0.1, p=1.1)
    >>> print(f"{log_likelihood(poisson, events, 3, 0, 10):.4f}")  # 2 log(0.5) - 5
    -6.3863
    """
    rows = parameter_rows(theta)
    if rows[:, 4].max() > MAX_P:
        raise ValueError(f"p is {rows[:, 4].max():g} and the limit is {MAX_P:g}")
    data = observe(
        total_data, M0, T1, T2, completeness, delta_m, beta_p, find_defects=False, raise_M0=False
    )
    with single_threaded_blas():
        values = LinkedModel(data).log_likelihood(rows)
    return float(values[0]) if len(values) == 1 else values
