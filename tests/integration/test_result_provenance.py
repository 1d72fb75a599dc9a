"""Saved results describe what each method computed: its scores, its columns, and what it learned or tuned."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import kpca_face
from helpers import SMALL_DATASET, assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config
from kpca_face.result_store.reader import Results
from kpca_face.result_store.validation import validate_results

TWO_IMAGE_SPLIT = {"train": 2, "repeats": 3}


class RandomEstimator:
    """An estimator with seeded random scores, whose `classes_` are not sorted."""

    def fit(self, X, y):
        self.classes_ = np.roll(np.unique(y), 1)

    def compute_scores(self, X):
        return np.random.default_rng(0).random((len(X), len(self.classes_)))

    def predict(self, X):
        return self.classes_[self.compute_scores(X).argmax(axis=1)]


def register_random_estimator(score_method=None, score_function=RandomEstimator.compute_scores):
    """Register a plug-in whose estimator has `score_function` as its method `score_method`, and return `methods`."""
    attributes = {score_method: score_function} if score_method else {}
    estimator_class = type("Estimator", (RandomEstimator,), attributes)

    @kpca_face.method
    def random_estimator():
        return estimator_class()

    return {"random_estimator": {"method": "random_estimator"}, "pca": "linear"}


def read_method_rows(file_name, method):
    """Return the rows of `method` in the result file `file_name`."""
    return [row for row in read_csv_rows(Path("out", file_name)) if row["method"] == method]


def read_method_record(method):
    """Return the record of `method` in the manifest."""
    return json.loads(Path("out/experiment.json").read_text(encoding="utf-8"))["methods"][method]


@pytest.mark.parametrize("score_method", ["decision_function", "predict_proba"])
def test_plugin_roc_and_ranks_use_estimator_scores(score_method):
    run_and_read_rows(
        "run",
        write_config(
            register_random_estimator(score_method), scores=True, threshold=1, split={"kind": "first", "train": 4}
        ),
    )
    expected = np.roll(np.random.default_rng(0).random((32, 8)), -1, axis=1)
    is_genuine = np.arange(8).repeat(4)[:, None] == np.arange(8)
    [measures] = read_method_rows("measures.csv", "random_estimator")
    assert float(measures["auc"]) == pytest.approx(roc_auc_score(is_genuine.ravel(), expected.ravel()))
    ranks = (expected >= expected[is_genuine][:, None]).sum(axis=1)
    assert [int(row["rank"]) for row in read_method_rows("mistakes.csv", "random_estimator")] == ranks[
        ranks > 1
    ].tolist()


def test_binary_decision_function_scores_second_class():
    """A 1-D `decision_function` is the score of `classes_[1]`, and its negative that of `classes_[0]`."""
    methods = register_random_estimator("decision_function", lambda self, X: np.full(len(X), 2.0))
    run_and_read_rows("run", write_config(methods, dataset=SMALL_DATASET | {"people": 2}, scores=True, threshold=1))
    scores = {(row["against"], row["score"]) for row in read_method_rows("scores.csv", "random_estimator")}
    assert scores == {("person1", "2.0"), ("person2", "-2.0")}
    assert {row["predicted"] for row in read_method_rows("predictions.csv", "random_estimator")} == {
        "person1",
        "person2",
    }


def test_plugin_without_scores_has_no_ranks_or_curves():
    output = assert_cli_succeeds(
        "run", write_config(register_random_estimator(), scores=True), "--out", "out", "--no-report"
    )
    assert "neither decision_function nor predict_proba" in output.stderr
    assert {(row["rank"], row["match"]) for row in read_method_rows("mistakes.csv", "random_estimator")} == {("", "")}
    for file_name in "measures.csv", "curves.csv", "scores.csv":
        assert {row["method"] for row in read_csv_rows(Path("out", file_name))} == {"pca"}
    validate_results(Results("out"))


def test_plugin_without_scores_has_no_open_set_rate():
    """If it is the only method, the open-set experiment fails."""
    methods = register_random_estimator()
    split = {"train": 4, "repeats": 2, "strangers": 2}
    run_and_read_rows("run", write_config(methods, split=split))
    assert {row["correct"] for row in read_method_rows("runs.csv", "random_estimator")} == {""}
    validate_results(Results("out"))
    assert "requires scores" in assert_cli_fails("run", write_config({"m": methods["random_estimator"]}, split=split))


@pytest.mark.parametrize("open_set", [{}, {"strangers": 2}])
def test_format_2_plugin_scores_are_omitted(open_set):
    """The reader drops a plug-in method's ranks, ROC metrics and open-set rates from results of format 2."""
    run_and_read_rows(
        "run",
        write_config(register_random_estimator("predict_proba"), roc=True, split={"train": 4, "repeats": 2} | open_set),
    )
    path = Path("out/experiment.json")
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | {"format": 2}), encoding="utf-8")
    results = Results("out")
    validate_results(results)
    assert {row["method"] for row in results.rows("measures.csv")} == {"pca"}
    assert {row["method"] for row in results.misclassifications if row["rank"]} == {"pca"}
    assert {run["correct"] is None for run in results.runs if run["method"] == "random_estimator"} == {bool(open_set)}


