"""Adding rows to a fitted model, so that it can predict them.

The new rows go below the data, with a missing response. Building the model again then gives them
their basis rows, and gives an autoregression or a random effect the nodes that they need.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.names import suggest
from _fieldquake.warning import warn
from ngmepy.errors import NgmeWarning, SizeError
from ngmepy.fit.results import FittedModel
from ngmepy.formula import FormulaError, ModelMatrix, Scope
from ngmepy.formula.r.evaluator import Evaluator
from ngmepy.model.columns import as_frame, as_labels
from ngmepy.model.latent import Latent
from ngmepy.model.maps import Map as ReadMap
from ngmepy.model.maps import as_map
from ngmepy.model.measurement import Measurement
from ngmepy.model.model import Model
from ngmepy.model.problem import Problem, Term
from ngmepy.model.sources import at_new_rows

Map = Any
"""Where a term is read: an array, a pair of arrays for a product model, or a sparse matrix A."""

Labels = ArrayLike | str | None
"""One label, one for each row, or the name of a column."""

_ADVICE = "add the rows to the data with a missing response before fitting"


@dataclass(frozen=True)
class _NewRows:
    """What is known of the `n` new rows; `maps` is keyed by the name of the term."""

    n: int
    scope: Scope
    maps: dict[str, Map]
    group: np.ndarray | None
    replicate: np.ndarray | None
    functions: Mapping[str, Any] | None


def extend(
    fit: FittedModel,
    map: Map | Mapping[str, Map] | None,
    data: object,
    group: Labels,
    replicate: Labels,
    terms: Collection[str],
    fixed: bool,
    with_offset: bool,
) -> Model:
    """Return the fitted model with new rows below its data.

    The first four arguments are those of `predict`. Only the `terms` named apply to the new rows,
    the fixed effects do only if `fixed`, and the formula's offset only if `with_offset`.
    """
    problem = fit.model.problem
    new = _read_rows(fit, map, data, group, replicate, terms)
    if new.replicate is None and len(problem.replicates) > 1 and terms:
        first = problem.replicates[0]
        warn(
            f"no replicate= was given, so the new rows belong to the first, {first!r}", NgmeWarning
        )
    codes, levels = _replicate_codes(problem, new, replicate)
    X = sparse.csr_array((new.n, len(problem.columns)))
    if fixed:
        X = fit.effects.transform(new.scope, new.n, new.group)
    offset = _offset(fit, new) if with_offset else np.zeros(new.n)
    groups = None
    if new.group is not None and problem.group is not None:
        groups = np.append(problem.group, new.group)
    extended = replace(
        problem,
        y=np.append(problem.y, np.full(new.n, np.nan)),
        X=sparse.vstack([problem.X, X], "csr"),
        offset=np.append(problem.offset, offset),
        terms=[
            _extend_term(latent, problem, new)
            if latent.name in terms
            else _skip(latent.term, new.n)
            for latent in fit.model.latents
        ],
        group=groups,
        replicate=np.append(problem.replicate, codes),
        replicates=levels,
    )
    try:
        return Model(extended)
    except SizeError as error:
        raise ValueError(
            f"the new rows need new nodes, which the model cannot gain ({error}); {_ADVICE}"
        ) from None


def new_noise(model: Model) -> Measurement:
    """Return the measurement noise of the rows that `extend` added, which are independent.

    A new row takes the noise of the first row of its group, so that must be the whole group's.
    """
    noise = model.measurement
    n_fitted = model.problem.n_fitted
    example = _first_row_of_group(model.problem)
    bases = [block.basis for block in noise.blocks.values() if block.basis is not None]
    unknown_group = example.max() >= n_fitted
    varies = any(unknown_group or (basis[example[:n_fitted]] != basis).any() for basis in bases)
    if noise.noise.fix_V or varies:
        raise ValueError(
            f"the measurement noise varies by row, so it is unknown at new rows; {_ADVICE}"
        )
    n = len(example) - n_fitted
    return replace(
        noise,
        h=np.ones(n),
        group=np.arange(n),
        V=np.ones(n),
        pairs=noise.pairs[:, :0],
        subset=example[n_fitted:],
    )


def _first_row_of_group(problem: Problem) -> np.ndarray:
    if problem.group is None:
        return np.zeros(len(problem.y), int)
    _, first_rows, codes = np.unique(problem.group, return_index=True, return_inverse=True)
    return first_rows[codes]


def _read_rows(
    fit: FittedModel,
    map: Map | Mapping[str, Map] | None,
    data: object,
    group: Labels,
    replicate: Labels,
    terms: Collection[str],
) -> _NewRows:
    frame = as_frame(data)
    scope = Scope(frame)
    given = _maps_by_name(fit.model.problem, map, terms)
    # Without data, the map of a term that is left out still tells the number of rows.
    needed = {*terms, *given} if frame is None else terms
    maps = {
        str(term.name): _new_map(term, given.get(str(term.name)), scope, fit.functions)
        for term in fit.model.problem.terms
        if term.name in needed
    }
    n = _common_length(maps, frame)
    groups = _labels(fit, "group", group, frame, n)
    if groups is not None:
        _check_groups(fit.model, groups)
    replicates = _labels(fit, "replicate", replicate, frame, n)
    return _NewRows(n, scope, maps, groups, replicates, fit.functions)


def _maps_by_name(
    problem: Problem, map: Map | Mapping[str, Map] | None, terms: Collection[str]
) -> Mapping[str, Map]:
    if map is None:
        return {}
    if not isinstance(map, Mapping):
        if len(terms) != 1:
            raise ValueError(f"map must be a dict with an entry for each of the terms {terms}")
        return dict.fromkeys(terms, map)
    names = [term.name for term in problem.terms]
    for name in map:
        if name not in names:
            raise ValueError(f"map names {name!r}, which is not a term; {suggest(name, names)}")
    return map


def _new_map(term: Term, given: Map, scope: Scope, functions: Mapping[str, Any] | None) -> Map:
    """Return a term's map on the new rows, from what was given or else from the new data."""
    is_table = isinstance(given, Mapping) or hasattr(given, "columns")
    if term.A is not None:
        found = None if given is None else sparse.csr_array(given, dtype=float)
    elif term.encoding and (given is None or is_table):
        found = _encoded_map(
            term.encoding, Scope(as_frame(given)) if is_table else scope, functions
        )
    elif given is None:
        found = at_new_rows(term, "map", scope.data, functions)
    else:
        found = _plain_map(term, given, scope)
    if found is None:
        wanted = "its map" if term.A is None else "its matrix A"
        raise ValueError(f"the term {term.name!r} needs {wanted} at the new rows; pass it in map=")
    return found


