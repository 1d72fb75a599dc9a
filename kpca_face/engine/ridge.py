"""Kernel ridge regression, which equals ridge regression on all principal components without computing them."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from kpca_face.engine.cholesky import factorize_cholesky, restore_symmetric, solve_cholesky
from kpca_face.engine.classifier_base import Classifier, encode_one_hot
from kpca_face.engine.classifiers import RIDGE_PENALTY
from kpca_face.engine.components import center_kernel
from kpca_face.engine.spectrum import ComponentSelection, Spectrum, estimate_rounding_error
from kpca_face.errors import DegenerateKernelError
from kpca_face.utils.arrays import Array, Indices


class KernelRidge(Classifier):
    """Kernel ridge regression onto one-hot labels Y, with the dual coefficients (K + λI)⁻¹·Y.

    The penalty λ is ``penalty`` times the mean diagonal entry of K. Source: Saunders, Gammerman and Vovk, "Ridge
    regression learning algorithm in dual variables" (1998).

    Parameters
    ----------
    kernel_means : ndarray of shape (n_train,)
        The column means of the training kernel matrix.
    dual_coefficients : ndarray of shape (n_train, n_classes)
    labels : ndarray of shape (n_train,)
    """

    def __init__(self, kernel_means: Array, dual_coefficients: Array, labels: Indices) -> None:
        super().__init__(labels)
        self.kernel_means = kernel_means
        self.dual_coefficients = dual_coefficients
        # `fit` sets these for an experiment's result rows. A saved model neither stores nor needs them.
        self._matrix: Array = np.empty((0, 0))
        self._noise_floor = 0.0
        self._is_centered = True

    @classmethod
    def fit(cls, matrix: Array, labels: Indices, center: bool, penalty: float = RIDGE_PENALTY) -> KernelRidge:
        """Return a classifier fitted to the positive semi-definite kernel `matrix`, which it overwrites and keeps.

        If `center` is set, the kernel and the targets are centered first.
        """
        kernel_means = matrix.mean(axis=0)
        noise_floor = estimate_rounding_error(len(matrix), matrix.diagonal().max())
        targets = encode_one_hot(labels, np.unique(labels))
        if center:
            center_kernel(matrix, out=matrix)
            targets -= targets.mean(axis=0)

        diagonal = matrix.diagonal().copy()
        np.fill_diagonal(matrix, diagonal + penalty * diagonal.mean())
        try:
            factorize_cholesky(matrix)
        except np.linalg.LinAlgError:
            raise DegenerateKernelError(
                f"ridge's penalty of {penalty:g} is below the rounding error of the kernel: raise penalty"
            ) from None
        dual_coefficients = solve_cholesky(matrix, targets)
        restore_symmetric(matrix, diagonal)
        if center:
            dual_coefficients -= dual_coefficients.mean(axis=0)

        classifier = cls(kernel_means, dual_coefficients, labels)
        classifier._matrix = matrix
        classifier._noise_floor = noise_floor
        classifier._is_centered = center
        return classifier

    def embed_kernel_rows(self, rows: Array) -> Array:
        return rows - self.kernel_means

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        """Yield one array of class scores. `component_counts` is ignored, because all components are used."""
        class_priors = self.class_groups.class_sizes / len(self.labels)
        yield embeddings @ self.dual_coefficients + class_priors

    def compute_negative_distances(self, embeddings: Array, component_count: int) -> Array:
        """Return 2·k(x, tᵢ) − k(tᵢ, tᵢ): the negative squared distance in feature space, plus a constant per row."""
        kernel_rows = embeddings if self._is_centered else embeddings + self.kernel_means
        return 2 * kernel_rows - self._matrix.diagonal()

    def count_components(self, selection: ComponentSelection) -> int:
        """Return the numerical rank of the training kernel matrix. Ridge uses all components, and ignores `selection`.

        If the matrix minus the noise floor has a Cholesky factor, its rank is full and no eigenvalues are computed.
        """
        size = len(self._matrix)
        trace = self._matrix.trace()
        if self._is_centered:
            # Centering makes the eigenvalue of the constant vector 0. Adding a constant makes it positive again.
            shifted = self._matrix + trace / size
            full_rank = size - 1
        else:
            shifted = self._matrix.copy()
            full_rank = size
        shifted[np.diag_indices(size)] -= max(self._noise_floor, estimate_rounding_error(size, float(trace)))
        try:
            factorize_cholesky(shifted)
        except np.linalg.LinAlgError:
            return len(self.spectrum.eigenvalues)
        return full_rank

    @cached_property
    def spectrum(self) -> Spectrum:  # type: ignore[override]
        """The eigenvalues above the noise floor, computed on first use."""
        eigenvalues = np.linalg.eigvalsh(self._matrix)[::-1]
        noise_floor = max(self._noise_floor, estimate_rounding_error(len(eigenvalues), eigenvalues[0]))
        eigenvalues = eigenvalues[eigenvalues > noise_floor]
        return Spectrum(eigenvalues, float(eigenvalues.sum()))
