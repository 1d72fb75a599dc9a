"""The tables of the accuracies in several result directories: that of `compare`, and that of a study."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from kpca_face.report.dataset_identity import NamedSummaries
from kpca_face.report.formatting import (
    STANDARD_DEVIATION_NAME,
    STANDARD_ERROR_NAME,
    describe_common_threshold,
    describe_experiment,
    format_accuracy,
    format_grid_point,
    format_missing_accuracy,
    format_threshold,
    get_metric_name,
    get_spread_name,
)
from kpca_face.report.language import translate, use_language
from kpca_face.report.options import DEFAULT_LANGUAGE
from kpca_face.report.saved_text import translate_saved_text
from kpca_face.report.summary import Accuracy, Condition, ResultSummary, get_threshold_rank
from kpca_face.report.table import AuthorNote, ReportTable, Table, mark_best, round_values
from kpca_face.result_store.columns import Row, Threshold, get_parameter_column

STUDY_COLUMNS = ("dataset", "rate", "deviation", "standard_error")  # A swept parameter must not have these names.


class _RowKey(NamedTuple):
    """The identity of a table row across result directories. `setting` is its formatted grid point."""

    method: str
    threshold: Threshold
    setting: str


class _Column(NamedTuple):
    """The cells of one table column, which are all from `summary`."""

    header: str
    summary: ResultSummary
    accuracy_by_key: dict[_RowKey, Accuracy]


def build_compare_table(summaries: NamedSummaries, extra_notes: Sequence[str]) -> ReportTable:
    """Return the table with one row per cell and one column per result directory."""
    columns = [
        _Column(name, summary, {_get_row_key(accuracy): accuracy for accuracy in summary.accuracies})
        for name, summary in summaries.items()
    ]
    if any(summary.condition_axes for summary in summaries.values()):
        marking = translate("Each column's best in each test condition is marked.")
    else:
        marking = translate("Each column's best is marked.")
    caption = translate("{quantity}. {marking}", quantity=_describe_quantity(summaries), marking=marking)
    notes = [*_describe_experiments(summaries), *extra_notes]
    table = _build_table(caption, columns, notes, has_threshold_column=True)
    with use_language(DEFAULT_LANGUAGE):
        return ReportTable("compare", table, _build_compare_records(summaries))


def build_study_table(summaries: NamedSummaries) -> ReportTable:
    """Return the table with one row per method, threshold and setting, and one column per dataset and condition."""
    has_column_groups = any(summary.condition_axes for summary in summaries.values())
    varies_only_in_train = {axis for summary in summaries.values() for axis in summary.condition_axes} == {"train"}
    columns = []
    column_groups = []
    for name, summary in summaries.items():
        for condition, accuracy_by_key in _group_by_condition(summary).items():
            header = _describe_condition(summary, condition, varies_only_in_train) if has_column_groups else name
            columns.append(_Column(header, summary, accuracy_by_key))
            column_groups.append(name)
    marking = translate("Each column's best is marked.")
    quantity = _describe_quantity(summaries)
    if varies_only_in_train:
        quantity = translate("{quantity}, by data set and training images per person", quantity=quantity)
    caption = translate("{quantity}. {marking}", quantity=quantity, marking=marking)
    thresholds = {threshold for summary in summaries.values() for threshold in summary.all_thresholds}
    has_threshold_column = len(thresholds) > 1
    notes = []
    if not has_threshold_column:
        notes.append(describe_common_threshold(thresholds.pop()))
    notes += _describe_experiments(summaries)
    notes += _describe_missing_cells(summaries)
    table = _build_table(caption, columns, notes, has_threshold_column)
    if has_column_groups:
        table = replace(table, column_groups=column_groups)
    return ReportTable("study", table, _build_study_records(summaries))


def _get_row_key(accuracy: Accuracy, column_axes: Sequence[str] = ()) -> _RowKey:
    """Return the key of the row that displays `accuracy`, in a table whose columns vary in `column_axes`."""
    setting = {axis: value for axis, value in accuracy.grid_point.items() if axis not in column_axes}
    return _RowKey(accuracy.method, accuracy.threshold, format_grid_point(setting))


def _group_by_condition(summary: ResultSummary) -> dict[Condition, dict[_RowKey, Accuracy]]:
    """Return the cells of `summary` by test condition, in ascending order, and by row."""
    cells_by_condition: dict[Condition, dict[_RowKey, Accuracy]] = {}
    for accuracy in summary.accuracies:
        cells = cells_by_condition.setdefault(summary.get_condition(accuracy.grid_point), {})
        cells[_get_row_key(accuracy, summary.condition_axes)] = accuracy
    return dict(sorted(cells_by_condition.items()))


def _describe_condition(summary: ResultSummary, condition: Condition, varies_only_in_train: bool) -> str:
    """Return the header of the column of `condition`. If nothing is swept, it gives the training size or the splits.

    If the table `varies_only_in_train`, its caption names that axis, so the header is only the value.
    """
    grid_point = dict(condition)
    if not grid_point:
        training_size = count_training_images_per_person(summary)
        if training_size is None:
            return translate_saved_text(summary.manifest.split.description)
        grid_point["train"] = training_size
    if not varies_only_in_train:
        return format_grid_point(grid_point)
    is_fraction = grid_point["train"] < 1
    return f"{100 * grid_point['train']:g}%" if is_fraction else f"{grid_point['train']:g}"


def _build_table(caption: str, columns: list[_Column], notes: list[str], has_threshold_column: bool) -> Table:
    """Return the table of `columns`, with rows ordered by each method's first occurrence and then by threshold."""
    row_keys = list(dict.fromkeys(key for column in columns for key in column.accuracy_by_key))
    method_indices = {method: index for index, method in enumerate(dict.fromkeys(key.method for key in row_keys))}
    row_keys.sort(key=lambda key: (method_indices[key.method], get_threshold_rank(key.threshold)))
    label_columns = [[translate("method"), *(key.method for key in row_keys)]]
    if has_threshold_column:
        label_columns.append([translate("threshold"), *(format_threshold(key.threshold) for key in row_keys)])
    if any(key.setting for key in row_keys):
        label_columns.append([translate("setting"), *(key.setting for key in row_keys)])
    value_columns = [[column.header, *_format_column(column, row_keys)] for column in columns]
    header, *rows = map(list, zip(*label_columns, *value_columns, strict=True))
    return Table(caption, header, rows, notes, len(label_columns))


