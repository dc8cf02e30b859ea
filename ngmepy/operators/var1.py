"""The bivariate vector autoregression."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import number
from ngmepy.formula import r_sorted
from ngmepy.mesh import Mesh1D
from ngmepy.operators.ar import integer_domain
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.bv import two_fields
from ngmepy.operators.domain import Sites
from ngmepy.operators.matrices import Matrix
from ngmepy.parameters import Block
from ngmepy.spec import specification

_NAMES = ["a11", "a12", "a21", "a22"]
_DEFAULT = {"p1": 0.0, "p2": 1.0, "p3": 0.0, "p4": 1.0}
_MARGIN = 1e-5  # ngme2's, which keeps A's eigenvalues off the unit circle
_GUESSES = (0.95, 0.5, 0.2)  # p2 and p4 for A = 0.05 I, 0.6 I and 0.92 I
_LARGE_STEP = 0.3  # in an entry of A, for series of equal size


def cayley(p: np.ndarray) -> np.ndarray:
    """Return A = (I + S) (I - S)^-1 by rows; S + S' is negative definite, so |A| < 1."""
    L = np.array([[p[1], 0], [p[2], p[3]]])
    S = np.array([[0, p[0]], [-p[0], 0]]) - L @ L.T - _MARGIN * np.eye(2)
    return np.linalg.solve(np.eye(2) - S, np.eye(2) + S).ravel()


@specification
class var1(Operator):
    """Two series with W_t = A W_(t-1) + noise, started from W_1 = noise.

    The series are the two labels of `group`, in sorted order. A fit reports A's entries. Each
    series has its own copy of the noise, so that their units do not matter.

    Parameters
    ----------
    mesh : array_like or Mesh1D, optional
        Consecutive integers.
    p1, p2, p3, p4 : float, optional
        A = (I + S) (I - S)^-1, where S = [[0, p1], [-p1, 0]] - L L' - 1e-5 I and
        L = [[p2, 0], [p3, p4]]. The defaults 0, 1, 0, 1 give A close to 0.
    contraction : bool
        Estimate p1 to p4 as ngme2 does, and put any prior on them. They reach only matrices of norm
        below 1, a limit that depends on the units of the series. By default A is unrestricted.
    common_noise : bool
        Give both series one set of noise parameters, as ngme2 does. That suits only series in one
        unit.

    Returns
    -------
    Operator
    """

    integer: ClassVar[bool] = True
    bivariate: ClassVar[bool] = True
    mesh: ArrayLike | Mesh1D | None = None
    p1: float | None = None
    p2: float | None = None
    p3: float | None = None
    p4: float | None = None
    contraction: bool = False
    common_noise: bool = False

    def _block(self) -> Block:
        """Return the parameters, whose link gives A by rows."""
        chosen = {name: getattr(self, name) for name in _DEFAULT if getattr(self, name) is not None}
        p = np.array([number(value, name) for name, value in (_DEFAULT | chosen).items()])
        guesses = [np.array([0, level, 0, level]) for level in _GUESSES]
        if self.contraction:
            return Block(list(_NAMES), p, cayley, given=bool(chosen), guesses=guesses)
        return Block(
            list(_NAMES),
            cayley(p),
            given=bool(chosen),
            guesses=[cayley(guess) for guess in guesses],
            unit=_LARGE_STEP,
            ratio_power=np.array([0, -1, 1, 0]),
        )

    def build(self, sites: Sites) -> Structure:
        labels = [] if sites.group is None else np.unique(sites.group[sites.fitted]).tolist()
        names = r_sorted(labels) if labels else ["1", "2"]
        if len(names) != 2:
            raise ValueError(f"var1 needs two groups; there are {len(names)}")
        block = self._block()
        single = integer_domain(self.mesh, sites)
        m = single.n
        later = np.flatnonzero(single.position > 0)
        # The identity, then each entry a_ij from series j at t - 1 to series i at t.
        rows = np.concatenate([np.arange(2 * m), *(later + m * i for i in (0, 0, 1, 1))])
        cols = np.concatenate([np.arange(2 * m), *(later - 1 + m * j for j in (0, 1, 0, 1))])

        def values(theta: np.ndarray) -> np.ndarray:
            return np.append(np.ones(2 * m), np.repeat(-block.link(theta), len(later)))

        return Structure(
            "VAR(1)",
            Matrix(rows, cols, (2 * m, 2 * m), values),
            lambda _: 0.0,
            np.ones(2 * m),
            [block],
            two_fields(single, sites, names),
            field_names=tuple(names),
            field_of=np.repeat([0, 1], m),
            common_noise=self.common_noise,
        )
