"""The normal factors, or sites, that stand for the data in expectation propagation.

Rows with the same row of A see the fields through one number, and share one site. So a model with
one random intercept has a site for each effect, and the method is then exact quadrature.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import roots_hermitenorm

from ngmepy.model.rows import Values
from ngmepy.model.system import System
from ngmepy.responses import ResponseRows

_FEWEST_NODES = 8
_MOST_DOUBLINGS = 8  # of that number
_REACH = 12.0  # sds; a tilted law has tails at most about twice as wide
_WIDEST = 32.0  # the mean variance of eta; it is ten times that of the logistic law
_VARIANCE_A_NODE = 1 / 16  # of eta; the logistic function is then integrated to about 1e-9
_ROWS_AT_ONCE = 2048  # so that the work on them stays in the cache


class Sites(NamedTuple):
    """Each row's share of a site: exp(pull e - weight e^2 / 2), with e the distance from `eta`."""

    eta: np.ndarray
    pull: np.ndarray
    weight: np.ndarray

    def about(self, eta: np.ndarray) -> "Sites":
        """Return the same sites, written about another `eta`."""
        return Sites(eta, self.pull - self.weight * (eta - self.eta), self.weight)


class Match(NamedTuple):
    """What the true density of each site's rows makes of the normal law of their eta.

    Attributes
    ----------
    sites : Sites
        Those that give the same mean and variance.
    log_ratio : float
        The sum of log E(density / site).
    slopes : ndarray
        Its derivatives in the parameters of the family.
    """

    sites: Sites
    log_ratio: float
    slopes: np.ndarray


class _Batch(NamedTuple):
    """Some whole sites: their `rows`, the `site` of each, and the matrix that sums over each."""

    rows: np.ndarray
    response: ResponseRows
    site: np.ndarray
    total: sparse.csr_array


@cache
def _rule(n: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and the log weights of Gauss's rule for the standard normal law."""
    nodes, weights = roots_hermitenorm(n)
    kept = np.abs(nodes) < _REACH
    return nodes[kept], np.log(weights[kept] / weights.sum())


class Matcher:
    """Matches moments for the observed rows of `system`."""

    def __init__(self, system: System) -> None:
        assert system.response is not None
        self._unit = system.response.typical_slope() ** -2
        A = system.A
        # Only equal rows have equal products with an arbitrary vector.
        site = np.unique(A @ np.random.default_rng(0).random(A.shape[1]), return_inverse=True)[1]
        order = np.argsort(site, kind="stable")
        starts = np.searchsorted(site[order], site[order][::_ROWS_AT_ONCE])
        self._batches = []
        for rows in np.split(order, np.unique(starts)[1:]):
            own = site[rows] - site[rows[0]]
            total = sparse.csr_array((np.ones(len(rows)), (own, np.arange(len(rows)))))
            self._batches.append(_Batch(rows, system.response.take(rows), own, total))

    def __call__(self, sites: Sites, variance: np.ndarray, values: Values) -> Match:
        """Return the match for `sites` that are written about the mean of eta.

        Raises `numpy.linalg.LinAlgError` where the fields swamp the scatter of the response. The
        likelihood is flat there, and the work has no bound.
        """
        if not variance.mean() < _WIDEST * self._unit:
            raise np.linalg.LinAlgError("the fields are too wide for quadrature")
        matched = np.empty((3, len(variance)))
        parts = []
        for batch in self._batches:
            own = Sites(*(part[batch.rows] for part in sites))
            parts.append(_match(batch, own, variance[batch.rows].clip(0), self._unit, values))
            matched[:, batch.rows] = parts[-1].sites
        log_ratio = sum(part.log_ratio for part in parts)
        return Match(Sites(*matched), log_ratio, np.sum([part.slopes for part in parts], axis=0))


def _within_link(
    batch: _Batch, eta: np.ndarray, centre: np.ndarray
) -> tuple[np.ndarray, np.ndarray | bool]:
    """Return `eta` with its `centre` where the link gives no mean, and each site's other nodes."""
    link = batch.response.family.link_function
    if link.is_unbounded:
        return eta, True
    is_beyond = np.isnan(link.scale(eta))
    return np.where(is_beyond, centre[:, None], eta), batch.total @ is_beyond == 0


def _match(
    batch: _Batch, sites: Sites, variances: np.ndarray, unit: float, values: Values
) -> Match:
    """Integrate exp(h), with h = log density - log site, over each site's normal law.

    Under the law that exp(h) tilts, the variance is c + c^2 k, with k = E h'' + Var h'. That form
    holds its digits as c nears 0. `unit` is the variance of eta that is 1 on a log or logit scale.
    """
    total = batch.total
    variance = variances[total.indptr[:-1]]
    wanted = max(variance.max() / unit / _VARIANCE_A_NODE / _FEWEST_NODES, 1)
    nodes, log_weights = _rule(_FEWEST_NODES << int(min(np.ceil(np.log2(wanted)), _MOST_DOUBLINGS)))
    shift = np.sqrt(variance)[:, None] * nodes
    eta = sites.eta[:, None] + shift[batch.site]
    eta, is_possible = _within_link(batch, eta, sites.eta)
    density = batch.response.derivatives(eta, values)
    pull = (total @ sites.pull)[:, None]
    weight = total @ sites.weight
    log_terms = total @ density.value - shift * (pull - weight[:, None] * shift / 2) + log_weights
    log_terms = np.where(is_possible, log_terms, -np.inf)
    top = log_terms.max(axis=1)
    chances = np.exp(log_terms - top[:, None])
    sums = chances.sum(axis=1)
    chances /= sums[:, None]
    row_chances = chances[batch.site]

    bend = -np.vecdot(row_chances, density.second)
    slope = total @ density.first - pull + weight[:, None] * shift
    slope -= np.vecdot(chances, slope)[:, None]
    k = weight - total @ bend + np.vecdot(chances, slope**2)
    missing = weight - k / (1 + variance * k) - total @ bend
    size = np.abs(bend) + np.finfo(float).tiny
    matched = Sites(
        eta=np.vecdot(row_chances, eta),
        pull=np.vecdot(row_chances, density.first),
        weight=bend + missing[batch.site] * (size / (total @ size)[batch.site]),
    )
    slopes = [np.vdot(row_chances, each[0]) for each in batch.response.slopes(eta, values)]
    return Match(matched, (top + np.log(sums)).sum(), np.array(slopes))
