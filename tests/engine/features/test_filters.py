"""Filters that map an image to an image."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from scipy.spatial.distance import cdist

from helpers import compute_feature
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.engine.features.filters import blur_images


def find_nearest_index(feature, query_image, gallery_images):
    """Return the index of the one of `gallery_images` whose `feature` is nearest to that of `query_image`."""
    images = np.stack([query_image, *gallery_images])
    vectors = compute_feature(feature, images).reshape(len(images), -1).astype(float)
    return cdist(vectors[:1], vectors[1:]).argmin()


def test_equalize_maps_pixels_to_cumulative_histogram():
    images = np.uint8([[[10, 10], [20, 200]]])
    np.testing.assert_allclose(compute_feature("equalize", images), [[[0.5, 0.5], [0.75, 1]]])


def test_tan_triggs_removes_illumination_gradient():
    """A face is nearest to its shaded copy after the filter, but nearest to an impostor in raw pixels."""
    face, impostor_face = generate_faces(person_count=2, images_per_person=1, size=(64, 80), seed=0).images
    shaded_face = np.uint8(face * np.linspace(0.25, 1, 64))
    gallery_images = [shaded_face, impostor_face]
    assert find_nearest_index("tan_triggs", face, gallery_images) == 0
    assert find_nearest_index("pixels", face, gallery_images) == 1


@given(seed=st.integers(0, 99), sigma=st.floats(0, 20))
def test_blur_is_bit_identical_to_scipy_at_nearly_all_pixels(seed, sigma):
    """Tan-Triggs normalization amplifies rounding errors in constant regions, which would alter stored models."""
    images = np.random.default_rng(seed).random((2, 40, 16), np.float32)
    images[:, :25] = 0.37
    is_different = blur_images(images, sigma) != gaussian_filter(images, sigma, axes=(1, 2))
    assert is_different.mean() < 0.002
