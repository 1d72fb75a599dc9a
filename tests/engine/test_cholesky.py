"""The blocked Cholesky routines, compared with `numpy.linalg`."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from kpca_face.engine.cholesky import factorize_cholesky, invert_symmetric, restore_symmetric, solve_cholesky


@given(size=st.integers(1, 600))
def test_symmetric_solvers_match_numpy(size):
    """Inverses and solutions agree, and `restore_symmetric` exactly undoes the in-place factorization."""
    rng = np.random.default_rng(size)
    matrix = np.cov(rng.normal(size=(size, 50))) + 0.01 * np.eye(size)
    targets = rng.normal(size=(size, 3))

    expected_inverse = np.linalg.inv(matrix)
    np.testing.assert_allclose(invert_symmetric(matrix), expected_inverse, atol=1e-9)
    # A negative definite matrix has no Cholesky factor, so it takes the LU code path.
    np.testing.assert_allclose(invert_symmetric(-matrix), -expected_inverse, atol=1e-9)

    factor = matrix.copy()
    factorize_cholesky(factor)
    np.testing.assert_allclose(solve_cholesky(factor, targets), np.linalg.solve(matrix, targets), atol=1e-7)

    restore_symmetric(factor, matrix.diagonal())
    np.testing.assert_array_equal(factor, matrix)
