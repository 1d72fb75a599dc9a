"""Curves of accuracy against one swept axis, or against the variance threshold."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from kpca_face.report.comparisons import compute_accuracy_interval, compute_mean_difference
from kpca_face.report.figure_layout import (
    add_legend,
    compute_axis_positions,
    compute_column_count,
    create_subplots,
    estimate_axis_length,
    limit_panels,
    set_axis_labels,
    set_ticks,
)
from kpca_face.report.figure_style import (
    NEUTRAL_COLOR,
    CaptionedFigure,
    format_difference_label,
    format_metric_label,
    format_threshold_title,
    get_axis_label,
    get_best_marker_style,
    get_color,
    get_line_style,
    get_thin_line_width,
    get_zero_line_style,
)
from kpca_face.report.formatting import (
    describe_threshold,
    format_axis_value,
    format_group_name,
    format_method_label,
    get_metric_name,
)
from kpca_face.report.language import join_phrases, translate
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.result_store.columns import Threshold

DEGENERATE_MARKER_STYLE: Any = {"marker": "x", "linestyle": ""}
MAX_MARKERS_PER_CURVE = 15
PAIRED_HEIGHT_RATIOS = (0.8, 0.55)  # of the style's height, for the accuracies and their differences
MAX_DODGE_RATIO = 0.8  # of the distance between markers. Dodging offsets each method's bars to prevent overlap.
# These lengths are fractions of an axis.
DODGE_PER_METHOD = 0.02
X_MARGIN = 0.04
DEGENERATE_MARKER_BOTTOM = 0.03
DEGENERATE_MARKER_SPACING = 0.04

type Curve = list[Accuracy | None]  # one method's cells from left to right, with None at a threshold that it lacks


class _Facet(NamedTuple):
    """The data of one panel. `threshold` is None if the thresholds are on the x axis."""

    summary: ResultSummary
    threshold: Threshold | None

    @property
    def title(self) -> str:
        """The group and the threshold, where the facet has them."""
        parts = []
        if self.summary.group:
            parts.append(format_group_name(self.summary.manifest, self.summary.group))
        if self.threshold:
            parts.append(format_threshold_title(self.threshold))
        return join_phrases(parts)

    def get_curve(self, method: str) -> Curve:
        """Return the cells of `method` along the x axis."""
        summary = self.summary
        if self.threshold is None:
            return [summary.find_plotted_accuracy(method, threshold) for threshold in summary.thresholds]
        return [summary.find_plotted_accuracy(method, self.threshold, point) for point in summary.list_grid_points()]


def plot_accuracy_curves(summaries: Sequence[ResultSummary]) -> CaptionedFigure:
    """Plot each method's accuracy against the swept axis, or against the threshold if nothing is swept.

    Each method's paired difference from the baseline method is plotted below the curves, because the confidence
    intervals of two accuracies can overlap even if one method is better on every split.

    Parameters
    ----------
    summaries : sequence of ResultSummary
        One experiment with at most one swept axis: either its overall summary, or the summary of each group.
    """
    summary = summaries[0]
    if summary.axes:
        [axis] = summary.axes
        x_values = summary.axis_values[axis]
        x_label = get_axis_label(axis)
    else:
        x_values = [100 * float(threshold) for threshold in summary.thresholds]
        x_label = translate("Cumulative contribution, %")
    positions = compute_axis_positions(x_values)
    tick_labels = [format_axis_value(value) for value in x_values]
    facets = _list_facets(summaries)
    facets, note = limit_panels(facets, [facet.title for facet in facets])
    is_paired = len(summary.methods) > 1 and summary.results.has_unit_counts
    figure, panels = create_subplots(
        [facet.title for facet in facets],
        compute_column_count(len(facets)),
        height_ratios=PAIRED_HEIGHT_RATIOS if is_paired else (1,),
    )
    for panel in panels:
        if is_paired:
            set_axis_labels(panel[0], y_label=format_metric_label(summary))
            set_axis_labels(panel[1], x_label, format_difference_label(summary))
        else:
            set_axis_labels(panel[0], x_label, format_metric_label(summary))
    for panel, facet in zip(panels, facets, strict=True):
        lines = _draw_panel(panel, facet, positions)
        x_axis = panel[-1].xaxis
        set_ticks(x_axis, positions, tick_labels, estimate_axis_length(x_axis))
        if is_paired:
            panel[0].set_xticks(x_axis.get_majorticklocs())
            panel[0].xaxis.minorticks_off()
            panel[0].tick_params(labelbottom=False)
        for axes in panel:
            axes.grid(visible=True)
    _add_curve_legend(figure, summaries, lines, note)
    return CaptionedFigure(figure, _build_caption(summary, is_paired))


def _list_facets(summaries: Sequence[ResultSummary]) -> list[_Facet]:
    """Return one facet per summary or, in a sweep, per summary and threshold."""
    facets = []
    for summary in summaries:
        if summary.axes:
            facets += [_Facet(summary, threshold) for threshold in summary.thresholds]
        else:
            facets.append(_Facet(summary, None))
    return facets


def _add_curve_legend(figure: Figure, summaries: Sequence[ResultSummary], lines: list[Line2D], note: str) -> None:
    """Add a legend of the methods' `lines` and of the markers for best and degenerate cells."""
    markers = {}
    if not summaries[0].condition_axes:
        markers[translate("highest")] = Line2D([], [], **get_best_marker_style())
    if any(len(summary.valid_accuracies) < len(summary.accuracies) for summary in summaries):
        markers[translate("no rate")] = Line2D([], [], color=NEUTRAL_COLOR, **DEGENERATE_MARKER_STYLE)
    method_labels = [format_method_label(summaries[0], method) for method in summaries[0].methods]
    add_legend(figure, [*lines, *markers.values()], [*method_labels, *markers], note)


