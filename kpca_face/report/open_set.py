"""The operating point of an open-set experiment: what each cell's calibrated decision threshold accepted."""

from typing import NamedTuple

from kpca_face.report.comparison_tables import build_axis_record
from kpca_face.report.formatting import (
    describe_cell,
    describe_experiment,
    format_axis_name,
    format_key_cells,
    format_missing_accuracy,
)
from kpca_face.report.language import join_sentences, translate, translate_plural
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.report.table import ReportTable, Table, round_values
from kpca_face.result_store.columns import REJECTION_LABELS, Row

# The values of the column `group` in groups.csv.
ENROLLED_GROUP = "enrolled people"
IMPOSTOR_GROUP = "strangers"
NO_FACE_LABEL = REJECTION_LABELS[1]
OPERATING_POINT_COLUMNS = (
    "accepted",
    "stranger_images",
    "false_accept_rate",
    "identified",
    "enrolled_images",
    "identification_rate",
    "accepted_is_upper_bound",
)


class OperatingPoint(NamedTuple):
    """The decisions of one cell on the test images, summed over the splits.

    Attributes
    ----------
    accepted_count, impostor_image_count : int
        The number of impostors' images that got a person's name, and the number of all impostors' images.
    identified_count, enrolled_image_count : int
        The number of enrolled people's images that got the correct name, and the number of all their images.
    is_upper_bound : bool
        Whether `accepted_count` may include images without a face. A sweep does not save which errors those are.
    """

    accepted_count: int
    impostor_image_count: int
    identified_count: int
    enrolled_image_count: int
    is_upper_bound: bool

    @property
    def false_accept_percent(self) -> float:
        """The false-accept rate on the test images, in percent."""
        return 100 * self.accepted_count / self.impostor_image_count

    @property
    def identification_percent(self) -> float:
        """The detection and identification rate on the test images, in percent."""
        return 100 * self.identified_count / self.enrolled_image_count


def find_operating_point(summary: ResultSummary, accuracy: Accuracy) -> OperatingPoint | None:
    """Return the operating point of the cell `accuracy`, or None unless it tested impostors and enrolled people."""
    if not summary.manifest.split.impostor_count or accuracy.degenerate_reason:
        return None
    impostor_accuracy = _find_group_accuracy(summary, IMPOSTOR_GROUP, accuracy)
    enrolled_accuracy = _find_group_accuracy(summary, ENROLLED_GROUP, accuracy)
    if impostor_accuracy is None or enrolled_accuracy is None:
        return None
    accepted_count = impostor_accuracy.total - impostor_accuracy.correct
    is_upper_bound = False
    if summary.manifest.data.no_face_count:
        if summary.manifest.has_file("mistakes.csv"):
            accepted_count -= _count_impostor_images_without_face(summary, accuracy)
        else:
            is_upper_bound = accepted_count > 0
    return OperatingPoint(
        accepted_count=accepted_count,
        impostor_image_count=impostor_accuracy.total,
        identified_count=enrolled_accuracy.correct,
        enrolled_image_count=enrolled_accuracy.total,
        is_upper_bound=is_upper_bound,
    )


def describe_operating_points(summary: ResultSummary) -> list[str]:
    """Return a sentence on the operating point of each method's most accurate cell. A closed set has none."""
    sentences = []
    for method in summary.methods:
        accuracy = summary.find_best_accuracy(method)
        if accuracy is None:
            continue
        point = find_operating_point(summary, accuracy)
        if point is None:
            continue
        sentence = translate(
            "{cell} accepted {accepted} of {stranger_images:,} photos of strangers ({false_accept_rate}%), and named "
            "{identified:,} of {enrolled_images:,} photos of enrolled people correctly ({identification_rate:.1f}%).",
            cell=describe_cell(accuracy),
            accepted=_format_accepted_count(point),
            stranger_images=point.impostor_image_count,
            false_accept_rate=_format_false_accept_percent(point),
            identified=point.identified_count,
            enrolled_images=point.enrolled_image_count,
            identification_rate=point.identification_percent,
        )
        sentences.append(sentence)
    return sentences


def describe_calibration(summary: ResultSummary) -> str:
    """Return sentences that state the target false-accept rate, and which splits the counts cover."""
    target_rate = summary.manifest.split.false_accept_rate
    if target_rate is None:
        target = translate("The target false-accept rate is unknown, because config.yaml could not be read.")
    else:
        target = translate(
            "Each cut-off was set on the training images, for a target false-accept rate of {percent:g}%.",
            percent=100 * target_rate,
        )
    scope = translate_plural(
        "Counts are those of {count:,} split.",
        "Counts are summed over {count:,} splits, so a photo counts once for each split that tests it.",
        len(summary.accuracies[0].runs),
    )
    return join_sentences([target, scope])


