"""Analysis of a method's misclassifications: cumulative match, frequent errors and the confusion matrix."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kpca_face.report.summary import Accuracy, ResultSummary
from kpca_face.result_store.columns import REJECTION_LABELS, Row, Threshold

MAX_CONFUSION_ROWS = 40
UNKNOWN_LABEL = REJECTION_LABELS[0]
OTHER_PEOPLE_LABEL = "someone else"


class Misclassification(NamedTuple):
    """A test `image` of `person` that was classified as `predicted`, with the training image that it matched."""

    image: str
    person: str
    match: str | None
    predicted: str


class ConfusionMatrix(NamedTuple):
    """How often each person got each prediction. `counts` has shape (len(people), len(predicted_labels))."""

    people: list[str]
    predicted_labels: list[str]
    counts: np.ndarray


@dataclass(frozen=True)
class ErrorAnalysis:
    """The errors of one method at one threshold.

    Attributes
    ----------
    accuracy : Accuracy
    misclassifications : list of dict
        The cell's rows of mistakes.csv.
    enrolled_people : mapping of int to set of str
        For each split, the people with a training image. Only they can be predicted.
    """

    accuracy: Accuracy
    misclassifications: list[Row]
    enrolled_people: Mapping[int, set[str]]

    def compute_cumulative_match(self, max_rank: int) -> list[float]:
        """Return the cumulative match characteristic (CMC) in percent, for the ranks 1 to `max_rank`.

        The value at rank k is the share of test images whose true person is among the k highest-scoring people.
        A person who is not enrolled is not matched at any rank.
        """
        error_ranks = [
            row["rank"] if row["person"] in self.enrolled_people[row["split"]] else math.inf
            for row in self.misclassifications
        ]
        match_rates = []
        for rank in range(1, max_rank + 1):
            miss_count = len([error_rank for error_rank in error_ranks if error_rank > rank])
            match_rates.append(100 - 100 * miss_count / self.accuracy.total)
        return match_rates

    def count_confusions(self) -> list[tuple[tuple[str, str], int]]:
        """Return each distinct (person, predicted) error with its count, most frequent first."""
        confusions = sorted((row["person"], row["predicted"]) for row in self.misclassifications)
        return Counter(confusions).most_common()

    def count_misclassifications(self) -> list[tuple[Misclassification, int]]:
        """Return each distinct misclassification with the number of splits that have it, most frequent first."""
        errors = sorted(
            Misclassification(row["image"], row["person"], row["match"], row["predicted"])
            for row in self.misclassifications
        )
        return Counter(errors).most_common()

    def get_expected_label(self, person: str, split: int) -> str:
        """Return the correct prediction for `person` in `split`: their name, or "unknown" if they are not enrolled."""
        return person if person in self.enrolled_people[split] else UNKNOWN_LABEL


def build_error_analyses(summary: ResultSummary, threshold: Threshold) -> list[ErrorAnalysis]:
    """Return an analysis of each method at its threshold nearest to `threshold`. `summary` must not be a sweep."""
    enrolled_people = summary.results.split_sets[None].enrolled_people
    analyses = []
    for method in summary.methods:
        accuracy = summary.get_nearest_accuracy(method, threshold)
        if not accuracy.degenerate_reason:
            method_rows = [
                row
                for row in summary.results.misclassifications
                if row["method"] == method and row["threshold"] == accuracy.threshold
            ]
            analyses.append(ErrorAnalysis(accuracy, method_rows, enrolled_people))
    return analyses


def compute_confusion_matrix(
    summary: ResultSummary, analysis: ErrorAnalysis, max_row_count: int = MAX_CONFUSION_ROWS
) -> ConfusionMatrix:
    """Return the confusion matrix of `analysis`, summed over all splits.

    The rows are the `max_row_count` tested people who are involved in the most errors. The columns are the same
    people, then any rejection labels that were predicted, then `OTHER_PEOPLE_LABEL` for any remaining predictions.
    """
    people = _select_confused_people(summary, analysis, max_row_count)
    counts = {
        (person, predicted): count
        for (person, predicted), count in _count_predictions(summary, analysis).items()
        if count and person in people
    }
    extra_labels = {predicted for _, predicted in counts} - set(people)
    predicted_labels = people + [label for label in REJECTION_LABELS if label in extra_labels]
    if extra_labels - set(REJECTION_LABELS):
        predicted_labels.append(OTHER_PEOPLE_LABEL)
    column_by_label = {label: column for column, label in enumerate(predicted_labels)}
    other_people_column = -1
    matrix = np.zeros((len(people), len(predicted_labels)), int)
    for (person, predicted), count in counts.items():
        matrix[people.index(person), column_by_label.get(predicted, other_people_column)] += count
    return ConfusionMatrix(people, predicted_labels, matrix)


def _select_confused_people(summary: ResultSummary, analysis: ErrorAnalysis, max_row_count: int) -> list[str]:
    """Return the `max_row_count` tested people who occur in the most errors, in the dataset's order."""
    error_counts: Counter[str] = Counter()
    for row in analysis.misclassifications:
        error_counts.update([row["person"], row["predicted"]])
    tested_people = summary.results.split_sets[None].test_counts_by_person
    ranked_people = sorted(tested_people, key=lambda person: -error_counts[person])
    selected_people = set(ranked_people[:max_row_count])
    return [person for person in summary.manifest.people if person in selected_people]


def _count_predictions(summary: ResultSummary, analysis: ErrorAnalysis) -> Counter[tuple[str, str]]:
    """Count each (person, predicted) pair, by counting every test image as correct and then moving the errors."""
    split_set = summary.results.split_sets[None]
    counts: Counter[tuple[str, str]] = Counter()
    for split, images_by_role in split_set.splits.items():
        for image in images_by_role["test"]:
            person = split_set.person_by_image[image]
            counts[person, analysis.get_expected_label(person, split)] += 1
    for row in analysis.misclassifications:
        person = row["person"]
        counts[person, analysis.get_expected_label(person, row["split"])] -= 1
        counts[person, row["predicted"]] += 1
    return counts
