"""A pool of importance-weighted points, and the proposals that are learnt from it.

This is adaptive multiple importance sampling (Cornuet, Marin, Mira and Robert, 2012): every
point ever scored counts, weighted as one sample from the blend of all the proposals so far. A
point that one proposal reached by luck has a large weight only until the next one covers it.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from etaspy.inference.maximise import Batched
from etaspy.inference.mixture import Mixture, fit_mixture, log_sum
from etaspy.inference.warp import Warp, WarpedMixture

Proposal = Mixture | WarpedMixture

_PRIOR_DF = 50  # nearly the normal law that each coordinate has a priori
# Weights are flattened, by this power at a time, until this many points carry them, or this
# share of all points if that is fewer. A fit to a handful of points would collapse onto them.
_FLATTENING = 0.85
_LEAST_LOG_WEIGHT = -1e6  # bounds the number of flattenings
_ENOUGH_POINTS = 400
_ENOUGH_SHARE = 1 / 16
_ENOUGH_FOR_TAILS = 100
_TAIL_SHARE = 0.2  # of a proposal's points


def effective_number(log_weights: np.ndarray) -> float:
    """Return the number of equal weights that these are worth (Kish, 1965)."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.sum() ** 2 / (weights @ weights))


class Pool(ABC):
    """Every point `z` scored so far, beginning with some in and around an `outline`.

    A proposal that is too thin somewhere costs far more than one that is too thick, so each is a
    fit to the bulk with shares of wider components beside it.
    """

    # The tails are fitted as this power of the posterior, down to this depth in its logarithm.
    TAIL_POWER: ClassVar[float]
    TAIL_DEPTH: ClassVar[float]
    # Whether the first points may be the last, if they are worth enough.
    OUTLINE_MAY_SUFFICE: ClassVar[bool] = False

    def __init__(
        self, log_posterior: Batched, outline: Mixture, n_events: int, rng: np.random.Generator
    ) -> None:
        self.log_posterior = log_posterior
        self.n_events = n_events
        self.rng = rng
        self.sources: list[tuple[Proposal, int]] = []
        self.z = np.empty((0, outline.dimension))
        self.log_target = np.empty(0)
        self.log_blend = np.empty(0)
        for source in self._explorers(outline):
            self._draw(source, self.batch)

    @property
    @abstractmethod
    def batch(self) -> int:
        """The number of points that it takes to improve a proposal."""

    @abstractmethod
    def _explorers(self, outline: Mixture) -> list[Mixture]:
        """Return mixtures that cover the outline and its surroundings."""

    @abstractmethod
    def _guarded(self, bulk: Mixture) -> Mixture:
        """Add components that would find what the fit to the bulk has missed."""

    @property
    def log_weights(self) -> np.ndarray:
        """The log importance weights, of which the largest is 0."""
        log_weights = self.log_target - self.log_blend
        return log_weights - log_weights.max()

    def _draw(self, source: Proposal, n: int) -> None:
        z = source.sample(n, self.rng)
        self.sources.append((source, n))
        at_old = np.logaddexp(self.log_blend, np.log(n) + source.log_density(self.z))
        at_new = np.array([np.log(size) + each.log_density(z) for each, size in self.sources])
        self.z = np.vstack([self.z, z])
        self.log_blend = np.r_[at_old, log_sum(at_new)]
        self.log_target = np.r_[self.log_target, self.log_posterior(z)]

    def _flattened(self, log_weights: np.ndarray, enough: int) -> np.ndarray:
        """Return weights that sum to 1, flattened until `enough` points carry them."""
        log_weights = log_weights - log_weights.max()
        log_weights[np.isfinite(log_weights) & (log_weights < _LEAST_LOG_WEIGHT)] = (
            _LEAST_LOG_WEIGHT
        )
        least = min(enough, _ENOUGH_SHARE * len(self.z), np.isfinite(log_weights).sum() / 2)
        while effective_number(log_weights) < least:
            log_weights *= _FLATTENING
        weights = np.exp(log_weights)
        return weights / weights.sum()

    def _tail_weights(self) -> np.ndarray:
        """Weigh for a power of the posterior, which reaches along the directions of its tails."""
        floored = np.maximum(self.log_target, self.log_target.max() - self.TAIL_DEPTH)
        tilt = (self.TAIL_POWER - 1) * floored
        return self._flattened(self.log_weights + tilt, _ENOUGH_FOR_TAILS)

    def grow(self, n: int) -> None:
        """Fit a proposal to all the points so far, and add `n` from it."""
        weights = self._flattened(self.log_weights, _ENOUGH_POINTS)
        warp = Warp.fit(self.z, weights)
        warped, _ = warp.forward(self.z)
        self._draw(WarpedMixture(self._fitted(warped, weights), warp), n)

    def _fitted(self, warped: np.ndarray, weights: np.ndarray) -> Mixture:
        bulk = fit_mixture(warped, weights, self.rng)
        tails = fit_mixture(warped, self._tail_weights(), self.rng)
        return self._guarded(bulk).blend(tails.widened(1), _TAIL_SHARE)


