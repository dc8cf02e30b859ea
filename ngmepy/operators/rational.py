"""Fractional powers of an elliptic operator, by a ratio of polynomials (Bolin and Kirchner)."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ngmepy.operators.matrices import Matrix, constant, eye
from ngmepy.parameters import Function


def interpolant(beta: Any, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients of P and Q, highest first, with Q(x) / P(x) close to x^-beta.

    Q has degree `order` and P one more. They interpolate at Chebyshev points in log x between 1
    and 10^(1 + order / 2). The relative error there is under 2% for order 1 and 0.3% for order 2.
    """
    angles = (np.arange(2 * order + 2) + 0.5) * np.pi / (2 * order + 2)
    x = 10 ** ((1 + order / 2) * (1 - np.cos(angles)) / 2)
    target, powers = x**-beta, np.vander(x, order + 2)
    # Q(x) = x^-beta P(x) is linear in the coefficients once P(1) = 1.
    system = np.hstack([-target[:, None] * (powers[:, :-1] - 1), powers[:, 1:]])
    upper, Q = np.split(np.linalg.solve(system, target), [order + 1])
    return np.append(upper, 1 - upper.sum()), Q


def fractional_power(
    L: Matrix, c: np.ndarray, lowest: Function, beta: Function, order: int
) -> tuple[Matrix, Matrix]:
    """Return K and Z with Z K^-1 close to (C^-1 L)^-beta C^-1, where C = diag(c).

    `lowest` gives a lower bound s on the eigenvalues of C^-1 L. With M = C^-1 L / s,
    K = s^beta C P(M) and Z = Q(M).
    """
    M = constant(sparse.diags_array(1 / c)) @ L * (lambda theta: 1 / lowest(theta))

    def coefficient(which: int, k: int, theta: np.ndarray) -> Any:
        return interpolant(beta(theta), order)[which][k]

    def polynomial(which: int, degree: int) -> Matrix:
        total = eye(len(c)) * partial(coefficient, which, 0)
        for k in range(1, degree + 1):
            total = total @ M + eye(len(c)) * partial(coefficient, which, k)
        return total

    K = constant(sparse.diags_array(c)) @ polynomial(0, order + 1)
    return K * (lambda theta: lowest(theta) ** beta(theta)), polynomial(1, order)
