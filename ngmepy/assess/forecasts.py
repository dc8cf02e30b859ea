"""The laws of held-out responses, in the few forms that models give them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import logsumexp, ndtr

from ngmepy.assess.quadrature import Rule, adapted_rule
from ngmepy.inference.uncertainty.mixture import NormalMixture
from ngmepy.model.rows import Index, Values
from ngmepy.prediction.means import mean_moments, mean_of, reflected
from ngmepy.responses.links import PROBABILITY_LINKS, Link
from ngmepy.responses.rows import ResponseRows

Tails = tuple[np.ndarray, np.ndarray]

_CHUNK = 1_000_000  # numbers; a few arrays of this size are alive at once


class Forecast(Protocol):
    """The law of each of some responses."""

    @property
    def y(self) -> np.ndarray:
        """The responses."""

    @property
    def mean(self) -> np.ndarray:
        """Their means."""

    @property
    def log_density(self) -> np.ndarray | float:
        """That at `y`, or NaN if it is not known."""

    @property
    def edges(self) -> Sequence[float]:
        """The ends of the range that may hold nearly all the probability."""

    def tails(self) -> Tails:
        """Return P(Y < y) and P(Y <= y)."""

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Return about `n` draws in columns."""

    def take(self, rows: Index) -> "Forecast":
        """Return the law of some of the rows."""

    def batches(self, n: int) -> Sequence["Forecast"]:
        """Return `n` forecasts that share out the draws behind this one, if there are any."""


@dataclass(frozen=True)
class NormalForecast:
    """Mixtures of normal laws, with a row for each component; `errors` are y less the means."""

    y: np.ndarray
    errors: np.ndarray
    variances: np.ndarray
    weights: np.ndarray
    edges = ()
    log_density = np.nan  # the closed form of the scores has it

    @classmethod
    def equal(cls, y: np.ndarray, errors: np.ndarray, variances: np.ndarray) -> "NormalForecast":
        """Return the mixtures whose components are equally likely."""
        return cls(y, errors, variances, np.broadcast_to(1 / len(errors), errors.shape))

    @property
    def mean(self) -> np.ndarray:
        return self.y - (self.weights * self.errors).sum(axis=0)

    def tails(self) -> Tails:
        below = (self.weights * ndtr(self.errors / np.sqrt(self.variances))).sum(axis=0)
        return below, below

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        levels = rng.random((n, len(self.y)))
        chosen = np.zeros(levels.shape, int)
        for bound in self.weights.cumsum(axis=0)[:-1]:
            chosen += levels > bound
        at = chosen, np.arange(len(self.y))
        return rng.normal(self.y - self.errors[at], np.sqrt(self.variances[at])).T

    def take(self, rows: Index) -> "NormalForecast":
        parts = self.errors, self.variances, self.weights
        return NormalForecast(self.y[rows], *(part[:, rows] for part in parts))

    def batches(self, n: int) -> list["NormalForecast"]:
        return [self] * n


@dataclass(frozen=True)
class DrawnForecast:
    """Successive `draws` in columns, and a `mean` that may have less noise than theirs."""

    y: np.ndarray
    mean: np.ndarray
    draws: np.ndarray
    edges = ()
    log_density = np.nan

    def tails(self) -> Tails:
        """The rank of y among the draws is uniform, and each rank has one share of the range."""
        rank = (self.draws < self.y[:, None]).sum(axis=1)
        n_ranks = self.draws.shape[1] + 1
        return rank / n_ranks, (rank + 1) / n_ranks

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.draws

    def take(self, rows: Index) -> "DrawnForecast":
        return DrawnForecast(self.y[rows], self.mean[rows], self.draws[rows])

    def batches(self, n: int) -> list["DrawnForecast"]:
        parts = np.array_split(self.draws, n, axis=1)
        return [DrawnForecast(self.y, part.mean(axis=1), part) for part in parts]


