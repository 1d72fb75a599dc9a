"""Plug-in kernels, features and methods: their results, their errors and their registration."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import kpca_face
from helpers import (
    SMALL_DATASET,
    assert_cli_fails,
    assert_cli_succeeds,
    get_within_class_indices,
    read_csv_rows,
    run_and_read_rows,
    run_cli_subprocess,
    write_config,
    write_image_directory,
)
from kpca_face.engine.registry import REGISTRY
from kpca_face.plugins.loading import load_plugins

PLUGIN_IMPORTS = "import numpy as np\nfrom scipy.spatial.distance import cdist\nimport kpca_face\n"
# `Width` is capitalized to test that config keys match parameters in any letter case.
PLUGIN_SOURCE = """
FACTOR = 2

def compute_squared_distances(x, y):
    return cdist(x, y, "sqeuclidean")

@kpca_face.kernel
def user_gaussian(x, y, Width=10.0):
    return np.exp(-compute_squared_distances(x, y) / (FACTOR * Width))

@kpca_face.feature
def top_rows(image, height=12):
    return image[:height]

class NearestNeighbor:
    def fit(self, X, y):
        self.X, self.y = X, y

    def predict(self, X):
        return self.y[compute_squared_distances(X, self.X).argmin(axis=1)]

@kpca_face.method
def nearest(unused=1):
    return NearestNeighbor()
"""
METHODS = {
    "gaussian": {"kernel": "gaussian + 0.01*linear", "sigma2": 7},
    "plugin_kernel": {"kernel": "user_gaussian + 0.01*linear", "width": 7},
    "pca": "linear",
    "plugin_method": {"method": "nearest"},
    "plugin_feature": {"kernel": "linear(top_rows(pixels, height=24))"},  # All 24 rows.
}


def write_plugin(source=PLUGIN_SOURCE):
    """Write `source` to user.py, and return the command-line arguments that load it."""
    Path("user.py").write_text(PLUGIN_IMPORTS + source, encoding="utf-8")
    return "--plugin", "user.py"


def read_predictions(method, result_directory="out", threshold="1"):
    """Return the `predicted` column of predictions.csv for one method and threshold."""
    rows = read_csv_rows(f"{result_directory}/predictions.csv")
    return [row["predicted"] for row in rows if row["method"] == method and row["threshold"] == threshold]


def test_plugins_predict_like_equivalent_builtin_methods():
    """This holds for a kernel, a feature and a method (no component count), and `report` needs no plug-in file."""
    config_path = write_config(METHODS, threshold=[0.8, 1])
    stdout = assert_cli_succeeds("run", config_path, *write_plugin(), "--out", "out").stdout
    pca_predictions = read_predictions("pca")
    gaussian_predictions = read_predictions("gaussian", threshold="0.8")
    assert pca_predictions
    assert gaussian_predictions != pca_predictions
    assert read_predictions("plugin_kernel", threshold="0.8") == gaussian_predictions
    assert read_predictions("plugin_method") == pca_predictions
    assert read_predictions("plugin_feature") == pca_predictions
    assert {row["components"] for row in read_csv_rows("out/runs.csv") if row["method"] == "plugin_method"} == {""}
    assert assert_cli_succeeds("report", "out").stdout == stdout


def test_plugins_give_same_results_on_dask_cluster():
    """A cluster gives the same runs.csv as a local run, and its plug-in kernel predicts like the built-in one."""
    from distributed import LocalCluster

    arguments = ["run", write_config(METHODS, threshold=1), *write_plugin()]
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None, silence_logs=50) as cluster:
        remote_rows = run_and_read_rows(*arguments, "--scheduler", cluster.scheduler_address, output_directory="remote")
    assert remote_rows == run_and_read_rows(*arguments)
    expected_predictions = read_predictions("gaussian")
    assert expected_predictions
    assert read_predictions("plugin_kernel", "remote") == expected_predictions


def test_plugin_kernel_is_tuned_like_equivalent_builtin():
    """Both select the same width and score the same in every row, and the selected width varies between rows."""
    candidates = {"tune": [0.3, 3, 30]}
    methods = {
        "plugin": {"kernel": "user_gaussian", "width": candidates},
        "builtin": {"kernel": "gaussian", "sigma2": candidates},
    }
    rows = run_and_read_rows("run", write_config(methods), *write_plugin())
    plugin_results = [(row["width"], row["correct"]) for row in rows if row["method"] == "plugin"]
    builtin_results = [(row["sigma2"], row["correct"]) for row in rows if row["method"] == "builtin"]
    assert plugin_results == builtin_results
    assert len({width for width, _ in plugin_results}) > 1


def test_plugin_parameters_are_swept_like_equivalent_builtin():
    config_path = write_config({"plugin": "user_gaussian(top_rows)"})
    sweep_rows = run_and_read_rows("sweep", config_path, "--width", "3,30", "--height", "6,24", *write_plugin())
    config_path = write_config({"builtin": {"kernel": "gaussian", "sigma2": 30}})
    expected_rows = run_and_read_rows("run", config_path, output_directory="builtin")
    last_grid_point_rows = sweep_rows[-6:]  # 3 splits × 2 thresholds, with width 30 and height 24
    assert [row["correct"] for row in last_grid_point_rows] == [row["correct"] for row in expected_rows]


def test_plugin_parameter_without_candidates_cannot_be_tuned_or_swept():
    """`width: tune` and a bare `--width` both fail with a message that asks for explicit values."""
    config_path = write_config({"plugin": {"kernel": "user_gaussian", "width": "tune"}})
    assert "{tune: [1, 2, 4]}" in assert_cli_fails("run", config_path, *write_plugin())
    config_path = write_config({"plugin": "user_gaussian"})
    assert "Specify values" in assert_cli_fails("sweep", config_path, "--width", *write_plugin())


def test_plugin_kernel_is_evaluated_once_per_parameter_value():
    """Each width costs one full matrix and one 2 × 3 validation call, whatever the splits and candidate weights."""
    matrix_sizes = []

    @kpca_face.kernel
    def record_size(x, y, width=1.0):
        matrix_sizes.append(len(x) * len(y))
        return np.exp(-cdist(x, y) / width)

    method = {"kernel": "record_size + b*linear", "b": "tune"}
    kpca_face.run(
        {"dataset": SMALL_DATASET, "methods": {"m": method}, "sweep": {"width": [1, 2]}, "split": {"repeats": 9}}
    )
    assert sorted(matrix_sizes) == [6, 6, 64**2, 64**2]  # The 2 × 3 submatrices validate the full matrices.


def test_indefinite_plugin_kernel_keeps_only_positive_components():
    """A tanh plug-in keeps fewer components than the full rank, and matches the built-in sigmoid's count and score."""

    @kpca_face.kernel
    def compute_sigmoid(x, y):
        return np.tanh(0.1 * x @ y.T - 4)

    config = {
        "dataset": SMALL_DATASET,
        "methods": {"plugin": "compute_sigmoid", "builtin": "sigmoid(pixels, scale=0.1, coef0=-4)"},
        "classifier": "ridge",
        "threshold": 1,
        "split": {"kind": "first"},
    }
    plugin_run, builtin_run = kpca_face.run(config).runs
    assert plugin_run["components"] == builtin_run["components"]
    assert plugin_run["correct"] == builtin_run["correct"]
    assert plugin_run["components"] < 39  # The rank of a centered kernel matrix of 40 training images.


