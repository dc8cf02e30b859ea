"""ngme2's functions for intervals. Those on a fit give the intervals of `Fit.conf_int`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from _fieldquake.checks import flag, number
from _fieldquake.names import checked_keywords
from ngmepy.compat.tuning import control_opt_batch_ci
from ngmepy.fit.results import FittedModel, check_fit
from ngmepy.fit.selection import BOOKKEEPING, one_table, parameter_labels


@dataclass(frozen=True, repr=False)
class Intervals:
    """Estimates with their uncertainty, under ngme2's names.

    Attributes
    ----------
    estimates, std_error : Series
    conf_int : DataFrame
        The columns "lower" and "upper". `ci` is the same.
    covariance : DataFrame
    lower, upper : float
        The probabilities at the ends of the intervals.
    refit : Fit, optional
        The fit that they are of. No second fit is needed here.
    samples : DataFrame, optional
        The draws that they come from.
    """

    estimates: pd.Series
    std_error: pd.Series
    conf_int: pd.DataFrame
    covariance: pd.DataFrame
    lower: float
    upper: float
    refit: FittedModel | None = None
    samples: pd.DataFrame | None = None

    @property
    def ci(self) -> pd.DataFrame:
        """The same as `conf_int`."""
        return self.conf_int

    @property
    def table(self) -> pd.DataFrame:
        """The columns "mean", "std_error", "lower" and "upper"."""
        return pd.DataFrame({"mean": self.estimates, "std_error": self.std_error}).join(self.ci)

    def __repr__(self) -> str:
        return repr(self.table)


def normal_intervals(estimates: pd.Series, covariance: pd.DataFrame, level: float) -> Intervals:
    """Return the estimates +- z standard errors."""
    tail = (1 - number(level, "level", 0, 1)) / 2
    error = pd.Series(np.sqrt(np.diag(covariance)), estimates.index)
    half = -ndtri(tail) * error
    limits = pd.DataFrame({"lower": estimates - half, "upper": estimates + half})
    return Intervals(estimates, error, limits, covariance, tail, 1 - tail)


@checked_keywords
def ngme_batch_ci(
    ngme: FittedModel,
    name: str | int = "all",
    level: float = 0.95,
    alpha: object = None,
    M: object = None,
    N: object = None,
    apply_transform: bool = True,
    drop_burnin: object = None,
    burnin_iter: object = None,
) -> Intervals:
    """Return the estimates of a fit with their standard errors and confidence intervals.

    These say how well the data determine each parameter. ngme2's come from batches of the
    optimiser's path, so they shrink with more iterations; `Fit.mc_error` measures that error.

    Parameters
    ----------
    ngme : Fit
    name : str or int
        "all", a term, or "general" for the measurement noise and the fixed effects.
    level : float
    apply_transform : bool
        False gives the unconstrained parameters, with normal intervals.
    alpha, M, N, drop_burnin, burnin_iter
        Have no meaning here.

    Returns
    -------
    Intervals
    """
    fit = check_fit(ngme)
    labels = parameter_labels(fit, name)
    tail = (1 - number(level, "level", 0, 1)) / 2
    if flag(apply_transform, "apply_transform"):
        estimates = fit.params[labels]
        covariance = fit.cov_params().loc[labels, labels]
        limits = fit.conf_int(2 * tail).loc[labels].set_axis(["lower", "upper"], axis=1)
    else:
        every = fit.model.labels
        estimates = pd.Series(fit.theta, every)[labels]
        covariance = pd.DataFrame(fit.estimate.covariance, every, every).loc[labels, labels]
        limits = normal_intervals(estimates, covariance, level).conf_int
    error = pd.Series(np.sqrt(np.diag(covariance).clip(0)), labels)
    return Intervals(estimates, error, limits, covariance, tail, 1 - tail, refit=fit)


def compute_ngme_ci(
    fit: FittedModel,
    *,
    level: float = 0.95,
    name: str | int = "all",
    apply_transform: bool = True,
    M: object = None,
    N: object = None,
    drop_burnin: object = None,
    burnin_iter: object = None,
    control_opt: object = None,
    **tuning: Any,
) -> Intervals:
    """Return `ngme_batch_ci`, without the second run of the optimiser that ngme2 needs.

    Parameters
    ----------
    fit : Fit
    level, name, apply_transform
        As for `ngme_batch_ci`.
    M, N, drop_burnin, burnin_iter, control_opt, **tuning
        Settings of that run, as `control_opt_batch_ci` takes them. They have no meaning here.

    Returns
    -------
    Intervals
    """
    control_opt_batch_ci(**tuning)  # refuses a misspelt name
    return ngme_batch_ci(fit, name, level, apply_transform=apply_transform)


compute_ngme_CI = compute_ngme_ci


@checked_keywords
def ngme_sgld_ci(
    samples: pd.DataFrame | Iterable[pd.DataFrame], lower: float = 0.025, upper: float = 0.975
) -> Intervals:
    """Summarise draws of the parameters by their means and quantiles.

    Parameters
    ----------
    samples : DataFrame, or a list of them
        From `ngme_sgld_samples`.
    lower, upper : float
        The probabilities at the ends of the intervals.

    Returns
    -------
    Intervals
        As in ngme2, `std_error` is the Monte Carlo error of each mean. The posterior variances
        are on the diagonal of `covariance`.
    """
    lower = number(lower, "lower", 0, 1)
    upper = number(upper, "upper", lower, 1)
    table = one_table(samples)
    draws = table.drop(columns=BOOKKEEPING, errors="ignore")
    limits = pd.DataFrame({"lower": draws.quantile(lower), "upper": draws.quantile(upper)})
    return Intervals(draws.mean(), draws.sem(), limits, draws.cov(), lower, upper, samples=table)
