"""Prediction from a fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import Seed, flag, whole
from _fieldquake.names import checked_keywords
from ngmepy.fit.hurdle import AnyFit, check_any_fit
from ngmepy.fit.results import FittedModel
from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.model.columns import ColumnLike
from ngmepy.prediction.means import LOG, log_of_mean
from ngmepy.prediction.newdata import Labels, Map
from ngmepy.prediction.predictive import Chunks, Predictive, product
from ngmepy.prediction.request import WHOLE_MODEL, Request, scale_of
from ngmepy.prediction.summaries import (
    Prediction,
    probabilities,
    summarise_draws,
    summarise_mean,
    summarise_mixture,
)
from ngmepy.responses.rows import ResponseRows


@checked_keywords
def predict(
    object: AnyFit,
    map: Map | Mapping[str, Map] | None = None,
    data: object = None,
    type: str | Sequence[str] = "lp",
    group: Labels = None,
    estimator: str | Sequence[str] = ("mean", "sd", "5quantile", "95quantile", "median", "mode"),
    sampling_size: int = 2000,
    burnin_size: int = 100,
    q: ArrayLike | None = None,
    seed: Seed = None,
    *,
    replicate: Labels = None,
    offset: ColumnLike | None = None,
    trials: ColumnLike | None = None,
    train_idx: ArrayLike | None = None,
    return_samples: bool = False,
    conditional: bool = False,
    wald: bool = False,
    chain_combine: object = None,
) -> Prediction:
    """Summarise eta = offset + X beta + sum_j A_j W_j, or the response, given the data.

    The law is the integral of p(prediction | y, theta) p(theta | y). The fixed effects are
    integrated out under a flat prior, and the other parameters under a weak one. Normal fields
    have a normal law given theta, which for counts and the like is the Laplace approximation moved
    to the posterior mean. Other fields are drawn by Gibbs sampling. With neither `map` nor `data`,
    the rows are those of the fit, including any with a missing response.

    Parameters
    ----------
    object : Fit
    map : dict, optional
        Each term's index or coordinates at the new rows. A term that is left out takes them from
        `data`, if its map was written with columns. A data frame that is no map is taken as `data`.
    data : DataFrame, optional
        Covariates of the new rows. A new level of a factor is an error.
    type : str or list of str
        "lp" for eta, "expected" for the mean of the response, and "response" for a new one, which
        for the binomial family is a proportion. The name of a term, "fe" for the fixed effects, or
        a list of those, gives that part of eta; with "expected" in the list, the mean that the part
        gives. A hurdle's "lp" is the log of its mean.
    group, replicate : label, array_like or str, optional
        Of the new rows. By default they come from the columns that the fit used, and otherwise
        the replicate is the first. A new replicate or a new level of `iid` has its fitted law.
    offset : float, array_like or str, optional
        Takes the place of the model's offset; 0 predicts for one unit of effort. By default new
        rows get the formula's ``offset()`` terms.
    trials : int, array_like or str, optional
        The number of trials of a new binomial response.
    estimator : str or list of str
        Quantiles are written "5quantile" or "0.05q". The mean, sd, median and mode always come too.
    sampling_size, burnin_size : int
        Draws to keep and to discard.
    q : float or array_like, optional
        Further quantiles.
    seed : int or Generator, optional
    train_idx : array_like, optional
        Condition the fields and fixed effects on only these rows of the data, counted from 0.
        The other parameters stay as all the data have them.
    return_samples : bool
        Keep joint draws of all rows, in `samples`.
    conditional : bool
        Take the estimates as the true parameters, as ngme2 does. The intervals are then too narrow.
    wald : bool
        Allow for the parameters by the delta method, as ``se_fit=TRUE`` does in sdmTMB and glmmTMB
        (Kass and Steffey 1989, JASA 84). With this or `conditional`, `mean` is R's plug-in value
        at the mode of the fields.
    chain_combine
        Has no meaning here: the chains share one estimate.

    Returns
    -------
    Prediction

    Examples
    --------
    >>> from ngmepy import control_opt, ngme, noise_normal
    >>> fit = ngme(
    ...     'y ~ 0 + f(t, model="ar1", rho=0.5, name="ar")',
    ...     {"t": [1, 2], "y": [0.0, 4.0]},
    ...     noise_normal(sigma=1e-6),
    ...     control_opt(estimation=False),
    ... )
    >>> ahead = fit.predict({"ar": [3, 4]})
    >>> ahead.mean.round(3), ahead.sd.round(3)
    (array([2., 1.]), array([1.   , 1.118]))
    """
    parts = check_any_fit(object).parts
    levels = probabilities(estimator, q)
    n_draws = whole(sampling_size, "sampling_size", 2)
    burn_in = whole(burnin_size, "burnin_size", 0)
    keep = flag(return_samples, "return_samples")
    if keep and wald:
        raise ValueError("the delta method gives no draws; leave out wald or return_samples")
    is_log = len(parts) > 1 and _asks_for_log_mean(type, trials)
    kind = "expected" if is_log else type
    if data is None and _is_table_of_rows(map, parts[0], type):
        map, data = None, map
    where = map, data, group, replicate, offset, trials, train_idx
    request = Request(kind, *where, conditional=conditional, wald=wald)
    laws = [request.law(part) for part in parts]
    rng = np.random.default_rng(seed)

    def chunks(method: Callable[..., Chunks]) -> Chunks:
        found = product([method(law, n_draws, burn_in, rng) for law in laws], n_draws, rng)
        return _logarithms(found) if is_log else found

    found = _in_closed_form(laws, levels, request.plug_in, is_log)
    if found is None:
        method = Predictive.draws if keep else Predictive.marginal_draws
        is_discrete = all(_is_discrete(law) for law in laws)
        found = summarise_draws(chunks(method), levels, keep, is_discrete)
        return found if is_log else _with_exact_moments(found, laws)
    if not keep:
        return found
    samples = np.vstack([draws for _, draws in chunks(Predictive.draws)])
    return replace(found, samples=rng.permutation(samples, axis=1))


def _is_table_of_rows(map: object, fit: FittedModel, type: str | Sequence[str]) -> bool:
    """Return whether `map` is R's ``newdata``: a data frame that is not the map of a sole term."""
    if not isinstance(map, pd.DataFrame):
        return False
    terms = [term for term in fit.model.problem.terms if type in (*WHOLE_MODEL, term.name)]
    is_whole = len(terms) == 1 and not terms[0].model.product
    return not (is_whole and (terms[0].encoding or map.shape[1] == terms[0].map[0].size))


