"""Models without a face detector must report an image without a face as unknown."""

import numpy as np
import pytest

import kpca_face
from helpers import assert_cli_succeeds, get_within_class_indices, write_config, write_image_directory
from model_helpers import (
    STORED_DIRECTORY,
    get_sample_image_path,
    predict_names,
    write_faceless_images,
    write_format_1_copy,
)


@pytest.mark.parametrize("dataset", ["orl", "yale"])
@pytest.mark.parametrize(
    ("method", "kernel_feature_count"),
    [(None, 7), ({"kernel": "linear", "classifier": "ridge"}, 1), ({"kernel": "gaussian", "classifier": "cosine"}, 1)],
)
def test_faceless_images_are_unknown(data, dataset, method, kernel_feature_count):
    """This holds even at a false-accept rate of 50%, and for a copy of the model in format 1."""
    faces = kpca_face.load_faces(dataset)
    training_indices = np.flatnonzero(get_within_class_indices(faces) < 5)
    training_directory = write_image_directory(faces, "enrolled", indices=training_indices)
    config = write_config({"m": method}, dataset=dataset) if method else "best"
    assert_cli_succeeds("train", config, "--data", training_directory, "--model", "m.npz")
    faceless_directory = write_faceless_images(faces.size)
    assert set(predict_names("m.npz", faceless_directory, "--false-accept", "50%")) == {None}
    assert predict_names("m.npz", get_sample_image_path("brick")) == [None]
    format_1_path = write_format_1_copy("m.npz", kernel_feature_count)
    assert set(predict_names(format_1_path, faceless_directory, "--false-accept", "50%")) == {None}


def test_faceless_images_are_unknown_to_stored_format_1_model():
    model_path = STORED_DIRECTORY / "model-1.npz"
    faceless_directory = write_faceless_images(kpca_face.load_model(model_path).size)
    assert set(predict_names(model_path, faceless_directory)) == {None}
