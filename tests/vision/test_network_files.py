"""Network files, built-in or the user's, are loaded only when needed and are checked against the model."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.preprocessing import normalize

from helpers import assert_cli_fails, run_and_read_rows, write_config, write_image_directory
from kpca_face.vision.model_zoo import YUNET
from model_helpers import rewrite_model, run_predict, write_network
from photo_helpers import LfwPhotos, train_model


def convert_to_rgb(gray):
    """Return an RGB image whose three channels differ, so that a wrong channel order is detected."""
    return np.dstack([gray, gray[::-1], 255 - gray])


def save_as_rgb(gray, path):
    """Save the result of `convert_to_rgb` at `path`."""
    Image.fromarray(convert_to_rgb(gray)).save(path)


def get_method_results(rows, method):
    """Return the correct count and the kernel width of each row of `method`, as one flat list."""
    results = []
    for row in rows:
        if row["method"] == method:
            results += [float(row["correct"]), float(row["sigma2"])]
    return results


def test_demo_preset_does_not_import_onnx():
    script = "import sys, kpca_face; kpca_face.run('demo'); print([name for name in sys.modules if 'onnx' in name])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_different_or_missing_builtin_network_is_rejected(data, networks, monkeypatch):
    model_path = LfwPhotos(data).train_family_model([1])
    shutil.copy(model_path, "other.npz")
    rewrite_model("other.npz", lambda header, _: header["networks"].update(sface="0"))
    assert "made with another network as sface" in assert_cli_fails("predict", "other.npz", "family")

    monkeypatch.setenv("KPCA_FACE_MODELS", "family")
    assert "KPCA_FACE_MODELS has no" in assert_cli_fails("predict", model_path, "family")

    Path("family", YUNET.filename).write_bytes(b"other")
    assert "another network" in assert_cli_fails("predict", model_path, "family")


@pytest.mark.parametrize("is_channels_first", [True, False])
def test_custom_network_matches_precomputed_vectors(faces, is_channels_first):
    """An ONNX network gives the same results as its outputs, computed with NumPy and supplied in a file."""
    directory = write_image_directory(faces, "faces", save_image=save_as_rgb)
    images = np.array([convert_to_rgb(gray) for gray in faces.images])
    if is_channels_first:
        images = images.transpose(0, 3, 1, 2)
    network_inputs = (images - 100.0) / 50
    weights = write_network("custom.onnx", network_inputs.shape[1:])
    vectors = network_inputs.reshape(len(faces), -1) @ weights
    np.savez("vectors.npz", paths=[f"{path}.png" for path in faces.paths], vectors=normalize(vectors))
    config_path = write_config(
        {"network": "gaussian(custom)", "file": "gaussian(precomputed)"},
        dataset={"path": str(directory), "features": {"precomputed": "vectors.npz"}},
        networks={"custom": {"path": "custom.onnx", "mean": 100, "scale": 50}},
    )

    rows = run_and_read_rows("run", config_path)

    expected_results = get_method_results(rows, "file")
    assert expected_results
    assert get_method_results(rows, "network") == pytest.approx(expected_results, rel=1e-4)


def test_model_loads_custom_network_from_its_directory_and_rejects_different_one(faces, face_directory):
    """A missing network file and an invalid one are also errors."""
    input_shape = (1, 24, 20)
    write_network("custom.onnx", input_shape)
    config_path = write_config({"m": "gaussian(custom)"}, networks={"custom": {"path": "custom.onnx"}})
    Path("moved").mkdir()
    model_path = shutil.move(train_model(face_directory, config_path), "moved")
    Path("custom.onnx").rename("renamed.onnx")
    assert "needs the network" in assert_cli_fails("predict", model_path, face_directory)

    Path("renamed.onnx").rename("moved/custom.onnx")
    predictions = run_predict(model_path, face_directory, "--closed-set")
    assert [prediction["person"] for prediction in predictions] == faces.owners

    write_network("moved/custom.onnx", input_shape, seed=1)
    assert "another network as custom" in assert_cli_fails("predict", model_path, face_directory)

    Path("custom.onnx").write_text("not an ONNX file", encoding="utf-8")
    assert "custom.onnx cannot be run" in assert_cli_fails("run", config_path)
