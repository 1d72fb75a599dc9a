"""Feature vectors that another program has computed, read from .npz and CSV files."""

from pathlib import Path

import numpy as np
import pytest

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config


def compute_shifted_pixels(faces):
    """Return each image as a vector with a constant offset, which changes no distance or centered inner product."""
    return faces.images.reshape(len(faces), -1) / 255 - 3


@pytest.fixture
def features(faces, face_directory):
    """The arrays of a feature file: shuffled vectors, and paths with an extra Windows-style prefix."""
    order = np.random.default_rng(0).permutation(len(faces))
    paths = [f"data\\faces\\{faces.paths[index]}.png" for index in order]
    return {"paths": paths, "vectors": compute_shifted_pixels(faces)[order]}


def write_feature_file(paths, vectors, file_format):
    """Write `paths` and `vectors` in `file_format`, and return the filename."""
    if file_format == "npz":
        np.savez("cnn.npz", paths=paths, vectors=vectors)
        return "cnn.npz"
    rows = [[path, *vector] for path, vector in zip(paths, vectors, strict=True)]
    if file_format == "csv with header":
        rows.insert(0, ["path", *range(vectors.shape[1])])
    text = "\n".join(",".join(map(str, row)) for row in rows)
    if file_format == "spreadsheet csv":  # Semicolons, decimal commas, a byte order mark and CRLF.
        text = text.replace(",", ";").replace(".", ",").replace(",png", ".png")
        text = "\ufeff" + text.replace("\n", "\r\n")
    Path("cnn.csv").write_bytes(text.encode())
    return "cnn.csv"


@pytest.mark.parametrize("file_format", ["npz", "csv", "csv with header", "spreadsheet csv"])
def test_feature_vectors_are_matched_to_images_by_path(features, file_format):
    """Shuffled pixel vectors from a file give the same predictions as the pixels of the images."""
    filename = write_feature_file(features["paths"], features["vectors"], file_format)
    methods = {"file": "gaussian(cnn) + linear(hog)", "pixels": "gaussian + linear(hog)"}
    dataset = {"path": "faces", "features": {"CNN": filename}}
    run_and_read_rows("run", write_config(methods, dataset=dataset, threshold=1))
    rows = read_csv_rows("out/predictions.csv")
    expected_predictions = [row["predicted"] for row in rows if row["method"] == "pixels"]
    assert expected_predictions
    assert [row["predicted"] for row in rows if row["method"] == "file"] == expected_predictions


def test_dataset_of_vectors_supports_run_and_train_but_not_image_features(faces, features):
    """Vectors score like their images and train a model; `lbp` rejects them, and `chi2` their negative values."""
    vectors = compute_shifted_pixels(faces)
    np.savez("cnn.npz", **features)
    np.savez("set.npz", vectors=vectors, labels=faces.owners)
    expected_counts = [row["correct"] for row in run_and_read_rows("run", write_config(dataset="faces"))]
    datasets = {"from-features": {"features": {"cnn": "cnn.npz"}}, "from-arrays": "set.npz"}
    for output_directory, dataset in datasets.items():
        assert_cli_succeeds("run", write_config(dataset=dataset), "--out", output_directory)
        assert [row["correct"] for row in read_csv_rows(f"{output_directory}/runs.csv")] == expected_counts

    assert "lbp needs images" in assert_cli_fails("run", write_config({"m": "linear(lbp)"}, dataset="set.npz"))
    assert "no negative values" in assert_cli_fails("run", write_config({"m": "chi2"}, dataset="set.npz"))

    kpca_face.train({"methods": {"m": "gaussian"}}, data="set.npz", model="m.npz")
    scores = kpca_face.load_model("m.npz").scores(vectors)
    np.testing.assert_array_equal(scores.argmax(axis=1), faces.labels)


@pytest.mark.parametrize(
    ("corrupt_arrays", "expected_message"),
    [
        (lambda paths, vectors: (paths[1:], vectors[1:]), "has no vector for person"),
        (lambda paths, vectors: ([*paths, paths[0]], [*vectors, vectors[0]]), "several vectors"),
        (lambda paths, vectors: (paths, vectors[1:]), "for each of 36 paths"),
        (lambda paths, vectors: (paths, vectors * np.nan), "NaN"),
    ],
)
def test_invalid_feature_file_is_rejected(features, corrupt_arrays, expected_message):
    """A missing or duplicate path, unequal array lengths, or NaN makes `run` fail with `expected_message`."""
    paths, vectors = corrupt_arrays(**features)
    np.savez("cnn.npz", paths=paths, vectors=vectors)
    config_path = write_config({"m": "linear(cnn)"}, dataset={"path": "faces", "features": {"cnn": "cnn.npz"}})
    assert expected_message in assert_cli_fails("run", config_path)
