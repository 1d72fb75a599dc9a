"""Heatmaps of accuracy over a grid of two swept axes."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import FuncNorm
from matplotlib.font_manager import font_scalings
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle

from kpca_face.report.figure_layout import (
    Y_AXIS_CHARACTERS,
    compute_column_count,
    compute_text_height,
    create_subplots,
    estimate_axis_length,
    format_omitted_names,
    get_character_width,
    get_font_size,
    get_line_height,
    get_panel_width,
    increase_height,
    limit_panels,
    set_axis_labels,
    set_ticks,
    wrap_label,
)
from kpca_face.report.figure_style import (
    CaptionedFigure,
    format_metric_label,
    get_axis_label,
)
from kpca_face.report.formatting import describe_threshold, format_axis_value, get_metric_name
from kpca_face.report.language import join_phrases, join_sentences, translate
from kpca_face.report.summary import ResultSummary
from kpca_face.report.table import BestCell, mark_best
from kpca_face.result_store.columns import Threshold

BEST_BOX_STYLE: Any = {"fill": False, "color": "#d00000", "linewidth": 1.5, "clip_on": False, "zorder": 3}
HEIGHT_RATIO = 1.15  # of the style's height
COLORBAR_CHARACTERS = 12
CELL_FONT_SIZES = ("medium", "small", "x-small")
MIN_LIGHT_LUMINANCE = 0.52  # On a lighter cell, black text is more legible than white.
LUMINANCE_WEIGHTS = (0.299, 0.587, 0.114)  # of red, green and blue, from ITU-R BT.601
# These are percentage points below the best accuracy.
LINEAR_COLOR_RANGE = 0.5
COLORBAR_TICK_OFFSETS = (0, 0.5, 1, 2, 5, 10, 20, 50)


def plot_heatmaps(summary: ResultSummary) -> CaptionedFigure:
    """Plot one heatmap per threshold and method on a shared color scale. Methods that are not swept are omitted."""
    swept_methods = [name for name, method in summary.manifest.methods.items() if method.axes]
    facets = [(method, threshold) for method in swept_methods for threshold in summary.thresholds_by_method[method]]
    titles = [join_phrases([method, describe_threshold(threshold)]) for method, threshold in facets]
    facets, note = limit_panels(facets, titles)
    column_count = compute_column_count(len(facets))
    margin_width = Y_AXIS_CHARACTERS + COLORBAR_CHARACTERS // column_count
    figure, panels = create_subplots(
        titles[: len(facets)], column_count, height_ratios=[HEIGHT_RATIO], margin_width=margin_width
    )
    for [axes] in panels:
        set_axis_labels(axes, *map(get_axis_label, summary.axes))
    y_length = estimate_axis_length(panels[0][0].yaxis)
    means = [accuracy.mean for accuracy in summary.valid_accuracies if accuracy.method in swept_methods] or [0]
    highest = max(means)
    lowest = min(*means, highest - LINEAR_COLOR_RANGE)
    norm = _create_color_norm(lowest, highest)
    x_length = get_panel_width(column_count) - margin_width
    for [axes], (method, threshold) in zip(panels, facets, strict=True):
        image = _draw_heatmap(axes, summary, method, threshold, norm, x_length, y_length)
    colorbar = figure.colorbar(
        image,
        ax=[axes for [axes] in panels],
        shrink=min(column_count / len(panels), 1),
        label=wrap_label(format_metric_label(summary), y_length),
    )
    ticks = [highest - offset for offset in COLORBAR_TICK_OFFSETS if highest - offset >= lowest]
    colorbar.set_ticks(ticks, labels=[f"{tick:.1f}" for tick in ticks])
    constant_methods = [method for method in summary.methods if method not in swept_methods]
    if constant_methods:
        names = format_omitted_names(constant_methods)
        note = join_sentences(
            [note, translate("Only in the table, as neither axis changes them: {names}.", names=names)]
        )
    if note:
        wrapped_note = wrap_label(note, get_panel_width())
        figure.supxlabel(wrapped_note, fontsize="small")
        increase_height(figure, compute_text_height([wrapped_note]))
    return CaptionedFigure(figure, _build_caption(summary, titles))


def _create_color_norm(lowest: float, highest: float) -> FuncNorm:
    """Return an arcsinh color scale, which resolves small differences near `highest` and compresses large ones."""

    def transform_forward(accuracy: Any) -> Any:
        return -np.arcsinh((highest - accuracy) / LINEAR_COLOR_RANGE)

    def transform_inverse(scaled_value: Any) -> Any:
        return highest + LINEAR_COLOR_RANGE * np.sinh(scaled_value)

    return FuncNorm((transform_forward, transform_inverse), lowest, highest)


def _build_caption(summary: ResultSummary, titles: list[str]) -> str:
    """Return the caption of `plot_heatmaps`. It includes the title of a single panel, which the figure omits."""
    metric = get_metric_name(summary.manifest)
    if len(titles) == 1:
        subject = translate("{metric} of {title}, over the grid.", metric=metric, title=titles[0])
    else:
        subject = translate("{metric} over the grid.", metric=metric)
    if len(summary.condition_axes) == len(summary.axes):
        symbol_note = translate("× marks a cell without a rate.")
    elif summary.condition_axes:
        symbol_note = translate(
            "A box marks the best cell for each value of {axis}, and × a cell without a rate.",
            axis=summary.condition_axes[0],
        )
    else:
        symbol_note = translate("A box marks the best cell, and × a cell without a rate.")
    return join_sentences([subject, symbol_note])


def _select_cell_font_size(labels: list[str], cell_width: float, cell_height: float) -> str | None:
    """Return the largest of `CELL_FONT_SIZES` at which `labels` fit in a cell, whose sides are in characters."""
    label_width = max(map(len, labels))
    label_height = get_line_height() / get_character_width()
    for font_size in CELL_FONT_SIZES:
        scale = font_scalings[font_size] * rcParams["font.size"] / get_font_size()
        if scale * label_width <= cell_width and scale * label_height <= cell_height:
            return font_size
    return None


def _draw_heatmap(
    axes: Axes, summary: ResultSummary, method: str, threshold: Threshold, norm: FuncNorm, x_length: int, y_length: int
) -> AxesImage:
    """Draw the accuracies of `method` at `threshold` on `axes`, whose sides' lengths are in characters."""
    x_axis, y_axis = summary.axes
    x_values = summary.axis_values[x_axis]
    y_values = summary.axis_values[y_axis]
    accuracies = [
        summary.get_accuracy(method, threshold, {x_axis: x, y_axis: y}) for y, x in product(y_values, x_values)
    ]
    means = np.array([np.nan if accuracy.degenerate_reason else accuracy.mean for accuracy in accuracies])
    grid = means.reshape(len(y_values), len(x_values))
    colormap = colormaps.get_cmap(rcParams["image.cmap"]).with_extremes(bad="0.85")
    image = axes.imshow(grid, cmap=colormap, norm=norm, origin="lower", aspect="auto", interpolation="none")
    axes.grid(visible=False)
    conditions = [summary.get_condition(accuracy.grid_point) for accuracy in accuracies]
    labels = mark_best(["×" if np.isnan(mean) else f"{mean:.1f}" for mean in means], conditions)
    font_size = _select_cell_font_size(labels, x_length / len(x_values), y_length / len(y_values))
    for ((row, column), mean), label in zip(np.ndenumerate(grid), labels, strict=True):
        if font_size or np.isnan(mean):
            red_green_blue = colormap(norm(mean))[:3]
            color = "black" if np.dot(red_green_blue, LUMINANCE_WEIGHTS) >= MIN_LIGHT_LUMINANCE else "white"
            size = font_size or CELL_FONT_SIZES[-1]
            axes.text(column, row, label, color=color, ha="center", va="center", fontsize=size, in_layout=False)
        if isinstance(label, BestCell) and summary.get_setting_axes(method):
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, **BEST_BOX_STYLE))
    for plot_axis, swept_axis, axis_length in (axes.xaxis, x_axis, x_length), (axes.yaxis, y_axis, y_length):
        tick_labels = [format_axis_value(value) for value in summary.axis_values[swept_axis]]
        set_ticks(plot_axis, range(len(tick_labels)), tick_labels, axis_length)
    return image
