"""The penalised part of a smooth, which a formula writes as ``s(x)``."""

from typing import ClassVar

import numpy as np
from scipy import sparse

from ngmepy.formula.splines.basis import SplineBasis
from ngmepy.operators.base import Operator, Structure
from ngmepy.operators.domain import Domain
from ngmepy.operators.matrices import eye
from ngmepy.operators.sites import Sites
from ngmepy.spec import specification

_ROUNDING = 1e-12  # of the largest eigenvalue


@specification
class smooth(Operator):
    """Independent coefficients of a spline's penalised functions: K = I and h = 1.

    The noise's sigma is the root mean square, over the data, that the prior gives their sum.

    Parameters
    ----------
    basis : SplineBasis
    variables : list of str
        The covariates, which are the columns of the map.
    columns : list of str or None
        The name in X of each unpenalised function, if it is there.

    References
    ----------
    Wood (2017). Generalized Additive Models: An Introduction with R, second edition. CRC Press.
    """

    spans_replicates: ClassVar[bool] = True
    listed: ClassVar[bool] = False
    basis: SplineBasis
    variables: list[str]
    columns: list[str | None]

    def build(self, sites: Sites) -> Structure:
        A = self.basis(sites.points(len(self.variables)))[:, self.basis.n_fixed :]
        k = A.shape[1]
        domain = Domain(np.arange(1.0, k + 1), np.zeros(k, int), sparse.csr_array(A))
        # A curve made of the roughest function alone needs this much more sigma for its size.
        sizes = np.linalg.eigvalsh(A[sites.fitted].T @ A[sites.fitted])
        roughness = np.sqrt(sizes.sum() / max(sizes[0], _ROUNDING * sizes[-1]))
        line = f'bs = "{self.basis.family}", with {k} penalised functions'
        return Structure(
            "Smooth",
            eye(k),
            lambda _: 0.0,
            np.ones(k),
            [],
            domain,
            lines=lambda _: [line],
            roughness=float(roughness),
        )
