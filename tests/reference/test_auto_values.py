"""The values that `auto` resolves to, compared with their definitions."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import additive_chi2_kernel

import oracle
from engine_helpers import flatten_images, generate_small_dataset, read_term_shares
from helpers import get_within_class_indices, run_and_read_rows, write_config


def get_training_pixels(split):
    """Return the flattened training images of the small dataset, for a `split` of kind "first"."""
    faces = generate_small_dataset()
    is_train = get_within_class_indices(faces) < split["train"]
    return flatten_images(faces.images[is_train])


def compute_balancing_weight(pixels, sigma2):
    """Return the weight that gives the linear kernel the variance of the Gaussian kernel with `sigma2`."""
    gaussian_variance = oracle.compute_centered_variance(oracle.compute_gaussian_kernel(pixels, pixels, sigma2))
    return gaussian_variance / oracle.compute_centered_variance(pixels @ pixels.T)


def test_auto_width_is_median_distance_in_metric_of_kernel():
    split = {"kind": "first", "train": 3}
    config_path = write_config({"l1": "laplacian", "chi2": "chi2"}, split=split, threshold=1)
    laplacian_row, chi2_row = run_and_read_rows("run", config_path)

    pixels = get_training_pixels(split)
    chi2_distances = -additive_chi2_kernel(pixels)[np.triu_indices(len(pixels), 1)]
    assert float(laplacian_row["width"]) == pytest.approx(np.median(pdist(pixels, "cityblock")))
    assert float(chi2_row["width"]) == pytest.approx(np.median(chi2_distances))


def test_auto_sigma2_is_median_squared_distance_and_auto_weight_equalizes_variance():
    split = {"kind": "first", "train": 4}
    method = {"kernel": "a*gaussian + b*linear", "a": 3, "b": "auto"}
    [row] = run_and_read_rows("run", write_config({"combined": method}, split=split, threshold=0.9))

    pixels = get_training_pixels(split)
    sigma2 = oracle.compute_median_squared_distance(pixels)
    assert float(row["sigma2"]) == pytest.approx(sigma2, rel=1e-9)
    assert float(row["b"]) == pytest.approx(3 * compute_balancing_weight(pixels, sigma2), rel=1e-9)
    assert read_term_shares() == [0.5, 0.5]


@pytest.mark.parametrize(
    "method",
    [
        {"kernel": "gaussian + b*linear", "sigma2": "auto/2", "b": "3*auto"},
        {"kernel": "gaussian(sigma2=0.5*auto) + 3*auto*linear"},
        {"kernel": "gaussian(sigma2=auto/2) + auto*linear*3"},
    ],
)
def test_multiple_of_auto_scales_resolved_value(method):
    """Each method is a different notation for half the automatic `sigma2` and three times the automatic weight."""
    split = {"kind": "first", "train": 4}
    pixels = get_training_pixels(split)
    sigma2 = oracle.compute_median_squared_distance(pixels) / 2
    linear_weight = 3 * compute_balancing_weight(pixels, sigma2)

    def compute_combined_kernel(x, y):
        return oracle.compute_gaussian_kernel(x, y, sigma2) + linear_weight * x @ y.T

    projections, _ = oracle.project_with_kernel_pca(compute_combined_kernel, pixels, pixels, threshold=0.95)

    [row] = run_and_read_rows("run", write_config({"combined": method}, split=split, threshold=0.95))

    assert int(row["components"]) == projections.shape[1]
    assert read_term_shares() == [0.25, 0.75]
    if "b" in method:
        assert float(row["sigma2"]) == pytest.approx(sigma2, rel=1e-9)
        assert float(row["b"]) == pytest.approx(linear_weight, rel=1e-9)
