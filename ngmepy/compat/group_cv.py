"""ngme2's `group_cv`: the scores of `cross_validation`, fold by fold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from _fieldquake.checks import Seed, one_of
from ngmepy.assess.scoring import Fits, cross_validation
from ngmepy.assess.splits import RowSets, custom_splits
from ngmepy.assess.targets import Transform
from ngmepy.fit.results import FittedModel

_SCORES = {"MAE": "MAE", "MSE": "MSE", "CRPS": "neg.CRPS", "sCRPS": "neg.sCRPS"}

_TUNING = frozenset(
    {"method", "max_lowrank_group", "n_score_draws", "n_q", "crps_max", "num_threads"}
    | {"chunk_cols", "n_chains", "min_ess", "khat_threshold", "r_eff"}
)
_NOT_BY_FOLD = "metric", "merge_groups", "merged_group_name", "data", "keep_pred"
_SEED_LIMIT = 2**63


class FoldScores(pd.DataFrame):
    """A table with a row for each fold."""

    @property
    def mean_scores(self) -> pd.Series:
        """The mean of each score over the folds."""
        return self[list(_SCORES.values())].mean()

    @property
    def sd_scores(self) -> pd.Series:
        """The standard deviation of each score over the folds."""
        return self[list(_SCORES.values())].std()


def group_cv(
    ngme: Fits,
    type: str | None = None,
    seed: Seed = None,
    print: bool = False,
    *,
    transform: Transform | Mapping[str, Transform] | None = None,
    test_idx: RowSets | None = None,
    train_idx: RowSets | None = None,
    **options: Any,
) -> FoldScores | dict[str, Any]:
    """Score each fold of a cross-validation.

    Parameters
    ----------
    ngme : Fit, or a list or dict of fits
    type : {"k-fold", "loo", "lpo", "custom"}, optional
        By default "custom" with `test_idx`, and else "k-fold".
    seed : int or Generator, optional
    print : bool
        Print the mean scores.
    transform : callable, or a dict of them, optional
    test_idx, train_idx : list of array_like, optional
        Rows counted from 0. A training set that leaves out more than the test rows makes a buffer.
    **options
        The other arguments of `cross_validation`, such as `k`, or ``refit=False`` for ngme2's
        scores. Those that tune ngme2's importance sampling have no meaning here: method,
        max_lowrank_group, n_score_draws, n_q, crps_max, num_threads, chunk_cols, n_chains, min_ess,
        khat_threshold and r_eff.

    Returns
    -------
    DataFrame, or a dict of them by model or by transform
        "group" counts the folds from 1; "size" and "n_held_out" count the rows that are scored and
        that are not trained on. "mean", "sd", "MAE", "MSE", "neg.CRPS" and "neg.sCRPS" average over
        the fold, and smaller scores are better. "log_score" sums the log predictive densities of
        its rows, where ngme2 takes their joint density; larger is better.
    """
    for name in _NOT_BY_FOLD:
        given = options.pop(name, None)
        if given is not None and given is not False:
            raise ValueError(f"group_cv has no {name}; cross_validation has")
    options = {name: value for name, value in options.items() if name not in _TUNING}
    type = type or ("k-fold" if test_idx is None else "custom")
    options |= {
        "type": one_of(type, "type", ("k-fold", "loo", "lpo", "custom")),
        "seed": int(np.random.default_rng(seed).integers(_SEED_LIMIT)),  # the same folds for all
        "test_idx": test_idx,
        "train_idx": train_idx,
        "print": print,
    }
    if isinstance(transform, Mapping):
        return {name: _by_model(ngme, each, options) for name, each in transform.items()}
    return _by_model(ngme, transform, options)


def _by_model(
    fits: Fits, transform: Transform | None, options: dict[str, Any]
) -> FoldScores | dict[str, FoldScores]:
    predictions = cross_validation(fits, transform=transform, keep_pred=True, **options).predictions
    assert predictions is not None
    tables = {name: _by_fold(rows) for name, rows in predictions.groupby("model", sort=False)}
    if options["train_idx"] is not None:
        first = _first(fits)
        splits = custom_splits(first, options["test_idx"], options["train_idx"])
        for table in tables.values():
            table["n_held_out"] = [first.nobs - len(split.train) for split in splits]
    return tables if isinstance(fits, Mapping | Sequence) else tables["model_1"]


def _first(fits: Fits) -> FittedModel:
    if isinstance(fits, Mapping):
        fits = list(fits.values())
    return (fits[0] if isinstance(fits, Sequence) else fits).parts[0]


def _by_fold(rows: pd.DataFrame) -> FoldScores:
    folds = rows.groupby("split")
    table = folds[["mean", "sd", *_SCORES]].mean().rename(columns=_SCORES)
    table.insert(2, "log_score", folds["log_density"].sum(min_count=1))
    table.insert(0, "n_held_out", folds.size())
    table.insert(0, "size", folds.size())
    table.insert(0, "group", table.index + 1)
    return FoldScores(table.reset_index(drop=True))
