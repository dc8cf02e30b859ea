"""Matern fields as solutions of (kappa^2 - Laplacian)^(alpha / 2) W = noise."""

from dataclasses import replace
from functools import partial
from math import gamma
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import number, one_of
from ngmepy.formula.r.printing import assignment, r_format
from ngmepy.operators.anisotropy import angle, anisotropy_block, elongation, metric
from ngmepy.operators.barrier import RANGE_FRACTION, BarrierLike, plain_barrier
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.beyond import continue_beyond
from ngmepy.operators.domain import Domain, MeshLike
from ngmepy.operators.elements import Elements, planar_elements
from ngmepy.operators.matrices import Matrix, combination, constant, diagonal, log_determinant
from ngmepy.operators.rational import fractional_power
from ngmepy.operators.sites import FittedMap, Sites
from ngmepy.parameters import Block, Function, linear, scalar, spans
from ngmepy.spec import either, specification

MAX_ALPHA = 4
"""The rational approximation has one more pole than zeros, which serves up to this smoothness."""

OFF_WHOLE = 1e-3
"""An estimated alpha starts this far from 2, where the rational approximation is not unique."""

ALPHA_REACH = 6.0
"""On the logit scale, this takes alpha to within 1% of either end of its range."""


Kappa = TypeVar("Kappa", float, complex, np.ndarray)


def unit_variance_scale(kappa: Kappa, alpha: float, dim: int) -> Kappa:
    """Return the standard deviation of a Matern field whose noise has variance 1.

    With s = alpha - dim / 2, its square is Gamma(s) / (Gamma(alpha) (4 pi)^(dim/2) kappa^(2 s)).
    `kappa` may be a real or complex number or array.
    """
    s = alpha - dim / 2
    return np.sqrt(gamma(s) / gamma(alpha) / (4 * np.pi) ** (dim / 2)) / kappa**s


