"""An exact draw of x given v, by Hamiltonian steps about the normal law that the sites give.

The motion under that law is a rotation, which is solved exactly. Only the excess of the responses
over their sites is left to the leapfrog rule (Shahbaba, Lan, Johnson and Neal 2014, Statistics and
Computing 24). So a step costs one solve, and few are needed however the field is conditioned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngmepy.inference.counts.sites import Expansion, Responses, Sites

_QUARTER_TURN = np.pi / 2  # it would make each draw from a normal law independent of the last
_LENGTHS = 0.6, 1.3  # of a path, in quarter turns; a short one gets out of a stiff spot


class Normal(NamedTuple):
    """The normal law under which ``multiply(x)`` is `target` plus noise of this `variance`.

    `regress` is weighted least squares. The `data` rows are those of the sites, and their e is
    ``multiply(x)[data]`` less `d`.
    """

    multiply: Callable[[np.ndarray], np.ndarray]
    regress: Callable[[np.ndarray], np.ndarray]
    target: np.ndarray
    variance: np.ndarray
    data: slice
    d: np.ndarray


class Position(NamedTuple):
    """A value of x, and what the responses make of it.

    Attributes
    ----------
    x, rows : ndarray
        x and ``multiply(x)``.
    true : Expansion
    excess, force : float, ndarray
        The logarithm of the responses' density over the sites', and its slope in each data row.
    push : ndarray
        That slope in x, times the covariance of the normal law.
    """

    x: np.ndarray
    rows: np.ndarray
    true: Expansion
    excess: float
    force: np.ndarray
    push: np.ndarray


@dataclass
class Hamiltonian:
    """Samples the `normal` law times the `responses` over their `sites`, to this `power`."""

    normal: Normal
    responses: Responses
    sites: Sites
    power: float = 1.0

    def __post_init__(self) -> None:
        self.centre = self.normal.regress(self.normal.target)
        self.centre_rows = self.normal.multiply(self.centre)

    def position(self, x: np.ndarray) -> Position:
        """Return the position at `x`."""
        normal = self.normal
        rows = normal.multiply(x)
        true = self.responses.at(rows[normal.data] - normal.d)
        excess, force = self.sites.excess(true)
        target = np.zeros(len(rows))
        target[normal.data] = self.power * force * self.sites.variance
        return Position(x, rows, true, excess, force, normal.regress(target))

    def _energy(self, position: Position, velocity: np.ndarray) -> float:
        normal = self.normal
        squares = (position.rows - self.centre_rows) ** 2 + normal.multiply(velocity) ** 2
        return float((squares / normal.variance).sum() / 2 - self.power * position.excess)

    def move(self, x: np.ndarray, steps: int, rng: np.random.Generator) -> tuple[Position, float]:
        """Return the position after a path of `steps` from `x`, and its chance of acceptance."""
        variance = self.normal.variance
        velocity = self.normal.regress(np.sqrt(variance) * rng.standard_normal(len(variance)))
        angle = _QUARTER_TURN * rng.uniform(*_LENGTHS) / steps
        level = rng.random()
        cos = np.cos(angle)
        sin = np.sin(angle)
        with np.errstate(all="ignore"):  # a path that overflows is rejected
            start = end = self.position(x)
            before = self._energy(start, velocity)
            for _ in range(steps):
                velocity = velocity + angle / 2 * end.push
                away = end.x - self.centre
                end = self.position(self.centre + cos * away + sin * velocity)
                velocity = cos * velocity - sin * away + angle / 2 * end.push
            gain = before - self._energy(end, velocity)
        chance = 0.0 if np.isnan(gain) else float(np.exp(min(gain, 0.0)))
        return (end if level < chance else start), chance
