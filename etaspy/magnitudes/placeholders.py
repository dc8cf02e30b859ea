"""Numbers that agencies write in place of a magnitude that they did not determine."""

import numpy as np
from numpy.typing import ArrayLike

from _fieldquake.warning import warn
from etaspy.errors import DataWarning
from etaspy.magnitudes.gutenberg_richter import TOLERANCE

# The largest earthquake on record has magnitude 9.5, and laboratory events reach down to -8.
SMALLEST = -8.0
LARGEST = 10.0
_CODES = (9.9, 9.99, 9.999, 10.0)
# No magnitude scale reaches this, so a catalogue that does has a wrong column or unit.
_ABSURD = 12.0
# Real zeros are about as many as the magnitudes in each of the four bins of 0.1 beside them.
_BESIDE_ZERO = 0.25
_SPIKE_RATIO = 2


def is_code(magnitudes: np.ndarray) -> np.ndarray:
    """Flag values that no earthquake has, such as 9.9, 99 and -999."""
    flagged = (magnitudes < SMALLEST) | (magnitudes > LARGEST)
    huge = np.flatnonzero(magnitudes > min(_CODES) - TOLERANCE)
    flagged[huge] |= (np.abs(magnitudes[huge, None] - _CODES) < TOLERANCE).any(axis=1)
    return flagged


def is_undetermined_zero(magnitudes: np.ndarray) -> np.ndarray:
    """Flag magnitudes of exactly 0, if they form a spike that their neighbours do not share."""
    zero = magnitudes == 0
    beside = ~zero & (np.abs(magnitudes) < _BESIDE_ZERO)
    spike = zero.sum() > _SPIKE_RATIO * beside.sum() and not zero.all()
    return zero & spike


def magnitude_column(magnitudes: ArrayLike) -> np.ndarray:
    """Return the magnitudes of a column or a table, with NaN for those that are codes."""
    if "magnitudes" in getattr(magnitudes, "columns", ()):
        magnitudes = magnitudes["magnitudes"]  # type: ignore[call-overload, index]
    values = np.asarray(magnitudes, float)
    if values.ndim != 1:
        raise ValueError("magnitudes must be one column, or a table with a column 'magnitudes'")
    # The extremes clear most catalogues, in a tenth of the time that the flags take.
    if values.min(initial=0) >= SMALLEST and values.max(initial=0) < min(_CODES) - TOLERANCE:
        return values
    codes = is_code(values)
    absurd = values[codes][np.abs(values[codes]) > _ABSURD]
    if absurd.size:
        raise ValueError(f"{absurd[0]:g} is not a magnitude; is it a code for a missing value?")
    if codes.any():
        example = values[codes][0]
        warn(f"{codes.sum():,} magnitude(s) such as {example:g} count as missing", DataWarning)
        return np.where(codes, np.nan, values)
    return values


def check_enough(values: np.ndarray) -> None:
    """Refuse a column with too few known magnitudes to have a slope."""
    n_known = len(values) - np.count_nonzero(np.isnan(values))
    if n_known < 2:
        raise ValueError(f"at least 2 magnitudes are needed, and there are {n_known}")


def known_magnitudes(magnitudes: ArrayLike) -> np.ndarray:
    """Return the magnitudes of a column or a table, without the missing ones."""
    values = magnitude_column(magnitudes)
    check_enough(values)
    return values[~np.isnan(values)]
