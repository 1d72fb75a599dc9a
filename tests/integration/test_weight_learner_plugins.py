"""The inputs and results of weight learners, and plug-in learners and classifiers in each interface."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import get_tags

import kpca_face
from engine_helpers import TRAIN_COUNT, fit_and_embed, flatten_images, generate_random_images
from helpers import PROJECT_ROOT, assert_cli_fails, assert_cli_succeeds, run_and_read_rows, write_config
from kpca_face.engine.registry import REGISTRY
from kpca_face.sklearn import CombinedKernelPCA

BUILTIN_LEARNERS = ["learn", "margin", "alignment", "alignf", "easymkl"]
TWO_TERMS = {"kernel": "gaussian + linear", "balance": True}


def write_learner(result, name="mine"):
    """Write a plug-in file whose learner returns the expression `result`, and return its command-line options."""
    source = (
        "import numpy as np\nimport kpca_face\n"
        "@kpca_face.weight_learner(tune={'strength': [1, 3]})\n"
        f"def {name}(gram_matrices, labels, strength=1.0):\n"
        f"    return {result}\n"
    )
    Path("learner.py").write_text(source, encoding="utf-8")
    return "--plugin", "learner.py"


def fit_weights(kernel, images, learner, **options):
    """Return the weights that `learner` gives the balanced terms of `kernel`."""
    operator = REGISTRY["weight learner"][learner]
    return fit_and_embed(kernel, images, balance=True, weight_learner=operator, **options).model.kernel.nominal_weights


@pytest.fixture
def recorded_inputs():
    """The arguments of each call of the plug-in learner `record`, which returns equal weights."""
    calls = []

    @kpca_face.weight_learner
    def record(gram_matrices, labels):
        calls.append((gram_matrices, labels))
        return np.ones(len(gram_matrices))

    return calls


@pytest.mark.parametrize(
    ("options", "sample_count"),
    [
        ({}, TRAIN_COUNT),
        ({"mirror": True}, TRAIN_COUNT),
        ({"landmarks": 9, "mirror": True}, 9),
        ({"labels": 3 * np.arange(TRAIN_COUNT)}, TRAIN_COUNT),
        ({"train_count": 810, "landmarks": 805, "max_components": 2}, 320),
    ],
)
def test_gram_matrices_are_centered_with_unit_mean_diagonal(recorded_inputs, options, sample_count):
    """The images contain a duplicate. The constant term is not passed, and gets the weight 0."""
    images = generate_random_images(seed=1, image_count=810)
    images[1] = images[0]
    weights = fit_weights("gaussian + 2 + linear", images, "record", **options)
    [(matrices, labels)] = recorded_inputs
    assert matrices.shape == (2, sample_count, sample_count)
    np.testing.assert_allclose(matrices.sum(axis=1), 0, atol=1e-9)
    np.testing.assert_allclose(matrices.trace(axis1=1, axis2=2), sample_count)
    assert set(labels) == set(range(labels.max() + 1))
    assert weights.tolist() == [0.5, 0, 0.5]


def test_learner_receives_the_kernel_of_the_training_images(recorded_inputs):
    """The linear term's matrix is the Gram matrix of the centered training pixels."""
    images = generate_random_images(seed=1)
    fit_weights("gaussian + linear", images, "record")
    pixels = flatten_images(images[:TRAIN_COUNT])
    pixels -= pixels.mean(axis=0)
    [(matrices, _)] = recorded_inputs
    np.testing.assert_allclose(matrices[1], pixels @ pixels.T / pixels.var(axis=0).sum(), atol=1e-9)


