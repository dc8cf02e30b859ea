"""Which records may enter a suite, and at what scale."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from _fieldquake.progress import progress
from gansynth.design.choice import Choice
from gansynth.design.codes import ASCE7, EC8
from gansynth.design.requirements import Goal, Requirements
from gansynth.design.targets import period_grid
from gansynth.measures.limits import headroom
from gansynth.measures.pulses import classify_pulse
from gansynth.records.drift import drifts
from gansynth.records.record import Record

TOO_STRONG = "would exceed 4 g, 4 m/s or 8 m (see limits)"

_PERIODS_A_DECADE = 25  # at which spectra are fitted
_WIDEST_GAP = 1.5 / _PERIODS_A_DECADE  # decades; a table with no wider one needs no more periods
_BELOW_LIMITS = 0.999  # so that rounding in a written file cannot carry a peak over its limit
_COPY_TOLERANCE = 1e-3  # of the peak; above any file's rounding
_SMALLEST_PSA = 1e-300  # keeps the logarithm of a dead channel finite


def fit_periods(goal: Goal) -> np.ndarray:
    """Return the periods at which the records' spectra are fitted to the target.

    The rows of a short table are all that the user has stated, so they are repeated until they
    weigh about as much as the periods between them.
    """
    grid = period_grid(*goal.span, _PERIODS_A_DECADE)
    rows = goal.target.rows_within(*goal.span)
    repeats = grid.size // rows.size if rows.size else 0
    if repeats and np.diff(np.log10(np.union1d(rows, goal.span))).max(initial=0) < _WIDEST_GAP:
        return np.union1d(rows, goal.span)
    return np.concatenate([grid, np.repeat(rows, repeats)])


def room(record: Record, requirements: Requirements) -> float:
    """Return the greatest factor that keeps a record's peaks within the limits, if they apply."""
    return _BELOW_LIMITS * headroom(record) if requirements.limits else np.inf


def is_usable(record: Record, period: float) -> bool:
    """Return whether the record's filter, if it is known, has spared this period."""
    return period * record.meta.get("lowest_usable_hz", 0.0) <= 1


def _fewest_horizontals(records: list[Record], requirements: Requirements) -> int:
    """Return 2 under ASCE 7, and under EC8 if there are pairs enough for the suite; otherwise 1."""
    enough_pairs = sum(len(record.horizontals) == 2 for record in records) >= requirements.n
    code = requirements.code
    return 2 if code is ASCE7 or (code is EC8 and enough_pairs) else 1


def _unfit(record: Record, requirements: Requirements, fewest_horizontals: int) -> str | None:
    """Return why a record cannot serve at any scale, worded to follow a count of records."""
    goal = requirements.goal
    if (goal.is_vertical or requirements.vertical) and not np.any(record.vertical):
        return "have no vertical"
    if not goal.is_vertical and len(record.horizontals) < fewest_horizontals:
        return "have too few horizontals"
    if requirements.usable_only and not is_usable(record, goal.span[1]):
        return f"are filtered short of {goal.span[1]:g} s (see usable_only)"
    if drifts(record.acc, record.dt).any():
        return "have a drifting baseline (see process)"
    return None