def _build_caption(summary: ResultSummary, is_paired: bool) -> str:
    """Return the caption of `plot_accuracy_curves`."""
    subject = get_metric_name(summary.manifest)
    if summary.axes and len(summary.all_thresholds) == 1:
        subject = translate(
            "{metric} at {threshold}", metric=subject, threshold=describe_threshold(summary.thresholds[0])
        )
    if is_paired:
        return translate(
            "{subject}. Below is each method's lead over {method}, with its paired 95% interval.",
            subject=subject,
            method=summary.baseline_method,
        )
    if summary.results.has_unit_counts:
        return translate("{subject}. Bars are 95% intervals.", subject=subject)
    return translate("{subject}.", subject=subject)


def _draw_panel(panel: list[Axes], facet: _Facet, positions: np.ndarray) -> list[Line2D]:
    """Draw the curves of `facet` and, if `panel` has lower axes, their differences. Return each method's line."""
    summary = facet.summary
    accuracy_axes = panel[0]
    is_paired = len(panel) > 1
    curves = [facet.get_curve(method) for method in summary.methods]
    marker_step = math.ceil(len(positions) / MAX_MARKERS_PER_CURVE)
    marker_positions = positions[::marker_step]
    marker_spacing = np.diff(marker_positions).min(initial=1)
    dodge_width = min(MAX_DODGE_RATIO * marker_spacing, DODGE_PER_METHOD * len(curves))
    is_categorical = bool(summary.manifest.choices_by_axis)
    baseline_index = summary.methods.index(summary.baseline_method)
    lines = []
    curve_positions = []
    for method_index, curve in enumerate(curves):
        dodge_offset = dodge_width * (method_index / len(curves) - 0.5)
        curve_positions.append(positions + dodge_offset if is_categorical and len(curves) > 1 else positions)
        # Categories have no order, so they are not connected, except to show that the axis does not affect a method.
        is_connected = not is_categorical or len(set(curve)) == 1
        lines.append(_draw_curve(accuracy_axes, curve_positions[-1], curve, method_index, marker_step, is_connected))
        if len(curves) == 1:
            intervals = [
                compute_accuracy_interval(summary, accuracy) if accuracy else None for accuracy in curve[::marker_step]
            ]
            _draw_intervals(accuracy_axes, marker_positions, intervals, method_index)
        elif is_paired and method_index != baseline_index:
            pairs = list(zip(curves[baseline_index], curve, strict=True))
            dodged_positions = marker_positions + dodge_offset
            _draw_differences(panel[1], summary, dodged_positions, pairs[::marker_step], method_index)
    if is_paired:
        panel[1].axhline(0, **get_zero_line_style())
    for axes in panel:
        axes.set(xlim=(-X_MARGIN - dodge_width / 2, 1 + X_MARGIN + dodge_width / 2))
    if not summary.condition_axes:  # Otherwise the highest point would only indicate the easiest test condition.
        _mark_best_points(accuracy_axes, list(zip(curve_positions, curves, strict=True)), bool(summary.axes))
    return lines


