"""The law of an event's daughters in time and space.

A lag t and an offset (dx, dy) from its source, the rate per day and km² is ``K g(t) f(dx, dy)``::

    g = (1 + u / c)^-p (1 + t / tau)^-2,          u = t / (1 + t / tau)
    f = (q - 1) / (pi s) (1 + Q / s)^-q,          Q = e0 r² - e1 (dx² - dy²) - e2 2 dx dy

g is Omori's law on a clock u that stops at tau. It falls as ``t^-2`` after that, so a cascade
ends for every p, and its integral is Omori's at u. With ``e0 = sqrt(1 + e1² + e2²)`` the form Q
has determinant 1, and its ellipses are long at the angle ``atan2(e2, e1) / 2`` from east.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import exprel

from etaspy.models.temporal.omori import Values

_NEARLY_ONE = 1e-9  # a p this close to 1 is moved away, where the formulas are 0 / 0


def tapered_integral(start: Values, end: Values, c: Values, p: Values, tau: Values) -> np.ndarray:
    """Return the integral of g between two finite lags."""
    first = start / (1 + start / tau)
    last = end / (1 + end / tau)
    growth = np.log1p((last - first) / (c + first))
    return c * growth * exprel((1 - p) * growth) * (1 + first / c) ** (1 - p)


class Triggering(NamedTuple):
    """The kernels of some sources, as arrays of one shape. `s` is in km², and `tau` may be inf."""

    K: np.ndarray
    c: np.ndarray
    p: np.ndarray
    tau: np.ndarray
    s: np.ndarray
    q: np.ndarray
    e1: np.ndarray
    e2: np.ndarray

    @classmethod
    def steady(cls, K: Values, s: np.ndarray, q: float) -> "Triggering":
        """Return round kernels that do not change in time."""
        return cls(*np.broadcast_arrays(K, 1.0, 0.0, np.inf, s, q, 0.0, 0.0))

    def take(self, rows: np.ndarray) -> "Triggering":
        """Return the kernels of these sources."""
        return Triggering(*(values[rows] for values in self))

    def daughters(self, start: Values, end: Values) -> np.ndarray:
        """Return the expected number of daughters between two lags, over the whole plane."""
        return self.K * tapered_integral(start, end, self.c, self.p, self.tau)

    def lag_quantile(self, start: Values, end: Values, share: np.ndarray) -> np.ndarray:
        """Return the lag before which this `share` of the daughters between two lags come."""
        first = start / (1 + start / self.tau)
        last = end / (1 + end / self.tau)
        power = np.where(np.abs(1 - self.p) < _NEARLY_ONE, _NEARLY_ONE, 1 - self.p)
        growth = np.log1p((last - first) / (self.c + first))
        part = np.log1p(share * np.expm1(power * growth)) / power
        clock = first + (self.c + first) * np.expm1(part)
        return np.clip(clock / (1 - clock / self.tau), start, end)

    def sample_offsets(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draw one offset east and north, in km, from each kernel."""
        with np.errstate(over="ignore"):
            radius = np.sqrt(
                self.s * np.expm1(rng.standard_exponential(self.s.shape) / (self.q - 1))
            )
        dx, dy = self.on_ellipse(rng.uniform(0, 2 * np.pi, self.s.shape))
        return radius * dx, radius * dy

    def on_ellipse(self, angle: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return offsets at which Q is 1. Equal steps of `angle` hold equal shares of a kernel."""
        # The symmetric root of Q's inverse turns a circle into its ellipse.
        diagonal = 1 + np.sqrt(1 + self.e1**2 + self.e2**2)
        scale = 1 / np.sqrt(2 * diagonal)
        cosine = scale * np.cos(angle)
        sine = scale * np.sin(angle)
        east = (diagonal + self.e1) * cosine + self.e2 * sine
        north = (diagonal - self.e1) * sine + self.e2 * cosine
        return east, north

    def density(self, dx: np.ndarray, dy: np.ndarray) -> np.ndarray:
        """Return f, per km²."""
        e0 = np.sqrt(1 + self.e1**2 + self.e2**2)
        Q = (e0 - self.e1) * dx**2 + (e0 + self.e1) * dy**2 - 2 * self.e2 * dx * dy
        return (self.q - 1) / (np.pi * self.s) * np.exp(-self.q * np.log1p(Q / self.s))

    def packed(self) -> np.ndarray:
        """Return the kernels as the compiled loops take them, with a second axis of 10."""
        packed = np.empty((len(self.s), 10, *self.s.shape[1:]))
        inverse = 1 / self.s
        e0 = np.sqrt(1 + self.e1 * self.e1 + self.e2 * self.e2)
        packed[:, 0] = self.K * (self.q - 1) * inverse * (1 / np.pi)
        packed[:, 1] = 1 / self.c
        packed[:, 2] = self.p
        packed[:, 3] = 1 / self.tau
        packed[:, 4] = (e0 - self.e1) * inverse
        packed[:, 5] = (e0 + self.e1) * inverse
        packed[:, 6] = -2 * self.e2 * inverse
        packed[:, 7] = self.q
        packed[:, 8] = inverse
        packed[:, 9] = self.K * self.c
        return packed

    @classmethod
    def unpacked(cls, packed: np.ndarray) -> "Triggering":
        """Undo `packed`."""
        _, per_c, p, per_tau, xx, yy, xy, q, per_s, Kc = packed.swapaxes(0, 1)
        s = 1 / per_s
        with np.errstate(divide="ignore"):
            tau = 1 / per_tau
        return cls(
            Kc * per_c, 1 / per_c, p.copy(), tau, s, q.copy(), (yy - xx) * s / 2, -xy * s / 2
        )
