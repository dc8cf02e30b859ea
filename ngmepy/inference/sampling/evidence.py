"""The log-likelihood of a non-Gaussian model, by path sampling (Gelman and Meng, 1998).

The path pulls each u = log v towards a centre u0, by the factor exp(-tau c g(u - u0)) with
g(d) = e^d - 1 - d, which keeps v a GIG. For large tau the integral over u is Laplace's, so

    log p(y) = log p(y, u0) + sum log(2 pi / c) / 2 + int_0^inf sum (c E g - 1 / (2 + 2 tau)) dtau

The centres and the precisions c come from the posterior. So the integrand is small and smooth, even
with outliers that the Gaussian limit of the model could not explain.

A skewed row loses the variance gamma^2 var(v) on the way. Where sigma is near 0 that is nearly all
it has, and the v would jam against each other. So the path also adds to its nugget a share that
makes up for it, and the score of the nugget to the integrand.

Each chain follows the whole path, with one sweep at each node, and gives an estimate of its own. A
chain that lags behind errs one way going out and the other way coming back (Grosse, Ghahramani and
Adams, 2015). Half go each way, so the lag cancels to first order, and the gap shows what is left.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from _fieldquake.progress import progress
from ngmepy.inference.exact.likelihood import normal_likelihood
from ngmepy.inference.sampling.collapsed import Pack
from ngmepy.inference.sampling.scores import N_CHAINS
from ngmepy.linalg.lane_arithmetic import WIDTH
from ngmepy.model.point import Point

_LEAST_SPREAD = 1e-12  # of log v, where the posterior fixes v to within rounding
_LEAST_CENTRE = 1e-8  # a smaller variance cannot be factorised beside variances of 1
_PILOT = 0.1  # the share of the sweeps that reach the posterior, and again that find its centres
_FEWEST_NODES = 8
_LOOSENED = 0.2  # of a row's skewed variance, in the pilot; 0.1 to 0.3 freed the v alike
_MADE_UP = 0.5  # of the lost variance; it left the smallest gaps in series and fields at sigma = 0
_HALF_MADE_UP = 0.5  # the tau by which half of that has been added
_LAG = (
    8  # sweeps; the share of the gap that does not cancel is about the chains' lag over the nodes
)
_MOST_UNCANCELLED = 0.25  # as the truth lies between the two directions, half the gap from each


class _Path(NamedTuple):
    """The `centre` and precision `c` of each v, and what each row's `nugget` gains in all."""

    centre: np.ndarray
    c: np.ndarray
    nugget: np.ndarray


def given_v(point: Point, v: np.ndarray, nugget: np.ndarray | float = 0.0) -> float:
    """Return log p(y | v), with a further `nugget` in each row."""
    state = point.state
    excess = np.append(v, 1.0).take(point.system.mixing.group) - 1
    state = state._replace(d=state.d + state.gamma * excess, nugget=state.nugget + nugget + excess)
    return normal_likelihood(point.system, state)[0] + point.log_jacobian


def path_sampling(
    point: Point, each_pack: Callable[..., list[Any]], sweeps: int, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the log-likelihood and its Monte Carlo error, from about `sweeps` over all chains.

    ``each_pack(work, rng)`` returns ``work(number, pack, rng)`` for each of two packs.
    """
    length = sweeps / N_CHAINS
    pilot = int(np.ceil(_PILOT * length))
    mean_log_v, mean_v, _ = np.mean(each_pack(partial(_moments, point, pilot), rng), axis=0)
    c = 1 / (2 * np.maximum(np.log(mean_v) - mean_log_v, _LEAST_SPREAD))
    centre = np.maximum(mean_v, _LEAST_CENTRE)
    mixing = point.system.mixing
    path = _Path(centre, c, _MADE_UP * _skewed_variance(point, centre**2 / c))
    laplace = given_v(point, centre, path.nugget) + mixing.log_density(point.state.eta, centre)
    laplace += np.log(centre * np.sqrt(2 * np.pi / c)).sum()

    nodes = max(int(length) - 2 * pilot, _FEWEST_NODES)
    outward, back = each_pack(partial(_integrals, point, path, nodes), rng)
    scatter = (outward.var(ddof=1) + back.var(ddof=1)) / 2
    gap = outward.mean() - back.mean()
    error = np.sqrt(scatter / N_CHAINS + (min(_LAG / nodes, _MOST_UNCANCELLED) * gap) ** 2)
    return float(laplace + (outward.mean() + back.mean()) / 2), float(error)


def _skewed_variance(point: Point, variance: np.ndarray) -> np.ndarray:
    """Return gamma^2 times the `variance` of its v, for each row whose v is drawn at a leaf."""
    mixing = point.system.mixing
    skew = np.bincount(mixing.group + 1, point.state.gamma**2)[1:] / np.diff(mixing.indptr)
    return np.where(mixing.partner < 0, 0.0, np.append(skew * variance, 0.0).take(mixing.group))


def _typical_variance(point: Point) -> np.ndarray:
    """Return that of each v about the mode of log v under its prior, leaving out a heavy tail."""
    p, a, b = point.system.mixing.gig(point.state.eta)
    curvature = np.sqrt(p**2 + a * b)
    mode = np.where(p > 0, curvature + p, b) / np.where(p > 0, a, curvature - p)
    return mode**2 * curvature / (1 + curvature) ** 2


def _moments(
    point: Point, sweeps: int, number: int, pack: Pack, rng: np.random.Generator
) -> np.ndarray:
    """Return rough posterior means of log v, v and 1 / v, in three rows.

    The rows are loosened a little. Jammed v would stay where they began, and pass for well known.
    """
    pack.load([point.state] * WIDTH)
    pack.widen(_LOOSENED * _skewed_variance(point, _typical_variance(point)))
    pack.run(sweeps, rng)
    pack.run(sweeps, rng)
    return pack.means().moments.mean(axis=0)


def _integrals(
    point: Point,
    path: _Path,
    nodes: int,
    number: int,
    pack: Pack,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each chain's integral along the path: outward for pack 0, and otherwise back."""
    z, weights = special.roots_legendre(nodes)
    centre, c, nugget = path
    rule = list(zip((1 + z) / (1 - z), 2 * weights / (1 - z) ** 2, strict=True))
    posterior = pack.v.copy()
    if number:
        rule.reverse()
        pack.v[:] = centre[:, None]
    prior = pack.gig.copy()
    pull = np.column_stack([c, 2 * c / centre, 0 * c])[..., None]  # on p, a and b
    kept = point.system.mixing.kept
    integrals = np.zeros(WIDTH)
    for tau, width in progress(rule, desc="llf", disable=bool(number) or None):
        pack.gig[:] = prior + tau * pull
        pack.widen(nugget * tau / (_HALF_MADE_UP + tau))
        pack.run(1, rng)
        means = pack.means()
        g = means.moments[:, 1] / centre - 1 - means.moments[:, 0] + np.log(centre)
        # A v that was not integrated out is noisy; (u - u0) D + 1 has mean 0 and cancels that.
        control = means.stein[:, 1] - np.log(centre[kept]) * means.stein[:, 0]
        g[:, kept] += control / (2 * c[kept] * (1 + tau))
        by_nugget = means.nugget @ nugget * _HALF_MADE_UP / (_HALF_MADE_UP + tau) ** 2
        integrals += width * (g @ c - len(c) / (2 + 2 * tau) - by_nugget)
    pack.v[:] = posterior
    return integrals
