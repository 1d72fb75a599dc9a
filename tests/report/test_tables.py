"""The cells, highlights, captions and notes of the report's tables."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import kpca_face
from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config, write_pairs
from kpca_face.report.compare import load_comparison
from kpca_face.report.formatting import format_accuracy
from kpca_face.report.rate_figures import plot_accuracy_figures
from kpca_face.report.rate_table import build_accuracy_table, build_group_table, build_roc_table, build_timing_table
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.report.table import BestCell
from report_helpers import build_summary, distribute_count, get_legend_labels, get_summary_text

pytestmark = pytest.mark.usefixtures("no_figures")


def run_and_get_output(methods, *options, **config_keys):
    """Run an experiment without a report, and return the table that it prints."""
    return assert_cli_succeeds("run", write_config(methods, **config_keys), "--no-report", *options).stdout


def get_bold_flags(table):
    """Return for each value cell of `table`, in row-major order, whether it is bold."""
    flags = []
    for row in table.rows:
        flags += [isinstance(cell, BestCell) for cell in row[table.label_column_count :]]
    return flags


def test_caption_counts_tested_people_and_untrained_person_is_rejected():
    run_and_read_rows("run", write_config(split={"kind": "first", "train": 4}))
    lines = Path("out/splits.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    Path("saved.csv").write_text(
        "".join(line for line in lines if not line.endswith(("1,test\n", "2,test\n"))), encoding="utf-8"
    )
    assert "(64 images; people tested: 6)" in run_and_get_output(None, split={"file": "saved.csv"})
    Path("saved.csv").write_text("".join(line for line in lines if not line.endswith("3,train\n")), encoding="utf-8")
    assert "no training image, and so can never be named: person3." in assert_cli_fails("run", "config.yaml")


def test_table_shows_landmark_and_discriminant_counts():
    """Only the approximated method's landmarks are stated; LDA shows 7 discriminants, but runs.csv 31 components."""
    methods = {"lda": {"kernel": "linear", "classifier": "lda"}, "few": {"kernel": "linear", "landmarks": 10}}
    output = run_and_get_output(methods, "--out", "out", threshold=1, landmarks=32)
    assert "(seed 0), approximated with 10 landmarks for few." in output
    assert re.search(r"^lda .* \(7\)$", output, re.MULTILINE)
    assert read_csv_rows("out/runs.csv")[0]["components"] == "31"


@pytest.mark.parametrize(
    ("kernel", "parameter", "value"),
    [
        ("gaussian", "sigma2", 0.5),
        ("gaussian", "sigma2", 1e5),
        ("sigmoid", "scale", 1e-7),
        ("gaussian + b*linear", "b", 1e-7),
        ("a*gaussian + linear", "a", 1e6),
    ],
)
def test_scale_warning_states_automatic_value(kernel, parameter, value):
    """A `value` far from auto's warns and quotes auto's value; auto, twice auto and a swept value do not warn."""
    assert "far from" not in run_and_get_output({"m": {"kernel": kernel, parameter: "auto"}}, "--out", "auto")
    automatic_value = float(read_csv_rows("auto/runs.csv")[0][parameter])
    assert "far from" not in run_and_get_output({"m": {"kernel": kernel, parameter: 2 * automatic_value}})
    methods = {"m": {"kernel": kernel, parameter: value}}
    output = run_and_get_output(methods, "--out", "out")
    warning = re.search(rf"m: {parameter} is {re.escape(f'{value:g}')}, far .* auto gives ([\d.e+-]*\d)", output)
    assert float(warning[1]) == pytest.approx(automatic_value, rel=0.01)
    assert "far from" not in run_and_get_output(methods, sweep={parameter: [value / 2, value]})


def test_sigma2_for_orl_causes_scale_warning_on_yale(data):
    """sigma2=500 gives no warning on ORL, but a "far from" warning on Yale, which `report` repeats."""
    methods = {"kpca": "gaussian(pixels, sigma2=500)"}
    split = {"kind": "first"}
    assert "far from" not in run_and_get_output(methods, dataset="orl", split=split)
    assert "sigma2 is 500, far from" in run_and_get_output(methods, "--out", "out", dataset="yale", split=split)
    assert "sigma2 is 500, far from" in assert_cli_succeeds("report", "out").stdout


