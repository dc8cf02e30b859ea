"""How a benchmark is declared."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"

Call = Callable[[], object]
Prepare = Callable[[int], Call]


@dataclass(frozen=True)
class Case:
    """One timed feature.

    Attributes
    ----------
    name : str
        ``package/feature``.
    prepare : callable
        Builds an input of the given size, untimed, and returns the call to time. `ImportError`
        (a peer is not installed) or `FileNotFoundError` (no shared data) skips the case.
    sizes : tuple of int
        Sizes to time, usually n and 10 n.
    target : float, optional
        CPU seconds allowed at the last size.
    r_seconds : float, optional
        R's recorded CPU seconds at the last size.
    peer_of : str, optional
        For another library's timing, the name of our case that does the same job.
    once : bool
        Whether it needs no call to warm up.
    """

    name: str
    prepare: Prepare
    sizes: tuple[int, ...]
    target: float | None = None
    r_seconds: float | None = None
    peer_of: str | None = None
    once: bool = False


CASES: dict[str, Case] = {}


def python(*arguments: object) -> Call:
    """Return the call that runs Python in a new process."""
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def case(
    name: str,
    *sizes: int,
    target: float | None = None,
    r_seconds: float | None = None,
    peer_of: str | None = None,
    once: bool = False,
) -> Callable[[Prepare], Prepare]:
    """Register the decorated function as a `Case`; modules named ``*_cases`` are searched."""

    def register(prepare: Prepare) -> Prepare:
        CASES[name] = Case(name, prepare, sizes, target, r_seconds, peer_of, once)
        return prepare

    return register
