"""The result files of `run`, compared with scikit-learn and with recorded reference results."""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kpca_face
from engine_helpers import flatten_images, generate_small_dataset
from helpers import SMALL_DATASET, get_within_class_indices, read_csv_rows, run_and_read_rows, write_config
from oracle import compute_gaussian_kernel, project_with_kernel_pca


class ReferenceKernel(NamedTuple):
    """The config parameters of a kernel expression, and a function that computes the same kernel matrix."""

    parameters: dict
    compute_matrix: Callable


REFERENCE_KERNELS = {
    "linear": ReferenceKernel({}, lambda x, y: x @ y.T),
    "gaussian": ReferenceKernel({"sigma2": 37}, lambda x, y: compute_gaussian_kernel(x, y, 37)),
    "polynomial": ReferenceKernel({"degree": 3, "scale": 0.01, "coef0": 2}, lambda x, y: (0.01 * x @ y.T + 2) ** 3),
    "gaussian*linear": ReferenceKernel({"sigma2": 900}, lambda x, y: compute_gaussian_kernel(x, y, 900) * (x @ y.T)),
    "a*gaussian + b*linear": ReferenceKernel(
        {"a": 2, "b": 0.03, "sigma2": 120},
        lambda x, y: 2 * compute_gaussian_kernel(x, y, 120) + 0.03 * x @ y.T,
    ),
    "a*gaussian + b*polynomial": ReferenceKernel(
        {"a": 0.5, "b": 1e-6, "sigma2": 250},
        lambda x, y: 0.5 * compute_gaussian_kernel(x, y, 250) + 1e-6 * (x @ y.T + 1) ** 2,
    ),
    "(gaussian(pixels, sigma2=s) + 0.5) * (1e-3*linear + gaussian)": ReferenceKernel(
        {"s": 80, "sigma2": 400},
        lambda x, y: (compute_gaussian_kernel(x, y, 80) + 0.5) * (1e-3 * x @ y.T + compute_gaussian_kernel(x, y, 400)),
    ),
}


def assert_predictions_match_oracle(faces, dataset_config):
    """Run every reference kernel on `dataset_config`, whose images are `faces`, and check each prediction."""
    methods = {kernel: {"kernel": kernel, **reference.parameters} for kernel, reference in REFERENCE_KERNELS.items()}
    split_config = {"train": 3, "repeats": 2, "seed": 11}
    config_path = write_config(methods, dataset=dataset_config, split=split_config, threshold=[0.7, 0.93])
    run_rows = run_and_read_rows("run", config_path)
    split_rows = read_csv_rows("out/splits.csv")
    predictions_by_run = groupby(read_csv_rows("out/predictions.csv"), itemgetter("method", "threshold", "split"))
    pixels_by_path = dict(zip(faces.paths, flatten_images(faces.images), strict=True))

    for run_row, (run_key, run_predictions) in zip(run_rows, predictions_by_run, strict=True):
        method, threshold, split = run_key
        test_rows = list(run_predictions)
        train_rows = [row for row in split_rows if row["split"] == split and row["role"] == "train"]
        train_pixels = np.array([pixels_by_path[row["image"]] for row in train_rows])
        test_pixels = np.array([pixels_by_path[row["image"]] for row in test_rows])
        train_projections, test_projections = project_with_kernel_pca(
            REFERENCE_KERNELS[method].compute_matrix, train_pixels, test_pixels, float(threshold)
        )
        nearest_indices = cdist(test_projections, train_projections).argmin(axis=1)
        correct_rows = [row for row in test_rows if row["predicted"] == row["person"]]

        assert [row["predicted"] for row in test_rows] == [train_rows[index]["person"] for index in nearest_indices]
        assert int(run_row["components"]) == train_projections.shape[1]
        assert int(run_row["correct"]) == len(correct_rows)


def test_predictions_match_scikit_learn_on_synthetic_faces():
    assert_predictions_match_oracle(generate_small_dataset(), SMALL_DATASET)


@pytest.mark.parametrize(("dataset", "size"), [("orl", "92x112"), ("yale", "120x90")])
def test_predictions_match_scikit_learn_on_real_faces(data, dataset, size):
    assert_predictions_match_oracle(kpca_face.load_faces(dataset, size=size), {"name": dataset, "size": size})


@pytest.mark.parametrize("dataset", ["orl", "yale"])
def test_preset_reproduces_recorded_reference_rows(data, dataset):
    """Component counts, correct counts and parameters equal those of expected.csv exactly."""
    expected_path = data.parent / "expected.csv"
    if not expected_path.exists():
        pytest.skip("there is no expected.csv beside KPCA_FACE_DATA")
    expected_rows = [row for row in read_csv_rows(expected_path) if row["dataset"] == dataset]
    assert len(expected_rows) == 12  # Four methods at three thresholds.

    # The reference rows were computed with fixed parameters, where the preset has automatic ones.
    gaussian_row = expected_rows[3]
    combination_rows = {row["kernel"]: row for row in expected_rows if row["b"]}
    settings = ["split.kind=first", f"methods.kpca.sigma2={gaussian_row['sigma2']}"]
    for method, row in zip(["combination-1", "combination-2"], combination_rows.values(), strict=True):
        settings.append(f"methods.{method}.b={row['b']}")
        settings.append(f"methods.{method}.sigma2={row['sigma2']}")
    options = [f"--set={setting}" for setting in settings]

    actual_rows = run_and_read_rows("run", dataset, *options)

    get_compared_cells = itemgetter("threshold", "components", "correct", "total", "a", "b", "sigma2", "degree")
    assert [get_compared_cells(row) for row in actual_rows] == [get_compared_cells(row) for row in expected_rows]


def test_misclassifications_record_nearest_image_and_rank_of_true_person():
    faces = generate_small_dataset()
    pixels = flatten_images(faces.images)
    train_indices = np.flatnonzero(get_within_class_indices(faces) < 2)
    config_path = write_config({"pca": "linear"}, split={"kind": "first", "train": 2}, threshold=1)

    [run_row] = run_and_read_rows("run", config_path)

    error_rows = read_csv_rows("out/mistakes.csv")
    assert error_rows
    assert len(error_rows) == int(run_row["total"]) - int(run_row["correct"])
    for row in error_rows:
        test_index = faces.paths.index(row["image"])
        [distances] = cdist(pixels[[test_index]], pixels[train_indices])
        ranked_indices = train_indices[distances.argsort()]
        ranked_people = list(dict.fromkeys(faces.owners[index] for index in ranked_indices))
        assert row["match"] == faces.paths[ranked_indices[0]]
        assert int(row["rank"]) == ranked_people.index(row["person"]) + 1
