"""Two fields, tied together by a dependence matrix (Bolin and Wallin, 2020)."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from _fieldquake.checks import number
from _fieldquake.names import suggest
from _fieldquake.warning import warn
from ngmepy.errors import NgmeWarning
from ngmepy.formula import r_sorted
from ngmepy.formula.r.printing import assignment
from ngmepy.operators.base import Operator, Structure, as_operator, side_by_side_free, sub_model
from ngmepy.operators.domain import Domain
from ngmepy.operators.matern import matern, unit_variance_scale
from ngmepy.operators.matrices import Matrix, eye, place
from ngmepy.operators.sites import FittedMap, Sites
from ngmepy.parameters import Block, scalar, spans
from ngmepy.spec import specification

_ANGLE_REACH = 1e3  # an angle has no boundary

Gain = Callable[[int, Any, np.ndarray], Any]
"""Gives c_k from k, the k-th scale parameter and the parameters of the k-th sub-model."""


def dependence(angle: complex | np.ndarray, rho: complex | np.ndarray) -> np.ndarray:
    """Return D = R(angle) [[1, 0], [-rho, sqrt(1 + rho^2)]], with R the anticlockwise rotation."""
    cos = np.cos(angle)
    sin = np.sin(angle)
    root = np.sqrt(1 + rho**2)
    return np.array([[cos + rho * sin, -sin * root], [sin - rho * cos, cos * root]])


def two_fields(domain: Domain, sites: Sites, names: list[str]) -> Domain:
    """Return two copies of `domain`; each site sees the copy of its group."""
    if sites.group is None:
        raise ValueError("a bivariate model needs group=, the field that each row observes")
    stray = ~np.isin(sites.group, names)
    if stray.any():
        label = str(sites.group[stray][0])
        advice = suggest(label, names)
        sites.refuse(sites.group == label, f"no sub-model ({advice}) matches the group {label!r}")
    A = domain.A
    shift = np.repeat(domain.n * (sites.group == names[1]), np.diff(A.indptr))
    A = sparse.csr_array((A.data, A.indices + shift, A.indptr), (A.shape[0], 2 * domain.n))
    return replace(
        domain, loc=np.concatenate([domain.loc] * 2), replicate=np.tile(domain.replicate, 2), A=A
    )


def _exponential(k: int, log_c: complex, theta: np.ndarray) -> complex:
    """The `Gain` of a model whose scale parameters are log c."""
    return np.exp(log_c)


class _Pair:
    """Two sub-models and their coupling: K = (D (x) I) blockdiag(c_1 K_1, c_2 K_2).

    theta holds the `coupling` (the angle, rho and two scales) and then each sub-model's parameters.
    """

    def __init__(self, parts: dict[str, Structure], coupling: list[Block], gain: Gain) -> None:
        self.names = list(parts)
        self.parts = list(parts.values())
        self.coupling = coupling
        self.gain = gain
        self.own = spans([coupling, *(part.theta for part in self.parts)])[1:]
        self.m = self.parts[0].K.shape[0]

    def weights(self, theta: np.ndarray) -> np.ndarray:
        """Return D diag(c)."""
        angle, rho, *scales = theta[: len(self.coupling)]
        c = [self.gain(k, scales[k], theta[self.own[k]]) for k in (0, 1)]
        return dependence(angle, rho) * c

    def K(self) -> Matrix:
        """Return K, whose two rows of blocks have one pattern."""
        m = self.m
        first, second = (part.K.pattern for part in self.parts)
        rows = np.append(first.rows, second.rows)
        cols = np.append(first.cols, m + second.cols)

        def values(theta: np.ndarray) -> np.ndarray:
            D = self.weights(theta)
            columns = [np.outer(D[:, k], self.parts[k].K(theta[self.own[k]])) for k in (0, 1)]
            return np.hstack(columns).ravel()

        return Matrix(np.append(rows, m + rows), np.tile(cols, 2), (2 * m, 2 * m), values)

    def logdet(self, theta: np.ndarray) -> complex:
        """Return log |det K|."""
        (a, b), (c, d) = self.weights(theta)
        inner = sum(part.logdet(theta[at]) for part, at in zip(self.parts, self.own, strict=True))
        return self.m * np.log(a * d - b * c) + inner

    def Z(self) -> Matrix | None:
        """Return blockdiag(Z_1, Z_2), unless it is the identity."""
        if not any(part.Z for part in self.parts):
            return None
        n = self.parts[0].domain.n
        lifts = [
            (k * n, k * self.m, (part.Z or eye(self.m)).using(self.own[k]))
            for k, part in enumerate(self.parts)
        ]
        return place(lifts, (2 * n, 2 * self.m))

    def lines(self, theta: np.ndarray) -> list[str]:
        """Return the printed parameters."""
        angle, rho, *scales = theta[: len(self.coupling)]
        shown = [assignment("theta", angle), assignment("rho", rho)]
        for block, log_scale in zip(self.coupling[2:], scales, strict=True):
            if log_scale or not block.hidden:
                shown.append(assignment(block.names[0], np.exp(log_scale)))
        for name, part, at in zip(self.names, self.parts, self.own, strict=True):
            shown += part.describe(theta[at], name)
        return shown

    def theta_K(self, theta: np.ndarray) -> np.ndarray:
        """Return ngme2's parameter vector, which has the tangent of the angle."""
        hidden = [k for k, block in enumerate(self.coupling) if block.hidden]
        return np.delete(np.append(np.tan(theta[0]), theta[1:]), hidden)


