"""Kernel principal component analysis, exact or by Nyström's approximation.

Source: Schölkopf, Smola and Müller, "Nonlinear component analysis as a kernel eigenvalue problem" (1998).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from kpca_face.engine.spectrum import ComponentSelection, Spectrum, decompose_kernel, estimate_rounding_error
from kpca_face.utils.arrays import Array


@dataclass(frozen=True)
class Components:
    """Fitted kernel principal components, expressed in basis images: all training images, or the landmarks.

    Attributes
    ----------
    spectrum : Spectrum
        The eigenvalues of the components.
    kernel_means : ndarray of shape (n_basis,)
        Each basis image's mean kernel value over the training images, or zeros if the kernel is not centered.
    coefficients : ndarray of shape (n_basis, n_components)
        The expansion coefficients α of each component.
    training_projections : ndarray of shape (n_train, n_components)
        The projections of the training images.
    """

    spectrum: Spectrum
    kernel_means: Array
    coefficients: Array
    training_projections: Array

    def project_kernel_rows(self, rows: Array) -> Array:
        """Return projections of shape (n_images, n_components) from kernel `rows` of shape (n_images, n_basis)."""
        return (rows - self.kernel_means) @ self.coefficients

    def whiten_components(self) -> Components:
        """Return these components scaled to a sample variance of 1, as scikit-learn's ``PCA(whiten=True)`` does.

        The total variance is that of n_train such components, so that it does not depend on how many were kept.
        """
        sample_count, component_count = self.training_projections.shape
        scatter = sample_count - 1.0
        scales = np.sqrt(scatter / self.spectrum.eigenvalues[:component_count])
        spectrum = Spectrum(np.full(component_count, scatter), total_variance=sample_count * scatter)
        return Components(spectrum, self.kernel_means, self.coefficients * scales, self.training_projections * scales)


def center_kernel(matrix: Array, out: Array | None = None) -> Array:
    """Return the symmetric kernel `matrix` with the mean in feature space removed. `out` may be `matrix` itself.

    Each entry is Kᵢⱼ − mean(row i) − mean(column j) + mean(K).
    """
    column_means = matrix.mean(axis=0)
    centered = np.subtract(matrix, column_means, out=out)
    centered -= (column_means - column_means.mean())[:, None]
    return centered


def compute_exact_components(matrix: Array, selection: ComponentSelection, is_mercer: bool, center: bool) -> Components:
    """Return the kernel principal components of the training images.

    Parameters
    ----------
    matrix : ndarray of shape (n_train, n_train)
        The training kernel matrix. It is overwritten.
    selection : ComponentSelection
        The components to keep.
    is_mercer : bool
        Whether `matrix` is known to be positive semi-definite.
    center : bool
        Whether to remove the mean in feature space.
    """
    noise_floor = estimate_rounding_error(len(matrix), np.abs(matrix.diagonal()).max())
    if center:
        kernel_means = matrix.mean(axis=0)
        center_kernel(matrix, out=matrix)
    else:
        kernel_means = np.zeros(len(matrix))
    spectrum, eigenvectors = decompose_kernel(matrix, selection, noise_floor=noise_floor, is_mercer=is_mercer)
    if center:
        # With coefficients that sum to zero, the mean of a new kernel row need not be subtracted.
        eigenvectors -= eigenvectors.mean(axis=0)
    singular_values = np.sqrt(spectrum.eigenvalues[: eigenvectors.shape[1]])
    coefficients = eigenvectors / singular_values  # λ·(α·α) = 1, so each component has unit length in feature space.
    return Components(spectrum, kernel_means, coefficients, eigenvectors * singular_values)


def compute_nystrom_components(
    matrix: Array, iter_training_rows: Callable[[], Iterator[Array]], selection: ComponentSelection, center: bool
) -> Components:
    """Return the principal components of all training images within the span of the landmarks.

    Source: Williams and Seeger, "Using the Nyström method to speed up kernel machines" (2001).

    Parameters
    ----------
    matrix : ndarray of shape (n_landmarks, n_landmarks)
        The kernel matrix of the landmarks.
    iter_training_rows : callable
        Yields the kernel between training images and landmarks, in blocks of rows. It is called twice.
    selection : ComponentSelection
        The components to keep.
    center : bool
        Whether to remove the mean in feature space.
    """
    landmark_count = len(matrix)
    landmark_spectrum, eigenvectors = decompose_kernel(matrix, ComponentSelection(), noise_floor=0, is_mercer=False)
    # This maps a kernel row to coordinates in an orthonormal basis of the landmarks' span.
    whitening = eigenvectors / np.sqrt(landmark_spectrum.eigenvalues)
    rank = whitening.shape[1]

    # Accumulating around an approximate mean avoids cancellation in the scatter matrix.
    approximate_means = matrix.mean(axis=0) if center else np.zeros(landmark_count)
    sample_count = 0
    deviation_sums = np.zeros(landmark_count)
    scatter = np.zeros((rank, rank))
    for rows in iter_training_rows():
        deviations = rows - approximate_means
        coordinates = deviations @ whitening
        scatter += coordinates.T @ coordinates
        sample_count += len(rows)
        if center:
            deviation_sums += deviations.sum(axis=0)
    mean_deviations = deviation_sums / sample_count
    mean_coordinates = mean_deviations @ whitening
    scatter -= sample_count * np.outer(mean_coordinates, mean_coordinates)

    noise_floor = estimate_rounding_error(sample_count, np.abs(matrix.diagonal()).max())
    spectrum, axes = decompose_kernel(scatter, selection, noise_floor=noise_floor, is_mercer=True)
    training_projections = np.empty((sample_count, axes.shape[1]))
    components = Components(spectrum, approximate_means + mean_deviations, whitening @ axes, training_projections)
    start = 0
    for rows in iter_training_rows():
        training_projections[start : start + len(rows)] = components.project_kernel_rows(rows)
        start += len(rows)
    return components
