"""The stored SFace model of format 2 still works. It represents users' saved models, so never regenerate it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import kpca_face
from helpers import PROJECT_ROOT
from kpca_face.vision.alignment import Detection
from model_helpers import run_predict

STORED_DIRECTORY = PROJECT_ROOT / "tests/stored"
SCORE_TOLERANCE = 5e-3


def get_column(predictions, key):
    """Return the value of `key` in each of `predictions`."""
    return [prediction[key] for prediction in predictions]


def get_stored_detections(image, all_faces):
    """Return the detection behind the stored prediction for `image`. This is a stub for `find_faces`."""
    points_by_filename = json.loads((STORED_DIRECTORY / "model-2-points.json").read_text(encoding="utf-8"))
    points = [complex(x, y) for x, y in points_by_filename[Path(image.name).name]]
    return [Detection(1, np.array(points))]


def test_format_2_model_reproduces_stored_predictions_and_can_be_updated(networks, monkeypatch):
    """People and boxes match the stored ones, and so do the scores before the quality penalty."""
    expected = json.loads((STORED_DIRECTORY / "model-2.json").read_text(encoding="utf-8"))
    expected_people = get_column(expected, "person")
    expected_scores = get_column(expected, "score")
    model_path = shutil.copy(STORED_DIRECTORY / "model-2.npz", ".")
    photo_paths = [STORED_DIRECTORY / filename for filename in get_column(expected, "image")]
    assert get_column(run_predict(model_path, *photo_paths), "person") == expected_people

    # The stored landmarks make the scores independent of changes to the detector.
    monkeypatch.setattr("kpca_face.vision.orientation.find_faces", get_stored_detections)
    predictions = run_predict(model_path, *photo_paths)
    assert get_column(predictions, "person") == expected_people
    np.testing.assert_allclose(get_column(predictions, "box"), get_column(expected, "box"), atol=1)

    # The stored scores have no quality penalty, which applies only to the last photo.
    scores = get_column(predictions, "score")
    assert scores[:-1] == pytest.approx(expected_scores[:-1], abs=SCORE_TOLERANCE)
    assert scores[-1] < expected_scores[-1] - SCORE_TOLERANCE
    with monkeypatch.context() as patch:
        patch.setattr("kpca_face.protocols.quality.PENALTY_SLOPE", 0)
        unpenalized_scores = get_column(run_predict(model_path, *photo_paths), "score")
    assert unpenalized_scores == pytest.approx(expected_scores, abs=SCORE_TOLERANCE)

    assert kpca_face.update(model_path, remove="person2").people == ["person1", "person3", "person4"]
