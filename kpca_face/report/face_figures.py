"""Figures of the learned subspace: components as faces, reconstructed test faces, and 2-D projections."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from kpca_face.report.figure_layout import (
    add_legend,
    compute_column_count,
    compute_title_height,
    create_figure,
    create_subplots,
    get_character_width,
    get_line_height,
    get_panel_width,
    limit_panels,
    set_ticks,
    wrap_title,
)
from kpca_face.report.figure_style import (
    MARKERS,
    CaptionedFigure,
)
from kpca_face.report.formatting import format_threshold
from kpca_face.report.language import join_sentences, translate
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.columns import Row

TILE_GAP_RATIO = 0.06  # of a face's width
MAX_TILE_CHARACTERS = 14
MIN_TILE_CHARACTERS = 7  # Reconstructions use two columns of panels only if their tiles are this wide.
MOSAIC_MARGIN_CHARACTERS = 3
TITLE_PADDING_LINES = 0.8
COLUMN_LABEL_LINES = 1.5
RECONSTRUCTION_MARGIN_LINES = 3.5  # for two lines of column labels and the padding of the title
MAX_TWO_COLUMN_PANELS = 4
MIN_PROJECTION_CHARACTERS = 24
PROJECTION_MARGIN_CHARACTERS = 5
PROJECTION_MARKER_SCALE = 0.9  # relative to `lines.markersize`


def plot_face_figures(summary: ResultSummary) -> dict[str, CaptionedFigure]:
    """Return those of the "components", "rebuilt" and "projections" figures that have data, keyed by file stem."""
    figures = {}
    if methods := _list_methods_with_array(summary, "components"):
        figures["components"] = _plot_components(summary, methods)
    if methods := _list_methods_with_array(summary, "rebuilt"):
        figures["rebuilt"] = _plot_reconstructions(summary, methods)
    if projection_rows := summary.results.rows("projections.csv"):
        figures["projections"] = _plot_projections(projection_rows, summary.methods)
    return figures


def _get_method_array(summary: ResultSummary, kind: str, method: str) -> Any:
    """Return the array of the given `kind` that thumbnails.npz holds for `method`, or None."""
    return summary.results.image_store.get_method_array(kind, summary.methods.index(method))


def _list_methods_with_array(summary: ResultSummary, kind: str) -> list[str]:
    """Return the methods for which thumbnails.npz holds an array of the given `kind`."""
    return [method for method in summary.methods if _get_method_array(summary, kind, method) is not None]


def _plot_components(summary: ResultSummary, methods: list[str]) -> CaptionedFigure:
    """Plot each method's mean face and components: one row of eigenfaces, or two rows of pre-images."""
    rows_by_method = {method: _list_component_images(summary, method) for method in methods}
    column_count = max(len(image_rows[0]) for image_rows in rows_by_method.values())
    column_labels = [translate("mean"), *map(str, range(1, column_count))]
    tile_width = _compute_tile_width(column_count)
    heights = []
    for image_rows in rows_by_method.values():
        image_height, image_width = image_rows[0][0].shape
        heights.append(len(image_rows) * tile_width * get_character_width() * image_height / image_width)
    titles = [wrap_title(method, get_panel_width() - 2 * MOSAIC_MARGIN_CHARACTERS) for method in methods]
    title_height = sum(compute_title_height([title]) + TITLE_PADDING_LINES * get_line_height() for title in titles)
    figure = create_figure(sum(heights) + title_height + COLUMN_LABEL_LINES * get_line_height())
    figure.set_layout_engine("compressed")
    panels = figure.subplots(len(methods), height_ratios=heights, squeeze=False, gridspec_kw={"hspace": 0})
    for [axes], title, image_rows in zip(panels, titles, rows_by_method.values(), strict=True):
        row_labels = ["−", "+"] if len(image_rows) > 1 else []
        _draw_mosaic(axes, image_rows, column_labels, row_labels, tile_width)
        axes.set_title(title)
    for [axes] in panels[:-1]:
        axes.set_xticks([])
    caption = translate(
        "The mean face and the leading components on the first split: eigenfaces for a linear kernel, and for any "
        "other on pixels, the pre-images two standard deviations below (−) and above (+) the mean."
    )
    return CaptionedFigure(figure, caption)


def _list_component_images(summary: ResultSummary, method: str) -> list[list[np.ndarray]]:
    """Return the one or two rows of images of `method`, each with the mean face before the components."""
    # The shape is (1 or 2, component_count, height, width).
    component_rows = _get_method_array(summary, "components", method).astype(float)
    if len(component_rows) == 1:  # Eigenfaces are signed, so zero is mapped to medium gray.
        max_magnitudes = np.abs(component_rows).max(axis=(2, 3), keepdims=True)
        component_rows = 0.5 + 0.5 * component_rows / max_magnitudes
    [mean_face] = _get_method_array(summary, "mean", method)
    return [[mean_face, *components] for components in component_rows]


def _compute_tile_width(tiles_per_row: int, column_count: int = 1) -> float:
    """Return the width in characters of one face, in a figure with `column_count` columns of mosaics."""
    return min((get_panel_width(column_count) - MOSAIC_MARGIN_CHARACTERS) / tiles_per_row, MAX_TILE_CHARACTERS)


