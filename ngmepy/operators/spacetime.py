"""The advection-diffusion model in space and time."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import number, numbers, one_of
from ngmepy.errors import SizeError
from ngmepy.formula.r.printing import assignment
from ngmepy.mesh import Mesh2D, directional_fem
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain
from ngmepy.operators.matrices import Matrix, constant, diagonal, log_determinant, place
from ngmepy.operators.sites import Sites
from ngmepy.operators.tp import MeshPair, mesh_pair, product_domain
from ngmepy.parameters import Block, Function, identity, linear, scalar, spans
from ngmepy.spec import either, specification

LOG_CC = 0
LOG_KAPPA = 1
"""Their places in theta. The coefficients of the velocity follow."""

MEMORY_GUESS = 3
"""A fit starts from a field that decays over this many time steps."""

PECLET_STEP = 2
"""A large step in the velocity changes the Peclet number over a middling range by this much."""

VELOCITY_REACH = 100.0
"""The velocity is not on a log scale, so it needs more large steps than other parameters."""

STEP_DIGITS = 12
"""Time steps that agree to this many digits share one factorisation."""


class _Transport:
    """The spatial operator L = kappa^2 C + lambda G + advection, as a function of theta."""

    def __init__(self, space: Domain, plane: Mesh2D, diffusion: float, blocks: list[Block]) -> None:
        self.n = space.n
        self.mass, self._stiffness = space.fem()
        self._diffusion = diffusion
        self._directional = directional_fem(plane)
        self._gamma = list(zip(blocks, spans(blocks), strict=True))[LOG_KAPPA + 1 :]
        self._step = 0

    def in_step(self, step: int) -> "_Transport":
        """Return the operator of one step, where the velocity changes with time."""
        other = copy(self)
        other._step = step
        return other

    def _velocity(self, axis: int, theta: np.ndarray) -> np.ndarray:
        block, at = self._gamma[axis]
        if block.basis is None:
            return theta[at]
        return block.basis[self._step * self.n :][: self.n] @ theta[at]

    def L(self) -> Matrix:
        """Return the operator without stabilisation."""
        L = diagonal(self.n, lambda theta: np.exp(2 * theta[LOG_KAPPA]) * self.mass)
        L += constant(self._diffusion * self._stiffness)
        for axis, B in enumerate((self._directional.Bx, self._directional.By)):
            L += diagonal(self.n, partial(self._velocity, axis)) @ constant(B.T)
        return L

    def _upwind(self, axis: int, theta: np.ndarray) -> np.ndarray:
        """Return gamma sqrt(tau), with tau = d^2 / (4 lambda sqrt(9 + Pe^2)).

        d^2 is a node's area and Pe = speed d / (2 lambda). tau then runs smoothly between the
        optimal values for pure diffusion, d^2 / (12 lambda), and pure advection, d / (2 speed).
        """
        speed_squared = self._velocity(0, theta) ** 2 + self._velocity(1, theta) ** 2
        peclet_squared = self.mass * speed_squared / (2 * self._diffusion) ** 2
        tau = self.mass / (4 * self._diffusion * np.sqrt(9 + peclet_squared))
        return self._velocity(axis, theta) * np.sqrt(tau)

    def streamline_diffusion(self) -> Matrix:
        """Return the integrals of tau (gamma . grad u) (gamma . grad v)."""
        fem = self._directional
        x = diagonal(self.n, partial(self._upwind, 0))
        y = diagonal(self.n, partial(self._upwind, 1))
        mixed = x @ constant(fem.Hxy) @ y
        return x @ constant(fem.Hxx) @ x + y @ constant(fem.Hyy) @ y + mixed + mixed.T


def _steps(time: Domain, stationary: bool) -> np.ndarray:
    """Return the length of the step into each time. A stationary start borrows the next one's."""
    if not stationary:
        return np.nan_to_num(time.gap)
    following = np.nan_to_num(np.roll(time.gap, -1), nan=np.nanmean(time.gap))
    return np.where(time.is_first, following, time.gap)


def _stationary_scale(M: Matrix, mass: np.ndarray, theta: np.ndarray) -> np.ndarray:
    """Return sqrt(1 - |C|^2 / |M|^2), which is the sqrt(1 - rho^2) of an AR(1) for one node."""
    return np.sqrt(1 - (mass @ mass) / np.sum(M(theta) ** 2))


