"""Reading the files of one record, in whichever format they are."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from _fieldquake.files import PathLike
from _fieldquake.names import checked_keywords
from gansynth.errors import RecordError
from gansynth.records.io import agencies, csmip, esm, peer, seismic, table, text
from gansynth.records.io.channels import Channel, Hints, assemble, plain_stem, split_stem
from gansynth.records.io.label_table import LabelTable, read_labels
from gansynth.records.record import Meta, Record
from gansynth.records.units import G

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_IMPOSSIBLE_PEAK = 50 * G  # the strongest shaking on record is about 4 g
_PROMISES = {".v2": "CSMIP V2", ".sac": "SAC", ".mseed": "miniSEED", ".miniseed": "miniSEED"}


def _parse_text(path: Path, lines: list[str], hints: Hints) -> list[Channel]:
    suffix = path.suffix.lower()
    if not any(map(str.strip, lines)):
        raise ValueError("the file is empty")
    if agency := agencies.format_of(lines):
        as_table = agency.is_table and hints.units and not agencies.is_installed()
        return table.parse(path, lines, hints) if as_table else agencies.parse(path, lines, agency)
    if esm.recognises(lines):
        return esm.parse(path, lines)
    if csmip.recognises(lines):
        return csmip.parse(path, lines)
    if peer.recognises(lines) or suffix in peer.SUFFIXES:
        return peer.parse(path, lines, hints)
    if suffix in _PROMISES:
        raise ValueError(f"it is truncated, or is not the {_PROMISES[suffix]} that its name says")
    if "\0" in lines[0]:
        raise ValueError("it is not in a known format, nor UTF-8 text")
    return table.parse(path, lines, hints)


def _parse(path: Path, hints: Hints) -> list[Channel]:
    if name := seismic.format_of(path):
        return seismic.parse(path, name, hints)
    return _parse_text(path, text.read_lines(path), hints)


def read_channels(path: Path, hints: Hints, labels: LabelTable) -> list[Channel]:
    """Return every series in a file; any fault becomes a `RecordError` that names the file."""
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            channels = _parse(path, hints.listed(labels.get(path.name.lower(), {})))
            peak = max(np.abs(channel.acceleration()).max() for channel in channels)
        if not peak < _IMPOSSIBLE_PEAK:
            raise ValueError(f"its peak would be {peak / G:.3g} g, so its units are mislabelled")
    except ValueError as error:
        raise RecordError(f"{path}: {error}") from error
    return channels


def _record_name(channels: list[Channel]) -> str:
    """Return what the names of a record's files share."""
    paths = [channel.path for channel in channels]
    stems = sorted({plain_stem(path) for path in paths})
    without_direction = {split_stem(c.path, [c.label])[0] for c in channels}
    if len(stems) > 1 and len(without_direction) == 1:
        shared = without_direction.pop()
    else:
        shared = os.path.commonprefix(stems)  # noqa: RUF071 - these are names, not paths
    return shared.rstrip("_-. ") or plain_stem(paths[0])


def labelled_record(channels: list[Channel], labels: LabelTable, *, order_given: bool) -> Record:
    """Assemble channels, name the record after its files, and add the labels listed for them."""
    paths = [channel.path for channel in channels]
    name = _record_name(channels)
    listed: Meta = {"name": name}
    for path in paths:
        # PEER's report lists only the AT2 file, also for its VT2 and DT2.
        for key in (name, path.stem, f"{path.stem}.at2", path.name):
            listed |= labels.get(key.lower(), {})
    for hint in ("units", "dt"):
        listed.pop(hint, None)
    return assemble(channels, listed, order_given=order_given)


@checked_keywords
def read_record(
    path_or_paths: PathLike | Iterable[PathLike],
    *,
    units: str | None = None,
    dt: float | None = None,
    sensitivity: float | None = None,
) -> Record:
    """Read one record from just the files given.

    The formats are PEER AT2, VT2 and DT2, ESM and AFAD ASCII, CSMIP V2 and plain tables; with
    ObsPy K-NET, miniSEED and SAC; and with the extra ``agencies`` those of other national
    networks. Labels come from the headers, and from a ``_SearchResults.csv`` or ``metadata.csv``
    in the same folder.

    Parameters
    ----------
    path_or_paths : path or sequence of paths
    units : str, optional
        Such as "g" or "cm/s2", for files that do not state theirs. Units are never guessed.
    dt : float, optional
        Time step in seconds, for tables without a column of time.
    sensitivity : float, optional
        Counts per m/s^2 (or per `units`), for raw miniSEED and SAC. The offset is removed.

    Returns
    -------
    Record
        With the horizontals in the order given, and the vertical last.

    Raises
    ------
    RecordError
        If a file is truncated, mislabelled or ambiguous, or the files are of different records.
    """
    given = [path_or_paths] if isinstance(path_or_paths, str | os.PathLike) else path_or_paths
    paths = [Path(path) for path in given]
    hints = Hints(units, dt, sensitivity)
    if not paths:
        raise ValueError("no file was given")
    if paths[0].is_dir():
        raise IsADirectoryError(f"{paths[0]} is a folder; read_folder reads those")
    labels = read_labels(paths[0].parent)
    channels = [channel for path in paths for channel in read_channels(path, hints, labels)]
    # Only headers can show that files are of different records; tables may have any name.
    named = {channel.recording: channel.path for channel in channels if "station" in channel.meta}
    if len(named) > 1:
        found = "; ".join(f"{path} is {recording}" for recording, path in named.items())
        raise RecordError(f"the files are of different records: {found}")
    return labelled_record(channels, labels, order_given=True)
