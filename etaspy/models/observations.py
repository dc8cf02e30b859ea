"""The events that a model is fitted to, checked and sorted once."""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from _fieldquake.checks import number, one_of
from _fieldquake.warning import warn
from etaspy.arguments import EVENT_COLUMNS, Table, as_frame, check_magnitudes, event_arrays
from etaspy.catalogue.cleaning import clean_events
from etaspy.catalogue.study_region import Region
from etaspy.catalogue.times import timestamp
from etaspy.errors import DataWarning, IncompletenessWarning
from etaspy.magnitudes.completeness import (
    COMPLETE,
    CONTINUOUS_STEP,
    Completeness,
    Helmstetter,
    Steps,
    event_steps,
    find_gap,
    function_steps,
    helmstetter_steps,
    table_steps,
)
from etaspy.magnitudes.gutenberg_richter import (
    LARGEST_MAGNITUDE,
    TOLERANCE,
    GutenbergRichter,
    beta_from_excess,
    rounding_step,
)
from etaspy.magnitudes.threshold import Shortfall, complete_since, complete_threshold
from etaspy.models.places import Places

_SECONDS_PER_DAY = 86_400
# Small events show where the faults are, so a space-time fit keeps its M0 while the catalogue
# lists this share of the events from there. Half a unit below completeness, it lists fewer.
_LEAST_LISTED = 0.6


@dataclass(frozen=True)
class Observations:
    """Events up to `T2` in order of time. Those up to `T1` trigger but are not scored.

    Attributes
    ----------
    rows : ndarray
        Each event's position in the caller's table.
    law : GutenbergRichter
        M0, the rounding step, and beta as estimated from the scored events.
    steps : Steps
        The magnitude below which events were left out; `form` is its formula, if it has one.
    left_out : dict
        Numbers of rows left out, by reason.
    origin : str or None
        The date of time 0.
    requested_M0 : float
        The M0 that was asked for, which is below ``law.M0`` if that had to be raised.
    notes : tuple of str
        What was wrong with the catalogue, and what was done about it.
    provenance : dict
        Where the events come from, such as their ``file`` and ``region``.
    places : Places or None
        The epicentres, for a space-time model. Events outside its region are not scored.
    shortfall : Shortfall or None
        The lack of events just above M0, if that was kept although it is below completeness.
    """

    ts: np.ndarray
    magnitudes: np.ndarray
    rows: np.ndarray
    T1: float
    T2: float
    law: GutenbergRichter
    steps: Steps
    form: Helmstetter | None
    left_out: dict[str, int]
    origin: str | None
    requested_M0: float
    notes: tuple[str, ...] = ()
    provenance: dict[str, str] = field(default_factory=dict)
    places: Places | None = None
    shortfall: Shortfall | None = None

    @property
    def inside(self) -> np.ndarray:
        return np.ones(len(self.ts), bool) if self.places is None else self.places.inside

    @property
    def scored(self) -> np.ndarray:
        return (self.ts > self.T1) & self.inside

    @property
    def n_scored(self) -> int:
        return int(self.scored.sum())

    def frame(self) -> pd.DataFrame:
        """Return the events, indexed by their position in the caller's table."""
        columns = {"ts": self.ts, "magnitudes": self.magnitudes}
        if self.places is not None:
            columns |= self.places.columns()
        return pd.DataFrame(columns, index=self.rows)

    def take(self, kept: np.ndarray) -> "Observations":
        """Return the `kept` events."""
        return replace(
            self,
            ts=self.ts[kept],
            magnitudes=self.magnitudes[kept],
            rows=self.rows[kept],
            places=self.places and self.places.take(kept),
        )

    def nearby(self) -> "Observations":
        """Return the events without those too far from the region to hide or dominate its own."""
        return self if self.places is None else self.take(self.places.nearby(self.magnitudes))

    def when(self, t: float) -> str:
        """Word a time as a date, if the origin is known."""
        if self.origin is None:
            return f"day {t:.6g}"
        moment = np.datetime64(self.origin.removesuffix("+00:00"), "us")
        moment += np.timedelta64(round(t * _SECONDS_PER_DAY), "s")
        return f"{np.datetime_as_string(moment, 's').replace('T', ' ')} UTC"

    def threshold_note(self) -> str | None:
        """Say that M0 is below completeness, if it is, and what was done about it."""
        if self.shortfall:
            return (
                f"the catalogue lacks some of its events below {self.shortfall.mc:g}. The rates "
                "and places of the others are fitted, b comes from the larger events, and "
                "forecasts lack the small ones too; completeness=None takes it as complete"
            )
        if self.requested_M0 == self.law.M0:
            return None
        return (
            f"M0 was raised from {self.requested_M0:g} to {self.law.M0:g}, as the catalogue lacks "
            "many of its smaller events. mu and K refer to the new M0, and forecasts below it "
            "follow Gutenberg and Richter's law; completeness=None keeps M0"
        )

    def warn_of_losses(self) -> None:
        """Warn of every change that was made to the caller's events."""
        for note in self.notes:
            warn(note, DataWarning)
        if raised := self.threshold_note():
            warn(raised, IncompletenessWarning)
        if self.left_out:
            reasons = ", ".join(f"{n:,} {reason}" for reason, n in self.left_out.items())
            warn(f"events left out of the fit: {reasons}", DataWarning)

    def warn_of_gap(self) -> None:
        """Warn if small events are missing after large ones, for a fit that ignores that."""
        near = self.nearby()
        if gap := find_gap(near.ts, near.magnitudes, self.law.M0, self.T1):
            warn(
                f"small events seem to be missing after large ones: {gap}. This biases c, p and "
                "alpha; fit with completeness='auto', or raise M0",
                IncompletenessWarning,
            )


