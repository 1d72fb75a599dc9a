"""Sweeping and tuning the parameters of features and classifiers."""

import numpy as np

from helpers import run_and_read_rows, write_config


def test_feature_parameters_can_be_swept_and_tuned():
    """A swept radius gives the same rows as a configured one, and the tuned value is one of the candidates."""
    method = {"kernel": "linear(lbp(pixels, rows=r))", "r": "tune"}
    config_path = write_config({"lbp": method}, split={"kind": "first", "train": 4})

    sweep_rows = run_and_read_rows("sweep", config_path, "--radius", "1,3")
    assert [row["radius"] for row in sweep_rows] == ["1", "1", "3", "3"]
    assert {row["r"] for row in sweep_rows} <= {"2", "4", "6", "8", "12"}

    radius_3_rows = run_and_read_rows("run", config_path, "--set", "methods.lbp.radius=3", output_directory="radius-3")
    assert radius_3_rows == sweep_rows[2:]

    # The radius changes the results, and not only its column.
    relabeled_radius_1_rows = [row | {"radius": "3"} for row in sweep_rows[:2]]
    assert radius_3_rows != relabeled_radius_1_rows


def test_classifier_parameters_can_be_swept_and_tuned():
    """k-NN equals the nearest-neighbor classifier for k = 1 but not for k = 7, and tuning selects 1, 3 or 5."""
    method = {"kernel": "linear", "classifier": "knn", "neighbours": "tune"}
    config_path = write_config({"knn": method, "nearest": "linear"}, threshold=0.9)

    sweep_rows = run_and_read_rows("sweep", config_path, "--neighbours", "1,7")
    correct_counts = [int(row["correct"]) for row in sweep_rows]
    # Each of the three variants has one row for each of three splits.
    one_neighbor_counts, seven_neighbor_counts, nearest_counts = np.reshape(correct_counts, (3, 3)).tolist()
    assert one_neighbor_counts == nearest_counts
    assert seven_neighbor_counts != nearest_counts

    tuned_rows = run_and_read_rows("run", config_path, output_directory="tuned")
    assert {row["neighbours"] for row in tuned_rows} <= {"1", "3", "5", ""}
