"""Bayesian fits, under the names of ETAS.inlabru."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, flag, one_of, whole
from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from _fieldquake.warning import warn
from etaspy.arguments import Table
from etaspy.errors import ConvergenceWarning
from etaspy.inference.linearised import BruOptions, linearised_posterior
from etaspy.inference.results import PosteriorFit
from etaspy.inference.sampler import CHAINS, Start, sample_posterior
from etaspy.inference.time_bins import Binning
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.observations import is_auto, observe
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.temporal.base import TemporalModel
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.generic_prior import GenericPrior, generic_prior
from etaspy.models.temporal.linked import LinkedModel
from etaspy.models.temporal.prior import Link, Links

ESS_RANGE = (50, 200_000)  # fewer cannot be estimated, and more would not fit in memory
_MOST_EVALUATIONS = 100_000_000
# The default effort: this many events are visited for each effective draw, within a range of
# evaluations, after an allowance for learning the proposal.
_EVENTS_PER_DRAW = 2e6
_EVALUATIONS_PER_DRAW = (10, 200)
_EVALUATIONS_TO_LEARN = 20_000
# The sampler's error in the log-likelihood, in all and for each event: 1e-3 for a million
# events, which is still far below the Monte Carlo error.
_SAMPLING_ERROR = 1e-4
_SAMPLING_ERROR_PER_EVENT = 1e-9
_NORMAL_DRAWS = 4000  # kept of R's Gaussian posterior


def exact_fit(
    model: TemporalModel | SpaceTimeModel,
    ess: int,
    max_evaluations: int | None,
    seed: Seed,
    n_jobs: int | None,
    start: Start | None = None,
) -> PosteriorFit:
    """Sample the posterior of a model, and warn if the budget ends first."""
    if max_evaluations is None:
        per_draw = np.clip(_EVENTS_PER_DRAW / len(model.data.ts), *_EVALUATIONS_PER_DRAW)
        max_evaluations = int(ess * per_draw) + _EVALUATIONS_TO_LEARN
    budget = whole(max_evaluations, "max_evaluations", most=_MOST_EVALUATIONS)
    chains = sample_posterior(model, ess, budget, np.random.default_rng(seed), n_jobs, start)
    converged = bool(chains.ess.min() >= ess)
    if not converged:
        warn(
            f"the effective sample size is {chains.ess.min():.0f}, short of {ess}, after "
            f"{chains.evaluations:,} evaluations; raise max_evaluations or narrow the priors",
            ConvergenceWarning,
        )
    z = np.concatenate(chains.draws)
    return PosteriorFit(
        model,
        converged,
        method="exact",
        internal_draws=chains.draws,
        draws=model.to_parameters(z).reshape(chains.draws.shape),
        internal_mean=z.mean(axis=0),
        internal_covariance=np.cov(z.T),
        ess=pd.Series(chains.ess, list(model.names)),
        iterations=chains.evaluations,
    )


def _linearised_fit(
    model: LinkedModel, binning: Binning, options: BruOptions, seed: Seed
) -> PosteriorFit:
    normal = linearised_posterior(model, binning, options)
    if not normal.converged:
        warn(
            f"the linearisation had not settled at bru_max_iter = {normal.iterations}; raise it",
            ConvergenceWarning,
        )
    rng = np.random.default_rng(seed)
    z = rng.multivariate_normal(normal.mean, normal.covariance, _NORMAL_DRAWS)
    shape = (CHAINS, -1, len(model.names))
    return PosteriorFit(
        model,
        normal.converged,
        method="inlabru",
        internal_draws=z.reshape(shape),
        draws=model.to_parameters(z).reshape(shape),
        internal_mean=normal.mean,
        internal_covariance=normal.covariance,
        ess=pd.Series(float(_NORMAL_DRAWS), list(model.names)),
        iterations=normal.iterations,
    )


@checked_keywords
def Temporal_ETAS(
    total_data: Table,
    M0: float,
    T1: float,
    T2: float,
    link_functions: Mapping[str, Link] | None = None,
    coef_t: float = 1,
    delta_t: float = 0.1,
    N_max: int = 5,
    bru_opt: Mapping[str, Any] | None = None,
    *,
    method: str = "exact",
    regime: str | GenericPrior | None = None,
    completeness: Completeness = "auto",
    delta_m: float | None = None,
    beta_p: float | None = None,
    clean: bool = True,
    origin: object = None,
    ess: int = 2000,
    max_evaluations: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> PosteriorFit:
    """Fit the temporal ETAS model and return its posterior.

    The intensity is ``mu + sum K w_h exp(alpha (m_h - M0)) (1 + (t - t_h) / c)^-p`` over earlier
    events h. Without links this is the generic model, whose priors come from real sequences and
    assume days. It fits b, and a ``w_h`` for each large event, and works from a mainshock alone.
    With links it is R's model, in which every ``w_h`` is 1.

    Parameters
    ----------
    total_data : DataFrame, dict or array
        Columns ``ts`` and ``magnitudes``, in any order of rows. Events after `T2` or below `M0`
        are left out and counted.
    M0 : float
        The smallest magnitude.
    T1, T2 : float
        Events after `T1` and up to `T2` are scored. Earlier ones only trigger.
    link_functions : dict, optional
        For ``mu``, ``K``, ``alpha``, ``c`` (or ``c_``) and ``p``, a function that turns a
        standard normal variable into the parameter, and so sets its prior. A constant function
        holds a parameter fixed. Missing ones come from `default_links`.
    coef_t, delta_t, N_max : float
        The time bins of `time_grid`. They have no meaning for the exact method.
    bru_opt : dict, optional
        ``bru_initial``, ``bru_max_iter`` and ``bru_method`` (``max_step``, ``rel_tol``), which
        have no meaning for the exact method. ``bru_verbose``, ``bru_verbose_store``,
        ``verbose``, ``num_threads`` and ``control_compute`` have none for either.
    method : {"exact", "inlabru"}
        ``"exact"`` samples the true posterior. ``"inlabru"`` gives R's linearised one of R's
        model, which is too narrow, to reproduce published numbers.
    regime : str, optional
        The tectonic setting, for the generic model's prior: ``"continental"``, ``"subduction"``,
        ``"stable"``, ``"oceanic"``, or a code of the USGS such as ``"CAL-SCSN"``.
    completeness : str, Helmstetter, callable, table or array, optional
        ``"auto"`` allows for the events that are missed after large ones, uses a column ``mc``,
        raises an `M0` that is below completeness, and moves `T1` past early years that lack small
        events. None takes the catalogue as complete, as ``"inlabru"`` always does.
        The other forms give a threshold: ``"helmstetter"`` or a
        `Helmstetter`, a function of ``ts``, rows of ``ts`` and ``mc`` that each hold until the
        next, or each event's own, as an array or the name of a column. Events below it are left
        out, and the likelihood allows for them.
    delta_m : float, optional
        The step to which magnitudes are rounded, 0 for none. By default it is read from them.
    beta_p : float, optional
        Hold the slope of the magnitude law at this value.
    clean : bool
        Leave out near-duplicates, placeholder magnitudes and stray dates. A fit that gives R's
        numbers, with links and no completeness or by ``"inlabru"``, only warns of them.
    origin : date, optional
        The date of time 0, by default that of `select_events`.
    ess : int
        The effective sample size that every parameter must reach, in its bulk and tails.
    max_evaluations : int, optional
        Stop, with a `ConvergenceWarning`, after about this many evaluations of the likelihood.
        The default is 200 `ess`, falling to 10 `ess` for the largest catalogues.
    seed : int or Generator, optional
    n_jobs : int, optional
        joblib workers that share the evaluations. The result does not depend on it.

    Returns
    -------
    PosteriorFit

    References
    ----------
    Ogata (1988), J. Am. Stat. Assoc. 83, 9-27.
    Serafini, Lindgren and Naylor (2023), Environmetrics 34, e2798, for ``"inlabru"``.

    Examples
    --------
    >>> from etaspy import generate_temporal_ETAS_synthetic
    >>> truth = dict(mu=0.5, K=0.8, alpha=1.5, c=0.05, p=1.2)
    >>> events = generate_temporal_ETAS_synthetic(truth, 2.3, 2.5, 0, 1000, format="df", seed=1)
    >>> fit = Temporal_ETAS(events, M0=2.5, T1=0, T2=1000, seed=2)
    >>> low, high = fit.conf_int(0.01).loc["alpha"]
    >>> bool(low < 1.5 < high and fit.ess.min() >= 2000)
    True
    """
    exact = one_of(method, "method", ("exact", "inlabru")) == "exact"
    generic = exact and link_functions is None
    if regime is not None and not generic:
        raise ValueError("regime sets the generic model's prior; give it without link_functions")
    if not exact:
        if completeness is not None and not is_auto(completeness):
            raise ValueError("R's method has no completeness that varies; use method='exact'")
        completeness = None
    prior = generic_prior(regime)
    links = Links(link_functions)
    options = BruOptions.parse(bru_opt)
    ess = whole(ess, "ess", *ESS_RANGE)

    as_in_r = not generic and completeness is None
    repair = flag(clean, "clean") and not as_in_r
    read = partial(observe, total_data, M0, T1, clean=repair, origin=origin, generic=generic)
    data = read(T2, completeness, delta_m, beta_p)
    if not exact and data.ts[-1] == data.T2:  # R does not score an event at exactly T2
        data = read(np.nextafter(data.T2, -np.inf), completeness, delta_m, beta_p)
    data.warn_of_losses()
    if completeness is None:
        data.warn_of_gap()

    with single_threaded_blas():
        if not exact:
            binning = Binning.checked(coef_t, delta_t, N_max)
            return _linearised_fit(LinkedModel(data, links), binning, options, seed)
        model: TemporalModel
        if generic:
            held_beta = None if beta_p is None else data.law.beta
            model = GenericModel.of(data, prior, is_auto(completeness), held_beta)
        else:
            error = max(_SAMPLING_ERROR, _SAMPLING_ERROR_PER_EVENT * data.n_scored)
            model = LinkedModel(data, links, error)
        return exact_fit(model, ess, max_evaluations, seed, n_jobs)
