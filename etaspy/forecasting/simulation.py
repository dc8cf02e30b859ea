"""Synthetic catalogues of R's model, from given parameters."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, flag, one_of, whole
from _fieldquake.names import checked_keywords
from etaspy.arguments import MAX_EVENTS, Table, check_magnitudes, event_arrays, parameters, window
from etaspy.errors import RunawayError
from etaspy.magnitudes.gutenberg_richter import LARGEST_MAGNITUDE, TOLERANCE, GutenbergRichter
from etaspy.models.simulated_events import NO_PARENT, Events, join_events, take_events
from etaspy.models.temporal.intensity import log_daughters
from etaspy.models.temporal.process import Process
from etaspy.models.temporal.simulation import EventSimulator
from etaspy.models.temporal.simulation_kernels import (
    BACKGROUND,
    IMPOSED,
    OF_KNOWN_EVENT,
    Columns,
)
from etaspy.models.temporal.simulation_parents import KnownParents

_PARENT_COLUMNS = ["parent", "known_parent"]


@dataclass(frozen=True)
class KnownEvents:
    """The events of an argument ``Ht`` that can trigger, whatever the order of its rows."""

    ts: np.ndarray
    magnitudes: np.ndarray
    rows: np.ndarray

    @classmethod
    def read(cls, Ht: Table | None, M0: float, T2: float) -> "KnownEvents":
        """Sort the events from `M0` and up to `T2`."""
        ts, magnitudes = event_arrays(Ht, "Ht")
        check_magnitudes(magnitudes, M0, "Ht")
        rows = np.flatnonzero((ts <= T2) & (magnitudes >= M0 - TOLERANCE))
        rows = rows[np.lexsort((magnitudes[rows], ts[rows]))]
        return cls(ts[rows], magnitudes[rows], rows)

    def simulator(self, process: Process, T1: float, T2: float, max_events: int) -> EventSimulator:
        """Prepare the catalogues that follow from these events."""
        M0 = process.law.M0
        parents = KnownParents.plain(self.ts, self.magnitudes - M0, self.rows, T1)
        limit = whole(max_events, "max_events", most=MAX_EVENTS)
        return EventSimulator(process, parents, T1, T2, M0, limit)

    def imposed(self, chosen: np.ndarray) -> Events:
        """Return the `chosen` events with the columns of simulated ones."""
        none = np.full(len(self.ts), NO_PARENT, np.int32)
        columns = Columns(self.ts, self.magnitudes, np.full(len(none), IMPOSED), none, none)
        return take_events(columns._asdict(), np.flatnonzero(chosen))


def _by_generation(events: Events) -> list[pd.DataFrame]:
    """Split as R does: any imposed events, generations 0 and 1 together, then each later one."""
    table = pd.DataFrame(take_events(events, np.argsort(events["gen"], kind="stable")))
    generations = table["gen"].to_numpy()
    firsts = list(range(BACKGROUND + 1, int(generations.max(initial=0)) + 1))
    if IMPOSED in generations:
        firsts.insert(0, OF_KNOWN_EVENT)
    edges = [0, *np.searchsorted(generations, firsts), len(table)]
    return [table.iloc[start:end] for start, end in itertools.pairwise(edges)]


@checked_keywords
def generate_temporal_ETAS_synthetic(
    theta: Table,
    beta_p: float,
    M0: float,
    T1: float,
    T2: float,
    Ht: Table | None = None,
    format: str = "list",
    ncore: int | None = None,
    *,
    Mmax: float = LARGEST_MAGNITUDE,
    delta_m: float = 0,
    max_events: int = 5_000_000,
    parents: bool = False,
    seed: Seed = None,
) -> Any:
    """Simulate one catalogue between `T1` and `T2`.

    Parameters
    ----------
    theta : dict, Series or sequence
        mu, K, alpha, c and p.
    beta_p, M0, Mmax, delta_m : float
        The magnitude law of `sample_GR_magnitudes`.
    T1, T2 : float
    Ht : DataFrame, optional
        Known events, with ``ts`` and ``magnitudes``. Those before `T1` trigger; those in the
        window are also imposed on the catalogue. Those after `T2` or below `M0` play no part.
    format : {"list", "df"}
        A list of frames, as in R: the imposed events if there are any, then generations 0 and 1
        together, then each later one. Or one frame in order of time.
    ncore : int, optional
        Has no meaning here, nor any longer in R.
    max_events : int
        A catalogue that reaches this size raises `RunawayError`.
    parents : bool
        Add the columns ``parent`` and ``known_parent`` of `Forecast` to R's three. The frames of
        a list are then numbered on from one to the next.
    seed : int or Generator, optional

    Returns
    -------
    list of DataFrame, or DataFrame
        ``ts``, ``magnitudes`` and ``gen``: -1 for imposed events, 0 for direct daughters of `Ht`,
        1 for background events, 2 for daughters of 0 and 1, 3 for daughters of 2, and so on.

    Examples
    --------
    >>> theta = dict(mu=0.3, K=0.1, alpha=2, c=0.07, p=1.2)
    >>> shock = {"ts": [50], "magnitudes": [6]}
    >>> events = generate_temporal_ETAS_synthetic(theta, 2.3, 2.5, 0, 100, shock, "df", seed=1)
    >>> events.query("gen == -1").to_dict("records")
    [{'ts': 50.0, 'magnitudes': 6.0, 'gen': -1}]
    """
    one_of(format, "format", ("list", "df"))
    parents = flag(parents, "parents")
    T1, T2 = window(T1, T2)
    law = GutenbergRichter.checked(beta_p, M0, delta_m, Mmax)
    process = Process.plain(parameters(theta)[None], law)
    known = KnownEvents.read(Ht, law.M0, T2)
    simulator = known.simulator(process, T1, T2, max_events)
    events, _, cut = next(simulator.run(np.random.default_rng(seed)))
    if cut.any():
        raise RunawayError(
            f"the catalogue reached max_events = {simulator.max_events:,} at time "
            f"{events['ts'][-1]:g}. The branching ratio is {process.branching_ratio()[0]:.3g} "
            f"({process.branching_ratio(T2 - T1)[0]:.3g} within the window's length), and above "
            "1 sequences can grow without end; lower K, alpha or Mmax, or raise max_events"
        )
    if (known.ts >= T1).any():
        events = join_events([known.imposed(known.ts >= T1), events])
        events = take_events(events, np.argsort(events["ts"], kind="stable"))
    if format == "df":
        table = pd.DataFrame(events, copy=False)
        return table if parents else table.drop(columns=_PARENT_COLUMNS)
    parts = _by_generation(events)
    if parents:
        return parts
    return [part.drop(columns=_PARENT_COLUMNS).reset_index(drop=True) for part in parts]


def _daughter_times(
    parents: np.ndarray, c: float, p: float, T1: float, T2: float, rng: np.random.Generator
) -> np.ndarray:
    """Draw a time in the window for a daughter of each parent, by inverting Omori's integral."""
    start = np.maximum(parents, T1)
    age = c + start - parents
    share = rng.random(len(parents))
    full_growth = np.log1p((T2 - start) / age)
    if p == 1:
        growth = share * full_growth
    else:
        growth = np.log1p(share * np.expm1((1 - p) * full_growth)) / (1 - p)
    return start + age * np.expm1(growth)


