"""Comparing fits: by cross-validation, and by likelihood."""

import builtins
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import Seed, flag, one_of, whole
from _fieldquake.names import checked_keywords
from _fieldquake.parallel import map_tasks
from _fieldquake.progress import progress
from _fieldquake.warning import warn
from ngmepy.assess import leave_one_out
from ngmepy.assess.folds import Part, Scorer, concatenated
from ngmepy.assess.held_out import Sampling
from ngmepy.assess.likelihoods import corrections
from ngmepy.assess.other_rows import on_rows
from ngmepy.assess.splits import (
    RowSets,
    Split,
    custom_splits,
    forward_splits,
    k_folds,
    random_shares,
    spread_folds,
)
from ngmepy.assess.tables import CrossValidation, Tested, tabulated
from ngmepy.assess.targets import Metric, Scored, Target, Transform, side_by_side
from ngmepy.errors import NgmeWarning
from ngmepy.fit.hurdle import AnyFit, check_any_fit
from ngmepy.fit.results import FittedModel
from ngmepy.formula.r.tables import Data
from ngmepy.spec import either

Fits = AnyFit | Sequence[AnyFit] | Mapping[str, AnyFit]

_BATCHES = 5  # ngme2's N
_DRAWS = 200  # in a batch
_SWEEPS_FOR_LOO = 30  # in a batch of a non-Gaussian fit, which gets several draws from each sweep
_REFITS_FOR_LOO = 10  # each then sees 90% of the data


def _named_fits(fits: Fits) -> dict[str, AnyFit]:
    if isinstance(fits, Mapping):
        named = dict(fits)
    else:
        listed = fits if isinstance(fits, list | tuple) else [fits]
        named = {f"model_{j + 1}": check_any_fit(fit) for j, fit in enumerate(listed)}
    responses = [check_any_fit(fit).y for fit in named.values()]
    if not responses or not all(np.array_equal(y, responses[0], equal_nan=True) for y in responses):
        raise ValueError("the fits must have the same response, in the same order of rows")
    return named


def _on_other_rows(fit: AnyFit, data: Data) -> FittedModel:
    if not isinstance(fit, FittedModel):
        raise ValueError("data= is not available for a hurdle")
    return on_rows(fit, data)


def _metrics(metric: Metric | Sequence[Metric] | None, merged: bool, n: int) -> list[Metric | None]:
    """Return the metric of each of `n` models."""
    if metric is None:
        return [None] * n
    if merged:
        raise ValueError("give metric or merge_groups, not both")
    metrics: list[Any] = list(metric) if isinstance(metric, list | tuple) else [metric] * n
    if len(metrics) != n or not all(map(callable, metrics)):
        raise ValueError(f"metric must be a function, or a list of one for each of the {n} fits")
    return metrics


def _units(fit: FittedModel, together: bool) -> np.ndarray:
    """Return in lines the rows that are held out together: each alone, or one of each group."""
    problem = fit.model.problem
    units = side_by_side(np.arange(len(problem.y)), problem.group if together else None)
    return units[~np.isnan(problem.y[units]).any(axis=1)]


def _splits(
    fit: FittedModel,
    type: str,
    together: bool,
    rng: np.random.Generator,
    k: int,
    share: tuple[float, int],
    custom: tuple[RowSets | None, RowSets | None],
    time: ArrayLike | None,
) -> list[Split]:
    """Return the splits of this `type`, other than "loo"."""
    if type == "custom":
        return custom_splits(fit, *custom)
    if type == "forward":
        return forward_splits(fit, time, k)
    if type == "lpo":
        return random_shares(_units(fit, together), *share, fit.model.observed, rng)
    return k_folds(_units(fit, together), k, fit.model.observed, rng)


def _run(
    score: Callable[[Split, int], Scored], splits: list[Split], seed: int, n_jobs: int | None
) -> list[Scored]:
    seeds = np.random.default_rng(seed).integers(2**63, size=len(splits)).tolist()
    results = map_tasks(score, zip(splits, seeds, strict=True), n_jobs, "processes")
    return list(progress(results, total=len(splits), desc="cross-validation"))


def _each_row(fit: FittedModel, scorer: Scorer, seed: int, n_jobs: int | None) -> Scored:
    """Return the leave-one-out scores of all rows, in their order."""
    rng = np.random.default_rng(seed)
    model = fit.model
    joint = scorer.target.sampling.joint
    units = _units(fit, joint)
    parts = []
    if model.gaussian and not joint:
        every = leave_one_out.of_gaussian(model, fit.uncertainty(conditional=not scorer.refit))
        scored, left = scorer.score_predictable([every], model.observed, rng)
        parts = [scored] if len(scored.rows) else []
        units = left[:, None]
    tenths = spread_folds(model, units, _REFITS_FOR_LOO, rng)
    parts += _run(scorer.score_one_by_one, tenths, int(rng.integers(2**63)), n_jobs)
    rows, scores, lost = concatenated(parts)
    order = np.argsort(rows)
    return Scored(rows[order], scores[:, order], lost)