class ThoroughPool(Pool):
    """For wide priors, under which a posterior may have several modes, ridges and plateaus."""

    # Few events make evaluations cheap and the posterior irregular, so the search is wider.
    EVENTS_PER_BATCH = 2e6
    BATCH_RANGE = (400, 2000)
    FEW_EVENTS = 500
    TAIL_POWER = 0.3
    TAIL_DEPTH = 12

    @property
    def batch(self) -> int:
        return int(np.clip(self.EVENTS_PER_BATCH / self.n_events, *self.BATCH_RANGE))

    def _explorers(self, outline: Mixture) -> list[Mixture]:
        around = outline.blend(outline.widened(2), share=0.25)
        around = around.blend(outline.each_coordinate_freed(), share=0.3)
        prior = Mixture.standard(outline.dimension, _PRIOR_DF)
        return [prior, around] if self.n_events < self.FEW_EVENTS else [around]

    def _guarded(self, bulk: Mixture) -> Mixture:
        around = bulk.blend(bulk.widened(1.6), share=0.08)
        return around.blend(bulk.each_coordinate_freed(), share=0.08)


class LeanPool(Pool):
    """For informative priors, under which a posterior is one skewed hump in many dimensions.

    There a point from a much wider component is almost always wasted.
    """

    POINTS_PER_COORDINATE = 150
    TAIL_POWER = 0.6
    TAIL_DEPTH = 25

    @property
    def batch(self) -> int:
        return self.POINTS_PER_COORDINATE * self.z.shape[1]

    def _explorers(self, outline: Mixture) -> list[Mixture]:
        return [outline.blend(outline.widened(1.2), share=0.2)]

    def _guarded(self, bulk: Mixture) -> Mixture:
        return bulk


class SteadyPool(LeanPool):
    """For some thirty dimensions, and an outline of one component that is nearly right.

    A few hundred points cannot tell so many correlations, so they only correct the outline's.
    """

    POINTS_PER_COORDINATE = 25
    OUTLINE_MAY_SUFFICE = True
    # The outline counts as this many points for each correlation.
    OUTLINE_WORTH = 2
    # In so many dimensions, heavier tails or a wider guard would waste most points.
    DEGREES = 60.0
    GUARD_DEGREES = 10.0
    GUARD_SCALE = 1.1
    GUARD_SHARE = 0.1

    def _explorers(self, outline: Mixture) -> list[Mixture]:
        factor = outline.factors[0]
        rows = factor / np.linalg.norm(factor, axis=1, keepdims=True)
        self.correlation = rows @ rows.T
        return [self._guarded(outline)]

    def _guarded(self, bulk: Mixture) -> Mixture:
        factors = self.GUARD_SCALE * bulk.factors
        guard = replace(bulk, factors=factors, df=np.array([self.GUARD_DEGREES]))
        return replace(bulk, df=np.array([self.DEGREES])).blend(guard, self.GUARD_SHARE)

    def _fitted(self, warped: np.ndarray, weights: np.ndarray) -> Mixture:
        mean = weights @ warped
        covariance = (warped - mean).T * weights @ (warped - mean)
        sd = np.sqrt(covariance.diagonal())
        n_points = 1 / (weights @ weights)
        trust = n_points / (n_points + self.OUTLINE_WORTH * math.comb(len(sd), 2))
        covariance = trust * covariance + (1 - trust) * self.correlation * np.outer(sd, sd)
        return self._guarded(Mixture.single(mean, covariance, self.DEGREES))
