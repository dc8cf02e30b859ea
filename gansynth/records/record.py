"""The accelerogram that everything else reads, makes or measures."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np

from _fieldquake.checks import number, one_of
from gansynth import arguments
from gansynth.records.directions import is_vertical
from gansynth.records.units import QUANTITIES

Meta = dict[str, Any]
"""What is known of a record, by name."""

_FADE_TANGENT = 20.0  # tan(omega dt / 2) reaches this 3% below the Nyquist frequency
_LARGEST_TERM = 2000  # of the ratio of steps, which bounds the length of the polyphase filter
_NEGLIGIBLE_SHIFT = 0.01  # time steps, at the end of a resampled record
_SPLINE_ORDER = 5  # within 0.2% up to half the Nyquist frequency


def integrate(values: np.ndarray, dt: float) -> np.ndarray:
    """Return the running trapezoidal integral along the last axis, starting from zero."""
    ends = np.add(values, values[..., :1], dtype=np.result_type(values, 0.5))
    ends *= 0.5
    integral = np.cumsum(values, axis=-1, dtype=ends.dtype)
    integral -= ends
    integral *= dt
    return integral


def differentiate(values: np.ndarray, dt: float) -> np.ndarray:
    """Undo `integrate` for one series; central differences would flatten its peaks.

    The trapezoid rule's inverse is ``2 i tan(omega dt / 2) / dt``. It is faded out just below
    the Nyquist frequency, where it would amplify the rounding of the file.
    """
    # Less its chord and mirrored, the series is periodic with no jump.
    chord = np.linspace(values[0], values[-1], values.size)
    periodic = np.concatenate([values - chord, (chord - values)[-2:0:-1]])
    tangent = np.tan(np.pi * np.fft.rfftfreq(periodic.size))
    fade = 1 / (1 + (tangent / _FADE_TANGENT) ** 4)
    slope = np.fft.irfft(np.fft.rfft(periodic) * 2j * tangent * fade)
    return (slope[: values.size] + chord[1] - chord[0]) / dt


def rotate(acc: np.ndarray, radians: np.ndarray | float) -> np.ndarray:
    """Turn the first two rows of ``acc[..., components, samples]`` from the first to the second."""
    cos = np.cos(radians)[..., None]
    sin = np.sin(radians)[..., None]
    turned = acc.copy()
    turned[..., 0, :] = cos * acc[..., 0, :] + sin * acc[..., 1, :]
    turned[..., 1, :] = cos * acc[..., 1, :] - sin * acc[..., 0, :]
    return turned


def _simple_fraction(ratio: float) -> Fraction:
    """Return a fraction near `ratio` whose smaller term is at most `_LARGEST_TERM`."""
    if ratio < 1:
        return 1 / _simple_fraction(1 / ratio)
    return Fraction(ratio).limit_denominator(max(1, int(_LARGEST_TERM / ratio)))


def resample(values: np.ndarray, dt: float, new_dt: float) -> np.ndarray:
    """Change the time step with a polyphase anti-aliasing filter.

    That filter needs a simple ratio of steps. Where the true ratio is not one, a spline then
    reads the result at the exact times.
    """
    n_samples = values.shape[-1] * dt / new_dt
    if not 2 <= n_samples <= arguments.MAX_SAMPLES:
        raise ValueError(
            f"a time step of {new_dt:g} s would give {n_samples:,.0f} samples; "
            f"a record holds 2 to {arguments.MAX_SAMPLES:,}"
        )
    ratio = _simple_fraction(dt / new_dt)
    if ratio != 1:
        from scipy.signal import resample_poly

        values = resample_poly(values, ratio.numerator, ratio.denominator, axis=-1)
    stretch = new_dt / dt * float(ratio)
    if abs(stretch - 1) * n_samples < _NEGLIGIBLE_SHIFT:
        return values
    from scipy.ndimage import map_coordinates

    positions = [np.arange(round(n_samples)) * stretch]
    return np.apply_along_axis(
        map_coordinates, -1, values, positions, order=_SPLINE_ORDER, mode="nearest"
    )


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """Ground acceleration at one station.

    Attributes
    ----------
    acc : ndarray, shape (components, samples)
        In m/s^2. Three rows are horizontal 1, horizontal 2 and vertical (up is positive).
    dt : float
        Time step in seconds.
    meta : dict
        What is known of ``name``, ``components``, ``event``, ``station``, ``magnitude``,
        ``distance`` (km), ``vs30`` (m/s) and ``mechanism``. Magnitude is moment magnitude and
        distance is to the rupture, unless ``magnitude_type`` or ``distance_type`` says otherwise.

    Examples
    --------
    >>> Record([0.0, 2.0, 2.0], dt=0.5).vel
    array([[0. , 0.5, 1.5]])
    """

    acc: np.ndarray
    dt: float
    meta: Meta = field(default_factory=dict)

    def __post_init__(self) -> None:
        shape = np.shape(self.acc)
        if len(shape) > 2 or (len(shape) == 2 and shape[0] > arguments.MAX_COMPONENTS):
            raise ValueError(
                f"acc must have shape (components, samples) with 1 to 3 components, not {shape}; "
                "transpose a table that has one column a component"
            )
        object.__setattr__(self, "acc", np.atleast_2d(arguments.series(self.acc)))
        object.__setattr__(self, "dt", arguments.time_step(self.dt))

    @property
    def time(self) -> np.ndarray:
        """Seconds since the first sample."""
        return np.arange(self.acc.shape[1]) * self.dt

    @property
    def vel(self) -> np.ndarray:
        """Velocity in m/s, by the trapezoid rule from rest."""
        return integrate(self.acc, self.dt)

    @property
    def disp(self) -> np.ndarray:
        """Displacement in m, by the trapezoid rule from rest."""
        return integrate(self.vel, self.dt)

    @property
    def name(self) -> str:
        """``meta["name"]``, or "record"."""
        return str(self.meta.get("name", "record"))

    @property
    def components(self) -> tuple[str, ...]:
        """A label for each row: the source's own, or else H1, H2 and V."""
        return tuple(self.meta.get("components", ("H1", "H2", "V")))[: len(self.acc)]

    @property
    def horizontals(self) -> np.ndarray:
        """The rows of `acc` that are horizontal: none, one or two."""
        return self.acc[: sum(not is_vertical(label) for label in self.components[:2])]

    @property
    def vertical(self) -> np.ndarray | None:
        """The vertical row of `acc`, if there is one."""
        return self.acc[-1] if len(self.acc) > len(self.horizontals) else None

    def series(self, quantity: str) -> np.ndarray:
        """Return the "acceleration", "velocity" or "displacement", shaped as `acc`.

        Returns
        -------
        ndarray, shape (components, samples)
            In m/s^2, m/s or m.
        """
        one_of(quantity, "quantity", QUANTITIES)
        if quantity == "acceleration":
            return self.acc
        return self.vel if quantity == "velocity" else self.disp

    def resampled(self, dt: float) -> "Record":
        """Return the record at another time step, filtered against aliasing.

        Returns
        -------
        Record
            A new one, with a copy of `meta`.
        """
        return Record(resample(self.acc, self.dt, arguments.time_step(dt)), dt, dict(self.meta))

    def scaled(self, factor: float) -> "Record":
        """Return the record times `factor`; ``meta["scale_factor"]`` keeps the product so far.

        Returns
        -------
        Record
            A new one.
        """
        meta = self.meta | {"scale_factor": float(self.meta.get("scale_factor", 1.0) * factor)}
        if "vertical_scale_factor" in meta:
            meta["vertical_scale_factor"] *= float(factor)
        return Record(self.acc * factor, self.dt, meta)

    def rotated(self, degrees: float) -> "Record":
        """Return the record with its horizontals turned by `degrees`, from the first to the second.

        They are then named H1 and H2. `rotate_to_fault` turns them to a strike.

        Returns
        -------
        Record
            A new one, with the same vertical.
        """
        if len(self.horizontals) < 2:
            raise ValueError(f"{self.name} needs two horizontals to be rotated")
        turn = number(degrees, "degrees")
        meta: Meta = self.meta | {"components": ("H1", "H2", *self.components[2:])}
        meta.pop("orientation", None)
        if "pulse_angle" in meta:
            meta["pulse_angle"] = (meta["pulse_angle"] - turn) % 180
        return Record(rotate(self.acc, np.radians(turn)), self.dt, meta)

    def __repr__(self) -> str:
        return (
            f"<Record {self.name!r}: {', '.join(self.components)}; {self.acc.shape[1]} samples "
            f"at {self.dt:g} s; peak {np.abs(self.acc).max():.3g} m/s^2>"
        )
