"""What is scored: each response, a function of it, or one response of each group together."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ngmepy.assess.forecasts import Forecast, NormalForecast, in_chunks
from ngmepy.assess.held_out import Sampling
from ngmepy.assess.rules import energy_scores, mixture_scores, sample_scores

Transform = Callable[[np.ndarray], np.ndarray]
Metric = Callable[[dict[str, Any]], Any]


class Scored(NamedTuple):
    """The `COLUMNS` of test `rows`, of shape (1 + batches, rows, 8): from all draws, then by batch.

    Scores in closed form have no batches.
    `lost` names the fixed terms whose effect in some test row the training rows could not tell.
    """

    rows: np.ndarray
    scores: np.ndarray
    lost: list[str]


def side_by_side(rows: np.ndarray, group: np.ndarray | None) -> np.ndarray:
    """Return the `rows` of each group in a column, so that the j-th of all groups go together."""
    if group is None:
        return rows[:, None]
    by_group = {str(label): rows[group[rows] == label] for label in np.unique(group)}
    counts = {label: len(each) for label, each in by_group.items()}
    if len(set(counts.values())) > 1:
        raise ValueError(
            "metric and merge_groups score the j-th rows of all groups together, so each group "
            f"needs equally many in a test set; got {counts}"
        )
    return np.column_stack(list(by_group.values()))


@dataclass(frozen=True)
class Target:
    """Scores forecasts, after any `transform`.

    With a `metric`, or if `merged`, one row of each `group` is scored with the others.
    """

    sampling: Sampling
    transform: Transform | None = None
    metric: Metric | None = None
    merged: bool = False
    group: np.ndarray | None = None

    def score(self, forecast: Forecast, rows: np.ndarray, rng: np.random.Generator) -> Scored:
        """Return the scores of the `forecast` of `rows`; those scored together go by the first."""
        if self.sampling.joint:
            together = side_by_side(rows, self.group)
            scores = self._together(forecast, np.searchsorted(rows, together), rng)
            return Scored(together[:, 0], scores, [])
        if isinstance(forecast, NormalForecast) and self.transform is None:
            exact = mixture_scores(
                forecast.y, forecast.errors, forecast.variances, forecast.weights
            )
            return Scored(rows, exact[None], [])
        chunks = in_chunks(forecast, self.sampling.batches * self.sampling.size)
        return Scored(rows, np.concatenate([self._apart(part, rng) for part in chunks], axis=1), [])

    def _drawn(self, forecast: Forecast, rng: np.random.Generator) -> list[np.ndarray]:
        """Return y in a column, all the draws and then those of each batch, transformed."""
        batches = forecast.batches(self.sampling.batches)
        parts = [forecast.y[:, None], *(each.draw(self.sampling.size, rng) for each in batches)]
        y, *draws = parts if self.transform is None else map(self.transform, parts)
        return [y, np.hstack(draws), *draws]

    def _apart(self, forecast: Forecast, rng: np.random.Generator) -> np.ndarray:
        y, *draws = self._drawn(forecast, rng)
        if self.transform is not None:
            return np.array([sample_scores(y[:, 0], part) for part in draws])
        laws = forecast, *forecast.batches(self.sampling.batches)
        return np.array(
            [
                sample_scores(y[:, 0], part, law.mean, law.log_density, law.edges)
                for law, part in zip(laws, draws, strict=True)
            ]
        )

    def _together(self, forecast: Forecast, at: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        y, *draws = (part[at] for part in self._drawn(forecast, rng))
        if self.merged:
            return np.array([energy_scores(y[:, :, 0], part) for part in draws])
        truth = self._measured(y)[:, 0]
        by_batch = [self._measured(part) for part in draws[1:]]
        return np.array([sample_scores(truth, part) for part in [np.hstack(by_batch), *by_batch]])

    def _measured(self, vectors: np.ndarray) -> np.ndarray:
        """Return the metric of `vectors`, of shape (n, groups, draws), one vector at a time."""
        assert self.metric is not None
        labels = ["y"] if self.group is None else np.unique(self.group).tolist()
        found = np.empty(vectors[:, 0].shape)
        for row, column in np.ndindex(found.shape):
            values = vectors[row, :, column].tolist()
            y = values[0] if self.group is None else dict(zip(labels, values, strict=True))
            found[row, column] = _one_number(self.metric({"y": y, "group": labels}))
        return found


def _one_number(value: Any) -> float:
    """Return what a metric gave: a number, perhaps as the entry "y" or the only one of a dict."""
    while isinstance(value, Mapping) and ("y" in value or len(value) == 1):
        value = value["y"] if "y" in value else next(iter(value.values()))
    if isinstance(value, Mapping) or np.size(value) != 1:
        raise ValueError(f"metric must return one number; got {value!r:.80}")
    return np.asarray(value, float).item()
