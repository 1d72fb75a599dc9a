"""The tables of recognition rates and run times.

This module imports neither SciPy nor Matplotlib, so that the command line can print its tables without delay.
"""

from itertools import groupby, product
from operator import itemgetter

from kpca_face.report.fit_times import compute_fit_and_predict_seconds
from kpca_face.report.formatting import (
    DEGENERATE_CELL_TEXT,
    STANDARD_ERROR_NAME,
    UNTUNABLE_CELL_TEXT,
    describe_experiment,
    describe_threshold,
    format_accuracy,
    format_axis_name,
    format_axis_value,
    format_group_name,
    format_key_cells,
    format_missing_accuracy,
    format_threshold,
    get_metric_name,
    get_spread_name,
)
from kpca_face.report.language import (
    join_items,
    join_names,
    join_sentences,
    mark_for_translation,
    translate,
    translate_plural,
)
from kpca_face.report.saved_text import translate_saved_text
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.report.table import AuthorNote, BestCell, Table, mark_best
from kpca_face.result_store.columns import (
    TIMING_STAGES,
    TUNED_THRESHOLD,
    UNTUNABLE_NOTE_PREFIX,
    WEIGHT_LEARNING_COLUMN,
    Row,
    Threshold,
)
from kpca_face.result_store.manifest import DISCRIMINANT_CLASSIFIERS

MAX_THRESHOLD_COLUMNS = 4  # With more thresholds, the accuracy table is transposed.
ROC_CURVES = (
    mark_for_translation("verification"),
    mark_for_translation("open set"),
)  # the values of the column "curve"
ROC_HEADER_BY_COLUMN = {
    "auc": mark_for_translation("area"),
    "eer": mark_for_translation("equal error"),
    "tar@1%": mark_for_translation("accepts at 1%"),
    "tar@0.1%": mark_for_translation("accepts at 0.1%"),
}


def build_key_header(summary: ResultSummary) -> list[str]:
    """Return the headings of the cells that `format_key_cells` returns."""
    return [translate("method"), translate("threshold"), *map(format_axis_name, summary.axes)]


def build_accuracy_table(summary: ResultSummary) -> Table:
    """Return the main table: the accuracy, spread and number of components of every cell.

    For a run, the best method at each threshold is marked. For a sweep, each method's best setting is marked.
    """
    caption = translate(
        "{metric} in % on {experiment}.",
        metric=get_metric_name(summary.manifest),
        experiment=describe_experiment(summary.manifest),
    )
    notes = _build_accuracy_notes(summary)
    if summary.axes:
        labels = [translate("threshold"), *map(format_axis_name, summary.axes)]
        return Table(caption, [*labels, *summary.methods], _build_sweep_rows(summary), notes, len(labels))
    cells_by_threshold = {}
    for threshold in summary.all_thresholds:
        cells = [_format_accuracy_cell(summary, summary.find_accuracy(method, threshold)) for method in summary.methods]
        cells_by_threshold[threshold] = mark_best(cells)
    if len(summary.all_thresholds) <= MAX_THRESHOLD_COLUMNS:
        header = [translate("method"), *(describe_threshold(threshold) for threshold in summary.all_thresholds)]
        rows = [list(row) for row in zip(summary.methods, *cells_by_threshold.values(), strict=True)]
    else:
        header = [translate("threshold"), *summary.methods]
        rows = [[format_threshold(threshold), *cells] for threshold, cells in cells_by_threshold.items()]
    return Table(caption, header, rows, notes)


def build_group_table(summary: ResultSummary) -> Table:
    """Return a table with one row per cell and one column of accuracies per group of test images."""
    conditions = [summary.get_condition(accuracy.grid_point) for accuracy in summary.accuracies]
    columns = []
    group_sizes = []
    group_names = [format_group_name(summary.manifest, group) for group in summary.manifest.groups]
    for group_name, group_summary in zip(group_names, summary.groups, strict=True):
        accuracy_pairs = zip(group_summary.accuracies, summary.accuracies, strict=True)
        cells = [_format_group_cell(group_accuracy, overall) for group_accuracy, overall in accuracy_pairs]
        columns.append(mark_best(cells, conditions))
        image_counts = [
            group_summary.get_unit_counts(accuracy).case_count for accuracy in group_summary.valid_accuracies
        ]
        if image_counts:
            group_sizes.append(f"{group_name} {max(image_counts):,}")
    rows = [
        [*format_key_cells(accuracy.runs[0], summary.axes), *cells]
        for accuracy, *cells in zip(summary.accuracies, *columns, strict=True)
    ]
    notes = [translate("Pooled over all answers. Test images: {group_sizes}.", group_sizes=join_items(group_sizes))]
    if summary.manifest.split.impostor_count:
        notes.append(translate("For strangers, the right answer is unknown."))
    caption = translate(
        "{metric} in % by group, on {experiment}.",
        metric=get_metric_name(summary.manifest),
        experiment=describe_experiment(summary.manifest),
    )
    labels = build_key_header(summary)
    return Table(caption, [*labels, *group_names], rows, notes, len(labels))


