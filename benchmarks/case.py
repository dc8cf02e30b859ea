"""How a benchmark is declared."""

from collections.abc import Callable
from dataclasses import dataclass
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
    """

    name: str
    prepare: Prepare
    sizes: tuple[int, ...]
    target: float | None = None
    r_seconds: float | None = None
    peer_of: str | None = None


CASES: dict[str, Case] = {}


def case(
    name: str,
    *sizes: int,
    target: float | None = None,
    r_seconds: float | None = None,
    peer_of: str | None = None,
) -> Callable[[Prepare], Prepare]:
    """Register the decorated function as a `Case`; modules named ``*_cases`` are searched."""

    def register(prepare: Prepare) -> Prepare:
        CASES[name] = Case(name, prepare, sizes, target, r_seconds, peer_of)
        return prepare

    return register
