"""Kernel matrices, compared with scikit-learn and with their defining formulas."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import cdist
from sklearn.gaussian_process.kernels import RationalQuadratic
from sklearn.metrics.pairwise import chi2_kernel, laplacian_kernel

from engine_helpers import SEEDS, flatten_images
from helpers import compute_kernel_matrix


def compute_intersection_kernel(x):
    """Return the matrix of Σₖ min(xᵢₖ, xⱼₖ)."""
    return np.minimum(x[:, None], x).sum(axis=2)


def compute_signed_power_kernel(x, coef0, degree):
    """Return the matrix of sign(b)·|b|^degree, where b = xᵢ·xⱼ + coef0."""
    base = x @ x.T + coef0
    return np.sign(base) * np.abs(base) ** degree


REFERENCE_KERNELS = {
    "laplacian(pixels, width=7)": partial(laplacian_kernel, gamma=1 / 7),
    "chi2(pixels, width=3)": partial(chi2_kernel, gamma=1 / 3),
    "intersection": compute_intersection_kernel,
    "rational_quadratic(pixels, sigma2=4, alpha=0.5)": RationalQuadratic(length_scale=2, alpha=0.5),
    "polynomial(pixels, scale=1, coef0=-4, degree=0.7)": partial(compute_signed_power_kernel, coef0=-4, degree=0.7),
}


@pytest.mark.parametrize("kernel", REFERENCE_KERNELS)
@given(seed=SEEDS)
def test_kernel_matches_reference(kernel, seed):
    # Clipping sets about a fifth of the pixels to 0, which covers the 0/0 terms of the χ² distance.
    images = np.random.default_rng(seed).integers(-60, 256, (9, 4, 5)).clip(0).astype(np.uint8)
    expected = REFERENCE_KERNELS[kernel](flatten_images(images))
    np.testing.assert_allclose(compute_kernel_matrix(kernel, images), expected, atol=1e-9)


def test_local_kernel_is_mean_of_gaussian_kernels_over_patches(faces):
    """Patches are centered and normalized first, and `local_degree` raises the mean to that power."""
    patch_kernels = []
    for patch_row in np.array_split(faces.images / 255, 5, axis=1):
        for patches in np.array_split(patch_row, 3, axis=2):
            vectors = patches.reshape(len(faces), -1)
            vectors = vectors - vectors.mean(axis=1, keepdims=True)
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            patch_kernels.append(np.exp(-cdist(vectors, vectors, "sqeuclidean") / (2 * 0.7)))
    expected = np.mean(patch_kernels, axis=0)

    arguments = "pixels, rows=5, columns=3, patch_sigma2=0.7"
    matrix = compute_kernel_matrix(f"local({arguments})", faces.images)
    cubed_matrix = compute_kernel_matrix(f"local({arguments}, local_degree=3)", faces.images)

    np.testing.assert_allclose(matrix, expected, atol=1e-4)
    np.testing.assert_allclose(cubed_matrix, expected**3, atol=1e-4)
