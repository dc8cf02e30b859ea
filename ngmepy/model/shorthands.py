"""The latent terms that a formula writes without ``f()``: random effects and smooths."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ngmepy.formula import FixedEffects, Formula, Scope
from ngmepy.formula.design.bars import Grouping, RandomEffects, read_bars
from ngmepy.formula.design.smooth_calls import split_smooths
from ngmepy.formula.design.smooths import Smooth
from ngmepy.linalg.rank import dependent_columns
from ngmepy.model.design import Design
from ngmepy.model.maps import as_map
from ngmepy.model.problem import Term
from ngmepy.operators.grouped import grouped
from ngmepy.operators.smooth import smooth

_ROUNDING = 1e-7  # what is left of a centred covariate whose origin is 1e9 times its spread away


def shorthand_terms(
    formula: Formula, effects: FixedEffects, scope: Scope, n_rows: int
) -> list[Term]:
    """Return a term for each grouping factor, and then one for each curve of each smooth."""
    groupings = read_bars(formula.fixed.bars)
    calls = split_smooths(formula.fixed, scope)[1]
    groupings += [call.as_grouping(scope) for call in calls if call.is_random_effect]
    terms = [_random_effects(grouping, scope, n_rows) for grouping in groupings]
    for encoding in effects.smooths:
        terms += _penalised_parts(encoding)
    return terms


def without_repeated_lines(
    effects: FixedEffects, X: sparse.csr_array, observed: np.ndarray
) -> tuple[FixedEffects, sparse.csr_array]:
    """Leave out the smooths' columns of X that earlier columns determine in the `observed` rows.

    As in mgcv, ``x + s(x)`` and ``s(x) + s(x, by = g)`` then have each straight line once.
    """
    n_plain = X.shape[1] - sum(len(each.names) for each in effects.smooths)
    if n_plain == X.shape[1]:
        return effects, X
    rows = X[observed]
    lines = rows[:, n_plain:].toarray()
    left = Design(rows[:, :n_plain]).residuals(lines)
    left[:, np.linalg.norm(left, axis=0) <= _ROUNDING * np.linalg.norm(lines, axis=0)] = 0
    is_repeat = np.append(np.zeros(n_plain, bool), dependent_columns(sparse.csr_array(left)))
    repeats = np.array(effects.names)[is_repeat].tolist()
    smooths = [each.without(repeats) for each in effects.smooths]
    return replace(effects, smooths=smooths), X[:, ~is_repeat]


def _random_effects(grouping: Grouping, scope: Scope, n_rows: int) -> Term:
    effects, levels = RandomEffects.fit(grouping, scope, n_rows)
    model = grouped([block.names for block in effects.blocks])
    sources = {"map": {"random_effects": effects.to_dict()}}
    name = (
        "(noise)" if grouping.name == "noise" else grouping.name
    )  # the measurements have that one
    return Term(tuple(levels), model, "normal", name, sources=sources)


def _penalised_parts(encoding: Smooth) -> Iterator[Term]:
    assert encoding.training is not None
    points, by = encoding.training
    for part in encoding.parts:
        multiplier = {"matrix": encoding.by.to_dict(), "column": part.by_column}
        yield Term(
            as_map(points),
            smooth(encoding.basis, encoding.covariates.names, part.columns),
            "normal",
            part.name,
            encoding=encoding.covariates.to_dict(),
            by=by[:, part.by_column].toarray() if encoding.by.variables else None,
            sources={"by": multiplier},
        )
