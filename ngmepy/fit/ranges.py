"""The range and the marginal standard deviation of each stationary Matern field of a model.

With smoothness s = alpha - dim / 2, the correlation is about 0.14 at the range sqrt(8 s) / kappa
(Lindgren, Rue and Lindstrom 2011, JRSS B 73). Both belong to the field on the whole line or plane:
within a range of the mesh's boundary its variance is greater.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import gamma, ndtri

from ngmepy.inference.standardised import Estimate
from ngmepy.mesh import Mesh1D, Mesh2D
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.model.rows import NoiseRows, Values
from ngmepy.operators import Operator, anisotropy, ar1, iid, matern, tp
from ngmepy.operators.base import as_operator
from ngmepy.operators.bv import dependence
from ngmepy.operators.domain import Domain
from ngmepy.parameters import Block, Function

_RIGHT_ANGLE = 90.0


@dataclass(frozen=True)
class MaternField:
    """A Matern operator in the term `latent`, whose parameters' names begin with `prefix`."""

    model: Model
    latent: Latent
    prefix: str
    operator: matern
    domain: Domain

    @property
    def label(self) -> str:
        """What the labels of its parameters begin with, less the last dot."""
        return f"{self.latent.name}.{self.prefix}".removesuffix(".")

    def block(self, name: str) -> Block | None:
        """Return the block of its single parameter `name`, if it has one."""
        blocks = self.latent.structure.blocks
        return next((block for block in blocks if block.names == [self.prefix + name]), None)

    def _natural(self, name: str, values: Values) -> np.ndarray:
        block = self.block(name)
        return getattr(self.operator, name) if block is None else block.link(values[block])[0]

    def range(self, theta: np.ndarray) -> np.ndarray:
        """Return sqrt(8 s) / kappa."""
        values = self.model.values(theta)
        smoothness = self._natural("alpha", values) - self.domain.loc.ndim / 2
        return np.sqrt(8 * smoothness) / self._natural("kappa", values)

    @property
    def anisotropy(self) -> slice | None:
        """Where the parameters of its anisotropy lie in theta, if it has any."""
        names = [f"{self.prefix}H11", f"{self.prefix}H12"]
        blocks = self.latent.structure.blocks
        return next((self.model.at[block] for block in blocks if block.names == names), None)

    def range_along(self, power: int, theta: np.ndarray) -> np.ndarray:
        """Return the longest range for a `power` of 1, and the shortest for -1."""
        return self.range(theta) * anisotropy.elongation(theta[self.anisotropy]) ** power

    @property
    def _other_factor(self) -> tuple[str, Operator | None]:
        """The name and the operator of the factor beside it, if its term is such a product."""
        name = {"first.": "second", "second.": "first"}.get(self.prefix, "")
        product = self.latent.term.model
        return name, as_operator(getattr(product, name)) if isinstance(
            product, tp
        ) and name else None

    @property
    def has_marginal_sd(self) -> bool:
        """Whether the field has one variance of its own, which is not a parameter already."""
        structure = self.latent.structure
        is_steady = not structure.domain.factors or isinstance(self._other_factor[1], iid | ar1)
        if structure.own_scale or not is_steady:
            return False
        return all(map(_has_steady_variance, self.latent.noises))

    def _variance_of_other_factor(self, values: Values) -> np.ndarray | float:
        name, operator = self._other_factor
        if not isinstance(operator, ar1):
            return 1.0
        blocks = self.latent.structure.blocks
        (block,) = (block for block in blocks if block.names == [f"{name}.rho"])
        return 1 / (1 - block.link(values[block])[0] ** 2)

    def marginal_sd(self, theta: np.ndarray) -> np.ndarray:
        """Return the root of Var(noise) Gamma(s) / (Gamma(alpha) (4 pi)^(dim/2) kappa^(2 s))."""
        values = self.model.values(theta)
        alpha = self._natural("alpha", values)
        half_dim = self.domain.loc.ndim / 2
        smoothness = alpha - half_dim
        gain = gamma(smoothness) / gamma(alpha) / (4 * np.pi) ** half_dim
        gain = gain / self._natural("kappa", values) ** (2 * smoothness)
        gain = gain * self._variance_of_other_factor(values)
        return np.sqrt(gain * self._driving_variance(values))

    def _driving_variance(self, values: Values) -> np.ndarray:
        """Return the variance, for h = 1, of the noise that drives this field."""
        variances = np.array([_variance(rows, values) for rows in self.latent.noises])
        names = self.latent.structure.field_names
        if not names:
            return variances[0]
        # A bivariate term solves D diag(c) K W = noise, so each field gets some of both noises.
        angle, rho, *log_scales = self.latent.theta(values)[:4]
        mixing = np.linalg.inv(dependence(angle, rho) * np.exp(log_scales))
        weights = mixing[names.index(self.prefix.removesuffix("."))]
        variance = np.sum(weights**2 * variances)
        if self.latent.shared:  # their skewed parts then move together
            first, second = self.latent.noises
            covariance = first.value("mu", values) * second.value("mu", values)
            variance += 2 * weights.prod() * np.sum(covariance / first.value("nu", values))
        return variance

    def edge(self) -> float | None:
        """Return the usual length of the edges where the data lie, if the user gave the mesh."""
        if not self.domain.given:
            return None
        by_mesh = {mesh: _edges_by_node(mesh) for mesh in set(self.domain.given)}
        by_node = np.concatenate([by_mesh[mesh] for mesh in self.domain.given])
        # The two fields of a bivariate term each have all the nodes.
        return float(np.median(by_node[self.domain.A.indices % len(by_node)]))


