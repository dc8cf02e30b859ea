"""The forecast of each response from all the others, at a cost that is linear in the rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from _fieldquake.threads import single_threaded_blas
from ngmepy.assess.cavities import Cavities
from ngmepy.assess.forecasts import DrawnForecast, FamilyForecast, Forecast, NormalForecast
from ngmepy.assess.held_out import Sampling
from ngmepy.assess.rules import log_normal
from ngmepy.assess.splits import Split
from ngmepy.inference.laplace import approximation
from ngmepy.inference.uncertainty.gibbs_chain import GibbsChain
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.model.model import Model
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.prediction.predictive import Linear, Predictive

# Sweeps for each solve of all the rows. It is odd, so that the solves visit each chain of a pack.
_THINNING = 3
_DRAWS_A_SOLVE = 16  # they cost next to nothing, and each has a measurement noise of its own


class LeftOut(NamedTuple):
    """A `forecast` of some rows, which holds where they are `predictable`.

    A row that alone determines a fixed effect or the level of a walk is not.
    """

    forecast: Forecast
    predictable: np.ndarray


def has_cavities(model: Model) -> bool:
    """Whether one of the functions here serves `model`."""
    return model.response is None or model.normal_fields


def _predictable(system: System, by_cavities: np.ndarray) -> np.ndarray:
    return by_cavities if system.levels is None else by_cavities & ~system.levels.sole_rows()


def of_gaussian(model: Model, posterior: Posterior) -> LeftOut:
    """Return the forecast of every observed row of a Gaussian model.

    Leaving a row out divides the posterior of the parameters by that row's predictive density
    (Gelfand, Dey and Chang 1992, Bayesian Statistics 4), which reweights its nodes.
    """
    system = System(model)
    by_node = []
    with single_threaded_blas():
        for theta in posterior.nodes_on_all_axes():
            point = Point(system, theta)
            cavities = Cavities(point, 1 / (1 + point.state.nugget), posterior.flat_effects)
            by_node.append((*cavities.responses(point.state.d), cavities.predictable))
    errors, variances, predictable = map(np.array, zip(*by_node, strict=True))
    weights = softmax(-log_normal(errors, variances), axis=0)
    found = NormalForecast(model.problem.y[model.observed], errors, variances, weights)
    return LeftOut(found, _predictable(system, np.logical_and.reduce(predictable)))


def of_family(model: Model, theta: np.ndarray, flat_effects: bool, rows: np.ndarray) -> LeftOut:
    """Return the forecast of `rows` from the working normal model of the Laplace approximation.

    Each row's own site is divided out (Vehtari et al. 2016, JMLR 17). The other sites are first
    moved so that the model is centred on the posterior mean, as predictions are.
    """
    assert model.response is not None
    system = System(model)
    means, variances = np.zeros((2, len(model.problem.y)))
    predictable = np.ones(len(means), bool)
    with single_threaded_blas():
        mode = approximation(system).mode(theta)
        cavities = Cavities(mode.point, mode.weight, flat_effects)
        skew = np.zeros(len(mode.pull))
        skew[system.data] = mode.third * cavities.variances / 2
        target = mode._replace(pull=mode.pull + skew).target
        residuals, variances[model.observed] = cavities.rows(target)
    e = residuals + (target - mode.point.state.d)[system.data]
    means[model.observed] = model.linear_y[model.observed] - e
    predictable[model.observed] = _predictable(system, cavities.predictable)

    unseen = np.setdiff1d(rows, model.observed)  # the zeros of a hurdle's positive part
    if len(unseen):
        posterior = Posterior.at(theta, flat_effects)
        mixture = Predictive(model, posterior, Linear.of(model, unseen), model.observed).mixture()
        means[unseen] = mixture.mean
        variances[unseen] = mixture.sd**2
    laws = means[None, rows], np.sqrt(variances[None, rows].clip(0))
    found = FamilyForecast(model.response.take(rows), [model.values(theta)], *laws)
    return LeftOut(found, predictable[rows])


class _MixingDraws:
    """Draws of each row's v in the whole `system`, which have not seen the test rows of a split.

    The exception is the v of a test row's own measurement error. It comes from all the data, lest
    an outlier count as a plain row for the other test rows. Its own row's forecast redraws it.
    """

    def __init__(
        self,
        system: System,
        theta: np.ndarray,
        split: Split,
        rng: np.random.Generator,
    ) -> None:
        training = System(system.model, split.train)
        in_training = np.ones(len(system.mixing.group), bool)
        in_training[system.data] = np.isin(system.observed, split.train)
        # For each v of the whole system: its number in the training system, or -1.
        self._source = np.full(system.mixing.size + 1, -1)
        self._source[system.mixing.group[in_training]] = training.mixing.group
        self._group = system.mixing.group
        self.is_own = (self._source[self._group] < 0) & (self._group >= 0)
        systems = [training, system] if self.is_own.any() else [training]
        self._chains = [GibbsChain(each, False, rng) for each in systems]
        for chain in self._chains:
            chain.move_to(theta)

    def draw(self, skipped: int) -> np.ndarray:
        """Return the v of each row after some sweeps."""
        for chain in self._chains:
            chain.skip(skipped)
        first, *whole = (chain.draw().v for chain in self._chains)
        v = np.append(first, 1.0)[self._source[self._group]]
        if whole:
            v[self.is_own] = whole[0][self._group[self.is_own]]
        return v


def of_sampled(
    model: Model,
    theta: np.ndarray,
    flat_effects: bool,
    split: Split,
    sampling: Sampling,
    rng: np.random.Generator,
) -> LeftOut:
    """Return the forecast of the test rows of a model that is normal given its mixing variables.

    Given those, the fields and the fixed effects leave out each row exactly. They are themselves
    drawn at `theta` without any of the test rows, which should therefore lie far apart.
    """
    system = System(model)
    point = Point(system, theta)
    _, d, gamma, nugget, eta = point.state
    at = np.searchsorted(model.observed, split.test)
    rows = system.data.start + at
    y = model.problem.y[split.test]
    n_solves = sampling.batches * -(-sampling.size // _THINNING)
    means, variances, used = np.empty((3, len(at), n_solves))
    with single_threaded_blas():
        mixing = _MixingDraws(system, theta, split, rng)
        for k in range(n_solves):
            v = mixing.draw(_THINNING - 1 if k else sampling.burn_in)
            cavities = Cavities(point, 1 / (v + nugget), flat_effects)
            errors, spreads = cavities.responses(d + gamma * (v - 1))
            means[:, k] = y - errors[at]
            variances[:, k] = spreads[at]
            used[:, k] = v[rows]

    means, variances, used = np.repeat([means, variances, used], _DRAWS_A_SOLVE, axis=2)
    mean = means.mean(axis=1)
    own = mixing.is_own[rows]
    if model.measurement.law is not None:
        shape = eta[system.mixing.group[rows[own]]]
        scale = (point.scale[system.data] / point.gain)[at[own], None]
        skew = gamma[rows[own], None] / scale
        change = model.measurement.law.draw(np.tile(shape[:, None], means.shape[1]), rng)
        change -= used[own]
        means[own] += skew * change
        variances[own] += change / scale**2
        if skew.any():  # without it the mean of v does not matter, and may be infinite
            mean[own] += skew[:, 0] * (model.measurement.law.mean(shape) - used[own].mean(axis=1))
    draws = rng.normal(means, np.sqrt(variances.clip(0)))
    return LeftOut(DrawnForecast(y, mean, draws), _predictable(system, cavities.predictable)[at])
