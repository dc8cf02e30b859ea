"""The tables that `cross_validation` returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ngmepy.assess.rules import COLUMNS, SCORES
from ngmepy.assess.targets import Scored


@dataclass(frozen=True)
class CrossValidation:
    """Scores with a row for each model, or for each model and group. Smaller is better.

    Attributes
    ----------
    mean_scores : DataFrame
    sd_scores : DataFrame
        Their Monte Carlo errors, without those of the refits; 0 where they have a closed form.
    predictions : DataFrame or None
        With ``keep_pred``: the model, split, row and response of each test; the mean, sd and log
        density of its prediction; and its scores.
    """

    mean_scores: pd.DataFrame
    sd_scores: pd.DataFrame
    predictions: pd.DataFrame | None = None

    def __repr__(self) -> str:
        sampled = self.sd_scores[(self.sd_scores > 0).any(axis=1)]
        if sampled.empty:
            return repr(self.mean_scores)
        return f"{self.mean_scores!r}\n\nMonte Carlo errors:\n{sampled!r}"


class Tested(NamedTuple):
    """A model's `scored` rows, each with its `split`, its `weight` and its `line` of the table."""

    scored: Scored
    split: np.ndarray
    weight: np.ndarray
    line: np.ndarray


def _average(tested: Tested, line: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean over splits of their mean scores, and its Monte Carlo error."""
    own = (tested.line == line) & (tested.weight > 0)
    split = tested.split[own]
    totals = np.bincount(split, tested.weight[own])
    weights = tested.weight[own]
    if np.count_nonzero(totals) < len(split):  # otherwise each row is a split, with its own weight
        weights /= totals[split]
    weights /= weights.sum()
    overall, *by_batch = weights @ tested.scored.scores[:, own, -len(SCORES) :]
    if not by_batch:
        return overall, np.zeros(len(SCORES))
    if len(by_batch) == 1:
        return overall, np.full(len(SCORES), np.nan)
    # Measured from the first batch, equal batches give exactly 0.
    spread = np.std(by_batch - by_batch[0], axis=0, ddof=1)
    return overall, spread / np.sqrt(len(by_batch))


def _predictions(name: str, tested: Tested, shown: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(tested.scored.scores[0], columns=COLUMNS)
    table = table.assign(model=name, split=tested.split, row=tested.scored.rows)
    table["log_density"] = -table["LogS"]
    return table[["model", "split", "row", "y", "mean", *shown, "sd", "log_density"]]


def tabulated(results: dict[str, Tested], log_score: bool, keep_pred: bool) -> CrossValidation:
    """Return the tables for the models in `results`."""
    shown = [name for name in SCORES if log_score or name != "LogS"]
    means = {}
    errors = {}
    for tested in results.values():
        for line in np.unique(tested.line).tolist():
            means[line], errors[line] = _average(tested, line)
    predictions = None
    if keep_pred:
        tables = (_predictions(name, tested, shown) for name, tested in results.items())
        predictions = pd.concat(tables, ignore_index=True)
    return CrossValidation(
        pd.DataFrame(means, SCORES).T[shown], pd.DataFrame(errors, SCORES).T[shown], predictions
    )
