"""A latent term as users hold it."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from _fieldquake.names import suggest
from ngmepy.model.latent import Latent
from ngmepy.model.rows import NoiseRows, Values
from ngmepy.noise.families import ngme_noise
from ngmepy.operators.parts import PARTS, OperatorParts
from ngmepy.parameters import natural


class LatentModel:
    """A latent term with values for its parameters: what `f` and `ngme_result` return.

    It prints as in R and can be given to `simulate`. ``model["rho"]`` and ``model.rho`` read one
    of its `params`. It has ngme2's parts too: `A`, `noise`, and those of its `operator`, which are
    K, h, C, G, mesh, loc, theta_K, param_name, update_K, model, first and second.
    """

    def __init__(
        self,
        latent: Latent,
        values: Values,
        replicate: int | None = None,
        rows: np.ndarray | slice = slice(None),
    ) -> None:
        self.latent = latent
        self.values = values
        self.name = latent.name
        self._replicate = None if latent.term.model.spans_replicates else replicate
        self._data_rows = rows

    def __getstate__(self) -> dict[str, Any]:
        # The values are keyed by the blocks, which are made anew when the term is unpickled.
        return vars(self) | {"values": [self.values[block] for block in self.latent.blocks]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = dict(zip(state["latent"].blocks, state["values"], strict=True))
        vars(self).update(state, values=values)

    @cached_property
    def params(self) -> pd.Series:
        """The parameters of the operator and the noise, on the natural scale."""
        blocks = [block for block in self.latent.blocks if not block.hidden]
        theta = np.concatenate([np.zeros(0), *(self.values[block] for block in blocks)])
        return pd.Series(natural(blocks, theta), [name for block in blocks for name in block.names])

    @property
    def _parts(self) -> OperatorParts:
        theta = self.latent.theta(self.values)
        return OperatorParts(self.latent.term.model, self.latent.structure, theta, self._replicate)

    @property
    def A(self) -> sparse.csr_array:
        """The matrix from the nodes to the rows of the data."""
        return self.latent.A[self._data_rows][:, self.nodes]

    @property
    def operator(self) -> "LatentModel":
        """The term itself, so that R's ``term$operator$K`` carries over."""
        return self

    @property
    def noise(self) -> ngme_noise | dict[str, ngme_noise]:
        """The noise at these parameters, or a dict by field where two fields have one each."""
        noises = [noise_at(rows, self.values) for rows in self.latent.noises]
        if len(noises) == 1:
            return noises[0]
        return dict(zip(self.latent.structure.field_names, noises, strict=True))

    def __getitem__(self, name: str) -> float:
        if name not in self.params:
            raise KeyError(f"there is no parameter {name!r}; {suggest(name, self.params.index)}")
        return float(self.params[name])

    def __getattr__(self, name: str) -> Any:
        if name in PARTS - {"params"}:
            return getattr(self._parts, name)
        if name.startswith("_") or name in ("params", "latent") or name not in self.params:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        return self[name]

    def __repr__(self) -> str:
        return "\n".join(self.latent.describe(self.values))


def noise_at(rows: NoiseRows, values: Values) -> ngme_noise:
    """Return the specification of a noise with these values for its parameters."""
    arguments: dict[str, Any] = {}
    for role, block in rows.blocks.items():
        if block.hidden:
            continue
        theta = values[block]
        is_constant = block.basis is None
        arguments[role] = block.link(theta).item() if is_constant else None
        if role != "rho":
            arguments[f"theta_{role}"] = theta.item() if is_constant else theta
    return replace(rows.noise, **arguments)
