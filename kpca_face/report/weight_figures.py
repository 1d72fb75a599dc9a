"""The figure of learned kernel weights, with their spread over the splits."""

from collections import defaultdict
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from kpca_face.report.figure_layout import (
    MAX_PANELS,
    compute_display_width,
    compute_text_height,
    compute_title_height,
    create_figure,
    format_omitted_names,
    get_line_height,
    get_panel_width,
    wrap_label,
    wrap_title,
)
from kpca_face.report.figure_style import (
    CaptionedFigure,
    get_color,
    get_thin_line_width,
)
from kpca_face.report.formatting import format_grid_point
from kpca_face.report.language import join_sentences, translate
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.result_store.columns import Row
from kpca_face.result_store.manifest import CellKey

MAX_PANELS_PER_ROW = 6
MIN_PANEL_CHARACTERS = 13
PANEL_GAP_CHARACTERS = 3
MAX_TITLE_LINES = 4
TERM_LABEL_WIDTH_RATIO = 0.41  # of the figure's width
ROW_PADDING_LINES = 0.35
AXIS_MARGIN_LINES = 3.5  # for the x axis and the padding of the titles
X_LIMIT_RATIO = 1.08  # of the largest weight
TICK_INTERVAL_CHARACTERS = 4
MAX_TICK_INTERVALS = 5
BAR_HEIGHT = 0.7
BAR_COLOR_INDEX = -1  # The first default color is black, which would hide the range.


class WeightPanel(NamedTuple):
    """The learned weights of one cell. `percentages` has a row for each split and a column for each of `terms`."""

    title: str
    terms: tuple[str, ...]
    percentages: np.ndarray


def plot_weight_figures(summary: ResultSummary) -> dict[str, CaptionedFigure]:
    """Return the "weights" figure keyed by its file stem, or nothing if no method learned several weights.

    Panels with the same terms are side by side, and share their labels and their scale.
    """
    panels = collect_weight_panels(summary)
    if not panels:
        return {}
    omitted_titles = [panel.title for panel in panels[MAX_PANELS:]]
    panels_by_terms = defaultdict(list)
    for panel in panels[:MAX_PANELS]:
        panels_by_terms[panel.terms].append(panel)
    panel_rows: list[tuple[WeightPanel, ...]] = []
    for matching_panels in panels_by_terms.values():
        panel_rows.extend(batched(matching_panels, _compute_panels_per_row(matching_panels), strict=False))
    heights = [_compute_row_height(panel_row) for panel_row in panel_rows]
    figure = create_figure(sum(heights))
    grid = figure.add_gridspec(len(panel_rows), height_ratios=heights)
    for row_index, panel_row in enumerate(panel_rows):
        _draw_panel_row(figure.add_subfigure(grid[row_index]), panel_row)
    sentences = [
        translate(
            "The learned weight of each kernel term, scaled to unit variance, as a percentage of their sum. "
            "A bar is the mean over the splits, and a line spans the lowest and the highest weight."
        )
    ]
    if omitted_titles:
        sentences.append(translate("Only in weights.csv: {names}.", names=format_omitted_names(omitted_titles)))
    return {"weights": CaptionedFigure(figure, join_sentences(sentences))}


def collect_weight_panels(summary: ResultSummary) -> list[WeightPanel]:
    """Return a panel for each method and grid point in weights.csv, at the method's highest threshold.

    A title names only the axes that change the method's weights, so an axis such as `classifier` adds no panels.
    """
    rows_by_cell: defaultdict[CellKey, list[Row]] = defaultdict(list)
    for row in summary.results.rows("weights.csv"):
        rows_by_cell[summary.manifest.get_cell_key(row)].append(row)
    panels_by_title = {}
    for method, thresholds in summary.thresholds_by_method.items():
        rows_by_accuracy = {}
        for grid_point in summary.list_grid_points(method):
            accuracy = summary.get_accuracy(method, thresholds[-1], grid_point)
            rows = rows_by_cell[summary.manifest.get_cell_key(accuracy.runs[0])]
            if len(rows) > len(accuracy.runs):  # There are several terms.
                rows_by_accuracy[accuracy] = rows
        record = summary.manifest.methods[method]
        learner_axis = record.find_axis("weights")
        axes = [axis for axis in record.axes if axis != learner_axis and _changes_weights(axis, rows_by_accuracy)]
        for accuracy, rows in rows_by_accuracy.items():
            learner = accuracy.grid_point[learner_axis] if learner_axis else record.weight_learner
            title = method if learner == method else f"{method}: {learner}"
            if axes:
                title += ", " + format_grid_point({axis: accuracy.grid_point[axis] for axis in axes})
            percentages = np.reshape([100 * row["share"] for row in rows], (len(accuracy.runs), -1))
            terms = tuple(row["term"] for row in rows[: percentages.shape[1]])
            panels_by_title[title] = WeightPanel(title, terms, percentages)
    return list(panels_by_title.values())


