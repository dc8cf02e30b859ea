"""ngme2's functions for reading parts of a fit."""

import numpy as np
import pandas as pd

from _fieldquake.checks import flag, one_of
from _fieldquake.names import checked_keywords
from _fieldquake.text import Text
from ngmepy.compat.intervals import Intervals
from ngmepy.fit.named_list import NamedList
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.model.system import System
from ngmepy.model.terms import LatentModel
from ngmepy.parameters import spans
from ngmepy.prediction.draws import check_draws, draw_independent, shuffled
from ngmepy.spec import either

MAX_DENSE = 20_000  # 3.2 GB


class DataResult(pd.Series):
    """The fixed effects and the measurement noise; `fixed_effects` holds the first alone."""

    _metadata = [*pd.Series._metadata, "fixed_effects"]  # noqa: RUF012 (pandas' way to add one)
    fixed_effects: pd.Series

    @property
    def beta(self) -> pd.Series:
        """The other name that ngme2 has had for `fixed_effects`."""
        return self.fixed_effects


def _term(fit: FittedModel, name: str | int, replicate: int | str) -> LatentModel:
    return fit.replicates[replicate].models[str(fit.latent(name).name)]


def _draws(fit: FittedModel, term: LatentModel, type: str, conditional: bool) -> np.ndarray:
    """Return draws of a term's W or V in all replicates.

    The fit's own seed makes them come from the same chain at every call.
    """
    model = fit.model
    k = model.latents.index(term.latent)
    rng = np.random.default_rng(fit.seed)
    runs = draw_independent(
        System(model),
        fit.uncertainty(conditional),
        fit.n_post_samples,
        rng,
        nodes=model.nodes[k] if type == "W" else slice(0),
        rows=spans([each.structure.h for each in model.latents])[k] if type == "V" else slice(0),
    )
    return shuffled([getattr(run, type) for run in runs], rng)


@checked_keywords
def ngme_result(
    ngme_object: FittedModel,
    name: str | int | None = None,
    replicate: int | str = 0,
    *,
    model: str | int | None = None,
) -> LatentModel | pd.Series | NamedList[LatentModel | pd.Series]:
    """Return one fitted term, or all of them in a dict.

    Parameters
    ----------
    ngme_object : Fit
    name, model : str or int, optional
        A term's name or position. "data" gives the fixed effects and the measurement noise.
    replicate : int or str
        A position counted from 0, or a label as text.

    Returns
    -------
    LatentModel, Series or dict
        A Series for "data", and a dict if no name is given.
    """
    fit = check_fit(ngme_object)
    wanted = either(name=name, model=model)
    noise = fit.params.iloc[len(fit.feff) :].filter(regex=r"^noise\.")
    data = DataResult(pd.concat([fit.feff, noise.rename(lambda each: each.removeprefix("noise."))]))
    data.fixed_effects = fit.feff
    everything: NamedList[LatentModel | pd.Series] = NamedList(fit.replicates[replicate].models)
    everything.setdefault("data", data)  # a term may have that name
    if wanted is None:
        return everything
    return everything[wanted] if wanted in everything else _term(fit, wanted, replicate)


def summary(object: FittedModel | Intervals, name: str | int | None = None) -> Text | Intervals:
    """Return the table of estimates, errors and intervals, for all or for the term `name`.

    Returns
    -------
    Text
        A string that prints itself. `Intervals` are their own summary.
    """
    if isinstance(object, Intervals) and name is None:
        return object
    return check_fit(object).summary(name)


def compute_log_like(fit: FittedModel) -> float:
    """Return the log-likelihood of a fit, which is `Fit.llf`.

    Returns
    -------
    float
    """
    return check_fit(fit).llf


@checked_keywords
def ngme_post_samples(
    ngme_object: FittedModel,
    model_name: str | int = 0,
    type: str = "W",
    replicate: int | str = 0,
    *,
    conditional: bool = False,
) -> pd.DataFrame:
    """Return posterior draws of a term's W or V, with the uncertainty of the parameters.

    Parameters
    ----------
    ngme_object : Fit
    model_name : str or int
        A term's name, or its position counted from 0.
    type : {"W", "V"}
    replicate : int or str
        A position counted from 0, or a label as text.
    conditional : bool
        Take the estimates as the true parameters, as ngme2 does.

    Returns
    -------
    DataFrame
        A row for each node, and ``control_ngme(n_post_samples=)`` columns sample_1, sample_2, ...
        Columns of W and V, and of different terms, belong together.
    """
    fit = check_fit(ngme_object)
    term = _term(fit, model_name, replicate)
    own = term.nodes if one_of(type, "type", ("W", "V")) == "W" else term.rows
    draws = _draws(fit, term, type, flag(conditional, "conditional"))[own]
    return pd.DataFrame(draws, columns=[f"sample_{j + 1}" for j in range(draws.shape[1])])


def _noise_variances(fit: FittedModel, term: LatentModel) -> np.ndarray:
    """Return the variance of each row of a term's noise, with V at its posterior mean."""
    latent = term.latent
    h = latent.structure.h_at(latent.theta(fit.values))
    V = h
    if any(rows.noise.law for rows in latent.noises):
        V = _draws(fit, term, "V", conditional=True).mean(axis=1)
    variances = np.empty(len(h))
    for rows, at in zip(latent.noises, latent.places, strict=True):
        sigma = rows.value("sigma", fit.values)
        sigma_normal = rows.value("sigma_normal", fit.values)
        variances[at] = sigma**2 * V[at] + sigma_normal**2 * h[at]
    return variances


def _covariance_root(fit: FittedModel, term: LatentModel) -> np.ndarray:
    """Return Z K^-1 diag(sigma sqrt(V)) for one replicate."""
    structure = term.latent.structure
    theta = term.latent.theta(fit.values)
    own = np.arange(len(structure.h))[term.rows]
    check_draws(len(structure.h), len(own))
    noise = np.zeros((len(structure.h), len(own)))
    noise[own, np.arange(len(own))] = np.sqrt(_noise_variances(fit, term)[own])
    return structure.lift(theta, structure.solve(theta, noise))[term.nodes]


def _check_order(size: int) -> None:
    if size > MAX_DENSE:
        raise ValueError(f"a dense covariance of order {size:,} exceeds the limit of {MAX_DENSE:,}")


@checked_keywords
def ngme_cov_matrix(
    ngme_object: FittedModel, model_name: str | int = "data", replicate: int | str = 0
) -> np.ndarray:
    """Return a term's prior covariance K^-1 diag(sigma^2 V) K^-T, with V at its posterior mean.

    Parameters
    ----------
    ngme_object : Fit
    model_name : str or int
        A term. "data" gives the sum of all terms in the rows, without measurement noise.
    replicate : int or str
        A position counted from 0, or a label as text.

    Returns
    -------
    ndarray
        Dense, and at most 20,000 on a side.
    """
    fit = check_fit(ngme_object)
    if model_name != "data":
        term = _term(fit, model_name, replicate)
        _check_order(len(term.loc))
        root = _covariance_root(fit, term)
        return root @ root.T
    part = fit.replicates[replicate]
    _check_order(max([len(part.rows), *(len(term.loc) for term in part.models.values())]))
    roots = [term.A @ _covariance_root(fit, term) for term in part.models.values()]
    root = np.hstack([np.zeros((len(part.rows), 0)), *roots])
    return root @ root.T
