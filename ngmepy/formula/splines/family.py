"""What a kind of penalised spline provides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Penalised(NamedTuple):
    """The k functions of a spline, and the roughness b' penalty b of their combination b.

    Attributes
    ----------
    knots : ndarray
    weights : ndarray, shape (., k)
        Each function as a combination of those that the knots define.
    penalty : ndarray, shape (k, k)
    null : ndarray, shape (k, .)
        The b without roughness. The first is a constant.
    """

    knots: np.ndarray
    weights: np.ndarray
    penalty: np.ndarray
    null: np.ndarray


class Family(NamedTuple):
    """A kind of spline. Its points, of shape (n, d), have been centred and scaled.

    Attributes
    ----------
    make : callable
        From the points, k, the orders m and any knots of the user's to a `Penalised`.
    evaluate : callable
        From points, and the knots, orders and weights, to the functions' values there.
    """

    make: Callable[[np.ndarray, int, list[int], np.ndarray | None], Penalised]
    evaluate: Callable[[np.ndarray, np.ndarray, list[int], np.ndarray], np.ndarray]
