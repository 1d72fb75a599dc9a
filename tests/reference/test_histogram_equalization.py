"""The `equalize` feature against SciPy's ranks."""

import numpy as np
import pytest
from scipy.stats import rankdata

from helpers import compute_feature


@pytest.mark.parametrize("float_dtype", [np.float32, np.float64])
def test_equalize_returns_empirical_cdf_for_uint8_and_float_images(faces, float_dtype):
    """Each pixel becomes the fraction of its image's pixels that are at most as bright."""
    expected = [rankdata(image, "max").reshape(image.shape) / image.size for image in faces.images]
    float_images = (faces.images / 255).astype(float_dtype)
    np.testing.assert_allclose(compute_feature("equalize", faces.images), expected, rtol=1e-6)
    np.testing.assert_allclose(compute_feature("equalize", float_images), expected, rtol=1e-6)