def _implicit_euler(
    time: Domain, mass: np.ndarray, operators: list[Matrix], stationary: bool
) -> tuple[Matrix, Function]:
    """Return K, with the rows (C + dt L) W_t - C W_(t-1), and its log-determinant.

    `operators` has one L for all steps, or one for each.
    """
    C = sparse.diags_array(mass)
    dt = _steps(time, stationary)
    which = np.clip(time.position - 1, 0, len(operators) - 1)
    is_scaled = time.is_first & stationary
    lag = sparse.diags_array(1.0 * ~time.is_first) @ sparse.eye_array(time.n, k=-1)
    terms = [constant(sparse.kron(sparse.diags_array(1.0 * ~is_scaled) - lag, C, "coo"))]
    for k, L in enumerate(operators):
        terms.append(constant(sparse.diags_array(dt * (which == k) * ~is_scaled)).kron(L))

    # K is block triangular, with one distinct block for each length of step and each L.
    kinds = np.round(dt / dt.max(), STEP_DIGITS), which
    _, examples, kind = np.unique(kinds, axis=1, return_index=True, return_inverse=True)
    parts: list[tuple[int, Function]] = []
    for j, k in enumerate(examples):
        M = constant(C) + constant(dt[k] * sparse.eye_array(len(mass))) @ operators[which[k]]
        alike = kind.ravel() == j
        parts.append((alike.sum(), log_determinant(M)))
        starts = alike & is_scaled
        if starts.any():
            scale = partial(_stationary_scale, M, mass)
            terms.append(constant(sparse.diags_array(1.0 * starts)).kron(M * scale))
            parts.append((starts.sum() * len(mass), partial(_log_of, scale)))
    K = place([(0, 0, term) for term in terms], terms[0].shape)
    return K, lambda theta: sum(n * part(theta) for n, part in parts)


def _log_of(function: Function, theta: np.ndarray) -> np.ndarray:
    return np.log(function(theta))


def _stacked(bases: Sequence[ArrayLike] | None, name: str, n_nodes: int) -> np.ndarray | None:
    """Return the bases of all steps, one below the other."""
    if bases is None:
        return None
    shapes = {np.shape(basis) for basis in bases}
    if len(shapes) > 1 or shapes.pop()[:1] != (n_nodes,):
        raise ValueError(f"{name} must hold matrices of one shape, with {n_nodes:,} rows")
    return numbers(np.array(bases).ravel(), name).reshape(len(bases) * n_nodes, -1)


