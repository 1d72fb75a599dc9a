"""Sweeps of the classifier, of the weight learner, and of one method's parameter."""

from pathlib import Path

import pytest

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config

TWO_TERMS = {"kernel": "a*gaussian + b*linear", "balance": True, "a": 1, "b": 1}
RESULT_COLUMNS = ("method", "split", "threshold", "components", "correct")


def select_results(rows, **cells):
    """Return the `RESULT_COLUMNS` of the `rows` that have all `cells`, and assert that there are some."""
    results = [[row[column] for column in RESULT_COLUMNS] for row in rows if cells.items() <= row.items()]
    assert results
    return results


def test_classifier_axis_equals_separate_runs():
    """A classifier's parameters and `centre` apply only in its own cells."""
    ridge = {"kernel": "gaussian", "classifier": "ridge", "penalty": {"tune": [3, 30]}, "centre": False}
    rows = run_and_read_rows("sweep", "--classifier", "Ridge, lda", write_config({"kpca": ridge}))
    for name, method in ("ridge", ridge), ("lda", {"kernel": "gaussian", "classifier": "lda"}):
        run_rows = run_and_read_rows("run", write_config({"kpca": method}), output_directory=name)
        assert select_results(rows, classifier=name) == select_results(run_rows)


def test_weights_axis_learns_a_weight_that_fixed_tunes():
    """Each learner gives the rows of a run, and a method with one term runs once."""
    config = write_config({"both": TWO_TERMS | {"b": {"tune": [0.1, 1]}}, "pca": "linear"})
    rows = run_and_read_rows("sweep", config, "--weights", "fixed,alignf")
    fixed_rows = run_and_read_rows("run", config, output_directory="fixed")
    learned_config = write_config({"both": TWO_TERMS | {"weights": "alignf"}})
    learned_rows = run_and_read_rows("run", learned_config, output_directory="learned")
    assert select_results(rows, weights="fixed") == select_results(fixed_rows, method="both")
    assert select_results(rows, weights="alignf") == select_results(learned_rows)
    assert select_results(rows, weights="") == select_results(fixed_rows, method="pca")
    assert {row["weights"] for row in read_csv_rows("out/weights.csv")} == {"alignf"}


@pytest.mark.usefixtures("no_figures")
def test_crossed_axes_survive_report_and_rerun():
    """Names and booleans keep their order through the row files, and config.yaml repeats the sweep."""
    config = write_config({"pca": "linear", "images": {"method": "2dpca", "components": 2}}, threshold=0.9)
    arguments = ["--classifier", "ridge,nearest", "--whiten", "false,true", "--penalty", "0.01,10"]
    rows = run_and_read_rows("sweep", config, *arguments)
    assert len(select_results(rows, method="images")) == 3
    assert select_results(rows, classifier="nearest", penalty="10") == select_results(
        rows, classifier="nearest", penalty="0.01"
    )
    assert select_results(rows, classifier="nearest", whiten="true") != select_results(
        rows, classifier="nearest", whiten="false"
    )
    assert_cli_succeeds("report", "out")
    assert [row["classifier"] for row in read_csv_rows("out/rates.csv")] == ["ridge"] * 4 + ["nearest"] * 4 + [""]
    assert "<code>ridge</code> or <code>nearest</code>" in Path("out/report.html").read_text(encoding="utf-8")
    assert run_and_read_rows("run", "out/config.yaml", output_directory="again") == rows


