"""The parts of a fit that belong to each replicate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import overload

import numpy as np
import pandas as pd

from _fieldquake.names import suggest
from ngmepy.fit.named_list import NamedList
from ngmepy.formula.r.values import label
from ngmepy.model.model import Model
from ngmepy.model.rows import Values
from ngmepy.model.terms import LatentModel, noise_at
from ngmepy.noise.families import ngme_noise


@dataclass(frozen=True)
class Replicate:
    """The part of a fit that belongs to one replicate; `rows` are its positions in the data."""

    name: str
    rows: np.ndarray
    Y: np.ndarray
    X: pd.DataFrame
    feff: pd.Series
    models: NamedList[LatentModel]
    noise: ngme_noise | None
    par_names: list[str]


class Replicates(Sequence[Replicate]):
    """Builds each replicate on demand, as there can be very many."""

    def __init__(self, model: Model, values: Values) -> None:
        self._model = model
        self._values = values

    def __len__(self) -> int:
        return len(self._model.problem.replicates)

    def position(self, which: int | str) -> int:
        """Return the position of a replicate given by position (an int) or by label (text)."""
        labels = self._model.problem.replicates
        if isinstance(which, int | np.integer):
            if not -len(labels) <= which < len(labels):
                raise IndexError(
                    f"there is no replicate {which}: they count from 0 to {len(labels) - 1}"
                )
            return int(which) % len(labels)
        if label(which) not in labels:
            raise ValueError(f"there is no replicate {which!r}; {suggest(which, labels)}")
        return labels.index(label(which))

    @overload
    def __getitem__(self, index: int | str) -> Replicate: ...
    @overload
    def __getitem__(self, index: slice) -> list[Replicate]: ...
    def __getitem__(self, index: int | str | slice) -> Replicate | list[Replicate]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        problem = self._model.problem
        position = self.position(index)
        rows = np.flatnonzero(problem.replicate == position)
        models: NamedList[LatentModel] = NamedList()
        for latent in self._model.latents:
            # A term with replicates of its own is shown whole.
            own = position if latent.term.replicate is None else None
            models[str(latent.name)] = LatentModel(latent, self._values, own, rows)
        X = pd.DataFrame(problem.X[rows].toarray(), rows, problem.columns)
        feff = pd.Series(self._values[self._model.beta], problem.columns, copy=True)
        noise = None if self._model.response else noise_at(self._model.measurement, self._values)
        name = problem.replicates[position]
        labels = list(self._model.labels)
        return Replicate(name, rows, problem.y[rows], X, feff, models, noise, labels)