class _Bivariate(Operator):
    bivariate: ClassVar[bool] = True
    mesh: Any
    sub_models: Any
    rho: float | None
    group: Any
    share_param: bool

    def _fields(self) -> dict[str, Operator]:
        """Return the two sub-models, in the order of their names."""
        given = self.sub_models
        if not isinstance(given, Mapping) or [type(key) for key in given] != [str, str]:
            raise ValueError('sub_models must name two models, as in list(a = "ar1", b = "rw1")')
        return {name: sub_model(given[name], self.mesh) for name in r_sorted(given)}

    def for_map(self, map: FittedMap) -> Operator:
        given = self._fields()
        if any(model.takes_tables for model in given.values()):
            raise ValueError(
                "a sub-model cannot be stated by a graph or a precision; give each field a term "
                "of its own, with which_group="
            )
        plain = {name: model.for_map(map) for name, model in given.items() if not model.product}
        changed = any(model is not given[name] for name, model in plain.items())
        return as_operator(self, sub_models=given | plain) if changed else self

    def _parts(self, sites: Sites) -> dict[str, Structure]:
        """Lay the two sub-models out on the same nodes."""
        fields = self._fields()
        if any(model.product for model in fields.values()):
            raise ValueError(
                "a sub-model cannot be a product; make the bivariate model a factor of tp"
            )
        sites = replace(sites, integer=any(model.integer for model in fields.values()))
        parts = {name: model.build(sites) for name, model in fields.items()}
        first, second = parts.values()
        same_nodes = np.array_equal(first.domain.loc, second.domain.loc)
        if first.K.shape != second.K.shape or not same_nodes:
            raise ValueError("the two sub-models must have the same nodes; give them one mesh")
        if any(part.field_names or part.own_scale for part in parts.values()):
            raise ValueError("a sub-model cannot be bivariate or a random effect")
        if self.share_param:
            _tie(first.blocks, second.blocks)
        return parts

    def _join(
        self, sites: Sites, title: str, angle: Block, scales: list[Block], gain: Gain = _exponential
    ) -> Structure:
        """Return the structure of the two fields together."""
        parts = self._parts(sites)
        first, second = parts.values()
        rho = None if self.rho is None else number(self.rho, "rho")
        pair = _Pair(parts, [angle, scalar("rho", rho, role="dependence"), *scales], gain)
        names = pair.names
        return Structure(
            title,
            pair.K(),
            pair.logdet,
            h=np.append(first.h, second.h),
            blocks=[*pair.coupling, *first.blocks_as(names[0], 0), *second.blocks_as(names[1], 1)],
            domain=two_fields(first.domain, sites, names),
            Z=pair.Z(),
            replicate=np.tile(first.replicate, 2),
            field_names=tuple(names),
            field_of=np.repeat([0, 1], pair.m),
            own_scale=not scales[0].hidden,
            lines=pair.lines,
            theta_K=pair.theta_K,
            free=side_by_side_free(first, second),
            parts=(first, second),
        )

    def _matern(
        self, sites: Sites, title: str, angle: Block, sds: tuple[float | None, float | None]
    ) -> Structure:
        """Scale each field so that its parameter sd is its marginal standard deviation."""
        alphas = []
        for model in self._fields().values():
            if not (
                isinstance(model, matern)
                and model.fix_alpha
                and model.B_K is None
                and model.B_kappa is None
            ):
                raise ValueError(
                    "both sub-models must be stationary Matern models with a fixed alpha"
                )
            alphas.append(model.alpha)

        def gain(k: int, log_sd: complex, own: np.ndarray) -> complex:
            dim = structure.domain.loc.ndim
            return unit_variance_scale(np.exp(own[-1]), alphas[k], dim) / np.exp(log_sd)

        structure = self._join(sites, title, angle, _scales("sd", sds, shift=1), gain)
        return structure


def _tie(leaders: list[Block], twins: list[Block]) -> None:
    """Make the second sub-model's parameters copy the first's."""
    if [block.names for block in leaders] != [block.names for block in twins]:
        raise ValueError("share_param needs two sub-models with the same parameters")
    for leader, twin in zip(leaders, twins, strict=True):
        twin.tie = leader


def _angle(theta: float | None, fixed: bool = False, hidden: bool = False) -> Block:
    """Return the block of the rotation; a `hidden` one is 0."""
    if hidden and theta:
        warn("theta has no effect on a model with normal noise, and is set to 0", NgmeWarning)
    value = None if theta is None or hidden else number(theta, "theta")
    fixed = fixed or hidden
    return scalar("theta", value, role="angle", fixed=fixed, hidden=hidden, reach=_ANGLE_REACH)


