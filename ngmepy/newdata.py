"""Adding rows to a fitted model, so that it can predict them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.names import suggest
from ngmepy.columns import as_frame, as_labels, as_map
from ngmepy.formula import Expression, ModelMatrix, Scope
from ngmepy.model.model import Model
from ngmepy.model.problem import Term
from ngmepy.results import Fit
from ngmepy.terms import read_map


def _length(map: Any) -> int:
    return (map[0] if isinstance(map, tuple) else map).shape[0]


def _new_map(term: Term, given: Any, scope: Scope, functions: Any) -> Any:
    """Return a term's map on the new rows, from what was given or else from the new data."""
    if given is not None:
        if term.A is not None:
            return sparse.csr_array(given, dtype=float)
        if term.encoding and (frame := _named_columns(given)) is not None:
            scope, given = Scope(frame), None
        else:
            found = read_map(given, scope)
            one_point = (
                isinstance(found, np.ndarray)
                and found.shape == getattr(term.map, "shape", (0, 0))[1:]
            )
            return found[None] if one_point else found
    if scope.data is not None and term.A is None:
        if term.encoding:
            return as_map(
                ModelMatrix.from_dict(term.encoding, functions).transform(scope, len(scope.data))
            )
        source = Expression(term.source) if term.source else None
        if source and all(name in scope.data for name in source.variables):
            value = source.evaluate(scope)
            return read_map([value] if isinstance(value, str) else value, scope)
    wanted = "its map" if term.A is None else "its matrix A"
    raise ValueError(
        f"the term {term.name!r} needs {wanted} at the new rows: pass map={{{term.name!r}: ...}}"
    )


def _named_columns(given: Any) -> pd.DataFrame | None:
    return as_frame(given) if isinstance(given, Mapping) or hasattr(given, "columns") else None


def _join(old: Any, new: Any, name: Any) -> Any:
    if isinstance(old, tuple):
        if not isinstance(new, tuple):
            if new.ndim != 2:
                raise ValueError(f"the map of {name!r} must be a pair, as in the fit")
            new = new[:, 0], as_map(new[:, 1:])
        return tuple(_join(a, b, name) for a, b in zip(old, new, strict=True))
    new = np.column_stack(new) if isinstance(new, tuple) else new
    if old.shape[1:] != new.shape[1:] or (old.dtype.kind == "U") != (new.dtype.kind == "U"):
        found, wanted = (
            f"{x[0].size} column(s) of {'labels' if x.dtype.kind == 'U' else 'numbers'}"
            for x in (new, old)
        )
        raise ValueError(f"the new map of {name!r} has {found}, but the fit had {wanted}")
    return np.concatenate([old, new])


def _extend(
    term: Term, new: Any, n: int, group: np.ndarray | None, replicate: np.ndarray | None
) -> Term:
    """Add `n` rows to a term. With no map for them, it does not apply to them."""

    def padded(old: Any) -> Any:
        if isinstance(old, tuple):
            return tuple(map(padded, old))
        return None if old is None else np.concatenate([old, np.repeat(old[:1], n, axis=0)])

    subset = np.append(
        np.ones(term.n, bool) if term.subset is None else term.subset, np.full(n, new is not None)
    )
    changes: dict[str, Any] = {"subset": subset, "map": term.map}
    if term.A is not None:
        if new is not None and new.shape[1] != term.A.shape[1]:
            raise ValueError(f"the new A of {term.name!r} must have {term.A.shape[1]:,} columns")
        rows = sparse.csr_array((n, term.A.shape[1])) if new is None else new
        changes["A"] = sparse.vstack([term.A, rows], "csr")
    if term.A is None and new is not None:
        changes["map"] = _join(term.map, new, term.name)
    elif _length(term.map) == term.n:
        changes["map"] = padded(term.map)
    for name, labels in ("group", group), ("replicate", replicate):
        old = getattr(term, name)
        changes[name] = padded(old) if old is None or labels is None else np.append(old, labels)
    return replace(term, **changes)


def _labels(
    fit: Fit, name: str, given: Any, data: pd.DataFrame | None, n: int
) -> np.ndarray | None:
    """Return labels for the new rows: as given, one for all, or from the column the fit used."""
    if given is None and data is not None and fit.column_names.get(name) in data:
        given = fit.column_names[name]
    is_column = isinstance(given, str) and data is not None and given in data
    if given is not None and not is_column and np.ndim(given) == 0:
        given = [given] * n
    return as_labels(given, name, data, n)


def extend(
    fit: Fit, map: Any, data: Any, group: Any, replicate: Any, terms: list[Any], fixed: bool
) -> Model:
    """Return the fitted model with new rows, which have the `terms` named and perhaps X."""
    problem, frame = fit.model.problem, as_frame(data)
    scope, names = Scope(frame), [term.name for term in problem.terms]
    if map is not None and not isinstance(map, Mapping):
        if len(terms) != 1:
            raise ValueError(f"map must be a dict with an entry for each of the terms {terms}")
        map = {terms[0]: map}
    for name in (map or {}).keys() - set(names):
        raise ValueError(f"map names {name!r}, which is not a term; {suggest(name, names)}")
    maps = {
        term.name: _new_map(term, (map or {}).get(term.name), scope, fit.functions)
        for term in problem.terms
        if term.name in terms or (frame is None and term.name in (map or {}))
    }
    lengths = {f"the map of {name!r}": _length(each) for name, each in maps.items()}
    lengths |= {} if frame is None or frame.columns.empty else {"data": len(frame)}
    if len(set(lengths.values())) != 1:
        raise ValueError(f"the new rows must have one length; got {lengths}")
    (n,) = set(lengths.values())

    groups, labels = (
        _labels(fit, "group", group, frame, n),
        _labels(fit, "replicate", replicate, frame, n),
    )
    for latent in fit.model.latents:
        if (
            latent.name in terms
            and groups is None
            and (latent.structure.field_names or latent.term.which_group)
        ):
            raise ValueError(f"the term {latent.name!r} needs group=, the label of each new row")
        if latent.name in terms and latent.term.replicate is not None and labels is None:
            raise ValueError(
                f"the term {latent.name!r} needs replicate=, the label of each new row"
            )
    if groups is not None and problem.group is not None:
        for stray in set(groups.tolist()) - set(known := np.unique(problem.group).tolist()):
            if not any(stray in latent.structure.field_names for latent in fit.model.latents):
                raise ValueError(f"the fit has no group {stray!r}; {suggest(stray, known)}")
    levels, codes = problem.replicates, np.zeros(n, int)
    by_term = len(levels) == 1 and any(term.replicate is not None for term in problem.terms)
    if labels is not None and not by_term:
        if isinstance(replicate, int) and replicate == 0 and "0" not in levels:
            raise ValueError(f"replicate takes a label, not a position; the first is {levels[0]!r}")
        levels = list(dict.fromkeys([*levels, *labels.tolist()]))
        codes = pd.Index(levels).get_indexer(labels)
    X, offset = np.zeros((n, len(problem.columns))), np.zeros(n)
    if fixed:
        X, offset = fit.effects.transform(scope, n, groups).to_numpy(), fit.effects.offset(scope, n)
    extended = [
        _extend(term, maps.get(term.name) if term.name in terms else None, n, groups, labels)
        for term in problem.terms
    ]
    return Model(
        replace(
            problem,
            y=np.append(problem.y, np.full(n, np.nan)),
            X=np.vstack([problem.X, X]),
            offset=np.append(problem.offset, offset),
            terms=extended,
            replicate=np.append(problem.replicate, codes),
            replicates=levels,
        )
    )
