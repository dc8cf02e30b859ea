"""The log posterior of a model whose likelihood is known only through sampled gradients."""

from functools import cached_property

import numpy as np

from ngmepy.inference.chains import chains_of
from ngmepy.inference.newton import inverse, positive
from ngmepy.inference.sampling.information import measure
from ngmepy.inference.sampling.scores import N_CHAINS, Scores
from ngmepy.inference.standardised import Estimate
from ngmepy.inference.uncertainty.surface import Spot, Surface
from ngmepy.model.model import Model

_BURN_IN = 8  # sweeps of each chain from v = 1
_SETTLING = 2  # and after a step, which changes the law of v only a little
_SWEEPS = 1, 3, 8  # tried in turn, until the score is precise enough
_CURVATURE_SWEEPS = 4  # they give standard errors to about 15%
_SCORE_ERROR = 0.35  # standard errors; it moves the limit of an interval by about as much
_CLEARANCE = 2.0  # large steps from the bounds; a skewed noise's sigma is then 27% of its scale
_SHARP = 0.25  # the standard error of an estimate that is trusted even beyond the walls
_STIFFNESS = 8.0  # the walls are soft, so that Newton steps can lean on them
_GIVE = 0.4  # large steps
_SEED_CELL = 0.01  # spots that differ only by rounding share their random numbers


class SampledSurface(Surface):
    """The sampler gives its gradient, and a walk adds that up.

    The random numbers at a spot depend only on `seed` and on the spot, so that an answer does not
    depend on what was asked before.
    """

    tolerance = 0.1  # half a standard error; less would be lost in the error of the score
    faint_power = 0.5  # any less would be lost in the error of the score

    def __init__(self, model: Model, estimate: Estimate, seed: int, unit_free: bool = True) -> None:
        super().__init__(model, estimate, unit_free)
        self._covariance = inverse(self.estimated_curvature())
        self._scores = Scores(chains_of(self.system), self.coordinates)
        self._first_state = self._scores.chains.state
        self._seed = seed

    @cached_property
    def _walls(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest x at which the sampler is trusted.

        Near the bounds of a fit, as where a skewed noise has sigma near 0, it mixes so slowly that
        its scores mislead. The likelihood is all but flat there, so little is lost by staying away.
        """
        low, high = self._fit_bounds
        is_sharp = self.estimated_errors() < _SHARP
        lowest = np.where(is_sharp, self.estimated - 1, np.inf)
        highest = np.where(is_sharp, self.estimated + 1, -np.inf)
        return np.minimum(low + _CLEARANCE, lowest), np.maximum(high - _CLEARANCE, highest)

    def confined(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest point to `x` that is at most a little beyond the walls."""
        low, high = self._walls
        return x.clip(low - _GIVE, high + _GIVE)

    def _beyond_walls(self, x: np.ndarray) -> np.ndarray:
        return x - x.clip(*self._walls)

    def log_prior(self, x: np.ndarray) -> np.ndarray:
        """Return the logarithm of the weak prior, which falls steeply beyond the walls."""
        return super().log_prior(x) - _STIFFNESS / 2 * (self._beyond_walls(x) ** 2).sum(axis=-1)

    def _prior_score(self, x: np.ndarray) -> np.ndarray:
        return super()._prior_score(x) - _STIFFNESS * self._beyond_walls(x)

    def _rng(self, x: np.ndarray) -> np.random.Generator:
        cell = np.round(x / _SEED_CELL).astype(np.int64).view(np.uint64)
        return np.random.default_rng([self._seed, *cell.tolist()])

    def visit(self, x: np.ndarray, last: Spot | None) -> Spot:
        """Return the spot at `x`, whose value comes from that of `last` by the trapezoid rule."""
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
            if (error @ self._covariance * error).sum() < _SCORE_ERROR**2 * len(x):
                break
        score = mean + self._prior_score(x)
        value = 0.0 if last is None else last.value + (last.score + score) @ (x - last.x) / 2
        return Spot(x, float(value), score, error, chains.state)

    def measured_curvature(self, spot: Spot, guide: np.ndarray) -> np.ndarray:
        """Return the sampled information plus that of the prior."""
        self._scores.chains.state = spot.v
        effort = _SETTLING, _CURVATURE_SWEEPS, self._rng(spot.x)
        information = measure(self._scores, spot.x, guide, *effort).information
        return positive(information) + self._prior_curvature(spot.x)