@specification
class spacetime(Operator):
    """dW/dt + L W / cc = noise / sqrt(cc), by implicit Euler steps.

    L = kappa^2 + gamma . grad - lambda Laplacian, so the field drifts with velocity gamma / cc.
    The map is a pair of times and coordinates.

    Parameters
    ----------
    mesh : list
        The times and a `Mesh2D`.
    lambda_ : float
        The diffusion, which is held.
    alpha : {2, 4}
        With 4, the operator is L C^-1 L'.
    cc, kappa : float, optional
    fix_gamma : bool
        Hold the velocity.
    theta_gamma_x, theta_gamma_y, B_gamma_x, B_gamma_y : array_like, optional
        The components of gamma at the nodes are B theta.
    shared_theta_gamma : bool
        Give both components the same theta.
    stabilization : bool
        Add diffusion along the streamlines where the mesh is too coarse for the velocity.
    B_gamma_x_list, B_gamma_y_list : list of array_like, optional
        A basis for each step of the time mesh, for a velocity that changes with time.
    stationary_init : bool
        The first slice is one step from 0, with the rows M = C + dt L / cc scaled by
        sqrt(1 - |C|^2 / |M|^2), as in ngme2 1.0. That is near the stationary law if the field
        forgets within a step, and smaller if not. False starts from white noise.

    Returns
    -------
    Operator

    References
    ----------
    Clarotto, Allard, Romary and Desassis (2024). The SPDE approach for spatio-temporal datasets
    with advection and diffusion. Spatial Statistics 62, 100847.
    """

    product: ClassVar[bool] = True
    mesh: MeshPair = None
    lambda_: float = 1
    alpha: int = 2
    cc: float | None = None
    kappa: float | None = None
    fix_gamma: bool = False
    theta_gamma_x: ArrayLike | None = None
    theta_gamma_y: ArrayLike | None = None
    shared_theta_gamma: bool = False
    B_gamma_x: ArrayLike | None = None
    B_gamma_y: ArrayLike | None = None
    stabilization: bool = True
    B_gamma_x_list: Sequence[ArrayLike] | None = None
    B_gamma_y_list: Sequence[ArrayLike] | None = None
    stationary_init: bool = True

    def build(self, sites: Sites) -> Structure:
        times, mesh = mesh_pair(self.mesh)
        when, where = sites.pair()
        time = Domain.of(times, when, "after")
        space = Domain.of(mesh, where, "never", (2,))
        plane = space.meshes[0]
        if not isinstance(plane, Mesh2D) or time.is_first.all():
            raise ValueError("mesh must be a list of two or more times and a 2-D mesh")
        one_of(self.alpha, "alpha", (2, 4))
        diffusion = number(self.lambda_, "lambda", 0)
        n_bases = self._n_bases(time)
        blocks = self._rates(time, space, diffusion) + self._velocities(space, diffusion, n_bases)

        transport = _Transport(space, plane, diffusion, blocks)
        operators = [self._over_cc(transport.in_step(step)) for step in range(n_bases)]
        K, logdet = _implicit_euler(time, transport.mass, operators, self.stationary_init)
        dt = _steps(time, self.stationary_init)
        return Structure(
            "Space-time (Implicit Euler)",
            K,
            logdet,
            np.kron(np.where(dt > 0, dt, 1.0), transport.mass),
            blocks,
            product_domain(time, space),
            log_h=lambda theta: -theta[LOG_CC],
            lines=partial(self._lines, blocks),
        )

    def _over_cc(self, transport: _Transport) -> Matrix:
        """Return the whole spatial operator, divided by cc."""
        L = transport.L()
        if self.alpha == 4:
            L = L @ constant(sparse.diags_array(1 / transport.mass)) @ L.T
        if self.stabilization:
            L += transport.streamline_diffusion()
        return L * (lambda theta: np.exp(-theta[LOG_CC]))

    def _n_bases(self, time: Domain) -> int:
        """Return the number of steps that have a velocity of their own, or else 1."""
        lists = [each for each in (self.B_gamma_x_list, self.B_gamma_y_list) if each is not None]
        n_steps = int(time.position.max())
        for bases in lists:
            if len(bases) != n_steps:
                raise SizeError(f"a list has {len(bases)} bases of gamma for {n_steps} time steps")
        return n_steps if lists else 1

    def _rates(self, time: Domain, space: Domain, diffusion: float) -> list[Block]:
        """Return the blocks of cc and kappa."""

        def positive(name: str, given: float | None) -> Block:
            log = None if given is None else np.log(number(given, name, 0))
            return scalar(name, log, link=np.exp)

        cc = positive("cc", self.cc)
        kappa = positive("kappa", self.kappa)
        # The range is sqrt(8 lambda) / kappa, and the field decays in the time cc / kappa^alpha.
        kappa.guesses = [np.log([np.sqrt(8 * diffusion) / each]) for each in space.lengths()]
        memory = MEMORY_GUESS * np.nanmean(time.gap)
        cc.guesses = [self.alpha * each + np.log(memory) for each in kappa.guesses]
        return [cc, kappa]

    def _velocities(self, space: Domain, diffusion: float, n_bases: int) -> list[Block]:
        """Return the blocks of the two components of gamma."""
        unit = PECLET_STEP * 2 * diffusion / space.lengths()[1]

        def component(name: str) -> Block:
            by_step = _stacked(getattr(self, f"B_{name}_list"), f"B_{name}_list", space.n)
            basis = either(**{f"B_{name}": getattr(self, f"B_{name}"), f"B_{name}_list": by_step})
            theta = getattr(self, f"theta_{name}")
            block = linear(name, theta, basis, n_bases * space.n, identity, n_bases)
            block.unit = unit
            block.reach = VELOCITY_REACH
            block.fixed = self.fix_gamma
            if block.basis is None:
                block.names = [f"theta_{name}"]
            return block

        x = component("gamma_x")
        y = component("gamma_y")
        if self.shared_theta_gamma:
            if len(x) != len(y):
                raise ValueError("shared_theta_gamma needs two bases of one width")
            y.tie = x
        return [x, y]

    def _lines(self, blocks: list[Block], theta: np.ndarray) -> list[str]:
        *_, x, y = spans(blocks)
        shown = [
            f"alpha = {self.alpha:g} (fixed)",
            assignment("theta_gamma_x", theta[x]),
            assignment("theta_gamma_y", theta[y]),
            assignment("cc", np.exp(theta[LOG_CC])),
            assignment("kappa", np.exp(theta[LOG_KAPPA])),
        ]
        return [f"{line} " for line in shown]
