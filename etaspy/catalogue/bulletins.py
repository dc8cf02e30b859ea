"""The formats that ObsPy reads: QuakeML, ISF, NDK, Nordic and others."""

import io
import warnings
from typing import Any

import numpy as np
import pandas as pd


def _preferred(chosen: Any, candidates: list[Any], origin: Any = None) -> Any:
    """The agency's own choice, or else one that belongs to the origin, or else the first."""
    own = [each for each in candidates if origin and each.origin_id == origin.resource_id]
    return chosen or next(iter(own + candidates), None)


def _without_types(content: bytes) -> tuple[bytes, dict[str, str]]:
    """Take the event types out of QuakeML, as ObsPy drops an event whose type is not standard."""
    from lxml import etree

    root, kinds = etree.fromstring(content, etree.XMLParser(resolve_entities=False)), {}
    for kind in root.findall(".//{*}event/{*}type"):
        kinds[kind.getparent().get("publicID")] = (
            (kind.text or "").strip().lower().replace("_", " ")
        )
        kind.getparent().remove(kind)
    return etree.tostring(root), kinds


def read_bulletin(content: bytes, notes: list[str]) -> pd.DataFrame:
    try:
        with warnings.catch_warnings(action="ignore"):
            import obspy
    except ImportError as error:
        raise ImportError(
            "this format is read by ObsPy: pip install 'fieldquake[obspy]'"
        ) from error
    # Given a name, ObsPy would expand wildcards and fetch addresses; given bytes, it only reads.
    with warnings.catch_warnings(record=True, action="always") as remarks:
        try:
            content, types = (
                _without_types(content) if b"quakeml" in content[:2000] else (content, {})
            )
            bulletin = obspy.read_events(io.BytesIO(content))
        except Exception as error:  # its readers raise anything, bare Exception included
            raise ValueError("it is damaged, or in no format that ObsPy knows") from error
    if ignored := [str(r.message) for r in remarks if "event will be ignored" in str(r.message)]:
        notes.append(f"ObsPy left out {len(ignored):,} event(s): {ignored[0]}")
    rows = []
    for event in bulletin:
        origin = _preferred(event.preferred_origin(), event.origins)
        if origin is None or origin.time is None:
            continue
        size = _preferred(event.preferred_magnitude(), event.magnitudes, origin)
        place = (origin.longitude, origin.latitude, origin.depth)
        kind = types.get(str(event.resource_id), event.event_type or "")
        rows.append((origin.time.datetime, size and size.mag, *place, kind))
    if len(rows) < len(bulletin):
        notes.append(f"{len(bulletin) - len(rows):,} event(s) without an origin time were left out")
    if not rows:
        raise ValueError("it holds no event")
    time, *numbers, kinds = zip(*rows, strict=True)
    magnitudes, lon, lat, metres = np.array(numbers, float)
    columns = {"time": np.array(time, "M8[us]"), "magnitudes": magnitudes, "lon": lon, "lat": lat}
    return pd.DataFrame(columns | {"depth": metres / 1000, "event_type": kinds})
