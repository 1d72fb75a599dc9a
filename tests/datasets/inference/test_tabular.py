"""Label columns, row numbers, kernel matrices and split tables are never read as features or pixels."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kpca_face
from helpers import assert_cli_fails, compute_mean_accuracy, run_and_read_rows, write_config, write_image_directory
from inference_helpers import FACES, IMAGES, LABELS, flatten_images, write_arrays
from kpca_face import UserError, load_faces

PATHS = [f"{person}/{index % 6 + 1}.png" for index, person in enumerate(FACES.owners)]
NOISE = np.random.default_rng(0).normal(0, 0.05, (36, 8)).round(4)
COUNTS = np.random.default_rng(0).integers(0, 9, (36, 8))
DISTANCES = cdist(NOISE, NOISE)


def write_csv(columns, header=None):
    """Save `columns` as a CSV file, and return its name."""
    rows = list(zip(*columns, strict=True))
    if header:
        rows.insert(0, header)
    Path("table.csv").write_text("".join(",".join(map(str, row)) + "\n" for row in rows), encoding="utf-8")
    return "table.csv"


def load_features(path):
    """Return the feature vectors that the file `path` gives the images of `FACES`."""
    faces = load_faces(write_image_directory(FACES, "plain"), settings=[f"dataset.features.external={path}"])
    return faces.extra_inputs["external"]


def test_noise_with_a_label_column_scores_near_chance(cases):
    """Random features score below 40%, so the label column in their CSV file is not used as a feature."""
    case = cases / "reports/label_column"
    dataset = {"path": str(case / "faces"), "features": {"external": str(case / "features.csv")}}
    rows = run_and_read_rows("run", write_config({"m": "linear(external)"}, dataset=dataset))
    assert compute_mean_accuracy(rows) < 40


@pytest.mark.parametrize("features", [NOISE, COUNTS], ids=["floats", "integers"])
@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize("position", [0, 1, 9])
@pytest.mark.parametrize("column", [LABELS + 1, FACES.owners, np.arange(36)], ids=["label", "name", "row number"])
def test_feature_csv_excludes_metadata_column(features, has_header, position, column):
    """A column of labels, names or row numbers at `position` is dropped, and the features load unchanged."""
    columns = [PATHS, *features.T]
    columns.insert(position, column)
    header = ["path", *range(8)]
    header.insert(position, "who")
    np.testing.assert_array_equal(load_features(write_csv(columns, header if has_header else None)), features)


def test_feature_csv_keeps_integer_feature_unrelated_to_labels():
    features = np.c_[COUNTS[:, 0], NOISE]
    np.testing.assert_array_equal(load_features(write_csv([PATHS, *features.T])), features)


def test_feature_csv_excludes_column_with_label_header():
    """A column headed "Class" is dropped, although its values differ from the dataset's labels."""
    table = write_csv([PATHS, LABELS // 2, *NOISE.T], ["path", "Class", *range(8)])
    np.testing.assert_array_equal(load_features(table), NOISE)


def test_feature_npz_excludes_label_column_with_one_incorrect_label():
    """A column that equals the labels in 35 of 36 rows is still dropped from the vectors."""
    labels = LABELS.copy()
    labels[0] = 3
    np.testing.assert_array_equal(load_features(write_arrays(paths=PATHS, vectors=np.c_[NOISE, labels])), NOISE)


def test_feature_csv_total_row_is_not_a_person():
    """A final "Total" row, whose path has no person directory, is rejected as a blank label for image 37."""
    table = write_csv([[*PATHS, "Total"], *np.r_[NOISE, [NOISE.sum(axis=0)]].T])
    assert "image 37 is blank" in assert_cli_fails("run", write_config(dataset={"features": {"own": table}}))


def test_vector_set_with_label_column_is_rejected():
    """Both `kpca-face data` and `kpca_face.run` name the column of the vectors that equals the labels."""
    vectors = np.c_[NOISE, LABELS]
    assert "column 9" in assert_cli_fails("data", write_arrays(vectors=vectors, labels=LABELS))
    with pytest.raises(UserError, match="column 9"):
        kpca_face.run("demo", data=vectors, labels=LABELS, out="out")


@pytest.mark.parametrize("has_header", [False, True])
@pytest.mark.parametrize("position", [0, 480])
def test_pixel_csv_finds_label_column_beside_dark_noisy_corners(has_header, position):
    """The first or last column gives the labels, although the outermost pixel columns also hold small integers."""
    rows = flatten_images(IMAGES, "rows").copy()
    rows[:, :3] = COUNTS[:, :3]
    rows[:, -3:] = COUNTS[:, -3:]
    header = [f"V{number}" for number in range(481)] if has_header else None
    faces = load_faces(write_csv(np.insert(rows, position, LABELS + 1, axis=1).T, header))
    np.testing.assert_array_equal(faces.images.reshape(36, -1), rows)
    np.testing.assert_array_equal(faces.labels, LABELS)


@pytest.mark.parametrize("setting", ["arrays.axis=first", "arrays.axis=last", "arrays.images=K", "per_person=6"])
def test_gram_matrix_case_is_rejected(cases, setting):
    """The file is rejected as a kernel matrix even if `setting` asks to read it as images."""
    assert "kernel matrix" in assert_cli_fails(
        "data", cases / "reports/gram_matrix/kernel.npz", "--set", f"dataset.{setting}"
    )


PAIRWISE_WRITERS = {
    "distances": lambda: write_arrays(X=DISTANCES, y=LABELS),
    "vectors": lambda: write_arrays(vectors=NOISE @ NOISE.T, labels=LABELS),
    "stack": lambda: write_arrays(X=np.dstack([np.exp(-DISTANCES * scale) for scale in range(1, 7)]), y=LABELS),
    "csv": lambda: write_csv([*DISTANCES.round(3), FACES.owners]),
}


@pytest.mark.parametrize("format_name", PAIRWISE_WRITERS)
def test_pairwise_matrix_is_rejected(format_name):
    """A matrix of distances or inner products, given as the dataset, is rejected as a kernel matrix."""
    assert "kernel matrix" in assert_cli_fails("data", PAIRWISE_WRITERS[format_name]())


def test_pairwise_matrix_is_rejected_as_features():
    """A distance matrix is rejected as a kernel matrix, both as a feature file and as `data` in `kpca_face.run`."""
    with pytest.raises(UserError, match="kernel matrix"):
        load_features(write_csv([PATHS, *DISTANCES]))
    with pytest.raises(UserError, match="kernel matrix"):
        kpca_face.run("demo", data=DISTANCES, labels=LABELS, out="out")


def test_pairwise_matrix_beside_images_is_ignored():
    np.testing.assert_array_equal(load_faces(write_arrays(X=DISTANCES, pictures=IMAGES, y=LABELS)).images, IMAGES)


def test_index_tables_case_is_not_read_as_faces(cases):
    """The directory loads only faces.mat, and a split file given alone is rejected as a table of indices."""
    case = cases / "reports/index_tables"
    faces = load_faces(case, settings=["dataset.per_person=6"])
    np.testing.assert_array_equal(faces.images, load_faces(case / "faces.mat").images)
    assert "table of indices" in assert_cli_fails("data", case / "idxData2.mat", "--set", "dataset.per_person=2")


@pytest.mark.parametrize("layout", ["rows", "columns", "masks"])
def test_split_table_is_rejected(layout):
    """An array of index permutations or of training masks is rejected as a table of indices."""
    indices = np.random.default_rng(0).permuted(np.tile(np.arange(144), (12, 1)), axis=1)
    arrays = {"rows": {"X": indices}, "columns": {"X": indices.T}, "masks": {"isTrain": indices < 72}}[layout]
    assert "table of indices" in assert_cli_fails("data", write_arrays(**arrays), "--set", "dataset.per_person=2")
