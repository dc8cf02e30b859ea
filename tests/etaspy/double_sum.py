"""The space-time log-likelihood written out plainly, over every pair, span and edge.

It takes from a model only its events, their features and the states of detection. The kernels
follow the formulas of the manual, with the library's logarithm and exponential.
"""

import numpy as np

from etaspy.models.spacetime.model import SpaceTimeModel

YEAR = 365.0
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
ROWS_AT_ONCE = 200


def omori_integral(lag, c, p, tau):
    """The integral of g from 0 to `lag`."""
    return c * ((1 + lag / (1 + lag / tau) / c) ** (1 - p) - 1) / (1 - p)


def kernels(model: SpaceTimeModel, parameters: np.ndarray) -> dict[str, np.ndarray]:
    """K, c, p, tau, s, q, e1 and e2 of each source."""
    process = model.process(parameters[None])
    _, K, alpha, c, p = parameters[:5]
    value = {name: column[0] for name, column in process.values.items()}
    sources = model.sources
    z, isolation, near_1, near_2, far_1, far_2 = sources.features.T
    m = sources.excess
    v = np.exp(-m / 1.5)
    yearly = K * omori_integral(YEAR, c, p, value["tau"])
    n = min(
        yearly * (process.law.mean_productivity(np.array([[alpha]])).item() + value["K_flat"]), 1
    )

    listed = np.r_[process.listed_shares[0], 1][sources.state]
    in_gap = np.r_[model.detection.shares(process.base)[0], 1][sources.state]
    missed = np.r_[model.detection.missed_productivity(process.base)[0], 0][sources.state]
    size = np.r_[process.base.factors[0], 1][sources.own] * np.exp(alpha * m)
    size += value["K_flat"] / listed + missed + 1 / listed - 1 / in_gap
    odds = (value["K_sparse"] * z + value["K_isolated"] * isolation * v**0.5) * (sources.own < 0)
    is_patch = sources.patch > 0
    share = ~is_patch + value["rupture"] * sources.moved
    decay = {
        "c": c * np.exp(value["c_small"] * v),
        "p": p * np.exp(value["p_small"] * v),
        "tau": value["tau"] * np.exp(value["tau_clustered"] * (1 - isolation) * v**0.5),
    }
    daughters = yearly * size * share / (n + (1 - n) * np.exp(-odds))
    growth = value["gamma"] * np.where(is_patch, 0, m) + value["D_sparse"] * z
    return decay | {
        "K": daughters / omori_integral(YEAR, **decay),
        "s": value["D"] * np.exp(growth) + sources.patch + 1e-6,
        "q": 1 + (value["q"] - 1) * np.exp(value["q_sparse"] * z),
        "e1": value["align_near"] * near_1 + value["align_far"] * far_1,
        "e2": value["align_near"] * near_2 + value["align_far"] * far_2,
    }


def form(k, dx, dy):
    e0 = np.sqrt(1 + k["e1"] ** 2 + k["e2"] ** 2)
    return e0 * (dx**2 + dy**2) - k["e1"] * (dx**2 - dy**2) - 2 * k["e2"] * dx * dy


def region_shares(k, x, y, edges) -> np.ndarray:
    """Integrate each kernel over a polygon, as a sum over the triangles that its edges make."""
    total = np.zeros(len(x))
    for x0, y0, x1, y1 in edges:
        length = np.hypot(x1 - x0, y1 - y0)
        east, north = (x1 - x0) / length, (y1 - y0) / length
        height = (x0 - x) * north - (y0 - y) * east
        start = (x0 - x) * east + (y0 - y) * north
        scale = np.hypot(height, np.sqrt(k["s"]))
        low, high = np.arcsinh(start / scale), np.arcsinh((start + length) / scale)
        u = low + (high - low) * (NODES[:, None] + 1) / 2
        along = scale * np.sinh(u)
        Q = form(k, along * east + height * north, along * north - height * east)
        within = -np.expm1((1 - k["q"]) * np.log1p(Q / k["s"]))
        total += WEIGHTS @ (within / Q * scale * np.cosh(u)) * height * (high - low) / (4 * np.pi)
    return total


