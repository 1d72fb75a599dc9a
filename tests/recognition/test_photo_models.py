"""Training and prediction on ordinary photographs, which may show impostors, several faces or none."""

import csv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kpca_face
from helpers import assert_cli_succeeds
from model_helpers import run_predict, write_faceless_images
from photo_helpers import FAMILY, LfwPhotos, read_model_arrays, train_model


@pytest.fixture
def lfw(data, networks):
    """The LFW photos. The test is skipped without them or without the networks."""
    return LfwPhotos(data)


def predict_main_faces(model_path, *paths):
    """Return the predicted person, or None, of the most prominent face in each image, by image path."""
    people_by_image = {}
    for prediction in run_predict(model_path, *paths):
        people_by_image.setdefault(prediction["image"], prediction["person"])
    return people_by_image


@pytest.mark.parametrize("people", [FAMILY[:1], FAMILY])
def test_one_photo_per_person_identifies_enrolled_people_and_rejects_impostors(lfw, data, people):
    """Over 90% of the probes are identified, and at most 3 of 150 impostors are accepted."""
    model_path = train_model(lfw.copy_photos("family", people, [1]))
    predictions = predict_main_faces(model_path, lfw.copy_photos("probes", people, range(2, 9)))
    accuracy = np.mean([person == Path(image).parent.name for image, person in predictions.items()])
    assert accuracy > 0.9

    impostor_paths = sorted(data.glob("lfw/A*/*1.jpg"))[:150]
    impostor_predictions = predict_main_faces(model_path, *impostor_paths)
    false_accepts = [image for image, person in impostor_predictions.items() if person is not None]
    assert len(false_accepts) <= 3


def test_image_without_face_is_reported_in_every_output_format(lfw):
    """JSON has null fields, text and CSV say "no face", and `Recognizer.scores` returns -inf."""
    model_path = lfw.train_family_model([1])
    blank_path = str(Path("faceless/0.png"))

    predictions = run_predict(model_path, write_faceless_images((200, 240)))
    assert {prediction["person"] for prediction in predictions} == {None}
    false_detections = [prediction for prediction in predictions if prediction["box"] is not None]
    assert len(false_detections) <= 2  # Two of the images show a cat.
    assert predictions[0] == {"image": blank_path, "person": None, "score": None, "runners_up": [], "box": None}

    assert "no face" in assert_cli_succeeds("predict", model_path, blank_path, "--closed-set").stdout

    result = assert_cli_succeeds("predict", model_path, blank_path, lfw.get_path(FAMILY[0], 2), "--format", "csv")
    blank_row, face_row = csv.DictReader(result.stdout.splitlines())
    assert blank_row["person"] == "no face"
    assert blank_row["known"] == "0"
    assert blank_row["left"] == ""
    assert face_row["known"] == "1"
    assert 70 < int(face_row["width"]) < 130

    model = kpca_face.load_model(model_path)
    face_image = np.asarray(Image.open(lfw.get_path(FAMILY[1], 2)))
    face_scores, blank_scores = model.scores([face_image, np.zeros((50, 60), np.uint8)])
    assert model.people[face_scores.argmax()] == FAMILY[1]
    assert blank_scores.max() == -np.inf


def test_draw_does_not_overwrite_input_photo(lfw):
    """The annotated copy gets a numbered file name instead."""
    model_path = lfw.train_family_model([1])
    directory = Path("family", FAMILY[0])
    assert_cli_succeeds("predict", model_path, directory, "--draw", directory)
    assert (directory / "1.jpg").read_bytes() == lfw.get_path(FAMILY[0], 1).read_bytes()
    assert (directory / "1-2.jpg").exists()


def test_train_reports_and_skips_photos_without_one_main_face(lfw):
    """The model equals one trained without these photos, and a person with no usable photo is reported."""
    expected_arrays = read_model_arrays(lfw.train_family_model([1]))
    Image.new("RGB", (300, 200), "skyblue").save(f"family/{FAMILY[0]}/sky.png")
    portraits = [Image.open(lfw.get_path(person, 4)) for person in FAMILY[:2]]
    Path("family/Couple").mkdir()
    Image.fromarray(np.hstack(portraits)).save("family/Couple/1.png")

    stderr = assert_cli_succeeds("train", "--data", "family", "--model", "model.npz").stderr

    assert "sky.png: no face" in stderr
    assert "Couple/1.png: no clear main face" in stderr
    assert "photo: Couple" in stderr
    np.testing.assert_equal(read_model_arrays("model.npz"), expected_arrays)
