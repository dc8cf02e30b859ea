"""The error of the formula reader, and the limits past which it refuses."""

from collections.abc import Sequence

import numpy as np

MAX_LENGTH = 100_000  # characters of text
MAX_DEPTH = 100  # levels of nesting
MAX_TERMS = 5_000  # terms after expansion
MAX_VALUES = 100_000_000  # numbers that one expression may create
MAX_STRINGS = 10_000_000  # strings that one call may create
MAX_PRODUCTS = 100_000_000_000  # multiplications in one matrix product
MAX_COLUMNS = 10_000  # columns of a design matrix
MAX_CELLS = 500_000_000  # entries of a design matrix

_CONTEXT = 60  # characters shown on either side of a mark


class FormulaError(ValueError):
    """A formula or expression that cannot be read or evaluated.

    Attributes
    ----------
    reason : str
        What is wrong.
    source : str or None
        The whole text, where the error has a place in it.
    start, end : int
        That place, as the slice ``source[start:end]``.
    """

    def __init__(
        self, reason: str, source: str | None = None, start: int = 0, end: int = 0
    ) -> None:
        super().__init__(reason, source, start, end)
        self.reason, self.source, self.start, self.end = reason, source, start, end

    def __str__(self) -> str:
        if self.source is None:
            return self.reason
        *earlier, before = self.source[: self.start].replace("\t", " ").split("\n")
        rest = self.source[self.start :].replace("\t", " ").split("\n")[0].rstrip()
        width = max(1, min(self.end - self.start, len(rest), 2 * _CONTEXT))
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        if len(rest) > width + _CONTEXT:
            rest = rest[: width + _CONTEXT] + "..."
        margin = f"  line {len(earlier) + 1}: " if "\n" in self.source.strip() else "    "
        return f"{self.reason}\n{margin}{before}{rest}\n{' ' * len(margin + before)}{'^' * width}"


def check_size(count: float, limit: int = MAX_VALUES, unit: str = "values") -> None:
    """Refuse to create `count` things when that is past `limit`."""
    if count > limit:
        raise FormulaError(f"this needs {float(count):,.12g} {unit}; the limit is {limit:,}")


def listing(items: Sequence[object] | np.ndarray, most: int = 10) -> str:
    """Return the first few `items` for a message, and a count of the rest."""
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + more
