"""The Bayesian fit of the space-time model."""

from dataclasses import replace

import numpy as np

from _fieldquake.checks import Seed, flag, one_of, whole
from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from _fieldquake.warning import warn
from etaspy.arguments import PLACED_COLUMNS, Table, as_frame
from etaspy.catalogue.regions import Polygon
from etaspy.catalogue.study_region import Region, region_for
from etaspy.errors import ConvergenceWarning
from etaspy.inference.anchoring import Scale, anchored
from etaspy.inference.fitting import ESS_RANGE, exact_fit
from etaspy.inference.laplace import PRIOR_CURVATURE, normal_covariance
from etaspy.inference.maximise import Batched
from etaspy.inference.mixture import Mixture
from etaspy.inference.proposals import SteadyPool
from etaspy.inference.results import PosteriorFit
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.observations import is_auto, observe
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.parameters import BACKGROUNDS, KERNELS
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.generic_prior import GenericPrior, generic_prior


def posterior(
    model: SpaceTimeModel, ess: int, max_evaluations: int | None, seed: Seed, n_jobs: int | None
) -> PosteriorFit:
    """Find the mode and the background maps, and sample from Laplace's approximation there."""
    scale = Scale(model.to_parameters, model.log_prior, PRIOR_CURVATURE)
    model, top = anchored(model, scale, model.starts()[0, 0], rough=True)
    outline = Mixture.single(top.x, normal_covariance(top.curvature), SteadyPool.DEGREES)

    def start(log_posterior: Batched, rng: np.random.Generator) -> SteadyPool:
        return SteadyPool(log_posterior, outline, model.data.n_scored, rng)

    fit = exact_fit(model, ess, max_evaluations, seed, n_jobs, start)
    if not top.converged:
        warn(
            "the search for the posterior's mode had not settled, so the draws may be far from it; "
            "try kernel='classic', or a higher M0",
            ConvergenceWarning,
        )
    return replace(fit, converged=fit.converged and top.converged)


@checked_keywords
def Spatiotemporal_ETAS(
    total_data: Table,
    M0: float,
    T1: float,
    T2: float,
    region: "Polygon | Region",
    *,
    projection: str | None = None,
    kernel: str = "local",
    background: str = "adaptive",
    regime: str | GenericPrior | None = None,
    completeness: Completeness = "auto",
    delta_m: float | None = None,
    beta_p: float | None = None,
    clean: bool = True,
    origin: object = None,
    ess: int = 400,
    max_evaluations: int | None = None,
    seed: Seed = None,
    n_jobs: int | None = None,
) -> PosteriorFit:
    """Fit the space-time ETAS model and return its posterior.

    The rate per day and km² is ``mu u(x, y) + sum K_h g_h(t - t_h) f_h(x - x_h, y - y_h)`` over
    earlier events h. u is a density over the region, g Omori's law, and f a density over the plane
    that falls as ``(1 + r² / s)^-q``, with ``s = D exp(gamma (m_h - M0))``. The priors of the
    temporal parameters, the magnitudes and the gaps after large events are those of
    `Temporal_ETAS`, so a mainshock alone is enough.

    Parameters
    ----------
    total_data : DataFrame or dict
        Columns ``ts`` in days, ``magnitudes``, and either ``lon`` and ``lat`` in degrees or ``x``
        and ``y`` in km east and north.
    M0, T1, T2 : float
        Events from `M0` in the region, after `T1` and up to `T2`, are scored. Those before the
        window or outside the region only trigger.
    region : list of corners, table, shapely polygon, GeoJSON or path
        In the events' coordinates, as ``[(lon, lat), ...]``. It may cross 180 degrees.
    projection : {"equal-area", "equirectangular", "km"}, optional
        The plane of the kernels. By default ``"equal-area"``, or ``"km"`` if the table has only
        ``x`` and ``y``.
    kernel : {"local", "classic"}
        A local kernel takes its width, direction and productivity from the events nearby, tapers
        in time, and follows the rupture of a large event. A classic one is round, and depends on
        magnitude alone.
    background : {"adaptive", "uniform", "gaussian"}
        ``"adaptive"`` mixes a uniform density with two smoothings of the declustered events.
        ``"gaussian"`` is the smoothing of R's package ETAS.
    regime, completeness, delta_m, beta_p, clean, origin, ess, max_evaluations, seed, n_jobs
        As in `Temporal_ETAS`.

    Returns
    -------
    PosteriorFit
        Its summary explains each parameter.

    References
    ----------
    Ogata (1998), Ann. Inst. Stat. Math. 50, 379-402.
    Zhuang, Ogata and Vere-Jones (2002), J. Am. Stat. Assoc. 97, 369-380.

    Examples
    --------
    >>> mainshock = {"ts": [0.0], "magnitudes": [6.5], "lon": [13.1], "lat": [42.8]}
    >>> box = [(12, 42), (14, 42), (14, 44), (12, 44)]
    >>> fit = Spatiotemporal_ETAS(mainshock, M0=3, T1=0, T2=0, region=box, seed=1)
    >>> bool(fit.branching_ratio < 1)
    True
    """
    one_of(kernel, "kernel", KERNELS)
    one_of(background, "background", BACKGROUNDS)
    prior = generic_prior(regime)
    ess = whole(ess, "ess", *ESS_RANGE)
    frame = as_frame(total_data, PLACED_COLUMNS, "total_data")
    data = observe(
        frame,
        M0,
        T1,
        T2,
        completeness,
        delta_m,
        beta_p,
        clean=flag(clean, "clean"),
        origin=origin,
        generic=True,
        region=region_for(frame, region, projection),
    )
    data.warn_of_losses()
    if completeness is None:
        data.warn_of_gap()

    with single_threaded_blas():
        held_beta = None if beta_p is None else data.law.beta
        temporal = GenericModel.of(data.nearby(), prior, is_auto(completeness), held_beta)
        model = SpaceTimeModel.of(data, temporal, kernel, background)
        return posterior(model, ess, max_evaluations, seed, n_jobs)
