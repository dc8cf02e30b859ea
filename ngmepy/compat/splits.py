"""ngme2's makers of training and test rows, for ``cross_validation(type="custom")``."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import Seed, whole
from _fieldquake.names import checked_keywords
from _fieldquake.text import name_rows
from ngmepy.assess.splits import k_folds
from ngmepy.fit.named_list import NamedList
from ngmepy.formula.r.tables import Data
from ngmepy.model.columns import as_column, as_frame, as_levels
from ngmepy.model.maps import as_map


@checked_keywords
def make_time_series_cv_index(
    time_idx: ArrayLike,
    train_length: int | None = None,
    test_length: int = 1,
    replicate: ArrayLike | None = None,
    gap: int = 0,
) -> NamedList[list[np.ndarray]]:
    """Split rows so that each test set follows its training set in time.

    A period is a distinct time, or else the rows of one label of `replicate`. Each split starts
    its test one period later than the one before.

    Parameters
    ----------
    time_idx : array_like
        The time of each row, in any order.
    train_length : int, optional
        The periods to train on; by default all the earlier ones.
    test_length, gap : int
        The periods to test on, and those to leave out before them.
    replicate : array_like, optional
        Labels of rows that stay together. They are ordered by their earliest time.

    Returns
    -------
    dict
        "train" and "test" are lists of rows, counted from 0. ngme2 returns times, which are the
        rows only if `time_idx` is 1, 2, 3, ...

    Examples
    --------
    >>> index = make_time_series_cv_index([2001, 2002, 2003, 2004], train_length=2)
    >>> index["train"], index["test"]
    ([array([0, 1]), array([1, 2])], [array([2]), array([3])])
    """
    n = np.size(time_idx)
    times = as_map(as_column(time_idx, "time_idx", None, n))
    labels = times if replicate is None else as_column(replicate, "replicate", None, n)
    codes, _ = as_levels(labels)
    earliest = pd.Series(times).groupby(codes).min()
    period = earliest.rank(method="first").to_numpy(int)[codes] - 1

    least = 1 if train_length is None else whole(train_length, "train_length")
    gap = whole(gap, "gap", 0)
    ahead = gap + whole(test_length, "test_length")
    if least + ahead > len(earliest):
        raise ValueError(f"a split needs {least + ahead} periods, and there are {len(earliest)}")

    def rows(first: int, end: int) -> np.ndarray:
        return np.flatnonzero((period >= first) & (period < end))

    ends = range(least, len(earliest) - ahead + 1)
    return NamedList(
        train=[rows(0 if train_length is None else end - least, end) for end in ends],
        test=[rows(end + gap, end + ahead) for end in ends],
    )


@checked_keywords
def create_paired_cv_splits(
    data: Data, loc_col: str | Sequence[str], group: str, k: int, seed: Seed = None
) -> NamedList[list[np.ndarray]]:
    """Make `k` random folds that keep the rows of each site together.

    Parameters
    ----------
    data : DataFrame
    loc_col : str or list of str
        The columns that say where a row was observed.
    group : str
        The column of the fields' labels. Each site must have them all.
    k : int
    seed : int or Generator, optional

    Returns
    -------
    dict
        "test_idx" and "train_idx" are lists of rows, counted from 0, as `cross_validation` takes.
    """
    frame = as_frame(data)
    if frame is None:
        raise TypeError("create_paired_cv_splits needs the data")
    n = len(frame)
    names = np.ravel(loc_col).tolist()
    places = [as_levels(as_column(name, "loc_col", frame, n))[0] for name in names]
    site = np.unique(places, axis=1, return_inverse=True)[1].ravel()
    field, labels = as_levels(as_column(group, "group", frame, n))
    incomplete = pd.Series(field).groupby(site).transform("nunique") < len(labels)
    if incomplete.any():
        rows = name_rows(np.flatnonzero(incomplete))
        raise ValueError(f"each site needs all of {', '.join(labels)}; one is missing in {rows}")
    sites = np.unique(site)
    if whole(k, "k", 2) > len(sites):
        raise ValueError(f"{k} folds need more than {len(sites)} sites")
    folds = k_folds(sites, k, sites, np.random.default_rng(seed))
    held_out = [np.isin(site, fold.test) for fold in folds]
    return NamedList(
        test_idx=[np.flatnonzero(mask) for mask in held_out],
        train_idx=[np.flatnonzero(~mask) for mask in held_out],
    )
