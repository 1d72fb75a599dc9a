"""The accuracy and robustness of the built-in presets."""

import numpy as np
import pytest

import kpca_face
from engine_helpers import flatten_images, generate_small_dataset, read_term_shares
from helpers import assert_cli_succeeds, compute_mean_accuracy, get_within_class_indices, run_and_read_rows, write_npz
from kpca_face.sklearn import CombinedKernelPCA

BEST_PRESET_TERM_COUNT = 7


@pytest.mark.parametrize(
    ("dataset", "train_count", "min_accuracy"), [("orl", 1, 88), ("orl", 2, 96.5), ("yale", 5, 98.5)]
)
def test_best_preset_reaches_minimum_accuracy_on_real_faces(data, dataset, train_count, min_accuracy):
    rows = run_and_read_rows("run", "best", "--data", dataset, "--set", f"split.train={train_count}")
    assert compute_mean_accuracy(rows) >= min_accuracy


@pytest.mark.parametrize("occluded_rows", [slice(36, 60), slice(72, 112)], ids=["sunglasses", "scarf"])
def test_local_kernels_outperform_global_kernel_under_occlusion(data, occluded_rows):
    faces = kpca_face.load_faces("orl")
    is_test = get_within_class_indices(faces) >= 2
    images = faces.images.copy()
    images[is_test, occluded_rows] = 0
    descriptor = "gabor(tan_triggs(pixels), rows=18, columns=16)"
    options = ["--data", write_npz(faces, "occluded.npz", images), "--set", "split={kind: first, train: 2}"]
    options += ["--set", f"methods.global={{kernel: 'gaussian({descriptor})', classifier: ridge, mirror: true}}"]
    options += ["--set", f"methods.local={{kernel: 'local({descriptor})', classifier: ridge, mirror: true}}"]

    rows = run_and_read_rows("run", "best", *options)

    accuracies = {row["method"]: compute_mean_accuracy([row]) for row in rows}
    assert accuracies["local"] > accuracies["global"] + 5, accuracies
    assert accuracies["best"] > accuracies["global"] + 5, accuracies


@pytest.mark.parametrize("preset", ["orl", "yale", "table1", "table2", "table3", "table3-yale"])
def test_preset_results_are_invariant_to_image_resolution(preset):
    """Doubling the width and height multiplies every squared distance by 4, and `sigma2` must scale with it."""
    faces = generate_small_dataset()
    upscaled_images = faces.images.repeat(2, axis=1).repeat(2, axis=2)
    original_path = write_npz(faces, "original.npz")
    upscaled_path = write_npz(faces, "upscaled.npz", upscaled_images)
    command = ["run", preset, "--set=split.kind=first", "--set=timing=0"]

    original_rows = run_and_read_rows(*command, "--data", original_path, output_directory="original")
    upscaled_rows = run_and_read_rows(*command, "--data", upscaled_path, output_directory="upscaled")

    for original_row, upscaled_row in zip(original_rows, upscaled_rows, strict=True):
        expected_sigma2 = 4 * float(original_row["sigma2"] or 0)
        assert float(upscaled_row["sigma2"] or 0) == pytest.approx(expected_sigma2, rel=0.01)
        assert upscaled_row["correct"] == original_row["correct"]
    assert read_term_shares("upscaled") == pytest.approx(read_term_shares("original"), abs=1e-3)


def test_yale_duplicates_are_counted_and_excluded_from_scoring(data):
    """The output reports 8 duplicate test images. With `split.duplicates=keep`, all 90 test images are scored."""
    command = ["run", "yale", "--set", "split.kind=first"]
    assert "8 test images" in assert_cli_succeeds(*command, "--no-report").stdout

    rows_with_duplicates = run_and_read_rows(*command, "--set", "split.duplicates=keep")
    assert {row["total"] for row in rows_with_duplicates} == {"90"}


def test_estimator_reproduces_best_preset_and_rejects_transposed_shape():
    """The weights and component count equal those of `run`, and `fit_transform` equals `transform`."""
    faces = generate_small_dataset()
    is_train = get_within_class_indices(faces) < 3
    pixels = flatten_images(faces.images[is_train])
    labels = faces.labels[is_train]
    [run_row] = kpca_face.run("best", data=faces, settings={"split": {"kind": "first", "train": 3}}).runs
    expected_weights = [run_row[f"weight@{number}"] for number in range(1, BEST_PRESET_TERM_COUNT + 1)]

    estimator = CombinedKernelPCA("best", image_shape="20x24").fit(pixels, labels)

    assert list(estimator.weights_.values()) == expected_weights
    assert estimator.parameters_["linear(gabor(pixels, rows=6, columns=3))"] == run_row["weight@1"]
    np.testing.assert_allclose(estimator.fit_transform(pixels, labels), estimator.transform(pixels), atol=1e-6)
    assert estimator.n_components_ == run_row["components"]

    # `faces.size` is (width, height), whereas a tuple for `image_shape` is (height, width).
    with pytest.raises(ValueError, match=r"look like \(24, 20\)"):
        CombinedKernelPCA("best", image_shape=faces.size).fit(pixels, labels)
