"""The log-likelihood of a non-Gaussian model, by path sampling from its Gaussian limit.

Along the path, each shape is eta / s^3 and each row is rescaled to keep its variance. At s = 0 the
likelihood is exact, and its slope in s is a mean score, integrated by Gauss-Legendre quadrature.
"""

import numpy as np

from _fieldquake.progress import progress
from ngmepy.inference.gaussian import normal_likelihood
from ngmepy.inference.gibbs import Sampler
from ngmepy.model.point import Point, State
from ngmepy.model.system import System
from ngmepy.parameters import differentiate

N_NODES, BATCHES, BURN_IN = 16, 8, 30


def log_likelihood(
    system: System, theta: np.ndarray, sweeps: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the log-likelihood and its Monte Carlo error, from `sweeps` sweeps in all."""
    point, mixing = Point(system, theta), system.mixing
    B, d, gamma, nugget, eta = point.state
    skew = gamma**2 * np.append(1 / eta, 0).take(mixing.group) / (1 + nugget)

    def log_scale(s: np.ndarray) -> np.ndarray:
        return np.log((1 + skew * s**3) / (1 + skew)) / 2

    def state_at(s: float) -> State:
        scale = np.exp(log_scale(np.array(s)))
        return State(B * scale[system.pattern.rows], d * scale, gamma, nugget, eta / (s or 1) ** 3)

    value = normal_likelihood(system, state_at(0))[0] + log_scale(np.zeros(1)).sum()
    value += point.log_jacobian
    if not mixing.size:
        return float(value), 0.0
    nodes, weights = np.polynomial.legendre.leggauss(N_NODES)
    v, variance, length = mixing.start, 0.0, max(sweeps // (N_NODES * BATCHES), 1)
    for s, weight in progress(list(zip((nodes + 1) / 2, weights / 2, strict=True)), desc="llf"):
        state, (stretch,) = state_at(s), differentiate(log_scale, np.array([s]))[1]
        sampler, slopes = Sampler(system.gram, mixing, state), []
        v = sampler.burn(v, BURN_IN, rng)
        for _ in range(BATCHES):
            v, adjoint, *_ = sampler.run(v, length, rng)
            by_row = np.bincount(system.pattern.rows, adjoint.B * state.B, len(d))
            slopes.append(
                stretch @ (1 + by_row + adjoint.d * state.d) - 3 / s * adjoint.eta @ state.eta
            )
        value += weight * np.mean(slopes)
        variance += weight**2 * np.var(slopes, ddof=1) / BATCHES
    return float(value), float(np.sqrt(variance))
