"""What every family of responses provides."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from _fieldquake.checks import number, one_of
from _fieldquake.text import name_rows
from ngmepy.parameters import Block, scalar
from ngmepy.parameters.priors import Prior, attach
from ngmepy.responses.links import POSITIVE_LINKS, Derivatives, Link

WHOLE = 1e-7
"""A count this close to a whole number, for its size, is that number; R allows as much."""


class Parameters(NamedTuple):
    """All that a density depends on beside its mean; a family reads those that it has."""

    trials: np.ndarray | float = 1.0
    phi: float = np.nan
    p: float = np.nan


class Response:
    """The law of y given t, the logarithm or the logit of its mean.

    The log density is split into a `kernel`, which holds all that depends on t, and a
    `normaliser`. A search for the mode of the fields then needs only the cheaper first part.
    Slopes are derivatives in the unconstrained parameters, in the order of `blocks`.

    Attributes
    ----------
    title : str
    links : dict of Link
        Those that the family accepts.
    discrete : bool
        Whether y takes only separate values.
    """

    title: ClassVar[str]
    links: ClassVar[Mapping[str, Link]] = POSITIVE_LINKS
    discrete: ClassVar[bool] = False
    link: str

    def __post_init__(self) -> None:
        one_of(self.link, f"link of the {self.title} family", self.links)
        self.blocks()

    @property
    def link_function(self) -> Link:
        """The link that `link` names."""
        return self.links[self.link]

    def blocks(self) -> dict[str, Block]:
        """Return fresh parameter blocks, by their names in `Parameters`.

        Returns
        -------
        dict of str to Block
        """
        return {}

    def check(self, y: np.ndarray, trials: np.ndarray) -> None:
        """Refuse values that the family cannot take; NaN is a missing value."""
        raise NotImplementedError

    def inner_mean(self, y: np.ndarray, trials: np.ndarray) -> np.ndarray:
        """Return y, moved off the edges of the mean's range so that it has a link.

        Returns
        -------
        ndarray
        """
        return y

    def edge(self, y: np.ndarray) -> np.ndarray:
        """Return -1 where y is likeliest as t falls without end, 1 as it rises, and otherwise 0.

        Returns
        -------
        ndarray
        """
        return np.where(y == 0, -1, 0)

    def guess(self, y: np.ndarray, variance: float) -> dict[str, float]:
        """Return unconstrained parameters that scatter y by about this `variance` in t.

        Returns
        -------
        dict of str to float
        """
        return {}

    def kernel(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> Derivatives:
        """Return the part of the log density that depends on t.

        Returns
        -------
        Derivatives
        """
        raise NotImplementedError

    def kernel_slopes(self, y: np.ndarray, t: np.ndarray, given: Parameters) -> list[np.ndarray]:
        """Return the slopes of the kernel and of its first two derivatives.

        Returns
        -------
        list of ndarray
            For each parameter, those three stacked.
        """
        return []

    def normaliser(self, y: np.ndarray, given: Parameters) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the rest of the log density.

        Returns
        -------
        value : ndarray
        slopes : list of ndarray
        """
        raise NotImplementedError

    def variance(self, mean: np.ndarray, given: Parameters) -> np.ndarray:
        """Return the variance of y.

        Returns
        -------
        ndarray
        """
        raise NotImplementedError

    def cdf(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        """Return P(Y <= y).

        Returns
        -------
        ndarray
        """
        raise NotImplementedError

    def cdf_below(self, y: np.ndarray, mean: np.ndarray, given: Parameters) -> np.ndarray:
        """Return P(Y < y).

        Returns
        -------
        ndarray
        """
        previous = y - 1 / given.trials if self.discrete else y
        return np.where(y > 0, self.cdf(np.maximum(previous, 0), mean, given), 0.0)

    def draw(self, mean: np.ndarray, given: Parameters, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of y for each `mean`.

        Returns
        -------
        ndarray
        """
        raise NotImplementedError

    def _refuse(self, bad: np.ndarray, fault: str, advice: str = "") -> None:
        if bad.any():
            raise ValueError(
                f"the response {fault} in {name_rows(np.flatnonzero(bad))}, which the "
                f"{self.title} family cannot give{'; ' if advice else ''}{advice}"
            )


class Counts(Response):
    """A family of counts with no upper limit."""

    discrete: ClassVar[bool] = True

    def check(self, y: np.ndarray, trials: np.ndarray) -> None:
        self._refuse(y < 0, "is negative")
        advice = 'for a rate, give the count with offset(log(effort)), or use family="tweedie"'
        self._refuse(is_fractional(y), "is not a whole number", advice)

    def inner_mean(self, y: np.ndarray, trials: np.ndarray) -> np.ndarray:
        return y + 0.5


def is_fractional(counts: np.ndarray) -> np.ndarray:
    """Return a mask of the `counts` that are not whole numbers."""
    return np.abs(counts - np.round(counts)) > WHOLE * np.maximum(np.abs(counts), 1)


def phi_block(phi: float | None, fixed: bool) -> Block:
    """Return the block of a positive parameter phi."""
    if fixed and phi is None:
        raise ValueError("fix_phi needs phi")
    start = None if phi is None else np.log(number(phi, "phi", 0))
    return scalar("phi", start, link=np.exp, fixed=fixed)


def with_priors(prior: Prior | Mapping[str, Prior] | None, *blocks: Block) -> dict[str, Block]:
    """Give `blocks` their priors, and return them by name."""
    attach(prior, blocks)
    return {block.role: block for block in blocks}


class Dispersed(Response):
    """A family whose only parameter is phi."""

    phi: float | None
    fix_phi: bool
    prior: Prior | Mapping[str, Prior] | None

    def blocks(self) -> dict[str, Block]:
        return with_priors(self.prior, phi_block(self.phi, self.fix_phi))

    def guess(self, y: np.ndarray, variance: float) -> dict[str, float]:
        return {"phi": -np.log(variance)}
