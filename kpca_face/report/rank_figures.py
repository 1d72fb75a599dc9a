"""The critical-difference diagram (Demšar, 2006). Coordinates are in inches from the top left corner."""

import math
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from kpca_face.report.figure_layout import (
    compute_display_width,
    create_figure,
    get_character_width,
    get_figure_width,
    get_line_height,
    wrap_label,
)
from kpca_face.report.figure_style import CaptionedFigure
from kpca_face.report.language import translate
from kpca_face.report.rank_tables import get_post_hoc_test_name
from kpca_face.report.ranking import Ranking

MAX_LABEL_WIDTH_FRACTION = 0.3  # of the figure's width, for the labels on each side
LABEL_GAP_CHARACTERS = 2
TICK_LABEL_CHARACTERS = 3
# Vertical positions and distances, in lines of text.
SCALE_BAR_LINE = 1.5
AXIS_LINE = 3.4
TICK_LENGTH_LINES = 0.25
BAR_SPACING_LINES = 0.5
LABEL_SPACING_LINES = 0.4
THIN_LINE_STYLE: Any = {"color": "black", "linewidth": 0.8, "marker": "", "linestyle": "-"}
BAR_STYLE: Any = THIN_LINE_STYLE | {"linewidth": 3, "solid_capstyle": "projecting"}


class _Label(NamedTuple):
    """The wrapped text that names the method at `rank`."""

    rank: float
    text: str


class _RankAxis(NamedTuple):
    """The horizontal extent of the axis, which runs from rank 1 to `max_rank`."""

    left: float
    right: float
    max_rank: int

    def compute_position(self, rank: float) -> float:
        """Return the x coordinate of `rank`."""
        return self.left + (self.right - self.left) * (rank - 1) / (self.max_rank - 1)


def plot_critical_difference(ranking: Ranking) -> CaptionedFigure:
    """Plot each method's mean rank on an axis, and join the methods that do not differ significantly."""
    width = get_figure_width()
    max_label_characters = int(MAX_LABEL_WIDTH_FRACTION * width / get_character_width())
    labels = [
        _Label(rank, wrap_label(f"{method} ({rank:.2f})", max_label_characters))
        for method, rank in ranking.mean_ranks.items()
    ]
    # On each side the outermost method has the top label, so that no lines cross.
    left_count = math.ceil(len(labels) / 2)
    left_labels = labels[:left_count]
    right_labels = list(reversed(labels[left_count:]))
    max_rank = len(labels)
    if ranking.friedman:  # With few datasets, the critical difference exceeds the range of the ranks.
        max_rank = max(max_rank, math.ceil(1 + ranking.critical_difference))
    axis = _RankAxis(_compute_margin(left_labels), width - _compute_margin(right_labels), max_rank)
    figure = create_figure(get_line_height())  # The height is set when the labels are laid out.
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    _draw_scale_bar(axes, axis, ranking)
    _draw_rank_axis(axes, axis)
    label_top = _draw_bars(axes, axis, ranking)
    left_bottom = _draw_labels(axes, axis, left_labels, label_top, is_left=True)
    right_bottom = _draw_labels(axes, axis, right_labels, label_top, is_left=False)
    height = max(left_bottom, right_bottom)
    figure.set_figheight(height)
    axes.set(xlim=(0, width), ylim=(height, 0))
    return CaptionedFigure(figure, _build_caption(ranking))


def _compute_margin(labels: list[_Label]) -> float:
    """Return the width that `labels` require beside the axis."""
    line_widths = [compute_display_width(line) for label in labels for line in label.text.split("\n")]
    return (max(line_widths) + 2 * LABEL_GAP_CHARACTERS) * get_character_width()


