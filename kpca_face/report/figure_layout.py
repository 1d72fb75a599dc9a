"""The sizes, panels, labels and legends of figures, derived from the current rcParams.

Every figure has the width of `figure.figsize`. Its height is that of one full-width panel: further rows of panels,
rotated labels and the legend add to it. Text is estimated in characters and lines, which avoids rendering it.
"""

import math
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import FormatStrFormatter, NullFormatter

from kpca_face.report.language import join_items, translate
from kpca_face.utils.text import escape_control_characters

POINTS_PER_INCH = 72
CHARACTER_WIDTH_EMS = 0.58
LINE_HEIGHT_EMS = 1.36
LABEL_SIZE_KEYS: Any = ("axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize")
WIDE_CHARACTER_PADDING = "\0"  # Labels never contain it, because control characters are escaped.
NO_BREAK_SPACE = "\xa0"
LEADING_PUNCTUATION_PATTERN = re.compile("\n([），。、：；]+)")  # Chinese punctuation that must not start a line
GRID_HEIGHT_RATIO = 0.75  # of the style's height, for panels that are side by side
LEGEND_LINE_SPACING = 1.1
X_AXIS_LINES = 2.5  # the height of the tick labels and the axis label
Y_AXIS_CHARACTERS = 10  # the width of the tick labels and the axis label
MIN_PANEL_CHARACTERS = 40
LEGEND_HANDLE_CHARACTERS = 9
ROTATED_LABEL_CHARACTERS = 2  # the length of axis that a rotated label or a y label occupies
MIN_LABEL_GAP_CHARACTERS = 0.7
MAX_SHORT_LABEL_CHARACTERS = 4  # Rotating such short labels would save no space.
MAX_SLANTED_LABEL_CHARACTERS = 12  # Longer labels are vertical, because they would extend beyond the y axis.
SLANT_DEGREES = 50
MIN_TICK_SPACING = 0.07  # as a fraction of the axis length
MIN_RELATIVE_TICK_SPACING = 0.4  # as a fraction of even spacing, for axes with many values
MAX_PANELS = 24
MAX_LISTED_NAMES = 3


def get_figure_width() -> float:
    """Return the width of every figure in inches."""
    return rcParams["figure.figsize"][0]


def get_figure_height() -> float:
    """Return the height in inches of one full-width panel with its axis labels."""
    return rcParams["figure.figsize"][1]


def get_font_size() -> float:
    """Return the size in points of the largest of the axis labels, tick labels and legend entries."""
    return max(FontProperties(size=rcParams[key]).get_size_in_points() for key in LABEL_SIZE_KEYS)


def get_character_width() -> float:
    """Return the mean width of a label's narrow characters in inches."""
    return CHARACTER_WIDTH_EMS * get_font_size() / POINTS_PER_INCH


def get_line_height() -> float:
    """Return the height of one line of a label in inches."""
    return LINE_HEIGHT_EMS * get_font_size() / POINTS_PER_INCH


def get_panel_width(column_count: int = 1) -> int:
    """Return the width in characters of one of `column_count` columns of a figure."""
    return int(get_figure_width() / get_character_width() / column_count)