@pytest.mark.parametrize("training_size", [1, 3])
def test_learned_weights_and_discriminants_are_reported_only_if_fitted(training_size):
    """Both are reported with three training images per person, and neither with one."""
    methods = {"m": {"kernel": "linear + gaussian", "weights": "learn", "classifier": "lda"}}
    results = kpca_face.run(write_config(methods, threshold=1, split={"train": training_size, "repeats": 1}))
    is_fitted = training_size > 1
    assert ("discriminants used" in build_accuracy_table(ResultSummary(results)).notes[0]) == is_fitted
    assert any(row["how"] == "learned" for row in results.rows("parameters")) == is_fitted


@pytest.mark.parametrize(("axis", "table_name"), [("dimensions", "rates"), ("p", "comparisons"), ("rate", "times")])
def test_swept_parameter_does_not_overwrite_column_of_same_name(axis, table_name):
    """The swept values go in the column `parameter_<axis>`, and the column `axis` keeps the table's own values."""

    @kpca_face.kernel
    def scale_inner_products(x, y, dimensions=1.0, p=1.0, rate=1.0):
        return dimensions * p * rate * x @ y.T

    methods = {"pca": "linear", "m": "scale_inner_products"}
    results = kpca_face.run(write_config(methods, threshold=1, sweep={axis: [200, 300]}, timing=1))
    records = [row for row in results.rows(table_name) if row["method"] == "m"]
    assert [row[f"parameter_{axis}"] for row in records] == [200, 300]
    assert all(row[axis] <= 100 for row in records)


@pytest.mark.parametrize(("axis", "values", "hardest_value"), [("train", "2,4", "2"), ("occlusion", "0,0.4", "0.4")])
def test_condition_is_not_marked_as_best_setting(axis, values, hardest_value):
    """A sweep of `train` or `occlusion` marks no best value, and the summary reports the rate at `hardest_value`."""
    output = assert_cli_succeeds("sweep", write_config(threshold=0.9), f"--{axis}", values, "--out", "out").stdout
    summary = ResultSummary(kpca_face.Results("out"))
    assert "*" not in output
    assert "best setting" not in get_summary_text(summary)
    assert f"At {axis} {hardest_value}, the best rate is" in get_summary_text(summary)
    assert get_legend_labels(plot_accuracy_figures(summary)["rates"].figure) == ["pca", "kpca"]


def test_best_setting_is_marked_in_each_condition():
    """The table and the heatmap both mark the best sigma2 separately for each level of occlusion."""
    totals = {(1, 0): 110, (2, 0): 100, (1, 0.5): 50, (2, 0.5): 60}
    summary = build_summary(
        {"a": ["sigma2", "occlusion"]},
        {"sigma2": [1, 2], "occlusion": [0, 0.5]},
        lambda cell: distribute_count(totals[cell["sigma2"], cell["occlusion"]]),
    )
    marked_points = [row[1:3] for row in build_accuracy_table(summary).rows if isinstance(row[3], BestCell)]
    assert marked_points == [["1", "0"], ["2", "0.5"]]
    boxes = plot_accuracy_figures(summary)["heatmap"].figure.axes[0].patches
    assert [box.get_xy() for box in boxes] == [(-0.5, -0.5), (0.5, 0.5)]


def test_group_roc_and_compare_tables_mark_best_method_in_each_condition():
    split = {"train": 4, "repeats": 2, "strangers": 2}
    results = kpca_face.run(write_config(split=split, threshold=0.9, sweep={"occlusion": [0, 0.5]}), out="out")
    summary = ResultSummary(results)
    for table in (
        build_group_table(summary),
        build_roc_table(summary, results.rows("measures")),
        load_comparison([Path("out")]).build_tables()[0].table,
    ):
        bold_rows = [row for row in table.rows if isinstance(row[table.label_column_count], BestCell)]
        assert {row[table.label_column_count - 1].removeprefix("occlusion ") for row in bold_rows} == {"0", "0.5"}


