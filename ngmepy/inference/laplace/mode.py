"""The mode of the fields given the data, by Newton's method.

In the standard form the joint log density is a sum over the rows of r = B x - d: -r^2 / 2 in a
normal row, and log p(y | eta) with eta = linear_y - r in a row of the data. Minus its first
derivative in r is the row's `pull`, and minus its second the row's `weight`.

A factorisation costs many solves, so one is used for as long as the steps shrink fast.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ngmepy.inference.exact.fixed_effects import FixedEffectsFit
from ngmepy.inference.laplace.sites import Sites
from ngmepy.model.point import Point
from ngmepy.model.system import System
from ngmepy.responses.links import Derivatives

CONVERGED = 1e-10
"""The Newton decrement at the end: the square of the distance to the mode, in posterior sds."""

_QUADRATIC = 1e-5  # below this decrement a step is safe, and rounding may hide its gain
_RELATIVE_ROUNDING = 1e-14  # of the log density, whose terms are as large as the counts
_CONTRACTION = 0.05  # of the decrement in one step, for which an old factor is good enough
_MOST_STEPS = 200  # an effect that runs away gains 1 a step, and looks settled within 40
_MOST_HALVINGS = 60  # enough to bring back a step that overflows
_LEAST_WEIGHT = 1e-100  # keeps the target of a row finite where its density is flat


class Mode(NamedTuple):
    """The working normal model, in which x minimises the sum of weight (B x - target)^2.

    ``system.gram`` is factorised with `weight` until its next use.

    Attributes
    ----------
    point : Point
    x : ndarray
    eta, third : ndarray
        The linear predictor and the third derivative of the log density, in the observed rows.
    weight, pull, residuals : ndarray
        For each row of B. The last is B x - d.
    least_squares : FixedEffectsFit or None
        The curvature in x and beta together, if beta was fitted too.
    """

    point: Point
    x: np.ndarray
    eta: np.ndarray
    third: np.ndarray
    weight: np.ndarray
    pull: np.ndarray
    residuals: np.ndarray
    least_squares: FixedEffectsFit | None

    @property
    def target(self) -> np.ndarray:
        """What takes the place of d in the working model."""
        ratio = np.divide(self.pull, self.weight, np.zeros(len(self.pull)), where=self.weight != 0)
        return self.point.state.d + self.residuals - ratio


@dataclass
class Memory:
    """The x and the beta of the last mode of a system, and any last sites."""

    x: np.ndarray | None = None
    beta: np.ndarray | None = None
    sites: Sites | None = None


_MEMORIES: WeakKeyDictionary[System, Memory] = WeakKeyDictionary()


def memory_of(system: System) -> Memory:
    """Return the memory that lives as long as `system`."""
    return _MEMORIES.setdefault(system, Memory())


class Position(NamedTuple):
    """x and beta, with B x - d, the response's log density and the joint one."""

    x: np.ndarray
    beta: np.ndarray
    residuals: np.ndarray
    density: Derivatives
    value: float


class _Step(NamedTuple):
    x: np.ndarray
    beta: np.ndarray
    decrement: float


def times(point: Point, x: np.ndarray) -> np.ndarray:
    """Return B x."""
    return point.system.gram.times(point.state.B, x)


def transposed_times(point: Point, by_row: np.ndarray) -> np.ndarray:
    """Return B' `by_row`."""
    return point.system.gram.transposed_times(point.state.B, by_row)


def row_weights(point: Point, of_data: np.ndarray | float) -> np.ndarray:
    """Return the weight of every row, given those `of_data`."""
    weight = 1 / (1 + point.state.nugget)
    weight[point.system.data] = of_data + _LEAST_WEIGHT
    weight[point.system.targets] = 0
    return weight


