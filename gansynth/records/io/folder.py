"""Grouping the files of a folder into records."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from _fieldquake.checks import one_of
from _fieldquake.files import PathLike
from _fieldquake.names import checked_keywords
from _fieldquake.progress import progress
from _fieldquake.warning import warn
from gansynth.errors import RecordError, SkippedWarning
from gansynth.records.io import agencies, seismic
from gansynth.records.io.channels import Channel, Hints
from gansynth.records.io.label_table import is_label_table, read_labels
from gansynth.records.io.packed import read_packed
from gansynth.records.io.read import TABLE_SUFFIXES, labelled_record, read_channels
from gansynth.records.record import Record

_AGENCY_SUFFIX = re.compile(
    r"\.([avd]t2|asc|v[12][ac]?|smc|sac|m(ini)?seed|(ew|ns|ud)[12]?|npz)", re.IGNORECASE
)
_SIGNATURE_BYTES = 2000  # holds the lines by which an agency's format is known
_FAULTS_NAMED = 5


def _recordings(channels: list[Channel]) -> Iterator[list[Channel]]:
    """Group by recording, and part what one instrument recorded at different times."""
    groups: dict[str, list[list[Channel]]] = {}
    for channel in sorted(channels, key=lambda channel: round(channel.start)):
        runs = groups.setdefault(channel.recording, [])
        if not runs or channel.start >= runs[-1][0].end:
            runs.append([])
        runs[-1].append(channel)
    for runs in groups.values():
        for run in runs:
            yield sorted(run, key=lambda channel: channel.path.name.lower())


def _read_files(paths: list[Path], hints: Hints) -> tuple[list[Record], list[RecordError]]:
    """Return the records in files of one folder, and the faults of those that hold none."""
    if not paths:
        return [], []
    labels = read_labels(paths[0].parent)
    records = []
    channels = []
    faults = []
    for path in progress(paths, desc="reading"):
        try:
            if path.suffix.lower() == ".npz":
                records += read_packed(path, labels)
            else:
                channels += read_channels(path, hints, labels)
        except RecordError as error:
            faults.append(error)
    for group in _recordings(channels):
        try:
            records.append(labelled_record(group, labels, order_given=False))
        except RecordError as error:
            faults.append(error)
    return records, faults


def _is_from_agency(path: Path) -> bool:
    if _AGENCY_SUFFIX.fullmatch(path.suffix) or seismic.format_of(path):
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return agencies.format_of(file.read(_SIGNATURE_BYTES).split("\n")) is not None


def _is_table(path: Path) -> bool:
    is_prose = path.stem.lower().startswith(("readme", "licen"))
    return path.suffix.lower() in TABLE_SUFFIXES and not is_prose


def _candidates(directory: Path, names: list[str]) -> tuple[list[Path], list[Path]]:
    """Return the files in an agency's format, and the plain tables."""
    from_agency = []
    tables = []
    for name in sorted(names):
        path = directory / name
        if name.startswith(".") or not path.is_file() or is_label_table(path):
            continue
        if _is_from_agency(path):
            from_agency.append(path)
        elif _is_table(path):
            tables.append(path)
    return from_agency, tables


@checked_keywords
def read_folder(
    folder: PathLike,
    *,
    units: str | None = None,
    dt: float | None = None,
    sensitivity: float | None = None,
    errors: str = "raise",
) -> list[Record]:
    """Read every record in a folder and below it, in order of name.

    Files are grouped by the earthquake and instrument in their headers; single-column tables by
    their names, such as ``site_H1.txt`` and ``site_V.txt``. Components of unequal length are
    padded with zeros, and a set without a vertical gives a record with two rows. The horizontals
    of files that gansynth wrote keep their order, and others take that of the files' names.

    Parameters
    ----------
    units, dt, sensitivity : optional
        As in `read_record`.
    errors : {"raise", "warn"}
        Whether a faulty file is a `RecordError`, or is left out with a warning. A CSV or text
        file that is no record, beside an agency's files, only ever draws a warning.

    Returns
    -------
    list of Record
    """
    one_of(errors, "value of errors", ("raise", "warn"))
    root = Path(folder)
    hints = Hints(units, dt, sensitivity)
    if not root.is_dir():
        raise FileNotFoundError(f"there is no folder {root}")
    records: list[Record] = []
    skipped: list[RecordError] = []
    for directory, children, names in os.walk(root):
        children[:] = sorted(name for name in children if not name.startswith((".", "__")))
        from_agency, tables = _candidates(Path(directory), names)
        agency_records, agency_faults = _read_files(from_agency, hints)
        table_records, table_faults = _read_files(tables, hints)
        serious = agency_faults if from_agency else table_faults
        if serious and errors == "raise":
            raise serious[0]
        records += agency_records + table_records
        skipped += agency_faults + table_faults
    if skipped:
        listed = "; ".join(map(str, skipped[:_FAULTS_NAMED]))
        warn(f"{len(skipped)} left out: {listed}", SkippedWarning)
    if not records:
        raise RecordError(f"{root} holds no records")
    return sorted(records, key=lambda record: record.name)


def as_records(records: Iterable[Record] | PathLike) -> list[Record]:
    """Accept a folder wherever records are expected."""
    if isinstance(records, str | os.PathLike):
        return read_folder(records)
    listed = list(records)
    if not all(isinstance(record, Record) for record in listed):
        raise TypeError("records must be Record objects, or the path of a folder")
    return listed
