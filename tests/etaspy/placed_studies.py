"""Studies of the space-time posterior: its coverage, and a long chain on the plain double sum."""

import heapq
from dataclasses import replace

import numpy as np
import pandas as pd

import etaspy
from etaspy.catalogue.study_region import Region
from etaspy.inference.ess import effective_sample_size
from etaspy.inference.spacetime import posterior
from etaspy.models.observations import observe
from etaspy.models.places import Places
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.neighbourhood import Surroundings
from etaspy.models.temporal.generic import GenericModel
from etaspy.models.temporal.generic_prior import GLOBAL_PRIOR
from tests.etaspy import double_sum

SQUARE = Region.of([(-30, -30), (30, -30), (30, 30), (-30, 30)], "km")
MAINSHOCK = {"ts": [0.0], "magnitudes": [5.6], "x": [22.0], "y": [0.0]}
M0 = 2.5
DAYS = 60.0
USUAL_SPARSENESS = 2.5
MOST_EVENTS = 600
FARTHEST_KM = 2000
COLUMNS = ["ts", "x", "y", "magnitudes"]


def lone_model() -> SpaceTimeModel:
    """The default kernel and prior for a mainshock near the edge, on a uniform background."""
    data = observe(MAINSHOCK, M0, 0, DAYS, delta_m=0, generic=True, region=SQUARE)
    temporal = GenericModel.of(data, GLOBAL_PRIOR, gradual=False, beta=None)
    model = SpaceTimeModel.of(data, temporal, "local", "uniform")
    return replace(model, surroundings=replace(model.surroundings, usual=USUAL_SPARSENESS))


def with_events(model: SpaceTimeModel, rows: list[tuple]) -> SpaceTimeModel:
    """The model of other events, with the same prior."""
    ts, x, y, magnitudes = np.array(rows).T.copy()
    places = Places(SQUARE, x, y, x, y, SQUARE.contains(x, y))
    data = replace(model.data, ts=ts, magnitudes=magnitudes, rows=np.arange(len(ts)), places=places)
    features = Surroundings.of(data)
    return replace(model, data=data, surroundings=replace(features, usual=model.surroundings.usual))


def event_by_event(
    model: SpaceTimeModel, truth: np.ndarray, rng: np.random.Generator
) -> SpaceTimeModel:
    """Continue the model's events in order of time, each with the kernel that the fit gives it.

    The window ends at `MOST_EVENTS`, which is a stopping time and so leaves the likelihood right.
    """
    data = model.data
    process = model.process(truth[None])
    law = replace(data.law, beta=process.law.beta.item())
    rows = list(zip(data.ts, data.places.x, data.places.y, data.magnitudes, strict=True))
    n = rng.poisson(truth[0] * DAYS)
    waiting = list(zip(rng.uniform(0, DAYS, n), *SQUARE.sample(n, rng), [-1] * n, strict=True))
    since = {}
    while True:
        model = with_events(model, rows)
        now = rows[-1][0]
        history = model.history
        # A new event starts to trigger, and so does a rupture that it has just redrawn.
        fresh = [i for i, j in enumerate(history.event) if since.get(j) != history.since[i]]
        sources = history.take(np.array(fresh))
        since |= dict(zip(sources.event, sources.since, strict=True))
        waiting = [event for event in waiting if event[-1] not in sources.event]
        kernels = process.triggering(sources, np.zeros(len(sources), int))
        counts = rng.poisson(kernels.daughters(now - sources.t, DAYS - sources.t))
        which = np.repeat(np.arange(len(sources)), counts)
        kernels = kernels.take(which)
        parents = sources.take(which)
        lags = kernels.lag_quantile(now - parents.t, DAYS - parents.t, rng.random(len(which)))
        dx, dy = kernels.sample_offsets(rng)
        daughters = zip(
            parents.t + lags, parents.x + dx, parents.y + dy, parents.event, strict=True
        )
        waiting += [event for event in daughters if np.hypot(*event[1:3]) < FARTHEST_KM]
        if not waiting:
            return model
        if len(rows) == MOST_EVENTS:
            return replace(model, data=replace(model.data, T2=now))
        heapq.heapify(waiting)
        rows.append((*heapq.heappop(waiting)[:3], law.sample(1, rng)[0]))


def calibration(n: int = 200, seed: int = 0) -> pd.DataFrame:
    """Whether each 90% interval holds the truth, for `n` sequences drawn from the prior."""
    rng = np.random.default_rng(seed)
    model = lone_model()
    rows = []
    for truth in model.sample_prior(n, rng):
        fit = posterior(event_by_event(model, truth, rng), 200, None, rng, 1)
        low, high = fit.conf_int(0.1).to_numpy().T
        rows.append([*(low < truth) & (truth < high), fit.converged, fit.data.n_scored])
    return pd.DataFrame(rows, columns=[*model.names, "converged", "events"])


def long_chain(fit: etaspy.PosteriorFit, n_steps: int, seed: int = 0) -> pd.DataFrame:
    """Compare a fit with Metropolis's chain on the plain sums, in sd and as a ratio of sd.

    Steps are those of Crank and Nicolson about a normal law, which affects only their efficiency.
    """
    model = fit.model
    rng = np.random.default_rng(seed)
    maps = double_sum.adaptive_maps(model)
    factor = 1.1 * np.linalg.cholesky(fit.internal_covariance)

    def log_ratio(u: np.ndarray) -> float:
        z = (fit.internal_mean + factor @ u)[None]
        theta = model.to_parameters(z)
        rest = model.magnitude_log_likelihood(theta) + model.log_prior(z)
        return double_sum.log_likelihood(model, theta[0], maps) + rest[0] + u @ u / 2

    u = np.zeros(len(factor))
    height = log_ratio(u)
    visited = []
    for _ in range(n_steps):
        tried = 0.6 * u + 0.8 * rng.standard_normal(len(u))
        tried_height = log_ratio(tried)
        if tried_height + rng.standard_exponential() > height:
            u, height = tried, tried_height
        visited.append(u)
    z = fit.internal_mean + np.array(visited[n_steps // 20 :]) @ factor.T
    chain = model.links.to_free(model.to_parameters(z))
    ours = model.links.to_free(fit.marginals())
    columns = {
        "shift": (ours.mean(axis=0) - chain.mean(axis=0)) / chain.std(axis=0),
        "sd ratio": ours.std(axis=0) / chain.std(axis=0),
        "chain ess": [effective_sample_size(values[None]) for values in chain.T],
    }
    return pd.DataFrame(columns, index=list(model.names))
