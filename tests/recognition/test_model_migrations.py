"""Models that released versions saved must give the predictions that those versions gave. Never regenerate them."""

import json

import numpy as np
import pytest

import kpca_face
from model_helpers import STORED_DIRECTORY, read_model_header, run_predict


def read_stored_json(name):
    """Return the expected output that is stored beside the model `name`."""
    return json.loads((STORED_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))


def test_format_1_model_gives_stored_predictions():
    expected_predictions = read_stored_json("model-1")
    image_paths = [STORED_DIRECTORY / expected["image"] for expected in expected_predictions]
    predictions = run_predict(STORED_DIRECTORY / "model-1.npz", *image_paths)
    for prediction, expected in zip(predictions, expected_predictions, strict=True):
        assert prediction["person"] == expected["person"]
        assert prediction["score"] == pytest.approx(expected["score"], abs=2e-3)


@pytest.mark.parametrize("model_name", ["model-2-cropped", "model-2-plugin"])
def test_format_2_model_prints_stored_json(model_name, monkeypatch):
    expected_predictions = read_stored_json(model_name)
    monkeypatch.chdir(STORED_DIRECTORY)
    image_paths = [expected["image"] for expected in expected_predictions]
    predictions = run_predict(f"{model_name}.npz", *image_paths, "--closed-set", "--plugin", "model_plugins.py")
    for prediction, expected in zip(predictions, expected_predictions, strict=True):
        assert list(prediction) == list(expected)
        assert prediction["person"] == expected["person"]
        assert prediction["score"] == pytest.approx(expected["score"], abs=1e-4)
        assert prediction["runners_up"] == [pytest.approx(candidate, abs=1e-4) for candidate in expected["runners_up"]]


def test_format_3_model_gives_stored_predictions(networks):
    """The last photo's score includes a penalty that depends on the stored face qualities."""
    expected_predictions = read_stored_json("model-3")
    image_paths = [STORED_DIRECTORY / expected["image"] for expected in expected_predictions]
    predictions = run_predict(STORED_DIRECTORY / "model-3.npz", *image_paths)
    for prediction, expected in zip(predictions, expected_predictions, strict=True):
        assert prediction["person"] == expected["person"]
        assert prediction["score"] == pytest.approx(expected["score"], abs=5e-3)


def test_format_4_fused_model_gives_stored_predictions():
    """It stores a classifier on whitened components for each of two terms."""
    expected_predictions = read_stored_json("model-4")
    image_paths = [STORED_DIRECTORY / expected["image"] for expected in expected_predictions]
    predictions = run_predict(STORED_DIRECTORY / "model-4.npz", *image_paths, "--closed-set")
    for prediction, expected in zip(predictions, expected_predictions, strict=True):
        assert prediction["person"] == expected["person"]
        assert prediction["score"] == pytest.approx(expected["score"], abs=1e-4)


def test_format_2_vector_model_gives_stored_scores():
    expected = read_stored_json("model-2-vectors")
    recognizer = kpca_face.load_model(STORED_DIRECTORY / "model-2-vectors.npz")
    np.testing.assert_allclose(recognizer.scores(np.array(expected["vectors"])), expected["scores"], rtol=1e-6)


def test_update_preserves_stored_keys_and_preprocessing():
    stored_path = STORED_DIRECTORY / "model-2-cropped.npz"
    kpca_face.update(stored_path.copy("model.npz"), remove="person3")
    stored_header = read_model_header(stored_path)
    updated_header = read_model_header("model.npz")
    assert set(updated_header) == {*stored_header, "pixel_order"}
    for key in "features", "size", "fit", "crop", "align", "colour", "shape", "is_vectors", "config":
        assert updated_header[key] == stored_header[key]