@checked_keywords
def sample_temporal_ETAS_generation(
    theta: Table,
    beta_p: float,
    Ht: Table,
    M0: float,
    T1: float,
    T2: float,
    ncore: int | None = None,
    *,
    Mmax: float = LARGEST_MAGNITUDE,
    delta_m: float = 0,
    max_events: int = 5_000_000,
    seed: Seed = None,
) -> pd.DataFrame:
    """Simulate the direct daughters of the events `Ht` between `T1` and `T2`.

    The arguments are those of `generate_temporal_ETAS_synthetic`.

    Returns
    -------
    DataFrame
        ``ts`` and ``magnitudes``, in the order of the parents.
    """
    values = parameters(theta)
    T1, T2 = window(T1, T2)
    law = GutenbergRichter.checked(beta_p, M0, delta_m, Mmax)
    known = KnownEvents.read(Ht, law.M0, T2)
    expected = np.exp(log_daughters(values, known.ts, known.magnitudes - law.M0, T1, T2))
    if expected.sum() > whole(max_events, "max_events", most=MAX_EVENTS):
        raise RunawayError(
            f"{expected.sum():.3g} daughters are expected, over max_events = {max_events:,}; the "
            f"branching ratio is {Process.plain(values[None], law).branching_ratio()[0]:.3g}"
        )
    rng = np.random.default_rng(seed)
    *_, c, p = values
    times = _daughter_times(np.repeat(known.ts, rng.poisson(expected)), c, p, T1, T2, rng)
    return pd.DataFrame({"ts": times, "magnitudes": law.sample(len(times), rng)})
