"""A climb for crossed random intercepts, whose factor is dense and whose gradients are dear.

Differences of the gradient would be most of the cost. But every parameter here is the logarithm of
the sd of some rows, and the average of the observed and the expected information then needs only
solves (Gilmour, Thompson and Cullis 1995, Biometrics 51). With r_i the residuals in the rows of
part i, and M the matrix that takes a target to its residuals, it is 2 r_i' M r_j.
"""

from typing import NamedTuple

import numpy as np

from ngmepy.inference.exact.likelihood import Likelihood, likelihood
from ngmepy.inference.newton import positive
from ngmepy.inference.search.climb import EXACT, Climb, Maximum, Objective
from ngmepy.model.latent import Latent
from ngmepy.model.model import Model
from ngmepy.model.point import Point

_SHARP = 0.04  # errors of the log sds, below which the two informations give errors within 1%


def is_random_intercept(latent: Latent) -> bool:
    """Return whether a term's effects are independent, and its operator has no parameter."""
    return not latent.structure.blocks and latent.K.pattern.size == latent.K.shape[1]


def has_only_components(model: Model) -> bool:
    """Return whether a Gaussian model is several independent effects, each with one sd."""
    crossed = len(model.latents) > 1 and all(map(is_random_intercept, model.latents))
    one_sd = all(list(rows.blocks) == ["sigma"] for rows in model.noises)
    varying = any(block.basis is not None for block in model.blocks[1:])
    with_priors = any(block.priors for block in model.blocks)
    return crossed and one_sd and not (varying or with_priors)


class ComponentsObjective(Objective):
    """The `Objective` of a model that `has_only_components`."""

    def climb(
        self,
        start: np.ndarray,
        held: np.ndarray | None = None,
        covariance: np.ndarray | None = None,
    ) -> Climb:
        if self.profiled:
            return _ComponentsClimb(self, start, held)
        return super().climb(start, held, covariance)


class _Information(NamedTuple):
    """The average information in x at the point `x`, and the slopes of the best beta."""

    x: np.ndarray
    curvature: np.ndarray
    beta_slopes: np.ndarray


class _ComponentsClimb(Climb):
    """Takes its curvature from the average information, at every point."""

    def _evaluate(self, x: np.ndarray) -> Likelihood:
        system = self.objective.system
        self.objective.tick()
        with np.errstate(all="ignore"):
            found = likelihood(system, self.coordinates.theta(x), profile=True)
        if not np.isfinite([found.value, *found.score]).all():
            raise np.linalg.LinAlgError("the likelihood is not finite")
        least_squares = found.least_squares
        assert least_squares is not None
        point = Point(system, found.theta)

        def fitted(target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            fields, beta = least_squares.solve(target)
            return target + point.along(system.X @ beta) - system.gram.multiply(fields), beta

        residuals = fitted(point.state.d)[0]
        parts = np.zeros((len(system.noises), len(residuals)))
        for part, (_, rows) in zip(parts, system.noises, strict=True):
            part[rows] = residuals[rows]
        left, betas = map(np.array, zip(*map(fitted, parts), strict=True))
        at = [system.model.at[rows.blocks["sigma"]].start for rows, _ in system.noises]
        # Less the score, it makes a step right to second order where one sd stands alone.
        curvature = 2 * parts @ left.T - np.diag(found.score[at])
        slopes = self.coordinates.jacobian(x)[at]
        self._latest = _Information(x, slopes.T @ curvature @ slopes, -2 * betas.T @ slopes)
        return self._in_coordinates(found._replace(least_squares=None), x)

    def _adopt(self, information: _Information) -> None:
        self._known = information
        self.curvature = positive(information.curvature)
        self._beta_slopes = information.beta_slopes
        self._noisy = np.zeros(len(self.x), bool)

    def _begin(self, covariance: np.ndarray | None) -> None:
        self._adopt(self._latest)

    def _step(self) -> None:
        super()._step()
        self._adopt(self._latest if np.array_equal(self._latest.x, self.x) else self._known)

    def finish(self, errors: bool = True) -> Maximum:
        self.ascend(EXACT)
        return super().finish(errors and self.errors().max(initial=0) > _SHARP)
