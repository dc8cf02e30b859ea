"""An operator at given parameters, under the names that ngme2's scripts read it by."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from _fieldquake.checks import numbers
from ngmepy.mesh import Mesh, Mesh1D
from ngmepy.operators.domain import Domain
from ngmepy.parameters import Block, invert, natural, spans


class _LaidOut(Protocol):
    """What the parts are read from: a `Structure`."""

    blocks: list[Block]
    domain: Domain
    replicate: np.ndarray
    field_names: tuple[str, ...]

    @property
    def parts(self) -> tuple["_LaidOut", ...]: ...
    @property
    def theta_K(self) -> Any: ...
    def h_at(self, theta: np.ndarray) -> np.ndarray: ...
    def matrix(self, theta: np.ndarray) -> sparse.csr_array: ...
    def describe(self, theta: np.ndarray) -> list[str]: ...


@dataclass(frozen=True, repr=False)
class OperatorParts:
    """The model `spec`, laid out as `structure`, at `theta`, in one `replicate` or in all."""

    spec: Any
    structure: _LaidOut
    theta: np.ndarray
    replicate: int | None = None

    @property
    def rows(self) -> np.ndarray | slice:
        """The rows of the whole K that belong to the replicate."""
        return self._belonging(self.structure.replicate)

    @property
    def nodes(self) -> np.ndarray | slice:
        """The nodes that belong to the replicate."""
        return self._belonging(self.structure.domain.replicate)

    def _belonging(self, replicates: np.ndarray) -> np.ndarray | slice:
        if self.replicate is None:
            return slice(None)
        return np.flatnonzero(replicates == self.replicate)

    @property
    def model(self) -> str:
        """The model's name, such as "ar1"."""
        named = self.spec["model"] if isinstance(self.spec, Mapping) else self.spec
        return named if isinstance(named, str) else type(named).__name__

    @property
    def K(self) -> sparse.csr_array:
        """The operator matrix."""
        return self._own(self.structure.matrix(self.theta))

    def _own(self, matrix: sparse.csr_array) -> sparse.csr_array:
        own = matrix[self.rows]
        if matrix.shape[1] == self.structure.domain.n or self.replicate is None:
            return own[:, self.nodes]
        return own[:, np.unique(own.indices)]

    @property
    def h(self) -> np.ndarray:
        """The mean of V in each row of K."""
        return self.structure.h_at(self.theta)[self.rows]

    @property
    def C(self) -> sparse.csr_array:
        """The C of K = rho C + G in `ar1`, or of L = kappa^2 C + G in `matern`."""
        if self._is_matern("C"):
            return sparse.diags_array(self.h, format="csr")
        follows = np.diff(self.structure.replicate[self.rows]) == 0
        return sparse.diags_array(-1.0 * follows, offsets=-1, format="csr")

    @property
    def G(self) -> sparse.csr_array:
        """The G of K = rho C + G in `ar1`, or of L = kappa^2 C + G in `matern`."""
        if self._is_matern("G"):
            return self._own(self.structure.domain.fem()[1])
        return sparse.diags_array(self.K.diagonal(), format="csr")

    def _is_matern(self, part: str) -> bool:
        if self.model not in ("ar1", "matern"):
            raise AttributeError(f"only ar1 and matern have a {part}, and this is {self.model}")
        return self.model == "matern"

    @property
    def symmetric(self) -> bool:
        """Whether K is its own transpose, to rounding."""
        K = self.K
        is_square = K.shape[0] == K.shape[1]
        return is_square and bool(np.isclose(abs(K - K.T).max() / abs(K).max(), 0))

    @property
    def loc(self) -> np.ndarray:
        """Where the nodes are."""
        return self.structure.domain.loc[self.nodes]

    @property
    def W_size(self) -> int:
        """The number of nodes."""
        return len(self.loc)

    @property
    def mesh(self) -> Mesh | list[Any]:
        """The mesh of the replicate or of the first one; for a product, that of each factor."""
        domain = self.structure.domain
        if domain.factors is not None:
            return [_mesh_of(factor, self.replicate or 0) for factor in domain.factors]
        return _mesh_of(domain, self.replicate or 0)

    @property
    def theta_K(self) -> np.ndarray:
        """The unconstrained parameters."""
        return np.asarray(self.structure.theta_K(self.theta))

    @property
    def n_theta_K(self) -> int:
        """The length of `theta_K`."""
        return len(self.theta_K)

    @property
    def param_name(self) -> list[str]:
        """The names that `priors` knows the parameters by."""
        shown = [block for block in self.structure.blocks if not block.hidden]
        return [name for block in shown for name in block.names]

    @property
    def params(self) -> dict[str, float]:
        """The parameters on the natural scale."""
        blocks = self.structure.blocks
        names = [name for block in blocks for name in block.names]
        values = dict(zip(names, natural(blocks, self.theta).tolist(), strict=True))
        return {name: values[name] for name in self.param_name}

    def update_K(self, theta_K: ArrayLike) -> sparse.csr_array:
        """Return K at other unconstrained parameters. The operator itself stays as it is."""
        wanted = numbers(theta_K, "theta_K")
        if len(wanted) != self.n_theta_K:
            raise ValueError(f"theta_K has {len(wanted)} values, and {self.n_theta_K} are needed")
        return self._own(self.structure.matrix(invert(self.structure.theta_K, wanted, self.theta)))

    @property
    def model_names(self) -> list[str]:
        """The labels of the fields of a bivariate model."""
        return list(self.structure.field_names)

    @property
    def first(self) -> "OperatorParts":
        """The first factor of a product, or the first field's model."""
        return self._sub_model(0, "first")

    @property
    def second(self) -> "OperatorParts":
        """The second factor of a product, or the second field's model."""
        return self._sub_model(1, "second")

    def _sub_model(self, position: int, name: str) -> "OperatorParts":
        if not self.structure.parts:
            raise AttributeError(f"{self.model} has no {name} sub-model")
        arguments = self.spec if isinstance(self.spec, Mapping) else vars(self.spec)
        if "sub_models" in arguments:
            spec = arguments["sub_models"][self.structure.field_names[position]]
        else:
            spec = arguments[name]
        part = self.structure.parts[position]
        blocks = self.structure.blocks
        at = dict(zip(blocks, spans(blocks), strict=True))
        theta = np.concatenate([np.zeros(0), *(self.theta[at[block]] for block in part.blocks)])
        # The second factor of a product is laid out once, for all replicates.
        is_replicated = part.replicate.any()
        return OperatorParts(spec, part, theta, self.replicate if is_replicated else None)

    def __repr__(self) -> str:
        return "\n".join(self.structure.describe(self.theta))


def _mesh_of(domain: Domain, replicate: int) -> Mesh:
    own = replicate if domain.replicate.any() else 0
    if domain.given is not None:
        return domain.given[own]
    return Mesh1D(np.unique(domain.loc[domain.replicate == own]))


PARTS = frozenset(name for name in vars(OperatorParts) if not name.startswith("_")) - {"replicate"}
"""The names that an operator or a term hands on to its `OperatorParts`."""