@pytest.mark.parametrize(
    ("old_code", "new_code"),
    [("FACTOR = 2", "FACTOR = 3"), ("sqeuclidean", "cityblock"), ("argmin", "argmax"), ("height=12", "height=11")],
)
def test_changed_plugin_cannot_reuse_result_directory(old_code, new_code):
    """Unchanged code reruns in the same directory; an edited constant, helper, class or default is rejected."""
    arguments = ["run", write_config({"a": "user_gaussian(top_rows)", "b": {"method": "nearest"}})]
    original_rows = run_and_read_rows(*arguments, *write_plugin())
    assert run_and_read_rows(*arguments, *write_plugin()) == original_rows
    plugin_arguments = write_plugin(PLUGIN_SOURCE.replace(old_code, new_code))
    assert "another experiment" in assert_cli_fails(*arguments, *plugin_arguments, "--out", "out")


@pytest.mark.parametrize(
    ("method", "old_code", "new_code", "expected_message"),
    [
        (
            "user_gaussian",
            '"sqeuclidean")',
            '"sqeuclidean")[0, 0, 0]',
            "user_gaussian (user.py, line 8) raised IndexError",
        ),
        ("user_gaussian", "(FACTOR * Width))", "9)[1:]", "user_gaussian (user.py, line 10) returned shape (63, 64)"),
        ("user_gaussian", "(FACTOR * Width))", "0)", "returned NaN"),
        ("user_gaussian", "return np.exp", "np.exp", "returned NoneType"),
        ("user_gaussian", "(FACTOR * Width))", "9) + x[:, :1]", "is not symmetric"),
        (
            "user_gaussian",
            "(FACTOR * Width))",
            "compute_squared_distances(x, y).mean())",
            "let test images into the fit",
        ),
        ("user_gaussian", "Width=10.0", "Width", "uses 'width', which has no value"),
        (
            "linear(top_rows)",
            "image[:height]",
            "image[image > 0.5]",
            "top_rows (user.py, line 14) returned arrays of different",
        ),
        ({"method": "nearest"}, "self.y[", "-1 + 0 * self.y[", "predicted a label that was not in y"),
        ({"method": "nearest"}, "= X, y", "= X, z", "nearest (user.py, line 20) raised NameError"),
        ({"method": "nearest"}, "return NearestNeighbor()", "return 5", "lacks fit(X, y)"),
        ("user_gaussian", "FACTOR = 2", "FACTOR = (", "user.py, line 5: SyntaxError"),
        ("gaussian", "def user_gaussian", "def gaussian", "name of a built-in"),
    ],
)
def test_plugin_error_is_reported_and_leaves_no_result_directory(method, old_code, new_code, expected_message):
    config_path = write_config({"m": method}, split={"train": 4, "repeats": 20})
    plugin_arguments = write_plugin(PLUGIN_SOURCE.replace(old_code, new_code))
    assert expected_message in assert_cli_fails("run", config_path, *plugin_arguments, "--out", "out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    "method",
    ["user_gaussian", "gaussian + 2*user_gaussian", "user_gaussian(pixels)", "linear(top_rows)", {"method": "nearest"}],
)
def test_config_with_unloaded_plugin_suggests_plugin_option(method):
    """Rerunning a saved config without its plug-in fails with a message that contains `--plugin FILE.py`."""
    run_and_read_rows("run", write_config({"m": method}), *write_plugin())
    assert "--plugin FILE.py" in assert_cli_fails("run", "out/config.yaml")


