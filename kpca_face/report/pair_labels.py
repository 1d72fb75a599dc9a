"""The label columns of a table of paired differences, which state nothing twice."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from kpca_face.report.formatting import (
    describe_common_threshold,
    describe_threshold,
    format_axis_name,
    format_axis_value,
    format_grid_point,
    format_threshold,
)
from kpca_face.report.language import join_phrases, translate
from kpca_face.report.summary import Accuracy, GridPoint
from kpca_face.result_store.columns import get_parameter_column


class CellPair(NamedTuple):
    """One row of the table: `cell` is tested against `baseline`.

    Attributes
    ----------
    grid_point : mapping
        The values that the row displays in the columns of the swept axes.
    baseline_directory : str
        The name of the result directory of `baseline`, if the row's other columns do not identify it.
    """

    cell: Accuracy
    baseline: Accuracy
    grid_point: GridPoint
    baseline_directory: str = ""


class PairLabels(NamedTuple):
    """The label columns, each starting with its heading, and the sentences that replace the constant columns."""

    columns: list[list[str]]
    sentences: list[str]


def build_pair_labels(
    pairs: Sequence[CellPair], reference: str | None, reserved_columns: Collection[str]
) -> PairLabels:
    """Return the columns of the swept axes, the threshold, the method and the baseline of `pairs`.

    A threshold that all rows share has no column, nor has a shared baseline if there is a `reference`. The heading of
    an axis is not in `reserved_columns`.
    """
    columns = []
    sentences = []
    for axis in dict.fromkeys(axis for pair in pairs for axis in pair.grid_point):
        heading = format_axis_name(get_parameter_column(axis, reserved_columns))
        columns.append([heading, *(format_axis_value(pair.grid_point.get(axis)) for pair in pairs)])
    thresholds = {cell.threshold for pair in pairs for cell in (pair.cell, pair.baseline)}
    if len(thresholds) == 1:
        sentences.append(describe_common_threshold(thresholds.pop()))
    else:
        columns.append([translate("threshold"), *(format_threshold(pair.cell.threshold) for pair in pairs)])
    columns.append([translate("method"), *(pair.cell.method for pair in pairs)])
    with_threshold = any(pair.cell.threshold != pair.baseline.threshold for pair in pairs)
    baselines = [_describe_baseline(pair, with_threshold) for pair in pairs]
    if reference is None or len(set(baselines)) != 1:
        columns.append([translate("against"), *baselines])
    elif baselines[0] != reference:
        sentences.append(translate("The differences are from {baseline}.", baseline=baselines[0]))
    return PairLabels(columns, sentences)


def _describe_baseline(pair: CellPair, with_threshold: bool) -> str:
    """Return the method of the baseline of `pair`, with the details that the row's other columns do not give."""
    baseline = pair.baseline
    details = []
    if with_threshold:
        details.append(describe_threshold(baseline.threshold))
    setting = {axis: value for axis, value in baseline.grid_point.items() if value != pair.grid_point.get(axis)}
    if setting:
        details.append(format_grid_point(setting))
    text = baseline.method
    if details:
        text = translate("{method} ({details})", method=text, details=join_phrases(details))
    if pair.baseline_directory:
        return f"{pair.baseline_directory}: {text}"
    return text
