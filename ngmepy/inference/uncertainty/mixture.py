"""Equal mixtures of normal laws, which is what a Gaussian model predicts."""

from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from ngmepy.inference.uncertainty import mixture_kernels
from ngmepy.inference.uncertainty.mixture_kernels import TABLE_END

# Ten times faster than erf, and good to 5e-7.
_TABLE = ndtr(np.linspace(-TABLE_END, TABLE_END, 4097))
_SMALLEST_SD = 1e-90  # stands for 0, and its reciprocal can still be cubed


class NormalMixture:
    """One mixture for each column of `means` and `variances`, whose rows are its components."""

    def __init__(self, means: np.ndarray, variances: np.ndarray) -> None:
        self.means = means
        self.variances = variances

    @cached_property
    def mean(self) -> np.ndarray:
        """The mean of each mixture."""
        return self.means.mean(axis=0)

    @cached_property
    def sd(self) -> np.ndarray:
        """The standard deviation of each mixture."""
        squares = self.variances.sum(axis=0)
        gap = np.empty(len(squares))
        for component in self.means:
            np.subtract(component, self.mean, out=gap)
            squares += np.square(gap, out=gap)
        return np.sqrt(squares / len(self.means))

    @cached_property
    def _precisions(self) -> np.ndarray:
        found = np.maximum(self.variances, _SMALLEST_SD**2)
        np.sqrt(found, out=found)  # in place, as fresh memory costs more than the arithmetic
        return np.reciprocal(found, out=found)

    def quantile(self, p: float) -> np.ndarray:
        """Return the `p`-quantile of each mixture."""
        found = self.mean + ndtri(p) * self.sd
        if len(self.means) > 1:
            mixture_kernels.quantiles(self.means, self._precisions, _TABLE, p, found)
        return found

    def mode(self, start: np.ndarray) -> np.ndarray:
        """Return the mode of each mixture that lies uphill from `start`."""
        if len(self.means) == 1:
            return self.mean.copy()
        found = start.copy()
        mixture_kernels.modes(self.means, self._precisions, _TABLE, found)
        return found
