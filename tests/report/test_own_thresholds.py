"""Results in which methods have their own or tuned thresholds."""

from pathlib import Path

import pytest

from helpers import assert_cli_fails, assert_cli_succeeds, read_csv_rows, run_and_read_rows, write_config

METHODS = {
    "pca": "linear",
    "own": {"kernel": "gaussian", "threshold": 0.5},
    "search": {"kernel": "linear", "threshold": {"tune": [0.6, 0.9]}},
}

pytestmark = pytest.mark.usefixtures("no_figures")


def test_each_method_is_reported_and_compared_at_its_own_thresholds():
    """The rows, the timing, the paired tests and `compare` all keep each method's thresholds."""
    rows = run_and_read_rows("run", write_config(METHODS, timing=1))
    assert {row["tuned_threshold"] for row in rows if row["method"] == "search"} <= {"0.6", "0.9"}
    assert_cli_succeeds("report", "out")
    expected_cells = [("pca", "0.8"), ("pca", "0.95"), ("own", "0.5"), ("search", "tuned")]
    for file_name in "rates.csv", "times.csv":
        assert [(row["method"], row["threshold"]) for row in read_csv_rows(f"out/{file_name}")] == expected_cells

    accuracies = {(row["method"], row["threshold"]): float(row["rate"]) for row in read_csv_rows("out/rates.csv")}
    comparisons = read_csv_rows("out/comparisons.csv")
    assert len(comparisons) == 5  # every pair of cells of different methods
    for row in comparisons:
        difference = accuracies[row["method"], row["threshold"]] - accuracies[row["against"], row["against@threshold"]]
        assert float(row["difference"]) == pytest.approx(difference, abs=0.01)

    run_and_read_rows("run", write_config(METHODS), output_directory="again")
    output_lines = assert_cli_succeeds("compare", "out", "again").stdout.splitlines()
    assert ["again", "tuned", "search", "out:", "search"] in [line.split()[:5] for line in output_lines]


def test_report_rejects_rows_without_a_methods_own_threshold():
    """The manifest records the thresholds, so a whole cell cannot be deleted unnoticed."""
    run_and_read_rows("run", write_config({"pca": "linear", "own": {"kernel": "linear", "threshold": [0.5, 0.6]}}))
    for path in Path("out").glob("*.csv"):
        lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
        kept_lines = [line for line in lines if not (line.startswith("own,") and "0.6" in line.split(",")[1:3])]
        path.write_text("".join(kept_lines), encoding="utf-8")
    assert "is missing rows" in assert_cli_fails("report", "out")
