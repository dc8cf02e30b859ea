"""A model with its data, as plain values: all that a fit needs, and all that it saves."""

from typing import Any

import numpy as np

from ngmepy.noise.families import ngme_noise
from ngmepy.operators import Operator
from ngmepy.spec import specification


@specification
class Term:
    """A latent term. `f` documents the attributes; `map` has become an array or a pair of them.

    `sources` holds the text of the arguments that can be evaluated on new data, and `encoding` is
    how a random effect's formula was expanded.
    """

    map: Any
    model: Operator
    noise: Any
    name: str | None = None
    group: np.ndarray | None = None
    which_group: list[str] | None = None
    subset: np.ndarray | None = None
    replicate: np.ndarray | None = None
    A: Any = None
    W: np.ndarray | None = None
    fix_W: bool = False
    fix_K: bool = False
    prior: Any = None
    sources: dict[str, str] | None = None
    encoding: dict[str, Any] | None = None

    @property
    def n(self) -> int:
        """The number of rows."""
        if self.A is not None:
            return self.A.shape[0]
        return len(self.map[0] if isinstance(self.map, tuple) else self.map)


@specification
class Problem:
    """y = offset + X beta + sum_j A_j W_j + noise.

    Attributes
    ----------
    y : ndarray
        NaN where it is missing.
    X, columns, offset
        The fixed effects.
    terms : list of Term
        Each with its name.
    family : ngme_noise
    group : ndarray, optional
        Each row's label, as text.
    replicate, replicates
        Each row's replicate, counted from 0, and the label of each replicate.
    beta : ndarray, optional
        The start of the fixed effects, which `fix_beta` holds.
    n_fitted : int
        Rows from this one on were added for prediction, and have no measurement noise yet.
    """

    y: np.ndarray
    X: np.ndarray
    columns: list[str]
    offset: np.ndarray
    terms: list[Term]
    family: ngme_noise
    group: np.ndarray | None
    replicate: np.ndarray
    replicates: list[str]
    n_fitted: int
    beta: np.ndarray | None = None
    fix_beta: bool = False
    prior_beta: Any = None
