"""Macro-averaged precision, recall and F1, computed from splits.csv and mistakes.csv."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from kpca_face.report.formatting import describe_experiment, format_missing_accuracy, format_threshold
from kpca_face.report.language import translate
from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.report.table import ReportTable, Table, mark_best, round_values
from kpca_face.result_store.columns import Row
from kpca_face.utils.arrays import Array

METRIC_NAMES = ("precision", "recall", "f1")

type MisclassificationsBySplit = dict[int, list[Row]]


def build_macro_table(summary: ResultSummary) -> ReportTable | None:
    """Return the mean and standard deviation over the splits of each macro metric, in percent.

    The result is None for pairs, which have no classes, and for a sweep, which saves no predictions.
    """
    manifest = summary.manifest
    if not manifest.has_file("mistakes.csv"):
        return None
    misclassifications: defaultdict[tuple[object, ...], MisclassificationsBySplit] = defaultdict(dict)
    for row in summary.results.misclassifications:
        misclassifications[row["method"], row["threshold"]].setdefault(row["split"], []).append(row)
    test_counts_by_split = _count_enrolled_test_images(summary)
    records = [
        _build_record(accuracy, test_counts_by_split, misclassifications[accuracy.method, accuracy.threshold])
        for accuracy in summary.accuracies
    ]

    columns = []
    for metric in METRIC_NAMES:
        cell_sources = zip(summary.accuracies, records, strict=True)
        columns.append(mark_best([_format_metric(accuracy, record, metric) for accuracy, record in cell_sources]))
    rows = [
        [record["method"], format_threshold(record["threshold"]), *cells]
        for record, *cells in zip(records, *columns, strict=True)
    ]
    labels = [translate("method"), translate("threshold")]
    header = [*labels, translate("precision"), translate("recall"), "F1"]
    caption = translate(
        "Macro precision, recall and F1 in % on {experiment}.", experiment=describe_experiment(manifest)
    )
    notes = [
        translate(
            "Each is averaged over the enrolled people that a split tests, and shown as the mean ± standard deviation "
            "over the splits. A person who is never predicted has a precision of 0."
        )
    ]
    if manifest.split.impostor_count:
        notes.append(translate("An accepted stranger lowers precision, and a rejected enrolled person lowers recall."))
    return ReportTable("macro", Table(caption, header, rows, notes, len(labels)), records)


def compute_macro_metrics(test_counts: Counter[str], misclassifications: Sequence[Row]) -> Array:
    """Return the precision, recall and F1 of one split in percent, averaged over the people in `test_counts`.

    Parameters
    ----------
    test_counts
        The number of test images of each person to average over.
    misclassifications
        The split's rows of mistakes.csv. They may name other people, and rejections.
    """
    false_negatives = Counter(row["person"] for row in misclassifications)
    false_positives = Counter(row["predicted"] for row in misclassifications)
    metrics_by_person = []
    for person, test_count in sorted(test_counts.items()):
        correct_count = test_count - false_negatives[person]
        predicted_count = correct_count + false_positives[person]
        precision = correct_count / predicted_count if predicted_count else 0.0
        recall = correct_count / test_count
        f1_score = 2 * correct_count / (test_count + predicted_count)
        metrics_by_person.append([precision, recall, f1_score])
    return 100 * np.mean(metrics_by_person, axis=0)


def _count_enrolled_test_images(summary: ResultSummary) -> dict[int, Counter[str]]:
    """Return the number of test images of each person who has training images, for each split that has any."""
    split_set = summary.results.split_sets[None]
    test_counts_by_split = {}
    for number, images_by_role in split_set.splits.items():
        enrolled_people = {split_set.person_by_image[image] for image in images_by_role["train"]}
        tested_people = (split_set.person_by_image[image] for image in images_by_role["test"])
        test_counts = Counter(person for person in tested_people if person in enrolled_people)
        if test_counts:
            test_counts_by_split[number] = test_counts
    return test_counts_by_split


def _build_record(
    accuracy: Accuracy, test_counts_by_split: dict[int, Counter[str]], misclassifications: MisclassificationsBySplit
) -> Row:
    """Return one row of macro.csv. A degenerate cell has no values, and a single split has no deviations."""
    metrics_by_split = []
    if not accuracy.degenerate_reason:
        for number, test_counts in sorted(test_counts_by_split.items()):
            metrics_by_split.append(compute_macro_metrics(test_counts, misclassifications.get(number, [])))
    statistics: Row = {}
    for index, metric in enumerate(METRIC_NAMES):
        values = [split_metrics[index] for split_metrics in metrics_by_split]
        statistics[metric] = float(np.mean(values)) if values else None
        statistics[f"{metric}_deviation"] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"method": accuracy.method, "threshold": accuracy.threshold, **round_values(statistics)}


def _format_metric(accuracy: Accuracy, record: Row, metric: str) -> str:
    """Return text such as "93.50 ± 1.20" for `metric` of `record`, which belongs to the cell `accuracy`."""
    if accuracy.degenerate_reason:
        return format_missing_accuracy(accuracy)
    values = (record[metric], record[f"{metric}_deviation"])
    return " ± ".join(f"{value:.2f}" for value in values if value is not None)
