"""Training, saving and updating models with score fusion and with the other options of a method."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

import kpca_face
from helpers import assert_cli_fails
from model_helpers import rewrite_model

KERNEL = "gaussian + 2*linear(lbp)"
FUSED_METHOD = {"kernel": KERNEL, "fusion": "softmax", "classifier": "ridge", "threshold": 1, "mirror": True}
METHODS = {
    "fused ridge": FUSED_METHOD | {"sharpness": 2},
    "fused components": {"kernel": f"0*linear + {KERNEL} + 1", "fusion": "sum", "whiten": True},
    "fused group": FUSED_METHOD | {"kernel": f"1*({KERNEL}) + linear", "weights": "alignf"},
    "easymkl": {"kernel": KERNEL, "weights": "easymkl"},
    "convex": {"kernel": "a*gaussian + (1-a)*polynomial", "balance": True, "a": 0.3},
    "penalty": {"kernel": "gaussian", "classifier": "ridge", "threshold": 1, "penalty": 0.5},
    "shrinkage": {"kernel": "gaussian", "classifier": "lda", "shrinkage": 0.5, "whiten": True},
    "src": {"kernel": "linear", "classifier": "src", "components": 8},
    "2dpca": {"method": "2dpca", "components": 3},
    "tuned threshold": {"kernel": "gaussian", "threshold": "tune"},
    "range": {"kernel": "gaussian", "sigma2": {"tune": {"low": "0.1*auto", "high": "10*auto", "trials": 3}}},
}


def train_method(method, data, model="model.npz"):
    """Return the recognizer of `method`, which is trained on `data` and saved as `model`."""
    return kpca_face.train({"methods": {"method": method}}, data=data, model=model, jobs=1)


@pytest.mark.parametrize("name", METHODS)
def test_saved_and_updated_model_equals_trained_model(name, faces, face_directory):
    """A loaded model scores as the fitted one does, and an update equals training on the remaining people."""
    probes = np.roll(faces.images, 1, axis=2)
    trained = train_method(METHODS[name], face_directory)
    np.testing.assert_allclose(kpca_face.load_model("model.npz").scores(probes), trained.scores(probes), atol=1e-7)

    kpca_face.update("model.npz", remove=trained.people[0], jobs=1)
    shutil.rmtree(face_directory / trained.people[0])
    retrained = train_method(METHODS[name], face_directory, model=None)
    updated = kpca_face.load_model("model.npz")
    np.testing.assert_allclose(updated.scores(probes), retrained.scores(probes), atol=1e-7)
    assert updated.get_decision_threshold(0.2) == pytest.approx(retrained.get_decision_threshold(0.2))


def test_fused_model_with_landmarks_and_plugins_is_restored(faces, face_directory):
    """Loading refits a plug-in classifier for each term, and verifies the plug-ins on the summed kernel."""

    @kpca_face.classifier
    def least_squares():
        return RidgeClassifier()

    trained = train_method(FUSED_METHOD | {"classifier": "least_squares", "landmarks": 15}, face_directory)
    loaded = kpca_face.load_model("model.npz")
    np.testing.assert_allclose(loaded.scores(faces.images), trained.scores(faces.images), atol=1e-7)


def test_fused_scores_do_not_depend_on_other_test_images(faces, face_directory):
    """An image has the same scores alone and in a batch."""
    recognizer = train_method(FUSED_METHOD, face_directory, model=None)
    probes = np.roll(faces.images[::7], 2, axis=1)
    single_scores = np.vstack([recognizer.scores(probe) for probe in probes])
    np.testing.assert_allclose(single_scores, recognizer.scores(probes), atol=1e-6)


def test_fused_model_without_a_term_is_damaged(face_directory):
    """The header lists fewer classifiers than the kernel has terms."""
    train_method(FUSED_METHOD, face_directory)
    rewrite_model(Path("model.npz"), lambda header, _: header["fusion"]["total_variances"].pop())
    assert "is damaged" in assert_cli_fails("predict", "model.npz", face_directory)
