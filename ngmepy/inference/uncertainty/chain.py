"""What every source of posterior draws offers."""

from typing import NamedTuple, Protocol

import numpy as np

from ngmepy.model.system import System


class Sample(NamedTuple):
    """One joint draw of the fixed effects, the unknowns x and the mixing variables v.

    The average of `mean` over the draws is that of x. Where the mean of x given the rest is known,
    it stands here, as it has less noise.
    """

    beta: np.ndarray
    x: np.ndarray
    mean: np.ndarray
    v: np.ndarray


class Chain(Protocol):
    """Successive draws given the data, at parameters that change now and then."""

    def __init__(self, system: System, flat_effects: bool, rng: np.random.Generator) -> None:
        """Prepare to draw; the fixed effects are drawn too if they have a flat prior."""

    def move_to(self, theta: np.ndarray) -> None:
        """Go on at these parameters."""

    def skip(self, sweeps: int) -> None:
        """Make some sweeps and keep nothing. Independent draws need none."""

    def draw(self) -> Sample:
        """Return the next draw."""
