"""Which events are background, and which event triggered each of the others."""

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed
from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from etaspy.evaluation.checks import draws_for_rates
from etaspy.forecasting.maps import space_model
from etaspy.inference.results import Fit, as_fit
from etaspy.models.simulated_events import NO_PARENT
from etaspy.models.spacetime.model import SpaceTimeModel


@checked_keywords
def background_probability(fit: Fit) -> pd.DataFrame:
    """Each scored event's probability ``mu / lambda`` of having no parent.

    For a fit with a region it is ``mu u(x, y) / lambda(t, x, y)``.

    Returns
    -------
    DataFrame
        ``ts``, ``magnitudes``, any coordinates and ``background``, indexed by position in the
        fitted table.

    References
    ----------
    Zhuang, Ogata and Vere-Jones (2002). Stochastic declustering of space-time earthquake
    occurrences. Journal of the American Statistical Association 97, 369-380.
    """
    fit = as_fit(fit)
    theta = draws_for_rates(fit)
    with single_threaded_blas():
        if isinstance(fit.model, SpaceTimeModel):
            background = np.mean([each.background for each in fit.model.intensities(theta)], axis=0)
        else:
            background, _ = fit.model.averages(theta)
    return fit.data.frame()[fit.data.scored].assign(background=background)


@checked_keywords
def decluster(fit: Fit, seed: Seed = None) -> pd.DataFrame:
    """Keep each scored event with its `background_probability`.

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
    events = background_probability(fit)
    return events[np.random.default_rng(seed).random(len(events)) < events["background"]]


@checked_keywords
def likely_parents(fit: Fit) -> pd.DataFrame:
    """Find the earlier event that adds most to the rate at each scored event of a space-time fit.

    Event h is the parent with probability ``K_h g(t - t_h) f_h(x - x_h, y - y_h) / lambda``. Its
    share of the triggered rate is that at the posterior's mode.

    Returns
    -------
    DataFrame
        The table of `background_probability`, with the ``parent``, as a position in the fitted
        table, and ``parent_probability``. The parent may lie outside the region or before T1,
        and is -1 if no event could be one. Compare its probability with ``background``.

    References
    ----------
    Zhuang, Ogata and Vere-Jones (2004), J. Geophys. Res. 109, B05301.
    """
    fit = as_fit(fit)
    model = space_model(fit)
    events = background_probability(fit)
    with single_threaded_blas():
        intensity = model.intensity(model.anchor)
        parent, probability = intensity.parents()
    # Rounding can leave one parent with more than all the triggered rate, or that with nothing.
    triggered = np.maximum(1 - intensity.background, probability)
    share = probability / np.maximum(triggered, np.finfo(float).tiny)
    return events.assign(
        parent=np.where(parent == NO_PARENT, NO_PARENT, fit.data.rows[parent]),
        parent_probability=share * (1 - events["background"]),
    )
