"""Simulation from a term, a noise or a fit."""

from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import Seed, flag, numbers, one_of, whole
from _fieldquake.names import checked_keywords
from ngmepy.fit.hurdle import AnyFit
from ngmepy.fit.results import FittedModel
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.model.measurement import Measurement
from ngmepy.model.model import Model
from ngmepy.model.rows import NoiseRows
from ngmepy.model.system import System
from ngmepy.model.terms import LatentModel
from ngmepy.noise.families import ngme_noise
from ngmepy.prediction.draws import Draws, check_draws, draw_independent, shuffled
from ngmepy.prediction.means import Mean, draw
from ngmepy.prediction.predictive import Linear


def _simulate_noise(
    noise: ngme_noise, given_h: ArrayLike | None, nsim: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    n = max(noise.rows, np.asarray(noise.index_corr).size)
    h = np.ones(n) if given_h is None else numbers(given_h, "h", 0)
    check_draws(len(h), nsim)
    one_replicate = np.zeros(len(h), int)
    if noise.corr_measurement:
        rows: NoiseRows = Measurement.on(noise, one_replicate)
    else:
        rows = NoiseRows.of(noise, h, one_replicate)
    draws, v = rows.draw(rows.given(), h, nsim, rng)
    return {"value": draws, "V": np.broadcast_to(h[:, None] * v, draws.shape)}


def _simulate_term(term: LatentModel, nsim: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    check_draws(max(term.latent.A.shape), nsim)
    W, V = term.latent.draw(term.values, nsim, rng)
    return {"value": term.A @ W[term.nodes], "W": W[term.nodes], "V": V[term.rows]}


def _with_fresh_fields(
    model: Model, parameters: Posterior, nsim: int, rng: np.random.Generator
) -> list[Draws]:
    """Return draws whose fields come from their prior; only the parameters know the data."""
    if parameters.is_known:
        theta = parameters.nodes()[0]
        beta = np.repeat(theta[model.at[model.beta], None], nsim, axis=1)
        nothing = np.zeros((0, nsim))
        runs = [Draws(theta, beta, nothing, nothing, np.zeros(0))]
    else:
        runs = draw_independent(System(model), parameters, nsim, rng, nodes=slice(0))
    fresh = []
    for run in runs:
        values = model.values(run.theta)
        fields = [latent.draw(values, run.n, rng)[0] for latent in model.latents]
        fresh.append(run._replace(W=np.vstack([run.W, *fields])))
    return fresh


def _simulate_fit(
    fit: FittedModel,
    nsim: int,
    rng: np.random.Generator,
    posterior: bool = True,
    m_noise: bool = True,
    conditional: bool = False,
) -> np.ndarray:
    model = fit.model
    check_draws(len(model.problem.y), nsim)
    parameters = fit.uncertainty(conditional)
    if posterior:
        runs = draw_independent(System(model), parameters, nsim, rng)
    else:
        runs = _with_fresh_fields(model, parameters, nsim, rng)
    offset, X, A = Linear.of(model, np.arange(len(model.problem.y)))
    noise = model.measurement
    parts = []
    for run in runs:
        y = offset[:, None] + X @ run.beta + A @ run.W
        values = model.values(run.theta)
        if model.response is not None:
            y = draw(model.response if m_noise else Mean(model.response.family), y, values, rng)
        elif m_noise:
            y += noise.draw(values, noise.h, run.n, rng)[0]
        y *= np.reshape(noise.gain(values), (-1, 1))
        parts.append(y)
    return shuffled(parts, rng)


@checked_keywords
def simulate(
    object: LatentModel | ngme_noise | AnyFit,
    nsim: int = 1,
    seed: Seed = None,
    *,
    h: ArrayLike | None = None,
    posterior: bool | None = None,
    m_noise: bool | None = None,
    conditional: bool | None = None,
    type: str = "value",
) -> pd.DataFrame:
    """Simulate a term (A W), a noise, or the response of a fit.

    Parameters
    ----------
    object : term from `f`, noise or Fit
    nsim : int
    seed : int or Generator, optional
    h : array_like, optional
        For a noise: the mean of V in each row, which also sets their number.
    posterior, m_noise : bool, optional
        For a fit: whether the fields are drawn given the data, and whether measurement noise is
        added. Both are true by default. For counts and the like, ``m_noise=False`` gives the mean
        of the response. A binomial response is a proportion of its row's trials.
    conditional : bool, optional
        For a fit: take the estimates as the true parameters, as ngme2 does and as a parametric
        bootstrap needs. By default each column has its parameters from their posterior.
    type : {"value", "W", "V"}
        For a term or a noise: the field at its nodes or the mixing variables, in place of the
        values. One seed gives the three from one draw.

    Returns
    -------
    DataFrame
        With the columns 0 to nsim - 1, so that R's ``simulate(x)[[1]]`` is ``simulate(x)[0]``.
    """
    rng = np.random.default_rng(seed)
    nsim = whole(nsim, "nsim")
    given = {"posterior": posterior, "m_noise": m_noise, "conditional": conditional}
    switches = {name: flag(value, name) for name, value in given.items() if value is not None}
    if h is not None and not isinstance(object, ngme_noise):
        raise ValueError("h is for simulating a noise")
    if switches and not isinstance(object, AnyFit):
        raise ValueError("conditional, posterior and m_noise are for simulating a fit")
    if isinstance(object, AnyFit):
        factors = [_simulate_fit(part, nsim, rng, **switches) for part in object.parts]
        found = {"value": reduce(np.multiply, factors)}
    elif isinstance(object, ngme_noise):
        found = _simulate_noise(object, h, nsim, rng)
    elif isinstance(object, LatentModel):
        found = _simulate_term(object, nsim, rng)
    else:
        raise TypeError(f"simulate takes a term from f(), a noise or a fit; got {object!r}")
    return pd.DataFrame(found[one_of(type, "type", found)])
