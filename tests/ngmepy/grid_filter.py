"""The exact likelihood of a non-Gaussian AR(1), by a filter on a grid."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit


class GridFilter:
    """An AR(1) with "nig" or "gal" noise, as a Markov chain on an even `grid`.

    Its transitions come from the characteristic function of the noise, up to the frequency that
    the grid resolves.
    """

    def __init__(
        self, family: str, grid: np.ndarray, rho: float, mu: float, sigma: float, nu: float
    ) -> None:
        step = grid[1] - grid[0]
        t = np.linspace(0, np.pi / step, 2 * len(grid))
        weights = np.full(len(t), t[1] * step / np.pi) * np.r_[0.5, np.ones(len(t) - 2), 0.5]

        def characteristic(t: np.ndarray) -> np.ndarray:
            z = (sigma**2 * t**2 / 2 - 1j * mu * t) / nu
            exponent = 1 - np.sqrt(1 + 2 * z) if family == "nig" else -np.log1p(z)
            return np.exp(nu * exponent - 1j * mu * t)

        back = np.exp(-1j * np.outer(grid, t)) * weights
        forth = np.exp(1j * rho * np.outer(t, grid))
        self.transition = ((back * characteristic(t)) @ forth).real.copy()
        self.first = (back @ characteristic(t / np.sqrt(1 - rho**2))).real

    def forecasts(self, densities: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Yield the law of each state given the rows before, whose `densities` are on the grid."""
        state = self.first
        for density in densities:
            yield state
            state = self.transition @ (state * density) / (state @ density)

    def loglik(self, densities: np.ndarray) -> float:
        """Return the log-likelihood."""
        return float(np.log((np.array([*self.forecasts(densities)]) * densities).sum(axis=1)).sum())

    def left_out(self, densities: np.ndarray) -> np.ndarray:
        """Return in rows the law of each state given all the other rows."""
        laws = np.array([*self.forecasts(densities)])
        later = np.ones(len(self.first))
        for law, density in zip(laws[::-1], densities[::-1], strict=True):
            law *= later / (law @ later)
            later = (later * density) @ self.transition
            later /= later.max()
        return laws


def exact_loglik(family: str, data: pd.DataFrame, grid: np.ndarray, params: np.ndarray) -> float:
    """Return the log-likelihood at (intercept, slope, rho, mu, sigma, nu, measurement sigma)."""
    intercept, slope, *series, noise = params
    residuals = data.y.to_numpy() - intercept - slope * data.x.to_numpy()
    densities = stats.norm.pdf(residuals[:, None], grid, noise)
    return GridFilter(family, grid, *series).loglik(densities)


def count_loglik(
    family: str, response: str, data: pd.DataFrame, grid: np.ndarray, params: np.ndarray
) -> float:
    """Return the log-likelihood of counts at (intercept, slope, rho, mu, sigma, nu), then any phi.

    A binomial response has `y` successes in `trials`.
    """
    eta = params[0] + params[1] * data.x.to_numpy()[:, None] + grid
    y = data.y.to_numpy()[:, None]
    if response == "poisson":
        densities = stats.poisson.pmf(y, np.exp(eta))
    elif response == "nbinom2":
        densities = stats.nbinom.pmf(y, params[6], expit(np.log(params[6]) - eta))
    else:
        densities = stats.binom.pmf(y, data.trials.to_numpy()[:, None], expit(eta))
    return GridFilter(family, grid, *params[2:6]).loglik(densities)
