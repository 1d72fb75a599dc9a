"""`dataset.crop` gives the same results as image files that are already cropped."""

import numpy as np
from PIL import Image

from helpers import assert_cli_fails, run_and_read_rows, write_config, write_image_directory
from model_helpers import run_predict
from photo_helpers import train_model

CROP_OPTIONS = ("--set", "dataset.crop=[5, 3, 20, 24]")


def save_with_padding(gray, path):
    """Save `gray` with the margins that `CROP_OPTIONS` removes."""
    Image.fromarray(np.pad(gray, ((3, 9), (5, 1)), "wrap")).save(path)


def train_and_score(directory, *options):
    """Train a model on `directory` with `options`, and return its score for each training image."""
    predictions = run_predict(train_model(directory, *options), directory)
    return [prediction["score"] for prediction in predictions]


def test_fixed_crop_matches_cropped_files_in_experiment_and_model(faces, face_directory):
    """A crop region that exceeds the image is an error."""
    write_image_directory(faces, "padded", save_image=save_with_padding)
    config_path = write_config({"m": "gaussian"}, dataset=face_directory.name)
    expected_rows = run_and_read_rows("run", config_path, output_directory="expected")
    assert run_and_read_rows("run", config_path, "--data", "padded", *CROP_OPTIONS) == expected_rows
    assert train_and_score("padded", config_path, *CROP_OPTIONS) == train_and_score(face_directory.name, config_path)
    assert "too small for dataset.crop" in assert_cli_fails("run", config_path, *CROP_OPTIONS)
