"""Figures that explain a method's errors: the eigenvalue spectrum, the cumulative match and the confusion matrix."""

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.font_manager import font_scalings
from matplotlib.ticker import MaxNLocator

from kpca_face.report.error_analysis import ErrorAnalysis, compute_confusion_matrix
from kpca_face.report.figure_layout import (
    add_legend,
    compute_display_width,
    compute_text_height,
    create_figure,
    create_subplots,
    get_character_width,
    get_figure_width,
    get_font_size,
    get_line_height,
    get_panel_width,
    set_axis_labels,
    set_log_scale,
    wrap_label,
)
from kpca_face.report.figure_style import (
    CaptionedFigure,
    get_line_style,
)
from kpca_face.report.formatting import describe_cell, describe_threshold
from kpca_face.report.language import join_items, join_sentences, mark_for_translation, translate
from kpca_face.report.summary import ResultSummary
from kpca_face.result_store.columns import Row

MAX_RANK = 20
MAX_ANNOTATED_PEOPLE = 20  # A larger confusion matrix has no counts in its cells.
MIN_LINE_SPACING = 0.85  # of the normal line height, between the labels of adjacent people
COUNT_PADDING_CHARACTERS = 0.5
# These are the labels of the confusion matrix's columns that are not a person.
EXTRA_COLUMN_LABELS = (
    mark_for_translation("unknown"),
    mark_for_translation("no face"),
    mark_for_translation("someone else"),
)
PERSON_LABEL_WIDTH_RATIO = 0.25  # of the figure's width
CONFUSION_FONT_SIZE = "small"
CONFUSION_MARGIN_CHARACTERS = 6  # for the axis label and the ticks
COLORBAR_LINES = 5
CONFUSION_GAMMA = 0.4  # Errors are rare, so the color scale expands small shares.
DARK_CELL_PERCENT = 30  # A cell with a larger share needs white text.
# These are fractions of the axes' diagonal. The offset keeps different methods' markers apart.
SPECTRUM_MARKER_OFFSET = 0.03
SPECTRUM_MARKER_SPACING = 0.15


def plot_diagnostic_figures(summary: ResultSummary, analyses: list[ErrorAnalysis]) -> dict[str, CaptionedFigure]:
    """Return those of the "spectrum", "match" and "confusion" figures that the results support, keyed by file stem.

    The confusion matrix is that of the most accurate method in `analyses`.
    """
    figures = {}
    if spectrum_rows := summary.results.rows("spectrum.csv"):
        figures["spectrum"] = _plot_spectrum(spectrum_rows, summary.methods)
    methods = summary.manifest.methods
    scored_analyses = [analysis for analysis in analyses if methods[analysis.accuracy.method].has_scores]
    if scored_analyses and not summary.manifest.split.impostor_count:
        caption = _describe_match_thresholds(scored_analyses)
        omitted_methods = [analysis.accuracy.method for analysis in analyses if analysis not in scored_analyses]
        if omitted_methods:
            note = translate("Omitted, for lack of scores: {methods}.", methods=join_items(omitted_methods))
            caption = join_sentences([caption, note])
        figure = plot_cumulative_match(scored_analyses, summary.manifest.split.enrolled_person_count, summary.methods)
        figures["match"] = CaptionedFigure(figure, caption)
    if analyses:
        best_analysis = max(analyses, key=lambda analysis: analysis.accuracy.mean)
        figures["confusion"] = _plot_confusion_matrix(summary, best_analysis)
    return figures


def _describe_match_thresholds(analyses: list[ErrorAnalysis]) -> str:
    """Return the first sentence of the cumulative match figure's caption, with the threshold of each of `analyses`."""
    accuracies = [analysis.accuracy for analysis in analyses]
    if len({accuracy.threshold for accuracy in accuracies}) == 1:
        return translate("Cumulative match at {threshold}.", threshold=describe_threshold(accuracies[0].threshold))
    return translate(
        "Cumulative match of {cells}.", cells=join_items([describe_cell(accuracy) for accuracy in accuracies])
    )


def plot_cumulative_match(analyses: list[ErrorAnalysis], enrolled_count: int, methods: list[str]) -> Figure:
    """Plot the cumulative match curve of each of `analyses`, up to rank `enrolled_count` or `MAX_RANK`.

    `methods` lists all methods of the experiment, so that each has the same line style in every figure.
    """
    figure, [[axes]] = create_subplots([""])
    max_rank = min(enrolled_count, MAX_RANK)
    lines = []
    for analysis in analyses:
        line_style = get_line_style(methods.index(analysis.accuracy.method))
        lines += axes.plot(range(1, max_rank + 1), analysis.compute_cumulative_match(max_rank), **line_style)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
    set_axis_labels(axes, translate("Rank"), translate("Right person within this rank, %"))
    axes.grid(visible=True)
    add_legend(figure, lines, [analysis.accuracy.method for analysis in analyses])
    return figure


