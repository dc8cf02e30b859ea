"""Estimating the b-value of a catalogue."""

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.checks import number, numbers, one_of
from _fieldquake.names import checked_keywords
from etaspy.magnitudes.gutenberg_richter import TOLERANCE, rounding_step
from etaspy.magnitudes.mc import estimate_mc
from etaspy.magnitudes.placeholders import check_enough, magnitude_column
from etaspy.magnitudes.slope import BValue, excess_over, fit_slope

# An event only slightly larger than the one before may still be missed.
_SMALLEST_DIFFERENCE = 0.2


def _time_order(table: ArrayLike, n: int) -> np.ndarray:
    """Return the order of a table's rows in time. A bare column is taken to be in order."""
    for name in ("ts", "time"):
        if name in getattr(table, "columns", ()):
            return np.argsort(np.asarray(table[name]), kind="stable")  # type: ignore[call-overload, index]
    return np.arange(n)


def _thresholds(mc: ArrayLike, n: int) -> np.ndarray:
    thresholds = numbers(mc, "mc")
    if len(thresholds) not in (1, n):
        raise ValueError(f"mc must be one number, or one for each of the {n:,} magnitudes")
    return thresholds


@checked_keywords
def estimate_b_value(
    magnitudes: ArrayLike,
    mc: ArrayLike | None = None,
    delta_m: float | None = None,
    *,
    method: str = "classic",
    dmc: float | None = None,
) -> BValue:
    """Maximum-likelihood b-value of the magnitudes at or above `mc`.

    With d the mean of ``m - mc``, beta is ``1 / d`` for continuous magnitudes and
    ``log(1 + delta_m / d) / delta_m`` for rounded ones. b-positive applies the same formula to
    the differences ``m[i] - m[i - 1]`` that reach `dmc`. A network that saw one event would also
    see a larger one just after it, so events missed after a mainshock hardly bias b-positive.

    Parameters
    ----------
    magnitudes : array_like or DataFrame
        Missing values are passed over. For b-positive a column must be in order of time; a table
        is put in order by its ``ts`` or ``time``.
    mc : float or array_like, optional
        One completeness magnitude, or one for each event. By default `estimate_mc`, by maximum
        curvature for b-positive.
    delta_m : float, optional
        The rounding step, 0 for none. By default it is read from the magnitudes.
    method : {"classic", "positive"}
    dmc : float, optional
        The smallest difference that b-positive uses, by default 0.2.

    Returns
    -------
    BValue
        ``b``, its standard error ``std``, ``beta`` and what was used.

    References
    ----------
    Aki (1965), Bull. Earthq. Res. Inst. 43, 237-239, for continuous magnitudes.
    Tinti and Mulargia (1987), Bull. Seismol. Soc. Am. 77, 2125-2134, for rounded ones.
    Shi and Bolt (1982), Bull. Seismol. Soc. Am. 72, 1677-1687, for the standard error.
    van der Elst (2021), J. Geophys. Res. Solid Earth 126, e2020JB021027, for b-positive.

    Examples
    --------
    >>> from etaspy import sample_GR_magnitudes
    >>> rounded = sample_GR_magnitudes(100_000, 2.3, 2.0, seed=1).round(1)
    >>> print(f"{estimate_b_value(rounded, mc=2.5).beta:.1f}")
    2.3
    >>> print(f"{estimate_b_value(rounded, method='positive').beta:.1f}")
    2.3
    """
    positive = one_of(method, "method", ("classic", "positive")) == "positive"
    if dmc is not None and not positive:
        raise ValueError("dmc is for method='positive'")
    values = magnitude_column(magnitudes)
    check_enough(values)
    if mc is None:
        mc = estimate_mc(values, "maxc" if positive else "stability", delta_m)
    thresholds = _thresholds(mc, len(values))
    lowest = float(thresholds.min())
    least = thresholds - TOLERANCE
    delta_m = rounding_step(delta_m, values[values >= least] if delta_m is None else values)
    if not positive:
        return fit_slope(excess_over(values, thresholds, delta_m), lowest, delta_m)

    dmc = _SMALLEST_DIFFERENCE if dmc is None else number(dmc, "dmc", least=0)
    order = _time_order(magnitudes, len(values))
    order = order[(values >= least)[order]]
    earlier = values[order[:-1]]
    later = values[order[1:]]
    # Where the completeness has risen between two events, it is the higher of the two bounds.
    later_mc = np.broadcast_to(thresholds, values.shape)[order[1:]]
    smallest_difference = np.maximum(dmc, later_mc - earlier)
    excess = excess_over(later - earlier, smallest_difference, delta_m)
    if len(excess) < 2:
        raise ValueError(f"b-positive needs 2 events that exceed the one before by dmc = {dmc:g}")
    return fit_slope(excess, lowest, delta_m)
