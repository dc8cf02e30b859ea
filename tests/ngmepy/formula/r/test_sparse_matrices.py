import numpy as np
import pytest
from scipy import sparse

from ngmepy.formula import FormulaError, Scope, evaluate

DENSE = {"A": np.diag([1.0, 2, 3]) + np.eye(3, k=1), "B": np.eye(3, k=-1), "v": np.arange(3.0)}
SPARSE = DENSE | {"A": sparse.csr_array(DENSE["A"]), "B": sparse.coo_matrix(DENSE["B"])}


@pytest.mark.parametrize("text", ["2 * A - B / 4", "-A + diag(3)", "A * t(B)", "t(A) %*% B %*% A"])
def test_sparse_arithmetic_is_the_dense_one_and_stays_sparse(text):
    found = evaluate(text, Scope(None, SPARSE))
    np.testing.assert_allclose(found.toarray(), evaluate(text, Scope(None, DENSE)))


@pytest.mark.parametrize("text", ["A %*% v", "v %*% A"])
def test_a_product_with_a_vector_is_dense(text):
    np.testing.assert_allclose(*(evaluate(text, Scope(None, env)) for env in (SPARSE, DENSE)))


@pytest.mark.parametrize("text", ["A + 1", "1 / A", "A^2", "A * v"])
def test_other_arithmetic_is_refused(text):
    with pytest.raises(FormulaError, match="a sparse matrix can be"):
        evaluate(text, Scope(None, SPARSE))