def _scales(
    name: str, values: tuple[float | None, float | None], shift: int, hidden: bool = False
) -> list[Block]:
    """Return the blocks of the fields' scales. Hidden ones are spare unless either is given."""
    spare = hidden and all(value is None for value in values)
    blocks = []
    for k, value in enumerate(values):
        label = f"{name}{k + 1}"
        log = None if value is None else np.log(number(value, label, 0))
        block = scalar(label, log, link=np.exp, role="scale", field=k, shift=shift)
        blocks.append(replace(block, fixed=hidden, hidden=hidden, spare=spare))
    return blocks


@specification
class bv(_Bivariate):
    """Two dependent fields: K = (D(theta, rho) (x) I) blockdiag(c1 K_1, c2 K_2).

    Field 1 is the sub-model whose name sorts first. With equal operators and noise variances,
    the fields have correlation rho / sqrt(1 + rho^2).

    Parameters
    ----------
    mesh : Mesh or array_like, optional
        The nodes of both fields. By default, those of the pooled map.
    sub_models : dict
        Two models, named by the labels of `group`.
    theta : float, optional
        The rotation. Only non-Gaussian noises with a V each identify it; other fits hold it.
    rho : float, optional
        The dependence, any real number.
    c1, c2 : float, optional
        Constant factors on the two operators. Without them a fit ranges over every mixing of the
        two noises, whatever the fields' units, and reports c1 and c2 only if the maximum cannot be
        written with both at 1. ``c1=1, c2=1`` keeps a fit to what ngme2 can express.
    share_param : bool
        Give the two sub-models the same parameters.
    fix_theta, fix_bv_theta : bool
        Hold theta.
    use_c_param : bool
        Estimate c1 and c2, and hold the sigmas in their place.
    group : array_like, optional
        Each row's label, if neither `f` nor `ngme` is given it.

    References
    ----------
    Bolin, D. and Wallin, J. (2020). Multivariate type G Matern stochastic partial differential
    equation random fields. Journal of the Royal Statistical Society B, 82, 215-239.
    """

    mesh: Any = None
    sub_models: Any = None
    theta: float | None = None
    rho: float | None = None
    c1: float | None = None
    c2: float | None = None
    share_param: bool = False
    fix_theta: bool = False
    use_c_param: bool = False
    group: Any = None
    fix_bv_theta: bool = False

    def build(self, sites: Sites) -> Structure:
        angle = _angle(self.theta, self.fix_theta or self.fix_bv_theta)
        scales = _scales("c", (self.c1, self.c2), shift=-1, hidden=not self.use_c_param)
        return self._join(sites, "Bivariate model (non-Gaussian noise)", angle, scales)


@specification
class bv_normal(_Bivariate):
    """`bv` for normal noise, with no rotation: theta is 0, and `fix_bv_theta` has no meaning."""

    mesh: Any = None
    sub_models: Any = None
    rho: float | None = None
    c1: float | None = None
    c2: float | None = None
    group: Any = None
    share_param: bool = False
    fix_bv_theta: bool = False
    theta: float | None = None

    def build(self, sites: Sites) -> Structure:
        angle = _angle(self.theta, hidden=True)
        scales = _scales("c", (self.c1, self.c2), shift=-1, hidden=True)
        return self._join(sites, "Bivariate model (normal noise)", angle, scales)


@specification
class bv_matern_nig(_Bivariate):
    """`bv` for two Matern fields, with their standard deviations `sd1` and `sd2` as parameters.

    The sigmas of the noise are held. `sd1` and `sd2` are exact for normal noise.
    """

    mesh: Any = None
    sub_models: Any = None
    theta: float | None = None
    rho: float | None = None
    sd1: float | None = None
    sd2: float | None = None
    group: Any = None
    share_param: bool = False
    fix_theta: bool = False
    fix_bv_theta: bool = False

    def build(self, sites: Sites) -> Structure:
        angle = _angle(self.theta, self.fix_theta or self.fix_bv_theta)
        title = "Bivariate Matern model (NIG noise)"
        return self._matern(sites, title, angle, (self.sd1, self.sd2))


@specification
class bv_matern(bv_matern_nig):
    """Today's name of `bv_matern_nig`, for any noise. One noise may serve both fields."""

    def build(self, sites: Sites) -> Structure:
        return replace(super().build(sites), title="Bivariate Matern model", common_noise=True)


@specification
class bv_matern_normal(_Bivariate):
    """`bv_matern_nig` for normal noise: theta is 0, and `fix_bv_theta` has no meaning."""

    mesh: Any = None
    sub_models: Any = None
    rho: float | None = None
    sd1: float | None = None
    sd2: float | None = None
    group: Any = None
    share_param: bool = False
    fix_bv_theta: bool = False
    theta: float | None = None

    def build(self, sites: Sites) -> Structure:
        title = "Bivariate Matern model (normal noise)"
        return self._matern(sites, title, _angle(self.theta, hidden=True), (self.sd1, self.sd2))
