"""Mixtures of multivariate Student's t: the proposals of the sampler."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

_CELLS_PER_BLOCK = 60_000  # components times coordinates times points; this stays in the cache

_HEAVY_DF = 4  # of a widened mixture
_LOOSENED_DF = 6.0
_LOOSENED_VARIANCE = 2  # the factor on the coordinates that are not freed

# EM sees this many resampled points, and needs this many effective ones for each number that it
# estimates: a closer fit would favour those very points, and so bias their weights. A proposal
# need not be the best fit, so a few iterations are enough.
_RESAMPLED = 3000
_POINTS_PER_NUMBER = 10
_MOST_COMPONENTS = 12
_EM_ITERATIONS = 12
_FITTED_DF = 12.0
_JITTER = 1e-14  # keeps the covariance of coincident points positive definite


def log_sum(terms: np.ndarray) -> np.ndarray:
    """``log(sum(exp(terms)))`` down the first axis; SciPy's costs more than our whole density."""
    top = terms.max(axis=0)
    return top + np.log(np.exp(terms - top).sum(axis=0))


@dataclass(frozen=True)
class Mixture:
    """Components with `shares` (k,), `means` (k, d), Cholesky `factors` (k, d, d) and `df` (k,)."""

    shares: np.ndarray
    means: np.ndarray
    factors: np.ndarray
    df: np.ndarray

    @classmethod
    def standard(cls, dimension: int, df: float) -> "Mixture":
        """Return one component at 0 with unit scale."""
        return cls(np.ones(1), np.zeros((1, dimension)), np.eye(dimension)[None], np.array([df]))

    @classmethod
    def single(cls, mean: np.ndarray, covariance: np.ndarray, df: float) -> "Mixture":
        """Return one component."""
        return cls(np.ones(1), mean[None], np.linalg.cholesky(covariance)[None], np.array([df]))

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    def blend(self, other: "Mixture", share: float) -> "Mixture":
        """Return the mixture that draws this `share` of its points from `other`."""
        return Mixture(
            np.r_[(1 - share) * self.shares, share * other.shares],
            np.vstack([self.means, other.means]),
            np.vstack([self.factors, other.factors]),
            np.r_[self.df, other.df],
        )

    def widened(self, factor: float) -> "Mixture":
        """Return the mixture with heavy tails, and scales larger by `factor`."""
        df = np.minimum(self.df, _HEAVY_DF)
        return Mixture(self.shares, self.means, factor * self.factors, df)

    def each_coordinate_freed(self) -> "Mixture":
        """Return components that each give one coordinate the prior's spread and widen the others.

        They find the plateaus where a parameter stops mattering, as mu does near 0.
        """
        d = self.dimension
        centre = self.shares @ self.means
        offsets = self.means - centre
        covariance = np.einsum("k,kij,klj->il", self.shares, self.factors, self.factors)
        covariance += offsets.T * self.shares @ offsets
        one_variance_each = np.array([np.diag(axis) for axis in np.eye(d)])
        factors = np.linalg.cholesky(_LOOSENED_VARIANCE * covariance + one_variance_each)
        return Mixture(
            np.full(d, 1 / d), np.tile(centre, (d, 1)), factors, np.full(d, _LOOSENED_DF)
        )

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `n` points."""
        which = rng.choice(len(self.shares), n, p=self.shares)
        z = rng.standard_normal((n, self.dimension))
        z *= np.sqrt(self.df[which] / rng.chisquare(self.df[which]))[:, None]
        for component, (mean, factor) in enumerate(zip(self.means, self.factors, strict=True)):
            own = which == component
            z[own] = mean + z[own] @ factor.T
        return z

    @cached_property
    def _whitening(self) -> np.ndarray:
        """The matrix that takes ``(z, 1)`` to its standard scores under every component."""
        inverses = np.linalg.inv(self.factors)
        shifts = -inverses @ self.means[:, :, None]
        return np.concatenate([inverses, shifts], axis=2).reshape(-1, self.dimension + 1)

    @cached_property
    def _log_peaks(self) -> np.ndarray:
        d = self.dimension
        log_volumes = np.linalg.slogdet(self.factors)[1] + d / 2 * np.log(np.pi * self.df)
        return np.log(self.shares) + gammaln((self.df + d) / 2) - gammaln(self.df / 2) - log_volumes

    def log_terms(self, z: np.ndarray) -> np.ndarray:
        """Return the log of share times density, shape (k, n)."""
        k, d = self.means.shape
        points = np.vstack([z.T, np.ones(len(z))])
        distances = np.empty((k, len(z)))
        width = _CELLS_PER_BLOCK // (k * d) + 1
        for start in range(0, len(z), width):
            block = slice(start, start + width)
            scores = (self._whitening @ points[:, block]).reshape(k, d, -1)
            distances[:, block] = np.einsum("kdn,kdn->kn", scores, scores)
        df = self.df[:, None]
        return self._log_peaks[:, None] - (df + d) / 2 * np.log1p(distances / df)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        """Return the log density at each point."""
        return log_sum(self.log_terms(z))


def resampled(z: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop the many points that weigh nothing, by systematic resampling."""
    levels = (np.arange(_RESAMPLED) + 0.5) / _RESAMPLED * weights.sum()
    kept, repeats = np.unique(np.searchsorted(weights.cumsum(), levels), return_counts=True)
    return z[kept], repeats / _RESAMPLED


def fit_mixture(z: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Mixture:
    """Fit weighted points by EM, with as many components as their effective number supports."""
    z, weights = resampled(z, weights)
    d = z.shape[1]
    effective = 1 / (weights @ weights)
    centred = z - weights @ z
    overall = centred.T * weights @ centred + _JITTER * np.eye(d)
    numbers_per_component = (d + 1) * (d + 2) / 2
    k = int(np.clip(effective / _POINTS_PER_NUMBER / numbers_per_component, 1, _MOST_COMPONENTS))

    seeds = z[rng.choice(len(z), k, replace=False, p=weights)]
    factors = np.tile(np.linalg.cholesky(overall / k), (k, 1, 1))
    mixture = Mixture(np.full(k, 1 / k), seeds, factors, np.full(k, _FITTED_DF))
    for _ in range(_EM_ITERATIONS if k > 1 else 1):
        terms = mixture.log_terms(z)
        owned = np.exp(terms - log_sum(terms)) * weights + np.finfo(float).tiny
        shares = owned.sum(axis=1)
        means = owned @ z / shares[:, None]
        offsets = z.T - means[:, :, None]
        scatter = (offsets * owned[:, None]) @ offsets.transpose(0, 2, 1)
        # One made-up point per component keeps a small one from collapsing.
        covariances = (scatter + overall / effective) / (shares + 1 / effective)[:, None, None]
        mixture = Mixture(shares / shares.sum(), means, np.linalg.cholesky(covariances), mixture.df)
    return mixture