class ModeSearch:
    """One search for the mode at `theta`.

    Parameters
    ----------
    system : System
    theta : ndarray
    tilt : ndarray, optional
        If given, beta is fitted along with x, and ``tilt @ beta`` is added to the log density.

    Attributes
    ----------
    here : Position
    """

    def __init__(self, system: System, theta: np.ndarray, tilt: np.ndarray | None) -> None:
        assert system.response is not None
        self.system = system
        self.point = Point(system, theta)
        self._response = system.response
        self._tilt = tilt
        self._beta = self.point.values[system.model.beta]
        self._normal_weight = row_weights(self.point, 0.0)
        self._least_squares: FixedEffectsFit | None = None

    def run(self, memory: Memory, last: Mode | None) -> Mode:
        """Return the mode, starting from `memory` and, if it is given, the factor of `last`."""
        for start in self._starts(memory):
            if np.isfinite(start.value):
                self.here = start
                if self._converge(last):
                    return self._finish(memory)
            last = None
        raise np.linalg.LinAlgError("the fields have no mode")

    def _starts(self, memory: Memory) -> Iterator[Position]:
        """Yield the last mode, then a fit to the stand-in for y, then a constant mean."""
        model = self.system.model
        fitted = model.beta.free & (self._tilt is not None)
        if memory.x is not None and memory.beta is not None:
            yield self._at(memory.x, np.where(fitted, memory.beta, self._beta))
        at_y = self._response.derivatives(self._response.linear_y, self.point.values)
        weight = row_weights(self.point, np.abs(at_y.second))
        self._factorize(weight)
        step = self._solve(-weight * self.point.state.d, tilted=False)
        yield self._at(step.x, self._beta + step.beta)
        level = np.full(len(self.system.y), self._response.linear_y.mean())
        constant = self.system.design.least_squares(level + self.system.y - self._response.linear_y)
        yield self._at(np.zeros(model.size), np.where(fitted, constant, self._beta))

    def _change(self, x: np.ndarray, beta: np.ndarray) -> np.ndarray:
        """Return the change in B x - d that these changes make."""
        change = times(self.point, x)
        if self._tilt is not None:
            change[self.system.data] -= self.system.X @ beta
        return change

    def _at(self, x: np.ndarray, beta: np.ndarray) -> Position:
        return self._position(x, beta, self._change(x, beta - self._beta) - self.point.state.d)

    def _position(self, x: np.ndarray, beta: np.ndarray, residuals: np.ndarray) -> Position:
        eta = self._response.linear_y - residuals[self.system.data]
        density = self._response.derivatives(eta, self.point.values)
        value = density.value.sum() - (self._normal_weight * residuals) @ residuals / 2
        return Position(x, beta, residuals, density, value)

    def _pull(self) -> np.ndarray:
        pull = self._normal_weight * self.here.residuals
        pull[self.system.data] = self.here.density.first
        return pull

    def _factorize(self, weight: np.ndarray) -> None:
        self._weight = weight
        if self._tilt is None:
            self.system.gram.factorize(self.point.state.B, weight)
        else:
            self._least_squares = FixedEffectsFit(self.point, weight)

    def _refactorize(self) -> bool:
        """Factorise the curvature here, and return True; or else a positive stand-in for it."""
        observed = -self.here.density.second
        try:
            self._factorize(row_weights(self.point, observed))
        except np.linalg.LinAlgError:
            if not (observed < 0).any():
                raise
            self._factorize(row_weights(self.point, np.abs(observed)))
            return False
        return True

    def _solve(self, pull: np.ndarray, tilted: bool = True) -> _Step:
        """Return the Newton step for this `pull`, by the present factor."""
        by_x = -transposed_times(self.point, pull)
        if self._least_squares is None:
            step = self.system.gram.solve(by_x)
            return _Step(step, np.zeros(len(self._beta)), step @ by_x)
        by_beta = self.system.X_transposed @ pull[self.system.data]
        if tilted:
            by_beta += self._tilt
        step, change = self._least_squares.newton(by_x, by_beta)
        return _Step(step, change, step @ by_x + change @ by_beta)

    def _advance(self, step: _Step, tries: int) -> bool:
        """Take `step`, halving it until it gains; return whether it did within `tries`."""
        here = self.here
        change = self._change(step.x, step.beta)
        tilted = 0.0 if self._tilt is None else self._tilt @ step.beta
        rounding = _QUADRATIC + _RELATIVE_ROUNDING * abs(here.value)
        allowed = rounding if step.decrement < rounding else 0.0
        for halvings in range(tries):
            share = 0.5**halvings
            x = here.x + share * step.x
            beta = here.beta + share * step.beta
            there = self._position(x, beta, here.residuals + share * change)
            if there.value + share * tilted >= here.value - allowed:
                self.here = there
                return True
        return False

    def _reuse_factor(self, previous: float) -> None:
        """Take steps with the present factor, for as long as each is far shorter than the last."""
        while True:
            step = self._solve(self._pull())
            if not CONVERGED < step.decrement < previous or not self._advance(step, tries=1):
                return
            if step.decrement > _CONTRACTION * previous:
                return
            previous = step.decrement

    def _converge(self, last: Mode | None) -> bool:
        """Move to the mode and factorise there; return whether that succeeded."""
        if last is not None and (self._tilt is None or last.least_squares is not None):
            self._least_squares = None if self._tilt is None else last.least_squares
            self._reuse_factor(np.inf)
        previous = np.inf
        for _ in range(_MOST_STEPS):
            try:
                is_observed = self._refactorize()
            except np.linalg.LinAlgError:
                return False
            step = self._solve(self._pull())
            if not self._advance(step, _MOST_HALVINGS):
                return False
            stalled = previous <= step.decrement < _QUADRATIC  # as rounding alone can make it
            if step.decrement < CONVERGED or stalled:
                return is_observed
            previous = step.decrement
            self._reuse_factor(previous)
        return False

    def _finish(self, memory: Memory) -> Mode:
        here = self.here
        memory.x = here.x
        memory.beta = here.beta
        if self._tilt is not None:
            self.point.move_beta(here.beta - self._beta)
        return Mode(
            point=self.point,
            x=here.x,
            eta=self._response.linear_y - here.residuals[self.system.data],
            third=here.density.third,
            weight=self._weight,
            pull=self._pull(),
            residuals=here.residuals,
            least_squares=self._least_squares,
        )
