"""Which events are background, and which event triggered each of the others."""

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed
from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from etaspy.arguments import EVENT_COLUMNS, Table, as_frame, event_arrays
from etaspy.evaluation.checks import draws_for_rates
from etaspy.forecasting.maps import space_model
from etaspy.inference.results import Fit, as_fit
from etaspy.models.simulated_events import NO_PARENT
from etaspy.models.spacetime.model import SpaceTimeModel


def _fitted_table(fit: Fit, total_data: Table | None) -> pd.DataFrame:
    """Return a row for each of the fit's events: the user's own, or else what the fit keeps."""
    data = fit.data
    if total_data is None:
        return data.frame()
    frame = as_frame(total_data, EVENT_COLUMNS, "total_data")
    _, magnitudes = event_arrays(frame, "total_data")
    if len(frame) <= data.rows.max() or not np.array_equal(magnitudes[data.rows], data.magnitudes):
        raise ValueError("total_data must be the table that was fitted, in the same order")
    return frame.iloc[data.rows]


@checked_keywords
def background_probability(fit: Fit, total_data: Table | None = None) -> pd.DataFrame:
    """Each scored event's probability ``mu / lambda`` of having no parent.

    For a fit with a region it is ``mu u(x, y) / lambda(t, x, y)``.

    Parameters
    ----------
    fit : PosteriorFit or MLEFit
    total_data : DataFrame, optional
        The table that was fitted, to keep its index and all its columns.

    Returns
    -------
    DataFrame
        The scored events in order of time, with ``background``. Without `total_data` they have
        ``ts``, ``magnitudes`` and any coordinates, and their position in it as their index.

    References
    ----------
    Zhuang, Ogata and Vere-Jones (2002). Stochastic declustering of space-time earthquake
    occurrences. Journal of the American Statistical Association 97, 369-380.
    """
    fit = as_fit(fit)
    events = _fitted_table(fit, total_data)[fit.data.scored]
    theta = draws_for_rates(fit)
    with single_threaded_blas():
        if isinstance(fit.model, SpaceTimeModel):
            background = np.mean([each.background for each in fit.model.intensities(theta)], axis=0)
        else:
            background, _ = fit.model.averages(theta)
    return events.assign(background=background)


@checked_keywords
def decluster(fit: Fit, total_data: Table | None = None, *, seed: Seed = None) -> pd.DataFrame:
    """Keep each scored event with its `background_probability`, whose arguments these are.

    Each `seed` gives another catalogue, and they differ as much as the model leaves open. The
    mainshock of a sequence with foreshocks is a triggered event, and is seldom kept.

    Returns
    -------
    DataFrame
        The rows of `background_probability` that were kept.

    References
    ----------
    Zhuang, Ogata and Vere-Jones (2002), J. Am. Stat. Assoc. 97, 369-380.
    """
    events = background_probability(fit, total_data)
    return events[np.random.default_rng(seed).random(len(events)) < events["background"]]


@checked_keywords
def likely_parents(fit: Fit, total_data: Table | None = None) -> pd.DataFrame:
    """Find the earlier event that adds most to the rate at each scored event of a space-time fit.

    Event h is the parent with probability ``K_h g(t - t_h) f_h(x - x_h, y - y_h) / lambda``. Its
    share of the triggered rate is that at the posterior's mode. The arguments are those of
    `background_probability`.

    Returns
    -------
    DataFrame
        The table of `background_probability`, with the ``parent``, by its label in the same
        index, and ``parent_probability``. The parent may lie outside the region or before T1,
        and is -1 if no event could be one. Compare its probability with ``background``.

    References
    ----------
    Zhuang, Ogata and Vere-Jones (2004), J. Geophys. Res. 109, B05301.
    """
    fit = as_fit(fit)
    model = space_model(fit)
    events = background_probability(fit, total_data)
    with single_threaded_blas():
        intensity = model.intensity(model.anchor)
        parent, probability = intensity.parents()
    # Rounding can leave one parent with more than all the triggered rate, or that with nothing.
    triggered = np.maximum(1 - intensity.background, probability)
    share = probability / np.maximum(triggered, np.finfo(float).tiny)
    labels = _fitted_table(fit, total_data).index[parent]
    return events.assign(
        parent=labels.where(parent != NO_PARENT, NO_PARENT),
        parent_probability=share * (1 - events["background"]),
    )