def build_roc_table(summary: ResultSummary, measures: list[Row]) -> Table:
    """Return a table of the AUC, equal error rate and true accept rates in `measures`, the rows of measures.csv."""
    get_curve = itemgetter("curve")
    rows = []
    for curve, row_group in groupby(sorted(measures, key=get_curve), key=get_curve):
        curve_rows = list(row_group)
        conditions = [summary.get_condition(row) for row in curve_rows]
        columns = []
        for column in ROC_HEADER_BY_COLUMN:
            cells = [translate("too few") if row[column] is None else f"{100 * row[column]:.2f}" for row in curve_rows]
            columns.append(mark_best(cells, conditions, lower_is_better=column == "eer"))
        for row, *cells in zip(curve_rows, *columns, strict=True):
            rows.append([translate(curve), *format_key_cells(row, summary.axes), *cells])
    notes = [
        translate(
            "Scores are pooled over the splits. The last two columns are true accepts at that rate of false accepts."
        )
    ]
    if summary.manifest.split.impostor_count:
        notes.append(
            translate(
                "In the open set, a true accept is a right name, and a false one a stranger's photo that gets any."
            )
        )
    methods_without_scores = [name for name, method in summary.manifest.methods.items() if not method.has_scores]
    if methods_without_scores:
        notes.append(translate("Omitted, for lack of scores: {methods}.", methods=join_items(methods_without_scores)))
    caption = translate("ROC measures in % on {experiment}.", experiment=describe_experiment(summary.manifest))
    labels = [translate("curve"), *build_key_header(summary)]
    return Table(caption, [*labels, *map(translate, ROC_HEADER_BY_COLUMN.values())], rows, notes, len(labels))


def build_timing_table(summary: ResultSummary, timings: list[Row]) -> Table:
    """Return each method's run time beside its accuracy, as in the paper's Tables 1 and 2.

    `timings` are the rows of timing.csv.
    """
    timing_by_cell: dict[Accuracy | None, Row] = {
        summary.get_accuracy(row["method"], row["threshold"], row): row for row in timings
    }
    rows = []
    for threshold, grid_point in product(summary.all_thresholds, summary.list_grid_points()):
        accuracies = [summary.find_accuracy(method, threshold, grid_point) for method in summary.methods]
        run_times = [_format_run_time(timing_by_cell.get(accuracy)) for accuracy in accuracies]
        time_cells = mark_best(run_times, lower_is_better=True)
        accuracy_cells = mark_best([format_accuracy(accuracy) if accuracy else "" for accuracy in accuracies])
        row = [format_threshold(threshold), *map(format_axis_value, grid_point.values())]
        for time_cell, accuracy_cell in zip(time_cells, accuracy_cells, strict=True):
            row += [time_cell, accuracy_cell]
        rows.append(row)
    labels = [translate("threshold"), *map(format_axis_name, summary.axes)]
    header = list(labels)
    compact_header = list(labels)
    column_groups = []
    for method in summary.methods:
        header += [translate("time, ms"), translate("rate, %")]
        compact_header += [translate("{method}, ms", method=method), translate("rate, %")]
        column_groups += [method, method]
    caption = translate(
        "Run time and {metric} on {experiment}.",
        metric=get_metric_name(summary.manifest).lower(),
        experiment=describe_experiment(summary.manifest),
    )
    note = translate(
        "Times are medians of {count} interleaved runs from the pixels up, on the first split "
        "and one core, with the interquartile range in brackets.",
        count=timings[0]["repeats"],
    )
    if summary.manifest.split.pair_count:
        note = join_sentences(
            [note, translate("Rates are the mean ± {spread}.", spread=translate(STANDARD_ERROR_NAME))]
        )
    return Table(caption, header, rows, [note], len(labels), column_groups, compact_header)


