"""The several ways of writing one mixing of a bivariate term's two noises.

If the noises e have size 1, the fields are driven by M e, with::

    M = diag(1 / c) D(theta, rho)^-1 diag(size)

Six numbers describe the four entries of M, so two can be chosen. R chooses c = 1, and then cannot
write every M: which ones it can depends on the units of the fields. Choosing size = 1 reaches
every M, and leaves theta and rho free of units. A fit climbs in that form, and reports in R's.
"""

import numpy as np
import scipy  # its parts load on first use

from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.operators.bv import dependence

# asinh(rho) is searched to +-12, where the fields' correlation is within 1e-10 of 1.
_RHO_GRID = np.sinh(np.linspace(-12, 12, 98))


class NoiseMixing:
    """The parameters of a term that say how its two noises drive its two fields."""

    def __init__(self, model: Model, latent: Latent) -> None:
        self.model = model
        self.noises = latent.noises
        blocks = latent.structure.blocks
        self.angle = next(block for block in blocks if block.role == "angle")
        self.dependence = next(block for block in blocks if block.role == "dependence")
        self.scales = [block for block in blocks if block.role == "scale"]
        self.sigmas = [rows.blocks["sigma"] for rows in self.noises]
        self.angle_at = model.at[self.angle].start
        self.rho_at = model.at[self.dependence].start
        self.scales_at = [model.at[block].start for block in self.scales]
        self.isotropic = latent.shared or all(rows.noise.law is None for rows in self.noises)
        self._sized = [
            (k, block)
            for k, rows in enumerate(self.noises)
            for role, block in rows.blocks.items()
            if role != "nu"
        ]
        self.blocks = [self.angle, self.dependence, *self.scales]
        self.blocks += [block for _, block in self._sized]

    def is_free(self, theta: np.ndarray, held: np.ndarray) -> bool:
        """Return whether nothing that is `held`, and no prior, ties the mixing to R's form."""
        at = self.model.at
        if not all(block.spare for block in self.scales):
            return False
        if held[self.rho_at] or any(block.priors for block in self.blocks):
            return False
        for _, block in self._sized:
            symmetric = block.role == "mu" and not theta[at[block]].any()
            if held[at[block]].any() and not symmetric:
                return False
            if block.role != "mu" and not np.allclose(block.spread(block.constant(1.0)), 1):
                return False  # its basis cannot take up a change of units
        # An angle of 0 is 0 in every form, and one that has no effect can be kept in every form.
        return not held[self.angle_at] or theta[self.angle_at] == 0 or self._keeps_angle(theta)

    def _keeps_angle(self, theta: np.ndarray) -> bool:
        """Whether the angle is held away from 0, and any other angle would serve as well."""
        first, second = self.noises
        return bool(
            self.angle.fixed
            and theta[self.angle_at] != 0
            and self.isotropic
            and all(
                block.basis is None and block.role != "sigma_normal" for _, block in self._sized
            )
            and not any(rows.noise.fix_V for rows in self.noises)
            and np.allclose(first.h, second.h)
        )

    def _sizes(self, theta: np.ndarray) -> np.ndarray:
        """Return the size of each noise, which for a skewed one includes its skewed part."""
        values = self.model.values(theta)
        sizes = np.array([np.exp(block.spread(values[block]).mean()) for block in self.sigmas])
        for k, rows in enumerate(self.noises):
            if rows.law and not self._keeps_angle(theta):
                skewed = rows.value("mu", values) ** 2 * rows.h / rows.shape(values, rows.h)
                sizes[k] = np.sqrt(sizes[k] ** 2 + np.median(skewed))
        return sizes

    def _operator(self, theta: np.ndarray) -> np.ndarray:
        """Return D diag(c)."""
        return dependence(theta[self.angle_at], theta[self.rho_at]) * np.exp(theta[self.scales_at])

    def _matrix(self, theta: np.ndarray) -> np.ndarray:
        """Return M."""
        return np.linalg.inv(self._operator(theta)) * self._sizes(theta)

    def unit_free(self, theta: np.ndarray) -> np.ndarray:
        """Return the same model, written with noises of size 1."""
        M = self._matrix(theta)
        lengths = np.linalg.norm(M, axis=1)
        angle, rho = _angle_and_rho(M / lengths[:, None])
        if self.angle.fixed and (theta[self.angle_at] == 0 or self._keeps_angle(theta)):
            angle = theta[self.angle_at]
        return self._rewritten(theta, angle, rho, -np.log(lengths))

    def with_scales(self, theta: np.ndarray, log_c: np.ndarray) -> np.ndarray | None:
        """Return the same model, written with these log c; or None if that cannot be done."""
        M = np.exp(log_c)[:, None] * self._matrix(theta)
        if self._keeps_angle(theta):
            angle = theta[self.angle_at]
            rho = _rho_at_angle(angle, M @ M.T, near=theta[self.rho_at])
            return None if rho is None else self._rewritten(theta, angle, rho, log_c)
        # The rows of D^-1 = M diag(1 / size) have length 1: two linear equations in 1 / size^2.
        (a, b), (c, d) = M**2
        if theta[self.angle_at] == 0:
            b = 0.0  # it is so but for rounding
        determinant = a * d - b * c
        if not ((d - b) * determinant > 0 and (a - c) * determinant > 0):
            return None
        angle, rho = _angle_and_rho(M * np.sqrt(np.array([d - b, a - c]) / determinant))
        return self._rewritten(theta, angle if b else theta[self.angle_at], rho, log_c)

    def _rewritten(
        self, theta: np.ndarray, angle: float, rho: float, log_c: np.ndarray
    ) -> np.ndarray:
        """Return `theta` with another operator, and the noises that make up for the change."""
        new = theta.copy()
        new[self.angle_at] = angle
        new[self.rho_at] = rho
        new[self.scales_at] = log_c
        at = self.model.at
        to_new_noises = self._operator(new) @ np.linalg.inv(self._operator(theta))
        if self._keeps_angle(theta):
            sigmas = [at[block].start for block in self.sigmas]
            new[sigmas] = np.log(to_new_noises**2 @ np.exp(2 * theta[sigmas])) / 2
            skews = [at[block].start for _, block in self._sized if block.role == "mu"]
            if skews:
                new[skews] = to_new_noises @ theta[skews]
            return new
        for k, block in self._sized:
            factor = to_new_noises[k, k]
            if block.role == "mu":
                new[at[block]] *= factor
            else:
                new[at[block]] += block.constant(np.log(factor))
        return new