def _plot_spectrum(spectrum_rows: list[Row], methods: list[str]) -> CaptionedFigure:
    """Plot each component's share of the variance, from the rows of spectrum.csv."""
    figure, [[axes]] = create_subplots([""])
    line_by_method = {}
    for method_index, method in enumerate(methods):
        shares = [100 * row["share"] for row in spectrum_rows if row["method"] == method]
        if shares:
            markevery = (SPECTRUM_MARKER_OFFSET * method_index, SPECTRUM_MARKER_SPACING)
            [line] = axes.plot(range(1, len(shares) + 1), shares, markevery=markevery, **get_line_style(method_index))
            line_by_method[method] = line
    set_log_scale(axes.yaxis)
    set_axis_labels(axes, translate("Component"), translate("Share of the variance, %"))
    axes.grid(visible=True)
    add_legend(figure, list(line_by_method.values()), list(line_by_method))
    return CaptionedFigure(figure, translate("Each component's share of the variance, on the first split."))


def _plot_confusion_matrix(summary: ResultSummary, analysis: ErrorAnalysis) -> CaptionedFigure:
    """Plot the confusion matrix of `analysis`, colored by each cell's share of its row."""
    scale = font_scalings[CONFUSION_FONT_SIZE] * rcParams["font.size"] / get_font_size()
    max_label_width = int(PERSON_LABEL_WIDTH_RATIO * get_panel_width() / scale)
    names = [*summary.manifest.people, *map(translate, EXTRA_COLUMN_LABELS)]
    wrapped_names = [wrap_label(name, max_label_width) for name in names]
    label_width = scale * max(map(compute_display_width, wrapped_names)) + CONFUSION_MARGIN_CHARACTERS
    matrix_width = get_figure_width() - label_width * get_character_width()
    max_column_count = int(matrix_width / (scale * compute_text_height(wrapped_names) * MIN_LINE_SPACING))
    max_person_count = max(max_column_count - len(EXTRA_COLUMN_LABELS), 2)
    people, predicted_labels, counts = compute_confusion_matrix(summary, analysis, max_person_count)
    cell_width = matrix_width / len(predicted_labels)
    label_height = label_width * get_character_width()
    figure = create_figure(cell_width * len(people) + label_height + COLORBAR_LINES * get_line_height())
    axes = figure.add_subplot()
    shares = 100 * counts / counts.sum(axis=1, keepdims=True)
    norm = PowerNorm(CONFUSION_GAMMA, 0, 100)
    image = axes.imshow(shares, cmap="Blues", norm=norm, aspect="auto", interpolation="none")
    count_width = len(str(counts.max())) + COUNT_PADDING_CHARACTERS
    if len(people) <= MAX_ANNOTATED_PEOPLE and scale * count_width * get_character_width() <= cell_width:
        _draw_counts(axes, counts, shares)
    extra_labels = [translate(label) for label in predicted_labels[len(people) :]]
    tick_labels = [wrap_label(label, max_label_width) for label in [*people, *extra_labels]]
    axes.set_xticks(range(len(tick_labels)), tick_labels, rotation=90, fontsize=CONFUSION_FONT_SIZE)
    axes.set_yticks(range(len(people)), tick_labels[: len(people)], fontsize=CONFUSION_FONT_SIZE)
    axes.set(xlabel=translate("Answer"), ylabel=translate("Person"))
    axes.minorticks_off()
    axes.grid(visible=False)
    colorbar_label = wrap_label(
        translate("Share of the person's test images, %"), int(matrix_width / get_character_width())
    )
    figure.colorbar(image, location="bottom", aspect=40, pad=0.02, ticks=[0, 1, 5, 20, 50, 100], label=colorbar_label)
    return CaptionedFigure(figure, _build_confusion_caption(summary, analysis, len(people)))


def _draw_counts(axes: Axes, counts: np.ndarray, shares: np.ndarray) -> None:
    """Write each nonzero count in its cell of the confusion matrix."""
    for (row, column), count in np.ndenumerate(counts):
        if count:
            color = "white" if shares[row, column] > DARK_CELL_PERCENT else "black"
            axes.text(
                column,
                row,
                str(count),
                color=color,
                ha="center",
                va="center",
                fontsize=CONFUSION_FONT_SIZE,
                in_layout=False,
            )


def _build_confusion_caption(summary: ResultSummary, analysis: ErrorAnalysis, shown_count: int) -> str:
    """Return the caption of a confusion matrix that has rows for `shown_count` people."""
    method = analysis.accuracy.method
    threshold = describe_threshold(analysis.accuracy.threshold)
    tested_count = len(summary.results.split_sets[None].test_counts_by_person)
    if shown_count == tested_count:
        return translate(
            "Confusion matrix of {method} at {threshold}, over all splits.", method=method, threshold=threshold
        )
    return translate(
        "Confusion matrix of {method} at {threshold}, over all splits, "
        "for the {shown_count} of {tested_count:,} people in most mistakes.",
        method=method,
        threshold=threshold,
        shown_count=shown_count,
        tested_count=tested_count,
    )
