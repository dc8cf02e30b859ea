"""Moments of a noise, the divergence between two, and the prior of its tails."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import logsumexp, ndtr

from _fieldquake.checks import number, one_of
from _fieldquake.names import checked_keywords
from ngmepy.model.rows import NoiseRows
from ngmepy.noise.distributions import pnig
from ngmepy.noise.families import as_noise, ngme_noise, noise_gal, noise_nig

# The k-th cumulant of V is this factor over nu^(k - 1), for k = 2, 3, 4.
_CUMULANTS_OF_V = {
    "normal": (0, 0, 0),
    "nig": (1, 3, 15),
    "normal_nig": (1, 3, 15),
    "gal": (1, 2, 6),
}

_POINTS = 1500  # of each trapezoid rule; they give a divergence to about 5 digits
_WIDEST_LOG_V = 40.0  # a t law with 1 degree of freedom has 2e-9 of its mass beyond
_DISTANCES = 1e-8, 1e6  # from the reference's peak, in its scale
_DIVERGENT = 1e-3  # the share of a divergence that its farthest tenfold of distances may hold

_SHAPES = np.geomspace(1e6, 1e-4, 101)  # values of nu h, from normal to almost degenerate


def _constants(noise: ngme_noise) -> list[float]:
    """Return mu, sigma, nu and sigma_normal; 0 for one that the family lacks."""
    rows = NoiseRows.of(noise, np.ones(noise.rows), np.zeros(noise.rows, int))
    constants = []
    for name in "mu", "sigma", "nu", "sigma_normal":
        values = np.ravel(rows.value(name, rows.given()))
        if np.ptp(values):
            raise ValueError(f"the noise must be stationary, and its {name} varies")
        constants.append(float(values[0]))
    return constants


def noise_moments(noise: ngme_noise) -> pd.Series:
    """Return the moments of a stationary noise mu (V - 1) + sigma sqrt(V) Z, whose mean is 0.

    With c_k the cumulants of V, those of the noise are k_2 = sigma^2 + mu^2 c_2,
    k_3 = 3 mu sigma^2 c_2 + mu^3 c_3 and k_4 = 3 sigma^4 c_2 + 6 mu^2 sigma^2 c_3 + mu^4 c_4.

    Parameters
    ----------
    noise : ngme_noise
        Normal, NIG, GAL or normal-NIG, such as ``ngme_result(fit, "ar").noise``.

    Returns
    -------
    Series
        skewness, kurtosis, excess_kurtosis, variance, sd, central_moment3 and central_moment4.

    Examples
    --------
    >>> float(noise_moments(noise_nig(nu=2)).excess_kurtosis)
    1.5
    """
    noise = as_noise(noise)
    factors = _CUMULANTS_OF_V[one_of(noise.noise_type, "noise with moments", _CUMULANTS_OF_V)]
    mu, sigma, nu, sigma_normal = _constants(noise)
    c2, c3, c4 = (factor and factor / nu**k for k, factor in enumerate(factors, 1))
    variance = sigma**2 + mu**2 * c2 + sigma_normal**2
    third = 3 * mu * sigma**2 * c2 + mu**3 * c3
    fourth = 3 * sigma**4 * c2 + 6 * mu**2 * sigma**2 * c3 + mu**4 * c4
    return pd.Series(
        {
            "skewness": third / variance**1.5,
            "kurtosis": fourth / variance**2 + 3,
            "excess_kurtosis": fourth / variance**2,
            "variance": variance,
            "sd": np.sqrt(variance),
            "central_moment3": third,
            "central_moment4": fourth + 3 * variance**2,
        }
    )


@checked_keywords
def noise_nig_moments(mu: float = 0, sigma: float = 1, nu: float = 1) -> pd.Series:
    """Return the `noise_moments` of NIG noise.

    Returns
    -------
    Series
    """
    return noise_moments(noise_nig(mu, sigma, nu))


@checked_keywords
def noise_gal_moments(mu: float = 0, sigma: float = 1, nu: float = 1) -> pd.Series:
    """Return the `noise_moments` of GAL noise.

    Returns
    -------
    Series
    """
    return noise_moments(noise_gal(mu, sigma, nu))


def _mixture(noise: ngme_noise, nu: float) -> tuple[np.ndarray, np.ndarray]:
    """Return values of V, and their log probabilities, out to the far tails."""
    if noise.law is None:
        return np.ones(1), np.zeros(1)
    spread = min(1, nu**-0.5)  # of log V
    t = np.arcsinh(_WIDEST_LOG_V / spread) * np.linspace(-1, 1, _POINTS)
    v = np.exp(spread * np.sinh(t))
    steps = spread * np.cosh(t) * (t[1] - t[0])
    log_weights = noise.law.log_density(np.array(nu), v) + np.log(v * steps)
    return v, log_weights


def _log_density(noise: ngme_noise, x: np.ndarray) -> np.ndarray:
    mu, sigma, nu, sigma_normal = _constants(noise)
    v, log_weights = _mixture(noise, nu)
    variances = sigma**2 * v + sigma_normal**2
    squares = (x[:, None] - mu * (v - 1)) ** 2 / variances
    return logsumexp(log_weights - (squares + np.log(2 * np.pi * variances)) / 2, axis=1)


def _divergence(reference: ngme_noise, other: ngme_noise) -> float:
    """Integrate over the log distance from -mu, where a GAL density may be infinite."""
    mu, sigma, _, sigma_normal = _constants(reference)
    distances = np.linalg.norm([mu, sigma, sigma_normal]) * np.geomspace(*_DISTANCES, _POINTS)
    steps = distances * np.log(distances[1] / distances[0])
    parts = np.zeros(_POINTS)
    for x in -mu - distances, -mu + distances:
        log_p = _log_density(reference, x)
        parts += steps * np.exp(log_p) * (log_p - _log_density(other, x))
    farthest = parts[distances > distances[-1] / 10].sum()
    return np.inf if farthest > _DIVERGENT * abs(parts).sum() else float(parts.sum())


def compare_noise_kld(
    x: ngme_noise,
    *others: ngme_noise,
    xlim: object = None,
    n_points: object = None,
    **named: ngme_noise,
) -> pd.Series:
    """Return the Kullback-Leibler divergence of each noise from the reference `x`, at h = 1.

    It is the integral of p log(p / q) over the whole line, with p the density of `x`.

    Parameters
    ----------
    x, *others, **named : ngme_noise
        Stationary noises.
    xlim, n_points
        Have no meaning here. ngme2 integrates from -10 to 10, whatever the scale.

    Returns
    -------
    Series
        By name; noises without one are noise_2, noise_3, ... It is infinite where the integral
        has not converged a million scales from the centre.

    Examples
    --------
    >>> from ngmepy import noise_normal
    >>> compare_noise_kld(noise_normal(1), wide=noise_normal(2)).round(4).to_dict()
    {'wide': 0.3181}
    """
    compared = {f"noise_{j}": other for j, other in enumerate(others, 2)} | named
    if not compared:
        raise TypeError("compare_noise_kld needs a noise to compare with the first")
    reference = as_noise(x)
    return pd.Series({name: _divergence(reference, as_noise(q)) for name, q in compared.items()})


@dataclass(frozen=True)
class Calibration:
    """The rate `lambda_` for `prior_inv_exp`, and the `nu_r` whose tail ratio is `rc_nu_r`."""

    lambda_: float
    nu_r: float
    rc_nu_r: float


@checked_keywords
def calibrate_inv_exp_lambda(
    r_target: float = 2,
    alpha: float = 0.1,
    c: float = 3,
    mu: float = 0,
    sigma: float = 1,
    h: float = 1,
    n_samples: object = None,
    nu_lower: object = None,
    nu_upper: object = None,
    tol: object = None,
    max_iter: object = None,
    max_expand: object = None,
    seed: object = None,
) -> Calibration:
    """Choose the rate of `prior_inv_exp` from how heavy the tails of NIG noise may be.

    Let U be the noise over sigma sqrt(h), and R(nu) = P(|U| > c) / P(|Z| > c) for a normal Z.
    nu_r is the largest nu at which R is `r_target`, and lambda = -nu_r log(alpha), so that the
    prior gives nu < nu_r the probability `alpha`.

    Parameters
    ----------
    r_target, alpha, c : float
    mu, sigma, h : float
        Those of the noise.
    n_samples, nu_lower, nu_upper, tol, max_iter, max_expand, seed
        Have no meaning here: R(nu) comes from `pnig`, and not from a simulation.

    Returns
    -------
    Calibration

    Examples
    --------
    >>> round(calibrate_inv_exp_lambda(r_target=2, alpha=0.1).nu_r, 1)
    6.5
    """
    r_target = number(r_target, "r_target", 1)
    alpha = number(alpha, "alpha", 0, 1)
    c = number(c, "c", 0)
    h = number(h, "h", 0)
    skew = number(mu, "mu") * np.sqrt(h) / number(sigma, "sigma", 0)

    def ratio(shape: float) -> float:
        law = -skew, skew, shape, 1
        return float((pnig(-c, *law) + pnig(c, *law, lower_tail=False)) / (2 * ndtr(-c)))

    ratios: list[float] = []
    for shape in _SHAPES:
        ratios.append(ratio(shape))
        if ratios[-1] >= r_target:
            break
    if not ratios[0] < r_target <= ratios[-1]:
        raise ValueError(
            f"no nu gives the tail ratio {r_target:g}; beyond c = {c:g} it runs from "
            f"{min(ratios):.3g} to {max(ratios):.3g}"
        )
    root = brentq(lambda each: ratio(each) - r_target, shape, _SHAPES[len(ratios) - 2])
    return Calibration(float(-root / h * np.log(alpha)), root / h, ratio(root))


calibrate_inv_exp_lambda_driven_nig = calibrate_inv_exp_lambda