@pytest.mark.parametrize("learner", BUILTIN_LEARNERS)
def test_weights_depend_on_training_images_only(learner, faces):
    """Inverting the test images changes no weight, whereas inverting the training images of one person does."""

    def run_with_inverted_images(is_inverted, output_directory):
        images = np.where(is_inverted[:, None, None], 255 - faces.images, faces.images)
        method = {"kernel": "gaussian + linear(lbp) + linear", "balance": True, "mirror": True, "weights": learner}
        config = write_config({"m": method}, split={"kind": "first", "train": 3}, threshold=0.95)
        [row] = kpca_face.run(config, data=images, labels=faces.labels, out=output_directory, jobs=1).runs
        return [row[f"weight@{number}"] for number in (1, 2, 3)]

    indices = np.arange(len(faces))
    weights = run_with_inverted_images(indices < 0, "original")
    assert run_with_inverted_images(indices % 6 >= 3, "test") == weights
    assert run_with_inverted_images(indices < 2, "train") != weights


@pytest.mark.parametrize("learner", BUILTIN_LEARNERS)
def test_builtin_learner_keeps_written_weights_with_one_image_per_person(learner):
    """No two images show what a person's images have in common."""
    weights = fit_weights("3*gaussian + linear", generate_random_images(0), learner, labels=np.arange(TRAIN_COUNT))
    assert weights.tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("result", "expected_text"),
    [
        ("[1, 2, 3]", "shape (3,), not (2,)"),
        ("[[1, 2]]", "shape (1, 2)"),
        ("[1, -0.5]", "negative weight -0.5"),
        ("[1, np.nan]", "NaN"),
        ("[0, 0]", "0 for every term"),
        ("None", "NoneType"),
        ("1 / 0", "line 5) raised ZeroDivisionError"),
    ],
)
def test_invalid_result_is_reported_with_learner_name(result, expected_text):
    """The error names the plug-in and the cause."""
    error = assert_cli_fails("run", write_config({"m": TWO_TERMS | {"weights": "mine"}}), *write_learner(result))
    assert "plug-in mine" in error
    assert expected_text in error


@pytest.mark.parametrize("name", ["alignf", "fixed"])
def test_learner_cannot_take_builtin_name(name):
    """Such a plug-in would change the meaning of existing configs."""
    assert "built-in weight learner" in assert_cli_fails("run", write_config(), *write_learner("[1]", name))


def test_learner_parameter_can_be_swept_and_tuned():
    """The weights follow the value of `strength`, and are normalized."""
    options = write_learner("[strength, 1]")
    method = TWO_TERMS | {"weights": "mine"}
    swept_rows = run_and_read_rows("sweep", write_config({"m": method}), *options, "--strength", "1,3")
    tuned_config = write_config({"m": method | {"strength": "tune"}})
    tuned_rows = run_and_read_rows("run", tuned_config, *options, output_directory="tuned")
    expected_pairs = {(1, 0.5), (3, 0.75)}
    assert {(float(row["strength"]), float(row["weight@1"])) for row in swept_rows} == expected_pairs
    assert {(float(row["strength"]), float(row["weight@1"])) for row in tuned_rows} <= expected_pairs


def test_learners_give_same_rows_on_dask_worker():
    """The worker is another process, which has not loaded the plug-in file."""
    from distributed import LocalCluster

    methods = {learner: TWO_TERMS | {"weights": learner} for learner in ("mine", "easymkl")}
    arguments = ["run", write_config(methods), *write_learner("gram_matrices[:, 0, 0]")]
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None, silence_logs="CRITICAL") as cluster:
        remote_rows = run_and_read_rows(*arguments, "--scheduler", cluster.scheduler_address, output_directory="remote")
    assert remote_rows == run_and_read_rows(*arguments)


def test_changed_learner_code_does_not_resume_old_rows():
    """The experiment's hash covers the learner's code."""
    config = write_config({"m": TWO_TERMS | {"weights": "mine"}})
    run_and_read_rows("run", config, *write_learner("[1, 1]"))
    assert "out" in assert_cli_fails("run", config, *write_learner("[3, 1]"), "--out", "out", "--no-report")


