"""A case: an R call, a Python call, and how close their answers must be."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from parity.sources import Source
from parity.tolerances import ROUNDING, Tolerance

Given = SimpleNamespace
"""The variables that a case's `given` code made in R."""


def digest(*code: str) -> str:
    """Return a fingerprint of R code, whatever its layout."""
    return hashlib.sha256(" ".join(" ".join(code).split()).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Difference:
    """A place where we depart from R on purpose.

    Attributes
    ----------
    what : str
        What R does and what we do, for the manual.
    exact : callable
        The right answer, worked out without ngmepy and etaspy.
    refusal : str, optional
        Part of R's error message, if R stops instead of answering.
    fault : bool
        True if R is wrong, and False if we merely define the thing otherwise.
    """

    what: str
    exact: Callable[[Given], Any]
    refusal: str | None = None
    fault: bool = True


@dataclass(frozen=True)
class Case:
    """One comparison.

    Attributes
    ----------
    name : str
        ``area/what``.
    covers : str
        The R functions that it checks, separated by spaces.
    source : Source
    r : str
        R code whose value is R's answer.
    python : callable
        Returns our answer, in the same shape.
    tolerance : Tolerance
    given : str
        R code that makes the inputs, so that both sides see the same numbers. It runs once for
        all the cases that share it. A name that starts with a dot stays in R.
    difference : Difference, optional
        With one, we must match its exact answer and R must not.
    reference : callable, optional
        Reads the inputs and R's answer from ``../shared``, in place of a recording.
    slow : bool
        Whether the default tests leave it out.
    """

    name: str
    covers: str
    source: Source
    r: str
    python: Callable[[Given], Any]
    tolerance: Tolerance = ROUNDING
    given: str = ""
    difference: Difference | None = None
    reference: Callable[[], "Answer"] | None = None
    slow: bool = False

    @property
    def area(self) -> str:
        """The first part of the name."""
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class Answer:
    """What R made of a case: its inputs, and a value or an error message, and the time taken."""

    given: dict[str, Any]
    value: Any
    version: str
    error: str | None = None
    cpu_s: float = 0
