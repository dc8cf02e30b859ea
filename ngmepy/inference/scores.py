"""Monte Carlo estimates of the score, and of the observed information."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ngmepy.inference.coordinates import Coordinates
from ngmepy.inference.gibbs import Sampler
from ngmepy.inference.newton import inverse
from ngmepy.model.point import Point
from ngmepy.model.system import System

RIDGE = 0.02
"""Curvature added to steps and to error checks, so that flat directions stay in bounds."""


class Place(NamedTuple):
    """The model and its sampler at one value of the parameters."""

    point: Point
    sampler: Sampler
    jacobian: np.ndarray


class Scores:
    """Runs chains, and returns their scores in standardised coordinates, each with its control."""

    def __init__(self, system: System, coordinates: Coordinates, n_jobs: int | None) -> None:
        self.system, self.coordinates, self.n_jobs = system, coordinates, n_jobs
        self._products, self.sweeps = np.zeros((2, coordinates.size)), 0
        self._gain = np.full(coordinates.size, 0.7)

    def place(self, x: np.ndarray, *, smooth: bool = False) -> Place:
        """Return the model and its sampler at `x`; see `Sampler` for `smooth`."""
        point = Point(self.system, self.coordinates.theta(x))
        sampler = Sampler(self.system.gram, self.system.mixing, point.state, smooth=smooth)
        return Place(point, sampler, self.coordinates.jacobian(x))

    def run(
        self,
        places: Sequence[Place],
        states: Sequence[np.ndarray],
        sweeps: int,
        seeds: Sequence[int | None],
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the scores and controls, shape (chains, 2, parameters), and the new states.

        A chain whose seed is None stays where it is.
        """
        self.sweeps += sweeps * len(places)
        rngs = [None if seed is None else np.random.default_rng(seed) for seed in seeds]
        jobs = [
            delayed(place.sampler.run)(v, sweeps, rng)
            for place, v, rng in zip(places, states, rngs, strict=True)
        ]
        if len(jobs) > 1 and effective_n_jobs(self.n_jobs) > 1:
            runs = Parallel(self.n_jobs)(jobs)
        else:
            runs = [function(*args) for function, args, _ in jobs]
        found = np.array([run.scores(place.point) for place, run in zip(places, runs, strict=True)])
        found[:, 0] += [self.system.model.log_prior(place.point.theta)[1] for place in places]
        if not np.isfinite(found).all():
            raise np.linalg.LinAlgError("the score is not finite")
        return found @ [place.jacobian for place in places], [run.v for run in runs]

    def learn(self, found: np.ndarray) -> None:
        """Regress the scores on their controls, over chains that ran at one place."""
        scores, controls = (found - found.mean(axis=0)).swapaxes(0, 1)
        self._products += (scores * controls).sum(axis=0), (controls**2).sum(axis=0)
        self._gain = np.clip(-self._products[0] / (self._products[1] + 1e-300), 0.0, 1.1)

    def combine(self, found: np.ndarray) -> np.ndarray:
        """Return the scores with the best multiple of their controls added."""
        return found[..., 0, :] + self._gain * found[..., 1, :]


class Information:
    """The observed information at `x`, from central differences of the mean score.

    The shifted chains share their random numbers, so that the differences have little noise. The
    shifts are a fifth of a standard error, as the curvature `guide` has them.
    """

    SWEEPS, SHIFT = 4, 0.2

    def __init__(self, scores: Scores, x: np.ndarray, v: np.ndarray, guide: np.ndarray) -> None:
        values, vectors = np.linalg.eigh(guide)
        self._shifts = self.SHIFT * (vectors / np.sqrt(np.maximum(values, 2.0))).T
        self._places = [
            scores.place(x + shift, smooth=True) for shift in (*-self._shifts, *self._shifts)
        ]
        self._states, self._batches = [v] * len(self._places), list[np.ndarray]()
        self.scores, self.x = scores, x

    def rough(self, rng: np.random.Generator) -> np.ndarray:
        """Return the information, well enough for Newton steps."""
        return self._extend(3, rng)[0]

    def precise(self, rng: np.random.Generator) -> np.ndarray:
        """Return the information, once the standard errors are good to about 10% or time is up."""
        for batches in range(6, 17, 2):
            information, error = self._extend(batches, rng)
            if error < 0.12:
                break
        return information

    def _extend(self, batches: int, rng: np.random.Generator) -> tuple[np.ndarray, float]:
        while len(self._batches) < batches:
            seeds = [int(rng.integers(2**63))] * len(self._places)
            found, self._states = self.scores.run(self._places, self._states, self.SWEEPS, seeds)
            self._batches.append(found)
        return self._summary()

    def _summary(self) -> tuple[np.ndarray, float]:
        """Return the information, and the largest relative error of a standard error."""
        settled = self._batches[max(len(self._batches) // 4, 1) :]
        found, shifts, n = self.scores.combine(np.array(settled)), self._shifts, len(settled)
        back = np.linalg.inv(shifts)
        slopes = back @ np.subtract(*np.split(found, 2, axis=1)) / 2
        # Variances add, so measure the curvature in them: it then hardly depends on being just
        # on the ridge. At the maximum, where the score is 0, this changes nothing.
        bend = 2 * self.scores.coordinates.is_scale * found.mean(axis=1)
        slopes += bend[:, None] * np.eye(len(back))
        whitened = shifts @ (slopes + slopes.swapaxes(1, 2)) @ shifts.T / 2
        values, vectors = np.linalg.eigh(whitened.mean(axis=0))
        # No curvature is taken to be smaller than its own Monte Carlo error.
        noise = np.einsum("ji,bjk,ki->bi", vectors, whitened, vectors).std(axis=0, ddof=1)
        axes = back @ vectors
        information = axes * np.maximum(np.abs(values), noise / np.sqrt(n)) @ axes.T
        covariance = inverse(information + RIDGE * np.eye(len(back)))
        variances = np.einsum("ij,bjk,ki->bi", covariance, slopes, covariance)
        error = variances.std(axis=0, ddof=1) / np.sqrt(n) / covariance.diagonal() / 2
        return information, error.max() * (1 + 4 / n)  # a few batches can agree by chance