def test_user_group_does_not_replace_protocol_group():
    """A user's group with the name of a protocol's group is saved with a suffix."""
    run_and_read_rows(
        "run", write_config(split={"train": 4, "repeats": 2, "strangers": 2}, groups={"strangers": "person1"})
    )
    totals = {(row["group"], row["total"]) for row in read_csv_rows("out/groups.csv")}
    assert totals == {("enrolled people", "24"), ("strangers", "8"), ("strangers (user-defined)", "4")}


@pytest.mark.parametrize("name", ["share", "place", "person", "curve", "accept_above"])
def test_swept_parameter_does_not_collide_with_column(name):
    """A parameter with the name of a reserved column is saved with the prefix `parameter_`."""
    methods = {"m": {"kernel": f"gaussian + {name}*linear", name: 1}}
    run_and_read_rows("sweep", write_config(methods, sweep={name: [0.25, 2]}, roc=True))
    results = Results("out")
    validate_results(results)
    for file_name in "runs.csv", "terms.csv", "people.csv", "measures.csv":
        assert {row[f"parameter_{name}"] for row in results.rows(file_name)} == {0.25, 2}


def test_lda_is_tuned_at_two_images_per_person():
    """Tuning must move `sigma2` away from `auto`, although holding out an image leaves its person only one."""
    methods = {"m": {"kernel": "gaussian", "sigma2": "tune", "classifier": "lda"}}
    tuned = run_and_read_rows("run", write_config(methods, split=TWO_IMAGE_SPLIT, threshold=1))
    methods["m"]["sigma2"] = "auto"
    untuned = run_and_read_rows(
        "run", write_config(methods, split=TWO_IMAGE_SPLIT, threshold=1), output_directory="auto"
    )
    assert [row["sigma2"] for row in tuned] != [row["sigma2"] for row in untuned]


def test_tied_candidates_are_not_labeled_tuned():
    run_and_read_rows(
        "run",
        write_config({"m": {"kernel": "linear", "classifier": "knn", "neighbours": "tune"}}, split=TWO_IMAGE_SPLIT),
    )
    assert read_method_record("m")["chosen"]["neighbours"] == "tied"


def test_tune_fails_when_every_candidate_is_degenerate():
    config = write_config({"m": {"kernel": "gaussian", "sigma2": {"tune": [1e-9, 1e-8]}}})
    assert "tune found no candidate for sigma2" in assert_cli_fails("run", config)


@pytest.mark.parametrize(("candidates", "warning_count"), [([0.01, 7], 0), ([1e6, 1e7], 1)])
def test_tune_list_gets_scale_warning_only_if_all_candidates_are_far(candidates, warning_count):
    run_and_read_rows("run", write_config({"m": {"kernel": "gaussian", "sigma2": {"tune": candidates}}}))
    assert len(read_method_record("m")["misfits"]) == warning_count


@pytest.mark.parametrize("result_format", [2, 3])
def test_weights_and_discriminants_require_two_images_per_person(result_format):
    methods = {"m": {"kernel": "gaussian + linear", "weights": "learn", "classifier": "lda"}}
    run_and_read_rows("sweep", write_config(methods, sweep={"train": [1, 3]}))
    path = Path("out/experiment.json")
    path.write_text(
        json.dumps(json.loads(path.read_text(encoding="utf-8")) | {"format": result_format}), encoding="utf-8"
    )
    results = Results("out")
    flags = {
        (run["train"], results.manifest.has_learned_weights(run), results.manifest.has_discriminants(run))
        for run in results.runs
    }
    assert flags == {(1, False, False), (3, True, True)}


def test_pixel_digest_ignores_feature_files(faces, face_directory):
    """Precomputed features do not change the identity of the images, but resizing does."""
    np.savez("cnn.npz", paths=[f"{path}.png" for path in faces.paths], vectors=np.eye(len(faces)))
    run_and_read_rows("run", write_config(dataset="faces"), output_directory="plain")
    run_and_read_rows(
        "run", write_config(dataset={"path": "faces", "features": {"cnn": "cnn.npz"}}), output_directory="features"
    )
    run_and_read_rows("run", write_config(dataset={"path": "faces", "size": "10x12"}), output_directory="resized")
    plain, features, resized = (Results(name).manifest.data for name in ("plain", "features", "resized"))
    assert plain.has_same_images(features)
    assert not plain.has_same_images(resized)
