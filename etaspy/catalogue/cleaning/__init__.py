"""The checks that every catalogue passes on its way to a fit.

Each defect is mended with a counted note, or refused with its rows named.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from _fieldquake.text import listing
from etaspy.arguments import Table, as_frame, event_arrays
from etaspy.catalogue.cleaning import duplicates, outliers, rounding
from etaspy.catalogue.projection import Pair
from etaspy.catalogue.regions import EARTH_RADIUS_KM
from etaspy.catalogue.study_region import Region
from etaspy.catalogue.times import SECONDS_PER_DAY
from etaspy.magnitudes.gutenberg_richter import TOLERANCE
from etaspy.magnitudes.placeholders import is_code, is_undetermined_zero

_EVENT_COLUMNS = ("ts", "magnitudes", "lon", "lat")
_ROWS_NAMED = 5
_KEPT = "they were kept, and may distort the fit"
# Below this share of the events, a defect does not move the parameters.
_HARMLESS_SHARE = 0.002
# Beyond this share of events tied on whole days, the first day of each sequence is unknown.
_MOST_TIED_ON_DAYS = 0.02
_DAYS_PER_YEAR = 365.25


@dataclass(frozen=True)
class CleanEvents:
    """The events that a fit may use, in order of time.

    Attributes
    ----------
    ts, magnitudes : ndarray
    rows : ndarray
        Each event's position in the caller's table.
    mc : ndarray or None
        Each event's completeness magnitude, NaN where it is blank, if the table has one.
    T1 : float
        The start of the window, which is later than the caller's if a stray date set that.
    left_out : dict
        Numbers of rows left out, by reason.
    notes : list of str
        A sentence on each defect, naming its rows.
    """

    ts: np.ndarray
    magnitudes: np.ndarray
    rows: np.ndarray
    mc: np.ndarray | None
    T1: float
    left_out: dict[str, int]
    notes: list[str]


@dataclass
class _Cleaning:
    """The events that remain, and the account of what was done to the others."""

    events: dict[str, np.ndarray]
    table: pd.DataFrame
    T1: float
    T2: float
    repair: bool
    region: Region | None
    left_out: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.events["row"])

    def column(self, name: str) -> np.ndarray:
        return self.events[name]

    def take(self, which: np.ndarray) -> None:
        self.events = {name: values[which] for name, values in self.events.items()}

    def name_rows(self, which: np.ndarray) -> str:
        """Name some of the remaining events by the labels of their rows in the caller's table."""
        rows = self.column("row")[which]
        # Labels that repeat, as after joining two tables, would not say which row is meant.
        labels = self.table.index[rows] if self.table.index.is_unique else rows
        noun = "row" if len(rows) == 1 else "rows"
        words = f"{noun} {listing(np.asarray(labels), _ROWS_NAMED)}"
        if "time" in self.table and isinstance(self.table["time"].iloc[rows[0]], pd.Timestamp):
            words += f", from {self.table['time'].iloc[rows[0]]:%Y-%m-%d %H:%M:%S}"
        return words

    def drop(self, which: np.ndarray, reason: str) -> None:
        if which.any():
            self.left_out[reason] = self.left_out.get(reason, 0) + int(which.sum())
            self.take(~which)

    def drop_defect(self, which: np.ndarray, reason: str, finding: str) -> None:
        """Leave out the flagged events with a note, or only note them if nothing may change."""
        if not which.any():
            return
        note = f"{which.sum():,} event(s) {finding} ({self.name_rows(which)})"
        if self.repair:
            self.notes.append(f"{note}, and were left out; clean=False keeps them")
            self.drop(which, reason)
        else:
            self.notes.append(f"{note}; {_KEPT}")

    def refuse(self, finding: str, remedy: str) -> None:
        """Raise an error for a defect that cannot be mended, or note it if nothing may change."""
        if self.repair:
            raise ValueError(f"{finding}; {remedy}, or pass clean=False to fit them as they are")
        self.notes.append(f"{finding}; {_KEPT}")

    def is_distant(self, which: np.ndarray) -> bool:
        """Whether these events lie so far from the region that it has none of their aftershocks."""
        if self.region is None:
            return False
        rows = self.table.iloc[self.column("row")[which]]
        x, y = self.region.to_km(*self.region.coordinates(rows, "total_data"))
        return not self.region.within_zones(x, y, self.column("magnitudes")[which]).any()

    def close_pairs(self, tick: float) -> duplicates.Pairs:
        ts, magnitudes, lon, lat = (self.column(name) for name in _EVENT_COLUMNS)
        return duplicates.close_pairs(ts, magnitudes, lon, lat, tick)


