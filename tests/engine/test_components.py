"""The eigendecomposition of a kernel matrix, and projections onto its components."""

import numpy as np
import pytest
from hypothesis import given

from engine_helpers import (
    KERNEL_EXPRESSIONS,
    SEEDS,
    TRAIN_COUNT,
    VARIANCE_THRESHOLDS,
    fit_and_embed,
    flatten_images,
    generate_random_images,
)
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.engine import spectrum


@given(seed=SEEDS, kernel=KERNEL_EXPRESSIONS, threshold=VARIANCE_THRESHOLDS)
def test_embedding_training_images_reproduces_training_projections(seed, kernel, threshold):
    """Also, each axis has unit norm and follows the sign convention."""
    model, embeddings = fit_and_embed(kernel, generate_random_images(seed), threshold=threshold)
    components = model.classifier.components
    projections = components.training_projections
    np.testing.assert_allclose(embeddings[:TRAIN_COUNT], projections, atol=1e-9)

    # Each axis has unit norm in feature space: λ·‖α‖² = 1.
    eigenvalues = components.spectrum.eigenvalues[: embeddings.shape[1]]
    np.testing.assert_allclose(eigenvalues * (components.coefficients**2).sum(axis=0), 1)

    # By convention, the projection with the largest magnitude on each axis is positive.
    assert (projections.max(axis=0) >= -projections.min(axis=0)).all()


def test_indefinite_kernel_keeps_only_positive_eigenvalues():
    images = generate_random_images(seed=3)
    train_pixels = flatten_images(images)[:TRAIN_COUNT]
    sigmoid_matrix = np.tanh(0.4 * train_pixels @ train_pixels.T - 2)
    centering_matrix = np.eye(TRAIN_COUNT) - 1 / TRAIN_COUNT
    eigenvalues = np.linalg.eigvalsh(centering_matrix @ sigmoid_matrix @ centering_matrix)
    assert eigenvalues.min() < -1e-3

    model = fit_and_embed("sigmoid(pixels, scale=0.4, coef0=-2)", images, threshold=1).model

    positive_eigenvalues = eigenvalues[eigenvalues > 1e-10]
    np.testing.assert_allclose(model.classifier.components.spectrum.eigenvalues, positive_eigenvalues[::-1])


@pytest.mark.parametrize(
    ("kernel", "image_size", "threshold", "max_components", "should_converge"),
    [
        ("gaussian", (16, 16), 0.8, None, True),
        ("gaussian", (16, 16), 1, 25, True),
        ("linear", (4, 4), 1, 50, True),
        ("gaussian", (16, 16), 0.999, None, False),
    ],
)
def test_krylov_solver_matches_dense_solver(
    monkeypatch, kernel, image_size, threshold, max_components, should_converge
):
    """If the Krylov solver does not converge, the fit falls back to the dense solver and gives the same result."""
    images = generate_faces(person_count=160, images_per_person=10, size=image_size, seed=0).images
    options = {"threshold": threshold, "max_components": max_components, "train_count": 1550}
    compute_leading_eigenpairs = spectrum.compute_leading_eigenpairs
    krylov_results = []

    def record_eigenpairs(*arguments):
        eigenpairs = compute_leading_eigenpairs(*arguments)
        krylov_results.append(eigenpairs)
        return eigenpairs

    monkeypatch.setattr(spectrum, "compute_leading_eigenpairs", record_eigenpairs)
    krylov_embeddings = fit_and_embed(kernel, images, **options).embeddings
    has_converged = krylov_results[0] is not None
    assert has_converged == should_converge

    monkeypatch.setattr(spectrum, "MIN_KRYLOV_SIZE", 10**9)
    dense_embeddings = fit_and_embed(kernel, images, **options).embeddings
    np.testing.assert_allclose(krylov_embeddings, dense_embeddings, atol=1e-8)
