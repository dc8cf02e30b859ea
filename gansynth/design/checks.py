"""The rules that a finished suite is checked against, measured afresh from its records."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from _fieldquake.text import listing
from gansynth.design.candidates import is_usable
from gansynth.design.codes import ASCE7, AXIS_TOLERANCE, EC8, required_range
from gansynth.design.orientation import worst_imbalance
from gansynth.design.requirements import Goal, Requirements
from gansynth.design.scaling import Ratios, fine_ratios, ratios_at
from gansynth.design.targets import USUAL_DAMPING
from gansynth.measures.limits import headroom
from gansynth.measures.pulses import Pulse, classify_pulse
from gansynth.records.drift import drifts
from gansynth.records.record import Record
from gansynth.records.rotation import is_fault_normal

_ROUNDING = 1e-9
_NAMES_SHOWN = 4
_EC8_RECORDS_FOR_MEAN = 7  # 4.3.3.4.3(3)
_EC8_LONGEST_PERIOD = 4.0  # s, 3.2.2.2(1)P


class Check(NamedTuple):
    """One rule, and how a suite stands to it.

    Attributes
    ----------
    clause : str
        Of the code; empty for a rule of good practice or one that the user set.
    rule, found : str
    passed : bool or None
        None where the engineer must judge.
    """

    clause: str
    rule: str
    found: str
    passed: bool | None


def lost_its_pulse(record: Record) -> bool:
    """Return whether the record had a pulse before selection matched it, and now has none."""
    return bool(record.meta.get("seed_had_pulse")) and not classify_pulse(record).is_pulse


def _span(goal: Goal) -> str:
    return f"{goal.span[0]:.3g} to {goal.span[1]:.3g} s"


def _all_but(clause: str, rule: str, offenders: list[Record]) -> Check:
    names = listing([record.name for record in offenders], _NAMES_SHOWN)
    found = f"not {names}" if offenders else "all"
    return Check(clause, rule, found, not offenders)


def _floor(clause: str, ratios: Ratios, goal: Goal, floor: float) -> Check:
    lowest = ratios.mean.argmin()
    return Check(
        clause,
        f"The mean {goal.measure} spectrum is at least {floor:.0%} of the target, {_span(goal)}",
        f"least {ratios.mean[lowest]:.1%}, at {ratios.periods[lowest]:.3g} s",
        bool(ratios.mean[lowest] >= floor - _ROUNDING),
    )


@dataclass(frozen=True)
class Audit:
    """The measurements of a suite that its checks and its report share."""

    records: list[Record]
    requirements: Requirements

    @cached_property
    def ratios(self) -> Ratios:
        return fine_ratios(self.records, self.requirements.goal)

    @cached_property
    def pulses(self) -> list[Pulse | None]:
        """The verdict on each record; None for one without a horizontal."""
        return [classify_pulse(r) if len(r.horizontals) else None for r in self.records]

    @property
    def _n_pulses(self) -> int:
        return sum(pulse is not None and pulse.is_pulse for pulse in self.pulses)

    @property
    def _matched(self) -> bool:
        return any(record.meta.get("matched") for record in self.records)

    def _count(self, clause: str, fewest: int) -> Check:
        n = len(self.records)
        return Check(clause, f"At least {fewest} motions", str(n), n >= fewest)

    def _range(self, clause: str) -> Check:
        rule = "The range covers 0.2 times the shortest first-mode period to twice the longest"
        goal = self.requirements.goal
        if self.requirements.fundamental_periods is None:
            return Check(clause, rule, f"{_span(goal)}; no fundamental period was given", None)
        low, high = required_range(self.requirements.fundamental_periods)
        covered = goal.span[0] <= low + _ROUNDING and goal.span[1] >= high - _ROUNDING
        return Check(clause, rule, f"{_span(goal)}, for {low:.3g} to {high:.3g} s", covered)

    def _scenario(self, clause: str) -> Check:
        facts = []
        for name, form in (("magnitude", "M {}"), ("distance", "{} km")):
            known = [r.meta[name] for r in self.records if r.meta.get(name) is not None]
            if known:
                ends = dict.fromkeys(f"{end:.1f}" for end in (min(known), max(known)))
                facts.append(form.format(" to ".join(ends)))
        n_generated = sum(record.meta.get("source") == "generated" for record in self.records)
        facts.append(f"{n_generated} of {len(self.records)} simulated")
        rule = "Magnitudes, distances and sources suit the hazard; any simulation is justified"
        return Check(clause, rule, "; ".join(facts), None)

    def _vertical(self, clause: str) -> Iterator[Check]:
        goal = self.requirements.vertical
        if goal is not None and goal.floor is not None:
            yield _floor(clause, fine_ratios(self.records, goal), goal, goal.floor)

    def _asce_target(self) -> Check:
        goal = self.requirements.goal
        target = goal.target
        if target.conditioning_period is not None:
            rule = "Two or more conditional spectra together reach 75% of the MCER spectrum"
            return Check("16.2.1.2", rule, "this suite is for one of them", None)
        rule = "The target is the 5%-damped MCER spectrum"
        found = f"{target.level or 'unstated'} level, {goal.damping:.0%} damping"
        if goal.damping != USUAL_DAMPING or target.level == "design":
            return Check("16.2.1", rule, found, False)
        return Check("16.2.1", rule, found, True if target.level == "MCER" else None)

    def _asce_amplitude(self) -> Iterator[Check]:
        goal = self.requirements.goal
        if goal.is_vertical:
            yield _floor("16.2.3.2", self.ratios, goal, ASCE7.vertical_floor)
        elif self._matched:
            yield _floor("16.2.3.3", self.ratios, goal, ASCE7.matched_floor)
        else:
            yield _floor("16.2.3.2", self.ratios, goal, ASCE7.floor)
            average = self.ratios.average_over_range.mean()
            rule = "That mean generally matches or exceeds the target"
            yield Check("16.2.3.2", rule, f"{average:.1%} over the range", bool(average >= 1))
        yield from self._vertical("16.2.3.2")

    def _pulses_kept(self) -> Check:
        rule = "Near a fault, matched motions keep their pulses"
        if not self.requirements.match:
            return Check("16.2.3.3", rule, "they were matched before selection", None)
        return _all_but("16.2.3.3", rule, list(filter(lost_its_pulse, self.records)))

    def _asce_direction(self) -> Iterator[Check]:
        if not self.requirements.near_fault:
            imbalance = worst_imbalance(self.records, self.requirements.goal)
            rule = "Away from faults, the mean spectrum on each axis is within 10% of that on both"
            yield Check("16.2.4", rule, f"within {imbalance:.1%}", imbalance <= AXIS_TOLERANCE)
            return
        rule = "Near a fault, the share of pulses reflects their chance at the site"
        yield Check("16.2.2", rule, f"{self._n_pulses} of {len(self.records)}", None)
        if self._matched:
            yield self._pulses_kept()
        rule = "Near a fault, pairs are fault-normal and fault-parallel (needs strike, azimuths)"
        yield _all_but("16.2.4", rule, [r for r in self.records if not is_fault_normal(r)])

    def _asce(self) -> Iterator[Check]:
        yield self._asce_target()
        yield self._count("16.2.2", ASCE7.fewest_records)
        yield self._scenario("16.2.2")
        yield self._range("16.2.3.1")
        rule = "The range holds the modes that make up 90% of the mass in each direction"
        yield Check("16.2.3.1", rule, f"down to {self.requirements.goal.span[0]:.3g} s", None)
        yield from self._asce_amplitude()
        if not self.requirements.goal.is_vertical:
            yield from self._asce_direction()

    def _ec8_peak(self) -> Check:
        goal = self.requirements.goal
        rule = "The mean zero-period acceleration is at least ag S"
        if goal.target.periods[0] > 0:
            return Check("3.2.3.1.2(4)b", rule, "the target has no period 0", None)
        ratio = ratios_at(self.records, goal, np.zeros(1)).mean()
        return Check("3.2.3.1.2(4)b", rule, f"{ratio:.1%} of it ({goal.measure})", bool(ratio >= 1))

    def _ec8(self) -> Iterator[Check]:
        goal = self.requirements.goal
        yield self._count("3.2.3.1.2(4)a", EC8.fewest_records)
        lone = [record for record in self.records if len(record.horizontals) == 1]
        if lone and not goal.is_vertical:
            rule = "Every motion has two horizontals, unless the model is planar"
            yield _all_but("", rule, lone)._replace(passed=None)
        yield self._ec8_peak()
        yield self._range("3.2.3.1.2(4)c")
        yield _floor("3.2.3.1.2(4)c", self.ratios, goal, EC8.floor)
        yield from self._vertical("3.2.3.1.2(4)c")
        if goal.damping != USUAL_DAMPING:
            yield Check("3.2.3.1.2(4)c", "Spectra are 5%-damped", f"{goal.damping:.0%}", False)
        if goal.span[1] > _EC8_LONGEST_PERIOD:
            rule = "The spectrum is defined up to 4 s; beyond, see Annex A"
            yield Check("3.2.2.2", rule, f"used up to {goal.span[1]:.3g} s", None)
        yield self._scenario("3.2.3.1.3(1)P")
        enough = len(self.records) >= _EC8_RECORDS_FOR_MEAN
        rule = "The mean response may be used with 7 motions or more; otherwise the worst"
        yield Check("4.3.3.4.3(3)", rule, str(len(self.records)), enough or None)

    def _asked_for(self) -> Iterator[Check]:
        """Yield the rules that the user set."""
        requirements = self.requirements
        if requirements.code is None and requirements.goal.floor is not None:
            yield _floor("", self.ratios, requirements.goal, requirements.goal.floor)
            yield from self._vertical("")
        if requirements.n_pulses is not None:
            rule = f"{requirements.n_pulses} records have a velocity pulse"
            yield Check("", rule, str(self._n_pulses), self._n_pulses == requirements.n_pulses)
        events = Counter(r.meta["event"] for r in self.records if r.meta.get("event"))
        if requirements.max_per_event is not None and events:
            most = max(events.values())
            rule = f"At most {requirements.max_per_event} records of one earthquake"
            yield Check("", rule, f"at most {most}", most <= requirements.max_per_event)

    def _good_practice(self) -> Iterator[Check]:
        """Yield the rules of any suite. One that the user has waived is theirs to judge."""
        records = self.records
        longest = self.requirements.goal.span[1]
        too_strong = [record for record in records if headroom(record) < 1]
        filtered = [record for record in records if not is_usable(record, longest)]
        for rule, offenders, enforced in (
            ("Peaks are within 4 g, 4 m/s and 8 m", too_strong, self.requirements.limits),
            (
                f"Usable up to {longest:.3g} s, where the filter is known",
                filtered,
                self.requirements.usable_only,
            ),
        ):
            check = _all_but("", rule, offenders)
            yield check if enforced or check.passed else check._replace(passed=None)
        drifting = [record for record in records if drifts(record.acc, record.dt).any()]
        yield _all_but("", "Baselines are free of drift (see process)", drifting)

    def checks(self) -> list[Check]:
        """Return the code's rules, then the user's, then those of good practice."""
        of_code = {ASCE7: self._asce, EC8: self._ec8}
        code = self.requirements.code
        return [*(of_code[code]() if code else ()), *self._asked_for(), *self._good_practice()]
