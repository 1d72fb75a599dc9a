"""Stored models of plug-in kernels, features and methods."""

import json
from pathlib import Path

import numpy as np
import pytest

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, write_config
from model_helpers import rewrite_model, run_predict

COMPACT_PLUGINS = """
import numpy as np
from scipy.spatial.distance import cdist
import kpca_face

@kpca_face.kernel
def compact(x, y):
    return np.maximum(1 - cdist(x, y) / 4, 0) ** 2

@kpca_face.feature
def darken(image):
    return image ** 1.1
"""


@pytest.mark.parametrize("options", [{}, {"classifier": "ridge"}, {"landmarks": 12}, {"mirror": True}])
def test_model_detects_a_changed_plugin_that_is_zero_on_noise(face_directory, options):
    """`predict` rejects an edited kernel or feature, even for a compact kernel that is 0 between random images."""
    config = write_config({"method": {"kernel": "compact(darken(pixels))", **options}}, threshold=1)
    Path("plugins.py").write_text(COMPACT_PLUGINS, encoding="utf-8")
    assert_cli_succeeds("train", config, "--data", face_directory, "--model", "model.npz", "--plugin", "plugins.py")
    arguments = "predict", "model.npz", face_directory / "person1", "--closed-set", "--plugin", "plugins.py"
    assert_cli_succeeds(*arguments)
    for original, replacement in ("** 2", "** 3"), ("** 1.1", "** 1.2"):
        Path("plugins.py").write_text(COMPACT_PLUGINS.replace(original, replacement), encoding="utf-8")
        assert "another version of" in assert_cli_fails(*arguments)


PLUGIN_METHODS = """
import kpca_face
from sklearn.linear_model import RidgeClassifier

class Unscored:
    def fit(self, X, y):
        self.predict = RidgeClassifier().fit(X, y).predict

    def predict(self, X): ...

@kpca_face.method
def scored():
    return RidgeClassifier()

@kpca_face.method
def unscored():
    return Unscored()
"""


def train_plugin_method(data_directory, method):
    """Write plugins.py, train its `method` into model.npz, and return the command's result."""
    Path("plugins.py").write_text(PLUGIN_METHODS, encoding="utf-8")
    config = write_config({"method": {"method": method}})
    return assert_cli_succeeds(
        "train", config, "--data", data_directory, "--model", "model.npz", "--plugin", "plugins.py"
    )


def test_method_without_scores_requires_closed_set(faces, face_directory):
    """`train` prints a note, and `predict` fails without `--closed-set`; with it, labels have no runners-up."""
    assert "neither decision_function nor predict_proba" in train_plugin_method(face_directory, "unscored").stdout
    assert "--closed-set" in assert_cli_fails("predict", "model.npz", face_directory, "--plugin", "plugins.py")
    predictions = run_predict("model.npz", face_directory, "--closed-set", "--plugin", "plugins.py")
    assert [(prediction["person"], prediction["runners_up"]) for prediction in predictions] == [
        (name, []) for name in faces.owners
    ]


def test_format_2_plugin_method_is_recalibrated(face_directory):
    """Loading a format 2 model discards its stored thresholds, and recomputes those that the current format stores."""

    def store_distance_thresholds(header, arrays):
        """Mark the model as format 2, and shift its stored thresholds so that their reuse is detectable."""
        header["format"] = 2
        arrays["stranger_scores"] = arrays["stranger_scores"] - 100

    train_plugin_method(face_directory, "scored")
    with np.load("model.npz") as stored:
        assert json.loads(stored["kpca_face_model"].tobytes())["format"] == 4
        expected = stored["stranger_scores"]
    rewrite_model("model.npz", store_distance_thresholds)
    exec(compile(PLUGIN_METHODS, "plugins.py", "exec"), {})
    np.testing.assert_allclose(kpca_face.load_model("model.npz").calibration.decision_thresholds, expected)
