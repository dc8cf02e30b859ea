"""Ways to split the rows of a fit into training rows and test rows."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # its parts load on first use
from numpy.typing import ArrayLike

from _fieldquake.checks import number, whole
from ngmepy.fit.results import FittedModel
from ngmepy.model.columns import as_column
from ngmepy.model.maps import as_map
from ngmepy.model.model import Model
from ngmepy.model.problem import Problem
from ngmepy.operators import iid, re

RowSets = Iterable[Any]
"""One set of rows, or a list or dict of them; each by position or as a mask."""


class Split(NamedTuple):
    """The rows to predict, and those to learn from."""

    test: np.ndarray
    train: np.ndarray

    @classmethod
    def holding_out(cls, test: np.ndarray, rows: np.ndarray) -> "Split":
        """Return the split that learns from all `rows` but `test`."""
        return cls(np.sort(test), np.setdiff1d(rows, test, assume_unique=True))


def k_folds(units: np.ndarray, k: int, rows: np.ndarray, rng: np.random.Generator) -> list[Split]:
    """Hold out of `rows` each of `k` random parts of the `units`, one a line."""
    k = whole(k, "k", 2)
    if k > len(units):
        raise ValueError(f"{k} folds need more than {len(units)} responses")
    folds = np.array_split(rng.permutation(units), k)
    return [Split.holding_out(fold.ravel(), rows) for fold in folds]


def random_shares(
    units: np.ndarray, percent: float, times: int, rows: np.ndarray, rng: np.random.Generator
) -> list[Split]:
    """Hold out of `rows` the fraction `percent` of the `units` at random, `times` times."""
    size = max(round(number(percent, "percent", 0, 1) * len(units)), 1)
    tests = (rng.choice(units, size, replace=False) for _ in range(whole(times, "times")))
    return [Split.holding_out(test.ravel(), rows) for test in tests]


def spread_folds(model: Model, units: np.ndarray, k: int, rng: np.random.Generator) -> list[Split]:
    """Deal the `units` out to `k` folds, so that neighbours in a non-normal term part company."""
    units = rng.permutation(units)  # which breaks ties
    mixed = [each for each in model.latents if any(rows.law for rows in each.noises)]
    if mixed and len(units):
        latent = mixed[0]
        nodes = abs(latent.A[units[:, 0]]).argmax(axis=1)
        domain = latent.structure.domain
        places = np.reshape(domain.loc, (domain.n, -1))[nodes]
        # The leaves of a k-d tree follow each other through space.
        order = scipy.spatial.KDTree(places, leafsize=1).indices
        units = units[order[np.argsort(domain.replicate[nodes[order]], kind="stable")]]
    folds = (units[j::k] for j in range(min(k, len(units))))
    return [Split.holding_out(fold.ravel(), model.observed) for fold in folds]


def forward_splits(fit: FittedModel, time: ArrayLike | None, k: int) -> list[Split]:
    """Cut time into `k` + 1 periods, and predict each but the first from those before."""
    problem = fit.model.problem
    rows = fit.model.observed
    k = whole(k, "k")
    if isinstance(time, str):
        raise TypeError(f"a fit keeps no columns by name; give the values, as time=data[{time!r}]")
    labelled = None if fit.index is None else pd.DataFrame(index=fit.index)
    given = _common_time(problem) if time is None else time
    column = as_column(given, "time", labelled, len(problem.y))
    times, rank = np.unique(as_map(column)[rows], return_inverse=True)
    if len(times) <= k:
        raise ValueError(f"{k} forward folds need more than {len(times)} distinct times")
    period = rank * (k + 1) // len(times)
    return [Split(rows[period == j], rows[period < j]) for j in range(1, k + 1)]


def _common_time(problem: Problem) -> np.ndarray:
    """Return the map that all the ordered terms on a line have."""
    ordered = [term.map for term in problem.terms if not isinstance(term.model, iid | re)]
    firsts = [map[0] if isinstance(map, tuple) else map for map in ordered]
    lines = [map for map in firsts if map.shape == problem.y.shape]
    if not lines or not all(np.array_equal(line, lines[0]) for line in lines):
        raise ValueError("the terms have no single time; give time=, one value for each row")
    return lines[0]


def custom_splits(
    fit: FittedModel, test_idx: RowSets | None, train_idx: RowSets | None
) -> list[Split]:
    """Return the user's splits, less the rows that have no response."""
    if test_idx is None:
        raise ValueError('type="custom" needs test_idx')
    tests = _row_sets(fit, test_idx, "test_idx")
    if train_idx is None:
        splits = [Split.holding_out(test, fit.model.observed) for test in tests]
    else:
        trains = _row_sets(fit, train_idx, "train_idx")
        if len(trains) != len(tests):
            raise ValueError(f"there are {len(tests)} test sets but {len(trains)} training sets")
        splits = list(map(Split, tests, trains))
    for j, (test, train) in enumerate(splits):
        if not len(test) or np.isin(test, train).any():
            raise ValueError(f"test set {j} has no response, or shares rows with its training set")
    return splits


def _row_sets(fit: FittedModel, given: RowSets, name: str) -> list[np.ndarray]:
    sets = list(given.values() if isinstance(given, Mapping) else given)
    if isinstance(given, pd.Index) or (isinstance(given, pd.Series) and given.dtype != object):
        sets = [given]  # a list would lose its labels
    elif not sets or np.ndim(sets[0]) == 0:
        sets = [sets]
    return [np.intersect1d(fit.rows(each, name), fit.model.observed) for each in sets]