@dataclass(frozen=True)
class FamilyForecast:
    """A family of responses, over an equal mixture of laws of eta.

    Attributes
    ----------
    response : ResponseRows
    values : list
        The parameters of each component.
    centres : ndarray
        For each component, the mean of a normal eta; or one component's draws, in columns.
    sds : ndarray, optional
        None for draws.
    """

    response: ResponseRows
    values: list[Values]
    centres: np.ndarray
    sds: np.ndarray | None = None

    @property
    def y(self) -> np.ndarray:
        return self.response.y

    @property
    def edges(self) -> Sequence[float]:
        return (0, 1) if self.response.family.links is PROBABILITY_LINKS else (0,)

    @property
    def _link(self) -> Link:
        return self.response.family.link_function

    def _rules(self) -> Iterator[tuple[Values, Rule]]:
        """Yield the parameters of each component, and its rule for a mean over eta."""
        if self.sds is None:
            log_weight = np.full(self.centres.shape[1], -np.log(self.centres.shape[1]))
            yield self.values[0], Rule(reflected(self._link, self.centres), log_weight)
            return
        for values, mean, sd in zip(self.values, self.centres, self.sds, strict=True):
            yield values, adapted_rule(self.response, values, mean, sd)

    @cached_property
    def mean(self) -> np.ndarray:
        if self.sds is None:
            return mean_of(self._link, self.centres).mean(axis=1)
        return mean_moments(self._link, NormalMixture(self.centres, self.sds**2))[0]

    @cached_property
    def log_density(self) -> np.ndarray:
        parts = [
            logsumexp(self.response.log_density(rule.eta, values) + rule.log_weight, axis=1)
            for values, rule in self._rules()
        ]
        return logsumexp(parts, axis=0) - np.log(len(parts))

    def tails(self) -> Tails:
        functions = self.response.cdf_below, self.response.cdf
        parts = [
            [rule.mean(function(self.y, rule.eta, values)) for function in functions]
            for values, rule in self._rules()
        ]
        below, up_to = np.mean(parts, axis=0)
        return below, up_to

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        etas = [self.centres]
        if self.sds is not None:
            size = len(self.y), -(-n // len(self.values))
            laws = zip(self.centres, self.sds, strict=True)
            etas = [rng.normal(mean[:, None], sd[:, None], size) for mean, sd in laws]
        draws = [
            self.response.draw(reflected(self._link, eta), values, rng)
            for values, eta in zip(self.values, etas, strict=True)
        ]
        return np.hstack(draws)[:, :n]

    def take(self, rows: Index) -> "FamilyForecast":
        response = self.response.take(rows)
        if self.sds is None:
            return FamilyForecast(response, self.values, self.centres[rows])
        return FamilyForecast(response, self.values, self.centres[:, rows], self.sds[:, rows])

    def batches(self, n: int) -> list["FamilyForecast"]:
        if self.sds is not None:
            return [self] * n
        return [replace(self, centres=part) for part in np.array_split(self.centres, n, axis=1)]


@dataclass(frozen=True)
class HurdleForecast:
    """The product of a `presence` of 0 or 1 and an independent `positive` amount."""

    presence: Forecast
    positive: Forecast
    edges = (0,)

    @property
    def y(self) -> np.ndarray:
        return np.where(self.presence.y > 0, self.positive.y, 0.0)

    @property
    def mean(self) -> np.ndarray:
        return self.presence.mean * self.positive.mean

    @cached_property
    def log_density(self) -> np.ndarray:
        present = np.flatnonzero(self.presence.y)
        total = np.array(self.presence.log_density)
        if len(present):
            total[present] += self.positive.take(present).log_density
        return total

    def tails(self) -> Tails:
        present = np.flatnonzero(self.presence.y)
        chance = self.presence.mean
        up_to = 1 - chance
        if len(present):
            up_to[present] += chance[present] * self.positive.take(present).tails()[1]
        return up_to * self.presence.y, up_to

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        return self.presence.draw(n, rng) * self.positive.draw(n, rng)

    def take(self, rows: Index) -> "HurdleForecast":
        return HurdleForecast(self.presence.take(rows), self.positive.take(rows))

    def batches(self, n: int) -> list["HurdleForecast"]:
        return list(map(HurdleForecast, self.presence.batches(n), self.positive.batches(n)))


def joined(parts: Sequence[Forecast]) -> Forecast:
    """Return the forecast of a fit from those of its one model, or of a hurdle's two."""
    return parts[0] if len(parts) == 1 else HurdleForecast(*parts)


def in_chunks(forecast: Forecast, width: int) -> Iterator[Forecast]:
    """Yield the forecast for a few rows at a time, so that `width` numbers for each can be held."""
    step = max(_CHUNK // width, 1)
    for first in range(0, len(forecast.y), step):
        yield forecast.take(slice(first, first + step))
