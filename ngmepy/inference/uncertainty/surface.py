"""The log posterior of the parameters under a weak prior, as a surface to walk on.

Each standardised coordinate x (see `Coordinates`) has the prior density 1 / cosh(x), about the
guess that the data's spread suggests. So a standard deviation, a range or a shape is half-Cauchy
(Gelman 2006, Bayesian Analysis 1), and a correlation is nearly uniform. The measurement sd has the
square of that density, which makes sd^2 / (sd^2 + s^2) uniform, with s the sd of the least-squares
residuals (Daniels 1999, Canadian Journal of Statistics 27). A prior that the user gave replaces the
weak one.

The fixed effects have a flat prior. With normal fields they are integrated out, which gives the
restricted likelihood (Harville 1974, Biometrika 61).
"""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ngmepy.inference.bivariate import in_scales_of
from ngmepy.inference.newton import inverse
from ngmepy.inference.search.start import Guesses, scaled
from ngmepy.inference.standardised import (
    Coordinates,
    Estimate,
    entries,
    fixed_entries,
    in_unit_free_form,
)
from ngmepy.model.model import Model
from ngmepy.model.system import System
from ngmepy.parameters import Block
from ngmepy.parameters.priors import prior_none

# A block that may go further has no natural unit. Its prior is as wide as the estimate is far.
_USUAL_REACH = 12.0
_MARGIN = 3.0  # large steps about an estimate that lies beyond the usual bounds
_BEYOND_REACH = 4 * _USUAL_REACH


def has_prior(block: Block) -> bool:
    """Return whether the user gave `block` a prior that is not flat."""
    return any(prior and not isinstance(prior, prior_none) for prior in block.priors)


def has_flat_effects(model: Model) -> bool:
    """Return whether there are fixed effects that can be integrated out in closed form."""
    centred = model.aliased.any() and not model.problem.fix_beta  # they hold a walk's mean level
    return bool(model.beta.free.any() or centred) and not has_prior(model.beta)


class Spot(NamedTuple):
    """The log posterior and its gradient at `x`; `v` is the state of any sampler.

    The Monte Carlo covariance of the gradient is ``error.T @ error``.
    """

    x: np.ndarray
    value: float
    score: np.ndarray
    error: np.ndarray
    v: np.ndarray | None = None


