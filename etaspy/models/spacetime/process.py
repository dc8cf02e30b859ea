"""Draws of the space-time model, in the terms that its likelihood and its simulators share.

An event m above M0, at a place where the earlier events are sparse by z, has::

    daughters in a year   K I (w exp(alpha m) + K_flat) / (n + (1 - n) exp(-K_near z1 - K_far z2))
    s                     D exp(gamma m + D_near z1 + D_far z2)
    c, p                  c exp(c_small v), p exp(p_small v),    v = exp(-m / 1.5)

I is the year's integral of g at c and p, and n the branching ratio within a year at a usual place.
The last factor moves the odds of n, so every place is subcritical if a usual one is.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from etaspy.magnitudes.gutenberg_richter import GutenbergRichter
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.triggering import Triggering, tapered_integral
from etaspy.models.temporal.detection import Detection
from etaspy.models.temporal.generic import SUBCRITICAL_DAYS
from etaspy.models.temporal.omori import omori_integral
from etaspy.models.temporal.process import Process

_SMALL_RANGE = 1.5  # magnitudes above M0 over which an event comes to decay as a large one does
_LEAST_WIDTH = 1e-6  # km²: no epicentre is known to a metre


@dataclass(frozen=True)
class SpaceTimeProcess:
    """Some draws of the parameters.

    Attributes
    ----------
    base : Process
        Those that the temporal model has too.
    values : dict
        The others, each of shape (draws,).
    background_shares : ndarray, shape (draws, parts)
        The weights of the parts of the background map.
    detection : Detection
    usual_share : ndarray, shape (draws,)
        The share of the events from M0 that the catalogue lists at the best of times.
    """

    base: Process
    values: dict[str, np.ndarray]
    background_shares: np.ndarray
    detection: Detection
    usual_share: np.ndarray

    def __len__(self) -> int:
        return len(self.base)

    def take(self, rows: np.ndarray) -> "SpaceTimeProcess":
        """Return these draws."""
        values = {name: column[rows] for name, column in self.values.items()}
        return SpaceTimeProcess(
            self.base.take(rows),
            values,
            self.background_shares[rows],
            self.detection,
            self.usual_share[rows],
        )

    def up_to(self, Mmax: float) -> "SpaceTimeProcess":
        """Return the process whose magnitudes stop at `Mmax`."""
        return replace(self, base=self.base.up_to(Mmax))

    @property
    def mu(self) -> np.ndarray:
        """Background events a day in the region."""
        return self.base.theta[:, 0]

    @property
    def law(self) -> GutenbergRichter:
        return self.base.law

    @property
    def scatter(self) -> float:
        return self.base.scatter

    def _integral(self, horizon: float) -> np.ndarray:
        c, p = self.base.theta.T[3:]
        tau = self.values["tau"]
        if np.isinf(tau).all():
            return omori_integral(horizon, c, p)
        return tapered_integral(0.0, 1 / (1 / horizon + 1 / tau), c, p, np.inf)

    def branching_ratio(self, horizon: float) -> np.ndarray:
        """Return the mean number of direct daughters within `horizon`, at a usual place."""
        productivity = self.law.mean_productivity(self.base.alpha)[:, 0] + self.values["K_flat"]
        return self.base.theta[:, 1] * productivity * self._integral(horizon)

    @cached_property
    def _yearly(self) -> tuple[np.ndarray, np.ndarray]:
        """``K I``, and n up to 1."""
        daughters = self.base.theta[:, 1] * self._integral(SUBCRITICAL_DAYS)
        return daughters, np.minimum(self.branching_ratio(SUBCRITICAL_DAYS), 1)

    @cached_property
    def temporal(self) -> Process:
        """The temporal process that has the same branching ratio within a year."""
        gain = self.branching_ratio(SUBCRITICAL_DAYS) / self.base.branching_ratio(SUBCRITICAL_DAYS)
        theta = self.base.theta.copy()
        theta[:, 1] *= gain
        return replace(self.base, theta=theta, factors=self.base.factors / gain[:, None])

    @cached_property
    def listed_shares(self) -> np.ndarray:
        """The share of the events that the catalogue holds, by draw and state of detection."""
        in_state = self.detection.shares(self.base)
        # The same small events are lost to both causes, so this is about the lesser share.
        return in_state / np.sqrt(1 + in_state**2 * (self.usual_share[:, None] ** -2 - 1))

    @cached_property
    def _by_state(self) -> np.ndarray:
        """What an event adds to ``w exp(alpha m)`` for itself and those missed, (states, draws)."""
        flat = self.values["K_flat"]
        missed = self.detection.missed_productivity(self.base).T
        stands_for = 1 / self.listed_shares.T
        # Those that are missed at the best of times lie close to M0.
        smallest = stands_for - 1 / self.detection.shares(self.base).T
        return np.vstack([missed + smallest + flat * stands_for, flat])

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.vstack([self.base.factors.T, np.ones(len(self))])

    def triggering(self, sources: Sources, draws: np.ndarray | None = None) -> Triggering:
        """Return the kernels (sources, draws), or that of each source i under ``draws[i]``."""
        rows = np.s_[:, None] if draws is None else np.s_[:]
        columns = np.arange(len(self)) if draws is None else draws
        value = {name: column[columns] for name, column in self.values.items()}
        _, _, alpha, c, p = self.base.theta[columns].T
        yearly, n = (each[columns] for each in self._yearly)
        excess = sources.excess[rows]
        near, near_1, near_2, far, far_1, far_2 = (each[rows] for each in sources.features.T)
        is_epicentre = (sources.patch == 0)[rows]

        size = self._factors[sources.own[rows], columns] * np.exp(alpha * excess)
        size += self._by_state[sources.state[rows], columns]
        size *= is_epicentre + sources.moved[rows] * value["rupture"]
        size /= n + (1 - n) * np.exp(-value["K_near"] * near - value["K_far"] * far)

        small = np.exp(-excess / _SMALL_RANGE)
        c = c * np.exp(value["c_small"] * small)
        p = p * np.exp(value["p_small"] * small)
        K = yearly * size / tapered_integral(0.0, SUBCRITICAL_DAYS, c, p, value["tau"])

        growth = value["gamma"] * (excess * is_epicentre)
        growth += value["D_near"] * near + value["D_far"] * far
        s = value["D"] * np.exp(growth) + (sources.patch + _LEAST_WIDTH)[rows]
        e1 = value["align_near"] * near_1 + value["align_far"] * far_1
        e2 = value["align_near"] * near_2 + value["align_far"] * far_2
        return Triggering(*np.broadcast_arrays(K, c, p, value["tau"], s, value["q"], e1, e2))
