"""The summaries of a predictive law that `predict` returns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from _fieldquake.checks import numbers
from _fieldquake.names import suggest
from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.prediction.means import is_decreasing, mean_moments, mean_quantile, reflected
from ngmepy.responses.links import Link

_SUMMARIES = "mean", "sd", "median", "mode"
_BATCHES = 20  # for the Monte Carlo error: long enough to be independent, and enough for an sd
_MODAL_SHARE = 4  # the mode is the middle of the shortest interval with a quarter of the draws


@dataclass(frozen=True)
class Prediction:
    """Summaries of a predictive law, one value for each row.

    ``prediction["mean"]``, ``prediction["5quantile"]`` and ``prediction["0.05q"]`` read them by
    R's names. `quantiles` is keyed by probability. `mc_error` is the Monte Carlo error of the
    mean of the draws, by batch means. `samples` has a column for each draw.
    """

    mean: np.ndarray
    sd: np.ndarray
    median: np.ndarray
    mode: np.ndarray
    quantiles: dict[float, np.ndarray]
    mc_error: np.ndarray
    samples: np.ndarray | None = None

    def __getitem__(self, name: str | float) -> np.ndarray:
        key = _probability(name) if isinstance(name, str) else name
        found = getattr(self, str(name)) if key is None else self.quantiles.get(key)
        if found is None:
            raise KeyError(f"{name!r} was not asked for in estimator= or q=")
        return found

    def to_frame(self) -> pd.DataFrame:
        """Return the summaries as columns.

        Returns
        -------
        DataFrame
            A row for each prediction. The quantiles are named as in ``"2.5quantile"``.
        """
        named = {name: getattr(self, name) for name in _SUMMARIES}
        named |= {f"{100 * p:g}quantile": values for p, values in self.quantiles.items()}
        return pd.DataFrame(named)

    def __repr__(self) -> str:
        return repr(self.to_frame())


def _probability(estimator: str) -> float | None:
    """Return the probability that an estimator names, or None for one that is no quantile."""
    percent = re.fullmatch(r"(\d+\.?\d*)quantile", estimator)
    if percent:
        return round(float(percent[1]) / 100, 12)
    fraction = re.fullmatch(r"(0?\.\d+)q", estimator)
    if fraction:
        return float(fraction[1])
    if estimator not in (*_SUMMARIES, "quantile"):
        known = *_SUMMARIES, "5quantile", "0.95q"
        raise ValueError(f"unknown estimator {estimator!r}; {suggest(estimator, known)}")
    return None


def probabilities(estimator: str | Sequence[str], q: ArrayLike | None) -> list[float]:
    """Return the levels of the quantiles that `estimator` names, and then `q`."""
    names = [estimator] if isinstance(estimator, str) else estimator
    named = [_probability(str(name)) for name in names]
    levels = [p for p in named if p is not None]
    return numbers([*levels, *np.ravel([] if q is None else q)], "a quantile", 0, 1).tolist()


def summarise_mixture(mixture: NormalMixture, levels: list[float]) -> Prediction:
    """Return the summaries of a `mixture`, with quantiles at `levels`."""
    median = mixture.quantile(0.5)
    quantiles = {p: mixture.quantile(p) for p in levels}
    no_error = np.zeros(len(median))
    return Prediction(mixture.mean, mixture.sd, median, mixture.mode(median), quantiles, no_error)


def summarise_mean(
    eta: NormalMixture, link: Link, levels: list[float], plug_in: bool
) -> Prediction:
    """Return the summaries of mu = h(eta). Its mode stands for h of the mode of eta.

    With `plug_in`, the mean and the sd are those of the delta method.
    """
    of_eta = [1 - p for p in levels] if is_decreasing(link) else levels
    found = summarise_mixture(eta, of_eta)
    if plug_in:
        mean = mean_quantile(link, found.mean)
        sd = np.abs(link.mean_slopes(reflected(link, found.mean))[0]) * found.sd
    else:
        mean, variance = mean_moments(link, eta)
        sd = np.sqrt(variance)
    median, mode = mean_quantile(link, np.array([found.median, found.mode]))
    quantiles = {
        p: mean_quantile(link, found.quantiles[level])
        for p, level in zip(levels, of_eta, strict=True)
    }
    return Prediction(mean, sd, median, mode, quantiles, found.mc_error)


def _batch_error(draws: np.ndarray) -> np.ndarray:
    batches = np.array_split(draws, min(draws.shape[1], _BATCHES), axis=1)
    means = [batch.mean(axis=1) for batch in batches]
    return np.std(means, axis=0, ddof=1) / np.sqrt(len(means))


def _modes(ordered: np.ndarray) -> np.ndarray:
    span = max(ordered.shape[1] // _MODAL_SHARE, 1)
    first = (ordered[:, span:] - ordered[:, :-span]).argmin(axis=1)
    return ordered[np.arange(len(ordered)), first + span // 2]


def _most_frequent(ordered: np.ndarray) -> np.ndarray:
    place = np.arange(ordered.shape[1], dtype=np.int32)
    run_start = np.maximum.accumulate(place * (np.diff(ordered, prepend=np.nan) != 0), axis=1)
    return ordered[np.arange(len(ordered)), (place - run_start).argmax(axis=1)]


def _sample_quantiles(ordered: np.ndarray, levels: list[float], discrete: bool) -> np.ndarray:
    """Return what `numpy.quantile` does, without its partitioning rows that are sorted already."""
    positions = np.array(levels) * (ordered.shape[1] - 1)
    if discrete:  # a value between two counts is no count
        return ordered[:, positions.round().astype(int)].T
    below = positions.astype(int)
    share = positions - below
    return (ordered[:, below] * (1 - share) + ordered[:, below + 1] * share).T


def summarise_draws(
    chunks: Iterable[tuple[np.ndarray, np.ndarray]],
    levels: list[float],
    keep: bool,
    discrete: bool = False,
) -> Prediction:
    """Return the summaries of the means and draws of some rows at a time, and `keep` the draws."""
    summaries = []
    kept = []
    for mean, draws in chunks:
        if keep:
            kept.append(draws)
        ordered = np.sort(draws, axis=1)
        sd = draws.std(axis=1, ddof=1)
        mode = _most_frequent(ordered) if discrete else _modes(ordered)
        quantiles = _sample_quantiles(ordered, [0.5, *levels], discrete)
        summaries.append([mean, sd, _batch_error(draws), mode, *quantiles])
    mean, sd, error, mode, median, *others = np.hstack(summaries)
    by_level = dict(zip(levels, others, strict=True))
    return Prediction(mean, sd, median, mode, by_level, error, np.vstack(kept) if keep else None)