def _plot_reconstructions(summary: ResultSummary, methods: list[str]) -> CaptionedFigure:
    """Plot one panel per method, with a row for each test face and a column for each threshold's reconstruction."""
    # Each face has one input image, or two if the test images are degraded.
    input_count, face_count, image_height, image_width = _get_method_array(summary, "tested", methods[0]).shape
    input_labels = [translate("photo"), translate("degraded")][:input_count]
    methods, note = limit_panels(methods, methods)
    tiles_per_row = input_count + max(len(summary.thresholds_by_method[method]) for method in methods)
    column_count = compute_column_count(len(methods), min_width=MIN_TILE_CHARACTERS * tiles_per_row)
    tile_width = _compute_tile_width(tiles_per_row, column_count)
    mosaic_height = face_count * tile_width * get_character_width() * image_height / image_width
    panel_height = mosaic_height + RECONSTRUCTION_MARGIN_LINES * get_line_height()
    figure, panels = create_subplots(methods, column_count, panel_height, margin_width=MOSAIC_MARGIN_CHARACTERS)
    figure.set_layout_engine("compressed")
    for [axes], method in zip(panels, methods, strict=True):
        component_counts = _get_method_array(summary, "counts", method)
        threshold_labels = [
            f"{format_threshold(threshold)}\n({component_count})"
            for threshold, component_count in zip(summary.thresholds_by_method[method], component_counts, strict=True)
        ]
        inputs = _get_method_array(summary, "tested", method)
        reconstructions = _get_method_array(summary, "rebuilt", method)
        image_columns = np.concatenate([inputs, reconstructions])
        _draw_mosaic(axes, image_columns.swapaxes(0, 1), input_labels + threshold_labels, [], tile_width)
    if len(methods) == 1:
        caption = translate(
            "Test faces rebuilt from {method}'s components at each threshold, with the number kept.", method=methods[0]
        )
    else:
        caption = translate("Test faces rebuilt from their components at each threshold, with the number kept.")
    return CaptionedFigure(figure, join_sentences([caption, note]))


def _draw_mosaic(
    axes: Axes, image_rows: Any, column_labels: Sequence[str], row_labels: Sequence[str], tile_width: float
) -> None:
    """Draw rows of gray images with values from 0 to 1 as one image, each `tile_width` characters wide.

    Separate axes per image would take seconds.
    """
    image_height, image_width = np.max([images[0].shape for images in image_rows], axis=0)
    gap = max(round(TILE_GAP_RATIO * image_width), 1)
    row_stride = image_height + gap
    column_stride = image_width + gap
    mosaic = np.ones((row_stride * len(image_rows), column_stride * len(column_labels)))
    for row, images in enumerate(image_rows):
        for column, image in enumerate(images):
            top = row * row_stride
            left = column * column_stride
            mosaic[top : top + image.shape[0], left : left + image.shape[1]] = image
    axes.imshow(mosaic, cmap="gray", vmin=0, vmax=1, interpolation="none")
    column_centers = column_stride * np.arange(len(column_labels)) + image_width / 2
    set_ticks(axes.xaxis, column_centers, column_labels, int(tile_width * len(column_labels)))
    axes.set_yticks(row_stride * np.arange(len(row_labels)) + image_height / 2, row_labels)
    axes.tick_params(which="both", length=0)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)


def _plot_projections(projection_rows: list[Row], method_order: list[str]) -> CaptionedFigure:
    """Plot the rows of projections.csv: one panel per method, with each image at its first two components."""
    rows_by_method = defaultdict(list)
    for row in sorted(projection_rows, key=lambda row: (method_order.index(row["method"]), row["image"])):
        rows_by_method[row["method"]].append(row)
    methods, note = limit_panels(list(rows_by_method), list(rows_by_method))
    # Sorting by length first puts "s2" before "s10".
    people = sorted({row["person"] for row in projection_rows}, key=lambda person: (len(person), person))
    marker_size = PROJECTION_MARKER_SCALE * rcParams["lines.markersize"]
    style_by_person: dict[str, Any] = {
        person: {
            "color": colormaps["tab10"](index),
            "marker": MARKERS[index],
            "linestyle": "",
            "markersize": marker_size,
        }
        for index, person in enumerate(people)
    }
    max_columns = 3 if len(methods) > MAX_TWO_COLUMN_PANELS else 2
    column_count = compute_column_count(len(methods), max_columns, MIN_PROJECTION_CHARACTERS)
    figure, panels = create_subplots(methods, column_count, margin_width=PROJECTION_MARGIN_CHARACTERS)
    for [axes], method in zip(panels, methods, strict=True):
        points_by_series = defaultdict(list)
        for row in rows_by_method[method]:
            points_by_series[row["person"], row["role"]].append((row["first"], row["second"]))
        for (person, role), points in sorted(points_by_series.items()):
            x_values, y_values = np.transpose(points)
            fill_color = "none" if role == "test" else None
            axes.plot(x_values, y_values, markerfacecolor=fill_color, markeredgewidth=0.8, **style_by_person[person])
        axes.set(xlabel=translate("Component 1"), ylabel=translate("Component 2"), xticks=[], yticks=[])
    add_legend(figure, [Line2D([], [], **style_by_person[person]) for person in people], people, note)
    caption = translate(
        "Faces of {count} people on the first two principal components of the first split. "
        "Training images are filled, and test images hollow.",
        count=len(people),
    )
    return CaptionedFigure(figure, caption)
