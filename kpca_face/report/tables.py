"""The set of tables in a report, each with the records of its CSV file."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import median_low

from kpca_face.report.comparison_tables import build_axis_record, build_best_comparison_table, build_comparison_table
from kpca_face.report.comparisons import (
    PairedComparison,
    compare_methods,
    compute_accuracy_interval,
    find_further_comparisons,
)
from kpca_face.report.fit_times import compute_fit_and_predict_seconds
from kpca_face.report.formatting import format_key_cells, format_threshold
from kpca_face.report.language import mark_for_translation, translate
from kpca_face.report.macro_metrics import build_macro_table
from kpca_face.report.open_set import build_open_set_table
from kpca_face.report.rate_table import (
    build_accuracy_table,
    build_group_table,
    build_key_header,
    build_roc_table,
    build_stage_table,
    build_timing_table,
)
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.report.table import CSV_DECIMALS, AuthorNote, ReportTable, Table, round_values
from kpca_face.result_store.columns import Row, get_parameter_column

ACCURACY_COLUMNS = ("rate", "deviation", "low", "high", "components", "dimensions")
PARAMETER_KEY_COLUMNS = (
    mark_for_translation("method"),
    mark_for_translation("parameter"),
    mark_for_translation("how"),
    mark_for_translation("threshold"),
)
PARAMETER_VALUE_COLUMNS = (
    mark_for_translation("median"),
    mark_for_translation("lowest"),
    mark_for_translation("highest"),
)
PARAMETER_SOURCES = (
    mark_for_translation("auto"),
    mark_for_translation("calibrated"),
    mark_for_translation("tied"),
    mark_for_translation("tuned"),
    mark_for_translation("learned"),
)  # The values of the column "how".
WEIGHT_PREFIX = "weight of "
PER_THRESHOLD_SOURCES = ("tuned", "tied", "calibrated")  # Other parameter values are the same at every threshold.


def build_report_tables(summary: ResultSummary, comparisons: list[PairedComparison]) -> Iterator[ReportTable]:
    """Yield every table that applies to the experiment. `comparisons` is the result of `compare_methods`."""
    yield ReportTable("rates", build_accuracy_table(summary), _build_accuracy_records(summary))
    if summary.manifest.split.impostor_count:
        yield build_open_set_table(summary)
    if comparisons:
        yield build_comparison_table("comparisons", summary, {None: comparisons})
    if further_comparisons := find_further_comparisons(summary, comparisons):
        yield build_best_comparison_table(summary, further_comparisons)
    if macro_table := build_macro_table(summary):
        yield macro_table
    if summary.groups:
        yield from _build_group_tables(summary)
    if measures := summary.results.rows("measures.csv"):
        yield ReportTable("roc", build_roc_table(summary, measures), records=[])
    if timings := summary.results.rows("timing.csv"):
        yield ReportTable("times", build_timing_table(summary, timings), _build_timing_records(summary, timings))
        yield ReportTable("stages", build_stage_table(summary, timings), records=[])
    term_rows = summary.results.rows("terms.csv")
    multiple_term_methods = {row["method"] for row in term_rows if row["place"] > 1}
    if multiple_term_methods:
        yield _build_share_table(summary, [row for row in term_rows if row["method"] in multiple_term_methods])
    if parameter_records := _build_parameter_records(summary, term_rows):
        yield _build_parameter_table(parameter_records)


def _build_group_tables(summary: ResultSummary) -> Iterator[ReportTable]:
    """Yield the accuracies per group of test images and, if there are any, the comparisons per group."""
    records = []
    comparisons_by_group = {}
    for group_summary in summary.groups:
        records += [{"group": group_summary.group} | record for record in _build_accuracy_records(group_summary)]
        comparisons_by_group[group_summary.group] = compare_methods(group_summary)
    yield ReportTable("group-rates", build_group_table(summary), records)
    if any(comparisons_by_group.values()):
        yield build_comparison_table("group-comparisons", summary, comparisons_by_group)


def _build_accuracy_records(summary: ResultSummary) -> list[Row]:
    """Return the records of rates.csv, one per cell."""
    records = []
    for accuracy in summary.accuracies:
        statistics = _compute_cell_statistics(summary, accuracy)
        axis_record = build_axis_record(summary, accuracy.grid_point, reserved_columns=[*statistics, "group"])
        records.append({"method": accuracy.method, **axis_record, "threshold": accuracy.threshold, **statistics})
    return records


def _compute_cell_statistics(summary: ResultSummary, accuracy: Accuracy) -> Row:
    """Return the rounded numeric columns of rates.csv for one cell. All are None if it is degenerate."""
    statistics: Row = dict.fromkeys(ACCURACY_COLUMNS)
    if accuracy.is_verification:
        statistics["standard_error"] = None if accuracy.degenerate_reason else accuracy.standard_error
    if accuracy.degenerate_reason:
        return statistics
    low, high = compute_accuracy_interval(summary, accuracy) or (None, None)
    statistics.update(
        rate=accuracy.mean,
        deviation=accuracy.standard_deviation,
        low=low,
        high=high,
        components=accuracy.compute_mean_components() or None,
        dimensions=summary.compute_classifier_dimensions(accuracy) or None,
    )
    return round_values(statistics)


def _build_timing_records(summary: ResultSummary, timings: list[Row]) -> list[Row]:
    """Return the records of times.csv: the rows of timing.csv, each with its accuracy, fit time and predict time."""
    records = []
    for timing in timings:
        accuracy = summary.get_accuracy(timing["method"], timing["threshold"], timing)
        record = {get_parameter_column(column, ["rate"]): value for column, value in timing.items()}
        record["rate"] = None if accuracy.degenerate_reason else round(accuracy.mean, CSV_DECIMALS)
        records.append(record | compute_fit_and_predict_seconds(timing))
    return records


def _build_share_table(summary: ResultSummary, term_rows: list[Row]) -> ReportTable:
    """Return each term's share of its kernel's variance, at each method's highest threshold."""
    records = [row for row in term_rows if row["threshold"] == summary.thresholds_by_method[row["method"]][-1]]
    rows = [[*format_key_cells(row, summary.axes), row["term"], f"{100 * row['share']:.1f}"] for row in records]
    labels = [*build_key_header(summary), translate("term")]
    caption = translate("Each term's share of its kernel's centered variance.")
    note = translate(
        "Weights are literal, so a small one may belong to a strong term. These shares say how much each counts."
    )
    table = Table(caption, [*labels, translate("share, %")], rows, [AuthorNote(note)], len(labels))
    return ReportTable("shares", table, records)


