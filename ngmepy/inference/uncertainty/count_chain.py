"""Posterior draws of the fields, their mixing variables and the fixed effects."""

import numpy as np

from ngmepy.inference.counts.hamiltonian import Normal
from ngmepy.inference.counts.sampler import CountSampler, Draw, Tuning
from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.sampling.gibbs import rows_given
from ngmepy.inference.uncertainty.chain import Sample
from ngmepy.inference.uncertainty.gibbs_chain import unseen
from ngmepy.model.point import Point
from ngmepy.model.system import System


class _WithEffects(CountSampler):
    """A sampler whose x is followed by a change in beta, which has a flat prior."""

    def normal(self, target: np.ndarray, variance: np.ndarray) -> Normal:
        point = self.point
        system = point.system
        least_squares = FixedEffectsFit(point, 1 / variance)

        def multiply(both: np.ndarray) -> np.ndarray:
            x, change = np.split(both, [system.gram.n])
            return system.gram.multiply(x) - point.along(system.X @ change)

        def regress(target: np.ndarray) -> np.ndarray:
            return np.concatenate(least_squares.solve(target, centred=False))

        return Normal(multiply, regress, target, variance, system.data, point.state.d[system.data])


class CountChain:
    """A chain that keeps its state when the parameters change, and may also draw beta."""

    def __init__(self, system: System, flat_effects: bool, rng: np.random.Generator) -> None:
        self._system = system
        self._rng = rng
        self._kind = _WithEffects if flat_effects else CountSampler
        self._unseen = unseen(system)
        every_unseen = np.concatenate([at for _, at in self._unseen])
        self._unseen_rows = np.flatnonzero(np.isin(system.mixing.group, every_unseen))
        self._state: tuple[Draw, Tuning] | None = None

    def move_to(self, theta: np.ndarray) -> None:
        """Go on at these parameters."""
        point = Point(self._system, theta)
        self._sampler = self._kind(point)
        beta = point.values[self._system.model.beta]
        if self._state is None:
            self._state = self._sampler.warm_up(self._rng)
        elif self._kind is _WithEffects:
            self._state[0].x[self._system.gram.n :] += self._beta - beta
        self._beta: np.ndarray = beta
        self._state[1].adapt()

    def skip(self, sweeps: int) -> None:
        """Make some sweeps and keep nothing."""
        for _ in range(sweeps):
            self.draw()

    def draw(self) -> Sample:
        """Return the next draw."""
        assert self._state is not None
        draw, tuning = self._state
        v = draw.v.copy()
        ((_, law, position),) = self._sampler.sweeps(draw, tuning, 1, self._rng)
        both = position.x
        mean = law.centre + position.push
        if len(self._unseen_rows):
            # These rows can take any values without moving the others, so draw them afresh.
            for prior, at in self._unseen:
                v[at] = prior.draw(self._sampler.point.state.eta[at], self._rng)
            variance, target = rows_given(self._system.mixing, self._sampler.point.state, v)
            mean = self._with_unseen_rows(law.normal, mean, target)
            both = self._with_unseen_rows(law.normal, both, self._rng.normal(target, variance**0.5))
        x, change = np.split(both, [self._system.gram.n])
        return Sample(self._beta + change if len(change) else self._beta, x, mean[: len(x)], v)

    def _with_unseen_rows(self, normal: Normal, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return `x`, moved so that its unseen rows are those of `rows`."""
        change = np.zeros(len(rows))
        change[self._unseen_rows] = (rows - normal.multiply(x))[self._unseen_rows]
        return x + normal.regress(change)