def _angle_and_rho(inverse: np.ndarray) -> tuple[float, float]:
    """Return the theta and rho of D, given D^-1.

    The rows of D^-1 are unit vectors. The first points along theta, and rho is the cotangent of
    the angle between them.
    """
    (a, b), (c, d) = inverse
    return float(np.arctan2(b, a)), float((a * c + b * d) / (a * d - b * c))


def _rho_at_angle(angle: float, covariance: np.ndarray, near: float) -> float | None:
    """Return the rho, if any, for which D turns this covariance into that of independent noises."""

    def cross_covariance(rho: float | np.ndarray) -> np.ndarray:
        first, second = dependence(angle, rho)
        return np.einsum("i...,ij,j...", first, covariance, second)

    crossings = np.flatnonzero(np.diff(np.sign(cross_covariance(_RHO_GRID))))
    roots = [
        scipy.optimize.brentq(cross_covariance, *_RHO_GRID[k : k + 2], xtol=1e-300)
        for k in crossings
    ]
    return min(roots, key=lambda root: abs(root - near), default=None)


def noise_mixings(model: Model) -> list[NoiseMixing]:
    """Return the mixing of each bivariate term whose two sigmas set the scales of its fields."""
    return [
        NoiseMixing(model, latent)
        for latent in model.latents
        if len(latent.noises) == 2
        and not latent.structure.own_scale
        and any(block.role == "dependence" for block in latent.blocks)
    ]


def free_mixings(model: Model, theta: np.ndarray, held: np.ndarray) -> list[NoiseMixing]:
    """Return the `noise_mixings` that may leave R's form, when the entries `held` stay."""
    return [mixing for mixing in noise_mixings(model) if mixing.is_free(theta, held)]


def in_scales_of(model: Model, theta: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Return the model `theta`, written with the c1 and c2 of `other` wherever that can be done."""
    for mixing in noise_mixings(model):
        log_c = other[mixing.scales_at]
        if (log_c != theta[mixing.scales_at]).any():
            rewritten = mixing.with_scales(theta, log_c)
            theta = theta if rewritten is None else rewritten
    return theta