def _build_parameter_records(summary: ResultSummary, term_rows: list[Row]) -> list[Row]:
    """Return the median and range of each parameter whose value was determined from the training images."""
    weight_labels = {(row["method"], f"weight@{row['place']}"): WEIGHT_PREFIX + row["term"] for row in term_rows}
    values_by_key = defaultdict(list)
    for run in summary.results.runs:
        method = run["method"]
        source_by_parameter = summary.manifest.methods[method].source_by_parameter
        if not summary.manifest.has_learned_weights(run):
            source_by_parameter = {name: source for name, source in source_by_parameter.items() if source != "learned"}
        for column, value in run.items():
            parameter = column.partition("@")[0]  # The suffix of a column such as "sigma2@2" is the term's number.
            source = source_by_parameter.get(parameter)
            if not source or not isinstance(value, float) or column in summary.axes:
                continue
            label = weight_labels.get((method, column), column)
            threshold = run["threshold"] if source in PER_THRESHOLD_SOURCES else None
            values_by_key[method, label, source, threshold].append(value)
    records = []
    for key, values in values_by_key.items():
        record: Row = dict(zip(PARAMETER_KEY_COLUMNS, key, strict=True))
        record.update(median=median_low(values), lowest=min(values), highest=max(values))
        records.append(record)
    return records


def _build_parameter_table(records: list[Row]) -> ReportTable:
    """Return the table that displays the result of `_build_parameter_records`."""
    rows = []
    for record in records:
        threshold_cell = format_threshold(record["threshold"]) if record["threshold"] else translate("any")
        value_cells = [f"{record[column]:.3g}" for column in PARAMETER_VALUE_COLUMNS]
        parameter = record["parameter"]
        if parameter.startswith(WEIGHT_PREFIX):
            parameter = translate("weight of {term}", term=parameter.removeprefix(WEIGHT_PREFIX))
        rows.append([record["method"], parameter, translate(record["how"]), threshold_cell, *value_cells])
    caption = translate("Values that were chosen on the training images, over all splits and grid points.")
    table = Table(caption, list(map(translate, records[0])), rows, label_column_count=len(PARAMETER_KEY_COLUMNS))
    return ReportTable("parameters", table, records)
