"""Weighted sums of the expected response over a grid, such as an index of abundance."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtr

from _fieldquake.checks import Seed, flag, number, one_of, whole
from _fieldquake.names import checked_keywords
from _fieldquake.text import name_rows
from _fieldquake.threads import single_threaded_blas
from ngmepy.fit.hurdle import AnyFit, check_any_fit
from ngmepy.inference.uncertainty.posterior import Posterior
from ngmepy.model.columns import ColumnLike, as_column, as_frame
from ngmepy.prediction.draws import check_draws
from ngmepy.prediction.means import LOG, mean_moments
from ngmepy.prediction.newdata import Labels, Map
from ngmepy.prediction.predictive import Predictive, product
from ngmepy.prediction.request import Request
from ngmepy.prediction.sums import Expansion, Sums, about, of_normal, summed

By: TypeAlias = Any
"""Names of columns, a label for each row, or a dict of values at which to repeat all the rows."""

_BURN_IN = 100  # as for a prediction
_MOST_ERRORS = 4  # a true mean is hardly ever this many Monte Carlo errors above its draws' mean
_TINY = np.finfo(float).tiny  # keeps the logarithm finite where all the weights are 0


@checked_keywords
def total(
    object: AnyFit,
    data: object = None,
    weights: ColumnLike = 1.0,
    by: By = None,
    alpha: float = 0.05,
    *,
    bias_correct: bool | str = True,
    offset: ColumnLike | None = None,
    map: Map | Mapping[str, Map] | None = None,
    group: Labels = None,
    replicate: Labels = None,
    conditional: bool = False,
    wald: bool = False,
    sampling_size: int = 1000,
    seed: Seed = None,
) -> pd.DataFrame:
    """Sum the expected response over the rows of `data`: T = sum_i weights_i h(eta_i).

    With densities and the areas of a grid's cells, T is an index of abundance. The sum at the mode
    of the fields is too small where h is convex, so it is corrected for their uncertainty. The
    error and the interval come from joint draws, which include that of the parameters. Under a log
    link, a draw of the covariates' effect in a cell is at most three times the greater of its
    estimate there and its highest value in the data, so that an extrapolated curve cannot rule the
    sum. The corrected mean does not pass that of those draws by more than chance. A Gaussian fit
    needs neither a correction nor draws.

    Parameters
    ----------
    object : Fit
    data : DataFrame, optional
        The cells, with all that `predict` needs. By default, the rows of the fit.
    weights : float, array_like or str
        Not negative.
    by : str, list of str, array_like or dict, optional
        One sum is made for each value of these columns or labels. A dict such as
        ``{"year": years}`` first repeats `data` for each value, as a new column.
    alpha : float
        One less the level of the interval.
    bias_correct : bool or "full"
        True corrects to second order, as sdmTMB does (Thorson and Kristensen 2016, Fisheries
        Research 175), and False not at all. "full" gives the posterior mean, which within that
        bound is the sum of ``predict(type="expected")``. Non-Gaussian fields have no mode, and
        always get that.
    offset, map, group, replicate
        As for `predict`. Give ``offset=0`` if the formula's offset is the effort of a sample.
    conditional, wald : bool
        Take the error from the delta method, and the interval from a normal law of log T. The
        first holds the parameters, and the second is sdmTMB's ``get_index``.
    sampling_size : int
        The number of draws.
    seed : int or Generator, optional
        By default the fit's own, so that the answer repeats.

    Returns
    -------
    DataFrame
        A row for each sum, and the columns "mean", "se", "lower" and "upper". Unless the model is
        Gaussian, se / mean is the standard error of log T, from the middle 68% of the draws.

    Examples
    --------
    >>> from ngmepy import ngme
    >>> hauls = {"year": [1, 1, 2, 2], "n": [3, 5, 10, 14]}
    >>> fit = ngme("n ~ factor(year)", hauls, "poisson")
    >>> cells = {"area": [10.0, 15.0]}
    >>> fit.total(cells, "area", by={"year": [1, 2]})["mean"].round(1).to_dict()
    {1: 100.0, 2: 300.0}
    """
    fit = check_any_fit(object)
    alpha = number(alpha, "alpha", 0, 1)
    n_draws = whole(sampling_size, "sampling_size", 2)
    if isinstance(bias_correct, str):
        one_of(bias_correct, "bias_correct", ["full"])
    else:
        flag(bias_correct, "bias_correct")
    if isinstance(by, Mapping):
        data = _repeated(data, by)
        by = list(by)
    request = Request(
        "expected", map, data, group, replicate, offset, None, None, conditional, wald
    )
    laws = [request.law(part) for part in fit.parts]
    G, labels = _weights_by_group(request, weights, by, laws[0].size)
    if laws[0].is_normal:
        found = of_normal(laws[0], G, alpha)
    else:
        rng = np.random.default_rng(fit.parts[0].seed if seed is None else seed)
        found = _of_means(fit, laws, G, request.plug_in, bias_correct, alpha, n_draws, rng)
    return pd.DataFrame(found._asdict(), labels)


def _repeated(data: object, values: Mapping[str, Any]) -> pd.DataFrame:
    frame = as_frame(data)
    if frame is None:
        raise ValueError("a dict in by= repeats the rows of data, so it needs data")
    for name, each in values.items():
        if name in frame:
            raise ValueError(f"the data have a column {name!r} already; write by={name!r}")
        frame = frame.merge(pd.Series(each, name=name).drop_duplicates(), how="cross")
    return frame


def _weights_by_group(
    request: Request, weights: ColumnLike, by: By, n: int
) -> tuple[sparse.csr_array, pd.Index]:
    """Return a row of weights for each sum, and the labels of the sums."""
    if not n:
        raise ValueError("the data have no rows to sum")
    values = request.by_row(weights, "weights", n)
    if (values < 0).any():
        raise ValueError(f"weights is negative in {name_rows(np.flatnonzero(values < 0))}")
    codes = np.zeros(n, int)
    labels = pd.Index(["total"])
    if by is not None:
        grouped = _labels(by, as_frame(request.data), n)
        codes = grouped.ngroup().to_numpy()
        labels = grouped.size().index
    return sparse.csr_array((values, (codes, np.arange(n))), (len(labels), n)), labels


def _labels(by: By, data: pd.DataFrame | None, n: int) -> Any:
    """Return the rows grouped by columns of the `data`, or by labels."""
    names = [by] if isinstance(by, str) else by
    are_names = isinstance(names, Sequence) and all(isinstance(name, str) for name in names)
    if are_names and (len(names) != n or isinstance(by, str) or _has_all(data, names)):
        for name in names:
            as_column(name, "by", data, n)  # refuses a column that is absent or has gaps
        assert data is not None
        return data.groupby(list(names), observed=True)
    return pd.Series(range(n)).groupby(as_column(by, "by", data, n), observed=True)


def _has_all(data: pd.DataFrame | None, names: Sequence[str]) -> bool:
    return data is not None and all(name in data for name in names)


def _of_means(
    fit: AnyFit,
    laws: list[Predictive],
    G: sparse.csr_array,
    by_delta_method: bool,
    bias_correct: bool | str,
    alpha: float,
    n_draws: int,
    rng: np.random.Generator,
) -> Sums:
    """Return the sums of the means of a family of responses."""
    has_mode = all(law.has_mixture for law in laws)
    if not has_mode and not bias_correct:
        raise ValueError("bias_correct=False needs a mode of the fields, and so normal noise")
    if has_mode:
        at_estimate = laws if by_delta_method else _at_estimate(fit, laws)
        with single_threaded_blas():
            expansion = Expansion(at_estimate, G)
            mean = _corrected(expansion, laws, G, bias_correct)
            if by_delta_method:
                return about(mean, expansion.se() / expansion.plug_in.clip(_TINY), alpha)
    check_draws(G.shape[0], n_draws)
    factors = [law.draws(n_draws, _BURN_IN, rng, to_sum=True) for law in laws]
    chunks = product(factors, n_draws, rng)
    mean_of_draws, draws = summed(chunks, G, n_draws)
    if not has_mode:
        mean = mean_of_draws
    elif bias_correct and any(law.link is LOG for law in laws):
        # The correction grows with the variance of a curve, which only the draws keep in bounds.
        error = draws.std(axis=1) / np.sqrt(n_draws)
        mean = np.minimum(mean, draws.mean(axis=1) + _MOST_ERRORS * error)
    levels = [alpha / 2, 1 - alpha / 2, *ndtr([-1, 1])]
    lower, upper, *one_sd = np.quantile(draws, levels, axis=1, method="weibull")
    # The draws are skewed, and a few would rule a standard deviation.
    below, above = np.log(np.clip(one_sd, _TINY, None))
    return Sums(mean, mean * (above - below) / 2, lower, upper)


def _at_estimate(fit: AnyFit, laws: list[Predictive]) -> list[Predictive]:
    return [law.under(Posterior.at(part.theta)) for law, part in zip(laws, fit.parts, strict=True)]


def _corrected(
    expansion: Expansion, laws: list[Predictive], G: sparse.csr_array, bias_correct: bool | str
) -> np.ndarray:
    if bias_correct == "full":
        return G @ np.prod([mean_moments(law.link, law.mixture())[0] for law in laws], axis=0)
    return expansion.plug_in + expansion.correction if bias_correct else expansion.plug_in
