"""The log posterior of a model whose likelihood is known only through sampled gradients."""

from typing import cast

import numpy as np

from ngmepy.inference.chains import chains_of
from ngmepy.inference.newton import inverse, positive
from ngmepy.inference.sampling.information import measure
from ngmepy.inference.sampling.levelled import Levelled
from ngmepy.inference.sampling.scores import N_CHAINS, Scores
from ngmepy.inference.standardised import Coordinates, Estimate
from ngmepy.inference.uncertainty.surface import Spot, Surface
from ngmepy.model.model import Model

_BURN_IN = 8  # sweeps of each chain from v = 1
_SETTLING = 2  # and after a step, which changes the law of v only a little
_SWEEPS = 1, 3, 8  # tried in turn, until the score is precise enough
_CURVATURE_SWEEPS = 4  # they give standard errors to about 15%
_FINE_TOLERANCE = 0.03  # what a climb leaves ungained makes an interval shorter
_FINE_SCORE_ERROR = 0.2  # standard errors; it moves the limit of an interval by about as much
# This likelihood is not restricted, and bends more than a normal one. With k parameters and n rows,
# exact ratio statistics of simulated NIG regressions had means near 1 + 2 k / n, for n = 50 to 300.
_EXCESS = 2.0
# Near a boundary the likelihood goes as exp(2 x), which the trapezoid rule overstates by 8% over
# this many large steps, and by 47% over the longest.
_QUADRATIC = 0.5
_FINE_BEND = 1.0  # slope times step; a smaller change leaves that rule within 0.2 of the fall
_SEED_CELL = 0.01  # spots that differ only by rounding share their random numbers


class SampledSurface(Surface):
    """The sampler gives its gradient, and a walk adds that up.

    The random numbers at a spot depend only on `seed` and on the spot, so that an answer does not
    depend on what was asked before.
    """

    tolerance = 0.1  # half a standard error; less would be lost in the error of the score
    _score_error = 0.35  # standard errors; it adds little to the spread of a prediction
    _most_bend = np.inf  # a prediction hardly depends on the tails of a ridge
    faint_power = 0.25  # any less would be lost in the error of the score

    def __init__(self, model: Model, estimate: Estimate, seed: int, unit_free: bool = True) -> None:
        super().__init__(model, estimate, unit_free)
        self._covariance = inverse(self.estimated_curvature())
        self._scores = Scores(chains_of(self.system), self.coordinates)
        self._first_state = self._scores.chains.state
        self._seed = seed
        self.bartlett = 1 + _EXCESS * self.coordinates.size / len(model.observed)

    def _coordinates(
        self, estimate: Estimate, centre: np.ndarray, held: np.ndarray | None, unit_free: bool
    ) -> Coordinates:
        """Return those with the mean or with the typical level, whichever the data fix better.

        Where tails are heavy, the mean follows a skewed noise along a thin and curved ridge.
        """

        def variance_of_effects(coordinates: Coordinates) -> float:
            covariance = coordinates.covariance_of(estimate.theta, estimate.covariance)
            return covariance.diagonal()[coordinates.is_effect].sum()

        plain = super()._coordinates(estimate, centre, held, unit_free)
        return min(plain, Levelled(self.system, centre, held, unit_free), key=variance_of_effects)

    def with_faint_prior(self) -> "SampledSurface":
        """Return the surface for intervals, whose limits need more precision than predictions."""
        faint = cast(SampledSurface, super().with_faint_prior())
        faint.tolerance = _FINE_TOLERANCE
        faint._score_error = _FINE_SCORE_ERROR
        faint._most_bend = _FINE_BEND
        return faint

    def _rng(self, x: np.ndarray) -> np.random.Generator:
        cell = np.round(x / _SEED_CELL).astype(np.int64).view(np.uint64)
        return np.random.default_rng([self._seed, *cell.tolist()])

    def visit(self, x: np.ndarray, last: Spot | None) -> Spot:
        """Return the spot at `x`, whose value is that of `last` plus the integral of the score.

        The trapezoid rule gives it, or Simpson's where a long step changes the slope much.
        """
        spot = self._sampled(x, last)
        if last is None:
            return spot
        step = x - last.x
        score = (last.score + spot.score) / 2
        bend = abs((spot.score - last.score) @ step)
        if bend > self._most_bend and np.abs(step).max() > _QUADRATIC:
            score = (score + 2 * self._sampled(last.x + step / 2, last).score) / 3
        return spot._replace(value=last.value + float(score @ step))

    def _sampled(self, x: np.ndarray, last: Spot | None) -> Spot:
        """Return the spot at `x` with a value of 0, from chains that start at `last`."""
        rng = self._rng(x)
        chains = self._scores.chains
        is_first = last is None or last.v is None
        chains.state = self._first_state if last is None or is_first else last.v
        batches: list[np.ndarray] = []
        for sweeps in _SWEEPS:
            burn_in = 0 if batches else _BURN_IN if is_first else _SETTLING
            batches.append(self._scores.at(x, burn_in, sweeps, rng))
            by_chain = np.average(batches, axis=0, weights=_SWEEPS[: len(batches)])
            mean = by_chain.mean(axis=0)
            error = (by_chain - mean) / np.sqrt(N_CHAINS * (N_CHAINS - 1))
            if (error @ self._covariance * error).sum() < self._score_error**2 * len(x):
                break
        return Spot(x, 0.0, mean + self._prior_score(x), error, chains.state)

    def measured_curvature(self, spot: Spot, guide: np.ndarray) -> np.ndarray:
        """Return the sampled information plus that of the prior."""
        self._scores.chains.state = spot.v
        effort = _SETTLING, _CURVATURE_SWEEPS, self._rng(spot.x)
        information = measure(self._scores, spot.x, guide, *effort).information
        return positive(information) + self._prior_curvature(spot.x)
