"""A bound on what the covariates may add to a log mean, in the draws of a sum.

The normal law of a curve grows without limit where it is extrapolated or has seen only zeros.
Under a log link a few such cells would rule the upper tail of a sum over a whole grid. So with
c = X beta + the smooths, each draw keeps

    c_i <= max_j c_j + max(0, E c_i - max_j E c_j) + log FACTOR,

where j runs over the rows with a positive response. Fields have a bounded variance, and stay free.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from ngmepy.model.curves import curves
from ngmepy.model.model import Model
from ngmepy.prediction.draws import Draws

FACTOR = 3.0
"""In simulation this covered curves that double beyond the data, and a factor of 1 did not."""

_RIVALS = 200  # the best rows by their means; any other is too far down to be the best of a draw


def smooth_nodes(model: Model) -> np.ndarray:
    """Return the places in the stacked W that belong to smooths."""
    spans = [model.nodes[model.latents.index(curve.latent)] for curve in curves(model)]
    return np.r_[(np.zeros(0, int), *spans)]


class Ceiling:
    """The bound for some `runs` of draws, whose `nodes` of W include the `smooth_nodes`."""

    def __init__(
        self, model: Model, observed: np.ndarray, nodes: np.ndarray, runs: Sequence[Draws]
    ) -> None:
        own = smooth_nodes(model)
        self._at = np.searchsorted(nodes, own)
        self._mean = np.hstack([self._coefficients(run) for run in runs]).mean(axis=1)
        rows = observed[model.problem.y[observed] > 0]
        design = sparse.hstack([model.problem.X[rows], model.design(rows)[:, own]], "csr")
        fitted = design @ self._mean
        self._best = design[np.argsort(fitted)[-_RIVALS:]]
        self._highest = fitted.max(initial=-np.inf)

    def _coefficients(self, run: Draws) -> np.ndarray:
        return np.vstack([run.beta, run.W[self._at]])

    def excess(self, X: sparse.csr_array, A: sparse.csr_array, run: Draws) -> np.ndarray:
        """Return by how much the draws of X beta + A W pass the bound, or 0."""
        if not self._best.shape[0]:
            return np.zeros((X.shape[0], run.n))
        design = sparse.hstack([X, A[:, self._at]], "csr")
        coefficients = self._coefficients(run)
        excess = design @ coefficients
        excess -= (self._best @ coefficients).max(axis=0) + np.log(FACTOR)
        excess -= (design @ self._mean - self._highest).clip(0)[:, None]
        return excess.clip(0, out=excess)