def test_method_axis_leaves_other_methods_unchanged():
    """The name may have spaces, dots and another letter case, from the command line and from Python."""
    methods = {name: {"kernel": "gaussian", "sigma2": 5} for name in ("My v1.2", "other")}
    config = write_config(methods)
    rows = run_and_read_rows("sweep", config, "--my V1.2.sigma2", "2,20")
    run_rows = run_and_read_rows("run", config, "--set", "methods.My v1.2.sigma2=20", output_directory="single")
    assert select_results(rows, **{"My v1.2.sigma2": "20"}) == select_results(run_rows, method="My v1.2")
    assert select_results(rows, method="other", sigma2="5") == select_results(run_rows, method="other")
    results = kpca_face.run(config, settings={"sweep": {"My v1.2.sigma2": [2, 20]}}, out="python")
    assert {run["My v1.2.sigma2"] for run in results.runs} == {2, 20, None}
    assert read_csv_rows("python/runs.csv") == rows


def test_method_axis_of_components_limits_only_that_method():
    """It applies to a kernel method and to 2DPCA."""
    config = write_config({"pca": "linear", "kpca": "gaussian", "images": {"method": "2dpca"}}, threshold=0.99)
    rows = run_and_read_rows("sweep", config, "--pca.components", "2,3", "--images.components", "1,4")
    counts = {name: {int(row["components"]) for row in rows if row["method"] == name} for name in ("pca", "images")}
    assert counts == {"pca": {2, 3}, "images": {1, 4}}
    assert min(int(row["components"]) for row in rows if row["method"] == "kpca") > 4


def test_convex_weight_defaults_to_unit_interval():
    """`--a` without values covers 0 to 1 for `(1-a)`."""
    config = write_config({"convex": {"kernel": "a*gaussian + (1-a)*linear", "balance": True, "a": 0.5}})
    values = {float(row["a"]) for row in run_and_read_rows("sweep", config, "--a")}
    assert (min(values), max(values)) == (0, 1)


def test_learner_parameter_has_default_values():
    """`--easymkl_lambda` without values sweeps the candidates of `tune`."""
    config = write_config({"both": TWO_TERMS | {"weights": "easymkl"}}, threshold=0.9)
    values = {row["easymkl_lambda"] for row in run_and_read_rows("sweep", config, "--easymkl_lambda")}
    assert "0.1" in values
    assert len(values) > 1


def test_penalty_axis_prefers_crc_to_ridge():
    """The two penalties have different scales, so one axis does not set both."""
    config = write_config({name: {"kernel": "linear", "classifier": name} for name in ("crc", "ridge")})
    rows = run_and_read_rows("sweep", config, "--penalty", "0.1,1")
    assert {(row["method"], row["penalty"]) for row in rows} == {("crc", "0.1"), ("crc", "1"), ("ridge", "")}


@pytest.mark.usefixtures("no_figures")
def test_untunable_cell_is_marked_with_its_reason():
    """One training image per person gives no folds, and the other cells are still evaluated."""
    config = write_config({"kpca": {"kernel": "gaussian", "sigma2": {"tune": [2, 20]}}}, threshold=0.9)
    stdout = assert_cli_succeeds("sweep", config, "--train", "1..2", "--out", "out").stdout
    rows = read_csv_rows("out/runs.csv")
    assert {(row["train"], row["note"].startswith("cannot be tuned: ")) for row in rows} == {("1", True), ("2", False)}
    for text in stdout, Path("out/report.html").read_text(encoding="utf-8"):
        assert "untunable: tune needs two different training images" in text
        assert "degenerate" not in text


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--classifier", "rigde"], "ridge"),
        (["--weights", "learn"], "two or more terms"),
        (["--kpcaa.sigma2", "1,2"], "there is no method 'kpcaa'"),
        (["--pca.sigma2", "1,2"], "pca has no such parameter"),
        (["--pca.threshold", "0.5,0.6"], "methods.pca.threshold"),
        (["--sigma2", "true"], "true"),
        (["--pca.components", "0.5"], "whole numbers"),
        (["--classifier", "nearest,lda", "--penalty", "1,2"], "no method has this parameter"),
    ],
)
def test_invalid_axis_is_rejected(arguments, expected_message):
    """The error names the cause."""
    assert expected_message in assert_cli_fails("sweep", write_config(), *arguments)
