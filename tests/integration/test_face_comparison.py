"""`verify`, `embed`, their Python functions and the webcam example, on real photos."""

import json
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageFilter

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, invoke_cli
from photo_helpers import FAMILY, LfwPhotos

WEBCAM_EXAMPLE = Path(__file__).parents[2] / "examples" / "webcam.py"


@pytest.fixture
def lfw(data, networks):
    """LFW's photos, with the networks available."""
    return LfwPhotos(data)


def test_verify_equals_predict_with_one_enrolled_photo(lfw):
    """The score and threshold are those of a one-photo model, in either order, at any false-accept rate."""
    model = kpca_face.train(data=lfw.copy_photos("known", FAMILY[:1], [1]))
    reference = lfw.get_path(FAMILY[0], 1)
    for probe, expected_same in (lfw.get_path(FAMILY[0], 2), True), (lfw.get_path(FAMILY[1], 1), False):
        [prediction, *_] = model.predict(probe)
        result = json.loads(assert_cli_succeeds("verify", probe, reference, "--format", "json").stdout)
        assert result["same"] is expected_same
        assert result["score"] == pytest.approx(prediction.score, abs=1e-5)
        assert result["decision_threshold"] == pytest.approx(model.get_decision_threshold())
    swapped = kpca_face.verify_pair(reference.read_bytes(), Image.open(probe), false_accept=0.001)
    assert not swapped
    assert swapped.score == pytest.approx(result["score"], abs=1e-5)
    assert swapped.decision_threshold == pytest.approx(model.get_decision_threshold(0.001))


def test_verify_rejects_a_rate_below_its_calibration():
    """The error names the lowest rate, before any photo is read."""
    assert "at least 1e-07, not 1e-09" in assert_cli_fails("verify", "a.jpg", "b.jpg", "--false-accept", "1e-9")


def test_verify_penalizes_two_blurred_faces(lfw):
    """Their score is below the cosine of their embeddings."""
    photos = [Image.open(lfw.get_path(person, 1)).filter(ImageFilter.GaussianBlur(4)) for person in FAMILY[:2]]
    first, second = kpca_face.extract_embeddings(photos)
    assert kpca_face.verify_pair(*photos).score < first @ second - 0.05


def test_verify_refuses_a_photo_without_one_clear_face(lfw):
    """No face, two equal faces, a missing file and a directory each give an error that names the input."""
    photo = lfw.get_path(FAMILY[0], 1)
    Image.new("RGB", (64, 64), "gray").save("blank.png")
    Image.fromarray(np.hstack([Image.open(photo)] * 2)).save("two.png")
    assert "blank.png: no face" in assert_cli_fails("verify", photo, "blank.png")
    assert "two.png has no clear main face" in assert_cli_fails("verify", "two.png", photo)
    assert "missing.jpg: there is no such file" in assert_cli_fails("verify", "missing.jpg", photo)
    assert "is a directory" in assert_cli_fails("verify", photo.parent, photo)
    with pytest.raises(kpca_face.UserError, match=r"blank\.png: no face"):
        kpca_face.extract_embeddings("blank.png")


def test_embedding_file_is_read_as_dataset_features(lfw):
    """An experiment uses the file unchanged, although one training photo has no face."""
    lfw.copy_photos("photos", FAMILY[:2], [2, 3])
    for person, color in zip(FAMILY[:2], ["gray", "white"], strict=True):
        Image.new("RGB", (250, 250), color).save(f"photos/{person}/1.jpg")
    summary = json.loads(assert_cli_succeeds("embed", "photos", "--out", "e.npz", "--format", "json").stdout)
    assert summary["image_count"] == 6
    assert len(summary["no_face"]) == 2
    with np.load("e.npz") as arrays:
        vector_by_path = dict(zip(arrays["paths"], arrays["vectors"], strict=True))
    [expected_vector] = kpca_face.extract_embeddings(np.asarray(Image.open(lfw.get_path(FAMILY[0], 2))))
    np.testing.assert_allclose(vector_by_path[f"{FAMILY[0]}/2.jpg"], expected_vector, atol=1e-6)
    assert not vector_by_path[f"{FAMILY[0]}/1.jpg"].any()
    config = {
        "dataset": {"path": "photos", "features": {"deep": "e.npz"}},
        "split": {"kind": "first", "train": 2},
        "methods": {"deep": {"kernel": "linear(deep)"}},
    }
    row = kpca_face.run(config, out="out", jobs=1).runs[-1]
    assert row["correct"] == row["total"] == 2


def test_embed_replaces_only_its_own_file(lfw):
    """A photo and another .npz file are refused as --out, and a failed run leaves the earlier file as it was."""
    lfw.copy_photos("photos", FAMILY[:1], [1])
    np.savez("model.npz", header=[1])
    assert "must end in .npz" in assert_cli_fails("embed", "photos", "--out", f"photos/{FAMILY[0]}/1.jpg")
    assert "not a file of embeddings" in assert_cli_fails("embed", "photos", "--out", "model.npz")
    np.savez("e.npz", paths=["old.jpg"], vectors=[[1]])
    Path("photos/broken.jpg").write_bytes(b"broken")
    result = invoke_cli("embed", "photos", "--out", "e.npz")
    assert result.exit_code == 2
    assert "broken.jpg is damaged" in result.stderr
    assert "Saved 1 embedding" in result.stdout
    content = Path("e.npz").read_bytes()
    assert invoke_cli("embed", "e.npz", "--out", "e.npz").exit_code == 2
    assert Path("e.npz").read_bytes() == content


def test_webcam_example_and_threads_give_the_answers_of_files(lfw, monkeypatch, capsys):
    """The example converts a fake camera's BGR frames, and threads that share a fresh model agree with files."""
    model_path = lfw.train_family_model([1])
    paths = [lfw.get_path(person, 2) for person in FAMILY[:2]]
    frames = [np.asarray(Image.open(path)) for path in paths]
    model = kpca_face.load_model(model_path)
    with ThreadPoolExecutor(2) as executor:
        predictions = list(executor.map(lambda frame: next(model.predict(frame)), frames))
    expected = [next(model.predict(path)) for path in paths]
    assert [(prediction.score, prediction.box) for prediction in predictions] == [
        (prediction.score, prediction.box) for prediction in expected
    ]

    readings = iter([(True, frames[1][:, :, ::-1]), (False, None)])
    camera = SimpleNamespace(read=lambda: next(readings), isOpened=lambda: True)
    monkeypatch.setitem(sys.modules, "cv2", SimpleNamespace(VideoCapture=lambda _: camera))
    monkeypatch.setattr(sys, "argv", ["webcam.py", model_path])
    runpy.run_path(str(WEBCAM_EXAMPLE), run_name="__main__")
    assert f"<image 0> {FAMILY[1]} {expected[1].box}" in capsys.readouterr().out
