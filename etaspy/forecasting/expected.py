"""The expected number of events in each cell, over all generations to come.

The mean of simulated catalogues would be 0 in most quiet cells, and would have a false peak
wherever one of them happened to hold a great earthquake. Here weighted points stand for each
generation's expected events instead, and large magnitudes are drawn often with small weights.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from etaspy.arguments import MAX_EVENTS
from etaspy.errors import RunawayError
from etaspy.forecasting.grid import Grid
from etaspy.models.spacetime.background import Background
from etaspy.models.spacetime.model import SpaceTimeModel
from etaspy.models.spacetime.neighbourhood import proximity
from etaspy.models.spacetime.process import SpaceTimeProcess
from etaspy.models.spacetime.simulation import catalogue_simulator
from etaspy.models.spacetime.simulation_cascade import Cascade, Setting, draw_offsets
from etaspy.models.spacetime.simulation_parents import KnownSources
from etaspy.models.spacetime.sources import Sources
from etaspy.models.spacetime.triggering import Triggering

# So many points of a generation become parents, which gives the next one's total to about 1%.
_PARENTS = 20_000
_COMPANY = 30  # simulated catalogues, among whose events a point finds its nearest
_LEAST_POINTS = 1000
_NEGLIGIBLE = 1e-4  # a generation with this share of the total is the last
_MOST_GENERATIONS = 2000  # enough for a branching ratio of 0.997
_TAIL_STRETCH = 4.0  # so a tail that holds one event in 10,000 gets one point in twenty
# A class of magnitudes acts through the one that has its mean productivity at this alpha.
_USUAL_ALPHA = 2.0


class Points(NamedTuple):
    """Weighted points in time and the plane, each under one draw of the parameters."""

    draws: np.ndarray
    ts: np.ndarray
    x: np.ndarray
    y: np.ndarray
    proximities: np.ndarray
    weights: np.ndarray

    def take(self, rows: np.ndarray) -> "Points":
        return Points(*(column[rows] for column in self))


def evenly(weights: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return `n` increasing indices, each as nearly in proportion to its weight as can be."""
    running_total = weights.cumsum()
    return np.searchsorted(running_total, (np.arange(n) + rng.random()) / n * running_total[-1])


