"""R's answers on disk: one JSON file for each source, with a line for each case and input."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import ngmepy as ng
from parity.case import Answer, Case, digest
from parity.sources import Source

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
FOLDER = ROOT / "parity" / "recordings"


def decode(value: Any) -> Any:
    """Turn what `plain` in helpers.R made into arrays, data frames and meshes."""
    if isinstance(value, list):
        return np.array(value)
    if not isinstance(value, dict):
        return value
    parts = {name: decode(part) for name, part in value.items()}
    match parts.pop(".type", None):
        case "mesh":
            return ng.Mesh2D(**parts)
        case "frame":
            columns = parts["columns"].items()
            return pd.DataFrame({name: pd.Series(values) for name, values in columns})
        case "factor":
            return pd.Categorical(parts["values"], parts["levels"], parts["ordered"])
        case "sparse":
            entries = np.zeros(parts["shape"].prod())
            entries[np.asarray(parts["at"], int)] = parts["x"]
            return entries.reshape(parts["shape"], order="F")
    return parts


def as_answer(raw: Mapping[str, Any]) -> Answer:
    """Read an answer as the worker wrote it."""
    return Answer(**{name: decode(part) for name, part in {"value": None, **raw}.items()})


@cache
def _read(path: Path) -> dict[str, Any]:
    return json.loads(path.read_text()) if path.exists() else {}


def recorded(case: Case) -> Answer:
    """Return R's recorded answer, provided that it answers the R code that the case has today."""
    entries = _read(FOLDER / f"{case.source.name}.json")
    entry = dict(entries.get(case.name, {}))
    if entry.pop("code", None) != digest(case.given, case.r):
        raise LookupError("this R code has no recording; make one with --record")
    return as_answer(entry | {"given": entries[entry["given"]]})


def record(source: Source, answers: Mapping[str, Any], cases: Sequence[Case]) -> None:
    """Add `answers` to the source's file, and drop the entries that none of `cases` uses."""
    path = FOLDER / f"{source.name}.json"
    old, new = _read(path), {}
    for case in cases:
        if case.source != source or case.reference:
            continue
        if answer := answers.get(case.name):
            # Keyed by content: another version of R may make other inputs from the same code.
            key = f"given {digest(json.dumps(answer['given']))}"
            new[key] = answer["given"]
            new[case.name] = answer | {"given": key, "code": digest(case.given, case.r)}
        elif entry := old.get(case.name):
            new |= {entry["given"]: old[entry["given"]], case.name: entry}
    lines = (f'"{key}":{json.dumps(new[key], separators=(",", ":"))}' for key in sorted(new))
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    _read.cache_clear()
