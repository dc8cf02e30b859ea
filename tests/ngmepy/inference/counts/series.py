"""Counts on a non-Gaussian AR(1), with their exact likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

import ngmepy as ng
from tests.ngmepy.coverage import WARM_UP, autoregression
from tests.ngmepy.grid_filter import count_loglik

# The intercept, the slope, rho, mu, sigma and nu.
TRUTH = np.array([1.0, 0.5, 0.7, 0.15, 0.6, 0.8])
PHI = 20.0
TRIALS = 40


@dataclass
class Series:
    """`n` rows of a family on "nig" or "gal" noise."""

    family: str
    noise: str
    n: int
    seed: int = 1

    @cached_property
    def data(self) -> pd.DataFrame:
        rng = np.random.default_rng(self.seed)
        intercept, slope, rho, mu, sigma, nu = TRUTH
        size = WARM_UP + self.n
        V = rng.wald(1, nu, size) if self.noise == "nig" else rng.gamma(nu, 1 / nu, size)
        W = autoregression(rho, rng.normal(mu * (V - 1), sigma * np.sqrt(V)))
        x = rng.normal(size=self.n)
        eta = intercept + slope * x + W
        y = {
            "poisson": rng.poisson(np.exp(eta)),
            "nbinom2": rng.negative_binomial(PHI, PHI / (PHI + np.exp(eta))),
            "binomial": rng.binomial(TRIALS, expit(eta)),
        }
        columns = {"t": np.arange(self.n), "x": x, "W": W, "y": y[self.family]}
        return pd.DataFrame(columns).assign(trials=TRIALS)

    @cached_property
    def grid(self) -> np.ndarray:
        """Its step is about the sd of the sharpest row's eta, or less."""
        step = min(0.1, self.data.y.max() ** -0.5) if self.family == "poisson" else 0.1
        return np.arange(self.data.W.min() - 3, self.data.W.max() + 3, step)

    def exact(self, params: np.ndarray) -> float:
        """Return the log-likelihood at parameters on the natural scale."""
        return count_loglik(self.noise, self.family, self.data, self.grid, params)

    def _ngme(self, term: str, family: str, **options: object) -> ng.Fit:
        response = "cbind(y, trials - y)" if self.family == "binomial" else "y"
        return ng.ngme(f"{response} ~ x + f(t, {term})", self.data, family, **options)

    def fit(self, seed: int) -> ng.Fit:
        """Return the default fit."""
        return self._ngme(f"model='ar1', noise=noise_{self.noise}()", self.family, seed=seed)

    def true_model(self) -> ng.Fit:
        """Return the model with the true parameters."""
        rho, mu, sigma, nu = TRUTH[2:]
        return self._ngme(
            f"model=ar1(rho={rho}), noise=noise_{self.noise}(mu={mu}, sigma={sigma}, nu={nu})",
            f"nbinom2(phi={PHI})" if self.family == "nbinom2" else self.family,
            control_opt=ng.control_opt(estimation=False),
            control_ngme=ng.control_ngme(feff=TRUTH[:2]),
        )
