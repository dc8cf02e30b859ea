"""The log posterior of the parameters of a model with a family of responses."""

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.exact.likelihood import Likelihood
from ngmepy.inference.laplace import approximation
from ngmepy.inference.standardised import Estimate
from ngmepy.inference.uncertainty.analytic_surface import AnalyticSurface
from ngmepy.inference.uncertainty.laplace_law import LaplaceLaw
from ngmepy.inference.uncertainty.surface import has_flat_effects
from ngmepy.model.model import Model
from ngmepy.model.point import Point


class LaplaceSurface(AnalyticSurface):
    """The approximate likelihood, in which the fixed effects are coordinates too.

    It is restricted as a Gaussian one is (Cox and Reid 1987, JRSS B 49), with the weights that the
    rows have at the fitted linear predictor. So the restriction does not move the fixed effects.
    """

    law = LaplaceLaw

    def __init__(self, model: Model, estimate: Estimate, seed: int, unit_free: bool = True) -> None:
        super().__init__(model, estimate, unit_free)
        assert self.system.response is not None
        self._response = self.system.response
        self._approximation = approximation(self.system)
        self._eta = self._approximation.mode(estimate.theta).eta
        self._is_restricted = has_flat_effects(model)

    def _likelihood(self, theta: np.ndarray, score: bool) -> Likelihood:
        found = self._approximation.likelihood(theta, score=score)
        if not self._is_restricted:
            return found._replace(least_squares=None)
        point = Point(self.system, theta)
        return found._replace(least_squares=FixedEffectsFit(point, self._row_weights(point)))

    def _row_weights(self, point: Point) -> np.ndarray:
        weight = np.ones(len(point.scale))
        weight[self.system.data] = -self._response.derivatives(self._eta, point.values).second
        return weight.clip(0)
