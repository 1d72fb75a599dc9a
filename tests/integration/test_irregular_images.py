"""Experiments on datasets with mixed image shapes or duplicate images."""

import numpy as np
import pytest
from PIL import Image

from helpers import assert_cli_fails, read_csv_rows, run_and_read_rows, write_config, write_npz
from kpca_face.datasets.sources.synthetic import generate_faces


def test_settings_suggested_for_mixed_shapes_restore_original_results(faces, face_directory):
    config = write_config(dataset="faces")
    expected_rows = run_and_read_rows("run", config, output_directory="original")
    Image.fromarray(np.pad(faces.images[0], ((6, 6), (0, 0)), "wrap")).save(face_directory / "person1/1.png")
    assert "dataset.fit=crop" in assert_cli_fails("run", config, "--set", "dataset.size=20x24")
    assert "with --set dataset.size=20x24 --set dataset.fit=crop," in assert_cli_fails("run", config)
    assert run_and_read_rows("run", config, "--set", "dataset.size=20x24", "--set", "dataset.fit=crop") == expected_rows


def test_mirror_of_training_image_is_excluded_from_test_set(faces):
    images = faces.images.copy()
    images[5] = images[0, :, ::-1]
    config = write_config(split={"kind": "first", "train": 4})
    run_and_read_rows("run", config, "--data", write_npz(faces, "set.npz", images))
    duplicates = [row["image"] for row in read_csv_rows("out/splits.csv") if row["role"] == "duplicate"]
    assert duplicates == ["person1/image6"]


@pytest.mark.parametrize("mirror", [False, True])
def test_duplicate_training_images_do_not_change_learned_weights(mirror):
    images_by_person = generate_faces(8, 5, (20, 24), 0).images.reshape(8, 5, 24, 20)
    kernel = "gaussian(gabor(pixels)) + linear(lbp(pixels, rows=32, columns=32, radius=1))"
    method = {"kernel": kernel, "weights": "learn", "balance": True, "mirror": mirror}

    def learn_first_weight(image_indices):
        """Train on all but the last of each person's `image_indices`. With `mirror`, duplicates are flipped."""
        image_count = len(image_indices)
        images = images_by_person[:, image_indices]
        if mirror:
            images[:, 4:-1] = images[:, 4:-1, :, ::-1]
        np.savez("set.npz", images=images.reshape(-1, 24, 20), labels=np.arange(8).repeat(image_count))
        config = write_config({"m": method}, split={"kind": "first", "train": image_count - 1}, threshold=1)
        [row] = run_and_read_rows("run", config, "--data", "set.npz", output_directory=str(image_count))
        return float(row["weight@1"])

    expected_weight = learn_first_weight([0, 1, 2, 3, 4])
    assert expected_weight > 0.7
    assert learn_first_weight([0, 1, 2, 3, 0, 1, 2, 3, 4]) == pytest.approx(expected_weight, abs=0.03)
