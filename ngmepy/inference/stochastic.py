"""Maximum likelihood for non-Gaussian models, by stochastic approximation.

A search with short steps comes near the maximum. Then the scores of several chains are averaged
through Newton steps, until the Monte Carlo error is a small part of each standard error.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs

from ngmepy.inference.control import control_opt
from ngmepy.inference.coordinates import Coordinates, Estimate, vagueness
from ngmepy.inference.gibbs import Run, Sampler
from ngmepy.inference.newton import bounded_step, differences, inverse, positive
from ngmepy.inference.optimizers import precond_sgd
from ngmepy.model.point import Point
from ngmepy.model.system import System

BLOCK = 40  # sweeps, over all chains, for each averaging step
RIDGE = 0.05  # curvature added in steps, so that flat directions do not wander


class StochasticFit:
    """The state of one fit. It is also the `Search` that an optimiser sees."""

    def __init__(
        self,
        system: System,
        coordinates: Coordinates,
        control: control_opt,
        rng: np.random.Generator,
        bar: Any,
    ) -> None:
        self.system, self.coordinates, self.control, self.rng, self.bar = (
            system,
            coordinates,
            control,
            rng,
            bar,
        )
        self.x, self.n = np.zeros(coordinates.size), len(system.y)
        self.trace = [self.x]
        self.v = self.sampler(self.x)[1].burn(system.mixing.start, control.burnin, rng)
        self.sweeps = 0

    def sampler(self, x: np.ndarray) -> tuple[Point, Sampler]:
        point = Point(self.system, self.coordinates.theta(x))
        return point, Sampler(self.system.gram, self.system.mixing, point.state)

    def score_of(self, point: Point, run: Run) -> np.ndarray:
        prior = self.system.model.log_prior(point.theta)[1]
        score = (point.score(run.adjoint) + prior) @ self.coordinates.matrix
        if not np.isfinite(score).all():
            raise np.linalg.LinAlgError("the score is not finite")
        return score

    def frozen_score(self, x: np.ndarray) -> np.ndarray:
        """Return the score at `x` with the sampler held at its present state."""
        point, sampler = self.sampler(x)
        return self.score_of(point, sampler.run(self.v, 1, None))

    def secant(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the last step, and the fall in the score over it with the sampler held still."""
        before = self.trace[-2]
        return self.x - before, self.frozen_score(before) - self.frozen_score(self.x)

    def run_all(self, jobs: Iterable[tuple[Sampler, np.ndarray, int, int]]) -> list[Run]:
        """Run (sampler, v, sweeps, seed) jobs, on workers if there are any."""
        jobs = list(jobs)
        self.sweeps += sum(job[2] for job in jobs)
        calls = [
            partial(sampler.run, v, sweeps, np.random.default_rng(seed))
            for sampler, v, sweeps, seed in jobs
        ]
        if effective_n_jobs(self.control.n_jobs) == 1:
            return [call() for call in calls]
        return Parallel(self.control.n_jobs)(delayed(call)() for call in calls)

    def move(self, step: np.ndarray) -> None:
        longest = np.abs(step).max() / self.control.max_absolute_step
        self.x = self.coordinates.clip(self.x + step / max(longest, 1))
        self.trace.append(self.x)
        self.bar.update()

    def report(self, text: str) -> None:
        if self.control.verbose or self.control.print_check_info:
            print(f"iteration {len(self.trace) - 1}: {text}")

    def search(self, sweeps: int) -> bool:
        """Follow the optimiser until the score stops pointing one way; return whether it did."""
        named, cap = self.control.optimizer, self.control.iterations
        steps, scores = (named or precond_sgd()).steps(self), []
        window = 10 if named is None else 20
        for iteration in range(cap if named else max(cap // 2, 1)):
            if iteration % window == 0 or iteration in (3, 6):
                new = positive(
                    -differences(self.frozen_score, self.x, 1e-3, self.frozen_score(self.x))
                )
                # One state's curvature is noisy where parameters are confounded: damp those steps.
                new += 0.02 * np.diag(new.diagonal()) + RIDGE * np.eye(len(new))
                self.curvature = new if iteration < window else (new + self.curvature) / 2
            point, sampler = self.sampler(self.x)
            run = sampler.run(self.v, sweeps, self.rng)
            self.sweeps += sweeps
            self.v, self.score = run.v, self.score_of(point, run)
            scores.append(np.where(self.coordinates.blocked(self.x, self.score), 0, self.score))
            self.move(next(steps))
            if len(scores) % window == 0:
                mean = np.mean(scores[-window:], axis=0)
                drift = mean @ inverse(self.curvature) @ mean / len(mean)
                self.report(f"searching, drift {drift:.3g}")
                if drift < (0.15 if named is None else 1.0):
                    self.x = np.mean(self.trace[-window // 2 :], axis=0)
                    return True
        return named is None

    def information(self, x: np.ndarray, guide: np.ndarray, precise: bool) -> np.ndarray:
        """Return the observed information at `x`, from differences of the mean score.

        Each shifted chain shares its random numbers with a chain at `x`, so that the difference has
        little noise. The shifts are a fraction of a standard error, as `guide` has them.
        """
        values, vectors = np.linalg.eigh(guide)
        directions, size = (vectors / np.sqrt(np.maximum(values, 1.0))).T, 0.1
        samplers = [self.sampler(z) for z in (x, *(x + size * directions))]
        states, batches = [self.v] * len(samplers), list[list[np.ndarray]]([] for _ in x)
        active, back = np.arange(len(x)), np.linalg.inv(directions)
        for batch in range(25 if precise else 3):
            seed, chosen = int(self.rng.integers(2**63)), [0, *(1 + active)]
            runs = self.run_all((samplers[i][1], states[i], 8, seed) for i in chosen)
            scores = [
                self.score_of(samplers[i][0], run) for i, run in zip(chosen, runs, strict=True)
            ]
            for i, run, score in zip(chosen, runs, scores, strict=True):
                states[i] = run.v
                if i and batch:  # the first batch only lets the chains settle
                    batches[i - 1].append(directions @ (scores[0] - score) / size)
            if batch < 2:
                continue
            mean = np.array([np.mean(each, axis=0) for each in batches])
            noise = np.array([np.var(each, axis=0, ddof=1) / len(each) for each in batches])
            # Of the two estimates of an entry, the one from the longer chain is the better.
            weight = np.array([[len(each)] for each in batches], float) ** 2
            weight = weight / (weight + weight.T)
            H = positive(weight * mean + (weight * mean).T)
            rows = directions.T @ inverse(H + RIDGE * directions @ directions.T)
            variances = np.einsum("ij,ji->i", rows, directions)
            shares = 4 * rows**2 * (rows**2 @ (weight**2 * noise).T) / variances[:, None] ** 2
            active = np.flatnonzero((shares > 0.15**2 / 3).any(axis=0))
            if batch >= 4 and not len(active):
                break
            active = np.arange(len(x)) if batch < 4 else active
        self.report(f"information from {batch + 1} batches; {self.sweeps} sweeps")
        return back @ H @ back.T

    def average(self) -> Estimate:
        """Average Newton targets until they are precise and agree with where the chains ran."""
        control, coordinates, p = self.control, self.coordinates, len(self.x)
        n_chains, tolerance = control.n_parallel_chain, control.tolerance
        chains, sweeps = [self.v] * n_chains, -(-BLOCK // n_chains)
        anchor, precise = self.x, False
        H = self.information(anchor, self.curvature, precise)
        points, scores, centre = list[np.ndarray](), list[np.ndarray](), self.x
        error = gap = np.full(p, np.inf)
        while len(self.trace) <= control.iterations:
            point, sampler = self.sampler(self.x)
            runs = self.run_all((sampler, v, sweeps, int(self.rng.integers(2**63))) for v in chains)
            chains, self.v = [run.v for run in runs], runs[0].v
            points.append(self.x)
            scores.append(np.array([self.score_of(point, run) for run in runs]))
            first = len(points) // 2 if len(points) < 8 else max(len(points) // 4, 4)
            xs, gs = np.array(points[first:]), np.array(scores[first:])
            centre, mean = xs.mean(axis=0), gs.mean(axis=(0, 1))
            free = ~coordinates.blocked(centre, mean)
            damped, step = (H + RIDGE * np.eye(p))[np.ix_(free, free)], np.zeros(p)
            step[free] = bounded_step(damped, mean[free], control.max_absolute_step)
            covariance = inverse(H + RIDGE * np.eye(p))
            se = np.sqrt(covariance.diagonal())
            self.move(centre + step - self.x)
            if (
                len(points) >= 3
                and (np.abs(self.x - anchor) > (0.7 if precise else 1.0) * se).any()
            ):
                anchor, precise, points, scores = self.x, False, [], []
                H = self.information(anchor, H, precise)
            elif len(xs) >= 4:
                targets = xs[:, None] + gs @ covariance
                parts = np.array_split(targets, min(len(xs), -(-16 // n_chains)))
                means = np.concatenate([part.mean(axis=0) for part in parts])
                error, gap = means.std(axis=0, ddof=1) / np.sqrt(len(means)) / se, np.abs(step) / se
                gap = np.maximum(gap, xs.std(axis=0) / se / 2)
                self.report(
                    f"Monte Carlo error {error.max():.3f}, step {gap.max():.3f} standard errors"
                )
                if error.max() < tolerance and gap.max() < 3 * tolerance:
                    if precise:
                        break
                    anchor, precise = self.x, True
                    H = self.information(anchor, H, precise)
        return self.estimate(H, (error > 2 * tolerance) | (gap > 5 * tolerance), error)

    def estimate(self, H: np.ndarray, unsettled: np.ndarray, error: np.ndarray) -> Estimate:
        coordinates, covariance = self.coordinates, inverse(H)
        moves = coordinates.matrix != 0
        return Estimate(
            coordinates.theta(self.x),
            coordinates.matrix @ covariance @ coordinates.matrix.T,
            coordinates.theta(np.array(self.trace)),
            moves @ unsettled,
            vagueness(coordinates, self.x, covariance),
            np.where(moves, error, 0).max(axis=1),
        )


def fit_stochastic(
    system: System,
    coordinates: Coordinates,
    control: control_opt,
    sweeps: int,
    rng: np.random.Generator,
    bar: Any,
) -> Estimate:
    """Maximise the likelihood from the origin of `coordinates`, with `sweeps` a step of the search."""
    fit = StochasticFit(system, coordinates, control, rng, bar)
    fit.search(sweeps)
    return fit.average()
