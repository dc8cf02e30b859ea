"""Does the model describe the events that it was fitted to, and those that followed?

For a posterior, each quantity is averaged over samples of it.
"""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import logsumexp, ndtr

from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from etaspy.arguments import Table
from etaspy.evaluation.printing import rounded_repr
from etaspy.inference.results import Fit, as_fit
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.model import Model
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.temporal.base import TemporalModel

if TYPE_CHECKING:
    from plotnine import ggplot

# Draws of the posterior to average over. A held-out likelihood varies more between them.
_DRAWS_FOR_RATES = 200
_DRAWS_FOR_SCORE = 1000


def draws_for_rates(fit: Fit, model: Model | None = None) -> np.ndarray:
    """Return the draws to average over, for the fit's own `model` or one on other events."""
    if not (model or fit.model).data.n_scored:
        raise ValueError("the fit has no event after T1 to check the model on")
    return fit.parameter_sets(_DRAWS_FOR_RATES, seed=0)


@dataclass(frozen=True, repr=False, eq=False)
class Residuals:
    """Event times on the scale where a true model makes them a Poisson process of rate 1.

    Attributes
    ----------
    tau : ndarray
        The integral of the intensity from T1 to each scored event.
    total : float
        The same up to T2: the number of events that the model expects.
    statistic, p_value : float
        Kolmogorov-Smirnov test that the waits between the `tau` are exponential.
    uniform_p_value : float
        Kolmogorov-Smirnov test that the `tau` are uniform, which finds slow changes of rate.
    correlation, correlation_p_value : float
        Between successive waits, made uniform.
    """

    tau: np.ndarray = field(repr=False)
    total: float
    statistic: float
    p_value: float
    uniform_p_value: float
    correlation: float
    correlation_p_value: float

    __repr__ = rounded_repr

    def plot(self) -> "ggplot":
        """Plot the residuals with their 95% bands.

        Returns
        -------
        ggplot
            The excess of events over the model's count, and the waits' departure from their law.
        """
        from etaspy.evaluation.charts import residuals_plot

        return residuals_plot(self.tau, self.total)


@checked_keywords
def residuals(fit: Fit) -> Residuals:
    """Rescale time by the fitted intensity and test the result.

    The p-values are on the large side, as the parameters were fitted to the same events.

    Returns
    -------
    Residuals

    References
    ----------
    Ogata (1988), J. Am. Stat. Assoc. 83, 9-27.
    """
    from scipy.stats import kstest

    fit = as_fit(fit)
    with single_threaded_blas():
        _, integrals = fit.model.averages(draws_for_rates(fit))
    tau = integrals[:-1]
    total = float(integrals[-1])
    uniform_waits = -np.expm1(-np.diff(tau, prepend=0))
    of_waits = kstest(uniform_waits, "uniform")
    correlation = _lag_one_correlation(uniform_waits)
    return Residuals(
        tau,
        total,
        statistic=float(of_waits.statistic),
        p_value=float(of_waits.pvalue),
        uniform_p_value=float(kstest(tau / total, "uniform").pvalue),
        correlation=correlation,
        # Between n independent waits, it is about normal with variance 1 / n.
        correlation_p_value=float(2 * ndtr(-abs(correlation) * math.sqrt(len(tau)))),
    )


def _lag_one_correlation(values: np.ndarray) -> float:
    centred = values - values.mean()
    if not centred.any():
        return 0.0
    return float(centred[1:] @ centred[:-1] / (centred @ centred))


@dataclass(frozen=True, repr=False)
class HeldOutScore:
    """Log-likelihoods per held-out event; higher is better.

    Attributes
    ----------
    etas, poisson : float
        Of the times, in days. The Poisson model has the mean rate of the fitted window.
    gain : float
        Their difference, in natural units per event.
    n : int
        The number of held-out events.
    spatial : float or None
        Of the places given the times, in km², for a fit with a region. Places spread evenly over
        it would score minus the logarithm of its area.
    """

    etas: float
    poisson: float
    gain: float
    n: int
    spatial: float | None = None

    __repr__ = rounded_repr

    @property
    def temporal(self) -> float:
        """`etas`, under the name that goes with `spatial`."""
        return self.etas


def held_out_model(
    fit: Fit, total_data: Table, T1: float, T2: float, completeness: Completeness
) -> TemporalModel | SpaceTimeModel:
    """Return the fitted model on another window, whose history `total_data` must hold too."""
    past = fit.data
    if completeness is None and past.form is None and past.steps.times.size:
        raise ValueError("the fit had its own completeness; give completeness= for this window too")
    model = fit.model_on(total_data, T1, T2, completeness)
    if model.data.ts[0] > model.data.T1 >= past.ts[0]:
        raise ValueError("total_data must also hold the events before the held-out window")
    return model


def _log_likelihoods(
    model: TemporalModel | SpaceTimeModel, theta: np.ndarray
) -> tuple[float, float | None]:
    """Return the log of the mean likelihood of the times, and of any places given the times."""
    if isinstance(model, TemporalModel):
        return _log_mean_exp(model.time_log_likelihood(theta)), None
    intensities = model.intensities(theta)
    times = _log_mean_exp([np.log(each.rate).sum() - each.integral for each in intensities])
    both = _log_mean_exp([np.log(each.density).sum() - each.integral for each in intensities])
    return times, both - times


@checked_keywords
def held_out_score(
    fit: Fit,
    total_data: Table,
    T2: float,
    T1: float | None = None,
    *,
    completeness: Completeness = None,
) -> HeldOutScore:
    """Score the times, and any places, of the events after `T1` and up to `T2`.

    The score is the log of the likelihood's mean over the posterior, over the number of events.
    With ``L(t)`` the intensity's integral over the region, the likelihood of the times is
    ``prod L(t_i) exp(-int L)``, and that of the places is ``prod lambda(t_i, x_i, y_i) / L(t_i)``.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
    total_data : DataFrame
        It holds the earlier events too, since they trigger.
    T2, T1 : float
        `T1` is by default the end of the fit.
    completeness : optional
        As in `Temporal_ETAS`. A fit's allowance for the gaps after large events carries over; any
        other completeness must be given again, to cover the new window.

    Returns
    -------
    HeldOutScore
    """
    fit = as_fit(fit)
    past = fit.data
    model = held_out_model(fit, total_data, past.T2 if T1 is None else T1, T2, completeness)
    n = model.data.n_scored
    theta = fit.parameter_sets(_DRAWS_FOR_SCORE, seed=0)
    with single_threaded_blas():
        times, places = _log_likelihoods(model, theta)
        poisson = -math.inf  # a fit without events gives a constant rate of 0
        if past.n_scored:
            mean_rate = past.n_scored / fit.model.exposure(theta)
            poisson = _log_mean_exp(model.poisson_log_likelihood(mean_rate, theta)) / n
    etas = times / n
    return HeldOutScore(etas, poisson, etas - poisson, n, None if places is None else places / n)


def _log_mean_exp(values: np.ndarray | list[float]) -> float:
    return float(logsumexp(values) - math.log(len(values)))