def _format_column(column: _Column, row_keys: list[_RowKey]) -> list[str]:
    """Return the cell of `column` for each of `row_keys`, or "" where it has none, with the best cells marked."""
    accuracies = [column.accuracy_by_key.get(key) for key in row_keys]
    cells = [format_accuracy(accuracy, decimals=2) if accuracy else "" for accuracy in accuracies]
    conditions = [column.summary.get_condition(accuracy.grid_point) if accuracy else None for accuracy in accuracies]
    return mark_best(cells, conditions)


def _describe_quantity(summaries: NamedSummaries) -> str:
    """Return a phrase that names every metric and spread in `summaries`."""
    manifests = [summary.manifest for summary in summaries.values()]
    metric, *other_metrics = dict.fromkeys(map(get_metric_name, manifests))
    for other_metric in other_metrics:
        metric = translate("{first} or {second}", first=metric, second=other_metric.lower())
    spread, *other_spreads = set(map(get_spread_name, manifests))
    if other_spreads:
        spread = translate(
            "{deviation}, or for pairs the {error}",
            deviation=translate(STANDARD_DEVIATION_NAME),
            error=translate(STANDARD_ERROR_NAME),
        )
    return translate("{metric} in %, ± the {spread}", metric=metric, spread=spread)


def _describe_experiments(summaries: NamedSummaries) -> list[str]:
    """Return one note for each directory, with its dataset and splits."""
    return [
        translate("{name}: {experiment}.", name=name, experiment=describe_experiment(summary.manifest))
        for name, summary in summaries.items()
    ]


def _describe_missing_cells(summaries: NamedSummaries) -> list[str]:
    """Return one note for each text that replaces an accuracy."""
    cells = [cell for summary in summaries.values() for cell in summary.accuracies if cell.degenerate_reason]
    return [
        AuthorNote(translate("{text}: no rate. The data set's own report gives the reason.", text=text))
        for text in dict.fromkeys(map(format_missing_accuracy, cells))
    ]


def _build_statistics_record(accuracy: Accuracy, has_verification: bool) -> Row:
    """Return the numeric CSV columns of `accuracy`. All are None if it is degenerate."""
    columns = ["rate", "deviation", "standard_error"] if has_verification else ["rate", "deviation"]
    if accuracy.degenerate_reason:
        return dict.fromkeys(columns)
    values = [accuracy.mean, accuracy.standard_deviation, accuracy.standard_error]
    return round_values(dict(zip(columns, values, strict=False)))


def _build_compare_records(summaries: NamedSummaries) -> list[Row]:
    """Return the records of compare.csv, one for each cell that is not degenerate."""
    has_verification = any(summary.manifest.split.pair_count for summary in summaries.values())
    records = []
    for name, summary in summaries.items():
        for accuracy in summary.valid_accuracies:
            statistics = _build_statistics_record(accuracy, has_verification)
            records.append({**_get_row_key(accuracy)._asdict(), "folder": name, **statistics})
    return records


def _build_study_records(summaries: NamedSummaries) -> list[Row]:
    """Return the records of study.csv, one for each cell. Swept axes other than `train` are the last columns."""
    has_verification = any(summary.manifest.split.pair_count for summary in summaries.values())
    axes = dict.fromkeys(axis for summary in summaries.values() for axis in summary.axes if axis != "train")
    records = []
    for name, summary in summaries.items():
        training_size = None if "train" in summary.axes else count_training_images_per_person(summary)
        for accuracy_by_key in _group_by_condition(summary).values():
            for accuracy in accuracy_by_key.values():
                record: Row = {"dataset": name, "train": accuracy.grid_point.get("train", training_size)}
                record |= {"method": accuracy.method, "threshold": accuracy.threshold}
                record |= _build_statistics_record(accuracy, has_verification)
                record |= {get_parameter_column(axis, STUDY_COLUMNS): accuracy.grid_point.get(axis) for axis in axes}
                records.append(record)
    return records


def count_training_images_per_person(summary: ResultSummary) -> int | None:
    """Return the number of training images per person, or None unless it is equal for all people and splits."""
    image_counts: set[int] = set()
    for split_set in summary.results.split_sets.values():
        for split in split_set.splits.values():
            image_counts.update(Counter(split_set.person_by_image[image] for image in split["train"]).values())
    return image_counts.pop() if len(image_counts) == 1 else None