@pytest.mark.parametrize(
    ("method", "code_changes"),
    [
        (
            {"kernel": "user_gaussian(top_rows)", "classifier": "knn", "neighbours": 2},
            {"FACTOR = 2": "FACTOR = 3", ":height]": ":height, 1:]"},
        ),
        ({"method": "nearest"}, {}),
    ],
)
def test_model_predicts_like_run_and_requires_its_plugin(faces, face_directory, method, code_changes):
    """`predict` matches the run's predictions, and fails without the plug-in or after any of `code_changes`."""
    config_path = write_config({"m": method}, dataset="faces", split={"kind": "first", "train": 3}, threshold=1)
    run_and_read_rows("run", config_path, *write_plugin())
    train_indices = np.flatnonzero(get_within_class_indices(faces) < 3)
    train_directory = write_image_directory(faces, "train", indices=train_indices)
    assert_cli_succeeds("train", config_path, "--data", train_directory, "--model", "m.npz", *write_plugin())

    test_paths = [face_directory / row["image"] for row in read_csv_rows("out/predictions.csv")]
    arguments = ["predict", "m.npz", *test_paths, "--closed-set"]
    records = json.loads(assert_cli_succeeds(*arguments, "--format", "json", *write_plugin()).stdout)
    assert [record["person"] for record in records] == read_predictions("m")

    assert "needs the plug-in" in assert_cli_fails(*arguments)
    for old_code, new_code in code_changes.items():
        plugin_arguments = write_plugin(PLUGIN_SOURCE.replace(old_code, new_code))
        assert "another version of top_rows, user_gaussian" in assert_cli_fails(*arguments, *plugin_arguments)


def test_load_plugins_restores_previous_plugins_on_exit():
    """On exit, a kernel that the file replaced is registered again, and the file's own plug-ins are removed."""

    @kpca_face.kernel
    def top_rows(x, y):  # The plug-in file replaces this kernel with a feature of the same name.
        return x @ y.T

    _, filename = write_plugin()
    with load_plugins([Path(filename)]):
        assert "top_rows" not in REGISTRY["kernel"]
    assert REGISTRY["kernel"]["top_rows"].plugin_function is top_rows
    assert "top_rows" not in REGISTRY["image"]
    assert "user_gaussian" not in REGISTRY["kernel"]


def test_load_plugins_keeps_builtins_first_imported_within_block():
    """`sface` stays registered after the block. This needs a new process, which has not yet imported it."""
    code = """
from kpca_face.engine.registry import REGISTRY
from kpca_face.plugins.loading import load_plugins

assert "sface" not in REGISTRY["descriptor"]
with load_plugins([]):
    import kpca_face.vision.embedding
print(*REGISTRY["descriptor"])
"""
    operator_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sface" in operator_names


def test_file_that_only_imports_builtins_is_not_accepted_as_plugin():
    """`run` exits with status 2 and "defines no plug-in", although the import registers built-in features."""
    result = run_cli_subprocess("run", *write_plugin("import kpca_face.vision.embedding"), "--no-report")
    assert result.returncode == 2
    assert "defines no plug-in" in result.stderr
