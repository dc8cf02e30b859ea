"""Mixtures of multivariate Student's t: the proposals of the sampler."""

import math
from dataclasses import dataclass

import numpy as np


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
    def single(cls, mean: np.ndarray, covariance: np.ndarray, df: float) -> "Mixture":
        return cls(np.ones(1), mean[None], np.linalg.cholesky(covariance)[None], np.array([df]))

    def blend(self, other: "Mixture", share: float) -> "Mixture":
        return Mixture(
            np.r_[(1 - share) * self.shares, share * other.shares],
            np.vstack([self.means, other.means]),
            np.vstack([self.factors, other.factors]),
            np.r_[self.df, other.df],
        )

    def widened(self, factor: float) -> "Mixture":
        return Mixture(self.shares, self.means, factor * self.factors, np.minimum(self.df, 4))

    def scouts(self) -> "Mixture":
        """Components that each give one coordinate the prior's spread and widen the others.

        They find the plateaus where a parameter stops mattering, as mu does near 0.
        """
        centre, d = self.shares @ self.means, self.means.shape[1]
        offsets = self.means - centre
        covariance = np.einsum("k,kij,klj->il", self.shares, self.factors, self.factors)
        covariance += offsets.T * self.shares @ offsets
        loosened = 2 * covariance + np.eye(d) * np.eye(d)[:, None]
        means = np.tile(centre, (d, 1))
        return Mixture(np.full(d, 1 / d), means, np.linalg.cholesky(loosened), np.full(d, 6.0))

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        which = rng.choice(len(self.shares), n, p=self.shares)
        normal = rng.standard_normal((n, self.means.shape[1]))
        spread = np.sqrt(self.df[which] / rng.chisquare(self.df[which]))[:, None]
        return self.means[which] + spread * np.einsum("nij,nj->ni", self.factors[which], normal)

    def log_terms(self, z: np.ndarray) -> np.ndarray:
        """Return the log of share times density, shape (k, n)."""
        d, df = z.shape[1], self.df[:, None]
        white = np.linalg.inv(self.factors) @ (z.T - self.means[:, :, None])
        gammas = [math.lgamma((nu + d) / 2) - math.lgamma(nu / 2) for nu in self.df]
        volume = np.linalg.slogdet(self.factors)[1] + d / 2 * np.log(np.pi * self.df)
        constant = np.log(self.shares) + gammas - volume
        distance = np.einsum("kdn,kdn->kn", white, white)
        return constant[:, None] - (df + d) / 2 * np.log1p(distance / df)

    def log_density(self, z: np.ndarray) -> np.ndarray:
        return log_sum(self.log_terms(z))


def fit_mixture(z: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Mixture:
    """Fit weighted points by EM, with as many components as their effective number supports."""
    # Systematic resampling drops the many points that weigh nothing.
    picks = np.searchsorted(weights.cumsum(), (np.arange(3000) + 0.5) / 3000 * weights.sum())
    kept, repeats = np.unique(picks, return_counts=True)
    z, weights = z[kept], repeats / repeats.sum()
    effective, identity = 1 / (weights @ weights), np.eye(z.shape[1])
    centre = weights @ z
    overall = (z - centre).T * weights @ (z - centre) + 1e-14 * identity
    k = int(np.clip(effective // 90, 1, 12))
    seeds = z[rng.choice(len(z), k, replace=False, p=weights)]
    factors = np.tile(np.linalg.cholesky(overall / k), (k, 1, 1))
    mixture = Mixture(np.full(k, 1 / k), seeds, factors, np.full(k, 12.0))
    for _ in range(12 if k > 1 else 1):
        terms = mixture.log_terms(z)
        owned = np.exp(terms - log_sum(terms)) * weights + 1e-300
        shares = owned.sum(axis=1)
        means = owned @ z / shares[:, None]
        offsets = z.T - means[:, :, None]
        scatter = (offsets * owned[:, None]) @ offsets.transpose(0, 2, 1)
        # One made-up point per component keeps a small one from collapsing.
        covariances = (scatter + overall / effective) / (shares + 1 / effective)[:, None, None]
        mixture = Mixture(shares / shares.sum(), means, np.linalg.cholesky(covariances), mixture.df)
    return mixture
