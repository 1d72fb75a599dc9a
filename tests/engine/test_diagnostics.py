"""Detection of degenerate kernels, whose matrices carry no information about the images."""

import numpy as np
import pytest

from engine_helpers import IMAGE_COUNT, fit_and_embed, generate_random_images
from kpca_face.errors import DegenerateKernelError

IDENTITY_KERNEL = "gaussian(pixels, sigma2=1e-4)"  # Underflows to 0 for every pair of distinct images.


@pytest.mark.parametrize("train_count", [2, 3, 20])
@pytest.mark.parametrize(
    ("kernel", "parameter_pattern"),
    [
        (IDENTITY_KERNEL, "sigma2 is 0.0001"),
        ("gaussian(pixels, sigma2=1e15)", r"sigma2 is 1e\+15"),
        ("sigmoid(pixels, scale=50)", "scale is 50"),
        ("polynomial(pixels, degree=900)", "degree is 900"),
        ("0*gaussian", "a weight is 0"),
    ],
)
def test_degenerate_kernel_error_names_parameter_and_usable_range(kernel, parameter_pattern, train_count):
    with pytest.raises(DegenerateKernelError, match=f"{parameter_pattern}, and values from about"):
        fit_and_embed(kernel, generate_random_images(seed=0), train_count=train_count)


def test_identity_kernel_is_detected_despite_duplicate_images():
    duplicated_images = generate_random_images(seed=0)[np.arange(IMAGE_COUNT) // 2]
    with pytest.raises(DegenerateKernelError):
        fit_and_embed(IDENTITY_KERNEL, duplicated_images)


def test_sum_of_degenerate_and_informative_terms_is_accepted():
    embeddings = fit_and_embed(f"{IDENTITY_KERNEL} + linear", generate_random_images(seed=0)).embeddings
    assert embeddings.shape[1] > 1
