"""Figures for the evaluation protocols: accuracy per group of test images, and ROC curves."""

from collections import defaultdict
from typing import NamedTuple

from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kpca_face.report.comparisons import compute_accuracy_interval
from kpca_face.report.curve_figures import plot_accuracy_curves
from kpca_face.report.figure_layout import (
    add_legend,
    compute_column_count,
    create_subplots,
    estimate_axis_length,
    get_panel_width,
    limit_panels,
    set_axis_labels,
    set_log_scale,
    set_ticks,
    wrap_label,
)
from kpca_face.report.figure_style import (
    NEUTRAL_COLOR,
    CaptionedFigure,
    format_metric_label,
    format_threshold_title,
    get_line_style,
    get_thin_line_width,
)
from kpca_face.report.formatting import format_group_name, format_method_label, get_metric_name
from kpca_face.report.language import join_sentences, mark_for_translation, translate
from kpca_face.report.open_set import find_operating_point
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.columns import Threshold


class _CurveLabels(NamedTuple):
    """The file stem, axis labels and caption of one kind of ROC curve."""

    file_stem: str
    x_label: str
    y_label: str
    caption: str


LABELS_BY_CURVE = {
    "verification": _CurveLabels(
        "roc",
        mark_for_translation("False accepts, %"),
        mark_for_translation("True accepts, %"),
        mark_for_translation("The verification curve, from the scores of all splits."),
    ),
    "open set": _CurveLabels(
        "open-set",
        mark_for_translation("Strangers' photos accepted, %"),
        mark_for_translation("Enrolled people named rightly, %"),
        mark_for_translation("The open set curve, from the scores of all splits."),
    ),
}
DODGE_WIDTH = 0.7  # of the methods' markers within a group, as a fraction of the distance between groups
GROUP_LABEL_GAP_CHARACTERS = 2
MIN_HORIZONTAL_LABEL_CHARACTERS = 9
OPERATING_POINT_SCALE = 1.8  # relative to `lines.markersize`
ROC_MARKER_STEP = 12


def plot_protocol_figures(summary: ResultSummary) -> dict[str, CaptionedFigure]:
    """Return the ROC and group figures, keyed by file stem.

    A sweep has no ROC figure, and a sweep of several axes has no group figure. Their tables hold the values.
    """
    figures = {}
    if not summary.axes:
        measured_curves = {row["curve"] for row in summary.results.rows("measures.csv")}
        for curve, labels in LABELS_BY_CURVE.items():
            if curve in measured_curves:
                figures[labels.file_stem] = _plot_roc_curves(summary, curve)
        if summary.groups:
            figures["group-rates"] = _plot_accuracy_by_group(summary)
    elif len(summary.axes) == 1 and summary.groups:
        figures["group-rates"] = plot_accuracy_curves(summary.groups)
    return figures


def _create_threshold_panels(
    summary: ResultSummary, x_label: str, y_label: str
) -> tuple[Figure, dict[Threshold, Axes], str]:
    """Return a figure, its labeled axes for each threshold, and a note on the thresholds that did not fit."""
    titles = [format_threshold_title(threshold) for threshold in summary.thresholds]
    thresholds, note = limit_panels(summary.thresholds, titles)
    figure, panels = create_subplots(titles[: len(thresholds)], compute_column_count(len(thresholds)))
    for [axes] in panels:
        set_axis_labels(axes, x_label, y_label)
    return figure, {threshold: axes for threshold, [axes] in zip(thresholds, panels, strict=True)}, note


def _plot_accuracy_by_group(summary: ResultSummary) -> CaptionedFigure:
    """Plot each method's accuracy on each group of test images, with confidence intervals."""
    figure, axes_by_threshold, note = _create_threshold_panels(summary, "", format_metric_label(summary))
    axis_length = estimate_axis_length(figure.axes[0].xaxis)
    label_width = axis_length // len(summary.groups) - GROUP_LABEL_GAP_CHARACTERS
    if label_width < MIN_HORIZONTAL_LABEL_CHARACTERS:
        label_width = get_panel_width()  # `set_ticks` rotates the labels instead.
    group_labels = [
        wrap_label(format_group_name(summary.manifest, group), label_width) for group in summary.manifest.groups
    ]
    for threshold, axes in axes_by_threshold.items():
        legend_handles = []
        for method_index, method in enumerate(summary.methods):
            marker_style = get_line_style(method_index, connected=False)
            offset = DODGE_WIDTH * ((method_index + 0.5) / len(summary.methods) - 0.5)
            legend_handles += axes.plot([], [], **marker_style)
            for group_index, group_summary in enumerate(summary.groups):
                accuracy = group_summary.find_plotted_accuracy(method, threshold)
                if accuracy is None:
                    continue
                if interval := compute_accuracy_interval(group_summary, accuracy):
                    x = group_index + offset
                    axes.plot([x, x], interval, color=marker_style["color"], linestyle="-", marker="")
                    axes.plot(x, accuracy.mean, **marker_style)
        axes.set_xlim(-0.5, len(group_labels) - 0.5)
        set_ticks(axes.xaxis, range(len(group_labels)), group_labels, axis_length)
        axes.grid(axis="y", visible=True)
    add_legend(figure, legend_handles, [format_method_label(summary, method) for method in summary.methods], note)
    caption = translate("{metric} by group, with 95% intervals.", metric=get_metric_name(summary.manifest))
    return CaptionedFigure(figure, caption)


