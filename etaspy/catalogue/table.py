"""Finding the table in a text file or a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from etaspy.catalogue.columns import find_roles, is_header

_SEPARATORS = ("\t", ";", "|", ",", " ")
_HEADER_WITHIN = 200
_MAX_COLUMNS = 1000
_ZMAP = ("lon", "lat", "year", "month", "day", "magnitudes", "depth", "hour", "minute", "second")
_CSEP = ("lon", "lat", "magnitudes", "time", "depth")

Mapped = Mapping[str, str | int]


@dataclass(frozen=True)
class Table:
    """The text of the recognised columns, named by role and indexed by line number."""

    cells: pd.DataFrame
    headings: dict[str, str]
    skipped: list[int]


def split(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def _rows(lines: list[str], first: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[first:], delimiter=separator, skipinitialspace=True)
    line = first + 1
    try:
        for row in reader:
            # An unclosed quote would swallow the events after it.
            if first + reader.line_num > line and any(
                cell.count(separator) >= max(len(row) - 1, 1) for cell in row
            ):
                raise csv.Error("a quotation mark is not closed")
            yield line, row
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} cannot be read: {error}") from None


def _spaced(lines: list[str]) -> list[str]:
    return [" ".join(line.split()) for line in lines]


def _layouts(
    lines: list[str], mapped: Mapped, separators: tuple[str, ...]
) -> Iterator[tuple[int, str, list[str], dict[str, int]]]:
    """Yield the first line of data, separator, headings and roles of each possible header."""
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in separators:
            # A unit set apart, as in "Depth (km)", is not a column.
            text = re.sub(r" (?=[(\[])", "", _spaced([line])[0]) if separator == " " else line
            headings = [cell.strip() for cell in split(text.lstrip("#%! "), separator)]
            if not 1 < len(headings) <= _MAX_COLUMNS:
                continue
            roles = find_roles(headings, mapped)
            if is_header(roles) and roles.keys() >= mapped.keys():
                yield index + 1, separator, headings, roles


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"(?i)[-+]?\d+([.,]\d*)?(e[-+]?\d+)?|nan", cell.strip()))


def _headless(
    lines: list[str], mapped: Mapped, separators: tuple[str, ...]
) -> Iterator[tuple[int, str, list[str], dict[str, int]]]:
    """ZMAP and CSEP files, and any whose columns are given by position, need no header."""
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in separators:
            row = split(_spaced([line])[0] if separator == " " else line, separator)
            numeric = [*map(_is_number, row)]
            roles = {role: at for role, at in mapped.items() if isinstance(at, int)}
            if mapped:
                if not (is_header(roles) and max(roles.values()) < len(row)):
                    continue
                fits = numeric[roles["magnitudes"]]
            elif len(row) in (9, 10, 13) and all(numeric):
                roles = {role: at for at, role in enumerate(_ZMAP[: len(row)])}
                lat, month, day = (float(row[at].replace(",", ".")) for at in (1, 3, 4))
                fits = abs(lat) <= 90 and 1 <= month <= 12 and 1 <= day <= 31
            else:
                roles = {role: at for at, role in enumerate(_CSEP)}
                fits = len(row) in (6, 7) and all(numeric[:3]) and "T" in row[3]
            if fits:
                yield index, separator, [f"column {at}" for at in range(len(row))], roles


def find_table(text: str, mapped: Mapped, sep: str | None) -> Table | None:
    """Return the table under the best header in the first lines, if there is one."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    separators = _SEPARATORS if sep is None else (sep or " ",)
    by_position = mapped and all(isinstance(at, int) for at in mapped.values())
    layouts = [] if by_position else list(_layouts(lines, mapped, separators))
    # A title may mention time and magnitude too; the header names the most, in the fewest words.
    best = max(
        layouts, key=lambda each: (len(each[3]), each[1] != " ", -len(each[2])), default=None
    )
    best = best or next(_headless(lines, mapped, separators), None)
    if best is None:
        return None
    first, separator, headings, roles = best
    if max(roles.values()) >= len(headings) or min(roles.values()) < 0:
        raise ValueError(f"columns= names a position outside the {len(headings)} columns")
    if separator == " ":
        lines = _spaced(lines)
    width, positions = len(headings), list(roles.values())
    # With spaces, only a last column of free text may have more words than its heading.
    overflows = separator == " " and max(positions) < width - 1
    overflows |= headings[-3:] == ["AUTHOR", "TYPE", "MAG"]  # ISC repeats these for each agency
    header = lines[first - 1] if layouts else None
    numbers, picked, skipped = [], [], []
    for line, row in _rows(lines, first, separator):
        if not row or lines[line - 1] == header:
            continue
        if row[0].lower().rstrip(": ") in ("total", "sum"):
            skipped.append(line)
            continue
        if len(row) != width or separator == " ":
            if re.match(r"#\D|#$|</?\w+>", row[0]):
                continue
            short = separator == " " and 2 < len(row) <= max(positions)
            long = not overflows and any(map(str.strip, row[width:]))
            if ((short or long) and row[0][:1] in "0123456789-") or (long and separator != " "):
                raise ValueError(f"line {line} has {len(row)} fields where {width} are expected")
            row += [""] * (width - len(row))
        numbers.append(line)
        picked.append([row[at] for at in positions])
    cells = pd.DataFrame(picked, numbers, list(roles), dtype=str)
    for role in roles:
        cells[role] = cells[role].str.strip()
    names = {role: headings[at] for role, at in roles.items()}
    return Table(cells[(cells != "").any(axis=1)], names, skipped)


def sheets_as_text(content: bytes, sheet: str | int | None) -> Iterator[str]:
    """Yield each sheet of a workbook as tab-separated text, so that one reader serves both."""
    with pd.ExcelFile(io.BytesIO(content)) as book:
        for name in book.sheet_names if sheet is None else [sheet]:
            cells = pd.read_excel(book, name, header=None, dtype=object)
            yield cells.to_csv(sep="\t", header=False, index=False)