class Surface:
    """The log posterior in standardised coordinates, up to a constant.

    If `unit_free`, it covers every mixing of a bivariate term's noises, with a prior that the
    fields' units and names do not change. Otherwise it keeps the c1 and c2 of the estimate.

    Attributes
    ----------
    coordinates : Coordinates
        Their origin is the centre of the weak prior.
    width : ndarray
        That of the prior of each coordinate.
    integrated : ndarray
        A mask of the coordinates that belong to fixed effects with a flat prior.
    tolerance : float
        The gain in the log posterior that is not worth a step.
    faint_power : float
        The power of the faint prior. It can hide a rise in the likelihood of about as much.
    bartlett : float
        The mean of the likelihood ratio statistic over that of its limit, chi^2 (Bartlett 1937).
    """

    tolerance: float
    faint_power: float
    bartlett: float = 1.0

    def __init__(
        self, model: Model, estimate: Estimate, unit_free: bool, held: np.ndarray | None = None
    ) -> None:
        self.model = model
        self.system = System(model, compress=True)
        centre = _prior_centre(model, estimate.theta)
        self.coordinates = self._coordinates(estimate, centre, held, unit_free)
        self.estimate = in_unit_free_form(self.coordinates.mixings, estimate)
        owners = self.coordinates.owners
        is_effect = np.array([block is model.beta for block in owners], bool)
        self.integrated = is_effect & has_flat_effects(model)
        has_unit = is_effect | self.coordinates.is_skewness
        reach = np.where(has_unit, _USUAL_REACH, [block.reach for block in owners])
        self.width = np.minimum(np.abs(self.estimated), reach / _USUAL_REACH).clip(1.0)
        self._power = np.array([_prior_power(model, block) for block in owners])

    def _coordinates(
        self, estimate: Estimate, centre: np.ndarray, held: np.ndarray | None, unit_free: bool
    ) -> Coordinates:
        return Coordinates(self.model, centre, held, unit_free=unit_free)

    @cached_property
    def estimated(self) -> np.ndarray:
        """The coordinates of the estimate."""
        return self.coordinates.locate(self.estimate.theta)

    @cached_property
    def _fit_bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest x that a fit allows, each with the others at the estimate."""
        far = _BEYOND_REACH * np.diag(self.width)
        low = np.array([self.coordinates.clip(self.estimated - step) for step in far])
        high = np.array([self.coordinates.clip(self.estimated + step) for step in far])
        return low.diagonal(), high.diagonal()

    def confined(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest point to `x` that a walk may visit."""
        low, high = self._fit_bounds
        lowest = np.minimum(low, self.estimated - _MARGIN)
        highest = np.maximum(high, self.estimated + _MARGIN)
        return x.clip(lowest, highest)

    def with_faint_prior(self) -> "Surface":
        """Return the surface with just enough of the weak prior to keep a walk off the plateaus."""
        faint = copy.copy(self)
        faint._power = np.minimum(self._power, self.faint_power)
        return faint

    def log_prior(self, x: np.ndarray) -> np.ndarray:
        """Return the logarithm of the weak prior at `x`, or at each of its rows."""
        return -np.logaddexp(x / self.width, -x / self.width) @ self._power

    def _prior_score(self, x: np.ndarray) -> np.ndarray:
        return -np.tanh(x / self.width) / self.width * self._power

    def _prior_curvature(self, x: np.ndarray) -> np.ndarray:
        return np.diag(self._power / (self.width * np.cosh(x / self.width)) ** 2)

    @cached_property
    def _estimated_information(self) -> np.ndarray:
        estimate = self.estimate
        return inverse(self.coordinates.covariance_of(estimate.theta, estimate.covariance))

    def conditional_errors(self) -> np.ndarray:
        """Return the standard error that the fit measured for each coordinate, the others held."""
        return 1 / np.sqrt(self._estimated_information.diagonal())

    def estimated_curvature(self) -> np.ndarray:
        """Return the information that the fit measured, plus the largest that the prior has."""
        return self._estimated_information + self._prior_curvature(0 * self.width)

    def visit(self, x: np.ndarray, last: Spot | None) -> Spot:
        """Return the spot at `x`, reached from the spot `last`."""
        raise NotImplementedError

    def furthest(
        self,
        function: Callable[[np.ndarray], float],
        gradient: Callable[[np.ndarray], np.ndarray],
        start: np.ndarray,
        least: float,
    ) -> np.ndarray:
        """Return where `function` is largest, of the points whose likelihood is at least `least`.

        The search begins at such a point, `start`, where `function` is 1 more than at the top. A
        surface with noisy values stays there.
        """
        return start

    def measured_curvature(self, spot: Spot, guide: np.ndarray) -> np.ndarray:
        """Return minus the second derivatives at `spot`, of which `guide` is a rough idea."""
        raise NotImplementedError


def _prior_centre(model: Model, theta: np.ndarray) -> np.ndarray:
    """Return the data's guess of the free parameters, with every autocorrelation at 0."""
    guesses = Guesses(model)
    guess = in_scales_of(model, guesses.with_noise(guesses.typical(), share=1.0), theta)
    for latent in model.latents:  # the guess makes a walk its smoothest; go halfway to its roughest
        guess = scaled(model, guess, latent, np.sqrt(latent.structure.roughness))
    guess[entries(model, lambda block: block.role in ("rho", "ar", "ma"))] = 0
    kept = fixed_entries(model) | entries(model, lambda block: block is model.beta)
    return np.where(kept, theta, guess)


def _prior_power(model: Model, block: Block) -> float:
    """Return the power of 1 / cosh(x) in the weak prior of a block."""
    if block is model.beta or has_prior(block):
        return 0.0
    if block is not model.measurement.blocks["sigma"]:
        return 1.0
    # Without a field to take its place, the sd cannot be 0. Flat in log sd gives Student's law.
    return 2.0 if model.latents else 0.0
