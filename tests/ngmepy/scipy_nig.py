"""SciPy's NIG law in our parameters, as a reference that shares no code with ngmepy."""

import numpy as np
from scipy import stats


def scipy_nig(mu, sigma, nu, place=None):
    """Return the law of place + mu V + sigma sqrt(V) Z, which by default has mean 0."""
    skew = mu * nu**0.5 / sigma
    place = -mu if place is None else place
    return stats.norminvgauss(np.hypot(nu, skew), skew, place, sigma * nu**0.5)
