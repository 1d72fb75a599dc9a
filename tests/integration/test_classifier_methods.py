"""Plug-in classifiers, `whiten`, SRC and 2DPCA in experiments and in saved models."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config, write_pairs
from model_helpers import predict_names


class NearestLabel:
    """The nearest neighbor classifier, without scores."""

    def fit(self, projections, labels):
        """Fit the wrapped estimator."""
        self.estimator = KNeighborsClassifier(1).fit(projections, labels)

    def predict(self, projections):
        """Return the label of the nearest training projection."""
        return self.estimator.predict(projections)


class UnseededNearestLabel(NearestLabel):
    """`NearestLabel` on training projections with noise from an unseeded generator."""

    def fit(self, projections, labels):
        """Fit on the noisy projections."""
        super().fit(np.random.default_rng().normal(projections, projections.std()), labels)


@pytest.fixture(autouse=True)
def register_classifiers(isolate_environment):
    """Register the plug-in classifiers of these tests."""

    @kpca_face.classifier
    def voting(voter_count=1):
        return KNeighborsClassifier(voter_count)

    @kpca_face.classifier
    def labels_only():
        return NearestLabel()

    @kpca_face.classifier
    def forest():
        return make_pipeline(ExtraTreesClassifier(5))

    @kpca_face.classifier
    def unseeded():
        return UnseededNearestLabel()


def select_cells(rows, method, *columns):
    """Return the `columns` of each of `rows` that belongs to `method`."""
    return [tuple(row[column] for column in columns) for row in rows if row["method"] == method]


@pytest.mark.parametrize("whiten", [False, True])
def test_nearest_neighbor_plugins_match_builtin_classifier(whiten):
    """With or without scores, a plug-in makes the errors of `nearest` at each threshold."""
    names = ("nearest", "voting", "labels_only")
    methods = {name: {"kernel": "gaussian", "classifier": name, "whiten": whiten} for name in names}
    rows = run_and_read_rows("run", write_config(methods, threshold=[0.5, 0.95]))
    expected = select_cells(rows, "nearest", "components", "correct")
    assert len(set(expected)) > 2
    assert select_cells(rows, "voting", "components", "correct") == expected
    assert select_cells(rows, "labels_only", "components", "correct") == expected


def test_open_set_rejects_plugin_classifier_without_scores():
    """The error names the methods that the estimator lacks."""
    config = write_config({"mine": {"kernel": "linear", "classifier": "labels_only"}}, split={"strangers": 2})
    assert "neither decision_function nor predict_proba" in assert_cli_fails("run", config)


@pytest.mark.parametrize(
    "method",
    [
        {"kernel": "gaussian", "classifier": "forest"},
        {"kernel": "gaussian", "classifier": "voting", "voter_count": {"tune": [1, 3]}, "whiten": "tune"},
        {"kernel": "gaussian", "classifier": "ridge", "whiten": True, "penalty": 0.5},
        {"kernel": "linear", "classifier": "src"},
        {"method": "2dpca", "components": 3, "mirror": True},
    ],
    ids=["forest", "tuned plug-in", "whitened ridge", "src", "2dpca"],
)
def test_loaded_model_has_scores_of_trained_model(method, faces, face_directory):
    """A model is refitted to the same scores when it is loaded, and it can be updated."""
    trained = kpca_face.train(write_config({"mine": method}, threshold=0.9), data=face_directory, model="model.npz")
    noise = np.random.default_rng(0).integers(0, 256, faces.images.shape, np.uint8)
    probes = faces.images // 2 + noise // 2
    np.testing.assert_allclose(kpca_face.load_model("model.npz").scores(probes), trained.scores(probes), atol=1e-9)
    assert_cli_succeeds("update", "model.npz", "--remove", faces.people[0])
    person = faces.people[1]
    assert set(predict_names("model.npz", face_directory / person, "--closed-set")) == {person}


def test_train_rejects_unseeded_plugin_classifier(face_directory):
    """No model is written that would give other predictions after loading."""
    config = write_config({"mine": {"kernel": "linear", "classifier": "unseeded"}})
    assert "fixed seed" in assert_cli_fails("train", config, "--data", face_directory, "--model", "model.npz")
    assert not Path("model.npz").exists()


def test_whiten_does_not_change_figures(no_figures):
    """Projections and pre-images come from the unwhitened components."""
    for whiten in ("false", "true"):
        config = write_config({"kpca": {"kernel": "gaussian", "whiten": whiten}}, split={"train": 4, "repeats": 1})
        assert_cli_succeeds("run", config, "--out", whiten)
    assert read_csv_rows("true/projections.csv") == read_csv_rows("false/projections.csv")
    assert read_csv_rows("true/predictions.csv") != read_csv_rows("false/predictions.csv")


def test_whiten_changes_verification_cosines(faces, face_directory):
    """Pairs are compared after whitening, although verification replaces the classifier."""
    methods = {"plain": "linear", "whitened": {"kernel": "linear", "whiten": True}}
    split = {"kind": "pairs", "file": write_pairs(faces.people, folds=3)}
    rows = run_and_read_rows("run", write_config(methods, dataset={"path": str(face_directory)}, split=split))
    assert select_cells(rows, "plain", "components") == select_cells(rows, "whitened", "components")
    assert select_cells(rows, "plain", "accept_above") != select_cells(rows, "whitened", "accept_above")


def test_swept_2dpca_reports_its_axes():
    """The column `components` counts the axes, up to the image width of 20."""
    config = write_config({"matrix": {"method": "2dpca"}}, split={"train": 4, "repeats": 1})
    rows = run_and_read_rows("sweep", config, "--components", "1,4,50")
    assert [row["components"] for row in rows] == ["1", "4", "20"]


def test_2dpca_rejects_dataset_of_vectors(faces):
    """Vectors have no rows and columns."""
    np.savez("vectors.npz", vectors=faces.images.reshape(len(faces), -1) / 255, labels=faces.owners)
    config = write_config({"matrix": {"method": "2dpca"}}, dataset={"path": "vectors.npz"})
    assert "2dpca needs images with rows and columns" in assert_cli_fails("run", config)


def test_penalty_axis_varies_ridge_only_without_crc():
    """Beside crc, the axis means crc's penalty, which has another scale than that of ridge."""
    methods = {name: {"kernel": "linear", "classifier": name} for name in ("ridge", "crc")}
    rows = run_and_read_rows("sweep", write_config(methods), "--penalty", "0.1,1")
    assert set(select_cells(rows, "ridge", "penalty")) == {("",)}
    del methods["crc"]
    assert_cli_succeeds("sweep", write_config(methods), "--penalty", "0.1,1", "--out", "ridge", "--no-report")
    assert {float(row["penalty"]) for row in read_csv_rows("ridge/runs.csv")} == {0.1, 1}
