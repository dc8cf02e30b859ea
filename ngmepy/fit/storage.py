"""Saving a fit to one versioned file of plain arrays and JSON, and loading it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.archive import load_archive, save_archive
from _fieldquake.files import PathLike
from ngmepy.fit.hurdle import AnyFit, check_any_fit
from ngmepy.fit.migration import estimate_of_version_1, problem_of_version_1
from ngmepy.fit.results import FittedModel, Functions
from ngmepy.formula import FixedEffects
from ngmepy.formula.r.values import from_python
from ngmepy.inference.standardised import Estimate
from ngmepy.mesh import Mesh1D, Mesh2D, SplineMesh
from ngmepy.model.model import Model
from ngmepy.spec import SPECIFICATIONS, arguments

KIND = "ngmepy fit"
VERSION = 2
_PLAIN = "formula", "column_names", "seed", "n_post_samples", "estimated"
_MESHES = {"Mesh1D": Mesh1D, "Mesh2D": Mesh2D, "SplineMesh": SplineMesh}


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """Return JSON for `value`: itself, or a pair of a tag and its parts. Arrays go to `arrays`."""
    value = from_python(value)
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type) and value in SPECIFICATIONS.values():
        return value.__name__
    kind = type(value).__name__
    if SPECIFICATIONS.get(kind) is type(value):
        return [kind, _encode(arguments(value), arrays)]
    if isinstance(value, Mapping):
        return ["dict", _encode([list(item) for item in value.items()], arrays)]
    if isinstance(value, list | tuple):
        tag = "tuple" if isinstance(value, tuple) else "list"
        return [tag, [_encode(item, arrays) for item in value]]
    if isinstance(value, Mesh1D | Mesh2D):
        _, constructor_arguments = value.__reduce__()
        return [kind, _encode(constructor_arguments, arrays)]
    if sparse.issparse(value):
        matrix = sparse.csr_array(value)
        parts = (matrix.data, matrix.indices, matrix.indptr), matrix.shape
        return ["sparse", _encode(parts, arrays)]
    array = np.asarray(value)
    if array.dtype == object:  # only a pickle could hold it
        array = np.array(array.tolist())
    key = f"array{len(arrays)}"
    arrays[key] = array
    return ["array", key]


def _decode(stored: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Return the value that `_encode` turned into `stored`."""
    if not isinstance(stored, list):
        return stored
    tag, parts = stored
    if tag == "array":
        return arrays[parts]
    if tag in ("list", "tuple"):
        items = [_decode(part, arrays) for part in parts]
        return items if tag == "list" else tuple(items)
    parts = _decode(parts, arrays)
    if tag == "dict":
        return dict(parts)
    if tag == "sparse":
        matrix = sparse.csr_array(*parts)
        matrix.check_format()
        return matrix
    if tag in _MESHES:
        return _MESHES[tag](*parts)
    return SPECIFICATIONS[tag](**parts)


def _encode_index(index: pd.Index | None, arrays: dict[str, np.ndarray]) -> Any:
    """Return JSON for the rows' labels: each level's values, and its type if they are dates."""
    if index is None:
        return None
    levels = []
    for level in map(index.get_level_values, range(index.nlevels)):
        if isinstance(level, pd.DatetimeIndex | pd.PeriodIndex):
            levels.append([level.asi8, str(level.dtype)])
        else:
            values = np.array(level.tolist()) if level.dtype.kind == "O" else level.to_numpy()
            levels.append([values.astype(str) if values.dtype == object else values, None])
    return _encode(levels, arrays)


def _decode_index(stored: Any, arrays: Mapping[str, np.ndarray]) -> pd.Index | None:
    if stored is None:
        return None
    levels = [_level(values, dtype) for values, dtype in _decode(stored, arrays)]
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _level(values: np.ndarray, dtype: str | None) -> pd.Index:
    kind = None if dtype is None else pd.api.types.pandas_dtype(dtype)
    if isinstance(kind, pd.PeriodDtype):
        return pd.PeriodIndex.from_ordinals(values, freq=kind.freq)
    return pd.Index(values) if kind is None else pd.DatetimeIndex(values, dtype=kind)


def _content(fit: FittedModel, arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    return {name: getattr(fit, name) for name in _PLAIN} | {
        "version": VERSION,
        "problem": _encode(fit.model.problem, arrays),
        "effects": fit.effects.to_dict(),
        "labels": fit.model.labels,
        "estimate": _encode(fit.estimate._asdict(), arrays),
        "index": _encode_index(fit.index, arrays),
    }


def save(fit: AnyFit, path: PathLike) -> None:
    """Write a fit, with its data and meshes, to one file, which is replaced in one step.

    Parameters
    ----------
    fit : Fit
    path : str or Path
    """
    arrays: dict[str, np.ndarray] = {}
    content, *others = (_content(part, arrays) for part in check_any_fit(fit).parts)
    if others:
        content["positive"] = others[0]
    save_archive(path, KIND, VERSION, content, arrays)


def read(path: PathLike, functions: Functions | None) -> list[dict[str, Any]]:
    """Return the fields of each `FittedModel` that `save` wrote: one, or the two of a hurdle."""
    content, arrays = load_archive(path, KIND, VERSION)
    parts = [content, content["positive"]] if "positive" in content else [content]
    try:
        found = [_fields(part, arrays) for part in parts]
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    for fields in found:
        fields["effects"] = FixedEffects.from_dict(fields["effects"], functions)
        fields["functions"] = functions
    return found


def _fields(content: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    problem = _decode(content["problem"], arrays)
    parts = _decode(content["estimate"], arrays)
    is_version_1 = content.get("version", 1) == 1
    if is_version_1:
        problem = problem_of_version_1(problem)
        parts["relative_error"] = parts.pop("vagueness")
    model = Model(problem)
    estimate = Estimate(**parts)
    if model.labels != content["labels"] or len(estimate.theta) != len(model.labels):
        raise ValueError("its parameters do not match its model")
    return {name: content[name] for name in (*_PLAIN, "effects")} | {
        "model": model,
        "estimate": estimate_of_version_1(model, estimate) if is_version_1 else estimate,
        "index": _decode_index(content.get("index"), arrays),
    }
