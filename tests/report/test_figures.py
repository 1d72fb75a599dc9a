"""The data, ticks and legends of the report's figures."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import kpca_face
from helpers import write_config
from kpca_face.report.diagnostic_figures import plot_diagnostic_figures
from kpca_face.report.error_analysis import build_error_analyses
from kpca_face.report.figure_style import use_figure_style
from kpca_face.report.protocol_figures import plot_protocol_figures
from kpca_face.report.rate_figures import plot_accuracy_figures
from kpca_face.report.summary import ResultSummary
from report_helpers import COMBINED_METHOD, LONG_METHOD_NAME, get_legend_labels, run_and_summarize


class LabelOnlyClassifier:
    """An estimator that predicts labels but provides no scores."""

    def fit(self, x, y):
        """Fit a classifier that ignores the features, and return self."""
        self.classifier = DummyClassifier().fit(x, y)
        return self

    def predict(self, x):
        """Return the most frequent training label for each row of `x`."""
        return self.classifier.predict(x)


def run_with_label_only_method(**config_keys):
    """Run PCA and a plug-in method called "dummy" that has no scores, write the report, and return the summary."""

    @kpca_face.method
    def create_dummy():
        return LabelOnlyClassifier()

    config = write_config({"pca": "linear", "dummy": {"method": "create_dummy"}}, threshold=1, **config_keys)
    return ResultSummary(kpca_face.run(config, out="out", report=True))


def test_method_without_scores_has_no_match_curve_or_matched_image(no_figures):
    """The curve's caption names the omitted method, and the page lists its errors without printing "None"."""
    summary = run_with_label_only_method()
    figure, caption = plot_diagnostic_figures(summary, build_error_analyses(summary, 1))["match"]
    assert get_legend_labels(figure) == ["pca"]
    assert "for lack of scores: dummy" in caption
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert ">None<" not in page
    assert "dummy: " in page


def test_method_without_scores_has_no_open_set_rate_or_roc_curve(no_figures):
    """The ROC legend omits the method, and the page gives the lack of scores as the cause, not a degenerate kernel."""
    summary = run_with_label_only_method(split={"train": 4, "repeats": 2, "strangers": 2})
    assert get_legend_labels(plot_protocol_figures(summary)["roc"].figure) == ["pca"]
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "no open-set rate for a method without scores" in page
    assert "kernel is degenerate" not in page


@pytest.mark.parametrize(
    ("axis", "values"), [("b", [0, 1e-5, 1e-4, 1e-3, 1e-2, 0.1]), ("sigma2", [100, 200, 500, 1000, 2000, 4000])]
)
def test_every_swept_value_has_tick_without_overlap(axis, values):
    """The figure also has no title, and its legend starts inside it despite a long method name."""
    methods = {"pca": "linear", LONG_METHOD_NAME: COMBINED_METHOD}
    summary = run_and_summarize(methods, threshold=0.9, sweep={axis: values})
    with use_figure_style(""):
        figure = plot_accuracy_figures(summary)["rates"].figure
        figure.draw_without_rendering()
        labels = figure.axes[1].get_xticklabels()
        assert [float(label.get_text()) for label in labels] == values
        assert np.diff(figure.axes[1].get_xticks()).min() > 0.15
        for left, right in pairwise(labels):
            assert not left.get_window_extent().overlaps(right.get_window_extent())
        assert figure.bbox.contains(*figure.legends[0].get_window_extent().min)
    assert figure.get_suptitle() == ""


def test_curves_show_thresholds_degenerate_cells_best_cell_and_differences():
    """Each threshold has a panel; the last marks the degenerate and best cells and plots the comparisons' intervals."""
    methods = {"pca": "linear", "kpca": "gaussian"}
    summary = run_and_summarize(methods, sweep={"sigma2": [1e-6, 1, 30]}, threshold=[0.5, 0.6, 0.7, 0.8, 0.9])
    figure = plot_accuracy_figures(summary)["rates"].figure
    expected_titles = [f"Threshold {percent}%" for percent in (50, 60, 70, 80, 90)]
    assert [axes.get_title() for axes in figure.axes[::2]] == expected_titles
    accuracy_axes, difference_axes = figure.axes[-2:]
    assert [list(line.get_xdata()) for line in accuracy_axes.lines if line.get_marker() == "x"] == [[], [0]]
    assert accuracy_axes.lines[-1].get_ydata()[0] == pytest.approx(summary.find_best_accuracy("kpca", 0.9).mean)
    comparison_rows = [row for row in summary.results.rows("comparisons") if row["threshold"] == 0.9]
    intervals = [segment[:, 1] for segment in difference_axes.collections[0].get_segments() if len(segment)]
    np.testing.assert_allclose(intervals, [[row["low"], row["high"]] for row in comparison_rows], atol=1e-3)


def test_heatmap_colors_resolve_cells_near_best():
    """The top point spans over 25% of the colors; the best cell is boxed, a degenerate one has ×, and pca is noted."""
    sweep = {"sigma2": [1e-6, 0.3, 10], "b": [0, 1e-4, 1]}
    summary = run_and_summarize({"pca": "linear", "combined": COMBINED_METHOD}, sweep=sweep, threshold=0.9)
    figure = plot_accuracy_figures(summary)["heatmap"].figure
    best = summary.find_best_accuracy("combined")
    axes = figure.axes[0]
    norm = axes.images[0].norm
    assert best.mean - min(accuracy.mean for accuracy in summary.valid_accuracies) > 20
    assert norm(best.mean) - norm(best.mean - 1) > 0.25
    column, row = (summary.axis_values[axis].index(best.grid_point[axis]) for axis in summary.axes)
    assert (column - 0.5, row - 0.5) in [box.get_xy() for box in axes.patches]
    assert [text.get_position() for text in axes.texts if text.get_text() == "×"] == [(0, 0)]
    assert "pca" in figure.get_supxlabel()