def _drop_placeholders(cleaning: _Cleaning) -> None:
    ts = cleaning.column("ts")
    magnitudes = cleaning.column("magnitudes")
    placeholder = is_code(magnitudes)
    if placeholder.all():
        raise ValueError(f"total_data has no real magnitude, only values such as {magnitudes[0]:g}")
    zeros = is_undetermined_zero(magnitudes)
    if zeros.sum() >= rounding.FEWEST_TIMES:
        placeholder |= zeros
    others = ~placeholder
    barren = np.zeros(len(ts), bool)
    if others.any():
        barren[others] = outliers.barren_giants(ts[others], magnitudes[others], cleaning.T2)
    n_days = len(np.unique(ts[barren].round()))  # a mainshock listed twice is still one
    if n_days > 1:
        placeholder |= barren
    elif n_days == 1 and not cleaning.is_distant(barren):
        # A deep earthquake may have no aftershocks, and must not be lost.
        cleaning.notes.append(
            f"the M{magnitudes[barren][0]:g} ({cleaning.name_rows(barren)}) is far above all other "
            "events, yet no aftershocks follow it; it was kept and governs the forecast, so remove "
            "it if its magnitude is a misprint or a placeholder"
        )
    if placeholder.any():
        finding = f"have a placeholder for a magnitude, such as {magnitudes[placeholder][0]:g}"
        cleaning.drop_defect(placeholder, "with a placeholder magnitude", finding)


def _check_whole_days(cleaning: _Cleaning, tick: int) -> None:
    ts = cleaning.column("ts")
    on_days = rounding.on_ticks(ts, SECONDS_PER_DAY)
    undated = on_days & rounding.tied(ts)
    if undated.sum() >= max(rounding.FEWEST_TIMES, _MOST_TIED_ON_DAYS * len(ts)):
        cleaning.refuse(
            f"{on_days.sum():,} of {len(ts):,} times are rounded to whole days, and "
            f"{undated.sum():,} events share theirs ({cleaning.name_rows(undated)}), so nothing "
            "says which came first or how fast aftershocks decay",
            "give the times of day",
        )
    elif tick == SECONDS_PER_DAY:
        cleaning.notes.append(
            f"the {len(ts):,} times are rounded to whole days, so they say nothing about the first "
            "hours after an event"
        )


def _note_likely_duplicates(cleaning: _Cleaning, pairs: duplicates.Pairs, tick: int) -> None:
    likely = duplicates.second_listings(pairs, tick, duplicates.LIKELY)
    if len(likely) >= _HARMLESS_SHARE * len(cleaning):
        cleaning.notes.append(
            f"{len(likely):,} event(s) may be duplicates, as each comes seconds after a like one "
            f"({cleaning.name_rows(likely)}); they are too few to be sure, and were kept"
        )


def _drop_duplicates(cleaning: _Cleaning, tick: int) -> None:
    pairs = cleaning.close_pairs(tick)
    n = len(cleaning)
    repeats = np.zeros(n, bool)
    listed_again = duplicates.second_listings(pairs, tick, duplicates.SURE)
    if len(listed_again) >= _HARMLESS_SHARE * n:
        repeats[listed_again] = True
    # Under a coarse clock, only a place can show that two equal rows are one event.
    if tick <= 1 or not np.isnan(cleaning.column("lon")).any():
        identical = pairs.within(0, 0, 0) & (pairs.seconds == 0)
        repeats[pairs.later[identical]] = True

    if not repeats.any():
        _note_likely_duplicates(cleaning, pairs, tick)
    suspect = duplicates.suspect_doublets(pairs, cleaning.column("magnitudes"))
    suspect &= ~repeats[pairs.earlier] & ~repeats[pairs.later]
    if suspect.any():
        both = np.union1d(pairs.earlier[suspect], pairs.later[suspect])
        cleaning.notes.append(
            f"{len(both):,} of the largest events are alike and within seconds of each other "
            f"({cleaning.name_rows(both)}); they were kept as a doublet, so remove one if they are "
            "duplicates"
        )
    cleaning.drop_defect(repeats, "duplicates", "are duplicates or near-duplicates of another")


def _spread_rounded_times(cleaning: _Cleaning, tick: int) -> None:
    ts = cleaning.column("ts")
    tied = rounding.tied(ts)
    if not 1 < tick < SECONDS_PER_DAY or tied.mean() <= _HARMLESS_SHARE:
        return
    note = (
        f"times are rounded to {rounding.TICKS[tick]}, and {tied.sum():,} events share theirs "
        f"({cleaning.name_rows(tied)})"
    )
    if not cleaning.repair:
        cleaning.notes.append(f"{note}; {_KEPT}")
        return
    cleaning.notes.append(f"{note}; they were spread over that step, the largest first")
    largest_first = np.lexsort((-cleaning.column("magnitudes"), ts))
    spread = rounding.spread_ties(ts, tick, cleaning.T2)
    cleaning.take(largest_first)
    cleaning.events["ts"] = spread