def build_stage_table(summary: ResultSummary, timings: list[Row]) -> Table:
    """Return the time of each of `TIMING_STAGES` for each of `timings`, the rows of timing.csv."""
    stages = list(TIMING_STAGES)
    notes = [
        translate(
            "fit is the sum of tuning, kernel and decomposition, and predict is classification. "
            "Neither includes geometry, which processes all images."
        )
    ]
    if summary.manifest.has_saved_weights:
        stages.append(WEIGHT_LEARNING_COLUMN)
        notes.append(
            translate("{column} is included in the stage kernel.", column=translate_saved_text(WEIGHT_LEARNING_COLUMN))
        )
    rows = []
    for timing in timings:
        stage_cells = [_format_milliseconds(timing[stage]) for stage in stages]
        stage_cells += map(_format_milliseconds, compute_fit_and_predict_seconds(timing).values())
        rows.append([*format_key_cells(timing, summary.axes), *stage_cells])
    labels = build_key_header(summary)
    header = [*labels, *map(translate_saved_text, stages), translate("fit"), translate("predict")]
    return Table(translate("Median milliseconds in each stage."), header, rows, notes, len(labels))


def _format_accuracy_cell(summary: ResultSummary, accuracy: Accuracy | None) -> str:
    """Return text such as "93.5 ± 1.2 (40)", where 40 is the classifier's number of dimensions, or "" for None."""
    if accuracy is None:
        return ""
    text = format_accuracy(accuracy)
    if accuracy.degenerate_reason or not accuracy.compute_mean_components():
        return text
    return f"{text} ({summary.compute_classifier_dimensions(accuracy):.0f})"


def _format_group_cell(group_accuracy: Accuracy, overall_accuracy: Accuracy) -> str:
    """Return the accuracy of one group, or "no images" if the fit succeeded but the group has no test image."""
    if not group_accuracy.degenerate_reason:
        return f"{group_accuracy.mean:.2f}"
    return format_missing_accuracy(overall_accuracy) if overall_accuracy.degenerate_reason else translate("no images")


def _format_run_time(timing: Row | None) -> str:
    """Return the median and interquartile range of a row of timing.csv in milliseconds, or "" for None."""
    if timing is None:
        return ""
    return f"{_format_milliseconds(timing['seconds'])} ({_format_milliseconds(timing['iqr'])})"


def _format_milliseconds(seconds: float) -> str:
    """Return `seconds` in milliseconds with two decimals."""
    return f"{1000 * seconds:.2f}"


def _build_sweep_rows(summary: ResultSummary) -> list[list[str]]:
    """Return one row per threshold and grid point, with an asterisk on each method's best setting."""
    rows = []
    for threshold in summary.all_thresholds:
        best_accuracies: set[Accuracy] = set()
        for method in summary.methods:
            if threshold in summary.thresholds_by_method[method]:
                best_accuracies.update(_find_best_settings(summary, method, threshold))
        for grid_point in summary.list_grid_points():
            row = [format_threshold(threshold), *map(format_axis_value, grid_point.values())]
            for method in summary.methods:
                accuracy = summary.find_accuracy(method, threshold, grid_point)
                cell = _format_accuracy_cell(summary, accuracy)
                row.append(BestCell(f"* {cell}") if accuracy in best_accuracies else cell)
            rows.append(row)
    return rows


def _find_best_settings(summary: ResultSummary, method: str, threshold: Threshold) -> list[Accuracy]:
    """Return the cells of `method` that display its highest accuracy in their test condition."""
    accuracies = [summary.get_accuracy(method, threshold, point) for point in summary.list_grid_points(method)]
    conditions = [summary.get_condition(accuracy.grid_point) for accuracy in accuracies]
    cells = mark_best([format_accuracy(accuracy) for accuracy in accuracies], conditions)
    return [accuracy for accuracy, cell in zip(accuracies, cells, strict=True) if isinstance(cell, BestCell)]


def _build_accuracy_notes(summary: ResultSummary) -> list[str]:
    """Return the notes below the accuracy table."""
    manifest = summary.manifest
    notes = [_describe_cell_format(summary)]
    for name, method in manifest.methods.items():
        notes += [_build_method_note(name, scale_warning) for scale_warning in method.scale_warnings]
    for name, method in manifest.methods.items():
        notes += [_build_method_note(name, notice) for notice in method.notices]
    if any(summary.get_setting_axes(method) for method in summary.methods):
        notes.append(_describe_best_settings(summary))
        notes.append(AuthorNote(translate("The rate of such a cell is optimistic. For a rate to publish, use tune.")))
    if TUNED_THRESHOLD in summary.all_thresholds:
        notes.append(
            translate("A tuned threshold is selected on each split, by cross-validation on the training images.")
        )
    notes += _build_untunable_notes(summary)
    notes += _build_degenerate_notes(summary)
    if manifest.split.duplicate_count:
        duplicate_note = translate_plural(
            "Not scored, as duplicates identical to a training image: {count:,} test image over all splits.",
            "Not scored, as duplicates identical to a training image: {count:,} test images over all splits.",
            manifest.split.duplicate_count,
        )
        notes.append(duplicate_note)
    if manifest.data.credit:
        notes.append(AuthorNote(translate_saved_text(manifest.data.credit)))
    return notes


