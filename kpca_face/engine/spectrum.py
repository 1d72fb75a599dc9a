"""Eigendecomposition of a kernel matrix, and selection of components by their share of the variance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kpca_face.errors import DegenerateKernelError
from kpca_face.utils.arrays import Array

MIN_KRYLOV_SIZE = 1500  # For smaller matrices the dense solver is faster, however few eigenpairs are required.
KRYLOV_BLOCK_SIZE = 40
KRYLOV_TOLERANCE = 1e-12  # Relative to the largest eigenvalue. The dense solver has residuals of this size.
KRYLOV_CHECK_GROWTH = 1.1  # Convergence is checked each time the basis has grown by this factor.
ROUNDING_SAFETY_FACTOR = 4


class ComponentSelection(NamedTuple):
    """A rule that keeps the fewest components that reach a share of the variance, up to `max_components`."""

    variance_threshold: float = 1
    max_components: int | None = None


class Eigenpairs(NamedTuple):
    """Eigenvalues in descending order, and their eigenvectors as columns."""

    eigenvalues: Array
    eigenvectors: Array


@dataclass(frozen=True)
class Spectrum:
    """The leading `eigenvalues` in descending order, and `total_variance`, the sum of all positive eigenvalues."""

    eigenvalues: Array
    total_variance: float

    def count_components(self, selection: ComponentSelection) -> int:
        """Return the smallest k whose eigenvalues reach the variance threshold of `selection`, up to its maximum."""
        eigenvalues = self.eigenvalues[: selection.max_components]
        if selection.variance_threshold >= 1:
            return len(eigenvalues)
        required_variance = selection.variance_threshold * self.total_variance
        required_count = int(eigenvalues.cumsum().searchsorted(required_variance)) + 1
        return min(required_count, len(eigenvalues))


def decompose_kernel(
    matrix: Array, selection: ComponentSelection, *, noise_floor: float, is_mercer: bool
) -> tuple[Spectrum, Array]:
    """Return the spectrum of the symmetric `matrix`, and the eigenvectors that `selection` keeps.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)
    selection : ComponentSelection
    noise_floor : float
        Eigenvalues at or below this value are discarded, as are those within the solver's rounding error.
    is_mercer : bool
        Whether `matrix` is positive semi-definite. Its trace is then the total variance, so a large matrix needs only
        its leading eigenpairs.

    Returns
    -------
    spectrum : Spectrum
    eigenvectors : ndarray of shape (n, n_components)
        The entry of largest magnitude in each column is positive.

    Raises
    ------
    DegenerateKernelError
        If no eigenvalue is above the noise floor.
    """
    leading_pairs = None
    if is_mercer and len(matrix) >= MIN_KRYLOV_SIZE and selection != ComponentSelection():
        trace = float(matrix.trace())
        leading_pairs = compute_leading_eigenpairs(
            matrix, lambda estimates: Spectrum(estimates, trace).count_components(selection)
        )
    eigenvalues, eigenvectors = leading_pairs or _compute_all_eigenpairs(matrix)
    noise_floor = max(noise_floor, estimate_rounding_error(len(matrix), eigenvalues[0]))
    eigenvalues = eigenvalues[eigenvalues > noise_floor]
    if len(eigenvalues) == 0:
        raise DegenerateKernelError("the kernel has no positive eigenvalue: choose other parameters")
    total_variance = trace if leading_pairs else float(eigenvalues.sum())
    spectrum = Spectrum(eigenvalues, total_variance)
    component_count = spectrum.count_components(selection)
    return spectrum, _normalize_signs(eigenvectors[:, :component_count])


def estimate_rounding_error(size: int, magnitude: float) -> float:
    """Return a bound on the rounding error in the eigenvalues of a `size` × `size` matrix of this `magnitude`."""
    return float(ROUNDING_SAFETY_FACTOR * size * np.finfo(float).eps * abs(magnitude))


def compute_leading_eigenpairs(matrix: Array, count_required: Callable[[Array], int]) -> Eigenpairs | None:
    """Return the leading eigenpairs of the symmetric `matrix`, by block Lanczos with full reorthogonalization.

    SciPy's ARPACK is unsuitable: it reads the whole matrix for each vector, and needs the number of pairs in advance.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)
    count_required : callable
        Returns the number of eigenpairs to compute, from the current estimates of the eigenvalues.

    Returns
    -------
    Eigenpairs or None
        None if they have not converged with n / 3 basis vectors. The dense solver is then cheaper.
    """
    size = len(matrix)
    max_basis_size = size // 3 // KRYLOV_BLOCK_SIZE * KRYLOV_BLOCK_SIZE
    basis = np.empty((max_basis_size, size))
    projected_matrix = np.zeros((max_basis_size, max_basis_size))  # Only the lower triangle is filled and read.
    random_vectors = np.random.default_rng(0).standard_normal((size, KRYLOV_BLOCK_SIZE))
    block = np.linalg.qr(random_vectors).Q.T
    next_check_size = 0.0
    for basis_size in range(KRYLOV_BLOCK_SIZE, max_basis_size + 1, KRYLOV_BLOCK_SIZE):
        new_rows = slice(basis_size - KRYLOV_BLOCK_SIZE, basis_size)
        basis[new_rows] = block
        current_basis = basis[:basis_size]
        products = basis[new_rows] @ matrix
        projected_matrix[new_rows, :basis_size] = products @ current_basis.T
        residuals = products - projected_matrix[new_rows, :basis_size] @ current_basis
        block, residual_factor = _normalize_block(residuals, current_basis)
        if basis_size < min(next_check_size, max_basis_size):
            continue

        next_check_size = KRYLOV_CHECK_GROWTH * basis_size
        eigenvalues, coordinates = _compute_all_eigenpairs(projected_matrix[:basis_size, :basis_size])
        count = count_required(eigenvalues)
        eigenpair_residuals: Array = residual_factor @ coordinates[new_rows, :count]
        residual_norms = np.linalg.norm(eigenpair_residuals, axis=0)
        if count < basis_size and residual_norms.max() <= KRYLOV_TOLERANCE * eigenvalues[0]:
            return Eigenpairs(eigenvalues[:count], current_basis.T @ coordinates[:, :count])
    return None


def _normalize_block(residuals: Array, basis: Array) -> tuple[Array, Array]:
    """Return orthonormal rows that span `residuals` and are orthogonal to `basis`, and the R factor of `residuals`."""
    columns, triangular_factor = np.linalg.qr(residuals.T)
    for _ in range(2):  # Beyond the rank of the matrix the columns are noise, and one pass is insufficient.
        columns -= basis.T @ (basis @ columns)
    return np.linalg.qr(columns).Q.T, triangular_factor


def _compute_all_eigenpairs(matrix: Array) -> Eigenpairs:
    """Return all eigenpairs of the symmetric `matrix`, by the dense solver."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)  # NumPy's solver releases the GIL, and SciPy's does not.
    return Eigenpairs(eigenvalues[::-1], eigenvectors[:, ::-1])


def _normalize_signs(eigenvectors: Array) -> Array:
    """Return `eigenvectors` with each column's sign chosen to make its entry of largest magnitude positive."""
    is_positive = eigenvectors.max(axis=0) >= -eigenvectors.min(axis=0)
    return eigenvectors * np.where(is_positive, 1.0, -1.0)
