"""The posterior of the parameters, as a map from independent standard normal variables.

Each variable moves the parameters along one axis. The first axis is the ridge of the least
certain parameter; the second is that of the next, with the first held; and so on, as in a
Cholesky factor. Where a parameter is well determined its axis is straight, and the delta method
is enough. The fixed effects have no axes: given the rest, they are integrated out exactly.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from _fieldquake.threads import single_threaded_blas
from ngmepy.inference.newton import inverse
from ngmepy.inference.standardised import Estimate, entries, fixed_entries
from ngmepy.inference.uncertainty.analytic_surface import AnalyticSurface
from ngmepy.inference.uncertainty.profile import Arc, Top, find_top, follow_ridge, top_from
from ngmepy.inference.uncertainty.surface import Surface, has_flat_effects
from ngmepy.model.model import Model

LINEAR = 0.1
"""The standard error, in large steps, below which the delta method serves.

If the logarithm of a predictive sd is uncertain by s, a 95% interval that ignores it covers
0.33 s^2 less: 0.3% here.
"""

# A large step moves a prediction by about its own sd, so this error adds 0.1% to its variance.
# That does not hold for fixed effects, which have axes if they are not integrated out.
_KNOWN = 0.03
_LARGEST_BIAS = 0.06  # of a log sd at the maximum of the likelihood; it costs 1.5% of coverage
_ROWS_AN_EFFECT = 50  # with fewer, the maximum has a measurement sd more than 1% too small
_TAIL = 2.5  # the fall in the log posterior at which a normal law has 1% left
_TAIL_FALLS = np.linspace(0.25, 4, 16)  # beyond it the fall is taken as linear, down to 2% of that
_LONGEST_TAIL = 4.0  # large steps, over which the weak prior alone falls as far
_NODES_AN_ERROR = 8  # pairs of nodes for each large step of standard error
_MOST_PAIRS = 8  # 16 nodes give Student's 97.5% quantile to 1% from 4 degrees of freedom on
_NEGLIGIBLE = 1e-10  # the share of a variance that rounding leaves of a tied parameter
_SLOPE_STEP = 0.1  # standard errors
_SHORT_STEP = 3e-3  # large steps: well above rounding, and its slope is good to 0.2%
_WIDE = 0.6  # the sum of the axes' errors from which their dependence shows in coverage
_TRIAL_PAIRS = 32  # they measure a mean to about a tenth of a standard error
_TRIAL_SPREAD = 1.2  # importance sampling needs a proposal that is wider than its target


class _Axis(NamedTuple):
    """The ridge of the coordinate `pivot`, whose standard error in large steps is `error`.

    `shift` takes standard normal values to changes in x, in rows.
    """

    pivot: int
    error: float
    shift: Callable[[np.ndarray], np.ndarray]


class _Correction(NamedTuple):
    """Standard normal values z, in a row, reach the axes as mean + z root."""

    mean: np.ndarray
    root: np.ndarray


@dataclass(frozen=True)
class Posterior:
    """The uncertainty of a fit's parameters.

    Attributes
    ----------
    theta : callable
        From x to the parameters.
    centre : ndarray
        The mode of x.
    axes : list
    flat_effects : bool
        Whether the fixed effects are yet to be integrated out, at each value of the others.
    surface, top : optional
        What the axes were traced on; None if they come from the fit's covariance.
    correction : optional
        For the way in which wide axes depend on each other.
    reported : callable, optional
        Builds the surface on which bivariate terms are written as the fit reports them.
    linear_below : float
        The standard error, in large steps, of the axes on which the delta method is to serve.
    """

    theta: Callable[[np.ndarray], np.ndarray]
    centre: np.ndarray
    axes: list[_Axis]
    flat_effects: bool
    surface: Surface | None = None
    top: Top | None = None
    correction: _Correction | None = None
    reported: Callable[[], Surface] | None = None
    linear_below: float = LINEAR

    @classmethod
    def at(cls, theta: np.ndarray, flat_effects: bool = False) -> "Posterior":
        """Return the posterior that takes `theta` as known, except perhaps its fixed effects."""
        return cls(np.array, theta, [], flat_effects)

    @property
    def is_known(self) -> bool:
        """Whether no parameter is uncertain."""
        return not self.axes and not self.flat_effects

    @cached_property
    def likelihood_hill(self) -> tuple[Surface, Top]:
        """The surface with next to no prior, and its top."""
        assert self.surface is not None and self.top is not None
        return _without_prior(self.surface, self.top)

    @cached_property
    def reported_hill(self) -> tuple[Surface, Top]:
        """The `likelihood_hill` for parameters that depend on how a bivariate term is written."""
        assert self.reported is not None
        surface = self.reported()
        return _without_prior(surface, find_top(surface))

    def _points(self, chosen: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return in rows the parameters at standard normal values `z` of the `chosen` axes."""
        everywhere = np.zeros((len(z), len(self.axes)))
        everywhere[:, chosen] = z
        if self.correction is not None:
            everywhere = self.correction.mean + everywhere @ self.correction.root
        return np.array([self.theta(x) for x in _positions(self.centre, self.axes, everywhere)])

    def _design(self, chosen: np.ndarray) -> np.ndarray:
        pairs = _pairs(_errors(self.axes)[chosen])
        return self._points(chosen, _normal_design(pairs, int(chosen.sum())))

    @property
    def _has_nodes(self) -> np.ndarray:
        """A mask of the axes on which the delta method fails."""
        return _errors(self.axes) >= self.linear_below

    def nodes(self) -> np.ndarray:
        """Return in rows equally likely parameters, along the axes where the delta method fails."""
        return self._design(self._has_nodes)

    def linear_steps(self) -> Iterator[tuple[np.ndarray, float]]:
        """Yield a short step along each other axis, and its length in standard errors."""
        errors = _errors(self.axes)
        straight = ~self._has_nodes & ((errors > _KNOWN) | (not self.flat_effects))
        lengths = _SHORT_STEP / errors[straight].clip(_KNOWN)
        points = self._points(straight, np.eye(len(lengths) + 1, len(lengths)) * lengths)
        return zip(points[:-1] - points[-1], lengths, strict=True)

    def nodes_on_all_axes(self) -> np.ndarray:
        """Return in rows equally likely parameters that stand for the whole posterior."""
        return self._design(np.ones(len(self.axes), bool))

    def sample(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return in rows at most `n` parameters, each to serve an equal share of `n` draws."""
        nodes = self.nodes_on_all_axes()
        if n >= len(nodes):
            return nodes
        return self.draws(n, rng)

    def draws(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return in rows `n` independent draws of the parameters; flat effects stay at the mode."""
        return self._points(np.ones(len(self.axes), bool), rng.standard_normal((n, len(self.axes))))


def _without_prior(surface: Surface, top: Top) -> tuple[Surface, Top]:
    faint = surface.with_faint_prior()
    return faint, top_from(faint, faint.visit(top.x, top.spot), top.curvature)


def _errors(axes: list[_Axis]) -> np.ndarray:
    return np.array([axis.error for axis in axes])


def _positions(centre: np.ndarray, axes: list[_Axis], z: np.ndarray) -> np.ndarray:
    x = np.tile(centre, (len(z), 1))
    for axis, column in zip(axes, z.T, strict=True):
        x += axis.shift(column)
    return x


class SurfaceType(Protocol):
    """An estimator's kind of `Surface`."""

    def __call__(self, model: Model, estimate: Estimate, seed: int, unit_free: bool) -> Surface:
        """Return the surface of a fitted model."""


def _uncertain(model: Model, estimate: Estimate) -> np.ndarray:
    return (estimate.covariance.diagonal() > 0) & ~fixed_entries(model)


def wald_posterior(model: Model, estimate: Estimate) -> Posterior:
    """Return the normal law with the estimate's covariance, all of it left to the delta method."""
    axes = _wald_axes(estimate, _uncertain(model, estimate))
    return Posterior(np.array, estimate.theta, axes, flat_effects=False, linear_below=np.inf)


def trace_posterior(model: Model, estimate: Estimate, seed: int, kind: SurfaceType) -> Posterior:
    """Return the posterior of a fitted model's parameters, on its estimator's `kind` of surface."""
    flat_effects = has_flat_effects(model)
    uncertain = _uncertain(model, estimate)
    uncertain &= ~entries(model, lambda block: block is model.beta and flat_effects)
    if not uncertain.any():
        return Posterior.at(estimate.theta, flat_effects)
    if _is_nearly_normal(model, estimate):
        return Posterior(np.array, estimate.theta, _wald_axes(estimate, uncertain), flat_effects)
    with single_threaded_blas():
        surface = kind(model, estimate, seed, unit_free=True)
        top = find_top(surface)
        axes = list(_traced_axes(surface, top))
        correction = None
        if isinstance(surface, AnalyticSurface):  # importance sampling needs exact values
            correction = _correction(surface, top, axes)
    reported = partial(kind, model, estimate, seed, unit_free=False)
    theta = surface.coordinates.theta
    return Posterior(theta, top.x, axes, flat_effects, surface, top, correction, reported)


def _is_nearly_normal(model: Model, estimate: Estimate) -> bool:
    """Whether the normal law about the estimate is close enough to the posterior.

    The posterior mean of a log sd with standard error s lies about s^2 above the estimate for its
    skewness. The restricted likelihood of a Gaussian model adds up to s^2 for each fixed effect.
    """
    n_effects = model.beta.free.sum() if model.normal_fields else 0
    worst = estimate.relative_error[len(model.beta) :].max(initial=0)
    # R's rho may be far less certain than the mixing that it stands for.
    for k in np.flatnonzero(entries(model, lambda block: block.role == "dependence")):
        worst = max(worst, np.sqrt(estimate.covariance[k, k] / (1 + estimate.theta[k] ** 2)))
    many_rows = len(model.observed) >= _ROWS_AN_EFFECT * n_effects
    return bool(many_rows and (1 + n_effects) * worst**2 < _LARGEST_BIAS)


def _cholesky_columns(
    covariance: np.ndarray, units: np.ndarray, candidates: np.ndarray
) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield a pivot among `candidates`, its column and its sd in `units`; the largest sd first."""
    remaining = covariance.copy()
    floor = _NEGLIGIBLE * covariance.diagonal()
    while True:
        undetermined = candidates & (remaining.diagonal() > floor)  # by the pivots so far
        if not undetermined.any():
            return
        variances = np.where(undetermined, remaining.diagonal() / units**2, -1)
        pivot = int(variances.argmax())
        column = remaining[pivot] / np.sqrt(remaining[pivot, pivot])
        remaining -= np.outer(column, column)
        yield pivot, column, float(np.sqrt(variances[pivot]))


def _straight_axis(pivot: int, column: np.ndarray, error: float) -> _Axis:
    return _Axis(pivot, error, lambda z: np.outer(z, column))


def _wald_axes(estimate: Estimate, uncertain: np.ndarray) -> list[_Axis]:
    """Return straight axes in theta itself."""
    measured = uncertain & (estimate.relative_error > 0) & np.isfinite(estimate.relative_error)
    units = np.ones(len(uncertain))
    units[measured] = (
        np.sqrt(estimate.covariance.diagonal()[measured]) / estimate.relative_error[measured]
    )
    columns = _cholesky_columns(estimate.covariance, units, uncertain)
    return [_straight_axis(*column) for column in columns]


def _traced_axes(surface: Surface, top: Top) -> Iterator[_Axis]:
    free = np.ones(len(top.x), bool)
    columns = _cholesky_columns(inverse(top.curvature), np.ones(len(free)), ~surface.integrated)
    for pivot, column, error in columns:
        if error < LINEAR:
            yield _straight_axis(pivot, column, error)
        else:
            yield _curved_axis(surface, top, pivot, free, error)
        free[pivot] = False


def _side(
    surface: Surface, top: Top, direction: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return points from the top down one side of a ridge, and the log posterior at them."""
    points = [top.x[None]]
    values = [np.array([top.value])]
    for arc in follow_ridge(surface, top, lambda _: direction, free):
        points.append(arc.x)
        values.append(arc.value)
        if arc.value[-1] < top.value - _TAIL:
            tail = _tail(surface, arc)
            points.append(tail.x)
            values.append(tail.value)
            break
    return np.vstack(points), np.concatenate(values)


def _tail(surface: Surface, arc: Arc) -> Arc:
    """Return the straight continuation of a falling `arc`, which saves visiting it."""
    step = arc.x[-1] - arc.x[-2]
    least_fall = np.abs(step).max() * _TAIL_FALLS[-1] / _LONGEST_TAIL
    steps = _TAIL_FALLS / max(arc.value[-2] - arc.value[-1], least_fall)
    x = surface.confined(arc.x[-1] + np.outer(steps, step))
    return Arc(x, arc.value[-1] - _TAIL_FALLS)


def _curved_axis(surface: Surface, top: Top, pivot: int, free: np.ndarray, error: float) -> _Axis:
    """Return the axis that takes the posterior along the ridge of `pivot` as its density."""
    direction = np.eye(len(free))[pivot]
    below, below_values = _side(surface, top, -direction, free)
    above, above_values = _side(surface, top, direction, free)
    shifts = np.vstack([below[::-1], above]) - top.x
    values = np.append(below_values[::-1], above_values)
    density = np.exp((values - top.value).clip(max=0))  # only noise can rise above the top
    masses = np.diff(shifts[:, pivot]).clip(0) * (density[1:] + density[:-1]) / 2
    cumulative = np.append(0, np.cumsum(masses))

    def shift(z: np.ndarray) -> np.ndarray:
        wanted = ndtr(z) * cumulative[-1]
        return np.column_stack([np.interp(wanted, cumulative, column) for column in shifts.T])

    return _Axis(pivot, error, shift)


def _correction(surface: AnalyticSurface, top: Top, axes: list[_Axis]) -> _Correction | None:
    """Return the mean and spread that the normal variables have under the true posterior.

    Adding up the axes takes the width of each to be the same all along the others. On wide axes it
    is not, and importance sampling measures what that does.
    """
    curved = np.flatnonzero(_errors(axes) >= LINEAR)
    if len(curved) < 2 or _errors(axes)[curved].sum() < _WIDE:
        return None
    z = np.zeros((2 * max(_TRIAL_PAIRS, len(curved)), len(axes)))
    z[:, curved] = _TRIAL_SPREAD * _normal_design(len(z) // 2, len(curved))
    log_weights = np.array([surface.value(x) for x in _positions(top.x, axes, z)])
    log_weights += (z**2).sum(axis=1) / (2 * _TRIAL_SPREAD**2)
    for k in curved:  # an axis leaves the earlier pivots alone, so the Jacobian is triangular
        stretch = axes[k].shift(z[:, k] + _SLOPE_STEP) - axes[k].shift(z[:, k] - _SLOPE_STEP)
        log_weights += np.log(stretch[:, axes[k].pivot].clip(np.finfo(float).tiny))
    weights = softmax(log_weights)
    # Few effective points say little: as many as there are axes count for half.
    trust = 1 / (1 + len(curved) * (weights**2).sum())
    mean = weights @ z[:, curved]
    spread = np.cov(z[:, curved].T, aweights=weights, ddof=0)
    values, vectors = np.linalg.eigh(trust * spread + (1 - trust) * np.eye(len(curved)))
    correction = _Correction(np.zeros(len(axes)), np.eye(len(axes)))
    correction.mean[curved] = trust * mean
    correction.root[np.ix_(curved, curved)] = vectors * np.sqrt(values) @ vectors.T
    return correction


def _pairs(errors: np.ndarray) -> int:
    """Return the number of pairs of nodes; more than one an axis pay only on wide axes."""
    return max(min(round(_NODES_AN_ERROR * errors.sum()), _MOST_PAIRS), len(errors))


def _normal_design(pairs: int, dimensions: int) -> np.ndarray:
    """Return in rows points z, -z whose mean is 0 and whose covariance is exactly the identity.

    They are a Latin hypercube of normal quantiles, moved as little as possible to that end.
    """
    if not dimensions:
        return np.zeros((1, 0))
    rng = np.random.default_rng(0)  # any arrangement serves, and a fixed one makes answers repeat
    quantiles = ndtri(0.5 + (np.arange(pairs) + 0.5) / (2 * pairs))
    half = rng.permuted(np.tile(quantiles[:, None], dimensions), axis=0)
    half *= rng.choice([-1, 1], half.shape)
    left, _, right = np.linalg.svd(half, full_matrices=False)
    half = np.sqrt(pairs) * left @ right
    return np.stack([half, -half], axis=1).reshape(-1, dimensions)