def _asks_for_log_mean(type: str | Sequence[str], trials: object) -> bool:
    """Check what is asked of a hurdle, and return whether it is the logarithm of its mean."""
    if trials is not None:
        raise ValueError("trials is for the binomial family")
    if type != "lp" and scale_of(type) == "lp":
        raise ValueError(
            f"each part of a hurdle has its own {type!r}; predict it from fit.presence or "
            f"fit.positive, or choose a type among {WHOLE_MODEL}"
        )
    return type == "lp"


def _is_discrete(law: Predictive) -> bool:
    return isinstance(law.outcome, ResponseRows) and law.outcome.family.discrete


def _in_closed_form(
    laws: list[Predictive], levels: list[float], plug_in: bool, is_log: bool
) -> Prediction | None:
    """Return the summaries of the product of the `laws`, or None if that takes draws."""
    first = laws[0]
    known = first.known_value()
    if known is not None and (len(laws) == 1 or not first.size):
        return summarise_mixture(NormalMixture(known[None], 0 * known[None]), levels)
    if isinstance(first.outcome, ResponseRows) or not all(law.has_mixture for law in laws):
        return None
    if first.outcome is None:
        return summarise_mixture(first.mixture(plug_in), levels)
    if len(laws) == 1:
        return summarise_mean(first.mixture(plug_in), first.link, levels, plug_in)
    if not plug_in:
        return None
    presence, positive = (log_of_mean(law.link, law.mixture(at_mode=True)) for law in laws)
    total = NormalMixture(presence.means + positive.means, presence.variances + positive.variances)
    return summarise_mixture(total, levels) if is_log else summarise_mean(total, LOG, levels, True)


def _with_exact_moments(found: Prediction, laws: list[Predictive]) -> Prediction:
    """Replace the mean and the sd of draws by those of the product of the `laws`, if known."""
    if not all(law.has_mixture and law.outcome is not None for law in laws):
        return found
    mean, variance = laws[0].outcome_moments()
    for law in laws[1:]:
        own_mean, own_variance = law.outcome_moments()
        variance = variance * (own_variance + own_mean**2) + mean**2 * own_variance
        mean = mean * own_mean
    return replace(found, mean=mean, sd=np.sqrt(variance), mc_error=np.zeros(len(mean)))


def _logarithms(chunks: Chunks) -> Chunks:
    for _, draws in chunks:
        logs = np.log(draws)
        yield logs.mean(axis=1), logs
