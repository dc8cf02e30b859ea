"""The progress bar of long work."""

from collections.abc import Iterable
from typing import Any


def progress(iterable: Iterable[Any] | None = None, **options: Any) -> Any:
    """Return a tqdm bar that appears after two seconds, on a terminal or in a notebook only."""
    from tqdm.auto import tqdm

    return tqdm(iterable, **{"delay": 2.0, "disable": None, "leave": False, **options})
