"""The `Chains` of a family of responses on fields that are not normal."""

from copy import deepcopy
from typing import NamedTuple

import numpy as np

from ngmepy.inference.counts.controls import Regression
from ngmepy.inference.counts.evidence import path_sampling
from ngmepy.inference.counts.sampler import CountSampler, Draw, Tuning
from ngmepy.inference.counts.score import Scorer, ShapeScores
from ngmepy.model.point import Point
from ngmepy.model.system import System

_SWEEPS_FOR_ONE = 3  # these move about as far as one of the collapsed sweeps that callers count
_LIKELIHOOD_SWEEPS = 2500  # by default; the error is then about 0.2 for 500 rows


class _State(NamedTuple):
    """The last draw of each chain, and what they have learnt together."""

    draws: list[Draw]
    tuning: Tuning
    shapes: ShapeScores
    regression: Regression


class CountChains:
    """Chains that each go on from their own last draw.

    Attributes
    ----------
    state : optional
        It is replaced, and never changed, so it can be kept and assigned again.
    """

    def __init__(self, system: System) -> None:
        self.system = system
        self.state: _State | None = None

    def scores(
        self, thetas: np.ndarray, burn_in: int, sweeps: int, paired: bool, rng: np.random.Generator
    ) -> np.ndarray:
        """Return in rows each chain's mean score, at its own row of `thetas`.

        If `paired`, each odd chain takes the state and the random numbers of the one before.
        """
        distinct, places = np.unique(thetas, axis=0, return_inverse=True)
        samplers = [CountSampler(Point(self.system, theta)) for theta in distinct]
        last, tuning, shapes, regression = deepcopy(self.state) or _first(samplers[0], thetas, rng)
        scorers = [Scorer(sampler, shapes) for sampler in samplers]
        leaders = np.arange(len(thetas))
        if paired:
            leaders[1::2] -= 1
        draws = [last[k].copy() for k in leaders]
        seeds = rng.integers(2**63, size=len(thetas))[leaders]
        scores = []
        controls = []
        for draw, place, seed in zip(draws, places, seeds, strict=True):
            own = np.random.default_rng(seed)
            samplers[place].burn(draw, tuning, _SWEEPS_FOR_ONE * burn_in, own)
            run = samplers[place].sweeps(draw, tuning, _SWEEPS_FOR_ONE * sweeps, own)
            own_scores, own_controls = zip(*map(scorers[place].score, run), strict=True)
            scores.append(own_scores)
            controls.append(own_controls)
        if not (np.isfinite(scores).all() and np.isfinite(controls).all()):
            raise np.linalg.LinAlgError("the score is not finite")
        found = regression.corrected(np.array(scores), np.array(controls))
        tuning.adapt()
        shapes.adapt()
        self.state = _State(draws, tuning, shapes, regression)
        return found

    def log_likelihood(
        self, theta: np.ndarray, sweeps: int | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        """Return the log-likelihood and its Monte Carlo error; see `evidence`."""
        return path_sampling(Point(self.system, theta), sweeps or _LIKELIHOOD_SWEEPS, rng)


def _first(sampler: CountSampler, thetas: np.ndarray, rng: np.random.Generator) -> _State:
    draw, tuning = sampler.warm_up(rng)
    return _State([draw] * len(thetas), tuning, ShapeScores(len(draw.v)), Regression())