def test_model_needs_its_learner_for_update_but_not_for_predict(face_directory):
    """A model stores the learned weights, and an update learns them again."""
    options = write_learner("[3, 1]")
    config = write_config({"m": TWO_TERMS | {"weights": "mine"}}, threshold=0.95)
    assert_cli_succeeds("train", config, "--data", face_directory, "--model", "model.npz", *options)
    assert kpca_face.load_model("model.npz").weights == {"gaussian": 0.75, "linear": 0.25}
    assert "person1" in assert_cli_succeeds("predict", "model.npz", face_directory / "person1").stdout
    assert "--plugin" in assert_cli_fails("update", "model.npz", "--remove", "person2")
    assert_cli_succeeds("update", "model.npz", "--remove", "person2", *options)


def test_example_learner_runs_beside_builtin_ones():
    """The example has fewer than 20 lines."""
    shutil.copytree(PROJECT_ROOT / "examples", "examples")
    arguments = ["examples/learner.yaml", "--plugin", "examples/learner.py", "--set", "split.repeats=1"]
    rows = run_and_read_rows("run", *arguments)
    assert {row["method"] for row in rows} == {"uniform", "separation", *BUILTIN_LEARNERS}
    assert len(Path("examples/learner.py").read_text(encoding="utf-8").splitlines()) < 20


def test_plugin_classifier_matches_builtin_nearest_neighbor():
    """It receives the same projections, also with `whiten`."""

    @kpca_face.classifier
    def neighbors(neighbor_count=3):
        return KNeighborsClassifier(neighbor_count)

    method = {"kernel": "gaussian", "whiten": True}
    methods = {"builtin": method, "plugin": method | {"classifier": "neighbors", "neighbor_count": 1}}
    rows = run_and_read_rows("run", write_config(methods))
    builtin_counts, plugin_counts = ([row["correct"] for row in rows if row["method"] == name] for name in methods)
    assert plugin_counts == builtin_counts


def test_estimator_passes_parameters_to_plugin_learner(faces):
    """The estimator then requires y."""

    @kpca_face.weight_learner
    def scaled(gram_matrices, labels, initial_weights, strength=1.0):
        return initial_weights * [strength, 1]

    estimator = CombinedKernelPCA("2*gaussian + linear", balance=True, weights="scaled", parameters={"strength": 2})
    assert estimator.fit(flatten_images(faces.images), faces.labels).weights_ == {"gaussian": 0.8, "linear": 0.2}
    assert get_tags(estimator).target_tags.required


def test_estimator_takes_learner_from_preset(faces):
    """Only a preset's method with a learner requires y."""
    estimator = CombinedKernelPCA("mkl.alignf", image_shape=faces.images.shape[1:])
    weights = estimator.fit(flatten_images(faces.images), faces.labels).weights_
    assert len(weights) == 13
    assert get_tags(estimator).target_tags.required
    assert not get_tags(CombinedKernelPCA("mkl.uniform")).target_tags.required


@pytest.mark.parametrize("kernel", ["one-shot", "baselines.2dpca"])
def test_estimator_refuses_preset_without_single_projection(faces, kernel):
    """Score fusion has one projection per term, and 2DPCA has no kernel."""
    with pytest.raises(ValueError, match="a transformer cannot represent it"):
        CombinedKernelPCA(kernel).fit(flatten_images(faces.images), faces.labels)


def test_whitened_estimator_matches_whitened_pca(faces):
    """With the linear kernel, the projections and the reconstructions are those of scikit-learn's PCA."""
    pixels = flatten_images(faces.images)
    estimator = CombinedKernelPCA("linear", n_components=5, whiten=True)
    reference = PCA(5, whiten=True, svd_solver="full")
    projections = estimator.fit_transform(pixels)
    expected = reference.fit_transform(pixels)
    np.testing.assert_allclose(np.abs(projections), np.abs(expected), atol=1e-8)
    np.testing.assert_allclose(estimator.transform(pixels), projections, atol=1e-8)
    np.testing.assert_allclose(
        estimator.inverse_transform(projections), reference.inverse_transform(expected), atol=1e-8
    )