@specification
class matern(Operator):
    """A Matern field on a line or in the plane, with natural boundaries.

    With C the lumped mass and G the stiffness matrix, L = diag(kappa^2) C + G and h = diag C.
    K is L for alpha = 2 and L C^-1 L for alpha = 4. sigma scales the noise, and is not the
    field's standard deviation. The correlation is about 0.14 at sqrt(8 alpha - 4 dim) / kappa.

    Parameters
    ----------
    mesh : Mesh1D or Mesh2D, optional
        On a line, by default the distinct values of the map, less any that are closer to the one
        before than 2% of the median gap.
    alpha : float
        The smoothness, above dim / 2 and at most 4. Values other than 2 and 4 use a rational
        approximation.
    fix_alpha : bool
        False estimates alpha.
    kappa : float, optional
        The inverse length scale; 1 in a simulation, and chosen from the data to start a fit.
    theta_kappa, B_kappa : array_like, optional
        A kappa exp(B_kappa theta_kappa) that varies over the nodes.
    rational_order : {1, 2, 3, 4}
        The degree of the numerator of the approximation.
    theta_K, B_K : array_like, optional
        Older names of `theta_kappa` and `B_kappa`.
    anisotropy : bool or (float, float)
        True lets the range depend on the direction: G holds the integrals of grad' H grad, where
        H is symmetric with determinant 1. A pair gives the longest range over the shortest, and
        the direction of the longest in degrees anticlockwise from the first coordinate.
    barrier : polygons or array_like of bool, optional
        Land that the correlation must go round, or a mask of its triangles. With f the
        `range_fraction`, those count f^2 times in G and in h, and L has the full mass matrix.
    range_fraction : float
        The range within the barrier, as a share of that outside.
    like : str, optional
        The name of another term, whose Matern field has the same parameters but for the noise's.
        All arguments are then that field's, and so is the mesh unless one is given.
    map : array_like, optional
        As in ngme2, the nodes on a line, which serve only if there is no `mesh`.

    Returns
    -------
    Operator

    References
    ----------
    Lindgren, Rue and Lindstrom (2011). An explicit link between Gaussian fields and Gaussian Markov
    random fields: the stochastic partial differential equation approach. JRSS B 73, 423-498.

    Bolin (2014). Spatial Matern fields driven by non-Gaussian noise. Scandinavian Journal of
    Statistics 41, 557-579.

    Bakka, Vanhatalo, Illian, Simpson and Rue (2019). Non-stationary Gaussian models with physical
    barriers. Spatial Statistics 29, 268-288.
    """

    mesh: MeshLike = None
    alpha: float = 2
    fix_alpha: bool = True
    kappa: float | None = None
    theta_kappa: ArrayLike | None = None
    rational_order: int = 2
    B_kappa: ArrayLike | None = None
    theta_K: ArrayLike | None = None
    B_K: ArrayLike | None = None
    anisotropy: bool | ArrayLike = False
    barrier: BarrierLike = None
    range_fraction: float = RANGE_FRACTION
    like: str | None = None
    map: MeshLike = None

    @property
    def own_mesh(self) -> MeshLike:
        """The mesh that was given under either name."""
        return self.map if self.mesh is None else self.mesh

    def for_map(self, map: FittedMap) -> "matern":
        return self if self.barrier is None else replace(self, barrier=plain_barrier(self.barrier))

    def build(self, sites: Sites) -> Structure:
        if self.like is not None:
            raise ValueError("like= needs a formula, and a field that stands alone or in tp()")
        if self.barrier is None and self.range_fraction != RANGE_FRACTION:
            raise ValueError("range_fraction needs barrier=")
        lay_out = partial(self._on, n_replicates=sites.n_replicates)
        if not sites.fitted.all() and sites.map.ndim == 1 and not sites.integer:
            fitted = self._domain(sites.take(sites.settled()))
            if not fitted.has_splines and fitted.outside(sites.points(1), sites.replicate).any():
                return continue_beyond(fitted, sites, lay_out, self._correlation_on_line)
        return lay_out(self._domain(sites))

    def _domain(self, sites: Sites) -> Domain:
        return Domain.of(self.own_mesh, sites, "never", (1, 2), smooth=True, splines=True)

    @property
    def _has_whole_power(self) -> bool:
        """Whether K is a power of L, and needs no approximation."""
        return self.fix_alpha and self.alpha in (2, 4)

    def _smoothness(self, dim: int, theta: np.ndarray) -> float | np.ndarray:
        """Return alpha. If it is estimated, the first parameter is its logit within its range."""
        if self.fix_alpha:
            return float(self.alpha)
        return dim / 2 + (MAX_ALPHA - dim / 2) / (1 + np.exp(-theta[:1]))

    def _correlation_on_line(self, theta: np.ndarray, distance: np.ndarray) -> np.ndarray:
        """Return 2^(1 - s) / Gamma(s) (kappa d)^s K_s(kappa d), where s = alpha - 1/2."""
        from scipy import special

        s = self._smoothness(1, theta) - 0.5
        scaled = np.exp(theta[-1]) * distance
        return 2 ** (1 - s) / special.gamma(s) * scaled**s * special.kv(s, scaled)

    def _blocks(self, domain: Domain, n_replicates: int) -> list[Block]:
        """Return the blocks of alpha and of the anisotropy, if there are any, and that of kappa."""
        dim = domain.loc.ndim
        alpha = self.alpha
        if not self._has_whole_power:
            alpha = number(alpha, "alpha", dim / 2, MAX_ALPHA)
        log_kappa = None if self.kappa is None else np.log(number(self.kappa, "kappa", 0))
        start = either(kappa=log_kappa, theta_kappa=self.theta_kappa, theta_K=self.theta_K)
        basis = either(B_kappa=self.B_kappa, B_K=self.B_K)
        kappa = linear("kappa", start, basis, domain.n, np.exp, n_replicates)
        guesses = np.sqrt(8 * alpha - 4 * dim) / domain.lengths()
        kappa.guesses = [kappa.constant(np.log(each)) for each in guesses]
        directions = anisotropy_block(self.anisotropy)
        shape = [kappa] if directions is None else [directions, kappa]
        if self.fix_alpha:
            return shape
        if alpha == 2:
            alpha += OFF_WHOLE
        logit = np.log((alpha - dim / 2) / (MAX_ALPHA - alpha))
        link = partial(self._smoothness, dim)
        return [scalar("alpha", logit, link=link, reach=ALPHA_REACH), *shape]

    def _on(self, domain: Domain, n_replicates: int) -> Structure:
        blocks = self._blocks(domain, n_replicates)
        kappa = blocks[-1]
        places = dict(zip([block.role for block in blocks], spans(blocks), strict=True))
        directions = places.get("anisotropy")
        c, mass, stiffness = self._elements(domain, kappa, directions is not None)
        smoothness = partial(self._smoothness, domain.loc.ndim)

        def kappa_squared(theta: np.ndarray) -> np.ndarray:
            return np.exp(2 * kappa.spread(theta[-len(kappa) :]))

        def lines(theta: np.ndarray) -> list[str]:
            shown = [] if self._has_whole_power else [assignment("alpha", smoothness(theta))]
            if directions:
                shown.append(assignment("ratio of ranges", elongation(theta[directions]) ** 2))
                shown.append(assignment("angle", angle(theta[directions])))
            if kappa.basis is None:
                return [*shown, assignment("kappa", np.exp(theta[-1]))]
            return [*shown, f" theta_K =  {' '.join(r_format(theta[-len(kappa) :], 2))} "]

        def H(theta: np.ndarray) -> np.ndarray:
            return metric(theta[directions]) if directions else np.ones(1)

        if kappa.basis is None:
            L = combination([mass, *stiffness], lambda t: np.append(kappa_squared(t), H(t)))
        else:
            L = diagonal(domain.n, lambda t: kappa_squared(t) * c) + combination(stiffness, H)
        if self._has_whole_power:
            K, logdet = self._whole_power(L, c)
            return Structure("Matern", K, logdet, c, blocks, domain, lines=lines)

        def lowest(theta: np.ndarray) -> np.ndarray:
            values = kappa_squared(theta)
            return values[values.real.argmin()]

        order = int(one_of(self.rational_order, "rational_order", (1, 2, 3, 4)))
        K, Z = fractional_power(L, c, lowest, lambda theta: smoothness(theta) / 2, order)
        logdet = log_determinant(K, definite=True)
        return Structure("Matern", K, logdet, c, blocks, domain, Z, lines=lines)

    def _elements(self, domain: Domain, kappa: Block, directional: bool) -> Elements:
        """Return h, and the matrices of which L is a combination."""
        if self.barrier is None and not directional:
            c, G = domain.fem()
            return Elements(c, sparse.diags_array(c), [G])
        if domain.loc.ndim == 1:
            raise ValueError("anisotropy and barrier need a mesh in the plane")
        is_plain = self.fix_alpha and self.alpha == 2 and kappa.basis is None
        if self.barrier is not None and not is_plain:
            raise ValueError("a barrier needs alpha = 2 and one kappa")
        fraction = number(self.range_fraction, "range_fraction", 0)
        return planar_elements(domain.meshes, self.barrier, fraction, directional)

    def _whole_power(self, L: Matrix, c: np.ndarray) -> tuple[Matrix, Function]:
        """Return L or L C^-1 L, and its log-determinant."""
        logdet = log_determinant(L, definite=True)
        if self.alpha == 2:
            return L, logdet
        log_mass = np.log(c).sum()
        K = L @ constant(sparse.diags_array(1 / c)) @ L
        return K, lambda theta: 2 * logdet(theta) - log_mass
