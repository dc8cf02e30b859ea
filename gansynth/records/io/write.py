"""Writing records as PEER AT2, as CSV, and as the single column that OpenSees reads."""

import contextlib
import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from _fieldquake.checks import one_of
from _fieldquake.files import PathLike, atomic_path
from _fieldquake.names import checked_keywords
from _fieldquake.warning import warn
from gansynth.arguments import MAX_COMPONENTS
from gansynth.errors import DriftWarning, GansynthWarning
from gansynth.records.directions import is_down, is_vertical
from gansynth.records.drift import drifts
from gansynth.records.io import peer
from gansynth.records.io.channels import QUANTITY_TAGS
from gansynth.records.io.label_table import read_labels
from gansynth.records.io.saved_labels import ORDER, SAVED, encode, saved
from gansynth.records.io.table import META_PREFIX
from gansynth.records.record import Meta, Record
from gansynth.records.units import QUANTITIES, SI_UNITS, to_si

FORMATS = ("at2", "csv", "opensees")
_TABLE_SUFFIXES = {"csv": ".csv", "opensees": ".txt"}
_PEER_SUFFIXES = {quantity: suffix.upper() for suffix, quantity in peer.SUFFIXES.items()}
_PEER_UNITS = {"acceleration": "g", "velocity": "cm/s", "displacement": "cm"}
_PEER_ROW = ["%15.7E"] * 5
_PEER_SMALLEST = 1e-99  # a third digit of exponent would overflow the field
_NO_DATE = "00/00/0000"  # other programs expect four fields, and a date in the second

File = tuple[Path, str]
"""A path and the text to write there."""


class _Output(NamedTuple):
    """One quantity, as it is to be written."""

    format: str
    quantity: str
    units: str

    def path(self, stem: Path, label: str = "") -> Path:
        name = f"{stem.name}_{label}" if label else stem.name
        if self.format == "at2":
            return stem.with_name(name + _PEER_SUFFIXES[self.quantity])
        return stem.with_name(name + QUANTITY_TAGS[self.quantity] + _TABLE_SUFFIXES[self.format])


def _outputs(format: str, quantity: str, units: str | None) -> list[_Output]:
    """Check the arguments, and return what they ask to be written."""
    format = one_of(format.lower(), "format", FORMATS)
    one_of(quantity, "quantity", (*QUANTITIES, "all"))
    if quantity == "all" and units is not None:
        raise ValueError("units cannot fit all three quantities; write them one at a time")
    defaults = _PEER_UNITS if format == "at2" else SI_UNITS
    if format == "at2" and units not in (None, defaults.get(quantity)):
        suffix = _PEER_SUFFIXES[quantity][1:]
        raise ValueError(f"{suffix} files are always in {defaults[quantity]}, not {units}")
    if units is not None:
        to_si(units, quantity)
    quantities = QUANTITIES[::-1] if quantity == "all" else (quantity,)
    return [_Output(format, name, units or defaults[name]) for name in quantities]


def check_format(format: str, quantity: str, units: str | None) -> None:
    """Refuse what `write_records` would refuse, so that long work can fail early."""
    _outputs(format, quantity, units)


def _safe(text: object) -> str:
    """Keep a name from leaving its folder, splitting a header or starting a spreadsheet formula."""
    return re.sub(r"[^\w.-]+", "_", str(text)).strip("._-")


def _components(record: Record) -> list[str]:
    """Return labels under which each row is read again as what it is."""
    labels = [_safe(label) or f"H{row + 1}" for row, label in enumerate(record.components)]
    if len(labels) == MAX_COMPONENTS and not any(map(is_vertical, labels)):
        labels[-1] = "V"
    # A record's vertical is up whatever its name, and a reader would turn one called down.
    return ["UP" if is_down(label) else label for label in labels]


def _facts(record: Record) -> Meta:
    """Return the labels to write. A bare series has no direction, and goes by its file's name."""
    if len(record.acc) == 1 and "components" not in record.meta:
        return saved(record.meta)
    return saved(record.meta) | {ORDER: " ".join(_components(record))}


