"""The random effects of one grouping factor, which a formula writes as ``(1 + x | g)``."""

import itertools
from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy import linalg, sparse

from ngmepy.formula.r.printing import assignment
from ngmepy.formula.r.values import as_text
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain
from ngmepy.operators.labels import sorted_levels
from ngmepy.operators.matrices import Matrix, eye
from ngmepy.operators.nodes import check_size
from ngmepy.operators.sites import Sites
from ngmepy.parameters import Block, spans, standardiser
from ngmepy.spec import specification


class _Covariance:
    """The covariance of one level's effects, which is block diagonal.

    Its parameters belong to covariates that are orthonormal within each block, so that their units
    and origins do not matter. They are the log standard deviations, then artanh of the partial
    correlations (Lewandowski, Kurowicka and Joe 2009, Journal of Multivariate Analysis 100). A
    singular covariance, which is a common estimate, then lies at the end of a straight ridge.

    Attributes
    ----------
    rows, cols : ndarray
        The pairs of effects that are correlated, below the diagonal.
    """

    def __init__(self, X: np.ndarray, sizes: list[int]) -> None:
        self.q = X.shape[1]
        blocks = spans([range(size) for size in sizes])
        parts = [standardiser(X[:, at], "the covariates of the random effect") for at in blocks]
        self._to_given = np.linalg.inv(linalg.block_diag(*parts))
        self.together = linalg.block_diag(*(np.ones((size, size), bool) for size in sizes))
        self.rows, self.cols = np.nonzero(np.tril(self.together, -1))

    def root(self, theta: np.ndarray) -> np.ndarray:
        """Return an R whose R R' is the covariance, for the covariates as they were given."""
        partial = np.eye(self.q, dtype=theta.dtype)
        partial[self.rows, self.cols] = np.tanh(theta[self.q :])
        # Each partial correlation takes its share of the variance that those before it have left.
        left = np.ones_like(partial)
        left[self.rows, self.cols + 1] = 1 / np.cosh(theta[self.q :])
        return self._to_given @ (np.exp(theta[: self.q, None]) * partial * left.cumprod(axis=1))

    def reported(self, theta: np.ndarray) -> np.ndarray:
        """Return the standard deviations and then the correlations."""
        root = self.root(theta)
        covariance = root @ root.T
        sd = np.sqrt(covariance.diagonal())
        return np.append(sd, covariance[self.rows, self.cols] / sd[self.rows] / sd[self.cols])

    def block(self, effects: list[str]) -> Block:
        """Return the parameters, named after these `effects`."""
        names = [f"sd_{effect}" for effect in effects]
        names += [
            f"cor_{effects[j]}_{effects[i]}" for i, j in zip(self.rows, self.cols, strict=True)
        ]
        start = np.zeros(len(names))
        is_scale = np.arange(len(names)) < self.q
        return Block(names, start, self.reported, guesses=[start], shift=1 * is_scale)


@specification
class grouped(Operator):
    """Coefficients that are drawn once for each level of a factor, as in lme4.

    The map is a pair: each row's level, and its covariates. A single effect has the noise's sigma
    as its standard deviation.

    Parameters
    ----------
    blocks : list of list of str
        The names of the covariates. Those in one list are correlated.

    References
    ----------
    Bates, Maechler, Bolker and Walker (2015). Fitting linear mixed-effects models using lme4.
    Journal of Statistical Software 67(1), 1-48.
    """

    product: ClassVar[bool] = True
    spans_replicates: ClassVar[bool] = True
    listed: ClassVar[bool] = False
    blocks: list[list[str]]

    @property
    def effects(self) -> list[str]:
        """The names of the coefficients of one level, in the order of their nodes."""
        return list(itertools.chain(*self.blocks))

    def build(self, sites: Sites) -> Structure:
        q = len(self.effects)
        X = sites.map[1].reshape(-1, q).astype(float)
        domain = _domain(as_text(sites.map[0]), X)
        n_levels = domain.n // q
        title = f"Random effects of {n_levels:,} levels"
        covariance = _Covariance(X[sites.fitted], [len(block) for block in self.blocks])
        standard = Structure(title, eye(domain.n), lambda _: 0.0, np.ones(domain.n), [], domain)
        if q == 1:
            return replace(standard, lines=lambda _: [f"effect: {self.effects[0]}"])

        # The covariance goes into Z, as in lme4. In K its inverse would grow without bound.
        block = covariance.block(self.effects)
        rows, cols = np.nonzero(covariance.together)
        corners = q * np.arange(n_levels)[:, None]
        Z = Matrix(
            (corners + rows).ravel(),
            (corners + cols).ravel(),
            (domain.n, domain.n),
            lambda theta: np.tile(covariance.root(theta)[rows, cols], n_levels),
        )
        return replace(
            standard,
            blocks=[block],
            Z=Z,
            own_scale=True,
            standard_noise=True,
            lines=lambda theta: list(map(assignment, block.names, block.link(theta))),
        )


def _domain(labels: np.ndarray, X: np.ndarray) -> Domain:
    """Return a node for each level and covariate, in which the covariates run fastest."""
    n, q = X.shape
    level, names = sorted_levels(labels)
    size = q * len(names)
    check_size(size)
    columns = q * level[:, None] + np.arange(q)
    A = sparse.csr_array((X.ravel(), columns.ravel(), q * np.arange(n + 1)), (n, size), copy=True)
    A.eliminate_zeros()
    return Domain(np.arange(1.0, size + 1), np.zeros(size, int), A, labels=np.repeat(names, q))
