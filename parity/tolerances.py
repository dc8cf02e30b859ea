"""How far apart two answers are, and how far is too far."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse


class Gap(NamedTuple):
    """The size of the largest disagreement, and the two values there as text."""

    size: float
    ours: str
    theirs: str
    where: str = ""


@dataclass(frozen=True)
class Estimate:
    """A value with its standard error."""

    value: Any
    error: Any


@dataclass(frozen=True)
class Maximum:
    """A maximised log-likelihood, and the function that gives it at other parameters."""

    llf: float
    at: Callable[[Any], float]


def dense(value: Any) -> np.ndarray:
    """Return an array; as in R, a scalar is a vector of one."""
    return np.atleast_1d(value.toarray() if sparse.issparse(value) else value)


@dataclass(frozen=True)
class Tolerance:
    """The largest gap that counts as agreement, with the reason for it."""

    limit: float
    reason: str
    unit: ClassVar[str]

    def gap(self, ours: Any, theirs: Any) -> Gap:
        """Return the largest gap between two answers, which may be nested in dicts."""
        return max(self._gaps(ours, theirs, ""), key=lambda gap: gap.size)

    def _gaps(self, ours: Any, theirs: Any, where: str) -> Iterator[Gap]:
        if not isinstance(theirs, Mapping | pd.DataFrame):
            yield self._leaf(ours, theirs)._replace(where=where)
        elif not isinstance(ours, Mapping | pd.DataFrame) or set(ours) != set(theirs):
            yield Gap(np.inf, f"{ours!r:.200}", f"entries {list(theirs)!r:.200}", where)
        else:
            for key in theirs:
                yield from self._gaps(ours[key], theirs[key], f"{where} {key}".strip())

    def _leaf(self, ours: Any, theirs: Any) -> Gap:
        raise NotImplementedError


def _largest(ours: Any, theirs: Any, scale: Callable[[np.ndarray], Any]) -> Gap:
    """Compare entry by entry. Text, shapes and non-finite values must match exactly."""
    a, b = dense(ours), dense(theirs)
    if a.shape != b.shape:
        return Gap(np.inf, *(f"{x.tolist()}" if x.size < 9 else f"shape {x.shape}" for x in (a, b)))
    if not a.size:
        return Gap(0, "nothing", "nothing")
    if {a.dtype.kind, b.dtype.kind} - set("biuf"):
        unequal = ((x, y) for x, y in zip(a.flat, b.flat, strict=True) if x != y)
        first = next(unequal, None)
        return (
            Gap(np.inf, *(repr(x)[1:-1] for x in map(str, first)))
            if first
            else Gap(0, "same", "same")
        )
    a, b = a.astype(float), b.astype(float)
    with np.errstate(all="ignore"):
        sizes = np.abs(a - b) / scale(b)
    sizes[np.isnan(sizes)] = np.inf
    sizes[(a == b) | (np.isnan(a) & np.isnan(b))] = 0
    at = sizes.argmax()
    return Gap(sizes.flat[at], f"{a.flat[at]:.4g}", f"{b.flat[at]:.4g}")


@dataclass(frozen=True)
class Close(Tolerance):
    """The error as a share of the largest entry of the same array."""

    unit: ClassVar[str] = "relative"

    def _leaf(self, ours: Any, theirs: Any) -> Gap:
        return _largest(ours, theirs, lambda b: np.abs(b[np.isfinite(b)]).max(initial=0) or 1)


@dataclass(frozen=True)
class EachClose(Tolerance):
    """The error as a share of each entry, so that the far tails count too."""

    unit: ClassVar[str] = "relative"

    def _leaf(self, ours: Any, theirs: Any) -> Gap:
        return _largest(ours, theirs, lambda b: np.where(b == 0, 1, np.abs(b)))


@dataclass(frozen=True)
class StandardErrors(Tolerance):
    """The error in the standard errors of our `Estimate`, which must be finite."""

    unit: ClassVar[str] = "standard errors"

    def _leaf(self, ours: Estimate, theirs: Any) -> Gap:
        error = np.where(np.isfinite(ours.error), ours.error, np.nan)
        return _largest(ours.value, theirs, lambda _: error)


@dataclass(frozen=True)
class LogLikelihood(Tolerance):
    """How far below our `Maximum` the other estimate lies. It may not lie above."""

    unit: ClassVar[str] = "in log-likelihood"

    def gap(self, ours: Maximum, theirs: Any) -> Gap:
        other = ours.at(theirs)
        size = abs(ours.llf - other) if other <= ours.llf + 1e-6 else np.inf
        return Gap(size, f"{ours.llf:.2f}", f"{other:.2f}", "log-likelihood")


@dataclass(frozen=True)
class SameLaw(Tolerance):
    """The Kolmogorov-Smirnov distance of our sample from another, or from a distribution function.

    It is scaled by the root of the effective sample size, so one limit serves all sizes.
    """

    unit: ClassVar[str] = "Kolmogorov-Smirnov"

    def _leaf(self, ours: Any, theirs: Any) -> Gap:
        from scipy import stats

        a = np.ravel(ours)
        if callable(theirs):
            size, text = stats.ks_1samp(a, theirs, method="asymp").statistic * len(a) ** 0.5, "law"
        else:
            b = np.ravel(theirs)
            size = stats.ks_2samp(a, b, method="asymp").statistic / (1 / len(a) + 1 / len(b)) ** 0.5
            text = f"mean {b.mean():.3g}, sd {b.std():.3g}"
        return Gap(np.nan_to_num(size, nan=np.inf), f"mean {a.mean():.3g}, sd {a.std():.3g}", text)


IDENTICAL = Close(0, "text, counts and labels have no rounding error")
ROUNDING = Close(1e-12, "the same arithmetic in another order")
DIGITS = EachClose(1e-10, "special functions from two libraries, far into the tails")
SAME_LAW = SameLaw(2.23, "two samples of one law pass it 9,999 times in 10,000")
MONTE_CARLO = StandardErrors(4.5, "the largest of up to 20 simulation errors stays below it")
