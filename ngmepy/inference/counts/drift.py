"""How log v moves with the shape eta, when its quantile under the prior is held."""

from collections.abc import Callable

import numpy as np
from scipy.special import erfcx, gammainc, gammaincc, gammaln

from ngmepy.noise.gal import Gamma
from ngmepy.noise.mixing_law import Law
from ngmepy.noise.nig import InverseGaussian
from ngmepy.noise.student import InverseGamma

_STEP = 1e-6  # of a difference in the shape, relative to it


def _inverse_gaussian(eta: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Differentiate F = Phi((v - 1) r) + exp(2 eta) Phi(-(v + 1) r), with r = sqrt(eta / v)."""
    root = np.sqrt(eta / v)
    return 1 / eta - np.sqrt(2 * np.pi) * erfcx((v + 1) * root / np.sqrt(2)) / root


def _gamma(eta: np.ndarray, v: np.ndarray) -> np.ndarray:
    """Differentiate F = P(eta, eta v), by way of whichever tail is the smaller."""
    z = eta * v
    other = eta * (1 + _STEP)
    change = np.empty(len(v))
    low = v < 1
    change[low] = gammainc(other[low], z[low]) - gammainc(eta[low], z[low])
    change[~low] = gammaincc(eta[~low], z[~low]) - gammaincc(other[~low], z[~low])
    density = np.exp(eta * np.log(z) - z - gammaln(eta))  # of log v
    return -(change / _STEP / density.clip(np.finfo(float).tiny) + 1) / eta


def _inverse_gamma(eta: np.ndarray, v: np.ndarray) -> np.ndarray:
    return -_gamma(eta / 2, 1 / v) / 2


DRIFTS: dict[type[Law], Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    InverseGaussian: _inverse_gaussian,
    Gamma: _gamma,
    InverseGamma: _inverse_gamma,
}
"""For each law, d log v / d eta = -(dF / d eta) / (dF / d log v)."""
