"""A model with its data, as plain values: all that a fit needs, and all that it saves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from ngmepy.noise.families import ngme_noise
from ngmepy.operators import Operator
from ngmepy.responses import Response
from ngmepy.spec import specification


@specification
class Term:
    """A latent term. `f` documents the attributes that are not listed here.

    Attributes
    ----------
    map : ndarray, or a pair of them
    sources : dict, optional
        How to evaluate each argument on new data, where that is possible.
    encoding : dict, optional
        How a random effect's formula was expanded.
    dated : tuple of str
        For the map, or each of the pair, "dates" or "durations" if it held those, and otherwise "".
        They now count in days.
    map_columns : list of str, optional
        The name of each column of the map, through both of a pair.
    by : ndarray, optional
        A factor on each row of A, as for a coefficient that varies over a field.
    """

    map: Any
    model: Operator
    noise: str | ngme_noise | Mapping[str, Any]
    name: str | None = None
    group: np.ndarray | None = None
    which_group: list[str] | None = None
    subset: np.ndarray | None = None
    replicate: np.ndarray | None = None
    A: sparse.csr_array | None = None
    W: np.ndarray | None = None
    fix_W: bool = False
    fix_K: bool = False
    prior: Any = None
    sources: dict[str, Any] | None = None
    encoding: dict[str, Any] | None = None
    dated: tuple[str, ...] = ()
    map_columns: list[str] | None = None
    by: np.ndarray | None = None

    @property
    def maps(self) -> tuple[np.ndarray, ...]:
        """The map, or the two maps of a product."""
        return self.map if isinstance(self.map, tuple) else (self.map,)

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.maps[0]) if self.A is None else self.A.shape[0]


@specification
class Problem:
    """eta = offset + X beta + sum_j A_j W_j, and y is eta plus noise or has a law given eta.

    Attributes
    ----------
    y : ndarray
        NaN where it is missing.
    X : csr_array
        The design matrix. A dense one is converted.
    columns : list of str
        The names of its columns.
    offset : ndarray
    terms : list of Term
        Each with its name.
    family : ngme_noise or Response
    group : ndarray, optional
        Each row's label, as text.
    replicate, replicates
        Each row's replicate, counted from 0, and the label of each replicate.
    n_fitted : int
        Rows from this one on were added for prediction, and have no measurement noise yet.
    beta : ndarray, optional
        The start of the fixed effects, which `fix_beta` holds.
    prior_beta : prior, optional
    trials, weights : ndarray, optional
        For a `Response`, the binomial trials and the factor on the log density, in the fitted rows.
    approximation : {"laplace", "ep"}
        How the likelihood of a `Response` is computed.
    uses_offset : bool
        False for the part of a hurdle to which the formula's offset does not belong.
    """

    y: np.ndarray
    X: sparse.csr_array
    columns: list[str]
    offset: np.ndarray
    terms: list[Term]
    family: ngme_noise | Response
    group: np.ndarray | None
    replicate: np.ndarray
    replicates: list[str]
    n_fitted: int
    beta: np.ndarray | None = None
    fix_beta: bool = False
    prior_beta: Any = None
    trials: np.ndarray | None = None
    weights: np.ndarray | None = None
    approximation: str = "laplace"
    uses_offset: bool = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "X", sparse.csr_array(self.X, dtype=float))
