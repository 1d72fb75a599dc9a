"""Pre-images: images reconstructed from their projections onto kernel principal components.

A pre-image is a weighted sum of the training images, so only the weights are estimated. See docs/method.md.
"""

import numpy as np

from kpca_face.engine.classifier_base import ComponentClassifier
from kpca_face.engine.components import Components, center_kernel
from kpca_face.engine.features.base import InputFeature
from kpca_face.engine.kernels import Gaussian
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.quantities import FLOAT_CHUNK_COLUMNS, compute_inner_products, compute_squared_norms
from kpca_face.utils.arrays import Array, to_unit_float64

MAX_REFINEMENT_IMAGES = 1000  # The cost of refining each pre-image is cubic in the number of training images.
GAUSS_NEWTON_ITERATIONS = 4
DAMPING = 3e-4  # Relative to the mean diagonal entry of the linear system.
EIGENVALUE_TOLERANCE = 1e-10  # Relative to the largest eigenvalue.
MAX_NORM_RATIO = 2  # A solution has diverged if it is this many times farther from the mean than any training image.


def compute_preimages(model: Model, images: Array, projections: Array) -> Array:
    """Return the pre-image of each row of `projections`.

    The weights come from least-squares regression of pixels on projections, which for the linear kernel is PCA's
    reconstruction. For a single Gaussian kernel on pixels, `GaussianPreimageSolver` then refines them.

    Parameters
    ----------
    model : Model
        A model whose classifier is a `ComponentClassifier`.
    images : ndarray of shape (n_train, n_pixels)
        The training images of `model`.
    projections : ndarray of shape (n_samples, n_components)
        Coordinates on the leading components.

    Returns
    -------
    ndarray of shape (n_samples, n_pixels)
    """
    assert isinstance(model.classifier, ComponentClassifier)
    components = model.classifier.components
    component_count = projections.shape[1]
    scaled_projections = projections / components.spectrum.eigenvalues[:component_count]
    weights = 1 / len(images) + scaled_projections @ components.training_projections[:, :component_count].T

    terms = model.kernel.expression.terms
    kernel = terms[0].body.bind_parameters(model.kernel.parameter_values)
    has_exact_components = len(model.basis_indices) == len(images)
    can_refine = len(terms) == 1 and has_exact_components and len(images) <= MAX_REFINEMENT_IMAGES
    if can_refine and isinstance(kernel, Gaussian) and isinstance(kernel.source, InputFeature):
        solver = GaussianPreimageSolver(components, component_count, images, kernel.sigma2, model.kernel.weights[0])
        for index, projection in enumerate(projections):
            weights[index] = solver.refine_weights(projection, weights[index])
    return combine_images(weights, images)


def combine_images(weights: Array, images: Array) -> Array:
    """Return ``weights @ images`` on the 0..1 scale. `images` is converted to float64 in chunks, to limit memory."""
    chunks = []
    for start in range(0, images.shape[1], FLOAT_CHUNK_COLUMNS):
        chunks.append(weights @ to_unit_float64(images[:, start : start + FLOAT_CHUNK_COLUMNS]))
    return np.hstack(chunks)


class GaussianPreimageSolver:
    """Estimates the most probable image with a given projection, by Gauss–Newton in the training images' PCA basis.

    Pixel noise increases the squared distance to every training image equally, so it attenuates all Gaussian kernel
    values by one factor. That factor is estimated too. It gives the noise variance, which sets a Wiener filter.

    Parameters
    ----------
    components : Components
        The exact components of the kernel ``kernel_weight * gaussian(pixels, sigma2)``.
    component_count : int
        The number of leading components in each projection.
    images : ndarray of shape (n_train, n_pixels)
        The training images.
    sigma2, kernel_weight : float
        The parameters of the kernel.
    """

    def __init__(
        self, components: Components, component_count: int, images: Array, sigma2: float, kernel_weight: float
    ) -> None:
        eigenvalues, eigenvectors = np.linalg.eigh(center_kernel(compute_inner_products(images, images)))
        is_significant = eigenvalues > EIGENVALUE_TOLERANCE * eigenvalues[-1]
        eigenvalues = eigenvalues[is_significant]
        eigenvectors = eigenvectors[:, is_significant]
        self._training_coordinates = eigenvectors * np.sqrt(eigenvalues)
        self._coordinates_to_weights = eigenvectors / np.sqrt(eigenvalues)
        self._signal_variances = eigenvalues / len(images)
        self._sigma2 = sigma2
        self._pixel_count = images.shape[1]
        coefficients = components.coefficients[:, :component_count]
        self._coefficients = kernel_weight * coefficients
        self._projection_offset = components.kernel_means @ coefficients

    def refine_weights(self, projection: Array, initial_weights: Array) -> Array:
        """Return the weight of each training image in the pre-image of `projection`.

        `initial_weights` is returned if the iteration fails or diverges, as it does for a very narrow kernel.
        """
        coordinates = initial_weights @ self._training_coordinates
        log_attenuation = 0.0
        with np.errstate(all="ignore"):
            target = projection + self._projection_offset
            for _ in range(GAUSS_NEWTON_ITERATIONS):
                noise_variance = -2 * self._sigma2 * log_attenuation / self._pixel_count
                variances = self._signal_variances + noise_variance
                try:
                    coordinates, log_attenuation = self._update_estimate(
                        target, coordinates, log_attenuation, variances
                    )
                except np.linalg.LinAlgError:
                    return initial_weights
        max_squared_norm = MAX_NORM_RATIO**2 * compute_squared_norms(self._training_coordinates).max()
        if not coordinates @ coordinates < max_squared_norm:  # This is also true for NaN.
            return initial_weights
        filtered_coordinates = coordinates * self._signal_variances / variances
        return 1 / len(initial_weights) + self._coordinates_to_weights @ filtered_coordinates

    def _update_estimate(
        self, target: Array, coordinates: Array, log_attenuation: float, variances: Array
    ) -> tuple[Array, float]:
        """Return `coordinates` and `log_attenuation` after one damped Gauss–Newton step toward `target`."""
        differences = self._training_coordinates - coordinates
        kernel_row = np.exp(log_attenuation - compute_squared_norms(differences) / (2 * self._sigma2))
        projection = kernel_row @ self._coefficients
        jacobian = (self._coefficients.T * kernel_row) @ differences / self._sigma2
        covariance = (jacobian * variances) @ jacobian.T + np.outer(projection, projection)
        covariance[np.diag_indices_from(covariance)] += DAMPING * covariance.trace() / len(covariance)
        linearized_target = target - projection * (1 - log_attenuation) + jacobian @ coordinates
        multipliers = np.linalg.solve(covariance, linearized_target)
        return multipliers @ jacobian * variances, min(float(multipliers @ projection), 0)
