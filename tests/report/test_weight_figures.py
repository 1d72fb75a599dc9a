"""weights.csv and the figure of learned weights."""

from pathlib import Path

import numpy as np
import pytest

from helpers import assert_cli_fails, read_csv_rows, run_and_read_rows, write_config
from kpca_face.report.summary import ResultSummary
from kpca_face.report.weight_figures import collect_weight_panels, plot_weight_figures
from kpca_face.result_store.reader import Results

LEARNED = {"kernel": "gaussian + linear(lbp)", "balance": True, "weights": "alignment"}


def test_figure_shows_mean_and_range_of_recorded_weights():
    """With balanced terms, the bars and lines follow from the weights in runs.csv."""
    rows = run_and_read_rows("run", write_config({"mkl": LEARNED, "pca": "linear"}, threshold=0.9))
    weights = np.array([[float(row["weight@1"]), float(row["weight@2"])] for row in rows if row["method"] == "mkl"])
    percentages = 100 * weights / weights.sum(axis=1, keepdims=True)
    [axes] = plot_weight_figures(ResultSummary(Results("out")))["weights"].figure.axes
    assert axes.get_title() == "mkl: alignment"
    assert [bar.get_width() for bar in axes.patches] == pytest.approx(percentages.mean(axis=0), abs=1e-3)
    line_ends = np.array(axes.collections[0].get_segments())[:, :, 0]
    assert line_ends[:, 0] == pytest.approx(percentages.min(axis=0), abs=1e-3)
    assert line_ends[:, 1] == pytest.approx(percentages.max(axis=0), abs=1e-3)


def test_only_axes_that_change_weights_add_panels():
    """The classifier does not affect the weights, and fixed weights are not plotted."""
    axes = ["--weights", "fixed,alignment", "--classifier", "nearest,ridge", "--train", "2,3"]
    run_and_read_rows("sweep", write_config({"mkl": LEARNED}), *axes)
    titles = [panel.title for panel in collect_weight_panels(ResultSummary(Results("out")))]
    assert titles == ["mkl: alignment, train 2", "mkl: alignment, train 3"]


def test_report_rejects_missing_weight():
    """A deleted row of weights.csv is reported."""
    run_and_read_rows("run", write_config({"mkl": LEARNED}))
    path = Path("out/weights.csv")
    lines = path.read_text(encoding="utf-8").splitlines(keepends=True)
    path.write_text("".join(lines[:-1]), encoding="utf-8")
    assert "weights.csv disagrees with terms.csv" in assert_cli_fails("report", "out")


def test_learning_time_is_part_of_kernel_stage():
    """Only a method with a learner spends time in `weight_learning`, and the stages still sum to the total."""
    run_and_read_rows("run", write_config({"mkl": LEARNED, "pca": "linear"}, threshold=0.9, timing=1))
    learned, fixed = read_csv_rows("out/timing.csv")
    assert 0 < float(learned["weight_learning"]) <= float(learned["kernel"])
    assert float(fixed["weight_learning"]) == 0
    stages = ("geometry", "tuning", "kernel", "decomposition", "classification")
    assert sum(float(learned[stage]) for stage in stages) == pytest.approx(float(learned["seconds"]), abs=1e-6)