def _rows(values: np.ndarray, cells: list[str]) -> str:
    """Format all values in one operation, several times faster than `numpy.savetxt`."""
    n_full_rows, n_left = divmod(values.size, len(cells))
    template = ("".join(cells) + "\n") * n_full_rows
    if n_left:
        template += "".join(cells[:n_left]) + "\n"
    return template % tuple(values.ravel().tolist())


def _peer_step(dt: float) -> str:
    """Return PEER's field of eight columns, as in ``   .0050``.

    A step with more digits keeps the blank after ``DT=``, which OpenSees needs, and runs on to
    the right, where a reader of fixed columns loses only its last digits.
    """
    whole, _, decimals = np.format_float_positional(dt, 9, fractional=False).partition(".")
    return f" {whole.lstrip('0')}.{decimals.rstrip('0'):0<4}".rjust(8)


def _peer(record: Record, name: str, label: str, values: np.ndarray, output: _Output) -> str:
    # OpenSees reads each line as a Tcl list, which a quote or a brace would break.
    event = re.sub(r"[^\w.()/-]+", " ", str(record.meta.get("event", ""))).strip()
    date = re.sub(r"[^\d/]", "", str(record.meta.get("date", "")))
    header = (
        f"{peer.TITLE} {encode(_facts(record))}".strip(),
        f"{event}, {date if '/' in date else _NO_DATE}, {name}, {label}",
        f"{output.quantity} TIME SERIES IN UNITS OF {output.units}".upper(),
        f"NPTS={values.size:7d}, DT={_peer_step(record.dt)} SEC",
    )
    printable = np.where(np.abs(values) < _PEER_SMALLEST, 0.0, values)
    return "\n".join([*header, _rows(printable, _PEER_ROW)])


def _csv(record: Record, labels: list[str], values: np.ndarray, units: str) -> str:
    comment = META_PREFIX + encode(_facts(record) | {"samples": values.shape[1]})
    headings = ",".join(["time (s)", *(f"{label} ({units})" for label in labels)])
    body = _rows(np.vstack([record.time, values]).T, ["%.10g", *[",%.7e"] * len(values)])
    return "\n".join([comment, headings, body])


def _files(record: Record, stem: Path, output: _Output) -> list[File]:
    """Return the files of one quantity of a record."""
    if output.quantity == "displacement" and drifts(record.acc, record.dt).any():
        warn(f"the displacement of {record.name} drifts; correct it with process", DriftWarning)
    values = record.series(output.quantity) / to_si(output.units, output.quantity)
    labels = _components(record)
    if output.format == "csv":
        return [(output.path(stem), _csv(record, labels, values, output.units))]
    files = []
    for label, row in zip(labels, values, strict=True):
        if output.format == "at2":
            content = _peer(record, _safe(stem.name), label, row, output)
        else:
            content = _rows(row, ["%.7e"])
        files.append((output.path(stem, label), content))
    return files


def _write_all(files: Iterable[File], overwrite: bool) -> list[Path]:
    """Give no file its name until all are written, so that a failure leaves no partial set."""
    written: dict[str, Path] = {}
    with contextlib.ExitStack() as pending:
        for path, content in files:
            name = path.name.lower()  # some file systems ignore case
            if name in written:
                raise ValueError(f"two series would both be written to {path}; rename one")
            written[name] = path
            scratch = pending.enter_context(atomic_path(path, overwrite=overwrite))
            scratch.write_text(content, "utf-8")
    return list(written.values())