def _plot_roc_curves(summary: ResultSummary, curve: str) -> CaptionedFigure:
    """Plot the true accept rate against the false accept rate for `curve`, a key of `LABELS_BY_CURVE`."""
    points_by_cell = defaultdict(list)
    for row in summary.results.iter_rows("curves.csv"):
        if row["curve"] == curve:
            point = (100 * row["false_accept"], 100 * row["true_accept"])
            points_by_cell[row["method"], row["threshold"]].append(point)
    labels = LABELS_BY_CURVE[curve]
    figure, axes_by_threshold, note = _create_threshold_panels(
        summary, translate(labels.x_label), translate(labels.y_label)
    )
    methods = [name for name, method in summary.manifest.methods.items() if method.has_scores]
    for threshold, axes in axes_by_threshold.items():
        lines = []
        for method in methods:
            method_index = summary.methods.index(method)
            accuracy = summary.find_plotted_accuracy(method, threshold)
            points = sorted(points_by_cell[method, accuracy.threshold]) if accuracy else []
            false_accept_rates = [x for x, _ in points]
            true_accept_rates = [y for _, y in points]
            line_style = get_line_style(method_index)
            line_style["markevery"] = (method_index, ROC_MARKER_STEP)
            lines += axes.plot(false_accept_rates, true_accept_rates, **line_style)
        set_log_scale(axes.xaxis)
        axes.grid(visible=True)
    handle_by_label: dict[str, Line2D] = {}
    sentences = [translate(labels.caption)]
    if curve == "open set":
        for threshold, axes in axes_by_threshold.items():
            handle_by_label |= _mark_operating_points(axes, summary, threshold)
        sentences.append(
            translate(
                "A filled marker is a method's measured operating point. It can lie off the curve, "
                "because each split calibrates its own decision threshold."
            )
        )
    method_labels = [format_method_label(summary, method) for method in methods]
    add_legend(figure, [*lines, *handle_by_label.values()], [*method_labels, *handle_by_label], note)
    return CaptionedFigure(figure, join_sentences(sentences))


def _mark_operating_points(axes: Axes, summary: ResultSummary, threshold: Threshold) -> dict[str, Line2D]:
    """Mark the target false accept rate and each method's operating point. Return legend handles by label.

    The logarithmic axis has no zero, so a method that accepted no impostor is marked on its left edge.
    """
    handle_by_label: dict[str, Line2D] = {}
    if target_rate := summary.manifest.split.false_accept_rate:
        line = axes.axvline(100 * target_rate, color=NEUTRAL_COLOR, linestyle=":", linewidth=get_thin_line_width())
        handle_by_label[translate("target, {rate:g}%", rate=100 * target_rate)] = line
    size = OPERATING_POINT_SCALE * rcParams["lines.markersize"]
    for method_index, method in enumerate(summary.methods):
        accuracy = summary.find_plotted_accuracy(method, threshold)
        point = find_operating_point(summary, accuracy) if accuracy else None
        if point is None:
            continue
        style = get_line_style(method_index, connected=False)
        style |= {"markersize": size, "markerfacecolor": style["color"], "clip_on": False, "zorder": 3}
        if point.accepted_count:
            axes.plot(point.false_accept_percent, point.identification_percent, **style)
            label = translate("operating point")
            legend_marker = "o"
        else:
            style["marker"] = "<"
            axes.plot(0, point.identification_percent, transform=axes.get_yaxis_transform(), **style)
            label = translate("operating point at 0%")
            legend_marker = "<"
        handle_by_label[label] = Line2D(
            [], [], color=NEUTRAL_COLOR, marker=legend_marker, markersize=size, linestyle=""
        )
    return handle_by_label
