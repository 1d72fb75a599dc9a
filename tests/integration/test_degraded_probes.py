"""Degradation of test images, in a run and as an axis of a sweep."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from helpers import get_within_class_indices, read_csv_rows, run_and_read_rows, write_config, write_npz
from kpca_face.config import Degrade
from kpca_face.experiment.degradation import append_degraded_images, degrade_image
from protocol_helpers import extract_outcomes

UNIFORM_IMAGE = np.full((100, 80), 0.5, np.float32)
RANDOM_IMAGE = np.random.default_rng(0).random((100, 80)).astype(np.float32)


def apply_degradation(image, **levels):
    """Return `image` degraded by the `Degrade` fields in `levels`, with a fixed seed."""
    return degrade_image(image, Degrade(**levels), 1, np.random.default_rng(0))


def test_noise_has_requested_standard_deviation():
    assert apply_degradation(UNIFORM_IMAGE, noise=0.1).std() == pytest.approx(0.1, rel=0.03)


def test_occlusion_is_rectangle_of_requested_area():
    is_occluded = apply_degradation(UNIFORM_IMAGE, occlusion=0.3) == 0
    assert is_occluded.mean() == pytest.approx(0.3, abs=0.01)
    assert is_occluded.sum() == is_occluded.any(axis=0).sum() * is_occluded.any(axis=1).sum()


def test_blur_matches_scipy_gaussian_filter():
    np.testing.assert_allclose(apply_degradation(RANDOM_IMAGE, blur=2), gaussian_filter(RANDOM_IMAGE, 2), atol=1e-6)


def test_shrink_removes_high_frequencies():
    power_spectrum = np.abs(np.fft.rfft(apply_degradation(RANDOM_IMAGE, shrink=4), axis=1)) ** 2
    assert power_spectrum[:, 15:].sum() < 0.02 * power_spectrum[:, 1:10].sum()


def test_default_degradation_leaves_image_unchanged():
    np.testing.assert_array_equal(apply_degradation(RANDOM_IMAGE), RANDOM_IMAGE)


def test_degrade_setting_and_sweep_equal_degraded_test_files(faces):
    """Both give the results of a dataset with degraded test images, and the most noise lowers the accuracy."""
    test_indices = np.flatnonzero(get_within_class_indices(faces) >= 3)
    extended_inputs = append_degraded_images(faces.inputs, test_indices, [Degrade(noise=0.2, occlusion=0.2)], 0)
    images = faces.images.copy()
    images[test_indices] = extended_inputs["pixels"][len(faces) :]
    methods = {"m": {"kernel": "gaussian + gaussian(hog)", "mirror": True}}
    config = write_config(methods, split={"kind": "first", "train": 3})
    degraded_dataset = write_npz(faces, "degraded.npz", images)
    expected_rows = run_and_read_rows("run", config, "--data", degraded_dataset, output_directory="files")

    options = ["--data", write_npz(faces, "clean.npz"), "--set", "degrade.occlusion=0.2"]
    assert run_and_read_rows("run", config, *options, "--set", "degrade.noise=0.2") == expected_rows
    assert read_csv_rows("out/predictions.csv") == read_csv_rows("files/predictions.csv")

    sweep_rows = run_and_read_rows("sweep", config, *options, "--noise", "0,0.2,1", output_directory="sweep")
    point_rows = [row for row in sweep_rows if row["noise"] == "0.2"]
    assert extract_outcomes(point_rows) == extract_outcomes(expected_rows)
    assert int(sweep_rows[0]["correct"]) > int(sweep_rows[-1]["correct"])


def test_sweep_prefers_kernel_parameter_to_degradation_of_same_name():
    """--noise varies the kernel weight named noise, and adds no noise to the images."""
    config = write_config({"m": {"kernel": "gaussian + noise*linear", "noise": 1}})
    sweep_rows = run_and_read_rows("sweep", config, "--noise", "0,5")
    run_rows = run_and_read_rows("run", config, "--set", "methods.m.noise=5", output_directory="run")
    assert extract_outcomes(sweep_rows[6:]) == extract_outcomes(run_rows)
