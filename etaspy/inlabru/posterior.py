"""Summaries of a posterior, under the names of ETAS.inlabru.

``input_list`` is a fit, or a dict or `InputList` with one under ``model_fit``. Plots are drawn
when they are first asked for.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from _fieldquake.checks import Seed, number, whole
from _fieldquake.names import checked_keywords
from etaspy.arguments import PARAMETERS, Table, parameter_rows
from etaspy.inference.results import PosteriorFit
from etaspy.inlabru.density import density_curve
from etaspy.inlabru.input_list import ListLike, entries, required
from etaspy.models.observations import observe
from etaspy.models.temporal.base import TemporalModel
from etaspy.models.temporal.prior import Links

if TYPE_CHECKING:
    from plotnine import ggplot

# Links are the same if they agree at these points. A saved link is interpolated, so not exactly.
_LINK_POINTS = np.linspace(-2, 2, 5)
_LINK_TOLERANCE = 1e-4
# The table of Poisson probabilities has a row for each count and a column for each sample.
_MAX_COUNTS = 5000
_MAX_COUNT_SAMPLES = 10_000
_COUNT_QUANTILES = {"q0_025": 0.025, "q0_5": 0.5, "q0_975": 0.975}
_PAIR_SAMPLES = 1000


def _same_links(given: Links | None, fitted: Links | None) -> bool:
    if given is fitted:
        return True
    if fitted is None:
        return False
    values = Links(given).table(_LINK_POINTS)
    return np.allclose(values, fitted.table(_LINK_POINTS), rtol=_LINK_TOLERANCE, atol=0)


def posterior_of(input_list: ListLike) -> PosteriorFit:
    """Return the list's fit, which must be a posterior under the list's own links."""
    given = entries(input_list)
    fit = required(given, "model_fit")
    if not isinstance(fit, PosteriorFit):
        raise TypeError(f"model_fit must come from Temporal_ETAS, not be a {type(fit).__name__}")
    if not _same_links(given["link_functions"], fit.link_functions):
        raise ValueError("link_functions are not those that model_fit was fitted with")
    return fit


def temporal_posterior_of(input_list: ListLike) -> PosteriorFit:
    """Return the list's fit, for a function that knows R's triggering kernel only."""
    fit = posterior_of(input_list)
    if not isinstance(fit.model, TemporalModel):
        raise TypeError(
            "this function needs a fit from Temporal_ETAS; check a space-time fit with "
            "residuals or spatial_residuals"
        )
    return fit


@checked_keywords
def post_sampling(
    input_list: ListLike,
    n_samp: int,
    max_batch: int = 1000,
    ncore: int | None = None,
    *,
    seed: Seed = None,
) -> pd.DataFrame:
    """Draw `n_samp` sets of parameters from the joint posterior.

    An exact fit gives its stored draws in random order, and repeats them when they run out;
    fit with a larger ``ess`` for more. `max_batch` and `ncore` have no meaning here.

    Returns
    -------
    DataFrame
        A column for each parameter. The generic model's further ones follow R's five.
    """
    fit = posterior_of(input_list)
    samples = pd.DataFrame(fit.parameter_sets(n_samp, seed), columns=list(fit.model.names))
    samples.attrs["delta_m"] = fit.data.law.delta_m
    return samples


@dataclass(eq=False)
class PosteriorDensities:
    """``post_df`` has the value ``x``, its density ``y`` and the name ``param``."""

    post_df: pd.DataFrame

    @cached_property
    def post_plot(self) -> "ggplot":
        """One panel a parameter."""
        from etaspy.inlabru.posterior_charts import marginals_plot

        return marginals_plot(self.post_df)


@checked_keywords
def get_posterior_param(input_list: ListLike) -> PosteriorDensities:
    """Marginal posterior densities of mu, K, alpha, c and p.

    Returns
    -------
    PosteriorDensities
        The curves ``post_df`` and their plot ``post_plot``.
    """
    values = posterior_of(input_list).marginals()
    curves = [density_curve(values[:, i]).assign(param=name) for i, name in enumerate(PARAMETERS)]
    return PosteriorDensities(pd.concat(curves, ignore_index=True))


@dataclass(eq=False)
class PosteriorCount:
    """The distribution of the number of events.

    Attributes
    ----------
    post_df : DataFrame
        For each ``N``, the ``mean`` of its Poisson probability over the posterior, which is the
        distribution, with ``sd``, ``q0_025``, ``q0_5`` and ``q0_975``.
    observed : int
        The number of events in the window.
    """

    post_df: pd.DataFrame
    observed: int

    @cached_property
    def post_plot(self) -> "ggplot":
        """The distribution, with a dashed line at the observed number."""
        from etaspy.inlabru.posterior_charts import count_plot

        return count_plot(self.post_df, self.observed, shaded=False)

    @cached_property
    def post_plot_shaded(self) -> "ggplot":
        """The same, with the 95% band of each probability."""
        from etaspy.inlabru.posterior_charts import count_plot

        return count_plot(self.post_df, self.observed, shaded=True)


@checked_keywords
def get_posterior_N(
    input_list: ListLike, domain_extension: float = 0.1, *, n_samp: int = 1000, seed: Seed = 0
) -> PosteriorCount:
    """Posterior of the number of events in the window: Poisson with mean `lambda_N`.

    The list's ``T12``, ``M0`` and ``catalog_bru`` default to those of the fit. N covers the
    central 95% of `lambda_N`, widened on each side by the share `domain_extension`; beyond
    5,000 values it moves in steps.

    Returns
    -------
    PosteriorCount
        The distribution ``post_df``, its plots, and the ``observed`` number.
    """
    fit = temporal_posterior_of(input_list)
    extension = number(domain_extension, "domain_extension", least=0)
    model = _model_of_list(fit, input_list)
    draws = fit.parameter_sets(whole(n_samp, "n_samp", most=_MAX_COUNT_SAMPLES), seed)
    means = model.expected_counts(draws)
    low, high = np.quantile(means, [0.025, 0.975]) * [1 - extension, 1 + extension]
    step = 1 + (high - low) // _MAX_COUNTS
    N = np.arange(max(int(low), 0), np.ceil(high) + 1, step).astype(int)
    poisson = np.exp(xlogy(N[:, None], means) - means - gammaln(N + 1)[:, None])
    poisson.sort(axis=1)  # faster than leaving `np.quantile` to partition it
    quantiles = np.quantile(poisson, list(_COUNT_QUANTILES.values()), axis=1)
    columns = {"N": N, "mean": poisson.mean(axis=1), "sd": poisson.std(axis=1)}
    columns |= zip(_COUNT_QUANTILES, quantiles, strict=True)
    return PosteriorCount(pd.DataFrame(columns), model.data.n_scored)


def _model_of_list(fit: PosteriorFit, input_list: ListLike) -> TemporalModel:
    """Return the fit's model on the list's own events, window and M0, where it has them."""
    assert isinstance(fit.model, TemporalModel)
    given = entries(input_list)
    fitted = fit.data
    T1, T2 = given["T12"]
    M0 = given["M0"]
    if "catalog_bru" not in given and (M0, T1, T2) == (fit.M0, fitted.T1, fitted.T2):
        return fit.model
    events = given.get("catalog_bru", fitted.frame())
    data = observe(events, M0, T1, T2, fitted.form or fitted.steps, fitted.law.delta_m, fit.beta)
    return replace(fit.model, data=data)


@dataclass(eq=False)
class PosteriorPairs:
    """``post_samp_df`` holds the samples that ``pair_plot`` shows."""

    post_samp_df: pd.DataFrame

    @cached_property
    def pair_plot(self) -> "ggplot":
        """Densities on the diagonal, contours below it and correlations above."""
        from etaspy.inlabru.posterior_charts import pairs_plot

        return pairs_plot(self.post_samp_df)


@checked_keywords
def post_pairs_plot(
    input_list: ListLike | None = None,
    n_samp: int | None = None,
    post_samp: Table | None = None,
    max_batch: int = 1000,
    *,
    seed: Seed = None,
) -> PosteriorPairs:
    """Plot each pair of parameters, from `post_samp` or else `n_samp` (1,000) new samples.

    `max_batch` has no meaning here.

    Returns
    -------
    PosteriorPairs
        The samples ``post_samp_df`` and their plot ``pair_plot``.
    """
    if post_samp is not None:
        rows = parameter_rows(post_samp, "post_samp")
        return PosteriorPairs(pd.DataFrame(rows, columns=list(PARAMETERS)))
    if input_list is None:
        raise ValueError("give input_list or post_samp")
    n = _PAIR_SAMPLES if n_samp is None else n_samp
    return PosteriorPairs(post_sampling(input_list, n, seed=seed))
