"""Each kind of tuning through the commands: independence of test images, repeatability, and a reference."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

import kpca_face
from helpers import assert_cli_fails, get_within_class_indices, run_and_read_rows, write_config, write_npz
from kpca_face.datasets.sources.synthetic import generate_faces
from kpca_face.engine import components
from kpca_face.protocols.split import Split

TRAIN_COUNT = 4
FIRST_SPLIT = {"kind": "first", "train": TRAIN_COUNT}
SIGMA2_RANGE = {"tune": {"low": "0.02*auto", "high": "50*auto", "trials": 10}}
CONVEX_METHOD = {"kernel": "a*gaussian + (1-a)*linear(hog)", "balance": True}
LEARNED_METHOD = {
    "kernel": "gaussian + linear(hog) + gaussian(sigma2=auto/20) + linear(lbp)",
    "weights": "easymkl",
    "balance": True,
}
METHODS = {
    "threshold": {"kernel": "linear", "threshold": "tune"},
    "components": {"kernel": "linear", "components": {"tune": {"low": 1, "high": 20}}, "threshold": 1},
    "range": {"kernel": "gaussian", "sigma2": {"tune": {"low": "0.02*auto", "high": "0.5*auto", "trials": 10}}},
    "joint": CONVEX_METHOD | {"a": {"tune": {"low": 0, "high": 1, "trials": 10}}, "sigma2": SIGMA2_RANGE},
    "mixed": CONVEX_METHOD | {"a": "tune", "sigma2": SIGMA2_RANGE, "threshold": {"tune": [0.6, 0.9]}},
    "penalty": {"kernel": "linear", "classifier": "ridge", "penalty": "tune"},
    "shrinkage": {"kernel": "linear", "classifier": "lda", "shrinkage": {"tune": "0.01:100:9"}},
    "whiten": {"kernel": "linear", "whiten": "tune"},
    "learner": LEARNED_METHOD | {"easymkl_lambda": {"tune": [0.001, 0.01, 0.3, 0.9]}},
}


@pytest.fixture(scope="module")
def noisy_faces():
    """Faces and their images with so much noise that the candidates have different error counts."""
    faces = generate_faces(10, 8, (24, 24), 3)
    noise = np.random.default_rng(0).normal(0, 30, faces.images.shape)
    return faces, np.clip(faces.images + noise, 0, 255).astype(np.uint8)


def run_methods(methods, faces, images, name, *options):
    """Return the rows of runs.csv for `methods` on `images`, which replace those of `faces`."""
    dataset = write_npz(faces, f"{name}.npz", images)
    config = write_config(methods, dataset=dataset, split=FIRST_SPLIT, threshold=0.95)
    return run_and_read_rows("run", config, *options, output_directory=name)


@pytest.mark.parametrize("name", METHODS)
def test_tuned_values_are_independent_of_test_images(noisy_faces, name):
    """Test images that are shuffled between people change only the column `correct`."""
    faces, images = noisy_faces
    test_indices = np.flatnonzero(get_within_class_indices(faces) >= TRAIN_COUNT)
    shuffled_images = images.copy()
    shuffled_images[test_indices] = images[np.random.default_rng(0).permutation(test_indices)]
    [row] = run_methods({name: METHODS[name]}, faces, images, "original")
    [shuffled_row] = run_methods({name: METHODS[name]}, faces, shuffled_images, "shuffled")
    assert int(shuffled_row.pop("correct")) < int(row.pop("correct"))
    assert shuffled_row == row


def count_reference_errors(vectors, split, component_selection):
    """Return the errors of scikit-learn's PCA and nearest neighbor, for a variance share or a component count."""
    pca = PCA(component_selection, svd_solver="full").fit(vectors[split.train])
    classifier = KNeighborsClassifier(1).fit(pca.transform(vectors[split.train]), split.labels[split.train])
    predictions = classifier.predict(pca.transform(vectors[split.test]))
    return np.count_nonzero(predictions != split.labels[split.test])


@pytest.mark.parametrize(
    ("key", "candidates"), [("threshold", [0.2, 0.35, 0.5, 0.65, 0.8, 0.99]), ("components", [1, 3, 6, 9, 14, 28])]
)
def test_tuned_selection_matches_scikit_learn(noisy_faces, monkeypatch, key, candidates):
    """The choice and its test errors match, with one decomposition per fold and one for the final model."""
    faces, images = noisy_faces
    vectors = images.reshape(len(images), -1).astype(float)
    is_training = get_within_class_indices(faces) < TRAIN_COUNT
    split = Split(faces.labels, np.arange(len(images)), np.flatnonzero(is_training), np.flatnonzero(~is_training))
    folds = split.make_folds(seed=0)
    error_counts = {value: sum(count_reference_errors(vectors, fold, value) for fold in folds) for value in candidates}
    expected_value = min(reversed(candidates), key=error_counts.get)

    decompositions = []
    decompose_kernel = components.decompose_kernel

    def record_decomposition(*arguments, **options):
        decompositions.append(arguments)
        return decompose_kernel(*arguments, **options)

    monkeypatch.setattr(components, "decompose_kernel", record_decomposition)
    method = {"kernel": "linear", "threshold": 1} | {key: {"tune": candidates}}
    [row] = run_methods({"pca": method}, faces, images, "out")
    assert float(row[f"tuned_{key}"]) == expected_value
    assert int(row["total"]) - int(row["correct"]) == count_reference_errors(vectors, split, expected_value)
    assert sum(len(matrix) < len(split.train) for matrix, _ in decompositions) == len(folds)


def test_rows_are_independent_of_job_count_and_other_methods(noisy_faces):
    """Methods share error counts across threads, which must not change any search."""
    methods = {name: METHODS[name] for name in ("joint", "mixed", "range")}
    serial_rows = run_methods(methods, *noisy_faces, "serial", "--jobs", 1)
    assert run_methods(methods, *noisy_faces, "parallel", "--jobs", 2) == serial_rows
    [single_row] = run_methods({"mixed": METHODS["mixed"]}, *noisy_faces, "single")
    assert single_row.items() <= serial_rows[1].items()


def test_sweep_marks_untunable_cell_but_run_refuses():
    """One training image per person gives no folds."""
    config = write_config({"pca": METHODS["threshold"]}, split={"train": 1, "repeats": 1})
    untunable_row, tuned_row = run_and_read_rows("sweep", config, "--train", "1,3")
    assert untunable_row["note"].startswith("cannot be tuned")
    assert not untunable_row["correct"]
    assert tuned_row["tuned_threshold"]
    assert "tune needs two" in assert_cli_fails("run", config)


def test_trained_model_keeps_tuned_component_count(face_directory):
    """The saved model has one of the candidate counts, and `update` tunes again."""
    method = {"kernel": "gaussian", "sigma2": SIGMA2_RANGE, "components": {"tune": [1, 7]}, "threshold": 1}
    path = Path("model.npz")
    trained = kpca_face.train({"methods": {"m": method}}, data=face_directory, model=path)
    updated = kpca_face.update(path, remove=trained.people[0])
    for recognizer in trained, updated, kpca_face.load_model(path):
        assert recognizer.model.classifier.components.coefficients.shape[1] == 7
