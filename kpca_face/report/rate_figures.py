"""The main figure of recognition rates: a dot plot, curves or heatmaps, depending on the number of swept axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from kpca_face.report.comparisons import compute_accuracy_interval, compute_mean_difference
from kpca_face.report.curve_figures import plot_accuracy_curves
from kpca_face.report.figure_layout import (
    X_AXIS_LINES,
    compute_display_width,
    compute_text_height,
    create_figure,
    get_line_height,
    get_panel_width,
    wrap_label,
)
from kpca_face.report.figure_style import (
    NEUTRAL_COLOR,
    CaptionedFigure,
    format_difference_label,
    format_metric_label,
    get_best_marker_style,
    get_color,
    get_zero_line_style,
)
from kpca_face.report.formatting import format_method_label, get_metric_name
from kpca_face.report.heatmaps import plot_heatmaps
from kpca_face.report.language import join_sentences, translate
from kpca_face.report.summary import ResultSummary

METHOD_LABEL_WIDTH_RATIO = 0.36  # of the figure's width
PANEL_GAP_CHARACTERS = 3
ROW_PADDING_LINES = 0.5
ROW_LINE_SPACING = 1.15  # Some fonts, such as STIX, have taller lines than the estimate.
TICK_INTERVAL_CHARACTERS = 6


def plot_accuracy_figures(summary: ResultSummary) -> dict[str, CaptionedFigure]:
    """Return the main figure, keyed by its file stem. A grid of three or more axes has no figure."""
    if len(summary.axes) > 2:
        return {}
    if len(summary.axes) == 2:
        return {"heatmap": plot_heatmaps(summary)}
    if summary.axes or len(summary.thresholds) > 1:
        return {"rates": plot_accuracy_curves([summary])}
    return {"rates": _plot_accuracy_by_method(summary)}


def _plot_accuracy_by_method(summary: ResultSummary) -> CaptionedFigure:
    """Plot one row per method: its accuracy on the left, and its difference from the baseline method on the right."""
    max_label_width = int(METHOD_LABEL_WIDTH_RATIO * get_panel_width())
    labels = [wrap_label(format_method_label(summary, method), max_label_width) for method in summary.methods]
    label_heights = np.array([compute_text_height([label]) for label in labels])
    row_heights = ROW_LINE_SPACING * label_heights + ROW_PADDING_LINES * get_line_height()
    row_centers = row_heights.cumsum() - row_heights / 2
    is_paired = len(labels) > 1
    x_labels = [format_metric_label(summary)]
    if is_paired:
        x_labels.append(format_difference_label(summary))
    axis_length = (get_panel_width() - max(map(compute_display_width, labels))) // len(x_labels) - PANEL_GAP_CHARACTERS
    x_labels = [wrap_label(label, axis_length) for label in x_labels]
    figure = create_figure(row_heights.sum() + X_AXIS_LINES * get_line_height() + compute_text_height(x_labels))
    figure.subplots(1, len(x_labels), sharey=True)
    _draw_method_rows(figure.axes, summary, row_centers)
    figure.axes[0].set_yticks(row_centers, labels)
    figure.axes[0].set_ylim(row_heights.sum(), 0)
    for axes, x_label in zip(figure.axes, x_labels, strict=True):
        axes.set_xlabel(x_label)
        interval_count = max(axis_length // TICK_INTERVAL_CHARACTERS, 2)
        axes.xaxis.set_major_locator(MaxNLocator(interval_count, steps=[1, 2, 5, 10]))
        axes.yaxis.minorticks_off()
        axes.grid(axis="x", visible=True)
    sentences = [translate("{metric} with 95% intervals.", metric=get_metric_name(summary.manifest))]
    if is_paired:
        figure.axes[1].axvline(0, **get_zero_line_style())
        sentences.append(
            translate("The best is ringed. On the right, each is paired with {method}.", method=summary.baseline_method)
        )
    return CaptionedFigure(figure, join_sentences(sentences))


def _draw_method_rows(panels: list[Axes], summary: ResultSummary, row_centers: np.ndarray) -> None:
    """Draw each method's accuracy on the first of `panels`, and its difference from the baseline on any second."""
    accuracy_axes = panels[0]
    baseline = summary.accuracies[summary.methods.index(summary.baseline_method)]
    best_accuracies = summary.find_best_accuracies()
    for y, accuracy in zip(row_centers, summary.accuracies, strict=True):
        interval = compute_accuracy_interval(summary, accuracy)
        if interval is None:
            transform = accuracy_axes.get_yaxis_transform()
            accuracy_axes.text(0.02, y, translate("no rate"), va="center", transform=transform)
            continue
        _draw_estimate(accuracy_axes, y, accuracy.mean, interval)
        difference = None if accuracy is baseline else compute_mean_difference(summary, baseline, accuracy)
        if difference is not None:
            _draw_estimate(panels[1], y, 100 * difference.mean, (100 * difference.low, 100 * difference.high))
        if len(panels) > 1 and accuracy in best_accuracies:
            accuracy_axes.plot(accuracy.mean, y, clip_on=False, **get_best_marker_style())


def _draw_estimate(axes: Axes, y: float, mean: float, interval: tuple[float, float]) -> None:
    """Draw `interval` as a horizontal line at `y`, and `mean` as a dot."""
    axes.plot(interval, [y, y], color=NEUTRAL_COLOR, linestyle="-", marker="")
    axes.plot(mean, y, color=get_color(0), linestyle="", marker="o")
