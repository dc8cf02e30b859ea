"""Numbers and rows in text files."""

import csv
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

MAX_BYTES = 256_000_000
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?"
HEADER_WIDTH = 300
"""Characters of a header's line that are searched, so that no pattern runs over a huge line."""

_END_OF_FILE = "\x1a"  # DOS's mark, which old agency files carry
_UNKNOWN = -999  # what agencies write for a missing number
_LAST_LINES = 20  # enough to get past blank lines at the end
_LAST_WORDS = 4  # of a file: one that may be cut, and three to compare it with
_SEPARATORS = ";\t|,"  # a comma last, since beside another it is a decimal mark
_ROWS_FOR_SEPARATOR = 3
_EMPTY_ROWS_ALLOWED = 200  # as a spreadsheet leaves below a table


def read_lines(path: Path) -> list[str]:
    """Return the lines of a UTF-8 file."""
    size = path.stat().st_size
    if size > MAX_BYTES:
        raise ValueError(f"the file has {size:,} bytes; the limit is {MAX_BYTES:,}")
    # Only names can hold other than ASCII, and a replaced letter there does no harm.
    return path.read_text("utf-8-sig", "replace").split("\n")


def first_match(pattern: re.Pattern[str], lines: Sequence[str]) -> tuple[int, re.Match[str]] | None:
    """Return the position of the first line in which `pattern` is found, and the match."""
    for position, line in enumerate(lines):
        if match := pattern.search(line[:HEADER_WIDTH]):
            return position, match
    return None


def number(word: str, line_number: int) -> float:
    """Return a finite number, or raise an error that names the line."""
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        found = f"{word[:30]!r} is not a number" if word.strip() else "a value is missing"
        raise ValueError(f"line {line_number}: {found}")
    return value


def fortran_words(line: str) -> list[str]:
    """Split a line in which a minus sign may touch the number before, and D may stand for E."""
    parted = re.sub(r"(?<=\d)-", " -", line.replace(_END_OF_FILE, ""))
    return re.sub(r"(?<=\d)[Dd](?=[-+]\d)", "E", parted).split()


def numbers(lines: Sequence[str], first_line: int, mark: str = " ") -> np.ndarray:
    """Return the numbers, parted by blanks or `mark`, in the lines from a file's `first_line`."""
    try:
        return np.array(" ".join(lines).replace(mark, " ").split(), float)
    except ValueError:
        numbered = enumerate((line.replace(mark, " ") for line in lines), first_line)
        return np.array([number(word, at) for at, line in numbered for word in fortran_words(line)])


def check_count(found: int, promised: int) -> None:
    """Refuse a series that has other than the samples that its header promises."""
    if found != promised:
        fault = "truncated" if found < promised else "mislabelled"
        raise ValueError(
            f"the header promises {promised:,} samples but there are {found:,}; the file is {fault}"
        )


def _exponent_length(word: str) -> int:
    exponent = re.search(r"\d(E[-+]?\d*)$", word)
    return len(exponent[1]) if exponent else 0


def check_last_number(lines: Sequence[str]) -> None:
    """Catch a file cut within its last number, where "1.5E-05" would be read as 1.5."""
    if not lines[-1].strip():  # the last number ends its line
        return
    words = fortran_words(" ".join(lines[-_LAST_LINES:]).upper())[-_LAST_WORDS:]
    if len(words) < _LAST_WORDS:
        return
    *before, last = words
    if _exponent_length(last) < min(map(_exponent_length, before)):
        raise ValueError(f"the last number, {last}, is cut short; the file is truncated")


def optional_number(text: str | None) -> float | None:
    """Return a header's number, or None where it is blank or the -999 that means unknown."""
    match = re.fullmatch(NUMBER, (text or "").strip().replace(",", "."))
    return float(match[0]) if match and float(match[0]) > _UNKNOWN else None


def separator(lines: Sequence[str]) -> str:
    """Return what separates the cells, judged from the last rows, which hold data."""
    filled = [line.strip() for line in lines[-_EMPTY_ROWS_ALLOWED:] if line.strip(" \t,;|")]
    filled = [line for line in filled if not line.startswith("#")]
    unquoted = re.sub(r'"[^"]*"', "", " ".join(filled[-_ROWS_FOR_SEPARATOR:]))
    return next((mark for mark in _SEPARATORS if mark in unquoted), " ")


def rows(lines: Sequence[str], mark: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row that is not empty."""
    trimmed = map(str.strip, lines) if mark == " " else lines
    reader = csv.reader(trimmed, delimiter=mark, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from error