def _changes_weights(axis: str, rows_by_accuracy: dict[Accuracy, list[Row]]) -> bool:
    """Return whether two cells that differ only on `axis` have different weights."""
    shares_by_other_values: dict[tuple[Any, ...], list[float]] = {}
    for accuracy, rows in rows_by_accuracy.items():
        other_values = tuple(value for name, value in accuracy.grid_point.items() if name != axis)
        shares = [row["share"] for row in rows]
        if shares_by_other_values.setdefault(other_values, shares) != shares:
            return True
    return False


def _wrap_terms(panel: WeightPanel) -> list[str]:
    """Return the wrapped label of each term of `panel`."""
    return [wrap_label(term, int(TERM_LABEL_WIDTH_RATIO * get_panel_width())) for term in panel.terms]


def _compute_plot_width(panel: WeightPanel) -> int:
    """Return the width in characters that remains beside the term labels of `panel`."""
    return get_panel_width() - max(map(compute_display_width, _wrap_terms(panel)))


def _compute_panels_per_row(panels: list[WeightPanel]) -> int:
    """Return how many of `panels`, which have the same terms, fit side by side with legible titles."""
    title_width = max(compute_display_width(panel.title) for panel in panels) // MAX_TITLE_LINES
    panel_width = max(title_width + PANEL_GAP_CHARACTERS, MIN_PANEL_CHARACTERS)
    return min(max(_compute_plot_width(panels[0]) // panel_width, 1), MAX_PANELS_PER_ROW)


def _compute_axis_length(panels: tuple[WeightPanel, ...]) -> int:
    """Return the length in characters of each x axis in a row of `panels`."""
    return _compute_plot_width(panels[0]) // len(panels) - PANEL_GAP_CHARACTERS


def _wrap_titles(panels: tuple[WeightPanel, ...]) -> list[str]:
    """Return the title of each of `panels`, wrapped to its share of the row's width."""
    return [wrap_title(panel.title, _compute_axis_length(panels)) for panel in panels]


def _compute_row_height(panels: tuple[WeightPanel, ...]) -> float:
    """Return the height in inches of a row of `panels`, with their titles and x axis."""
    term_height = compute_text_height(_wrap_terms(panels[0])) + ROW_PADDING_LINES * get_line_height()
    margin_height = compute_title_height(_wrap_titles(panels)) + AXIS_MARGIN_LINES * get_line_height()
    return len(panels[0].terms) * term_height + margin_height


def _draw_panel_row(subfigure: SubFigure, panels: tuple[WeightPanel, ...]) -> None:
    """Draw `panels`, which have the same terms, side by side in `subfigure`."""
    [axes_row] = subfigure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)
    for axes, panel, title in zip(axes_row, panels, _wrap_titles(panels), strict=True):
        _draw_weights(axes, panel.percentages)
        axes.set_title(title)
    labels = _wrap_terms(panels[0])
    largest_percentage = max(panel.percentages.max() for panel in panels)
    first_axes = axes_row[0]
    first_axes.set_yticks(range(len(labels)), labels)
    first_axes.set(xlim=(0, X_LIMIT_RATIO * largest_percentage), ylim=(len(labels) - 0.5, -0.5))
    interval_count = min(_compute_axis_length(panels) // TICK_INTERVAL_CHARACTERS, MAX_TICK_INTERVALS)
    first_axes.xaxis.set_major_locator(MaxNLocator(interval_count, steps=[1, 2, 5]))
    axes_row[len(panels) // 2].set_xlabel(translate("Weight, %"))


def _draw_weights(axes: Axes, percentages: np.ndarray) -> None:
    """Draw each term's mean of `percentages` as a bar, and its range over the splits as a line."""
    positions = range(percentages.shape[1])
    lowest = percentages.min(axis=0)
    highest = percentages.max(axis=0)
    axes.barh(positions, percentages.mean(axis=0), height=BAR_HEIGHT, color=get_color(BAR_COLOR_INDEX))
    axes.errorbar(
        (lowest + highest) / 2,
        positions,
        xerr=(highest - lowest) / 2,
        fmt="none",
        ecolor=rcParams["text.color"],
        elinewidth=get_thin_line_width(),
        capsize=1.5,
    )
    axes.yaxis.minorticks_off()
    axes.grid(axis="x", visible=True)
