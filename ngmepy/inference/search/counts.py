"""The search for a family of responses on fields that are not normal.

It is that of any sampled fit, but for its Gaussian limit, which takes the Laplace approximation.
"""

from typing import Any

import numpy as np

from ngmepy.inference.control import control_opt
from ngmepy.inference.laplace.separation import check_separation
from ngmepy.inference.search.climb import Climb
from ngmepy.inference.search.laplace import LaplaceObjective, LaplaceSearch
from ngmepy.inference.search.sampled import SampledSearch
from ngmepy.inference.search.sampled_starts import SampledStarts
from ngmepy.inference.search.start import shape_entries
from ngmepy.model.system import System

_TOLERANCE = 0.05  # of log-likelihood; the sampler's first steps move further than this


class _CountStarts(SampledStarts):
    """The starts that come from normal fields."""

    def __init__(self, system: System) -> None:
        super().__init__(system)
        objective = LaplaceObjective(system, shape_entries(self.model))
        check_separation(objective.approximation, self.guesses.typical())
        self._limit = objective
        self._search = LaplaceSearch(objective)

    def _settled(self, start: np.ndarray, held: np.ndarray | None = None) -> Climb:
        return self._limit.climb(start, held).ascend(_TOLERANCE)


class CountSearch(SampledSearch):
    """Tries the starts of such a fit."""

    def __init__(
        self, system: System, control: control_opt, sweeps: int, rng: np.random.Generator, bar: Any
    ) -> None:
        super().__init__(system, control, sweeps, rng, bar)
        self._starts = _CountStarts(system)