def background_numbers(
    grid: Grid,
    background: Background,
    process: SpaceTimeProcess,
    duration: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return the expected number of background events in each cell, as a mean over the draws."""
    points = _background_points(background, process, 0, duration, grid.n_points, rng)
    return grid.smooth(grid.tally(points.x, points.y, points.weights))


def _background_points(
    background: Background,
    process: SpaceTimeProcess,
    start: float,
    end: float,
    n: int,
    rng: np.random.Generator,
) -> Points:
    draws = evenly(process.mu, n, rng)
    x, y = background.sample(process.background_shares[draws], rng)
    weights = np.full(n, process.mu.mean() * (end - start) / n)
    return Points(draws, rng.uniform(start, end, n), x, y, np.full(n, np.inf), weights)


def _weighted_offsets(
    kernels: Triggering, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw half of the offsets from a wider kernel, to map the far tail, and weigh them back."""
    wide = kernels._replace(q=1 + (kernels.q - 1) / _TAIL_STRETCH)
    chosen = np.where(rng.random(len(wide.q)) < 1 / 2, wide.q, kernels.q)
    dx, dy, near = draw_offsets(kernels._replace(q=chosen), rng)
    density = kernels.density(dx, dy)
    return dx, dy, near * 2 * density / (density + wide.density(dx, dy))


def _daughters(
    sources: Sources,
    kernels: Triggering,
    draws: np.ndarray,
    weights: np.ndarray | float,
    M0: float,
    window: tuple[float, float],
    rng: np.random.Generator,
) -> Points:
    """Draw one daughter of each source within the `window`."""
    start, end = window
    first = np.maximum(start - sources.t, 0)
    lags = kernels.lag_quantile(first, end - sources.t, rng.random(len(first)))
    dx, dy, factors = _weighted_offsets(kernels, rng)
    ts = np.minimum(sources.t + lags, end)
    proximities = proximity(lags, dx, dy, M0 + sources.excess)
    points = Points(draws, ts, sources.x + dx, sources.y + dy, proximities, weights * factors)
    return points.take(factors > 0)


def _daughters_of_known(
    known: KnownSources, process: SpaceTimeProcess, n: int, rng: np.random.Generator
) -> Points:
    by_draw = known.ratios(process).mean @ known.totals
    draws = rng.permutation(evenly(by_draw, n, rng))
    picked = evenly(known.usual, n, rng)
    kernels, ratios = known.under(process, picked, draws)
    weights = known.totals.sum() / n * ratios * by_draw.mean() / by_draw[draws]
    chosen = (known.sources.take(picked), kernels, draws)
    return _daughters(*chosen, weights, process.law.M0, (known.start, known.end), rng)


class _Magnitudes:
    """Classes of magnitude, drawn half by their frequency and half by their daughters."""

    def __init__(self, process: SpaceTimeProcess) -> None:
        law = process.law
        edges = law.class_edges()
        self.shares = -np.diff(law.survival(edges))
        self.values = law.M0 + np.log(law.class_productivity(_USUAL_ALPHA, edges)) / _USUAL_ALPHA
        daughters = (self.shares * law.class_productivity(process.base.alpha, edges)).sum(axis=0)
        self.chances = (self.shares.mean(axis=0) + daughters / daughters.sum()) / 2

    def draw(self, draws: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a magnitude under each draw, and the weight that makes up for its chance."""
        band = rng.permutation(evenly(self.chances, len(draws), rng))
        return self.values[draws, band], self.shares[draws, band] / self.chances[band]


def _proximities(points: Points, company: Cascade, rng: np.random.Generator) -> np.ndarray:
    """Return the least proximity to the parent, the fitted events and some catalogue's events."""
    least = points.proximities.copy()
    if company.fitted is not None:
        where = np.stack([points.ts, points.x, points.y])
        company.simulated.lower(least, rng.integers(len(company.ends), size=len(least)), where)
        company.fitted.lower(least, 0, where)
    return least


def _triggered(
    process: SpaceTimeProcess, setting: Setting, duration: float, n: int, rng: np.random.Generator
) -> Iterator[Points]:
    """Yield each generation of triggered events, the largest of them as about `n` points."""
    start = setting.data.T2
    end = start + duration
    points = _background_points(setting.background, process, start, end, _PARENTS, rng)
    simulator = catalogue_simulator(process, setting, duration, process.law.M0, None)
    known = simulator.known
    if len(known.sources):
        first = _daughters_of_known(known, process, n, rng)
        yield first
        points = Points(*map(np.concatenate, zip(points, first, strict=True)))

    magnitudes = _Magnitudes(process)
    company, _ = simulator.take(np.arange(min(len(process), _COMPANY))).first_cascade(rng)
    total = points.weights.sum()
    for _ in range(_MOST_GENERATIONS):
        n_parents = min(_PARENTS, len(points.ts))
        parents = points.take(evenly(points.weights, n_parents, rng))
        sizes, weights = magnitudes.draw(parents.draws, rng)
        proximities = _proximities(parents, company, rng)
        sources = setting.neighbourhood.sources(
            parents.ts, parents.x, parents.y, sizes, proximities
        )
        kernels = process.triggering(sources, parents.draws)
        weights *= points.weights.sum() / n_parents
        expected = weights * kernels.daughters(0, end - parents.ts)
        number = expected.sum()
        if number <= _NEGLIGIBLE * total:
            return
        total += number
        if not total <= MAX_EVENTS:
            break
        rows = evenly(expected, max(int(n * number / total), _LEAST_POINTS), rng)
        chosen = (sources.take(rows), kernels.take(rows), parents.draws[rows])
        points = _daughters(*chosen, number / len(rows), process.law.M0, (start, end), rng)
        yield points
    raise RunawayError(
        f"the expected number of events passes {total:.2g} and still grows, so there is no rate to "
        "map; shorten the forecast, lower Mmax or raise M0"
    )


def expected_numbers(
    grid: Grid,
    process: SpaceTimeProcess,
    setting: Setting,
    duration: float,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the expected number from M0 in each cell, and each draw's share of them all."""
    background = background_numbers(grid, setting.background, process, duration, rng)
    by_draw = process.mu * duration / len(process)
    triggered = np.zeros((2, len(grid)))
    for points in _triggered(process, setting, duration, grid.n_points, rng):
        triggered += grid.tally(points.x, points.y, points.weights)
        by_draw += np.bincount(points.draws, points.weights, len(process))
    return background + grid.smooth(triggered), by_draw / by_draw.sum()


def window_numbers(
    grid: Grid, model: SpaceTimeModel, theta: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return the integral of the listed events' intensity over each cell and the model's window."""
    exposure = float(model.exposure(theta).mean())
    background = background_numbers(grid, model.background, model.process(theta), exposure, rng)
    intensities = model.intensities(theta)
    n = grid.n_points // len(intensities)
    triggered = np.zeros((2, len(grid)))
    for intensity in intensities:
        rows = evenly(intensity.daughters, n, rng)
        dx, dy, factors = _weighted_offsets(intensity.triggering.take(rows), rng)
        weights = factors * intensity.daughters.sum() / n / len(intensities)
        triggered += grid.tally(model.sources.x[rows] + dx, model.sources.y[rows] + dy, weights)
    return background + grid.smooth(triggered)