@pytest.mark.parametrize(
    ("totals", "expected_flags"),
    [([2251, 2252, 2249], [True, True, False]), ([2398, 2399, 2399], [False, True, True])],
    ids=["one decimal", "two decimals"],
)
def test_accuracies_with_equal_text_are_marked_alike(totals, expected_flags):
    """In run, timing and sweep tables, every accuracy that rounds to the same text as the best one is bold."""
    methods = {str(index): [] for index in range(3)}
    run = build_summary(methods, {}, lambda cell: distribute_count(totals[int(cell["method"])]), tests_per_person=200)
    assert get_bold_flags(build_accuracy_table(run)) == expected_flags
    timings = [{"method": method, "threshold": 1, "seconds": 1, "iqr": 0, "repeats": 1} for method in methods]
    assert get_bold_flags(build_timing_table(run, timings))[1::2] == expected_flags
    sweep = build_summary(
        {"a": ["b"]}, {"b": [0, 1, 2]}, lambda cell: distribute_count(totals[cell["b"]]), tests_per_person=200
    )
    assert get_bold_flags(build_accuracy_table(sweep)) == expected_flags


def test_formatted_accuracy_is_independent_of_summation_order():
    runs = [{"correct": count, "total": 120} for count in (117, 119, 101, 101)]
    forward = Accuracy("a", {}, 1, runs, is_pooled=False, is_verification=False)
    backward = Accuracy("a", {}, 1, runs[::-1], is_pooled=False, is_verification=False)
    assert f"{forward.split_accuracies.mean():.1f}" != f"{backward.split_accuracies.mean():.1f}"
    assert format_accuracy(forward) == format_accuracy(backward)


def test_pairs_protocol_shows_standard_error_of_mean(faces, face_directory):
    """`run` and `compare` print and label ± as the folds' standard error; rates.csv also stores the deviation."""
    split = {"kind": "pairs", "file": write_pairs(faces.people, 3)}
    config = write_config({"pca": "linear"}, split=split, threshold=1, timing=1)
    output = assert_cli_succeeds("run", config, "--data", face_directory, "--out", "out").stdout
    fold_accuracies = [100 * int(row["correct"]) / int(row["total"]) for row in read_csv_rows("out/runs.csv")]
    standard_error = stats.sem(fold_accuracies)
    assert standard_error > 0.5
    assert re.findall(r"\d ± ([\d.]+)", output) == [f"{standard_error:.1f}"] * 2
    assert output.count("standard error of the mean over the folds") == 2
    assert "standard deviation" not in output
    [record] = read_csv_rows("out/rates.csv")
    assert float(record["standard_error"]) == pytest.approx(standard_error, abs=1e-4)
    assert float(record["deviation"]) == pytest.approx(np.std(fold_accuracies, ddof=1), abs=1e-4)

    run_and_get_output({"pca": "linear"}, "--out", "other", threshold=1)
    output = assert_cli_succeeds("compare", "out", "other", "--out", "tables").stdout
    assert f"± {standard_error:.2f}" in output
    assert "± the standard deviation over the splits, or for pairs the standard error of the mean" in output
    assert [row["standard_error"] for row in read_csv_rows("tables/compare.csv")] == [record["standard_error"], ""]


def test_report_shows_fitted_parameters_and_writes_latex_for_publication():
    """Parameter ranges match the runs; rates.tex has a label, a bold best rate and a comment on generated faces."""
    methods = {
        "tuned": {"kernel": "gaussian", "sigma2": "tune"},
        "learned": {"kernel": "gaussian + linear(hog)", "weights": "learn", "balance": True, "classifier": "ridge"},
    }
    results = kpca_face.run(write_config(methods, threshold=0.9, filename="My run"), out="out", report=True)
    records = {(row["method"], row["parameter"]): row for row in results.rows("parameters")}
    for method, parameter, run_column in (
        ("tuned", "sigma2", "sigma2"),
        ("learned", "weight of linear(hog)", "weight@2"),
    ):
        record = records[method, parameter]
        values = sorted(run[run_column] for run in results.runs if run["method"] == method)
        assert record["how"] == method  # Each method is named after the source of its parameter.
        assert [record["lowest"], record["median"], record["highest"]] == values
    assert "with the classifier <code>ridge</code>" in Path("out/report.html").read_text(encoding="utf-8")
    latex = Path("out/rates.tex").read_text(encoding="utf-8")
    best_accuracy = max(row["rate"] for row in results.rows("rates"))
    assert r"\label{tab:my-run-generated-faces-rates-" in latex
    assert re.findall(r"\\textbf\{([\d.]+)", latex) == [f"{best_accuracy:.1f}"]
    assert latex.startswith("% These faces are generated")
    assert "photographs" not in latex.partition("caption")[2]
