"""The sharpness measure, and the corrections that it and the brightness apply to SFace's norm."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, uniform_filter1d

from kpca_face.engine.features.base import extract_features
from kpca_face.vision.embedding import Sface, SfaceQuality
from kpca_face.vision.face_quality import FaceQuality, measure_sharpness


def convert_to_rgb(gray):
    """Return `gray` clipped to 0..255, as a uint8 image with three equal channels."""
    return np.dstack([gray] * 3).clip(0, 255).astype(np.uint8)


@pytest.fixture
def texture():
    """A 112 × 112 float image of smoothed noise around gray level 160."""
    noise = np.random.default_rng(0).normal(0, 150, (112, 112))
    return 160 + gaussian_filter(noise, 2)


def test_sharpness_of_a_paraboloid_is_the_squared_ratio_of_the_steps():
    """A paraboloid's second differences grow with the squared step, so steps of 3 and 8 pixels give (3 / 8)²."""
    rows, columns = np.indices((112, 112))
    paraboloid = np.dstack([rows**2 + columns**2] * 3)
    assert measure_sharpness(paraboloid) == pytest.approx((3 / 8) ** 2)


def test_sharpness_of_a_blank_image_is_zero():
    assert measure_sharpness(np.zeros((112, 112, 3), np.uint8)) == 0


@pytest.mark.parametrize("axis", [0, 1])
def test_motion_blur_lowers_sharpness_in_either_direction(texture, axis):
    """Vertical or horizontal blur lowers the sharpness to below 70% of the original's."""
    blurred = uniform_filter1d(gaussian_filter(texture, 6, axes=axis), 25, axis=axis)
    assert measure_sharpness(convert_to_rgb(blurred)) < 0.7 * measure_sharpness(convert_to_rgb(texture))


def test_low_light_raises_and_blur_lowers_quality_relative_to_norm(texture, networks):
    """Quality is SFace's norm times 1 for a bright, sharp image, 1.15 for a dark one and 0.75 for a blurred one."""
    blurred = 160 + 5 * gaussian_filter(texture - 160, 10)
    images = np.array([convert_to_rgb(gray) for gray in (texture, texture / 3, blurred)])
    norm = SfaceQuality(Sface())
    quality = FaceQuality(Sface())
    vectors = extract_features({"pixels": images[..., 0]}, [norm, quality])
    np.testing.assert_allclose(vectors[quality] / vectors[norm], [[1], [1.15], [0.75]], rtol=1e-5)
