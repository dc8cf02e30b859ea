"""An ``s()`` term on its data: the columns of X that it adds, and what its random part needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ngmepy.formula.design.entries import side_by_side
from ngmepy.formula.design.matrix import ModelMatrix
from ngmepy.formula.design.memory import Functions
from ngmepy.formula.design.saved import Json, decode, encode
from ngmepy.formula.design.smooth_calls import SmoothCall
from ngmepy.formula.r.evaluator import marking
from ngmepy.formula.r.expansion import Terms
from ngmepy.formula.r.scope import Scope
from ngmepy.formula.r.syntax import Node
from ngmepy.formula.splines.basis import SplineBasis, learn_basis
from ngmepy.spec import arguments

MAX_LEVELS = 100
"""Each level of ``by`` has its own smoothness, and a fit costs about the square of their number."""


class SmoothPart(NamedTuple):
    """One function of a smooth, which has one for each level of a factor ``by``.

    Attributes
    ----------
    name : str
    by_column : int
        The column of ``by`` that multiplies it.
    columns : list of str or None
        The name in X of each unpenalised function; None where earlier columns of X determine it.
    """

    name: str
    by_column: int
    columns: list[str | None]


class Inputs(NamedTuple):
    """The covariates of a smooth, of shape (n, d), and the columns of its ``by``."""

    points: np.ndarray
    by: sparse.csr_array


@dataclass(eq=False)
class Smooth:
    """How an ``s()`` was encoded.

    Attributes
    ----------
    covariates, by : ModelMatrix
        Without ``by``, the second is an intercept.
    basis : SplineBasis
    parts : list of SmoothPart
    training : Inputs, optional
        Not saved.
    """

    covariates: ModelMatrix
    by: ModelMatrix
    basis: SplineBasis
    parts: list[SmoothPart]
    training: Inputs | None = None

    @classmethod
    def fit(cls, call: SmoothCall, scope: Scope, n_rows: int, observed: np.ndarray) -> "Smooth":
        """Learn the basis from the rows in the mask `observed`, which have a response."""
        covariates, entries = ModelMatrix.learn(_each(call.covariates), scope, n_rows, None)
        for variable in covariates.variables.values():
            if variable.is_factor or len(variable.suffixes) != 1:
                raise variable.node.error(
                    "a smooth needs one column of numbers; a factor goes in by=, or in (1 | g)"
                )
        by_terms = _each([call.by]) if call.by else Terms()
        by, by_entries = ModelMatrix.learn(by_terms, scope, n_rows, None)
        inputs = Inputs(side_by_side(entries, n_rows).toarray(), side_by_side(by_entries, n_rows))
        multiplier = by.variables.get(0)
        is_numeric = multiplier is not None and not multiplier.is_factor
        points = inputs.points[observed]
        with marking(call.node):
            if len(by.names) > (1 if is_numeric else MAX_LEVELS):
                raise ValueError(f"by is one covariate, or a factor of at most {MAX_LEVELS} levels")
            if not inputs.by[observed].nnz:
                raise ValueError("by is 0 in every row")
            k = call.size(_count_distinct(points))
            basis = learn_basis(call.family, points, k, call.orders(), call.knots(), not is_numeric)

        names = [f"{call.name}:{name}" for name in by.names] if call.by else [call.name]
        parts = [
            SmoothPart(name, column, [f"{name}.fixed{j + 1}" for j in range(basis.n_fixed)])
            for column, name in enumerate(names)
        ]
        # As in mgcv, the parts of an ordered factor are differences from its first level.
        is_ordered = multiplier is not None and multiplier.ordered
        return cls(covariates, by, basis, parts[1:] if is_ordered else parts, inputs)

    @property
    def names(self) -> list[str]:
        """The names of the columns that it adds to X."""
        return [name for part in self.parts for name in part.columns if name]

    def without(self, names: Sequence[str]) -> "Smooth":
        """Return the smooth that leaves these columns out of X."""
        parts = [
            part._replace(columns=[None if name in names else name for name in part.columns])
            for part in self.parts
        ]
        return replace(self, parts=parts)

    def inputs(self, scope: Scope, n_rows: int) -> Inputs:
        """Return what it reads of new data."""
        return Inputs(
            self.covariates.sparse(scope, n_rows).toarray(), self.by.sparse(scope, n_rows)
        )

    def columns(self, inputs: Inputs | None = None) -> sparse.csr_array:
        """Return its columns of X, by default for the training data."""
        inputs = inputs or self.training
        assert inputs is not None
        values = self.basis.fixed(inputs.points)
        columns = []
        for part in self.parts:
            kept = [name is not None for name in part.columns]
            rows = sparse.diags_array(inputs.by[:, part.by_column].toarray())
            columns.append(rows @ sparse.csr_array(values[:, kept]))
        return sparse.hstack(columns, format="csr")

    def to_dict(self) -> Json:
        """Return what X needs of the encoding, in the types of JSON."""
        basis = arguments(self.basis.fixed) | {"orders": np.array(self.basis.orders, int)}
        return {
            "covariates": self.covariates.to_dict(),
            "by": self.by.to_dict(),
            "basis": encode(basis),
            "parts": [list(part) for part in self.parts],
        }

    @classmethod
    def from_dict(cls, saved: Json, functions: Functions | None) -> "Smooth":
        """Restore what `to_dict` returned."""
        basis = decode(saved["basis"])
        return cls(
            ModelMatrix.from_dict(saved["covariates"], functions),
            ModelMatrix.from_dict(saved["by"], functions),
            SplineBasis(**basis | {"orders": basis["orders"].tolist()}),
            [SmoothPart(*part) for part in saved["parts"]],
        )


def _each(variables: Sequence[Node]) -> Terms:
    return Terms(list(variables), [(k,) for k in range(len(variables))], intercept=False)


def _count_distinct(points: np.ndarray) -> int:
    return len(np.unique(points[:, 0] if points.shape[1] == 1 else points, axis=0))
