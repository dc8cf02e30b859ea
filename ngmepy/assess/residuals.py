"""Residuals that are normal under any true model."""

import numpy as np
from scipy.special import ndtri

from _fieldquake.checks import Seed
from _fieldquake.names import checked_keywords
from ngmepy.assess import leave_one_out
from ngmepy.assess.forecasts import Forecast, NormalForecast, in_chunks, joined
from ngmepy.assess.held_out import Sampling, forecast
from ngmepy.assess.leave_one_out import LeftOut
from ngmepy.assess.splits import Split, spread_folds
from ngmepy.fit.hurdle import AnyFit, check_any_fit
from ngmepy.fit.results import FittedModel
from ngmepy.inference.estimators import estimator_of
from ngmepy.prediction.predictive import Linear

_FOLDS = 10  # so that each row is predicted from nearly all the others
_SAMPLING = Sampling(batches=1, size=400, burn_in=50)  # the draws resolve residuals out to 3
_LEAST_TAIL = 1e-15  # 1 less a smaller probability is 1, so residuals end at 8


@checked_keywords
def quantile_residuals(fit: AnyFit, seed: Seed = None) -> np.ndarray:
    """Return Phi^-1(F(y)), with F each response's predictive law when it is held out.

    Where y has a mass of its own, as a count has, F(y) is drawn uniformly between P(Y < y) and
    P(Y <= y). Under a true model each residual is then standard normal, whatever the family and the
    noise (Dunn and Smyth 1996, Journal of Computational and Graphical Statistics 5); neighbours are
    correlated.

    The parameters are the estimates. With normal noise, each row is left out alone: exactly in a
    Gaussian model, and from the Laplace approximation for another family. Otherwise a tenth of the
    rows is held out at a time, and F comes from 400 draws, which resolve residuals out to about 3.

    Parameters
    ----------
    fit : Fit
    seed : int or Generator, optional

    Returns
    -------
    ndarray
        One for each row of the data; NaN where there is no response, or where the row alone
        determines the level or slope of a walk.
    """
    return held_out(fit, np.random.default_rng(seed))[1]


def held_out(fit: AnyFit, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return each response's predictive mean when it is held out, and its quantile residual."""
    parts = check_any_fit(fit).parts
    model = parts[0].model
    mean, z = np.full((2, len(model.problem.y)), np.nan)
    if estimator_of(model).law is not None:
        each = [_each_left_out(part, model.observed) for part in parts]
        kept = np.flatnonzero(np.all([part.predictable for part in each], axis=0))
        whole = joined([part.forecast for part in each]).take(kept)
        mean[model.observed[kept]], z[model.observed[kept]] = _residuals(whole, rng)
        return mean, z
    for split in spread_folds(model, model.observed[:, None], _FOLDS, rng):
        whole = joined([_from_training_rows(part, split, rng) for part in parts])
        mean[split.test], z[split.test] = _residuals(whole, rng)
    return mean, z


def _each_left_out(fit: FittedModel, rows: np.ndarray) -> LeftOut:
    if fit.model.gaussian:
        return leave_one_out.of_gaussian(fit.model, fit.uncertainty(conditional=True))
    return leave_one_out.of_family(fit.model, fit.theta, False, rows)


def _from_training_rows(fit: FittedModel, split: Split, rng: np.random.Generator) -> Forecast:
    model = fit.model
    split = Split(split.test, np.intersect1d(split.train, model.observed))
    law = model, fit.uncertainty(conditional=True), Linear.of(model, split.test)
    return forecast(*law, split, model.problem.y[split.test], _SAMPLING, rng)


def _residuals(whole: Forecast, rng: np.random.Generator) -> np.ndarray:
    """Return the means and the residuals, in two rows."""
    if isinstance(whole, NormalForecast):  # one normal law, whose far tails need no limit
        return np.array([whole.mean, whole.errors[0] / np.sqrt(whole.variances[0])])
    found = [np.zeros((2, 0))]
    for part in in_chunks(whole, _SAMPLING.size):
        below, up_to = part.tails()
        level = below + rng.random(len(below)) * (up_to - below)
        found.append(np.array([part.mean, ndtri(level.clip(_LEAST_TAIL, 1 - _LEAST_TAIL))]))
    return np.hstack(found)