def is_auto(completeness: Completeness) -> bool:
    """Return whether the argument asks for the automatic treatment."""
    return isinstance(completeness, str) and completeness.lower() == "auto"


def _origin(frame: pd.DataFrame, given: object) -> str | None:
    """Return the date of time 0. pandas can lose ``attrs``, but dates beside days still tell it."""
    if given is not None:
        return timestamp(given, "origin").isoformat()
    if "time" not in frame or frame["time"].dtype.kind != "M" or frame["time"].isna().all():
        return frame.attrs.get("origin")
    dated = frame[frame["time"].notna()]
    nearest = dated.iloc[int(np.argmin(np.abs(dated["ts"].to_numpy(float))))]
    zero = timestamp(nearest["time"], "time") - pd.Timedelta(days=float(nearest["ts"]))
    return zero.round("ms").isoformat()


def _keep(data: Observations, kept: np.ndarray, reason: str) -> Observations:
    """Return the `kept` events, and count the others under `reason`."""
    if kept.all():
        return data
    return replace(data.take(kept), left_out=data.left_out | {reason: int((~kept).sum())})


def _after_sparse_years(data: Observations, tested: np.ndarray) -> Observations:
    """Start the window after any early years that lack small events."""
    ts = data.ts[tested]
    T1 = complete_since(ts, data.magnitudes[tested], data.T1, data.T2, data.law.delta_m)
    if T1 == data.T1:
        return data
    note = (
        f"the catalogue lacks small events until {data.when(T1)}, so the fit starts then, and the "
        f"{np.sum(data.scored & (data.ts <= T1)):,} events before only trigger; completeness=None "
        "keeps the window"
    )
    return replace(data, T1=T1, notes=(*data.notes, note))


def _where_complete(data: Observations, mc: np.ndarray | None) -> Observations:
    """Raise T1 and M0 if they are refuted by the events whose own `mc` does not exceed M0."""
    tested = data.inside.copy()
    if mc is not None:
        tested &= ~(mc[data.rows] > data.law.lowest + TOLERANCE)
    later = _after_sparse_years(data, tested)
    if later.T1 > data.T1:
        tested &= later.scored
    data = later
    M0 = complete_threshold(data.ts[tested], data.magnitudes[tested], data.law.M0, data.law.delta_m)
    if data.places is not None and M0 > data.law.M0:
        magnitudes = data.magnitudes[tested]
        shortfall = Shortfall.of(data.ts[tested], magnitudes, M0, data.law.delta_m)
        excess = magnitudes[magnitudes >= M0 - TOLERANCE] - M0
        beta = beta_from_excess(excess, data.law.delta_m) if excess.size else math.inf
        if shortfall.share_above and shortfall.listed(beta, data.law.lowest) >= _LEAST_LISTED:
            return replace(data, shortfall=shortfall)
    raised = replace(data, law=replace(data.law, M0=M0))
    return _keep(raised, data.magnitudes >= M0 - TOLERANCE, "below the raised M0")


def _each_events_mc(completeness: Completeness, frame: pd.DataFrame) -> np.ndarray | None:
    """Return a completeness for each row of `frame`, if the argument gives or names one."""
    if is_auto(completeness):
        values = frame.get("mc")
    elif isinstance(completeness, str):
        if completeness.lower() == "helmstetter":
            return None
        values = frame[one_of(completeness, "completeness", ["auto", "helmstetter", *frame])]
    elif isinstance(completeness, pd.Series) and "mc" not in completeness.index:
        values = completeness
    elif isinstance(completeness, list | tuple | np.ndarray) and np.ndim(completeness) == 1:
        values = pd.Series(completeness)
    else:
        return None
    if values is None:
        return None
    if len(values) != len(frame):
        raise ValueError(f"completeness has {len(values):,} values for {len(frame):,} events")
    try:
        return values.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"each event's completeness must be a magnitude: {error}") from None