def _is_copy(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two series of one length differ only by a factor and by rounding."""
    peak = np.abs(first).argmax()
    difference = first * second[peak] - second * first[peak]
    return bool(np.abs(difference).max() < _COPY_TOLERANCE * abs(first[peak] * second[peak]))


def _without_copies(records: list[Record]) -> list[Record]:
    """Keep the first of each motion, since a code counts one that is given twice as one."""
    kept = []
    alike: dict[tuple[float, int, int], list[Record]] = defaultdict(list)
    for record in records:
        series = record.acc[0]
        others = alike[record.dt, series.size, int(np.abs(series).argmax())]
        if not any(_is_copy(series, other.acc[0]) for other in others):
            others.append(record)
            kept.append(record)
    return kept


@dataclass(frozen=True, eq=False)
class Candidate:
    """A record, the factor that fits it to the target, and ln(spectrum / target) at that scale."""

    record: Record
    factor: float
    residuals: np.ndarray
    has_pulse: bool


@dataclass
class Pool:
    """The records that may still be chosen, and a count of why the others may not."""

    requirements: Requirements
    candidates: list[Candidate]
    passed_over: Counter[str]
    factors_needed: list[float]

    def drop(self, candidate: Candidate, reason: str) -> None:
        self.candidates = [other for other in self.candidates if other is not candidate]
        self.passed_over[reason] += 1

    def _events(self) -> np.ndarray:
        """Number the earthquakes; a record without one, such as a generated one, is its own."""
        numbers: dict[object, int] = {}
        names = [candidate.record.meta.get("event") or candidate for candidate in self.candidates]
        return np.array([numbers.setdefault(name, len(numbers)) for name in names])

    def choose(self) -> list[Candidate]:
        """Return the best suite that the pool still allows, or explain why there is none."""
        requirements = self.requirements
        if len(self.candidates) < requirements.n:
            raise self.shortage()
        target = requirements.goal.target
        sigma = None
        if target.conditioning_period is not None and target.sigma is not None:
            sigma = np.interp(fit_periods(requirements.goal), target.periods, target.sigma)
        n_pulses = requirements.n_pulses or 0
        chosen = Choice(
            residuals=np.array([candidate.residuals for candidate in self.candidates]),
            sigma=sigma,
            kind=np.array([candidate.has_pulse for candidate in self.candidates], int),
            quotas=[requirements.n - n_pulses, n_pulses],
            event=self._events(),
            max_per_event=requirements.max_per_event or requirements.n,
        ).best()
        if chosen is None:
            raise self.shortage()
        return [self.candidates[position] for position in chosen]

    def shortage(self) -> ValueError:
        """Return the error that says what became of the records."""
        requirements = self.requirements
        wanted = f"{requirements.n} records"
        left = f"only {len(self.candidates)} of {len(self.candidates) + self.passed_over.total()}"
        left += " are left"
        if requirements.n_pulses is not None:
            wanted += f", {requirements.n_pulses} of them with a pulse"
            left += f", {sum(c.has_pulse for c in self.candidates)} with a pulse"
        if requirements.max_per_event is not None:
            wanted += f", at most {requirements.max_per_event} from one event"
            left += f", from {len(set(self._events()))} events"
        facts = [left, *(f"{count} {reason}" for reason, count in self.passed_over.most_common())]
        if self.factors_needed:
            facts.append(f"the median needs a factor of {np.median(self.factors_needed):.3g}")
        return ValueError(
            f"cannot choose {wanted}: {'; '.join(facts)}. Check the target's units, "
            "give more records or a scenario closer to the target, or loosen those limits"
        )


def _out_of_reach(record: Record, factor: float, requirements: Requirements) -> str | None:
    least = requirements.min_scale
    most = requirements.max_scale
    if not least <= factor <= most:
        return f"need a scale factor outside {least:.3g} to {most:g} (see max_scale)"
    if factor > room(record, requirements):
        return TOO_STRONG
    return None


def screened(records: list[Record], requirements: Requirements) -> Pool:
    """Fit each record to the target, and keep those that the requirements allow."""
    goal = requirements.goal
    periods = fit_periods(goal)
    anchor = goal.target.conditioning_period
    measured = periods if anchor is None else np.append(periods, anchor)
    target = goal.target.at(measured) * matching_level(requirements)
    distinct, position = np.unique(measured, return_inverse=True)
    pool = Pool(requirements, [], Counter(), [])
    originals = _without_copies(records)
    if len(originals) < len(records):
        pool.passed_over["are copies of others"] = len(records) - len(originals)
    fewest_horizontals = _fewest_horizontals(originals, requirements)
    for record in progress(originals, desc="spectra"):
        if reason := _unfit(record, requirements, fewest_horizontals):
            pool.passed_over[reason] += 1
            continue
        psa = goal.spectrum(record, distinct)[position]
        residuals = np.log(np.maximum(psa, _SMALLEST_PSA) / target)
        ln_factor = -residuals.mean() if anchor is None else -residuals[-1]
        factor = float(np.exp(ln_factor))
        pool.factors_needed.append(factor)
        if reason := _out_of_reach(record, factor, requirements):
            pool.passed_over[reason] += 1
            continue
        counts_pulses = requirements.n_pulses is not None
        has_pulse = counts_pulses and classify_pulse(record.scaled(factor)).is_pulse
        scaled_residuals = residuals[: periods.size] + ln_factor
        pool.candidates.append(Candidate(record, factor, scaled_residuals, has_pulse))
    return pool


def matching_level(requirements: Requirements) -> float:
    """Return the multiple of the target that records are fitted to: a floor above 1, or 1."""
    return max(requirements.goal.floor or 1.0, 1.0) if requirements.match else 1.0
