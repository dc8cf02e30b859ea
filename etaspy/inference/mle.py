"""Maximum likelihood."""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from _fieldquake.checks import flag, one_of
from _fieldquake.names import checked_keywords
from _fieldquake.threads import single_threaded_blas
from _fieldquake.warning import warn
from etaspy.arguments import PARAMETERS, PLACED_COLUMNS, Table, as_frame, check_signs, named
from etaspy.catalogue.regions import Polygon
from etaspy.catalogue.study_region import Region, region_for
from etaspy.errors import ConvergenceWarning
from etaspy.inference.anchoring import Scale, anchored
from etaspy.inference.maximise import Maximum, maxima
from etaspy.inference.results import MLEFit
from etaspy.magnitudes.completeness import Completeness
from etaspy.models.observations import Observations, observe
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.parameters import BACKGROUNDS, KERNELS, Links, is_absent, link_of
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.generic_prior import GLOBAL_PRIOR
from etaspy.models.temporal.linked import LinkedModel, starting_points

_GAIN = 1e-9  # the log-likelihood left to win at the end, which gives estimates to 1e-4 sd
_LEAST_CURVATURE = 1e-7  # only keeps a flat direction from dividing by zero
_FIRST_CURVATURE = 0.1  # keeps the first steps in a flat direction short; later ones learn it
_FLAT = 1e-3  # less curvature than this in a logarithm is no information
_TAKES_PART = 0.05  # a coordinate's least weight in a flat direction that leaves it unbounded
_LEAST_SCALE = 1e-150  # its square is still above 0, so an infinite variance stays infinite


class _Coordinates:
    """The parameters that are not held, on the scales of their links."""

    def __init__(self, names: tuple[str, ...], held: Mapping[str, float]) -> None:
        self.free = np.array([name not in held for name in names])
        self.links = Links(tuple(name for name in names if name not in held))
        self.template = np.array([held.get(name, 0) for name in names], float)

    def of(self, theta: np.ndarray) -> np.ndarray:
        return self.links.to_free(theta[:, self.free])

    def to_parameters(self, x: np.ndarray) -> np.ndarray:
        theta = np.tile(self.template, (len(x), 1))
        theta[:, self.free] = self.links.to_values(x)
        return theta

    def covariance(self, top: Maximum) -> np.ndarray:
        """Invert the curvature, and carry it to the parameters by the delta method."""
        sizes, axes = np.linalg.eigh(top.curvature)
        curved = sizes > _FLAT
        inverse = axes[:, curved] / sizes[curved] @ axes[:, curved].T
        unbounded = np.flatnonzero((np.abs(axes[:, ~curved]) > _TAKES_PART).any(axis=1))
        inverse[unbounded, unbounded] = np.inf
        estimates = zip(self.links.names, self.links.to_values(top.x[None])[0], strict=True)
        scale = np.maximum([link_of(name).slope(value) for name, value in estimates], _LEAST_SCALE)
        covariance = np.zeros((len(self.free), len(self.free)))
        covariance[np.ix_(self.free, self.free)] = inverse * np.outer(scale, scale)
        return covariance


def _held(fixed: Mapping[str, float] | None, names: tuple[str, ...]) -> dict[str, float]:
    held = named({} if fixed is None else fixed, names, "fixed")
    check_signs({name: held[name] for name in PARAMETERS if name in held}, "fixed")
    for name in held.keys() - PARAMETERS:
        link = link_of(name)
        with np.errstate(all="ignore"):
            free = link.to_free(np.asarray(held[name], float))
        if not np.isfinite(free) and not is_absent(name, held[name]):
            raise ValueError(f"{name} in fixed must be {link.range_in_words}, not {held[name]}")
    if len(held) == len(names):
        raise ValueError("every parameter is fixed; log_likelihood() evaluates a given model")
    return held


def _result(model: LinkedModel | SpaceTimeModel, held: Mapping[str, float], top: Maximum) -> MLEFit:
    coordinates = _Coordinates(model.names, held)
    names = list(model.names)
    return MLEFit(
        model,
        converged=bool(top.converged),
        params=pd.Series(coordinates.to_parameters(top.x[None])[0], names),
        covariance=pd.DataFrame(coordinates.covariance(top), names, names),
        llf=float(top.value),
        fixed=tuple(held),
    )


def _temporal_maximum(data: Observations, fixed: Mapping[str, float] | None) -> MLEFit:
    held = _held(fixed, PARAMETERS)
    model = LinkedModel(data)
    coordinates = _Coordinates(PARAMETERS, held)

    def objective(x: np.ndarray) -> np.ndarray:
        return model.log_likelihood(coordinates.to_parameters(x))

    starts = np.array([coordinates.of(group) for group in starting_points(data)])
    tops = maxima(objective, starts, data.n_scored, _GAIN, _LEAST_CURVATURE)
    if not tops:
        raise ValueError(
            f"the likelihood is zero with {held} fixed; with mu = 0 every scored event needs "
            "an earlier one, so move T1 to the first event or later"
        )
    return _result(model, held, tops[0])


