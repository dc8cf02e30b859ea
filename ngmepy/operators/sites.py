"""The rows that a term applies to, and what the rest of the term demands of its nodes."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from _fieldquake.text import name_rows
from ngmepy.formula.r.values import as_text


@dataclass(frozen=True)
class Sites:
    """The rows that a term applies to.

    Attributes
    ----------
    map : ndarray, a pair of them for a product model, or None
        Index or coordinates of each row.
    replicate : ndarray
        Each row's replicate, counted from 0.
    labels : list of str
        The label of each replicate.
    group : ndarray, optional
        Each row's label.
    rows : ndarray
        Row numbers, for error messages.
    fitted : ndarray
        False for rows that were added for prediction.
    integer : bool
        Whether a default mesh has every integer in the range of the map.
    dated : tuple of str
        For the map, or each of the pair, "dates" or "durations" if it counts their days, else "".
    plain_nodes : bool
        Whether a default mesh must have just the usual nodes, because a second field shares them or
        something is given node by node. Otherwise a model may add or leave out nodes.
    normal : bool
        Whether the term's noise is normal.
    in_product : bool
        Whether the model is a factor of a product.
    """

    map: Any
    replicate: np.ndarray
    labels: list[str]
    group: np.ndarray | None
    rows: np.ndarray
    fitted: np.ndarray
    integer: bool = False
    dated: tuple[str, ...] = ()
    plain_nodes: bool = True
    normal: bool = False
    in_product: bool = False

    @classmethod
    def nowhere(cls) -> "Sites":
        """Return no rows, for an operator that stands alone on its mesh."""
        none = np.zeros(0, int)
        return cls(None, none, ["1"], none.astype(str), none, none.astype(bool))

    @property
    def n_replicates(self) -> int:
        """The number of replicates."""
        return len(self.labels)

    def take(self, chosen: np.ndarray) -> "Sites":
        """Return the sites where the mask `chosen` is true."""
        if chosen.all():
            return self
        return replace(
            self,
            map=self.map[chosen],
            replicate=self.replicate[chosen],
            group=None if self.group is None else self.group[chosen],
            rows=self.rows[chosen],
            fitted=self.fitted[chosen],
        )

    def fitted_only(self) -> "Sites":
        """Return the sites without those that were added for prediction."""
        return self.take(self.fitted)

    def pair(self) -> tuple["Sites", "Sites"]:
        """Return the sites of the two factors of a product; the replicates stay with the first."""
        maps = (None, None) if self.map is None else self.map
        factor = replace(self, in_product=True)
        first = replace(factor, map=maps[0], dated=self.dated[:1])
        pooled = replace(factor, replicate=np.zeros_like(self.replicate), labels=["1"])
        return first, replace(pooled, map=maps[1], dated=self.dated[1:])

    def points(self, dim: int) -> np.ndarray:
        """Return the map as coordinates in `dim` dimensions."""
        if self.map is None:
            return np.zeros((0, 2) if dim == 2 else 0)
        if isinstance(self.map, tuple) or self.map.dtype.kind not in "fiub":
            raise ValueError("the map must be numeric, with one row for each row of the data")
        found = 1 if self.map.ndim == 1 else self.map.shape[1]
        if found != dim:
            advice = "; coordinates in the plane need mesh=fm_mesh_2d(...)" if found == 2 else ""
            raise ValueError(f"the map has {found} column(s) but the model needs {dim}{advice}")
        return self.map.astype(float)

    def settled(self) -> np.ndarray:
        """Return which rows decide the nodes: the fitted ones, and all those of a new replicate."""
        has_fitted = np.bincount(self.replicate[self.fitted], minlength=self.n_replicates) > 0
        return self.fitted | ~has_fitted[self.replicate]

    def refuse(self, bad: np.ndarray, reason: str, advice: str = "") -> None:
        """Raise an error that names the `bad` rows, if there are any."""
        if bad.any():
            message = f"{reason} in {name_rows(self.rows[bad])}"
            raise ValueError(f"{message}; {advice}" if advice else message)


class FittedMap(NamedTuple):
    """The map of the data that are fitted, for a model that matches named nodes to it.

    Attributes
    ----------
    values : ndarray, a pair of them for a product model, or None
    names : tuple of str
        The map as written, or each of the pair.
    data : DataFrame, optional
    """

    values: Any = None
    names: tuple[str, ...] = ()
    data: pd.DataFrame | None = None

    @property
    def name(self) -> str | None:
        """The map as written."""
        return self.names[0] if self.names else None

    @property
    def distinct(self) -> np.ndarray:
        """The labels that occur, as text."""
        values = pd.unique(np.ravel([] if self.values is None else self.values))
        return as_text(values[~pd.isna(values)])

    def pair(self) -> tuple["FittedMap", "FittedMap"]:
        """Return the maps of the two factors of a product."""
        first, second = self.values or (None, None)
        return FittedMap(first, self.names[:1], self.data), FittedMap(
            second, self.names[1:], self.data
        )
