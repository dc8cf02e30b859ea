"""What every family of noise provides: the law of its mixing variable."""

from typing import ClassVar

import numpy as np

Gig = tuple[np.ndarray | float, np.ndarray | float, np.ndarray | float]
"""The p, a and b of generalised inverse Gaussian laws."""


class Law:
    """The law of v = V / h, a generalised inverse Gaussian with one shape parameter, eta.

    GIG(p, a, b) has density proportional to v^(p-1) exp(-(a v + b / v) / 2). Given normal rows
    with variance v, it stays a GIG, so one sampler serves every family. The noise is normal in
    the limit of large eta.
    """

    additive: ClassVar[bool] = True
    """Whether V adds up over cells, so that eta = nu h. Otherwise eta = nu."""

    default_nu: ClassVar[float] = 1.0
    """The nu of a simulation that gives none."""

    first_shape: ClassVar[float] = 1.0
    """The typical eta that a fit starts from."""

    nugget: ClassVar[float] = 0.0
    """Normal variance added to v in a fit, where v can be too small for floating point."""

    def gig(self, eta: np.ndarray) -> Gig:
        """Return p, a and b."""
        raise NotImplementedError

    def log_density(self, eta: np.ndarray, v: np.ndarray) -> np.ndarray:
        """Return log p(v)."""
        raise NotImplementedError

    def score(
        self, eta: np.ndarray, log_v: np.ndarray, v: np.ndarray, inverse_v: np.ndarray
    ) -> np.ndarray:
        """Return d log p(v) / d eta, which is linear in log v, v and 1 / v."""
        raise NotImplementedError

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """Return the mean of v."""
        return np.ones(eta.shape)

    def typical(self, eta: np.ndarray) -> np.ndarray:
        """Return the v whose rows best measure the size of the noise, as eta falls to 0."""
        return np.ones_like(eta)

    def draw(self, eta: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return one v for each eta."""
        raise NotImplementedError