@checked_keywords
def write_record(
    record: Record,
    path: PathLike,
    format: str | None = None,
    *,
    quantity: str | None = None,
    units: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a record's acceleration, velocity or displacement.

    Parameters
    ----------
    record : Record
    path : path
        AT2 and OpenSees files hold one component, so ``motion.AT2`` becomes ``motion_H1.AT2``
        and so on if there are several.
    format : {"at2", "csv", "opensees"}, optional
        By default from the suffix: .AT2, .VT2 or .DT2; .csv; .txt.
    quantity : {"acceleration", "velocity", "displacement", "all"}, optional
        By default acceleration, or what the suffix .VT2 or .DT2 says. With several files,
        tables of velocity and displacement are named as ``motion.vel.csv``, ``motion.disp.csv``.
    units : str, optional
        For CSV and OpenSees, metres and seconds unless given. PEER's are g, cm/s and cm.

    Returns
    -------
    list of Path
        The files written.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    formats = {end: name for name, end in _TABLE_SUFFIXES.items()}
    implied = "at2" if suffix in peer.SUFFIXES else formats.get(suffix)
    format = format or implied
    if format is None:
        raise ValueError(f"end {path} in .AT2, .csv or .txt, or give a format")
    promised = peer.SUFFIXES.get(suffix)
    if promised and quantity not in (None, "all", promised):
        raise ValueError(f"a {path.suffix} file holds {promised}, not {quantity}")
    stem = path.with_suffix("") if implied else path
    outputs = _outputs(format, quantity or promised or "acceleration", units)
    files = [file for output in outputs for file in _files(record, stem, output)]
    if len(files) == 1 and suffix:
        files = [(path, content) for _, content in files]
    return _write_all(files, overwrite)


def _cell(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    return re.sub(r"^(?=[\s=+@-])", "'", value) if isinstance(value, str) else value


def csv_text(headings: list[str], rows: Iterable[Iterable[object]]) -> str:
    """Return a table in which text stays text."""
    table = io.StringIO()
    writer = csv.writer(table, lineterminator="\n")
    writer.writerow(headings)
    writer.writerows(map(_cell, row) for row in rows)
    return table.getvalue()


def _index(rows: list[dict[str, object]]) -> str:
    """Return the text of metadata.csv: the usual columns, and the labels that any record has."""
    usual = SAVED[: SAVED.index("scale_factor") + 1]
    labels = [name for name in SAVED if name in usual or any(name in row for row in rows)]
    columns = ["file", "dt_s", "samples", "units", *labels]
    headings = ["scaled_by" if name == "scale_factor" else name for name in columns]
    return csv_text(headings, ([row.get(name, "") for name in columns] for row in rows))


def _folder_files(records: Iterable[Record], index: Path, outputs: list[_Output]) -> Iterator[File]:
    """Yield the files of each record as it arrives, and then their index."""
    rows = []
    for number, record in enumerate(records, 1):
        name = _safe(record.meta.get("name", "")) or f"record_{number:04d}"
        facts = _facts(record) | {"dt_s": record.dt, "samples": record.acc.shape[1]}
        for output in outputs:
            for path, content in _files(record, index.parent / name, output):
                rows.append(facts | {"file": path.name, "units": output.units})
                yield path, content
    yield index, _index(rows)


@checked_keywords
def write_records(
    records: Iterable[Record],
    folder: PathLike,
    format: str = "at2",
    *,
    quantity: str = "acceleration",
    units: str | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write records into a folder, each under its name, as `write_record` does.

    A ``metadata.csv`` lists each file with its time step, length, units and labels, which an
    OpenSees file cannot hold. Either every file is written or none is.

    Returns
    -------
    list of Path
        The files written, with ``metadata.csv`` last.
    """
    outputs = _outputs(format, quantity, units)
    index = Path(folder) / "metadata.csv"
    if index.exists() and not overwrite:
        raise FileExistsError(f"{index} exists; choose another folder or ask to overwrite it")
    index.parent.mkdir(parents=True, exist_ok=True)
    earlier = read_labels(index.parent) if index.exists() else {}
    written = _write_all(_folder_files(records, index, outputs), overwrite)
    stale = sorted(earlier.keys() - {path.name.lower() for path in written})
    if stale:
        warn(
            f"{folder} still holds {len(stale)} files of the set before, such as {stale[0]}",
            GansynthWarning,
        )
    return written
