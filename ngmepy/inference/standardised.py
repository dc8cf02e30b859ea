"""The free parameters, standardised so that the optimisers need not know their units."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import null_space

from ngmepy.inference.bivariate import NoiseMixing, free_mixings
from ngmepy.inference.units import large_steps
from ngmepy.model.model import Model
from ngmepy.model.rows import NoiseRows
from ngmepy.parameters import Block

WEAK = 1.0
"""A standard error above this many large steps (a factor e for a scale) marks a weak parameter."""

UNIDENTIFIED = 3 * WEAK
"""And above this many, a factor 20 for a scale, one that the data do not identify."""

SKEW_REACH = 5.0  # sigma is then 1% of the noise's scale, and as good as 0
_SKEWED = 1.0  # from this t on, the skewed part is the larger
_STRONG_DEPENDENCE = 2.0  # asinh(rho) at a correlation of 0.96
_ROOM_FOR_SECOND_FIELD = np.log([1, 2])  # halving c2 lets its dependence on field 1 double
_ON_BOUND = 1e-6  # rounding in a clipped step
NEAR_BOUND = 0.05  # an average of clipped steps lies a little inside the bound
_RELATIVE_STEP = 1e-5  # balances rounding and truncation in central differences


class Estimate(NamedTuple):
    """What an optimiser found.

    Attributes
    ----------
    theta, covariance : ndarray
        The unconstrained estimate and the inverse of the observed information.
    trace : ndarray
        theta at each iteration.
    unsettled : ndarray
        Which entries of theta have not converged.
    relative_error : ndarray
        Each standard error in units of a large step; infinite at a bound.
    mc_error : ndarray
        Each Monte Carlo error in standard errors.
    notes : tuple of str
        Ways in which the model plainly does not fit.
    se_error : ndarray, optional
        The Monte Carlo error of each standard error, as a share of it, if the fit was sampled.
    """

    theta: np.ndarray
    covariance: np.ndarray
    trace: np.ndarray
    unsettled: np.ndarray
    relative_error: np.ndarray
    mc_error: np.ndarray
    notes: tuple[str, ...] = ()
    se_error: np.ndarray | None = None

    @classmethod
    def exactly(cls, theta: np.ndarray) -> "Estimate":
        """Return parameters that were given, not estimated."""
        zeros = np.zeros(len(theta))
        return cls(theta, np.diag(zeros), theta[None], zeros > 0, zeros, zeros)


def entries(model: Model, chosen: Callable[[Block], object]) -> np.ndarray:
    """Return a mask over theta of the blocks for which `chosen` is true."""
    flags = [bool(chosen(block)) for block in model.blocks]
    return np.repeat(flags, [len(block) for block in model.blocks])


def fixed_entries(model: Model) -> np.ndarray:
    """Return a mask over theta of the parameters that the model holds."""
    return ~np.concatenate([block.free for block in model.blocks])


def cell_of(model: Model, rows: NoiseRows) -> float:
    """Return eta / nu, for the smallest piece of a noise that the data can resolve."""
    if not rows.additive:
        return 1.0
    return max(float(np.median(rows.h)), rows.h.sum() / len(model.observed))


class Skew(NamedTuple):
    """A noise whose mu and log sigma give way to t and log s.

    With sigma = s / cosh(t) and mu = s tanh(t) sqrt(eta / h), the variance is h s^2. The data fix
    it well, so the ridge of the likelihood is nearly straight in these coordinates.

    Attributes
    ----------
    mu, sigma, nu : int
        Places in theta.
    floor : float
        The lower bound of nu.
    h : float
        nu h / eta, for a typical row.
    cell : float
        See `cell_of`.
    """

    mu: int
    sigma: int
    nu: int
    floor: float
    h: float
    cell: float

    @classmethod
    def of(cls, model: Model, rows: NoiseRows) -> "Skew":
        mu, sigma, nu = (model.at[rows.blocks[role]].start for role in ("mu", "sigma", "nu"))
        h = float(np.median(rows.h))
        floor = rows.noise.nu_lower_bound
        return cls(mu, sigma, nu, floor, 1.0 if rows.additive else h, cell_of(model, rows))

    def root(self, theta: np.ndarray) -> float:
        """Return sqrt(eta / h)."""
        return np.sqrt((self.floor + np.exp(theta[self.nu])) / self.h)

    def t(self, theta: np.ndarray) -> float:
        """Return t."""
        return np.arcsinh(theta[self.mu] / np.exp(theta[self.sigma]) / self.root(theta))

    def set(self, theta: np.ndarray, t: float, log_s: float) -> None:
        """Write into `theta` the mu and log sigma that `t` and `log_s` stand for."""
        theta[self.mu] = np.exp(log_s) * np.tanh(t) * self.root(theta)
        theta[self.sigma] = log_s - np.log(np.cosh(t))

    def allowance(self, theta: np.ndarray) -> float:
        """Return how much further t may go before sigma stops mattering.

        At a shape eta below 1 the variance comes from a few large V, and most V are near eta.
        Among those the skewed part is eta times smaller beside sigma than t suggests.
        """
        eta = (self.floor + np.exp(theta[self.nu])) * self.cell
        return max(-np.log(eta), 0.0)


class Coordinates:
    """Free parameters x, in which a change of 1 is a large step and 0 is the start.

    theta is linear in x, except that a bivariate rho is a sinh and a skewed noise a `Skew`.

    Parameters
    ----------
    model : Model
    start : ndarray
        theta at x = 0.
    held : ndarray, optional
        A mask of entries that stay at their start. Fixed parameters always do, and tied ones
        follow their leaders.
    unit_free : bool
        Let bivariate terms range over every mixing of their noises. `theta` then writes them with
        noises of size 1, and `reported` in R's form (see `ngmepy.inference.bivariate`).

    Attributes
    ----------
    matrix : ndarray
        The linear part of the map from x to theta.
    size : int
        The number of coordinates.
    owners : list of Block
        The block of each coordinate.
    is_scale : ndarray
        1 where a coordinate is the logarithm of a standard deviation, and -1 of its inverse.
    is_effect, is_skewness : ndarray
        Masks of the coordinates of the fixed effects, and of the t of each `Skew`.
    skews : list of Skew
    mixings : list of NoiseMixing
        The terms that are written free of units.
    """

    def __init__(
        self,
        model: Model,
        start: np.ndarray,
        held: np.ndarray | None = None,
        *,
        unit_free: bool = False,
    ) -> None:
        self.model = model
        start = model.with_ties(start)
        free = ~fixed_entries(model) if held is None else ~(fixed_entries(model) | held)
        self.mixings = free_mixings(model, start, ~free) if unit_free else []
        for mixing in self.mixings:
            start = mixing.unit_free(start)
            free[mixing.scales_at] = True
        self.skews = [
            Skew.of(model, rows) for rows in model.noises if _has_plain_skew(model, rows, free)
        ]
        self._rhos = np.flatnonzero(free & entries(model, lambda block: block.role == "dependence"))
        self._origin = self._straightened(start)
        self._lay_out(start, free)
        self.size: int = len(self.owners)
        self.is_scale = np.array([np.sum(block.shift) * (len(block) == 1) for block in self.owners])
        self.is_effect = np.array([block is model.beta for block in self.owners], bool)
        self.is_skewness = self.matrix[[skew.mu for skew in self.skews]].any(axis=0)
        self._high = np.array([block.reach for block in self.owners], float)
        self._low = -self._high
        self._bounded_skews = self.skews

    def _straightened(self, theta: np.ndarray) -> np.ndarray:
        """Return `theta` with asinh(rho) for rho, and t and log s for mu and log sigma."""
        inner = theta.copy()
        inner[self._rhos] = np.arcsinh(theta[self._rhos])
        for skew in self.skews:
            t = skew.t(theta)
            inner[skew.mu] = t
            inner[skew.sigma] += np.log(np.cosh(t))
        return inner

    def _lay_out(self, start: np.ndarray, free: np.ndarray) -> None:
        """Set `matrix` and `owners`."""
        model = self.model
        skews = {skew.mu for skew in self.skews}
        of_size_one = [block for mixing in self.mixings for block in mixing.sigmas]
        self.owners: list[Block] = []
        columns = [np.zeros((len(start), 0))]
        for block, at in model.at.items():
            if block.tie or not free[at].any():
                continue
            steps = np.eye(1) if at.start in skews else large_steps(model, block, start, free[at])
            if block in of_size_one:  # only changes that keep the mean of log sigma
                steps = steps @ null_space(block.spread(steps).mean(axis=0, keepdims=True))
            columns.append(np.zeros((len(start), steps.shape[1])))
            for each in model.blocks:
                if block in (each, each.tie):
                    columns[-1][model.at[each]] = steps
            self.owners += [block] * steps.shape[1]
        self.matrix = np.hstack(columns)

    def _inner(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the `_straightened` parameters at `x` and their Jacobian."""
        return self._origin + self.matrix @ x, self.matrix

    def theta(self, x: np.ndarray) -> np.ndarray:
        """Return the parameters at `x`."""
        return self._bent(self._inner(x)[0])

    def jacobian(self, x: np.ndarray) -> np.ndarray:
        """Return d theta / d x."""
        return self._bent_slopes(*self._inner(x))

    def theta_and_jacobian(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return both, for the cost of one."""
        inner, slopes = self._inner(x)
        return self._bent(inner), self._bent_slopes(inner, slopes)

    def _bent(self, inner: np.ndarray) -> np.ndarray:
        """Return the inverse of `_straightened`."""
        theta = inner.copy()
        theta[self._rhos] = np.sinh(theta[self._rhos])
        for skew in self.skews:
            skew.set(theta, t=inner[skew.mu], log_s=inner[skew.sigma])
        return theta

    def _bent_slopes(self, inner: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Return the Jacobian of theta, given that of `inner`."""
        slopes = slopes.copy()
        slopes[self._rhos] *= np.cosh(inner[self._rhos])[:, None]
        for skew in self.skews:
            by_t, by_log_s, by_nu = slopes[[skew.mu, skew.sigma, skew.nu]]
            tanh = np.tanh(inner[skew.mu])
            size = np.exp(inner[skew.sigma]) * skew.root(inner)
            by_log_root = by_nu / (2 + 2 * skew.floor * np.exp(-inner[skew.nu]))
            slopes[skew.mu] = size * ((1 - tanh**2) * by_t + tanh * (by_log_s + by_log_root))
            slopes[skew.sigma] = by_log_s - tanh * by_t
        return slopes

    def locate(self, theta: np.ndarray) -> np.ndarray:
        """Return the x that comes closest to the model `theta`."""
        for mixing in self.mixings:
            theta = mixing.unit_free(theta)
        norms = np.linalg.norm(self.matrix, axis=0)  # the columns may differ vastly in size
        change = self._linear_part(theta) - self._origin
        return np.linalg.lstsq(self.matrix / norms, change)[0] / norms

    def _linear_part(self, theta: np.ndarray) -> np.ndarray:
        """Return `theta` in the form that is linear in what `locate` returns."""
        return self._straightened(theta)

    def _slopes_at(self, located: np.ndarray) -> np.ndarray:
        """Return the Jacobian of theta in what `locate` returns."""
        return self._bent_slopes(self._origin + self.matrix @ located, self.matrix)

    def covariance_of(self, theta: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Return the covariance of x, given that of the parameters at `theta`."""
        found = Estimate.exactly(theta)._replace(covariance=covariance)
        found = in_unit_free_form(self.mixings, found)
        jacobian = self._slopes_at(self.locate(theta))
        sizes = np.linalg.norm(jacobian, axis=0)  # the columns may differ vastly in size
        to_x = np.linalg.pinv(jacobian / sizes) / sizes[:, None]
        return to_x @ found.covariance @ to_x.T

    def bounds(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest and highest x; those of a skewness depend on the shape at `x`."""
        low = self._low.copy()
        high = self._high.copy()
        for skew in self._bounded_skews:
            first = self._origin[skew.mu]
            reach = max(SKEW_REACH + skew.allowance(self._inner(x)[0]), abs(first))
            own = self.matrix[skew.mu] != 0
            low[own] = np.maximum(low[own], -reach - first)
            high[own] = np.minimum(high[own], reach - first)
        return low, high

    def clip(self, x: np.ndarray) -> np.ndarray:
        """Return the nearest x within the bounds."""
        return np.clip(x, *self.bounds(x))

    def confine(self, x: np.ndarray, which: np.ndarray) -> None:
        """Let the coordinates `which` go no further from the start than `x`."""
        self._low = np.where(which & (x <= 0), x, self._low)
        self._high = np.where(which & (x > 0), x, self._high)

    def blocked(self, x: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return which coordinates the score presses against their bounds."""
        low, high = self.bounds(x)
        return np.where(score > 0, x >= high - _ON_BOUND, x <= low + _ON_BOUND)

    def _by_entry(self, by_coordinate: np.ndarray) -> np.ndarray:
        """Return for each entry of theta the largest value among the coordinates that move it."""
        moves = self.matrix != 0
        for mixing in self.mixings:  # in R's form the sigmas stand for the scales
            for sigma, scale in zip(mixing.sigmas, mixing.scales_at, strict=True):
                moves[self.model.at[sigma]] |= moves[scale]
                moves[scale] = False
        return np.where(moves, by_coordinate, 0).max(axis=1, initial=0)

    def _worst_error(self, by_coordinate: np.ndarray) -> np.ndarray:
        """Return `_by_entry`, with the mu and sigma of a skewed noise moved by both t and s."""
        errors = self._by_entry(by_coordinate)
        for skew in self.skews:
            errors[[skew.mu, skew.sigma]] = errors[[skew.mu, skew.sigma]].max()
        return errors

    def _relative_errors(self, x: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Return each standard error in units of a large step; infinite at a bound."""
        low, high = self.bounds(x)
        at_bound = (x <= low + NEAR_BOUND) | (x >= high - NEAR_BOUND)
        return self._errors_by_entry(x, np.where(at_bound, np.inf, np.sqrt(covariance.diagonal())))

    def _errors_by_entry(self, x: np.ndarray, by_coordinate: np.ndarray) -> np.ndarray:
        errors = self._by_entry(by_coordinate)
        inner = self._inner(x)[0]
        for skew in self.skews:
            t = abs(inner[skew.mu])
            if t > _SKEWED:  # far from symmetry, t says how small sigma is, and little about mu
                errors[[skew.sigma, skew.mu]] = errors[[skew.mu, skew.sigma]]
        return errors

    def estimate(
        self,
        path: list[np.ndarray],
        covariance: np.ndarray,
        unsettled: np.ndarray,
        mc_error: np.ndarray,
        se_error: np.ndarray | None = None,
    ) -> Estimate:
        """Return the `Estimate` at the end of `path`; the arguments refer to x."""
        slopes = self.jacobian(path[-1])
        trace = np.array([self.theta(x) for x in path])
        return Estimate(
            trace[-1].copy(),
            slopes @ covariance @ slopes.T,
            trace,
            self._by_entry(unsettled) > 0,
            self._relative_errors(path[-1], covariance),
            self._worst_error(mc_error),
            se_error=None if se_error is None else self._worst_error(se_error),
        )

    def reported(self, found: Estimate) -> Estimate:
        """Return an `estimate` with its bivariate terms in R's form."""
        for mixing in self.mixings:
            found = _in_r_form(mixing, found)
        return found


def _has_plain_skew(model: Model, rows: NoiseRows, free: np.ndarray) -> bool:
    """Whether a noise has one free mu, one free sigma and one nu."""
    if not rows.law or "mu" not in rows.blocks:
        return False
    mu, sigma, nu = (rows.blocks[role] for role in ("mu", "sigma", "nu"))
    stationary = mu.basis is None and sigma.basis is None and nu.basis is None
    return bool(stationary and free[model.at[mu].start] and free[model.at[sigma].start])


def _slopes_of_rewriting(
    mixing: NoiseMixing, found: Estimate, rewrite: Callable[[np.ndarray], np.ndarray | None]
) -> np.ndarray | None:
    """Return the Jacobian of `rewrite`, or None if it fails right beside the estimate."""
    slopes = np.eye(len(found.theta))
    involved = entries(mixing.model, lambda block: block in mixing.blocks)
    for k in np.flatnonzero(involved & (found.covariance.diagonal() > 0)):
        step = _RELATIVE_STEP * max(abs(found.theta[k]), 1.0)
        ahead = rewrite(found.theta + step * np.eye(len(slopes))[k])
        behind = rewrite(found.theta - step * np.eye(len(slopes))[k])
        if ahead is None or behind is None:
            return None
        slopes[:, k] = (ahead - behind) / (2 * step)
    return slopes


def in_unit_free_form(mixings: list[NoiseMixing], found: Estimate) -> Estimate:
    """Return `found` with its theta and covariance written with noises of size 1."""
    for mixing in mixings:
        slopes = _slopes_of_rewriting(mixing, found, mixing.unit_free)
        assert slopes is not None
        covariance = slopes @ found.covariance @ slopes.T
        found = found._replace(theta=mixing.unit_free(found.theta), covariance=covariance)
    return found


def _in_r_form(mixing: NoiseMixing, found: Estimate) -> Estimate:
    """Write a unit-free estimate with c = 1 or, if that cannot be done, with its c as constants."""
    own = found.theta[mixing.scales_at]
    # At a correlation of 1 the fields' own c lie on the edge of what those c can express.
    for log_c in np.zeros(2), own, own - _ROOM_FOR_SECOND_FIELD:
        theta = mixing.with_scales(found.theta, log_c)
        slopes = _slopes_of_rewriting(mixing, found, partial(mixing.with_scales, log_c=log_c))
        if theta is not None and slopes is not None:
            break
    else:
        return found
    covariance = slopes @ found.covariance @ slopes.T
    rewritten = [mixing.with_scales(step, log_c) for step in found.trace]
    trace = [old if new is None else new for old, new in zip(found.trace, rewritten, strict=True)]
    errors = found.relative_error.copy()
    if log_c is not own and abs(np.arcsinh(found.theta[mixing.rho_at])) > _STRONG_DEPENDENCE:
        # As the correlation nears 1, R's rho stays finite and one of its sigmas nears 0.
        spans = [mixing.model.at[block] for block in mixing.sigmas]
        vanishing = max(spans, key=lambda at: covariance.diagonal()[at].max())
        errors[vanishing] = np.maximum(errors[vanishing], errors[mixing.rho_at])
        errors[mixing.rho_at] = 0.0
    return found._replace(
        theta=theta, covariance=covariance, trace=np.array(trace), relative_error=errors
    )
