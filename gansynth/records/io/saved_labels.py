"""The labels that travel with a record into its files, and back."""

import unicodedata
from urllib.parse import parse_qsl, urlencode

from gansynth.records.io import text
from gansynth.records.labels import GEOMETRY, distance_type_name, mechanism_name
from gansynth.records.record import Meta

ORDER = "component_order"
"""The label that lists a record's components in order, which the names of its files cannot."""

SAVED = (
    "event",
    "station",
    "magnitude",
    "distance",
    "vs30",
    "mechanism",
    "scale_factor",
    "magnitude_type",
    "distance_type",
    *GEOMETRY,
    "strike",
    "orientation",
    "lowest_usable_hz",
    "source",
    "pulse",
    "pulse_period",
    "pulse_angle",
    "vertical_scale_factor",
    "matched",
    "turned_by",
    ORDER,
)
_WORDS = ("event", "station", "magnitude_type", "orientation", "source", "units", ORDER)
_NAMES = {"mechanism": mechanism_name, "distance_type": distance_type_name}
_FLAGS = ("pulse", "matched")
_TRUE = ("true", "yes", "y", "1", "1.0")


def label_value(name: str, cell: str, line_number: int) -> str | float | bool:
    """Return the value of a label from its text."""
    if name in _WORDS:
        return unicodedata.normalize("NFC", cell)  # or one earthquake could count as two
    if name in _FLAGS:
        return cell.lower() in _TRUE
    if name not in _NAMES:
        return text.number(cell.replace(",", "."), line_number)
    try:
        return _NAMES[name](cell)
    except ValueError as error:
        raise ValueError(f"line {line_number}: {error}") from None


def saved(meta: Meta) -> Meta:
    """Return the known labels among those that are saved."""
    return {name: meta[name] for name in SAVED if meta.get(name) is not None}


def written_order(labels: Meta) -> list[str]:
    """Return the components in the order of the record that was written, if `labels` say."""
    return labels.get(ORDER, "").split()


def encode(labels: Meta) -> str:
    """Return labels as one word, so that nothing splits it or runs a name as a formula."""
    return urlencode(labels)


def decode(word: str) -> Meta:
    """Undo `encode` for the first line of a file. A later release's labels are passed over."""
    known = (*SAVED, "samples")
    return {name: label_value(name, cell, 1) for name, cell in parse_qsl(word) if name in known}
