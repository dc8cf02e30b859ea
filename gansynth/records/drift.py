"""Telling the drift of an uncorrected baseline from the motion of the ground."""

import functools

import numpy as np

from gansynth.records.record import integrate

# An offset in acceleration integrates to a parabola, and a wandering baseline to more than that.
# A quintic follows both, and is still too stiff to follow the ground.
_TREND_DEGREE = 5
# Displacement is taken for drift if its peak is this many times the peak about its trend. One
# that runs away needs little proof. One that returns to zero needs more, since a slow swing of
# the ground can fill a short record.
_RUNAWAY_RATIO = 1.5
_RETURNING_RATIO = 5.0
# A fault's permanent offset also passes that test, but it settles. Drift still travels this
# fraction of its peak in the last third of the record.
_STILL_TRAVELLING = 0.03
_VELOCITY_TOLERANCE = 0.1  # drift may change a peak velocity by this fraction
_STEADY = 0.9  # least strength of the weakest quarter of a steady signal, over the strongest
_FEWEST_SAMPLES = 16  # a trend fits anything shorter
_TREND_POINTS = 500  # enough to fit the trend


def _peak(series: np.ndarray) -> np.ndarray:
    return np.abs(series).max(axis=-1)


def _stride(rows: np.ndarray) -> int:
    return rows.shape[1] // _TREND_POINTS + 1


@functools.lru_cache(maxsize=_TREND_POINTS)
def _orthonormal_trends(n_points: int) -> np.ndarray:
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, n_points), _TREND_DEGREE)
    return np.linalg.qr(basis)[0]


def _about_sampled_trend(rows: np.ndarray) -> np.ndarray:
    """Return a lower bound of the peak about the trend: that at the points it is fitted to."""
    sampled = rows[:, :: _stride(rows)]
    basis = _orthonormal_trends(sampled.shape[1])
    return _peak(sampled - sampled @ basis @ basis.T)


def _trend(rows: np.ndarray, degree: int) -> np.ndarray:
    """Return the least-squares polynomial of each row."""
    basis = np.polynomial.legendre.legvander(np.linspace(-1, 1, rows.shape[1]), degree)
    stride = _stride(rows)
    weights = np.linalg.lstsq(basis[::stride], rows[:, ::stride].T)[0]
    return (basis @ weights).T


def _is_steady(rows: np.ndarray) -> np.ndarray:
    """Find signals such as a sine: exact inputs, which no instrument's baseline has touched."""
    strength = np.array([quarter.std(axis=1) for quarter in np.array_split(rows, 4, axis=1)])
    return strength.min(axis=0) >= _STEADY * strength.max(axis=0)


def drifts(acc: np.ndarray, dt: float) -> np.ndarray:
    """Return, for each series, whether its displacement is the drift of its baseline."""
    if acc.shape[-1] < _FEWEST_SAMPLES:
        return np.zeros(acc.shape[:-1], bool)
    rows = acc.reshape(-1, acc.shape[-1])
    disp = integrate(integrate(rows, dt), dt)
    peak = _peak(disp)
    final = np.abs(disp[:, -1])
    least_motion = (peak - final) / _RETURNING_RATIO + final / _RUNAWAY_RATIO
    if (_about_sampled_trend(disp) >= least_motion).all():  # quickly clears most sound records
        return np.zeros(acc.shape[:-1], bool)
    dominated = _peak(disp - _trend(disp, _TREND_DEGREE)) < least_motion
    last_third = _trend(disp[:, -(disp.shape[1] // 3) :], degree=2)
    travelling = np.ptp(last_third, axis=1) > _STILL_TRAVELLING * peak
    return (dominated & travelling & ~_is_steady(rows)).reshape(acc.shape[:-1])


def velocity_drifts(acc: np.ndarray, dt: float, drifting: np.ndarray) -> np.ndarray:
    """Return, for each series, whether it is `drifting` so much as to spoil its peak velocity."""
    if not drifting.any():
        return drifting
    vel = integrate(acc.reshape(-1, acc.shape[-1]), dt)
    true_peak = _peak(vel - _trend(vel, _TREND_DEGREE - 1))
    spoilt = np.abs(_peak(vel) - true_peak) > _VELOCITY_TOLERANCE * true_peak
    return drifting & spoilt.reshape(drifting.shape)
