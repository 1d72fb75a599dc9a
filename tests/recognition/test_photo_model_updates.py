"""An updated model equals a retrained one, and a rejected update leaves the model file unchanged."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from helpers import PROJECT_ROOT, assert_cli_fails, assert_cli_succeeds, write_config
from photo_helpers import FAMILY, LfwPhotos, read_model_arrays, train_model


def pop_header(arrays):
    """Remove the JSON header from a model's `arrays`, and return it decoded."""
    return json.loads(arrays.pop("kpca_face_model").tobytes())


@pytest.mark.parametrize("preset", ["photos", "best"])
def test_update_matches_retraining_and_erases_removed_person(data, networks, preset):
    """The update needs no original photo, and the file keeps neither the removed name nor its embedding."""
    lfw = LfwPhotos(data)
    model_path = train_model(lfw.copy_photos("initial", [*FAMILY[:2], "Tony_Blair"], [1, 3]), preset)
    removed_embedding = read_model_arrays(model_path)["feature_0"][5]
    shutil.rmtree("initial")
    lfw.copy_photos("new_person", FAMILY[2:], [1, 2, 3])
    lfw.copy_photos("more_photos", FAMILY[:2], [2, 3])

    assert_cli_succeeds("update", model_path, "--add", "new_person", "--add", "more_photos", "--remove", "Tony_Blair")

    retrained_path = train_model(lfw.copy_photos("all", FAMILY, [1, 2, 3]), preset, model_path="retrained.npz")
    updated_arrays = read_model_arrays(model_path)
    expected_arrays = read_model_arrays(retrained_path)
    updated_header = pop_header(updated_arrays)
    expected_header = pop_header(expected_arrays)
    assert updated_header["photos"] == expected_header["photos"]
    assert updated_header["weights"] == expected_header["weights"]
    for name, expected_array in expected_arrays.items():
        np.testing.assert_allclose(updated_arrays[name], expected_array, atol=1e-4, err_msg=name)
    model_bytes = Path(model_path).read_bytes()
    assert b"Blair" not in model_bytes
    assert removed_embedding.tobytes() not in model_bytes


def test_rejected_update_leaves_model_unchanged(faces, face_directory):
    """Each invalid request gets its own error message, and so does a model of format 1."""
    model_path = train_model(face_directory, write_config({"m": "gaussian"}))
    original_bytes = Path(model_path).read_bytes()
    Path("wrong_shape/ann").mkdir(parents=True)
    Image.new("L", (50, 20)).save("wrong_shape/ann/1.png")
    shutil.copytree(face_directory / "person1", "duplicates/bob")
    remove_all_but_one = [f"--remove={person}" for person in faces.people[1:]]

    assert "Did you mean 'person" in assert_cli_fails("update", model_path, "--remove", "Person1")
    assert "nothing to change" in assert_cli_fails("update", model_path)
    assert "another shape" in assert_cli_fails("update", model_path, "--add", "wrong_shape")
    assert "two names" in assert_cli_fails("update", model_path, "--add", "duplicates")
    assert "too few people" in assert_cli_fails("update", model_path, *remove_all_but_one)
    assert Path(model_path).read_bytes() == original_bytes

    format_1_path = shutil.copy(PROJECT_ROOT / "tests/stored/model-1.npz", ".")
    assert "format 1" in assert_cli_fails("update", format_1_path, "--remove", "person1")
