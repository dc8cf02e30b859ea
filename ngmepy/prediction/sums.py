"""The law of T = G mu, where each row of G weights some rows' expected responses mu = h(eta).

For a hurdle, mu is the product of its parts' means, and their errors are independent.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from _fieldquake.threads import single_threaded_blas
from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.prediction.means import reflected
from ngmepy.prediction.predictive import Chunks, Node, Predictive


class Sums(NamedTuple):
    """An estimate of each sum, its standard error, and the limits of its interval."""

    mean: np.ndarray
    se: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def _linear_variance(law: Predictive, node: Node, G: sparse.csr_array) -> np.ndarray:
    """Return the variance of G eta at a `node`, with the axes of the posterior that have none."""
    A = sparse.csr_array(G @ node.linear.A)
    X = G @ node.linear.X
    variance = node.law.sum_variances(A)
    for changes in node.law.loadings(), law.slopes(node.law):
        for change in changes:
            variance += (A @ change.W + X @ change.beta) ** 2
    return variance


def of_normal(law: Predictive, G: sparse.csr_array, alpha: float) -> Sums:
    """Return the sums of a normal linear predictor, which are normal at each node."""
    means = []
    variances = []
    with single_threaded_blas():
        for node in law.laws():
            weights = G @ sparse.diags_array(law.gain(node.theta))
            means.append(weights @ (node.linear.offset + node.targets.value(node.law.mean)))
            variances.append(_linear_variance(law, node, weights))
    found = NormalMixture(np.array(means), np.array(variances))
    return Sums(found.mean, found.sd, found.quantile(alpha / 2), found.quantile(1 - alpha / 2))


class Expansion:
    """The sums to second order about the mode of the fields, at known parameters.

    With v the variance of eta and s its mean less its mode, E mu = h + h' s + h'' v / 2. That is
    the epsilon method of Thorson and Kristensen (2016, Fisheries Research 175).

    Parameters
    ----------
    laws : list of Predictive
        One for each part, whose posterior has one node.
    G : csr_array

    Attributes
    ----------
    plug_in, correction : ndarray
        The sums at the mode, and what their means add to those.
    """

    def __init__(self, laws: list[Predictive], G: sparse.csr_array) -> None:
        self._laws = laws
        self._nodes = [next(law.laws()) for law in laws]
        modes = [node.linear.offset + node.targets.value(node.law.mode) for node in self._nodes]
        means = [
            law.link.mean(reflected(law.link, at)) for law, at in zip(laws, modes, strict=True)
        ]
        self.plug_in = G @ np.prod(means, axis=0)
        self.correction = np.zeros(G.shape[0])
        self._gradients = []
        for k, (law, node, mode) in enumerate(zip(laws, self._nodes, modes, strict=True)):
            others = np.prod(means[:k] + means[k + 1 :], axis=0)
            slope, bend = law.link.mean_slopes(reflected(law.link, mode))
            shift = node.linear.offset + node.targets.value(node.law.mean) - mode
            variance = node.targets.variance(node.law)
            self.correction += G @ (others * (slope * shift + bend * variance / 2))
            self._gradients.append(G @ sparse.diags_array(others * slope))

    def se(self) -> np.ndarray:
        """Return the standard errors of `plug_in`, by the delta method."""
        parts = zip(self._laws, self._nodes, self._gradients, strict=True)
        return np.sqrt(np.sum([_linear_variance(*part) for part in parts], axis=0))


def about(mean: np.ndarray, relative_error: np.ndarray, alpha: float) -> Sums:
    """Return the sums whose logarithms are normal about that of `mean`."""
    factor = np.exp(-ndtri(alpha / 2) * relative_error)
    return Sums(mean, mean * relative_error, mean / factor, mean * factor)


def summed(chunks: Chunks, G: sparse.csr_array, n_draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the means of the sums and their draws, given joint draws of the rows."""
    columns = G.tocsc()
    means = np.zeros(G.shape[0])
    draws = np.zeros((G.shape[0], n_draws))
    first = 0
    for own_means, own_draws in chunks:
        weights = columns[:, first : first + len(own_means)]
        means += weights @ own_means
        draws += weights @ own_draws
        first += len(own_means)
    return means, draws
