"""The compiled loops of simulation.

Events are generated in order of time: each parent holds the time of its next daughter in a
heap. A catalogue that is cut at the limit is therefore exact up to its last event.

An entry of the heap is ``(time, age, strength, parent)``: the daughter's time, c plus the
parent's age then, that times the parent's rate then, and the parent. That is the row of a
simulated event, or ``-1 - b`` for band b of the known events.
"""

import math
from typing import NamedTuple

import numpy as np

from _fieldquake.kernel import kernel
from etaspy.models.simulated_events import NO_PARENT

# R's codes of the generations.
IMPOSED = -1
OF_KNOWN_EVENT = 0
BACKGROUND = 1

ENTRY_SIZE = 4
_Entry = tuple[float, float, float, float]

# A call that is not inlined counts references to its arrays, a quarter of the whole time.
# Only kernels may call a step: its entry points from Python and C would lengthen compilation.
_step = kernel(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Magnitudes(NamedTuple):
    """A `GutenbergRichter` law without its slope, and how magnitude sets productivity.

    Events below `fertile` have no daughters. From `large` on, the log of the productivity has
    the standard deviation `scatter`.
    """

    M0: float
    lowest: float
    width: float
    delta_m: float
    corner: float
    fertile: float
    large: float
    scatter: float


class Bands(NamedTuple):
    """Known events in bands of about one age, each cut into cells of one kind of event.

    A band acts as one parent at its `latest` time, with every member as productive as its kind
    allows, and its daughters are thinned to the true rate.

    Attributes
    ----------
    latest, first_cell : ndarray
        By band. `first_cell` has one more entry, for the end.
    kind, reach, first_member : ndarray
        By cell. No magnitude of a kind is further than `reach` from its middle.
    ts, offset, label : ndarray
        By member: its time, its magnitude less the middle, and what its daughters call it.
    """

    latest: np.ndarray
    first_cell: np.ndarray
    kind: np.ndarray
    reach: np.ndarray
    first_member: np.ndarray
    ts: np.ndarray
    offset: np.ndarray
    label: np.ndarray


class Columns(NamedTuple):
    """Simulated events. `parent` is a row of these, and `known_parent` a label of `Bands`."""

    ts: np.ndarray
    magnitudes: np.ndarray
    gen: np.ndarray
    parent: np.ndarray
    known_parent: np.ndarray


@_step
def _next_daughter(rng: np.random.Generator, entry: _Entry, p: float, end: float) -> _Entry:
    """Move an entry on to its parent's next daughter, at `end` or later if there is none."""
    time, age, strength, parent = entry
    effort = rng.standard_exponential()  # the integral of the rate up to the daughter
    spent = (p - 1) * effort
    # The rate only falls, which settles most small or old parents without a logarithm.
    if spent >= strength or effort * age >= strength * (end - time):
        return end, age, strength, parent
    growth = effort / strength if p == 1 else math.log1p(-spent / strength) / (1 - p)
    wait = age * math.expm1(growth)
    return time + wait, age + wait, strength - spent, parent


@_step
def _entry(heap: np.ndarray, at: int) -> _Entry:
    return heap[at, 0], heap[at, 1], heap[at, 2], heap[at, 3]


@_step
def _store(heap: np.ndarray, at: int, entry: _Entry) -> None:
    heap[at, 0], heap[at, 1], heap[at, 2], heap[at, 3] = entry


@_step
def _push(heap: np.ndarray, length: int, entry: _Entry) -> None:
    """Add an entry to a heap of this `length`."""
    at = length
    while at > 0 and entry[0] < heap[(at - 1) // 2, 0]:
        _store(heap, at, _entry(heap, (at - 1) // 2))
        at = (at - 1) // 2
    _store(heap, at, entry)


@_step
def _replace_first(heap: np.ndarray, length: int, entry: _Entry) -> None:
    at = 0
    while 2 * at + 1 < length:
        child = 2 * at + 1
        if child + 1 < length:
            child += heap[child + 1, 0] < heap[child, 0]
        if entry[0] <= heap[child, 0]:
            break
        _store(heap, at, _entry(heap, child))
        at = child
    _store(heap, at, entry)


@_step
def _known_parents(
    rng: np.random.Generator,
    theta: np.ndarray,
    bands: Bands,
    bounds: np.ndarray,
    T1: float,
    T2: float,
    heap: np.ndarray,
    totals: np.ndarray,
) -> int:
    """Start the heap with the bands that have a daughter, and return its length.

    `totals` receives the running total of the `bounds` on productivity over each band's cells.
    """
    _, K, _, c, p, _ = theta
    _store(heap, 0, (T2, 0.0, 0.0, 0.0))  # reaching this entry ends the catalogue
    length = 1
    for band in range(len(bands.latest)):
        total = 0.0
        for cell in range(bands.first_cell[band], bands.first_cell[band + 1]):
            members = bands.first_member[cell + 1] - bands.first_member[cell]
            total += members * bounds[bands.kind[cell]]
            totals[cell] = total
        start = max(T1, bands.latest[band])
        lag = start - bands.latest[band]
        strength = total * K * c * math.exp((1 - p) * math.log1p(lag / c))
        entry = _next_daughter(rng, (start, c + lag, strength, -1.0 - band), p, T2)
        if entry[0] < T2:
            _push(heap, length, entry)
            length += 1
    return length


@_step
def _pick_member(
    rng: np.random.Generator, bands: Bands, band: int, totals: np.ndarray
) -> tuple[int, int]:
    """Pick a cell of the band by its productivity, and any member of it, with one number."""
    cell = bands.first_cell[band]
    last_cell = bands.first_cell[band + 1] - 1
    chosen = rng.random() * totals[last_cell]
    passed = 0.0
    while cell < last_cell and totals[cell] <= chosen:
        passed = totals[cell]
        cell += 1
    members = bands.first_member[cell + 1] - bands.first_member[cell]
    place = int(members * (chosen - passed) / (totals[cell] - passed))
    return cell, bands.first_member[cell] + min(place, members - 1)


@_step
def _tapered(rng: np.random.Generator, law: Magnitudes, excess: float) -> float:
    """Return the magnitude of an `excess` that was drawn without the taper and the rounding."""
    if law.corner < math.inf:
        # A tapered moment is the lesser of a Pareto variable and an exponential one.
        moment = 10 ** (1.5 * (law.lowest - law.corner)) + rng.standard_exponential()
        excess = min(excess, law.corner + math.log10(moment) / 1.5 - law.lowest)
    if law.delta_m:
        excess = law.delta_m * math.floor(excess / law.delta_m)
    return law.lowest + excess


@_step
def _magnitude(rng: np.random.Generator, law: Magnitudes, beta: float) -> float:
    excess = rng.standard_exponential() / beta
    if excess >= law.width:
        excess %= law.width  # an exponential variable modulo a width is truncated there
    return _tapered(rng, law, excess)


@_step
def _productivity(
    rng: np.random.Generator, law: Magnitudes, magnitude: float, alpha: float
) -> float:
    if magnitude < law.fertile:
        return 0.0
    exponent = alpha * (magnitude - law.M0)
    if law.scatter and magnitude >= law.large:
        exponent += law.scatter * rng.standard_normal() - law.scatter**2 / 2
    return math.exp(exponent)


@kernel
def draw_magnitudes(
    rng: np.random.Generator, law: Magnitudes, betas: np.ndarray, ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a magnitude for each slope, and a factor on its productivity, which is 0 below M0.

    Before the taper, the shares `ranks` of all events are larger.
    """
    magnitudes = np.empty(len(betas))
    factors = np.empty(len(betas))
    for index in range(len(betas)):
        beyond = math.exp(-betas[index] * law.width)
        excess = -math.log(beyond + ranks[index] * (1 - beyond)) / betas[index]
        magnitudes[index] = _tapered(rng, law, excess)
        factors[index] = _productivity(rng, law, magnitudes[index], 0.0)
    return magnitudes, factors


@kernel
def simulate_catalogues(
    rng: np.random.Generator,
    thetas: np.ndarray,
    law: Magnitudes,
    bands: Bands,
    bounds: np.ndarray,
    T1: float,
    T2: float,
    limit: int,
    heap: np.ndarray,
    totals: np.ndarray,
    events: Columns,
    sizes: np.ndarray,
) -> int:
    """Simulate one catalogue a row of mu, K, alpha, c, p, beta, while `events` has room.

    `bounds` is the greatest productivity of each kind of known event, by row. `heap` and `totals`
    are scratch. `events` receives the catalogues, and `sizes` their numbers of events.

    Returns the number of catalogues done.
    """
    row = 0
    for index in range(len(thetas)):
        if row + limit > len(events.ts):
            return index
        mu, K, alpha, c, p, beta = thetas[index]
        length = _known_parents(rng, thetas[index], bands, bounds[index], T1, T2, heap, totals)
        next_background = T1 + rng.standard_exponential() / mu
        first_row = row
        while row < first_row + limit:
            entry = _entry(heap, 0)
            time, age, _, source = entry
            parent = NO_PARENT
            known_parent = NO_PARENT
            if next_background < time:
                time = next_background
                generation = BACKGROUND
                next_background += rng.standard_exponential() / mu
            elif time >= T2:
                break
            else:
                sibling = _next_daughter(rng, entry, p, T2)
                if not sibling[0] < T2:
                    length -= 1
                    sibling = _entry(heap, length)
                _replace_first(heap, length, sibling)

                if source >= 0:
                    parent = int(source)
                    generation = max(events.gen[parent], BACKGROUND) + 1
                else:
                    band = -1 - int(source)
                    cell, member = _pick_member(rng, bands, band, totals)
                    # It is accepted with its rate over the bound on that rate.
                    older_by = bands.latest[band] - bands.ts[member]
                    loss = abs(alpha) * bands.reach[cell] - alpha * bands.offset[member]
                    if older_by:
                        loss += p * math.log1p(older_by / age)
                    if rng.standard_exponential() < loss:
                        continue
                    known_parent = bands.label[member]
                    generation = OF_KNOWN_EVENT

            magnitude = _magnitude(rng, law, beta)
            events.ts[row] = time
            events.magnitudes[row] = magnitude
            events.gen[row] = generation
            events.parent[row] = parent
            events.known_parent[row] = known_parent
            strength = K * c * _productivity(rng, law, magnitude, alpha)
            daughter = _next_daughter(rng, (time, c, strength, float(row)), p, T2)
            if daughter[0] < T2:
                _push(heap, length, daughter)
                length += 1
            row += 1
        sizes[index] = row - first_row
    return len(thetas)
