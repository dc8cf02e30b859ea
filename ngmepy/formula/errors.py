"""The error of the formula reader, and the limits past which it refuses."""

MAX_LENGTH = 100_000  # characters of text
MAX_DEPTH = 100  # levels of nesting
MAX_TERMS = 5_000  # terms after expansion
MAX_VALUES = 100_000_000  # numbers that one expression may create
MAX_STRINGS = 10_000_000  # strings that one call may create
MAX_PRODUCTS = 100_000_000_000  # multiplications in one matrix product
MAX_COLUMNS = 10_000  # columns of a design matrix; the covariance of their effects is dense
MAX_EFFECTS = 50  # random effects of one level; their covariance then has 1,275 parameters
MAX_CELLS = 500_000_000  # stored entries of a design matrix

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
        self.reason = reason
        self.source = source
        self.start = start
        self.end = end

    def __str__(self) -> str:
        if self.source is None:
            return self.reason
        source = self.source.replace("\t", " ")
        *earlier_lines, before = source[: self.start].split("\n")
        rest = source[self.start :].split("\n")[0].rstrip()
        width = max(1, min(self.end - self.start, len(rest), 2 * _CONTEXT))
        if len(before) > _CONTEXT:
            before = "..." + before[-_CONTEXT:]
        if len(rest) > width + _CONTEXT:
            rest = rest[: width + _CONTEXT] + "..."
        has_lines = "\n" in source.strip()
        margin = f"  line {len(earlier_lines) + 1}: " if has_lines else "    "
        marks = " " * len(margin + before) + "^" * width
        return f"{self.reason}\n{margin}{before}{rest}\n{marks}"


def check_size(count: float, limit: int = MAX_VALUES, unit: str = "values") -> None:
    """Refuse to create `count` things when that is past `limit`."""
    if count > limit:
        raise FormulaError(f"this needs {float(count):,.12g} {unit}; the limit is {limit:,}")
