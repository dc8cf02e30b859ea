"""Separable models: the tensor product of two operators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from _fieldquake.arrays import ragged_range
from ngmepy.operators.base import ModelLike, Operator, Structure, as_operator, sub_model
from ngmepy.operators.domain import Domain, MeshLike
from ngmepy.operators.matrices import Matrix, eye
from ngmepy.operators.nodes import check_size
from ngmepy.operators.sites import FittedMap, Sites
from ngmepy.parameters import spans
from ngmepy.spec import specification

MeshPair = Sequence[MeshLike] | Mapping[Any, MeshLike] | None
"""The meshes of the two factors of a product model."""


def mesh_pair(mesh: MeshPair) -> tuple[MeshLike, MeshLike]:
    """Return the meshes of the two factors of a product model."""
    if mesh is None:
        return None, None
    pair = list(mesh.values()) if isinstance(mesh, Mapping) else mesh
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise ValueError("mesh must be a list of two meshes, one for each factor")
    return pair[0], pair[1]


def _kron_by_row(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """Return the matrix whose rows are the Kronecker products of those of `left` and `right`."""
    entries = left.tocoo()
    counts = np.diff(right.indptr)[entries.row]
    in_left = np.repeat(np.arange(entries.nnz), counts)
    in_right = ragged_range(right.indptr[entries.row], counts)
    values = entries.data[in_left] * right.data[in_right]
    cols = entries.col[in_left].astype(np.int64) * right.shape[1] + right.indices[in_right]
    shape = left.shape[0], left.shape[1] * right.shape[1]
    return sparse.csr_array((values, (entries.row[in_left], cols)), shape)


def product_domain(first: Domain, second: Domain) -> Domain:
    """Return the product of two domains, in which the second index runs fastest."""
    check_size(first.n * second.n)
    slow = np.repeat(first.loc.reshape(first.n, -1), second.n, axis=0)
    fast = np.tile(second.loc.reshape(second.n, -1), (first.n, 1))
    return Domain(
        np.hstack([slow, fast]),
        np.repeat(first.replicate, second.n),
        _kron_by_row(first.A, second.A),
        factors=(first, second),
    )


class _Factors:
    """Two structures, whose parameters stand one after the other in theta."""

    def __init__(self, first: Structure, second: Structure) -> None:
        self.first = first
        self.second = second
        self.m, self.first_width = first.K.shape
        self.n, self.second_width = second.K.shape
        self.head, self.tail = spans([first.theta, second.theta])

    def kron(self, first: Matrix, second: Matrix) -> Matrix:
        """Return the Kronecker product of a matrix of each factor."""
        return first.using(self.head).kron(second.using(self.tail))

    def Z(self) -> Matrix | None:
        """Return the product's Z, unless it is the identity."""
        if self.first.Z is None and self.second.Z is None:
            return None
        return self.kron(
            self.first.Z or eye(self.first_width), self.second.Z or eye(self.second_width)
        )

    def field_of(self) -> np.ndarray | None:
        """Return the field of each row, if a factor is bivariate."""
        if self.first.field_of is not None:
            return np.repeat(self.first.field_of, self.n)
        if self.second.field_of is not None:
            return np.tile(self.second.field_of, self.m)
        return None

    def logdet(self, theta: np.ndarray) -> np.ndarray:
        """Return log |det K|."""
        first = self.first.logdet(theta[self.head])
        second = self.second.logdet(theta[self.tail])
        return self.second_width * first + self.first_width * second + self._spare_log_h

    @cached_property
    def _spare_log_h(self) -> float:
        """Half the sum of log h over the rows that a tall factor has beyond its columns."""
        of_first = (self.n - self.second_width) * np.log(self.first.h).sum()
        of_second = (self.m - self.first_width) * np.log(self.second.h).sum()
        return float(of_first + of_second) / 2

    def solve(self, theta: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Return K^-1 noise, by solving along one index and then along the other."""
        x = self.first.solve(theta[self.head], noise.reshape(self.m, -1))
        x = x.reshape(self.first_width, self.n, -1).swapaxes(0, 1)
        x = self.second.solve(theta[self.tail], x.reshape(self.n, -1))
        x = x.reshape(self.second_width, self.first_width, -1).swapaxes(0, 1)
        return x.reshape(self.first_width * self.second_width, -1)

    def lines(self, theta: np.ndarray) -> list[str]:
        """Return the printed lines."""
        first = self.first.describe(theta[self.head], "first")
        return first + self.second.describe(theta[self.tail], "second")

    def theta_K(self, theta: np.ndarray) -> np.ndarray:
        """Return ngme2's parameter vector."""
        first = self.first.theta_K(theta[self.head])
        return np.append(first, self.second.theta_K(theta[self.tail]))


@specification
class tp(Operator):
    """K = K_1 (x) K_2 and h = h_1 (x) h_2. The map is a pair, one entry for each factor.

    Parameters
    ----------
    first, second : model
        The factors. One of them may be bivariate. A walk gains the parameter ``start_level`` (and
        `rw2` also ``start_slope``): the sd of its first value, over that of a typical step.
    mesh : list, optional
        Their two meshes, where they have none of their own.

    Returns
    -------
    Operator
    """

    product: ClassVar[bool] = True
    first: ModelLike = None
    second: ModelLike = None
    mesh: MeshPair = None

    @property
    def uses_group(self) -> bool:
        return as_operator(self.first).uses_group or as_operator(self.second).uses_group

    @property
    def factors(self) -> list[Operator]:
        """The two factors, each with its mesh."""
        return list(map(sub_model, (self.first, self.second), mesh_pair(self.mesh)))

    def for_map(self, map: FittedMap) -> "tp":
        changes: dict[str, Any] = {}
        for name, own in zip(("first", "second"), map.pair(), strict=True):
            given = as_operator(getattr(self, name))
            plain = given.for_map(own)
            if plain is not given:
                changes[name] = plain
        return replace(self, **changes) if changes else self

    def _factors(self, sites: Sites) -> tuple[Structure, Structure]:
        models = self.factors
        if any(model.product for model in models):
            raise ValueError("a factor cannot be a product itself")
        first, second = (model.build(own) for model, own in zip(models, sites.pair(), strict=True))
        if first.field_names and second.field_names:
            raise ValueError("only one factor can be bivariate")
        if first.standard_noise and second.standard_noise:  # each has a sigma, and one will do
            spare = second.blocks[0]
            spare.fixed = True
            spare.hidden = not spare.given
        return first, second

    def build(self, sites: Sites) -> Structure:
        first, second = self._factors(sites)
        domain = product_domain(first.domain, second.domain)
        factors = _Factors(first, second)
        return Structure(
            "Tensor product",
            factors.kron(first.K, second.K),
            factors.logdet,
            h=np.kron(first.h, second.h),
            blocks=first.blocks_as("first") + second.blocks_as("second"),
            domain=domain,
            Z=factors.Z(),
            replicate=np.repeat(first.replicate, factors.n),
            field_names=first.field_names or second.field_names,
            field_of=factors.field_of(),
            common_noise=first.common_noise or second.common_noise,
            own_scale=first.own_scale or second.own_scale,
            lines=factors.lines,
            theta_K=factors.theta_K,
            solver=factors.solve,
            roughness=first.roughness * second.roughness,
            standard_noise=first.standard_noise or second.standard_noise,
            parts=(first, second),
        )
