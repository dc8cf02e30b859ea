"""Intensity measures. Series have time on the last axis, and each gives one value."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import one_of
from _fieldquake.names import checked_keywords
from _fieldquake.text import listing
from _fieldquake.warning import warn
from gansynth import arguments
from gansynth.errors import DriftWarning
from gansynth.records.drift import drifts, velocity_drifts
from gansynth.records.record import Record, integrate
from gansynth.records.units import G

if TYPE_CHECKING:
    import pandas as pd

_DRIFT_CHOICES = ("nan", "keep")
_D5_95 = (0.05, 0.95)


def _peak(series: np.ndarray) -> np.ndarray:
    return np.abs(series).max(axis=-1)


def _unless(drifting: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    return np.where(drifting, np.nan, peaks)[()]  # [()] keeps the peak of one series a scalar


def _warn_of_drift(subject: str, measure: str) -> None:
    warn(
        f"the baseline of {subject} drifts, so its {measure} is NaN; correct it with process",
        DriftWarning,
    )


def pga(acc: ArrayLike) -> np.ndarray:
    """Peak ground acceleration, ``max|acc|``.

    Returns
    -------
    ndarray, shape (...)
        In the units of `acc`.

    Examples
    --------
    >>> pga([[0.0, -2.0, 1.0], [0.5, 0.0, 0.0]])
    array([2. , 0.5])
    """
    return _peak(arguments.series(acc))


@checked_keywords
def pgv(acc: ArrayLike, dt: float, *, drift: str = "nan") -> np.ndarray:
    """Peak ground velocity, by the trapezoid rule from rest.

    Parameters
    ----------
    acc, dt, drift
        As in `pgd`. The result is NaN only where drift changes it by more than 10%.

    Returns
    -------
    ndarray, shape (...)
        In m/s for `acc` in m/s^2.
    """
    values = arguments.series(acc)
    dt = arguments.time_step(dt)
    peaks = _peak(integrate(values, dt))
    if one_of(drift, "drift", _DRIFT_CHOICES) == "keep":
        return peaks
    drifting = velocity_drifts(values, dt, drifts(values, dt))
    if drifting.any():
        _warn_of_drift("a series", "PGV")
    return _unless(drifting, peaks)


@checked_keywords
def pgd(acc: ArrayLike, dt: float, *, drift: str = "nan") -> np.ndarray:
    """Peak ground displacement, by the trapezoid rule from rest.

    Parameters
    ----------
    acc : array_like, shape (..., samples)
    dt : float
        Time step in seconds.
    drift : {"nan", "keep"}
        The least error in a raw record's baseline integrates to many times its true
        displacement. Such a series gives NaN and a `DriftWarning`, unless this is "keep".

    Returns
    -------
    ndarray, shape (...)
        In m for `acc` in m/s^2.
    """
    values = arguments.series(acc)
    dt = arguments.time_step(dt)
    peaks = _peak(integrate(integrate(values, dt), dt))
    if one_of(drift, "drift", _DRIFT_CHOICES) == "keep":
        return peaks
    drifting = drifts(values, dt)
    if drifting.any():
        _warn_of_drift("a series", "PGD")
    return _unless(drifting, peaks)


def arias_intensity(acc: ArrayLike, dt: float) -> np.ndarray:
    """Arias intensity, ``pi / (2 g) * integral(acc^2 dt)``.

    Returns
    -------
    ndarray, shape (...)
        In m/s for `acc` in m/s^2.

    References
    ----------
    Arias (1970). A measure of earthquake intensity. In Seismic Design for Nuclear Power Plants.
    """
    return np.pi / (2 * G) * np.trapezoid(arguments.series(acc) ** 2, dx=arguments.time_step(dt))


def husid_times(power: np.ndarray, dt: float, fractions: ArrayLike) -> np.ndarray:
    """Return the times at which the running integral of one series reaches these fractions."""
    energy = np.maximum.accumulate(integrate(power, dt))  # rounding must not make it fall
    if energy[-1] == 0:
        raise ValueError("a series of zeros has no duration")
    levels = np.asarray(fractions) * energy[-1]
    after = np.searchsorted(energy, np.maximum(levels, np.finfo(float).tiny))
    overshoot = (energy[after] - levels) / (energy[after] - energy[after - 1])
    return dt * (after - overshoot)


@checked_keywords
def significant_duration(
    acc: ArrayLike, dt: float, start: float = 0.05, end: float = 0.95
) -> np.ndarray:
    """The time in which the Arias intensity grows from the fraction `start` to `end` (D5-95).

    Returns
    -------
    ndarray, shape (...)
        In seconds.

    References
    ----------
    Trifunac and Brady (1975). A study on the duration of strong earthquake ground motion.
    Bulletin of the Seismological Society of America 65(3).

    Examples
    --------
    >>> print(significant_duration(np.ones(1001), dt=0.01).round(6))
    9.0
    """
    if not 0 <= start < end <= 1:
        raise ValueError(f"need fractions with 0 <= start < end <= 1, not {start} and {end}")
    power = arguments.series(acc) ** 2
    times = np.apply_along_axis(husid_times, -1, power, arguments.time_step(dt), [start, end])
    return times[..., 1] - times[..., 0]


def fourier_spectrum(acc: ArrayLike, dt: float) -> tuple[np.ndarray, np.ndarray]:
    """Fourier amplitudes, ``dt |DFT(acc)|``.

    Returns
    -------
    frequencies : ndarray
        In Hz.
    amplitudes : ndarray, shape (..., frequencies)
        In m/s for `acc` in m/s^2.
    """
    values = arguments.series(acc)
    dt = arguments.time_step(dt)
    return np.fft.rfftfreq(values.shape[-1], dt), np.abs(np.fft.rfft(values)) * dt


def component_measures(record: Record) -> dict[str, np.ndarray]:
    """Return each measure of `intensity_measures` for the rows of one record."""
    acc = record.acc
    dt = record.dt
    durations = [np.ptp(husid_times(row**2, dt, _D5_95)) if row.any() else np.nan for row in acc]
    vel = record.vel
    drifting = drifts(acc, dt)
    return {
        "pga_mps2": _peak(acc),
        "pgv_mps": _unless(velocity_drifts(acc, dt, drifting), _peak(vel)),
        "pgd_m": _unless(drifting, _peak(integrate(vel, dt))),
        "arias_mps": arias_intensity(acc, dt),
        "d5_95_s": np.array(durations),
    }


def intensity_measures(records: Record | Iterable[Record]) -> "pd.DataFrame":
    """Tabulate PGA, PGV, PGD, Arias intensity and D5-95 in SI units.

    Returns
    -------
    DataFrame
        One row for each component. Peaks that a drifting baseline spoils are NaN, and a
        `DriftWarning` names their records.
    """
    import pandas as pd

    rows = []
    drifting = []
    for record in [records] if isinstance(records, Record) else records:
        measures = component_measures(record)
        by_component = zip(record.components, *measures.values(), strict=True)
        rows += [(record.name, *row) for row in by_component]
        if np.isnan(measures["pgd_m"]).any() and record.name not in drifting:
            drifting.append(record.name)
    columns = ["record", "component", "pga_mps2", "pgv_mps", "pgd_m", "arias_mps", "d5_95_s"]
    if drifting:
        _warn_of_drift(listing(drifting), "PGD")
    return pd.DataFrame(rows, columns=columns)
