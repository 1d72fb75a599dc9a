"""How `predict` and `Recognizer.scores` treat valid, reshaped and invalid inputs."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import kpca_face
from helpers import assert_cli_succeeds, invoke_cli, write_config
from kpca_face.recognition import photo_reader
from model_helpers import predict_names, run_predict, train_ridge_model, write_format_1_copy


@pytest.fixture
def model_path(face_directory):
    """The path of a Gaussian kernel ridge model that is trained on `folder`."""
    return train_ridge_model(face_directory)


def test_output_formats_agree_for_enlarged_photo(model_path, faces):
    """JSON, CSV and text name the same person, runners-up are sorted, and CSV escapes a leading equals sign."""
    Image.fromarray(faces.images[7]).resize((100, 120), Image.Resampling.LANCZOS).convert("RGB").save("=big.jpg")
    [prediction] = run_predict(model_path, "=big.jpg")
    csv_output = assert_cli_succeeds("predict", model_path, "=big.jpg", "--format", "csv").stdout
    [row] = csv.DictReader(csv_output.splitlines())
    second, third = prediction["runners_up"]
    assert prediction["person"] == row["person"] == "person2"
    assert row["image"] == "'=big.jpg"
    assert row["runner_up_2"] == third["person"]
    assert prediction["score"] == pytest.approx(float(row["score"]))
    assert prediction["score"] > second["score"] >= third["score"]
    assert "=big.jpg  person2" in assert_cli_succeeds("predict", model_path, "=big.jpg").stdout


def test_unreadable_files_do_not_affect_other_predictions(model_path, face_directory, monkeypatch):
    """A damaged and a missing file are reported with exit code 2, across several batches."""
    expected_names = predict_names(model_path, face_directory)
    monkeypatch.setattr(photo_reader, "MAX_BATCH_SIZE", 5)
    (face_directory / "person1/9.png").write_bytes(b"broken")
    (face_directory / "notes.txt").write_text("not a photo", encoding="utf-8")
    result = invoke_cli("predict", model_path, face_directory, "missing.png", "--format", "json")
    assert result.exit_code == 2
    assert [prediction["person"] for prediction in json.loads(result.stdout)] == expected_names
    assert "9.png is damaged" in result.stderr
    assert "missing.png: there is no such file" in result.stderr


@pytest.mark.parametrize("padding", [((6, 6), (0, 0)), ((0, 12), (0, 0)), ((0, 0), (15, 8))])
@pytest.mark.parametrize("is_format_1", [False, True])
def test_uniform_padding_is_cropped_and_other_aspect_ratios_are_rejected(model_path, faces, padding, is_format_1):
    if is_format_1:
        model_path = write_format_1_copy(model_path, kernel_feature_count=1)
    image = faces.images[7]
    Image.fromarray(image).save("original.png")
    Image.fromarray(np.pad(image, padding, constant_values=255)).save("padded.png")
    original, padded = kpca_face.load_model(model_path).predict(["original.png", "padded.png"])
    assert padded.person == "person2"
    assert padded.score == pytest.approx(original.score)

    Image.fromarray(np.pad(image, ((8, 8), (0, 0)), "wrap")).save("scene.png")
    result = invoke_cli("predict", model_path, "scene.png")
    assert result.exit_code == 2
    assert result.stdout == ""
    assert "scene.png is 20x40, another shape than the training photos' 20x24" in result.stderr


def test_probes_are_stretched_like_training_images(faces, face_directory):
    """This also holds in format 1, which does not store the original image size."""
    config = write_config({"m": "gaussian"})
    assert_cli_succeeds("train", config, "--data", face_directory, "--model", "m.npz", "--set", "dataset.size=32x20")
    assert predict_names("m.npz", face_directory) == faces.owners
    assert predict_names(write_format_1_copy("m.npz", kernel_feature_count=1), face_directory) == faces.owners


@pytest.mark.parametrize(
    ("make_invalid", "message"),
    [
        pytest.param(lambda images: images[:, ::2, ::2], r"shaped \(count, 24, 20\)", id="smaller"),
        pytest.param(lambda images: images.transpose(0, 2, 1), "shaped", id="transposed"),
        pytest.param(lambda images: images[0].T, "shaped", id="single transposed"),
        pytest.param(lambda images: images.astype(float), "Divide floats by 255", id="floats up to 255"),
        pytest.param(lambda images: images * np.nan, "floats in 0..1", id="NaN"),
    ],
)
def test_scores_rejects_invalid_shape_or_range(model_path, faces, make_invalid, message):
    """Valid images give equal scores as uint8, wider integers and floats in 0..1."""
    recognizer = kpca_face.load_model(model_path)
    for equivalent_images in faces.images / 255, faces.images.astype(int):
        np.testing.assert_allclose(recognizer.scores(equivalent_images), recognizer.scores(faces.images), atol=1e-9)
    with pytest.raises(kpca_face.UserError, match=message):
        recognizer.scores(make_invalid(faces.images))
