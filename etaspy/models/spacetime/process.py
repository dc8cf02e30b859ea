"""Draws of the space-time model, in the terms that its likelihood and its simulators share.

Take an event m above M0, with smallness ``v = exp(-m / 1.5)``, where the earlier events are sparse
by z, and whose isolation from them is i, between 0 and 1. Its kernel has::

    daughters in a year   K I (w exp(alpha m) + K_flat) / (n + (1 - n) exp(-odds))
    odds                  K_sparse z + K_isolated i sqrt(v)
    c, p                  c exp(c_small v), p exp(p_small v)
    tau                   tau exp(tau_clustered (1 - i) sqrt(v))
    s                     D exp(gamma m + D_sparse z)
    q - 1                 (q - 1) exp(q_sparse z)

I is the year's integral of g at c, p and tau, and n the branching ratio within a year of
aftershocks at a usual place. Only the odds of n move, so every event is subcritical if n is below
1. They stay as they are for an event with a w of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from etaspy.magnitudes.gutenberg_richter import GutenbergRichter
from etaspy.models.spacetime.process_kernels import Draws, pack
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.triggering import Triggering, tapered_integral
from etaspy.models.temporal.detection import Detection
from etaspy.models.temporal.generic import SUBCRITICAL_DAYS
from etaspy.models.temporal.omori import omori_integral
from etaspy.models.temporal.process import Process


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
        """Return the process whose magnitudes stop at `Mmax`, with the same kernels."""
        return replace(self, base=self.base.up_to(Mmax), values=self.values | {"n": self._draws.n})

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
    def _draws(self) -> Draws:
        _, K, alpha, c, p = self.base.theta.T
        values = self.values | {"alpha": alpha, "c": c, "p": p}
        values["yearly"] = K * self._integral(SUBCRITICAL_DAYS)
        if "n" not in values:
            values["n"] = np.minimum(self.branching_ratio(SUBCRITICAL_DAYS), 1)
        return Draws(*(np.array(values[name]) for name in Draws._fields))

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
        return np.vstack([missed + smallest + flat * stands_for, flat]).copy()

    @cached_property
    def _factors(self) -> np.ndarray:
        return np.vstack([self.base.factors.T, np.ones(len(self))]).copy()

    def packed(self, sources: Sources, draws: np.ndarray | None = None) -> np.ndarray:
        """Return `triggering` as the compiled loops take it, shape (sources, 10, draws or 1)."""
        firsts = np.zeros(len(sources), np.int64) if draws is None else draws.astype(np.int64)
        width = len(self) if draws is None else 1
        tables = (self._draws, self._factors, self._by_state)
        return pack(
            *tables, sources.marks, sources.own, sources.state, firsts, width, SUBCRITICAL_DAYS
        )

    def triggering(self, sources: Sources, draws: np.ndarray | None = None) -> Triggering:
        """Return the kernels (sources, draws), or that of each source i under ``draws[i]``."""
        packed = self.packed(sources, draws)
        return Triggering.unpacked(packed if draws is None else packed[:, :, 0])