def _encoded_map(
    encoding: dict[str, Any], scope: Scope, functions: Mapping[str, Any] | None
) -> np.ndarray | None:
    """Return the covariates of a random effect, expanded as those of the fit were."""
    if scope.data is None:
        return None
    return as_map(ModelMatrix.from_dict(encoding, functions).transform(scope, len(scope.data)))


def _plain_map(term: Term, given: Map, scope: Scope) -> Map:
    read = ReadMap.read(given, Evaluator(scope), term.model.product)
    found = read.arrays_like(term.dated, term.name)
    if isinstance(found, np.ndarray) and found.shape == getattr(term.map, "shape", (0, 0))[1:]:
        return found[None]  # one point, given as a plain pair of numbers
    return found


def _length(map: Map) -> int:
    return (map[0] if isinstance(map, tuple) else map).shape[0]


def _common_length(maps: Mapping[str, Map], frame: pd.DataFrame | None) -> int:
    lengths = {f"the map of {name!r}": _length(each) for name, each in maps.items()}
    if frame is not None and not frame.columns.empty:
        lengths["data"] = len(frame)
    if len(set(lengths.values())) != 1:
        raise ValueError(f"the new rows must have one length; got {lengths}")
    return max(lengths.values())


def _labels(
    fit: FittedModel, name: str, given: Labels, data: pd.DataFrame | None, n: int
) -> np.ndarray | None:
    """Return labels for the new rows: as given, one for all, or from the column the fit used."""
    columns = () if data is None else data.columns
    if given is None and fit.column_names.get(name) in columns:
        given = fit.column_names[name]
    is_column = isinstance(given, str) and given in columns
    if given is not None and not is_column and np.ndim(given) == 0:
        return as_labels([given] * n, name, data, n)
    return as_labels(given, name, data, n)


def _check_groups(model: Model, groups: np.ndarray) -> None:
    if model.problem.group is None:
        return
    known = np.unique(model.problem.group).tolist()
    known += [name for latent in model.latents for name in latent.structure.field_names]
    strays = np.setdiff1d(groups, known).tolist()
    if strays:
        raise ValueError(f"the fit has no group {strays[0]!r}; {suggest(strays[0], known)}")


def _replicated_by_term(problem: Problem) -> bool:
    """Whether ``replicate=`` means that of ``f()``, because ``ngme()`` had none."""
    return len(problem.replicates) == 1 and any(
        term.replicate is not None for term in problem.terms
    )


def _replicate_codes(
    problem: Problem, new: _NewRows, given: Labels
) -> tuple[np.ndarray, list[str]]:
    """Return each new row's replicate, counted from 0, and the labels with any new ones last."""
    levels = problem.replicates
    if new.replicate is None or _replicated_by_term(problem):
        return np.zeros(new.n, int), levels
    if isinstance(given, int) and given == 0 and "0" not in levels:
        raise ValueError(f"replicate takes a label, not a position; the first is {levels[0]!r}")
    levels = list(dict.fromkeys([*levels, *new.replicate.tolist()]))
    return pd.Index(levels).get_indexer(new.replicate), levels


