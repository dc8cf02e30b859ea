"""The sampler: x given v by Hamiltonian steps, and then each v given x."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ngmepy.inference.counts.hamiltonian import Hamiltonian, Normal, Position
from ngmepy.inference.counts.sites import Expansion, Responses, Sites
from ngmepy.inference.counts.slides import Slides
from ngmepy.inference.sampling.gibbs import rows_given
from ngmepy.inference.sampling.mixing_kernels import update_mixing
from ngmepy.model.point import Point

_FIRST_STEPS = 4  # on a path
_FEWEST_STEPS = 2
_MOST_STEPS = 100
_ACCEPTANCE = 0.8, 0.95  # higher than is best for mixing, as a rejection also parts paired chains
_MORE_STEPS = 1.3  # the factor by which their number changes; it nearly halves the energy error
_MEMORY = 200  # sweeps; one draw then has no hold on the sites that the next one uses
_NEWTON_STEPS = 8  # from the responses themselves, as in a GLM; they need only come near
_ROUNDS = 6  # of warming up, after each of which the sites are renewed
_SWEEPS_A_ROUND = 10


class Draw(NamedTuple):
    """The state of a chain."""

    x: np.ndarray
    v: np.ndarray

    def copy(self) -> "Draw":
        """Return the same state, for another chain to move."""
        return Draw(self.x.copy(), self.v.copy())


class Sweep(NamedTuple):
    """A `position` that is drawn given `v`, with the law that it came from."""

    v: np.ndarray
    law: Hamiltonian
    position: Position


class Tuning:
    """The sites, and the number of steps on a path. They change only when `adapt` is called."""

    def __init__(self, sites: Sites) -> None:
        self.sites = sites
        self.steps = _FIRST_STEPS
        self._forget()

    def _forget(self) -> None:
        self._sums = np.zeros((len(Expansion._fields), len(self.sites.target)))
        self._accepted = 0.0
        self._sweeps = 0

    def note(self, position: Position, chance: float) -> None:
        """Count a draw, and the `chance` that its path had of acceptance."""
        self._sums += position.true
        self._accepted += chance
        self._sweeps += 1

    def adapt(self, memory: float = _MEMORY) -> None:
        """Learn from the draws since the last call; the old sites count as `memory` draws."""
        if self._sweeps < _SWEEPS_A_ROUND:
            return
        mean = Expansion(*(self._sums / self._sweeps))
        self.sites = self.sites.towards(mean, self._sweeps / (self._sweeps + memory))
        low, high = _ACCEPTANCE
        if self._accepted < low * self._sweeps:
            self.steps = min(int(np.ceil(self.steps * _MORE_STEPS)), _MOST_STEPS)
        elif self._accepted > high * self._sweeps:
            self.steps = max(int(self.steps / _MORE_STEPS), _FEWEST_STEPS)
        self._forget()


class CountSampler:
    """Sweeps at the parameters of `point`. They use the factorisation of its system."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self.responses = Responses(point)
        self._slides = Slides(point)
        self._gig = point.system.mixing.gig(point.state.eta)

    def normal(self, target: np.ndarray, variance: np.ndarray) -> Normal:
        """Return the law of x if B x is `target` plus noise, and factorise its precision."""
        system = self.point.system
        gram = system.gram
        gram.factorize(self.point.state.B, 1 / variance)
        d = self.point.state.d[system.data]
        return Normal(gram.multiply, gram.regress, target, variance, system.data, d)

    def law(self, v: np.ndarray, sites: Sites, power: float = 1.0) -> Hamiltonian:
        """Return the law of x given `v`. It is valid until the system is factorised again."""
        data = self.point.system.data
        variance, target = rows_given(self.point.system.mixing, self.point.state, v)
        target[data] += sites.target
        variance[data] = sites.variance
        return Hamiltonian(self.normal(target, variance), self.responses, sites, power)

    def next_v(self, v: np.ndarray, e: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of v given the rows e = B x - d."""
        state = self.point.state
        mixing = self.point.system.mixing
        v = v.copy()
        normals = rng.standard_normal(len(e))
        seed = np.uint64(rng.integers(2**63))
        rows = mixing.indptr, mixing.members, e, state.gamma, state.nugget
        update_mixing(v, self._gig, *rows, normals, seed)
        return v

    def sweeps(
        self, draw: Draw, tuning: Tuning, n: int, rng: np.random.Generator, power: float = 1.0
    ) -> Iterator[Sweep]:
        """Yield `n` sweeps from `draw`, and write each new state into it."""
        for _ in range(n):
            law = self.law(draw.v, tuning.sites, power)
            position, chance = law.move(draw.x, tuning.steps, rng)
            tuning.note(position, chance)
            yield Sweep(draw.v, law, position)
            draw.x[:] = position.x
            rows = position.rows
            # Slides draw from a stream of their own, as only one chain of a pair may make them.
            seed = rng.integers(2**63)
            if len(self._slides.rows):
                rows = self._slides.move(law, *draw, np.random.default_rng(seed))
            draw.v[:] = self.next_v(draw.v, rows - self.point.state.d, rng)

    def burn(
        self, draw: Draw, tuning: Tuning, n: int, rng: np.random.Generator, power: float = 1.0
    ) -> None:
        """Move `draw` on by `n` sweeps."""
        for _ in self.sweeps(draw, tuning, n, rng, power):
            pass

    def warm_up(self, rng: np.random.Generator) -> tuple[Draw, Tuning]:
        """Return a first draw, with a tuning that suits the posterior."""
        v = self.point.system.mixing.start.copy()
        true = self.responses.at(np.zeros(len(self.point.system.observed)))
        for _ in range(_NEWTON_STEPS):
            law = self.law(v, Sites(true))
            true = self.responses.at(law.centre_rows[law.normal.data] - law.normal.d)
        if not np.isfinite(true).all():
            raise np.linalg.LinAlgError("the fields have no mode at these parameters")
        draw = Draw(law.centre, v)
        tuning = Tuning(Sites(true))
        for _ in range(_ROUNDS):
            self.burn(draw, tuning, _SWEEPS_A_ROUND, rng)
            tuning.adapt(memory=_SWEEPS_A_ROUND)
        return draw, tuning
