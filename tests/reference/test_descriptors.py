"""The LBP and HOG descriptors, compared with scikit-image."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import compute_feature
from kpca_face.engine.features.pooling import pool_over_grid

HEIGHT = 72
WIDTH = 64
BATCH_SHAPE = (2, HEIGHT, WIDTH)
MAX_10_BIT_VALUE = 1023
LBP_NEIGHBOR_COUNT = 8
LBP_BIN_COUNT = 59


@given(
    seed=st.integers(0, 99),
    radius=st.sampled_from([0.5, 1.0, 1.5, 2.0, 3.0, 16.0]),
    level_count=st.sampled_from([2, 5, 1024]),
)
def test_lbp_matches_scikit_image_including_ties(seed, radius, level_count):
    """With few gray levels, many pixels are equal to their neighbors."""
    local_binary_pattern = pytest.importorskip("skimage.feature").local_binary_pattern
    level_step = MAX_10_BIT_VALUE // (level_count - 1)
    images = np.random.default_rng(seed).integers(0, level_count, BATCH_SHAPE) * level_step
    codes = np.array([local_binary_pattern(image, LBP_NEIGHBOR_COUNT, radius, "nri_uniform") for image in images])
    one_hot_codes = np.float32(codes[:, None] == np.arange(LBP_BIN_COUNT)[:, None, None])
    expected = np.sqrt(pool_over_grid(one_hot_codes, 5, 3))

    actual = compute_feature(f"lbp(pixels, rows=5, columns=3, radius={radius})", images / MAX_10_BIT_VALUE)

    np.testing.assert_allclose(actual, expected, atol=1e-6)


@given(
    seed=st.integers(0, 99),
    rows=st.integers(1, 32),
    columns=st.integers(1, 32),
    orientations=st.integers(1, 18),
    level_count=st.sampled_from([3, 256]),
)
def test_hog_matches_scikit_image(seed, rows, columns, orientations, level_count):
    hog = pytest.importorskip("skimage.feature").hog
    levels = np.random.default_rng(seed).integers(0, level_count, BATCH_SHAPE)
    images = np.float32(levels / (level_count - 1))
    pixels_per_cell = (HEIGHT // rows, WIDTH // columns)
    cells_per_block = (min(rows, 2), min(columns, 2))
    expected = [hog(image, orientations, pixels_per_cell, cells_per_block) for image in images]

    actual = compute_feature(f"hog(pixels, rows={rows}, columns={columns}, orientations={orientations})", images)

    np.testing.assert_allclose(actual.reshape(len(images), -1), expected, atol=1e-5)