def _build_method_note(method: str, saved_text: str) -> AuthorNote:
    """Return a note with a warning or notice that the experiment saved for `method`."""
    return AuthorNote(translate("{method}: {notice}.", method=method, notice=translate_saved_text(saved_text)))


def _describe_best_settings(summary: ResultSummary) -> str:
    """Return the note that explains the asterisks in the accuracy table of a sweep."""
    if not summary.condition_axes:
        return translate("* marks a method's best cell, as picked on the test images.")
    axes = join_names(list(map(format_axis_name, summary.condition_axes)))
    return translate("* marks a method's best cell for each value of {axes}, as picked on the test images.", axes=axes)


def _build_untunable_notes(summary: ResultSummary) -> list[str]:
    """Return one note for each distinct reason why a cell cannot be tuned."""
    reasons = dict.fromkeys(cell.degenerate_reason for cell in summary.accuracies if cell.is_untunable)
    explanations = [translate_saved_text(reason.removeprefix(UNTUNABLE_NOTE_PREFIX)) for reason in reasons]
    cell_text = translate(UNTUNABLE_CELL_TEXT)
    return [translate("{cell}: {explanation}", cell=cell_text, explanation=text) for text in explanations]


def _build_degenerate_notes(summary: ResultSummary) -> list[str]:
    """Return the notes that explain the other cells without an accuracy."""
    methods = summary.manifest.methods
    degenerate_cells = [cell for cell in summary.accuracies if cell.degenerate_reason and not cell.is_untunable]
    cell_text = translate(DEGENERATE_CELL_TEXT)
    notes = []
    if summary.manifest.split.impostor_count and any(not methods[cell.method].has_scores for cell in degenerate_cells):
        notes.append(
            translate(
                "{cell}: no open-set rate for a method without scores, which cannot reject a stranger.", cell=cell_text
            )
        )
        degenerate_cells = [cell for cell in degenerate_cells if methods[cell.method].has_scores]
    if degenerate_cells:
        notes.append(translate("{cell}: no rate, since the kernel is degenerate.", cell=cell_text))
        reason = translate_saved_text(degenerate_cells[0].degenerate_reason)
        notes.append(AuthorNote(translate("In the first such cell {reason}.", reason=reason)))
    return notes


def _describe_cell_format(summary: ResultSummary) -> str:
    """Return the note that explains the numbers in each cell of the accuracy table."""
    bracket_note = _describe_brackets(summary)
    if not any(accuracy.is_resampled for accuracy in summary.valid_accuracies):
        return bracket_note
    spread = get_spread_name(summary.manifest)
    if any(accuracy.is_pooled for accuracy in summary.valid_accuracies):
        return join_sentences([translate("Rate over all answers ± {spread}.", spread=spread), bracket_note])
    return join_sentences([translate("Mean ± {spread}.", spread=spread), bracket_note])


def _describe_brackets(summary: ResultSummary) -> str:
    """Return the sentence that explains the brackets, and names any methods for which they count discriminants."""
    discriminant_cells = {cell for cell in summary.accuracies if summary.manifest.has_discriminants(cell.runs[0])}
    methods = dict.fromkeys(cell.method for cell in summary.accuracies if cell in discriminant_cells)
    if not methods:
        return translate("In brackets: components kept.")
    if any(summary.manifest.methods[method].find_axis("classifier") for method in methods):
        return translate(
            "In brackets: components kept, or for {classifiers} any discriminants used.",
            classifiers=join_names(DISCRIMINANT_CLASSIFIERS),
        )
    names = join_items(list(methods))
    if any(cell.method in methods and cell not in discriminant_cells for cell in summary.accuracies):
        return translate(
            "In brackets: components kept, or for {methods} the discriminants used "
            "where the training images define any.",
            methods=names,
        )
    return translate("In brackets: components kept, or for {methods} the discriminants used.", methods=names)
