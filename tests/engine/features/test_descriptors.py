"""Properties of the Gabor, HOG and LBP descriptors, and those that all features share."""

import numpy as np
import pytest

from helpers import compute_feature
from kpca_face.datasets.sources.synthetic import generate_faces

FEATURES = ["equalize", "tan_triggs", "lbp", "hog", "gabor", "gabor(tan_triggs(equalize(pixels)), rows=32)"]
GABOR_ORIENTATION_COUNT = 8
LBP_BIN_COUNT = 59


def generate_grating(angle, wavelength):
    """Return a batch of one sinusoidal grating, whose gradient is at `angle` radians. `wavelength` is in pixels."""
    y, x = np.mgrid[:80, :64]
    wave = np.cos(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength)
    return np.uint8(128 + 100 * wave)[None]


@pytest.mark.parametrize("size", [(32, 32), (320, 243), (3, 2), (400, 5)])
@pytest.mark.parametrize("feature", FEATURES)
def test_feature_is_finite_and_independent_of_batch_at_any_size(feature, size):
    """The batch includes a black and a white image. Also, two different faces must have different values."""
    images = generate_faces(person_count=1, images_per_person=4, size=size, seed=0).images
    images[2] = 0
    images[3] = 255

    batch_values = compute_feature(feature, images)
    [single_image_values] = compute_feature(feature, images[1:2])

    assert np.isfinite(batch_values).all()
    assert not np.array_equal(batch_values[0], batch_values[1])
    np.testing.assert_allclose(batch_values[1], single_image_values, atol=1e-5)


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (2, 4), (1, 2), (3, 7)])
def test_gabor_response_peaks_at_matching_scale_and_orientation(scale, orientation):
    grating = generate_grating(angle=np.pi * orientation / GABOR_ORIENTATION_COUNT, wavelength=4 * np.sqrt(2) ** scale)
    responses = compute_feature("gabor(pixels, rows=1, columns=1)", grating)
    assert responses.argmax() == GABOR_ORIENTATION_COUNT * scale + orientation


def test_hog_histogram_peaks_at_gradient_orientation():
    grating = generate_grating(angle=np.pi * 5 / 8, wavelength=16)  # The center of bin 2, which spans π/2 to 3π/4.
    histogram = compute_feature("hog(pixels, rows=1, columns=1, orientations=4)", grating)
    assert histogram.argmax() == 2


def test_lbp_cells_have_unit_norm_and_are_invariant_to_brightness():
    """Each cell is the square root of a histogram that sums to 1."""
    feature = "lbp(pixels, rows=3, columns=2)"
    images = np.random.default_rng(0).integers(0, 100, (1, 80, 64), np.uint8)
    cells = compute_feature(feature, images)
    assert cells.shape == (1, 3, 2, LBP_BIN_COUNT)
    np.testing.assert_allclose((cells**2).sum(axis=-1), 1, atol=1e-5)
    np.testing.assert_allclose(cells, compute_feature(feature, 2 * images), atol=0.03)