def _spacetime_maximum(
    data: Observations, fixed: Mapping[str, float] | None, kernel: str, background: str
) -> MLEFit:
    temporal = GenericModel.of(data.nearby(), GLOBAL_PRIOR, gradual=False, beta=data.law.beta)
    model = SpaceTimeModel.of(data, replace(temporal, large=()), kernel, background)
    held = _held({"b": data.law.beta / math.log(10), **(fixed or {})}, model.names)
    if held.get("mu") == 0 and background != "uniform":
        raise ValueError("with mu = 0 there is no background to map; pass background='uniform'")
    coordinates = _Coordinates(model.names, held)
    start = coordinates.of(model.to_parameters(model.starts()[0]))[0]
    scale = Scale(coordinates.to_parameters, lambda x: np.zeros(len(x)), _FIRST_CURVATURE)
    model, top = anchored(model, scale, start)
    magnitudes = model.magnitude_log_likelihood(coordinates.to_parameters(top.x[None]))[0]
    return _result(model, held, replace(top, value=top.value - magnitudes))


def _warn_of_doubts(fit: MLEFit) -> None:
    undetermined = fit.bse.index[np.isinf(fit.bse)]
    if len(undetermined):
        bayesian = "Temporal_ETAS" if fit.data.places is None else "Spatiotemporal_ETAS"
        warn(
            f"the data do not determine {', '.join(undetermined)}: the maximum is flat or at a "
            f"bound. Hold them with fixed=, or give them priors in {bayesian}",
            ConvergenceWarning,
        )
    elif not fit.converged:
        warn("the likelihood was still rising; hold a parameter with fixed=", ConvergenceWarning)


@checked_keywords
def fit_mle(
    total_data: Table,
    M0: float,
    T1: float,
    T2: float,
    *,
    region: "Polygon | Region | None" = None,
    projection: str | None = None,
    kernel: str = "local",
    background: str = "adaptive",
    fixed: Mapping[str, float] | None = None,
    completeness: Completeness = None,
    delta_m: float | None = None,
    beta_p: float | None = None,
    clean: bool = False,
    origin: object = None,
) -> MLEFit:
    """Maximise the likelihood of R's five-parameter model, in any unit of time.

    With a `region` it is that of the space-time model, in days and km. That one has no gradual
    gaps and no productivity for each large event, which need priors, and b is held at its estimate.

    Parameters
    ----------
    total_data, M0, T1, T2, completeness, delta_m, beta_p, clean, origin
        As in `Temporal_ETAS`, except that by default the catalogue is taken as complete, and its
        defects are only warned of, since repairs assume days.
    region, projection, kernel, background : optional
        As in `Spatiotemporal_ETAS`.
    fixed : dict, optional
        Parameters to hold at given values, such as ``{"mu": 0}``.

    Returns
    -------
    MLEFit
        The estimates, with standard errors from the observed information.

    References
    ----------
    Ogata (1988), J. Am. Stat. Assoc. 83, 9-27.

    Examples
    --------
    Without triggering, the estimate is the mean rate.

    >>> events = {"ts": [1, 4, 6, 9], "magnitudes": [3.0, 3.2, 3.1, 3.6]}
    >>> fit = fit_mle(events, 3, 0, 10, fixed=dict(K=0, alpha=1, c=1, p=1))
    >>> print(f"{fit.params['mu']:.3f} {fit.bse['mu']:.3f}")
    0.400 0.200
    """
    study_region = None
    if region is not None:
        one_of(kernel, "kernel", KERNELS)
        one_of(background, "background", BACKGROUNDS)
        total_data = as_frame(total_data, PLACED_COLUMNS, "total_data")
        study_region = region_for(total_data, region, projection)
    elif (projection, kernel, background) != (None, "local", "adaptive"):
        raise ValueError("projection, kernel and background describe places; give region= too")
    if beta_p is not None and "b" in (fixed or {}):
        raise ValueError("beta_p and fixed['b'] both hold the slope; give one of them")
    law = (completeness, delta_m, beta_p)
    clean = flag(clean, "clean")
    data = observe(total_data, M0, T1, T2, *law, clean=clean, origin=origin, region=study_region)
    data.warn_of_losses()
    if completeness is None:
        data.warn_of_gap()
    with single_threaded_blas():
        if region is None:
            fit = _temporal_maximum(data, fixed)
        else:
            fit = _spacetime_maximum(data, fixed, kernel, background)
    _warn_of_doubts(fit)
    return fit