def _threshold(
    data: Observations, completeness: Completeness, mc: np.ndarray | None, cut_gaps: bool
) -> tuple[Steps, Helmstetter | None]:
    """Return the threshold that the argument means, and its formula if it has one."""
    lowest = data.law.lowest
    step = data.law.delta_m or CONTINUOUS_STEP
    steps = COMPLETE if mc is None else event_steps(data.ts, mc[data.rows], lowest, step)
    if is_auto(completeness):
        completeness = Helmstetter() if cut_gaps else None
    elif mc is not None:
        completeness = None
    elif isinstance(completeness, str):
        completeness = Helmstetter()

    if completeness is None:
        return steps, None
    if isinstance(completeness, Helmstetter):
        near = data.nearby()
        gaps = helmstetter_steps(completeness, near.ts, near.magnitudes, lowest, step)
        return gaps.highest_with(steps), completeness if mc is None else None
    if isinstance(completeness, Steps):
        return completeness, None
    if callable(completeness):
        window = (data.T1, data.T2)
        return function_steps(completeness, data.ts, data.magnitudes, lowest, step, window), None
    return table_steps(completeness, lowest, data.law.delta_m), None


def _with_slope(data: Observations, beta_p: float | None) -> Observations:
    if beta_p is None:
        excess = (data.magnitudes - data.law.lowest - data.steps(data.ts))[data.scored]
        beta_p = beta_from_excess(excess, data.law.delta_m) if excess.size else math.log(10)
    return replace(data, law=replace(data.law, beta=number(beta_p, "beta_p", above=0)))


def _refuse_empty(frame: pd.DataFrame, M0: float, place: str) -> None:
    ts, magnitudes = event_arrays(frame, "total_data")
    found = "is empty"
    if len(ts):
        found = f"has times {ts.min():g} to {ts.max():g}, magnitudes up to {magnitudes.max():g}"
    raise ValueError(
        f"the window is empty: no event of magnitude {M0:g} or more lies {place}; "
        f"total_data {found}"
    )


def observe(
    total_data: Table,
    M0: float,
    T1: float,
    T2: float,
    completeness: Completeness = None,
    delta_m: float | None = None,
    beta_p: float | None = None,
    *,
    clean: bool = False,
    find_defects: bool = True,
    origin: object = None,
    generic: bool = False,
    raise_M0: bool = True,
    region: Region | None = None,
) -> Observations:
    """Check, sort and select the rows of `total_data`.

    The arguments are those of `Temporal_ETAS`. The `generic` model needs no scored event, and
    under ``"auto"`` it keeps the events in the gaps after large ones, which it models itself.
    With a `region` the events keep their places. `find_defects` is that of `clean_events`.
    """
    M0 = number(M0, "M0")
    T1 = number(T1, "T1")
    T2 = number(T2, "T2")
    if T2 < T1 or (T2 == T1 and not generic):
        raise ValueError(f"T2 ({T2:g}) must be later than T1 ({T1:g})")
    frame = as_frame(total_data, EVENT_COLUMNS, "total_data")
    events = clean_events(frame, M0, T1, T2, clean, region, find_defects)
    check_magnitudes(events.magnitudes, M0, "total_data")
    delta_m = rounding_step(delta_m, events.magnitudes)
    data = Observations(
        ts=events.ts,
        magnitudes=events.magnitudes,
        rows=events.rows,
        T1=events.T1,
        T2=T2,
        law=GutenbergRichter(1.0, M0, delta_m, max(LARGEST_MAGNITUDE, M0 + 1)),
        steps=COMPLETE,
        form=None,
        left_out=events.left_out,
        origin=_origin(frame, origin),
        requested_M0=M0,
        notes=tuple(events.notes),
        provenance=dict(frame.attrs.get("provenance", {})),
    )
    if region is not None and len(data.ts):
        data = replace(data, places=Places.of(frame.iloc[data.rows], data.magnitudes, region))
    mc = _each_events_mc(completeness, frame)
    if raise_M0 and is_auto(completeness):
        data = _where_complete(data, mc)

    steps, form = _threshold(data, completeness, mc, cut_gaps=not generic)
    level = steps(data.ts)
    seen = (level == 0) | (data.magnitudes >= data.law.lowest + level - TOLERANCE)
    data = _keep(replace(data, steps=steps, form=form), seen, "below the completeness")
    where = "" if region is None else "in the region "
    if generic and not data.inside.any():
        _refuse_empty(frame, M0, f"{where}at or before T2 = {T2:g}")
    if not generic and not data.n_scored:
        _refuse_empty(frame, M0, f"{where}after T1 = {T1:g} and up to T2 = {T2:g}")
    return _with_slope(data, beta_p)
