"""The forecast of some rows from the others."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngmepy.assess.forecasts import DrawnForecast, FamilyForecast, Forecast, NormalForecast
from ngmepy.assess.splits import Split
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.model.model import Model
from ngmepy.prediction.predictive import Linear, Predictive


class Sampling(NamedTuple):
    """A forecast takes `batches` of `size` draws, after `burn_in` sweeps.

    If `joint`, each draw is one of all the rows together.
    """

    batches: int
    size: int
    burn_in: int
    joint: bool = False


def forecast(
    model: Model,
    posterior: Posterior,
    linear: Linear,
    split: Split,
    y: np.ndarray,
    sampling: Sampling,
    rng: np.random.Generator,
) -> Forecast:
    """Return the law of the responses `y` of the test rows, whose predictor is `linear`."""
    response = replace(model.response.take(split.test), y=y) if model.response else None
    noise = None if response else model.measurement.take(split.test)
    law = Predictive(model, posterior, linear, split.train, noise, split.test)
    if law.has_mixture and not sampling.joint:
        mixture = law.mixture()
        if response is None:
            return NormalForecast.equal(y, y - mixture.means, mixture.variances)
        values = [model.values(theta) for theta in posterior.nodes()]
        return FamilyForecast(response, values, mixture.means, np.sqrt(mixture.variances))
    chunks = law.draws(sampling.batches * sampling.size, sampling.burn_in, rng)
    mean, draws = map(np.concatenate, zip(*chunks, strict=True))
    if response is None:
        return DrawnForecast(y, mean, draws)
    return FamilyForecast(response, [model.values(posterior.theta(posterior.centre))], draws)
