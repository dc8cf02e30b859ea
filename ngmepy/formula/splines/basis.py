"""A penalised spline as a mixed model (Wood 2017, Generalized Additive Models, section 5.8).

The functions without roughness get fixed coefficients. The others are combined so that the penalty
is the sum of their squared coefficients, which makes those independent random effects.
"""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ngmepy.formula.splines.piecewise import CYCLIC, NATURAL, P_SPLINE
from ngmepy.formula.splines.thin_plate import THIN_PLATE
from ngmepy.spec import specification

FAMILIES = {"tp": THIN_PLATE, "cr": NATURAL, "cc": CYCLIC, "ps": P_SPLINE}
"""By mgcv's name for each."""


@specification
class SplineBasis:
    """Functions of one or more covariates; the first `n_fixed` have no penalty.

    Attributes
    ----------
    family : str
    orders : list of int
        mgcv's m.
    centre : ndarray
    scale : float
        The covariates lose their centre and are divided by this, so that their units do not matter.
    knots, weights : ndarray
        As in `Penalised`.
    n_fixed : int
    """

    family: str
    orders: list[int]
    centre: np.ndarray
    scale: float
    knots: np.ndarray
    weights: np.ndarray
    n_fixed: int

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """Return a row for each of the `points`, and a column for each function."""
        scaled = (points.reshape(len(points), len(self.centre)) - self.centre) / self.scale
        return FAMILIES[self.family].evaluate(scaled, self.knots, self.orders, self.weights)

    @property
    def fixed(self) -> "SplineBasis":
        """The functions without a penalty."""
        return replace(self, weights=self.weights[:, : self.n_fixed])


def learn_basis(
    family: str,
    points: np.ndarray,
    k: int,
    orders: list[int],
    knots: np.ndarray | None,
    centred: bool,
) -> SplineBasis:
    """Return the basis of a smooth at these `points`, of shape (n, d).

    If `centred`, every function sums to zero over the points. Each fixed function has mean square 1
    there, and so have the others together, so that their coefficients' sd is the size of their sum.
    """
    centre = points.mean(axis=0)
    scale = float(np.sqrt(points.var(axis=0).sum()))
    given = None if knots is None else (knots - centre) / scale
    spline = FAMILIES[family].make((points - centre) / scale, k, orders, given)
    whole = SplineBasis(family, orders, centre, scale, spline.knots, spline.weights, 0)
    values = whole(points)

    fixed = spline.null
    excluded = fixed
    if centred:
        sums = values.sum(axis=0)
        constant, others = np.split(fixed, [1], axis=1)
        fixed = others - constant * (sums @ others) / (sums @ constant)
        excluded = np.column_stack([sums / np.linalg.norm(sums), fixed])
    # As in mgcv, the random part is orthogonal to the fixed one in the space of the coefficients.
    rest = linalg.null_space(excluded.T)
    roughness, directions = np.linalg.eigh(rest.T @ spline.penalty @ rest)
    if not (roughness > 0).all():
        raise ValueError(
            "the penalty is lost in rounding; lower k or m, or spread the covariate out"
        )
    random = rest @ directions / np.sqrt(roughness)

    def mean_squares(functions: np.ndarray) -> np.ndarray:
        return np.mean((values @ functions) ** 2, axis=0)

    fixed = fixed / np.sqrt(mean_squares(fixed))
    random /= np.sqrt(mean_squares(random).sum())
    weights = spline.weights @ np.hstack([fixed, random])
    return replace(whole, weights=weights, n_fixed=fixed.shape[1])