def _has_steady_variance(rows: NoiseRows) -> bool:
    stationary = all(block.basis is None for block in rows.blocks.values())
    return stationary and (rows.noise.law is None or rows.additive)


def _variance(rows: NoiseRows, values: Values) -> np.ndarray:
    variance = rows.value("sigma", values) ** 2 + rows.value("sigma_normal", values) ** 2
    if rows.law:
        variance = variance + rows.value("mu", values) ** 2 / rows.value("nu", values)
    return variance[0]


def _edges_by_node(mesh: Mesh1D | Mesh2D) -> np.ndarray:
    """Return the mean length of the edges at each node."""
    if isinstance(mesh, Mesh1D):
        return np.gradient(mesh.loc)
    starts = mesh.tv.ravel()
    ends = np.roll(mesh.tv, 1, axis=1).ravel()
    lengths = np.linalg.norm(mesh.loc[starts] - mesh.loc[ends], axis=1)
    return np.bincount(starts, lengths, mesh.n) / np.bincount(starts, minlength=mesh.n).clip(1)


def _materns(
    operator: Operator, domain: Domain, prefix: str
) -> Iterator[tuple[str, matern, Domain]]:
    if isinstance(operator, matern):
        yield prefix, operator, domain
    for name, part in (getattr(operator, "sub_models", None) or {}).items():
        yield from _materns(as_operator(part), domain, f"{prefix}{name}.")
    for name, factor in zip(("first", "second"), domain.factors or (), strict=False):
        if hasattr(operator, name):
            yield from _materns(as_operator(getattr(operator, name)), factor, f"{prefix}{name}.")


def matern_fields(model: Model) -> list[MaternField]:
    """Return the stationary Matern fields, also those inside bivariate and product models."""
    fields = [
        MaternField(model, latent, *found)
        for latent in model.latents
        for found in _materns(latent.term.model, latent.structure.domain, "")
    ]
    return [field for field in fields if field.block("kappa") is not None]


def field_summaries(model: Model) -> dict[str, Function]:
    """Return each range and marginal sd as a function of theta, by label."""
    functions: dict[str, Function] = {}
    for field in matern_fields(model):
        functions[f"{field.label}.range"] = field.range
        if field.anisotropy is not None:
            functions[f"{field.label}.range_major"] = partial(field.range_along, 1)
            functions[f"{field.label}.range_minor"] = partial(field.range_along, -1)
        if field.has_marginal_sd:
            functions[f"{field.label}.marginal_sd"] = field.marginal_sd
    return functions


@dataclass(frozen=True)
class LongAxis:
    """The direction of a field's longest range; its anisotropy (a, b) is ``theta[at]``."""

    at: slice

    def angle(self, theta: np.ndarray) -> np.ndarray:
        """Return it in degrees, anticlockwise from x."""
        return anisotropy.angle(theta[self.at])

    def interval(self, estimate: Estimate, alpha: float) -> np.ndarray:
        """Return the angles across which (a, b) is within z standard errors of 0.

        These are the limits of a ratio (Fieller 1954, JRSS B 16). They span a half turn, which is
        every direction, if the field may be isotropic.
        """
        a, b = estimate.theta[self.at]
        radius = np.hypot(a, b)
        centre = float(self.angle(estimate.theta))
        turned = np.array([[a, b], [-b, a]]) / (radius or 1.0)
        covariance = turned @ estimate.covariance[self.at, self.at] @ turned.T
        (along, mixed), (_, across) = ndtri(alpha / 2) ** 2 * covariance
        # A turn by arctan(t) is allowed if t^2 (radius^2 - along) + 2 t mixed - across <= 0.
        room = radius**2 - along
        if room <= 0:
            return centre + _RIGHT_ANGLE * np.array([-1, 1]) * covariance.any()
        tangents = (-mixed + np.array([-1, 1]) * np.sqrt(mixed**2 + room * across)) / room
        return centre + np.degrees(np.arctan(tangents)) / 2


def long_axes(model: Model) -> dict[str, LongAxis]:
    """Return the long axis of each anisotropic field, by the label of its angle."""
    return {
        f"{field.label}.angle": LongAxis(field.anisotropy)
        for field in matern_fields(model)
        if field.anisotropy is not None
    }
