"""A family of responses laid out on the rows of the data."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ngmepy.formula.r.printing import assignment, indent
from ngmepy.parameters import Block
from ngmepy.responses.base import Parameters, Response
from ngmepy.responses.links import Derivatives

Values = Mapping[Block, np.ndarray]
"""The unconstrained values of each block."""


@dataclass(eq=False)
class ResponseRows:
    """The law of some rows' responses, given their linear predictor.

    The methods take eta, with any offset, of shape (n,) or (n, k).

    Attributes
    ----------
    family : Response
    blocks : dict of Block
        Its parameters.
    y : ndarray
        NaN where it is missing. For the binomial family it is a proportion.
    trials : ndarray
        1, except for the binomial family.
    weights : ndarray
        The factor on each row's log density in the likelihood.
    """

    family: Response
    blocks: dict[str, Block]
    y: np.ndarray
    trials: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls,
        family: Response,
        y: np.ndarray,
        trials: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> "ResponseRows":
        """Return `family` on these rows. Those beyond the `trials` and `weights` given get 1."""

        def padded(given: np.ndarray | None) -> np.ndarray:
            given = np.ones(0) if given is None else given
            return np.append(given, np.ones(len(y) - len(given)))

        return cls(family, family.blocks(), y, padded(trials), padded(weights))

    def take(self, rows: np.ndarray | slice) -> "ResponseRows":
        """Return the law of `rows` alone, with the same parameters."""
        return replace(self, y=self.y[rows], trials=self.trials[rows], weights=self.weights[rows])

    @cached_property
    def linear_y(self) -> np.ndarray:
        """A stand-in for y on the scale of eta, which is finite even where y is 0."""
        return self.family.link_function.of_mean(self.family.inner_mean(self.y, self.trials))

    def typical_slope(self) -> float:
        """Return the usual change in the logarithm or logit of the mean, for 1 in eta."""
        to_scale = self.family.link_function.to_scale
        return 1.0 if to_scale is None else float(np.abs(to_scale(self.linear_y.mean()).first))

    @cached_property
    def _is_weighted(self) -> bool:
        return bool((self.weights != 1).any())

    def _given(self, values: Values, like: np.ndarray) -> Parameters:
        natural = {name: block.link(values[block])[0] for name, block in self.blocks.items()}
        return Parameters(_by_row(self.trials, like), **natural)

    def _weighted(self, by_row: np.ndarray, like: np.ndarray) -> np.ndarray:
        return _by_row(self.weights, like) * by_row if self._is_weighted else by_row

    def derivatives(self, eta: np.ndarray, values: Values) -> Derivatives:
        """Return the part of the weighted log density that depends on eta, with derivatives."""
        to_scale = self.family.link_function.to_scale
        y = _by_row(self.y, eta)
        if to_scale is None:
            found = self.family.kernel(y, eta, self._given(values, eta))
        else:
            t = to_scale(eta)
            found = self.family.kernel(y, t.value, self._given(values, eta)).through(t)
        if self._is_weighted:
            found = Derivatives(*(self._weighted(part, eta) for part in found))
        return found

    def slopes(self, eta: np.ndarray, values: Values) -> list[np.ndarray]:
        """Return for each parameter the derivatives in it of the first three of `derivatives`."""
        if not self.blocks:
            return []
        link = self.family.link_function
        y = _by_row(self.y, eta)
        found = self.family.kernel_slopes(y, link.scale(eta), self._given(values, eta))
        if link.to_scale is not None:
            t = link.to_scale(eta)
            unused = np.zeros(eta.shape)
            found = [np.array(Derivatives._make([*each, unused]).through(t)[:3]) for each in found]
        return [self._weighted(each, eta) for each in found]

    def normaliser(self, values: Values) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the rest of the weighted log density, and its derivative in each parameter."""
        value, slopes = self.family.normaliser(self.y, self._given(values, self.y))
        return self._weighted(value, self.y), [self._weighted(each, self.y) for each in slopes]

    def log_density(self, eta: np.ndarray, values: Values) -> np.ndarray:
        """Return log p(y | eta), with every constant and without the weights."""
        t = self.family.link_function.scale(eta)
        kernel = self.family.kernel(_by_row(self.y, eta), t, self._given(values, eta)).value
        return kernel + _by_row(self.family.normaliser(self.y, self._given(values, self.y))[0], eta)

    def mean(self, eta: np.ndarray) -> np.ndarray:
        """Return the mean of y."""
        return self.family.link_function.mean(eta)

    def variance(self, eta: np.ndarray, values: Values) -> np.ndarray:
        """Return the variance of y."""
        return self.family.variance(self.mean(eta), self._given(values, eta))

    def cdf(self, y: np.ndarray, eta: np.ndarray, values: Values) -> np.ndarray:
        """Return P(Y <= y)."""
        return self.family.cdf(_by_row(y, eta), self.mean(eta), self._given(values, eta))

    def cdf_below(self, y: np.ndarray, eta: np.ndarray, values: Values) -> np.ndarray:
        """Return P(Y < y)."""
        return self.family.cdf_below(_by_row(y, eta), self.mean(eta), self._given(values, eta))

    def draw(self, eta: np.ndarray, values: Values, rng: np.random.Generator) -> np.ndarray:
        """Return a draw of y for each eta."""
        return self.family.draw(self.mean(eta), self._given(values, eta), rng)

    def describe(self, values: Values) -> list[str]:
        """Return the printed lines."""
        lines = [assignment(name, block.link(values[block])) for name, block in self.blocks.items()]
        return [f"Family: {self.family.title}, with the {self.family.link} link", *indent(lines)]


def _by_row(column: np.ndarray, like: np.ndarray) -> np.ndarray:
    """Return one value a row, shaped to broadcast against `like`."""
    return column[:, None] if np.ndim(column) == 1 and like.ndim == 2 else column
