"""The `compare` command."""

import shutil
from pathlib import Path

import kpca_face
from helpers import PROJECT_ROOT, assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config


def test_compare_marks_best_accuracy_and_tests_only_paired_results():
    """Only results with equal images and splits are tested, as in a joint run. Other directories are rejected."""
    methods = {"pca": "linear", "r_1": {"kernel": "gaussian", "classifier": "ridge"}}
    joint_results = kpca_face.run(write_config(methods, threshold=1), out="both")
    for name, method in methods.items():
        run_and_read_rows("run", write_config({name: method}, threshold=1), output_directory=name)
    run_and_read_rows("run", "config.yaml", "--set", "split.seed=1", output_directory="other splits")
    run_and_read_rows("run", "config.yaml", "--set", "dataset.seed=1", output_directory="other images")

    assert_cli_succeeds("compare", "pca", "r_1", "other splits", "other images", "--out", "tables")
    [comparison] = read_csv_rows("tables/compare-tests.csv")
    [expected_comparison] = joint_results.rows("comparisons")
    assert comparison.pop("method") == "r_1: r_1 at 100%"
    assert comparison.pop("against") == "pca: pca at 100%"
    statistics = {column: float(value) for column, value in comparison.items()}
    assert statistics == {column: expected_comparison[column] for column in comparison}

    assert "no paired test" in assert_cli_succeeds("compare", "both", "other splits", "--out", "tables").stdout
    assert not Path("tables/compare-tests.md").exists()
    lower_accuracy, higher_accuracy = sorted(row["rate"] for row in joint_results.rows("rates"))
    markdown = Path("tables/compare.md").read_text(encoding="utf-8")
    assert f"**{higher_accuracy:.2f} ±" in markdown
    assert f" {lower_accuracy:.2f} ±" in markdown
    assert rf"\textbf{{{higher_accuracy:.2f}" in Path("tables/compare.tex").read_text(encoding="utf-8")
    assert "not a result directory" in assert_cli_fails("compare", "both", "tables")


def test_compare_accepts_result_format_1():
    """The stored result is paired with a rerun of its config, and the accuracies are equal."""
    shutil.copytree(PROJECT_ROOT / "tests/stored/results-1", "old")
    run_and_read_rows("run", "old/config.yaml", output_directory="new")
    assert_cli_succeeds("compare", "old", "new", "--out", ".")
    assert {row["difference"] for row in read_csv_rows("compare-tests.csv")} == {"0"}
