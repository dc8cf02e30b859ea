"""What samplers, results, storage and forecasts ask of a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from etaspy.magnitudes.gutenberg_richter import GutenbergRichter
from etaspy.models.observations import Observations
from etaspy.models.simulated_events import Events

Stored = tuple[dict[str, Any], dict[str, np.ndarray]]
"""What a file holds: plain values for JSON, and arrays."""


class Catalogues(NamedTuple):
    """Consecutive catalogues, each in order of time, and which were `cut` at the limit."""

    columns: Events
    sizes: np.ndarray
    cut: np.ndarray

    @property
    def events(self) -> pd.DataFrame:
        return pd.DataFrame(self.columns, copy=False)

    @property
    def n_rows(self) -> int:
        return int(self.sizes.sum())


class Counts(NamedTuple):
    """Counts by catalogue, horizon and threshold, and whether each had run away by each horizon."""

    counts: np.ndarray
    ran_away: np.ndarray

    @classmethod
    def of_cells(cls, cells: np.ndarray, ran_away: np.ndarray) -> "Counts":
        """Add up events by their first horizon and the number of thresholds that they reach."""
        at_least = cells[:, :, :0:-1].cumsum(axis=2)[:, :, ::-1]
        return cls(at_least.cumsum(axis=1), ran_away)

    @property
    def n_rows(self) -> int:
        return len(self.counts)


Batch = TypeVar("Batch", bound=Catalogues | Counts, covariant=True)


class Simulator(Protocol[Batch]):
    """Some draws of a model's parameters, ready to give one catalogue each."""

    def __len__(self) -> int:
        """Return the number of draws."""

    def take(self, rows: np.ndarray) -> Self:
        """Return the simulator of these draws, which is all that a worker is sent."""

    def run(self, rng: np.random.Generator) -> Iterator[Batch]:
        """Simulate the catalogues in order."""


class CatalogueSimulator(Simulator[Catalogues], Protocol):
    """A simulator that lists events."""

    @property
    def max_events(self) -> int:
        """The size at which a catalogue is cut."""

    @property
    def law(self) -> GutenbergRichter:
        """The law of the simulated magnitudes, with the mean slope of the draws."""


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """A prior, a likelihood of `data`, and simulators of what follows.

    Samplers move on an internal scale ``z``, on which each coordinate has about a standard
    normal prior. ``theta`` is on the scale of `names`. Both have one row a draw.

    Attributes
    ----------
    kind : str
        The model's name in a saved file.
    title : str
    ridge : int or None
        A coordinate along which the posterior may stretch far from its mode.
    prior_horizon : float
        The longest forecast, in days, that the prior can support without data.
    """

    data: Observations

    kind: ClassVar[str]
    title: ClassVar[str]
    ridge: ClassVar[int | None] = None
    prior_horizon: ClassVar[float] = 0.0

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]:
        """The names of the parameters."""

    @abstractmethod
    def to_parameters(self, z: np.ndarray) -> np.ndarray:
        """Map the internal scale to the parameters."""

    @abstractmethod
    def log_prior(self, z: np.ndarray) -> np.ndarray:
        """Return the log density of the prior, up to a constant."""

    @abstractmethod
    def sample_prior(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw `n` rows of parameters from the prior."""

    @abstractmethod
    def priors_in_words(self) -> list[str]:
        """Describe the prior in sentences."""

    @abstractmethod
    def log_likelihood(self, theta: np.ndarray) -> np.ndarray:
        """Return the log-likelihood of each row, ``-inf`` where it is not defined."""

    @abstractmethod
    def starts(self) -> np.ndarray:
        """Return internal points, shape (groups, n, d); the best of each group is climbed from."""

    @abstractmethod
    def magnitude_law(self, theta: np.ndarray) -> GutenbergRichter:
        """Return the law of magnitudes, whose slope is a column with a row for each draw."""

    @abstractmethod
    def branching_ratio(self, theta: np.ndarray, horizon: float) -> np.ndarray:
        """Return the mean number of direct daughters of an event within `horizon`."""

    @abstractmethod
    def catalogue_simulator(
        self, theta: np.ndarray, duration: float, least: float, Mmax: float, max_events: int | None
    ) -> CatalogueSimulator:
        """Prepare to list the events from magnitude `least` in the `duration` after the data."""

    @abstractmethod
    def count_simulator(
        self,
        theta: np.ndarray,
        horizons: np.ndarray,
        thresholds: np.ndarray,
        Mmax: float,
        max_events: int | None,
    ) -> Simulator[Counts]:
        """Prepare to count the events after the data."""

    def for_workers(self) -> Self:
        """Return a model with the same likelihood that plain pickle can send to a worker."""
        return self

    def branching_horizons(self) -> dict[str, float]:
        """Return the horizons, by their wording, for which a summary gives the branching ratio."""
        return {"in all": np.inf, "within the window's length": self.data.T2 - self.data.T1}

    def legend(self) -> list[str]:
        """Return lines that explain any parameter whose name does not."""
        return []

    @abstractmethod
    def stored(self) -> Stored:
        """Return what `restore` needs beside the data."""

    @classmethod
    @abstractmethod
    def restore(cls, data: Observations, stored: Stored) -> Self:
        """Rebuild the model that was `stored`."""
