"""The plain Gibbs sampler: x given v, and v given x.

It mixes far worse than the `collapsed` one. It serves for the v that many rows share.
"""

import numpy as np

from ngmepy.inference.sampling import mixing_kernels
from ngmepy.linalg import Gram
from ngmepy.model.mixing import Mixing
from ngmepy.model.point import State


def rows_given(mixing: Mixing, state: State, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's variance and expected B x, given `v`."""
    by_row = np.append(v, 1.0).take(mixing.group)
    return by_row + state.nugget, state.d + state.gamma * (by_row - 1)


class Sampler:
    """Draws x given v from one factorisation, and then each v given x.

    `gig` holds the p, a and b of each v's prior in three rows, if they are not those of `state`.
    """

    def __init__(
        self, gram: Gram, mixing: Mixing, state: State, gig: np.ndarray | None = None
    ) -> None:
        self.gram = gram
        self.mixing = mixing
        self.state = state
        self.gig = mixing.gig(state.eta) if gig is None else gig

    def condition(self, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Factorise the precision of x given `v`; return each row's variance and expected B x."""
        variance, target = rows_given(self.mixing, self.state, v)
        self.gram.factorize(self.state.B, 1 / variance)
        return variance, target

    def advance(
        self, v: np.ndarray, variance: np.ndarray, target: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Finish the sweep that `condition` began: return a draw of x, and update `v` in place."""
        state = self.state
        x = self.gram.regress(target + np.sqrt(variance) * rng.standard_normal(len(target)))
        normals = rng.standard_normal(len(target) if state.nugget.any() else 0)
        seed = np.uint64(rng.integers(2**63))
        rows = self.gram.multiply(x) - state.d, state.gamma, state.nugget
        members = self.mixing.indptr, self.mixing.members
        mixing_kernels.update_mixing(v, self.gig, *members, *rows, normals, seed)
        return x

    def burn(self, v: np.ndarray, sweeps: int, rng: np.random.Generator) -> np.ndarray:
        """Return `v` after some sweeps."""
        v = v.copy()
        for _ in range(sweeps):
            self.advance(v, *self.condition(v), rng)
        return v
