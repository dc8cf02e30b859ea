"""Rows that share their columns, against dense algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from ngmepy.linalg import Pattern
from ngmepy.linalg.dense_rows import DenseRows, gram_for


@pytest.mark.parametrize("tolerance", [1e-6, 0], ids=["16 digits", "32 digits"])
@pytest.mark.parametrize("width", [9, 30], ids=["band", "CHOLMOD"])
def test_a_dense_block_gives_the_law_of_dense_algebra(width, tolerance):
    rng = np.random.default_rng(1)
    n = width + 2
    dense = np.vstack([np.eye(n) + np.eye(n, k=1) / 2, rng.normal(size=(250, n))])
    dense[n:, [0, 5]] = 0
    dense[n + 3, [0, 1]] = 1, 0  # as many entries as the block's rows, in other columns
    pattern, (B,) = Pattern.of(sparse.csr_array(dense))
    weight, target = rng.random((2, len(dense)))
    gram = gram_for(pattern, tolerance)
    assert isinstance(gram, DenseRows)
    gram.factorize(B, weight)
    covariance = np.linalg.inv(dense.T * weight @ dense)
    x = covariance @ (weight * target @ dense)
    cross, variances = gram.covariances()
    assert_allclose(gram.logdet(), -np.linalg.slogdet(covariance)[1])
    assert_allclose(gram.regress(target), x)
    assert_allclose(gram.multiply(x), dense @ x)
    assert_allclose(cross, (dense @ covariance)[pattern.rows, pattern.cols], atol=1e-12)
    assert_allclose(variances, np.diag(dense @ covariance @ dense.T))