def _tested(
    fit: FittedModel,
    scorer: Scorer,
    splits: list[Split] | None,
    name: str,
    seed: int,
    n_jobs: int | None,
) -> Tested:
    """Score `fit` on the `splits`, or without any on each row alone."""
    if splits is None:
        scored = _each_row(fit, scorer, seed, n_jobs)
        split = np.arange(len(scored.rows))
    else:
        by_split = _run(scorer.score, splits, seed, n_jobs)
        scored = concatenated(by_split)
        split = np.repeat(np.arange(len(splits)), [len(each.rows) for each in by_split])
    if scored.lost:
        _warn_of_lost_effects(name, scored.lost)
    model = fit.model
    weight = model.response.weights[scored.rows] if model.response else np.ones(len(split))
    line = np.full(len(split), name)
    if model.problem.group is not None and not scorer.target.sampling.joint:
        line = np.char.add(f"{name}_", model.problem.group[scored.rows])
    return Tested(scored, split, weight, line)


@checked_keywords
def cross_validation(
    ngme: Fits,
    type: str = "k-fold",
    seed: Seed = None,
    print: bool = False,
    N: int | None = None,
    n_gibbs_samples: int | None = None,
    n_burnin: int = 50,
    k: int = 5,
    percent: float = 0.2,
    times: int = 10,
    transform: Transform | None = None,
    test_idx: RowSets | None = None,
    train_idx: RowSets | None = None,
    keep_pred: bool = False,
    parallel: object = None,
    cores_layer1: object = None,
    cores_layer2: object = None,
    *,
    refit: bool = True,
    N_sim: int | None = None,
    time: ArrayLike | None = None,
    data: Data | None = None,
    metric: Metric | Sequence[Metric] | None = None,
    merge_groups: bool = False,
    merged_group_name: str | None = None,
    n_jobs: int | None = None,
    max_num_threads: object = None,
    thining_gap: object = None,
    chain_combine: object = None,
) -> CrossValidation:
    """Score predictions of held-out rows, by a model that is refitted without them.

    Each split is refitted from the estimate of the whole data, and predicts as `predict` does.

    With m the predictive mean, and Y and Y' independent draws that include measurement noise,
    MAE = |m - y|, MSE = (m - y)^2, CRPS = E|Y - y| - E|Y - Y'| / 2 and
    sCRPS = E|Y - y| / E|Y - Y'| + log(E|Y - Y'|) / 2 (Bolin and Wallin 2023, Statistical Science
    38). If any fit has a family such as `poisson`, the table adds LogS = -log p(y), which is NaN
    for a fit with non-normal noise and no such family. The scores are averaged over a split's test
    rows with the fit's weights, and then over the splits. For a Gaussian fit they have a closed
    form.

    "loo" costs about as much as ten refits. A Gaussian fit leaves each row out of the fields and
    the fixed effects exactly, and reweights the posterior of the other parameters. Any other fit
    takes those parameters, and any mixing variables, from the data without a tenth of the rows,
    which lie far apart and include this one.

    Parameters
    ----------
    ngme : Fit, or a list or dict of fits to the same response
        All are scored on the same splits.
    type : {"k-fold", "loo", "lpo", "custom", "forward"}
        "lpo" holds out the fraction `percent` of the rows, `times` times. "forward" cuts time into
        k + 1 periods and predicts each but the first from those before.
    seed : int or Generator, optional
    print : bool
        Print the table.
    N, N_sim, n_gibbs_samples, n_burnin : int
        Each split takes N (5) batches of `n_gibbs_samples` (200) draws. "loo" needs only 30 sweeps
        of a non-Gaussian fit in a batch.
    k, percent, times
    transform : callable, optional
        Score transform(y), such as `numpy.exp` for a log response.
    test_idx, train_idx : list of array_like, optional
        For "custom": rows counted from 0, masks, or a pandas Index of labels. The training rows
        default to all the others.
    keep_pred : bool
        Keep each prediction.
    refit : bool
        False keeps the parameters of the whole data, as ngme2 does; the scores then favour the
        larger model. A model that was built with ``estimation=False`` always keeps its own.
    time : array_like, optional
        For "forward", a value for each row; by default the map that the terms on a line have in
        common. A Series, here or as a mask, is matched with the data on its index.
    data : DataFrame, optional
        Cross-validate on these rows instead of the fit's, with its meshes and its parameters.
    metric : callable or list of callable, optional
        Score one number made from the j-th test rows of all groups, such as
        ``lambda d: d["y"]["a"] - d["y"]["b"]``. Without groups, ``d["y"]`` is the response. A list
        has one for each fit.
    merge_groups : bool
        Score the j-th test rows of all groups as a vector, with Euclidean distances.
    merged_group_name : str, optional
        With `merge_groups`, a suffix for the names of the fits.
    n_jobs : int, optional
        joblib workers for the splits. The result does not depend on it.
    parallel, cores_layer1, cores_layer2, max_num_threads, thining_gap, chain_combine
        Have no meaning here. Every draw is used, and `n_jobs` sets the workers.

    Returns
    -------
    CrossValidation
    """
    fits = _named_fits(ngme)
    if data is not None:
        fits = _named_fits({name: _on_other_rows(fit, data) for name, fit in fits.items()})
    one_of(type, "type", ("k-fold", "loo", "lpo", "custom", "forward"))
    stray_rows = type != "custom" and not (test_idx is None and train_idx is None)
    if stray_rows or (type != "forward" and time is not None):
        raise ValueError('test_idx and train_idx need type="custom", and time needs type="forward"')
    first = next(iter(fits.values())).parts[0]
    merged = flag(merge_groups, "merge_groups")
    if merged and first.model.problem.group is None:
        raise ValueError("merge_groups needs a fit that was made with group=")
    if merged_group_name is not None and not merged:
        raise ValueError("merged_group_name needs merge_groups=True")
    metrics = _metrics(metric, merged, len(fits))
    together = merged or metric is not None

    rng = np.random.default_rng(seed)
    splits = None
    if type != "loo":
        given = test_idx, train_idx
        splits = _splits(first, type, together, rng, k, (percent, times), given, time)
    common_seed = int(rng.integers(2**63))
    batches = whole(either(N=N, N_sim=N_sim) or _BATCHES, "N")
    burn_in = whole(n_burnin, "n_burnin", 0)
    suffix = f"_{merged_group_name}" if merged_group_name else ""
    results = {}
    for (name, fit), own_metric in zip(fits.items(), metrics, strict=True):
        main = fit.parts[0]
        size = _batch_size(n_gibbs_samples, main, type == "loo" and not together)
        sampling = Sampling(batches, size, burn_in, together)
        target = Target(sampling, transform, own_metric, merged, first.model.problem.group)
        parts = [Part(each.model, each.estimate, each.effects.terms) for each in fit.parts]
        scorer = Scorer(parts, flag(refit, "refit") and main.estimated, target)
        results[name] = _tested(main, scorer, splits, f"{name}{suffix}", common_seed, n_jobs)
    has_family = any(fit.parts[0].model.response for fit in fits.values())
    result = tabulated(results, has_family and not together and transform is None, keep_pred)
    if print:
        builtins.print(result)
    return result


