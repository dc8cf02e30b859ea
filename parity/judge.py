"""Run the Python side of a case and pass a verdict."""

import warnings
from dataclasses import dataclass
from enum import StrEnum

from parity.case import Answer, Case, Given
from parity.recordings import recorded
from parity.tolerances import Gap


class Verdict(StrEnum):
    AGREES = "agrees"
    DIFFERS = "differs on purpose"
    FAILED = "FAILED"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Result:
    """The outcome of a case.

    Attributes
    ----------
    mode : str
        ``live``, ``recorded``, or ``none`` if there was no answer from R.
    to_r, to_exact : Gap, optional
        How far we are from R's answer and from the exact one.
    note : str
        Why the case failed or did not run.
    """

    case: Case
    mode: str
    verdict: Verdict
    answer: Answer | None = None
    to_r: Gap | None = None
    to_exact: Gap | None = None
    note: str = ""


def _describe(gap: Gap, other: str) -> str:
    return f"{gap.where or 'the value'} is {gap.ours} here and {gap.theirs} {other}"


def _compare(case: Case, answer: Answer) -> tuple[Gap | None, Gap | None, str]:
    """Return the gaps to R and to the exact answer, and the complaint if there is one."""
    tolerance, difference, given = case.tolerance, case.difference, Given(**answer.given)
    refusal = difference and difference.refusal
    if answer.error is not None and not (refusal and refusal in answer.error):
        return None, None, f"R stopped: {answer.error}"
    ours = case.python(given)
    to_r = tolerance.gap(ours, answer.value) if answer.error is None else None
    like_r = to_r is not None and to_r.size <= tolerance.limit
    if difference is None:
        assert to_r is not None
        return to_r, None, "" if like_r else _describe(to_r, "in R")
    to_exact = tolerance.gap(ours, difference.exact(given))
    if not to_exact.size <= tolerance.limit:
        return to_r, to_exact, _describe(to_exact, "exactly")
    if like_r or (refusal and to_r):
        return to_r, to_exact, "R no longer differs as described; update the case"
    return to_r, to_exact, ""


def judge(case: Case, live: Answer | None = None) -> Result:
    """Compare with R's `live` answer, or else with its recorded one."""
    try:
        answer = live or (case.reference() if case.reference else recorded(case))
    except FileNotFoundError:
        return Result(case, "none", Verdict.NOT_RUN, note="needs ../shared")
    except LookupError as error:
        return Result(case, "none", Verdict.FAILED, note=str(error))
    try:
        with warnings.catch_warnings(action="ignore"):
            to_r, to_exact, note = _compare(case, answer)
    except Exception as error:  # One broken case must not hide the others.
        to_r, to_exact, note = None, None, f"Python stopped: {type(error).__name__}: {error}"
    verdict = Verdict.FAILED if note else Verdict.DIFFERS if case.difference else Verdict.AGREES
    return Result(case, "live" if live else "recorded", verdict, answer, to_r, to_exact, note)