def _drop_early_strays(cleaning: _Cleaning) -> None:
    ts = cleaning.column("ts")
    n_strays = outliers.leading_strays(ts)
    if not n_strays:
        return
    first_sound = ts[n_strays]
    # As history, strays do no harm. The harm is a window that takes their silence for quiet.
    if first_sound - cleaning.T1 < _DAYS_PER_YEAR:
        return
    years = (first_sound - ts[n_strays - 1]) / _DAYS_PER_YEAR
    strays = np.arange(len(ts)) < n_strays
    finding = f"have a stray date, {years:.0f} year(s) before all the others"
    cleaning.drop_defect(strays, "with a stray date", finding)
    if cleaning.repair:
        cleaning.T1 = float(first_sound)
        cleaning.notes[-1] += f". The window now starts at the next event, on day {first_sound:g}"


def _check_late_strays(cleaning: _Cleaning) -> None:
    """A late stray cannot be dropped, since the forecast would start at another time."""
    ts = cleaning.column("ts")
    n_strays = outliers.leading_strays(-ts[::-1])
    if not n_strays:
        return
    n_sound = len(ts) - n_strays
    years = (ts[n_sound] - ts[n_sound - 1]) / _DAYS_PER_YEAR
    finding = (
        f"{n_strays:,} event(s) have a stray date, {years:.0f} year(s) after all the others "
        f"({cleaning.name_rows(np.arange(n_sound, len(ts)))})"
    )
    if outliers.is_steady(ts[:n_sound]):
        cleaning.refuse(finding, "mend the dates, or end the window before them")
    else:  # a new mainshock in a quiet region looks the same
        cleaning.notes.append(f"{finding}, unless the region was quiet so long; they were kept")


def _optional_column(table: pd.DataFrame, name: str) -> np.ndarray:
    if name not in table:
        return np.full(len(table), np.nan)
    try:
        return pd.to_numeric(table[name]).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"total_data[{name!r}] must hold numbers: {error}") from None


def _degrees(table: pd.DataFrame, region: Region | None) -> Pair:
    """Return longitudes and latitudes. Places in km are put as far apart about the equator.

    Only a region in km gives the columns x and y a unit, so without one they are not read.
    """
    if region is None or region.geographic:
        return _optional_column(table, "lon"), _optional_column(table, "lat")
    middle = region.outline.centroid
    east = _optional_column(table, "x") - middle.x
    north = _optional_column(table, "y") - middle.y
    return np.degrees(east / EARTH_RADIUS_KM), np.degrees(north / EARTH_RADIUS_KM)


def clean_events(
    total_data: Table,
    M0: float,
    T1: float,
    T2: float,
    repair: bool = True,
    region: Region | None = None,
    find_defects: bool = True,
) -> CleanEvents:
    """Sort the events from `M0` and up to `T2`, and deal with the defects of real catalogues.

    Parameters
    ----------
    total_data : DataFrame, dict or array
        ``ts`` in days and ``magnitudes``; also places and ``mc`` if it has them.
    M0, T1, T2 : float
    repair : bool
        If False, defects are only noted.
    region : Region, optional
        That of a space-time fit.
    find_defects : bool
        If False, the events are only selected and sorted, for a caller that shows no notes.

    Returns
    -------
    CleanEvents
        The caller passes its ``notes`` on to the user.

    Raises
    ------
    ValueError
        For times rounded to days, and for a stray date long after steady activity.
    """
    table = as_frame(total_data, ("ts", "magnitudes"), "total_data")
    ts, magnitudes = event_arrays(table, "total_data")
    columns = {"ts": ts, "magnitudes": magnitudes, "row": np.arange(len(ts))}
    columns["lon"], columns["lat"] = _degrees(table, region)
    columns["mc"] = _optional_column(table, "mc")
    own = {name: values.copy() for name, values in columns.items()}  # not views of the table
    cleaning = _Cleaning(own, table, T1, T2, repair, region)
    cleaning.drop(cleaning.column("ts") > T2, "after T2")
    cleaning.drop(cleaning.column("magnitudes") < M0 - TOLERANCE, "below M0")
    if (np.diff(cleaning.column("ts")) <= 0).any():
        order = np.lexsort([cleaning.column(name) for name in reversed(_EVENT_COLUMNS)])
        cleaning.take(order)

    if find_defects and len(cleaning):
        _drop_placeholders(cleaning)
        tick = rounding.clock_tick(cleaning.column("ts"))
        _check_whole_days(cleaning, tick)
        _drop_duplicates(cleaning, tick)
        _spread_rounded_times(cleaning, tick)
        _drop_early_strays(cleaning)
        _check_late_strays(cleaning)

    ts, magnitudes, rows, mc = (cleaning.column(name) for name in ("ts", "magnitudes", "row", "mc"))
    known_mc = None if np.isnan(mc).all() else mc
    return CleanEvents(
        ts, magnitudes, rows, known_mc, cleaning.T1, cleaning.left_out, cleaning.notes
    )