def _batch_size(given: int | None, fit: FittedModel, by_cavities: bool) -> int:
    if given is not None:
        return whole(given, "n_gibbs_samples", 2)
    is_sampled = fit.model.response is None and not fit.model.gaussian
    return _SWEEPS_FOR_LOO if by_cavities and is_sampled else _DRAWS


def _warn_of_lost_effects(name: str, lost: list[str]) -> None:
    warn(
        f"some training sets of {name} cannot determine the effect of {', '.join(lost)}, as when "
        "only test rows have a level; those rows get its average over the training rows",
        NgmeWarning,
    )


def compare(*fits: Fits, **named: AnyFit) -> pd.DataFrame:
    """Tabulate the likelihoods of fits to one response; the smallest AIC is the best.

    If any fit of counts or the like has a more exact likelihood than Laplace's, those that have
    Laplace's are evaluated by expectation propagation, so that the methods do not decide.

    Parameters
    ----------
    *fits, **named : Fit
        In a row, by keyword or in one dict.

    Returns
    -------
    DataFrame
        `llf_se` is the Monte Carlo error of `llf`, and `delta_aic_se` that of the gap to the best
        fit: a gap within two of them decides nothing.
    """
    given = {}
    if fits:
        given = _named_fits(fits[0] if len(fits) == 1 else list(map(check_any_fit, fits)))
    columns = ["n_params", "llf", "llf_se", "aic", "bic"]
    given = _named_fits(given | named)
    rows = {name: [getattr(fit, column) for column in columns] for name, fit in given.items()}
    table = pd.DataFrame.from_dict(rows, "index", columns=columns)
    gain = pd.Series(corrections(given))
    table["llf"] += gain
    table["aic"] -= 2 * gain
    table["bic"] -= 2 * gain
    best = table.aic.idxmin()
    table["delta_aic"] = table.aic - table.aic[best]
    table["delta_aic_se"] = 2 * np.hypot(table.llf_se, table.llf_se[best])
    table.loc[best, "delta_aic_se"] = 0.0
    return table