def build_open_set_table(summary: ResultSummary) -> ReportTable:
    """Return the table `open-set`, which has the operating point of every cell."""
    rows = []
    records = []
    notes = [describe_calibration(summary)]
    has_upper_bound = False
    for accuracy in summary.accuracies:
        point = find_operating_point(summary, accuracy)
        rows.append([*format_key_cells(accuracy.runs[0], summary.axes), *_format_point_cells(point, accuracy)])
        records.append(_build_record(summary, accuracy, point))
        if point is not None and point.is_upper_bound:
            has_upper_bound = True
    if has_upper_bound:
        notes.append(translate("≤: in a sweep, this count includes strangers' photos in which no face was found."))
    labels = [translate("method"), translate("threshold"), *map(format_axis_name, summary.axes)]
    header = [
        *labels,
        translate("strangers accepted"),
        translate("false accepts, %"),
        translate("enrolled named correctly"),
        translate("named correctly, %"),
    ]
    caption = translate("Open-set decisions on {experiment}.", experiment=describe_experiment(summary.manifest))
    return ReportTable("open-set", Table(caption, header, rows, notes, len(labels)), records)


def _find_group_accuracy(summary: ResultSummary, group: str, accuracy: Accuracy) -> Accuracy | None:
    """Return the cell `accuracy` restricted to `group`, or None if the group has no test image in it."""
    for group_summary in summary.groups:
        if group_summary.group == group:
            group_accuracy = group_summary.get_accuracy(accuracy.method, accuracy.threshold, accuracy.grid_point)
            return None if group_accuracy.degenerate_reason else group_accuracy
    return None


def _count_impostor_images_without_face(summary: ResultSummary, accuracy: Accuracy) -> int:
    """Return the number of errors of `accuracy` on impostors that are failed detections, and not false accepts."""
    enrolled_people = summary.results.split_sets[None].enrolled_people
    image_count = 0
    for row in summary.results.misclassifications:
        is_same_cell = row["method"] == accuracy.method and row["threshold"] == accuracy.threshold
        if is_same_cell and row["predicted"] == NO_FACE_LABEL and row["person"] not in enrolled_people[row["split"]]:
            image_count += 1
    return image_count


def _format_accepted_count(point: OperatingPoint) -> str:
    """Return text such as "1,200", or "≤ 1,200" for an upper bound."""
    text = f"{point.accepted_count:,}"
    return f"≤ {text}" if point.is_upper_bound else text


def _format_false_accept_percent(point: OperatingPoint) -> str:
    """Return text such as "4.25", or "≤ 4.25" for an upper bound."""
    text = f"{point.false_accept_percent:.2f}"
    return f"≤ {text}" if point.is_upper_bound else text


def _format_point_cells(point: OperatingPoint | None, accuracy: Accuracy) -> list[str]:
    """Return the four value cells of the table's row for `accuracy`."""
    if point is None:
        placeholder = format_missing_accuracy(accuracy) if accuracy.degenerate_reason else ""
        return [placeholder, "", placeholder, ""]
    return [
        f"{_format_accepted_count(point)} / {point.impostor_image_count:,}",
        _format_false_accept_percent(point),
        f"{point.identified_count:,} / {point.enrolled_image_count:,}",
        f"{point.identification_percent:.1f}",
    ]


def _build_record(summary: ResultSummary, accuracy: Accuracy, point: OperatingPoint | None) -> Row:
    """Return the row of open-set.csv for `accuracy`. Rates are in percent, as in rates.csv."""
    target_rate = summary.manifest.split.false_accept_rate
    values: Row = {"target_false_accept_rate": None if target_rate is None else 100 * target_rate}
    values |= dict.fromkeys(OPERATING_POINT_COLUMNS)
    if point is not None:
        values.update(
            accepted=point.accepted_count,
            stranger_images=point.impostor_image_count,
            false_accept_rate=point.false_accept_percent,
            identified=point.identified_count,
            enrolled_images=point.enrolled_image_count,
            identification_rate=point.identification_percent,
            accepted_is_upper_bound=int(point.is_upper_bound),
        )
    axis_record = build_axis_record(summary, accuracy.grid_point, reserved_columns=list(values))
    return {"method": accuracy.method, **axis_record, "threshold": accuracy.threshold, **round_values(values)}