def _draw_scale_bar(axes: Axes, axis: _RankAxis, ranking: Ranking) -> None:
    """Draw the length of the critical difference above the axis, or state that there is no test."""
    line_height = get_line_height()
    y = SCALE_BAR_LINE * line_height
    if ranking.friedman is None:
        center = get_figure_width() / 2
        axes.text(center, y, translate("Mean rank (too few data sets for a test)"), ha="center", va="bottom")
        return
    ends = [axis.left, axis.compute_position(1 + ranking.critical_difference)]
    axes.plot(ends, [y, y], **THIN_LINE_STYLE | {"marker": "|"})
    label = translate("Critical difference {value:.2f}", value=ranking.critical_difference)
    label_width = (compute_display_width(label) + LABEL_GAP_CHARACTERS) * get_character_width()
    label_left = min(axis.left, get_figure_width() - label_width)
    axes.text(label_left, y - TICK_LENGTH_LINES * line_height, label, va="bottom")


def _draw_rank_axis(axes: Axes, axis: _RankAxis) -> None:
    """Draw the axis with a tick at each rank, and as many tick labels as fit."""
    y = AXIS_LINE * get_line_height()
    tick_top = y - TICK_LENGTH_LINES * get_line_height()
    axes.plot([axis.left, axis.right], [y, y], **THIN_LINE_STYLE)
    tick_spacing = axis.compute_position(2) - axis.left
    label_step = math.ceil(TICK_LABEL_CHARACTERS * get_character_width() / tick_spacing)
    for rank in range(1, axis.max_rank + 1):
        x = axis.compute_position(rank)
        axes.plot([x, x], [tick_top, y], **THIN_LINE_STYLE)
        if (rank - 1) % label_step == 0:
            axes.text(x, tick_top, str(rank), ha="center", va="bottom")


def _list_bars(ranking: Ranking) -> list[tuple[float, float]]:
    """Return the lowest and highest rank of each bar: one for each clique, or the interval around the reference."""
    if ranking.friedman is None:
        return []
    mean_ranks = ranking.mean_ranks
    if ranking.reference and ranking.has_post_hoc_test:
        low = mean_ranks[ranking.reference] - ranking.critical_difference
        high = mean_ranks[ranking.reference] + ranking.critical_difference
        return [(max(low, 1), min(high, len(mean_ranks)))]
    return [(mean_ranks[clique[0]], mean_ranks[clique[-1]]) for clique in ranking.find_cliques()]


def _draw_bars(axes: Axes, axis: _RankAxis, ranking: Ranking) -> float:
    """Draw the result of `_list_bars` below the axis, and return the y coordinate below the bars."""
    spacing = BAR_SPACING_LINES * get_line_height()
    y = AXIS_LINE * get_line_height() + spacing
    for low, high in _list_bars(ranking):
        axes.plot([axis.compute_position(low), axis.compute_position(high)], [y, y], **BAR_STYLE)
        y += spacing
    return y


def _draw_labels(axes: Axes, axis: _RankAxis, labels: list[_Label], top: float, is_left: bool) -> float:
    """Draw `labels` on one side, from `top` downward, and return the y coordinate below them."""
    line_height = get_line_height()
    gap = get_character_width() * LABEL_GAP_CHARACTERS / 2
    offset = -gap if is_left else gap
    line_end = (axis.left if is_left else axis.right) + offset
    for rank, text in labels:
        label_height = (len(text.split("\n")) + LABEL_SPACING_LINES) * line_height
        x = axis.compute_position(rank)
        y = top + label_height / 2
        axes.plot([x, x, line_end], [AXIS_LINE * line_height, y, y], **THIN_LINE_STYLE)
        axes.text(line_end + offset, y, text, ha="right" if is_left else "left", va="center")
        top += label_height
    return top


def _build_caption(ranking: Ranking) -> str:
    """Return the caption, which explains the bars."""
    if ranking.friedman is None:
        return translate("Mean ranks, where 1 is best. There are too few data sets to test their differences.")
    if not ranking.friedman.is_significant:
        return translate("Mean ranks, where 1 is best. One bar joins all, since the Friedman test is not significant.")
    if ranking.reference:
        return translate(
            "Mean ranks, where 1 is best. The bar extends one critical difference to each side of {method}. "
            "Methods outside it differ significantly from {method}, by the {test} test at the 5% level.",
            method=ranking.reference,
            test=get_post_hoc_test_name(ranking),
        )
    return translate(
        "Mean ranks, where 1 is best. A bar joins methods that do not differ significantly, "
        "by the {test} test at the 5% level.",
        test=get_post_hoc_test_name(ranking),
    )