def compute_column_count(panel_count: int, max_columns: int = 2, min_width: int = MIN_PANEL_CHARACTERS) -> int:
    """Return how many of `panel_count` panels fit side by side, if each needs `min_width` characters."""
    return max(min(panel_count, max_columns, get_panel_width() // min_width), 1)


def compute_display_width(text: str) -> int:
    """Return the width of the longest line of `text` in narrow characters. A wide East Asian one counts as two."""
    return max(len(line) for line in _pad_wide_characters(text).split("\n"))


def compute_text_height(labels: Sequence[str]) -> float:
    """Return the height in inches of the tallest of `labels`."""
    return get_line_height() * max(label.count("\n") + 1 for label in labels)


def compute_title_height(titles: Sequence[str]) -> float:
    """Return the height in inches of the tallest of `titles`."""
    return compute_text_height(titles) * _get_title_scale()


def wrap_label(label: str, max_width: int) -> str:
    """Return `label` with its control characters escaped, wrapped to about `max_width` narrow characters per line."""
    padded_text = _pad_wide_characters(escape_control_characters(label))
    padded_text = padded_text.replace(" %", f"{NO_BREAK_SPACE}%")  # A percent sign must not be alone on a line.
    wrapped_text = textwrap.fill(padded_text, max(max_width, 1))
    wrapped_text = wrapped_text.replace(WIDE_CHARACTER_PADDING, "").replace(NO_BREAK_SPACE, " ")
    wrapped_text = LEADING_PUNCTUATION_PATTERN.sub(r"\1\n", wrapped_text)
    return "\n".join(line for line in wrapped_text.split("\n") if line)


def wrap_title(title: str, max_width: int) -> str:
    """Return `title` wrapped to the width of `max_width` label characters. A title's font can be larger."""
    return wrap_label(title, int(max_width / _get_title_scale()))


def format_omitted_names(names: Sequence[str]) -> str:
    """Return the first `MAX_LISTED_NAMES` of `names` and the number of others, as in "a, b, c and 2 more"."""
    listed_names = join_items(names[:MAX_LISTED_NAMES])
    if len(names) <= MAX_LISTED_NAMES:
        return listed_names
    return translate("{names} and {count} more", names=listed_names, count=len(names) - MAX_LISTED_NAMES)


def limit_panels[T](items: Sequence[T], names: Sequence[str]) -> tuple[list[T], str]:
    """Return the first `MAX_PANELS` of `items`, and a note that lists the `names` of any others."""
    note = ""
    if omitted_names := names[MAX_PANELS:]:
        note = translate("Only in the table: {names}.", names=format_omitted_names(omitted_names))
    return list(items[:MAX_PANELS]), note


def create_figure(height: float) -> Figure:
    """Create an empty figure with the style's width, a constrained layout, and `height` in inches."""
    return Figure(figsize=(get_figure_width(), height), layout="constrained")


def increase_height(figure: Any, height: float) -> None:
    """Make `figure` taller by `height` inches."""
    figure.set_figheight(figure.get_figheight() + height)


def create_subplots(
    titles: Sequence[str],
    column_count: int = 1,
    panel_height: float | None = None,
    height_ratios: Sequence[float] = (1,),
    margin_width: int = Y_AXIS_CHARACTERS,
) -> tuple[Figure, list[list[Axes]]]:
    """Create a figure with one panel for each of `titles`.

    Parameters
    ----------
    titles : sequence of str
        The title of a single panel is not shown.
    column_count : int
    panel_height : float, optional
        In inches, without the title. The default is the style's height, times `GRID_HEIGHT_RATIO` in several columns.
    height_ratios : sequence of float
        The height of each of a panel's stacked axes, as a fraction of `panel_height`.
    margin_width : int
        The number of characters of each panel's width that its title cannot use.

    Returns
    -------
    figure : Figure
    panels : list of list of Axes
        For each title, its axes from top to bottom.
    """
    if panel_height is None:
        panel_height = get_figure_height() if column_count == 1 else GRID_HEIGHT_RATIO * get_figure_height()
    row_count = math.ceil(len(titles) / column_count)
    row_height = panel_height * sum(height_ratios)
    wrapped_titles = [""]
    if len(titles) > 1:
        wrapped_titles = [wrap_title(title, get_panel_width(column_count) - margin_width) for title in titles]
        row_height += compute_title_height(wrapped_titles)
    figure = create_figure(row_height * row_count)
    axes_per_panel = len(height_ratios)
    grid = figure.add_gridspec(row_count * axes_per_panel, column_count, height_ratios=[*height_ratios] * row_count)
    panels = []
    for index, title in enumerate(wrapped_titles):
        row, column = divmod(index, column_count)
        panel = [figure.add_subplot(grid[row * axes_per_panel + offset, column]) for offset in range(axes_per_panel)]
        panel[0].set_title(title)
        panels.append(panel)
    return figure, panels


def estimate_axis_length(axis: Any) -> int:
    """Return the length in characters of `axis`, which belongs to a panel of `create_subplots`."""
    axes = axis.axes
    grid = axes.get_gridspec()
    if axis.axis_name == "x":
        return get_panel_width(grid.ncols) - Y_AXIS_CHARACTERS
    height_ratios = grid.get_height_ratios()
    height_fraction = height_ratios[axes.get_subplotspec().rowspan.start] / sum(height_ratios)
    height = height_fraction * axes.figure.get_figheight() - X_AXIS_LINES * get_line_height()
    if title := axes.get_title(rcParams["axes.titlelocation"]):
        height -= compute_title_height([title])
    return int(height / get_character_width())


def set_axis_labels(axes: Axes, x_label: str = "", y_label: str = "") -> None:
    """Set the labels of `axes`, wrapped to each axis. Call this before anything increases the figure's height."""
    axes.set_xlabel(wrap_label(x_label, estimate_axis_length(axes.xaxis)))
    axes.set_ylabel(wrap_label(y_label, estimate_axis_length(axes.yaxis)))


def add_legend(figure: Figure, handles: Sequence[Any], names: Sequence[str], note: str = "") -> None:
    """Add a legend below `figure` with `note` as its title, and increase the figure's height to contain it."""
    figure_width = get_panel_width()
    label_width = get_panel_width(compute_column_count(len(names))) - LEGEND_HANDLE_CHARACTERS
    labels = [wrap_label(name, label_width) for name in names]
    column_width = max(map(compute_display_width, labels)) + LEGEND_HANDLE_CHARACTERS
    column_count = compute_column_count(len(labels), len(labels), column_width)
    title = wrap_label(note, figure_width - LEGEND_HANDLE_CHARACTERS)
    line_counts = [label.count("\n") + 1 for label in labels]
    line_count = max(sum(column) for column in np.array_split(line_counts, column_count)) + len(title.splitlines())
    increase_height(figure, LEGEND_LINE_SPACING * get_line_height() * line_count)
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count, handlelength=3, title=title or None)


def compute_axis_positions(values: Sequence[Any]) -> np.ndarray:
    """Return a position from 0 to 1 for each of the ascending `values`.

    The scale is the first of linear, logarithmic and evenly spaced that keeps adjacent ticks apart. Names are
    centered in bands of equal width.
    """
    if isinstance(values[0], str):
        return (np.arange(len(values)) + 0.5) / len(values)
    scales = [np.array(values, float)]
    if values[0] > 0:
        scales.append(np.log(values))
    min_spacing = min(MIN_RELATIVE_TICK_SPACING / len(values), MIN_TICK_SPACING)
    for scale in scales:
        positions = _rescale_to_unit_interval(scale)
        if np.diff(positions).min(initial=1) >= min_spacing:
            return positions
    return _rescale_to_unit_interval(np.arange(len(values)))


def set_ticks(axis: Any, positions: Any, labels: Sequence[str], axis_length: int) -> None:
    """Set as many ticks as fit on `axis`, which has its final limits and is `axis_length` characters long.

    Long x labels that would overlap are rotated, and the figure's height increases to contain them.
    """
    offsets = np.asarray(positions) * axis_length / np.ptp(axis.get_view_interval())
    label_widths = [compute_display_width(label) for label in labels]
    is_crowded = any(_do_labels_overlap(offsets, label_widths, *pair) for pair in pairwise(range(len(labels))))
    is_rotated = axis.axis_name == "x" and is_crowded and max(label_widths) > MAX_SHORT_LABEL_CHARACTERS
    text_options = {}
    if is_rotated:
        labels = [label.replace("\n", " ") for label in labels]
        text_options = _reserve_rotated_labels(axis.axes, max(map(compute_display_width, labels)))
    if is_rotated or axis.axis_name == "y":
        label_widths = [ROTATED_LABEL_CHARACTERS] * len(labels)
    shown_indices = [0]
    for index in range(1, len(labels)):
        if not _do_labels_overlap(offsets, label_widths, shown_indices[-1], index):
            shown_indices.append(index)
    shown_positions = [positions[index] for index in shown_indices]
    shown_labels = [labels[index] for index in shown_indices]
    axis.set_ticks(shown_positions, shown_labels, **text_options)
    axis.minorticks_off()


def set_log_scale(axis: Any) -> None:
    """Make `axis` logarithmic with plain tick labels. The default labels need the mathematical text that is off."""
    axis.axes.set(**{f"{axis.axis_name}scale": "log"})
    axis.set_major_formatter(FormatStrFormatter("%g"))
    axis.set_minor_formatter(NullFormatter())


def _do_labels_overlap(offsets: np.ndarray, widths: Sequence[int], left_index: int, right_index: int) -> bool:
    """Return whether two labels are too close, given all labels' centers and `widths` in characters."""
    min_distance = (widths[left_index] + widths[right_index]) / 2 + MIN_LABEL_GAP_CHARACTERS
    return offsets[right_index] - offsets[left_index] < min_distance


def _reserve_rotated_labels(axes: Any, label_width: int) -> dict[str, Any]:
    """Add the height of rotated labels of `label_width` characters to the figure, and return their text options."""
    # Each panel of a row adds its share of the height.
    increase_height(axes.figure, label_width * get_character_width() / axes.get_gridspec().ncols)
    if label_width > MAX_SLANTED_LABEL_CHARACTERS:
        return {"rotation": 90}
    return {"rotation": SLANT_DEGREES, "ha": "right", "rotation_mode": "anchor"}


def _get_title_scale() -> float:
    """Return the font size of titles relative to that of labels."""
    return FontProperties(size=rcParams["axes.titlesize"]).get_size_in_points() / get_font_size()


def _pad_wide_characters(text: str) -> str:
    """Return `text` with `WIDE_CHARACTER_PADDING` after each wide character, so that its length is its width."""
    return "".join(
        character + WIDE_CHARACTER_PADDING if unicodedata.east_asian_width(character) in ("W", "F") else character
        for character in text
    )


def _rescale_to_unit_interval(values: np.ndarray) -> np.ndarray:
    """Map the ascending `values` linearly to the range 0 to 1."""
    return (values - values[0]) / (np.ptp(values) or 1)