def _offset(fit: FittedModel, new: _NewRows) -> np.ndarray:
    try:
        return fit.effects.offset(new.scope, new.n)
    except FormulaError as error:
        error.reason += " (to predict for one unit of effort, give offset=0)"
        raise


def _padded(old: Map, n: int) -> Map:
    """Add `n` rows whose values do not matter."""
    if isinstance(old, tuple):
        return tuple(_padded(each, n) for each in old)
    return None if old is None else np.concatenate([old, np.repeat(old[:1], n, axis=0)])


def _subset(term: Term) -> np.ndarray:
    return np.ones(term.n, bool) if term.subset is None else term.subset


def _skip(term: Term, n: int) -> Term:
    """Return `term` with `n` more rows, to which it does not apply."""
    # Beside a matrix A, the map may describe the nodes and not the rows.
    map = _padded(term.map, n) if _length(term.map) == term.n else term.map
    A = None
    if term.A is not None:
        A = sparse.vstack([term.A, sparse.csr_array((n, term.A.shape[1]))], "csr")
    return replace(
        term,
        map=map,
        A=A,
        by=_padded(term.by, n),
        group=_padded(term.group, n),
        replicate=_padded(term.replicate, n),
        subset=np.append(_subset(term), np.zeros(n, bool)),
    )


def _extend_term(latent: Latent, problem: Problem, new: _NewRows) -> Term:
    """Return the term with the new rows, to which it applies."""
    term = latent.term
    map = new.maps[str(term.name)]
    changes: dict[str, Any] = {"subset": np.ones(term.n + new.n, bool)}
    uses_group = latent.structure.field_names or term.which_group
    if term.group is not None and uses_group:
        changes["group"] = np.append(term.group, _term_labels(term, "group", problem, new))
    if term.replicate is not None:
        labels = _term_labels(term, "replicate", problem, new)
        changes["replicate"] = np.append(term.replicate, labels)
    if term.subset is not None:
        changes["subset"] = np.append(term.subset, _required(term, "subset", new))
    if term.by is not None:
        changes["by"] = np.append(term.by, _required(term, "by", new))
    if term.A is None:
        changes["map"] = _join(term.map, map, term.name)
    elif map.shape[1] == term.A.shape[1]:
        changes["A"] = sparse.vstack([term.A, map], "csr")
    else:
        raise ValueError(f"the new A of {term.name!r} must have {term.A.shape[1]:,} columns")
    return replace(_skip(term, new.n), **changes)


def _term_labels(term: Term, argument: str, problem: Problem, new: _NewRows) -> Any:
    """Return a term's "group" or "replicate" on the new rows."""
    if not _predict_argument_means(term, argument, problem):
        return as_labels(_required(term, argument, new), argument, None, new.n)
    value = getattr(new, argument)
    if value is None:
        value = at_new_rows(term, argument, new.scope.data, new.functions)
    if value is None:
        raise ValueError(f"the term {term.name!r} needs {argument}=, the label of each new row")
    return as_labels(value, argument, None, new.n)


def _predict_argument_means(term: Term, argument: str, problem: Problem) -> bool:
    """Whether ``group=`` or ``replicate=`` of `predict` can only mean this term's labels."""
    of_terms = [getattr(each, argument) for each in problem.terms]
    if argument == "group":
        candidates = of_terms if problem.group is None else [problem.group]
    else:
        candidates = of_terms if _replicated_by_term(problem) else [problem.replicate]
    own = getattr(term, argument)
    return all(labels is None or np.array_equal(labels, own) for labels in candidates)


def _required(term: Term, argument: str, new: _NewRows) -> np.ndarray:
    value = at_new_rows(term, argument, new.scope.data, new.functions)
    if value is None:
        raise ValueError(
            f"the {argument} of the term {term.name!r} is unknown at the new rows: write it with "
            "columns of the data, and give those columns"
        )
    return value


def _join(old: Map, new: Map, name: str | None) -> Map:
    if isinstance(old, tuple):
        return tuple(_join(a, b, name) for a, b in zip(old, new, strict=True))
    if old.shape[1:] != new.shape[1:] or _holds_text(old) != _holds_text(new):
        raise ValueError(
            f"the new map of {name!r} has {_contents(new)}, but the fit had {_contents(old)}"
        )
    return np.concatenate([old, new])


def _holds_text(map: np.ndarray) -> bool:
    return map.dtype.kind == "U"


def _contents(map: np.ndarray) -> str:
    return f"{map[0].size} column(s) of {'labels' if _holds_text(map) else 'numbers'}"
