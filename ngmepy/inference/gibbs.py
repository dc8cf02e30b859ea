"""The Gibbs sampler for x and v, and the mean score along it."""

from typing import NamedTuple

import numpy as np

from ngmepy.inference import kernels
from ngmepy.linalg import Gram
from ngmepy.model.mixing import Mixing
from ngmepy.model.point import State


class Run(NamedTuple):
    """Some sweeps of one chain: the last v, the mean gradient, and means that should be 0."""

    v: np.ndarray
    adjoint: State
    controls: np.ndarray


class Sampler:
    """Draws x given v from one factorisation, and then each v given x.

    It holds plain arrays only, so that it can be sent to a worker.
    """

    def __init__(self, gram: Gram, mixing: Mixing, state: State) -> None:
        self.gram, self.mixing, self.state = gram, mixing, state
        self.gig = mixing.gig(state.eta)
        self._has_nugget = bool(state.nugget.any())

    def condition(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Factorise the precision of x given `v`; return each row's variance and expected B x."""
        _, d, gamma, nugget, _ = self.state
        by_row = np.append(v, 1.0).take(self.mixing.group)
        variance = by_row + nugget
        self.gram.factorize(self.state.B, 1 / variance)
        return variance, d + gamma * (by_row - 1)

    def advance(
        self, v: np.ndarray, variance: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Finish the sweep that `condition` began: return a draw of x, and update `v` in place."""
        noise = rng.standard_normal((1 + self._has_nugget, len(target)))
        x = self.gram.regress(target + np.sqrt(variance) * noise[0])
        _, d, gamma, nugget, _ = self.state
        layout, seed = (self.mixing.indptr, self.mixing.members), rng.bit_generator.random_raw()
        e = self.gram.multiply(x) - d
        kernels.update_mixing(v, self.gig, *layout, e, gamma, nugget, noise[-1], np.uint64(seed))
        return x

    def burn(self, v: np.ndarray, sweeps: int, rng: np.random.Generator) -> np.ndarray:
        """Return `v` after some sweeps."""
        v = v.copy()
        for _ in range(sweeps):
            self.advance(v, *self.condition(v), rng)
        return v

    def run(self, v: np.ndarray, sweeps: int, rng: np.random.Generator | None) -> Run:
        """Average, over some sweeps from `v`, a gradient whose mean is that of the likelihood.

        Without `rng`, v stays as it is.
        """
        gram, mixing, (B, d, gamma, nugget, eta) = self.gram, self.mixing, self.state
        v, bounds, gB = v.copy(), kernels.prior_range(self.gig), np.zeros(len(B))
        rows, row_sums = np.zeros((2, 4, len(d)))
        moments, moment_sums = np.zeros((2, 3, len(v)))
        controls = np.zeros((len(mixing.laws), kernels.CONTROLS))
        for _ in range(sweeps):
            variance, target = self.condition(v)
            x, (cross, q) = gram.regress(target), gram.covariances()
            local = gram.multiply(x) - d, q, gamma, nugget
            kernels.row_scores(
                v, self.gig, bounds, mixing.group, mixing.indptr, *local, rows, moments
            )
            kernels.add_entry_scores(gram.indptr, gram.cols, x, cross, rows, gB)
            row_sums += rows
            moment_sums += moments
            for (_, at), out in zip(mixing.laws, controls, strict=True):
                layout = mixing.indptr, mixing.members
                kernels.add_controls(v, self.gig, *layout, *local, at.start, at.stop, out)
            if rng is not None:
                self.advance(v, variance, target, rng)
        gd, _, g_gamma, g_nugget = row_sums / sweeps
        adjoint = State(gB / sweeps, gd, g_gamma, g_nugget, mixing.score(eta, moment_sums / sweeps))
        return Run(v, adjoint, controls.ravel() / sweeps)
