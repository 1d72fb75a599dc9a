"""Blocked Cholesky factorization and solvers, in which matrix products do nearly all the work.

NumPy solves only by LU decomposition, at twice the cost, and SciPy's LAPACK wrappers hold the GIL.
"""

import numpy as np

from kpca_face.utils.arrays import Array

BLOCK_SIZE = 128
PANEL_WIDTH = 2 * BLOCK_SIZE  # The number of columns that are factorized at a time.
MAX_DIRECT_INVERSE_SIZE = BLOCK_SIZE // 2


def invert_symmetric(matrix: Array) -> Array:
    """Return the inverse of the symmetric `matrix`, from its Cholesky factor if it is positive definite."""
    try:
        inverse_factor = _invert_lower_triangular(np.linalg.cholesky(matrix))
    except np.linalg.LinAlgError:  # A sigmoid or plug-in kernel may be indefinite.
        return np.linalg.inv(matrix)
    return inverse_factor.T @ inverse_factor


def factorize_cholesky(matrix: Array) -> None:
    """Overwrite the lower triangle of `matrix` with its Cholesky factor. Entries above the diagonal are preserved.

    Raises
    ------
    numpy.linalg.LinAlgError
        If `matrix` is not positive definite.
    """
    for start in range(0, len(matrix), PANEL_WIDTH):
        stop = start + PANEL_WIDTH
        block = slice(start, stop)
        panel = matrix[start:, block] - matrix[start:, :start] @ matrix[block, :start].T
        diagonal_factor = np.linalg.cholesky(panel[:PANEL_WIDTH])
        matrix[block, block] = diagonal_factor + np.triu(matrix[block, block], 1)
        matrix[stop:, block] = panel[PANEL_WIDTH:] @ _invert_lower_triangular(diagonal_factor).T


def solve_cholesky(factor: Array, targets: Array) -> Array:
    """Return X such that L·Lᵀ·X = `targets`, where L is the lower triangle of `factor`."""
    blocks = [slice(start, start + BLOCK_SIZE) for start in range(0, len(factor), BLOCK_SIZE)]
    diagonal_inverses = [_invert_lower_triangular(np.tril(factor[block, block])) for block in blocks]
    solution = targets.copy()
    # Forward substitution with L.
    for block, inverse in zip(blocks, diagonal_inverses, strict=True):
        solution[block] = inverse @ (solution[block] - factor[block, : block.start] @ solution[: block.start])
    # Back substitution with Lᵀ.
    for block, inverse in zip(reversed(blocks), reversed(diagonal_inverses), strict=True):
        solution[block] = inverse.T @ (solution[block] - factor[block.stop :, block].T @ solution[block.stop :])
    return solution


def restore_symmetric(matrix: Array, diagonal: Array) -> None:
    """Undo `factorize_cholesky` in place: copy the upper triangle of `matrix` to the lower, and set its `diagonal`."""
    for start in range(0, len(matrix), BLOCK_SIZE):
        block = slice(start, start + BLOCK_SIZE)
        upper_triangle = np.triu(matrix[block, block], 1)
        matrix[block, :start] = matrix[:start, block].T
        matrix[block, block] = upper_triangle + upper_triangle.T
    np.fill_diagonal(matrix, diagonal)


def _invert_lower_triangular(matrix: Array) -> Array:
    """Return the inverse of the lower triangular `matrix`, by recursion on its two diagonal blocks."""
    if len(matrix) <= MAX_DIRECT_INVERSE_SIZE:
        return np.linalg.inv(matrix)
    middle = len(matrix) // 2
    first = slice(None, middle)
    second = slice(middle, None)
    inverse = np.zeros_like(matrix)
    inverse[first, first] = _invert_lower_triangular(matrix[first, first])
    inverse[second, second] = _invert_lower_triangular(matrix[second, second])
    inverse[second, first] = -inverse[second, second] @ matrix[second, first] @ inverse[first, first]
    return inverse