def pair_rates(model: SpaceTimeModel, k, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return ``K g`` and f, shape (points, sources)."""
    sources = model.sources
    lag, dx, dy = points.T[:, :, None] - sources.origins.T[:, None]
    acts = (lag > sources.since) & (lag <= sources.until)
    lag = np.where(acts, lag, 0)
    slowing = 1 / (1 + lag / k["tau"])
    in_time = acts * k["K"] * slowing**2 * (1 + lag * slowing / k["c"]) ** -k["p"]
    return in_time, (k["q"] - 1) / (np.pi * k["s"]) * (1 + form(k, dx, dy) / k["s"]) ** -k["q"]


def adaptive_maps(model: SpaceTimeModel) -> np.ndarray:
    """The three maps at the fitted events, each without the events near it in time."""
    maps = model.background
    t, x, y = maps.origins.T
    gap = np.clip((t[-1] - t[0]) / 4, 90, YEAR)
    area = maps.region.area
    rows = []
    for point in model.layout.points:
        weights = maps.weights * (np.abs(t - point[0]) > gap)
        squares = (x - point[1]) ** 2 + (y - point[2]) ** 2
        densities = np.sqrt(maps.widths[1:]) / (2 * np.pi * (squares + maps.widths[1:]) ** 1.5)
        rows.append([1 / area, *(densities @ weights + 1 / area) / (maps.shares[1:] @ weights + 1)])
    return np.array(rows)


def expected_count(model: SpaceTimeModel, parameters: np.ndarray, end: float) -> float:
    """The integral of the rate of listed events over the region, from T1 to `end`."""
    k = kernels(model, parameters)
    sources = model.sources
    states = model.detection.states
    times = np.unique(np.clip(np.r_[model.data.T1, states.times, end], model.data.T1, end))
    listed = model.process(parameters[None]).listed_shares[0, states(times[1:])]
    daughters = np.zeros(len(sources))
    for first in range(0, len(listed), ROWS_AT_ONCE):
        lags = times[first : first + ROWS_AT_ONCE + 1, None] - sources.t
        lags = np.clip(lags, sources.since, sources.until)
        integrals = np.diff(omori_integral(lags, k["c"], k["p"], k["tau"]), axis=0)
        daughters += k["K"] * (listed[first : first + ROWS_AT_ONCE] @ integrals)
    shares = region_shares(k, sources.x, sources.y, model.background.region.edges)
    return parameters[0] * listed @ np.diff(times) + daughters @ shares


def densities(model: SpaceTimeModel, parameters: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """The rate of listed events per day and km², at the scored events."""
    process = model.process(parameters[None])
    k = kernels(model, parameters)
    points = model.layout.points
    rates = parameters[0] * maps @ process.background_shares[0]
    for first in range(0, len(points), ROWS_AT_ONCE):
        part = slice(first, first + ROWS_AT_ONCE)
        rates[part] += np.einsum("ij,ij->i", *pair_rates(model, k, points[part]))
    return rates * process.listed_shares[0, model.detection.states(points[:, 0])]


def log_likelihood(model: SpaceTimeModel, parameters: np.ndarray, maps: np.ndarray) -> float:
    """The log-likelihood of the times and places, given the background's `maps` at the events."""
    log_rates = np.log(densities(model, parameters, maps))
    return log_rates.sum() - expected_count(model, parameters, model.data.T2)


def shifts(fit) -> np.ndarray:
    """How far the plain sums would move each estimate, in posterior sd, by a Newton step."""
    model = fit.model
    step = 1e-5
    z = fit.internal_mean + step * np.eye(len(model.names) + 1, len(model.names), -1)
    theta = model.to_parameters(z)
    maps = adaptive_maps(model) if model.background.kind == "adaptive" else model.layout.maps
    errors = np.array([log_likelihood(model, row, maps) for row in theta]) - model.likelihood(theta)
    moved = fit.internal_mean + fit.internal_covariance @ (errors[1:] - errors[0]) / step
    links = model.links
    change = np.diff(
        links.to_free(model.to_parameters(np.array([fit.internal_mean, moved]))), axis=0
    )
    return change[0] / links.to_free(fit.marginals()).std(axis=0)