def _draw_curve(
    axes: Axes, positions: np.ndarray, curve: Curve, method_index: int, marker_step: int, is_connected: bool
) -> Line2D:
    """Draw and return one method's line, with a cross near the x axis for each degenerate cell."""
    line_style = get_line_style(method_index, is_connected)
    cells = [accuracy for accuracy in curve if accuracy]
    positions = positions[[accuracy is not None for accuracy in curve]]
    means = np.array([np.nan if accuracy.degenerate_reason else accuracy.mean for accuracy in cells])
    [line] = axes.plot(positions, means, markevery=marker_step, **line_style)
    is_degenerate = np.isnan(means)
    cross_positions = positions[is_degenerate]
    cross_heights = [DEGENERATE_MARKER_BOTTOM + DEGENERATE_MARKER_SPACING * method_index] * len(cross_positions)
    transform = axes.get_xaxis_transform()
    axes.plot(cross_positions, cross_heights, color=line_style["color"], transform=transform, **DEGENERATE_MARKER_STYLE)
    return line


def _draw_intervals(
    axes: Axes, positions: np.ndarray, intervals: Sequence[tuple[float, float] | None], method_index: int
) -> None:
    """Draw a vertical bar for each of `intervals` that is not None."""
    lows, highs = np.transpose([interval or (np.nan, np.nan) for interval in intervals])
    axes.vlines(positions, lows, highs, color=get_color(method_index), linewidth=get_thin_line_width())


def _draw_differences(
    axes: Axes,
    summary: ResultSummary,
    positions: np.ndarray,
    pairs: list[tuple[Accuracy | None, Accuracy | None]],
    method_index: int,
) -> None:
    """Draw the difference within each of `pairs` in percentage points, with its confidence interval."""
    differences = [
        compute_mean_difference(summary, baseline, accuracy) if baseline and accuracy else None
        for baseline, accuracy in pairs
    ]
    intervals = [(100 * difference.low, 100 * difference.high) if difference else None for difference in differences]
    means = [100 * difference.mean if difference else np.nan for difference in differences]
    _draw_intervals(axes, positions, intervals, method_index)
    axes.plot(positions, means, **get_line_style(method_index, connected=False))


def _mark_best_points(axes: Axes, curves: list[tuple[np.ndarray, Curve]], is_sweep: bool) -> None:
    """Circle the highest points of `curves`, each with its x positions.

    In a sweep, methods that the x axis does not affect count only if it affects no method.
    """
    varying_curves = [(positions, curve) for positions, curve in curves if len(set(curve)) > 1]
    if is_sweep and varying_curves:
        curves = varying_curves
    points = []
    for positions, curve in curves:
        for position, accuracy in zip(positions, curve, strict=True):
            if accuracy and not accuracy.degenerate_reason:
                points.append((position, accuracy.mean))
    highest_mean = max((mean for _, mean in points), default=0)
    best_positions = [position for position, mean in points if mean == highest_mean]
    axes.plot(best_positions, [highest_mean] * len(best_positions), clip_on=False, **get_best_marker_style())
