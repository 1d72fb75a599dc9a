"""The tables of paired differences between methods."""

from collections.abc import Collection, Mapping, Sequence

from kpca_face.report.comparisons import PairedComparison, describe_paired_test, describe_reference, list_caveats
from kpca_face.report.formatting import describe_experiment, format_group_name
from kpca_face.report.language import join_sentences, translate
from kpca_face.report.pair_labels import CellPair, build_pair_labels
from kpca_face.report.summary import GridPoint, ResultSummary
from kpca_face.report.table import ReportTable, Table, round_values
from kpca_face.result_store.columns import Row, get_parameter_column

COMPARISON_COLUMNS = ("group", "against", "difference", "margin", "low", "high", "p", "adjusted_p")
MIN_DISPLAYED_P_VALUE = 0.001


def build_comparison_table(
    name: str, summary: ResultSummary, comparisons_by_group: Mapping[str | None, list[PairedComparison]]
) -> ReportTable:
    """Return a table called `name` with one row for each comparison of two methods at the same setting.

    The keys of `comparisons_by_group` are group names. For all test images the only key is None, and the table has no
    group column.
    """
    has_own_thresholds = any(method.own_thresholds for method in summary.manifest.methods.values())
    records = []
    pairs = []
    all_comparisons = []
    group_column = [translate("group")]
    for group, comparisons in comparisons_by_group.items():
        group_record: Row = {} if group is None else {"group": group}
        all_comparisons += comparisons
        if group is not None:
            group_column += [format_group_name(summary.manifest, group)] * len(comparisons)
        for comparison in comparisons:
            axis_record = build_axis_record(summary, comparison.grid_point, COMPARISON_COLUMNS)
            method_record = {"method": comparison.second.method, "against": comparison.first.method}
            key_record = {**group_record, "threshold": comparison.second.threshold, **axis_record, **method_record}
            if has_own_thresholds:
                key_record["against@threshold"] = comparison.first.threshold
            records.append(key_record | build_difference_record(comparison))
            pairs.append(CellPair(comparison.second, comparison.first, comparison.grid_point))
    label_columns, label_sentences = build_pair_labels(pairs, summary.reference, COMPARISON_COLUMNS)
    if None not in comparisons_by_group:
        label_columns.insert(0, group_column)
    caption = translate(
        "Paired differences in percentage points on {experiment}.", experiment=describe_experiment(summary.manifest)
    )
    sentences = [
        translate("By {test}.", test=describe_paired_test(summary)),
        translate("Holm's adjustment covers the pairs at one setting; the level is 5%."),
        *list_caveats(summary),
        *label_sentences,
    ]
    table = build_difference_table(caption, label_columns, all_comparisons, sentences)
    return ReportTable(name, table, records)


def build_best_comparison_table(summary: ResultSummary, comparisons: list[PairedComparison]) -> ReportTable:
    """Return a table of `comparisons` between best cells, in which each method has its own threshold and setting."""
    records = []
    pairs = []
    for comparison in comparisons:
        best = comparison.second
        competitor = comparison.first
        record: Row = {"method": best.method, "threshold": best.threshold}
        record |= build_axis_record(summary, best.grid_point, COMPARISON_COLUMNS)
        record |= {"against": competitor.method, "against@threshold": competitor.threshold}
        record |= {f"against@{axis}": competitor.grid_point.get(axis) for axis in summary.axes}
        records.append(record | build_difference_record(comparison))
        pairs.append(CellPair(best, competitor, best.grid_point))
    caption = translate(
        "Further differences in percentage points, between the methods' best cells, on {experiment}.",
        experiment=describe_experiment(summary.manifest),
    )
    if summary.reference:
        adjustment = translate("Holm's adjustment covers the pairs with the reference; the level is 5%.")
    else:
        adjustment = translate("Holm's adjustment covers all pairs of best cells; the level is 5%.")
    sentences = [
        translate("By {test}.", test=describe_paired_test(summary)),
        adjustment,
        translate("It does not cover the choice of each method's cell, which was made on the test images."),
    ]
    if summary.reference:
        sentences.append(describe_reference(summary.reference))
    labels = build_pair_labels(pairs, summary.reference, COMPARISON_COLUMNS)
    table = build_difference_table(caption, labels.columns, comparisons, [*sentences, *labels.sentences])
    return ReportTable("best-comparisons", table, records)


def build_axis_record(summary: ResultSummary, grid_point: GridPoint, reserved_columns: Collection[str]) -> Row:
    """Return the value of each swept axis at `grid_point`, under a column name that is not in `reserved_columns`."""
    return {get_parameter_column(axis, reserved_columns): grid_point.get(axis) for axis in summary.axes}


def build_difference_record(comparison: PairedComparison) -> Row:
    """Return the CSV columns of `comparison`: the difference and its interval in percentage points, and p-values."""
    difference = comparison.difference
    low = 100 * difference.low
    high = 100 * difference.high
    record = round_values({"difference": 100 * difference.mean, "margin": (high - low) / 2, "low": low, "high": high})
    record = {column: value + 0 for column, value in record.items()}  # Adding 0 converts -0.0 to 0.0.
    record["p"] = float(f"{difference.p_value:.4g}")
    record["adjusted_p"] = float(f"{comparison.adjusted_p_value:.4g}")
    return record


def build_difference_table(
    caption: str, label_columns: list[list[str]], comparisons: Sequence[PairedComparison], sentences: list[str]
) -> Table:
    """Return a table with a row for each of `comparisons`. Each of `label_columns` starts with its heading."""
    label_header, *label_rows = zip(*label_columns, strict=True)
    value_header = [
        translate("difference"),
        translate("95% interval"),
        "p",
        translate("Holm p"),
        translate("significant"),
    ]
    rows = [
        [*labels, *_format_difference_cells(comparison)]
        for labels, comparison in zip(label_rows, comparisons, strict=True)
    ]
    return Table(caption, [*label_header, *value_header], rows, [join_sentences(sentences)], len(label_columns))


def _format_difference_cells(comparison: PairedComparison) -> list[str]:
    """Return the cells of `comparison` for the value columns of `build_difference_table`."""
    difference = comparison.difference
    return [
        _format_percentage_points(difference.mean),
        translate(
            "{low} to {high}",
            low=_format_percentage_points(difference.low),
            high=_format_percentage_points(difference.high),
        ),
        format_p_value(difference.p_value),
        format_p_value(comparison.adjusted_p_value),
        translate("yes") if comparison.is_significant else translate("no"),
    ]


def _format_percentage_points(fraction: float) -> str:
    """Return `fraction` in percentage points, with a plus sign or a typographic minus sign."""
    return f"{100 * fraction:+z.2f}".replace("-", "−")


def format_p_value(p_value: float) -> str:
    """Return `p_value` with three decimals, or as an upper bound if it is too small for that."""
    return f"<{MIN_DISPLAYED_P_VALUE}" if p_value < MIN_DISPLAYED_P_VALUE else f"{p_value:.3f}"
