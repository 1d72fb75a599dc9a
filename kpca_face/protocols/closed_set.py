"""Closed-set identification: every test image shows an enrolled person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, override

import numpy as np

from kpca_face.engine.classifier_base import Classifier
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.protocols.roc import VERIFICATION_CURVE, Trials
from kpca_face.protocols.scorer import DECISION_THRESHOLD_PARAMETER, Comparison, DetailLevel, Scorer, SplitResult
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, Indices

NO_FACE_LABEL = -1
UNKNOWN_LABEL = -2


class ScoreBlock(NamedTuple):
    """The scores of consecutive test images at one component count."""

    rows: slice  # positions among the test images
    embeddings: Array
    component_count: int
    scores: Array  # a column per class or per training image, depending on the classifier


@dataclass(frozen=True, kw_only=True)
class ClosedSetScorer(Scorer):
    """Predicts a person for each test image. Its scores have the shape (test images, enrolled people)."""

    @override
    def score_model(self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split) -> list[SplitResult]:
        classifier = model.classifier
        counts = self.count_components(model, spec)
        true_labels = self.get_true_labels(split)
        has_no_face = _is_member(split.test, split.no_face_indices)
        thresholds = self.compute_decision_thresholds(model, spec, cache, split)
        keeps_predictions = self.detail_level >= DetailLevel.PREDICTIONS

        predictions = {count: np.empty(len(split.test), np.intp) for count in counts}
        misclassifications: dict[int, list[Sequence[Any]]] = {count: [] for count in counts}
        class_scores = {}
        if self.keeps_scores:
            shape = (len(split.test), len(classifier.class_groups.classes))
            class_scores = {count: np.empty(shape) for count in counts}

        for block in self.iter_scores(model, cache, split, counts):
            rows, embeddings, count, scores = block
            promoted_scores = classifier.promote_predictions(scores, embeddings)
            labels = np.where(has_no_face[rows], NO_FACE_LABEL, classifier.predict_labels(promoted_scores))
            if thresholds:
                labels[(scores.max(axis=1) <= thresholds[count]) & ~has_no_face[rows]] = UNKNOWN_LABEL
            predictions[count][rows] = labels
            if self.keeps_scores:
                class_scores[count][rows] = classifier.aggregate_by_class(scores)
            if keeps_predictions:
                misclassifications[count] += _list_misclassifications(
                    classifier, split, block._replace(scores=promoted_scores), labels, true_labels[rows]
                )
        for scores in class_scores.values():
            scores[has_no_face] = scores.min(initial=0)  # An image without a face matches nobody.
        return [
            SplitResult(
                error_indices=np.flatnonzero(predictions[count] != true_labels).tolist(),
                component_count=count,
                predictions=predictions[count].tolist() if keeps_predictions else [],
                misclassifications=misclassifications[count],
                scores=class_scores.get(count, ()),
                parameters={DECISION_THRESHOLD_PARAMETER: thresholds[count]} if thresholds else {},
            )
            for count in counts
        ]

    def get_true_labels(self, split: Split) -> Indices:
        """Return the correct prediction for each test image of `split`."""
        return split.labels[split.test]

    def compute_decision_thresholds(
        self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split
    ) -> dict[int, float]:
        """Return the score that a prediction must exceed, by component count. A closed set rejects no image."""
        return {}

    def iter_scores(self, model: Model, cache: PairwiseCache, split: Split, counts: list[int]) -> Iterator[ScoreBlock]:
        """Yield the scores of each block of test images, at each distinct component count in `counts`."""
        sorted_counts = sorted(set(counts))
        for rows, embeddings in model.iter_embeddings(cache, split.probe_indices):
            available_counts = [min(count, embeddings.shape[1]) for count in sorted_counts]
            scores_by_count = model.classifier.iter_scores(embeddings, available_counts)
            for count, scores in zip(sorted_counts, scores_by_count, strict=True):
                yield ScoreBlock(rows, embeddings, count, scores)

    @override
    def count_scores(self, split: Split, person_count: int) -> int:
        return len(split.test) * person_count

    @override
    def collect_trials(self, split: Split, scores: Array) -> dict[str, Trials]:
        is_genuine = split.labels[split.test, None] == split.enrolled_labels
        return {VERIFICATION_CURVE: Trials(scores[is_genuine], scores[~is_genuine])}

    @override
    def iter_comparisons(self, split: Split, paths: Sequence[str], people: Sequence[str]) -> Iterator[Comparison]:
        enrolled_labels = split.enrolled_labels.tolist()
        for image, true_label in zip(split.test.tolist(), split.labels[split.test].tolist(), strict=True):
            for label in enrolled_labels:
                yield paths[image], people[label], label == true_label


def _list_misclassifications(
    classifier: Classifier, split: Split, block: ScoreBlock, predictions: Indices, true_labels: Indices
) -> list[Sequence[Any]]:
    """Return the image, prediction, rank of the true class and matched training image of each error in `block`."""
    errors = np.flatnonzero(predictions != true_labels)
    if not len(errors):
        return []
    images = split.test[block.rows][errors]
    scores = block.scores[errors]
    ranks = _rank_true_classes(classifier, scores, split.labels[images])
    ranks[_is_member(images, split.no_face_indices)] = len(split.labels)  # This is below every enrolled person.
    matches = classifier.find_matching_samples(scores, block.embeddings[errors], block.component_count)
    matched_images: Sequence[int | None] = [None] * len(images)
    if matches is not None:
        train = split.gallery_indices
        matched_images = train[matches % len(train)].tolist()  # A mirror image is reported as its original.
    return list(zip(images.tolist(), predictions[errors].tolist(), ranks.tolist(), matched_images, strict=True))


def _is_member(indices: Indices, members: Indices) -> Array:
    """Return `np.isin(indices, members)`, without its overhead in the usual case of no members."""
    return np.isin(indices, members) if len(members) else np.zeros(len(indices), bool)


def _rank_true_classes(classifier: Classifier, scores: Array, true_labels: Indices) -> Indices:
    """Return the rank from 1 of each of `true_labels` in its row of `scores`. Ties count against the true class."""
    class_scores = classifier.aggregate_by_class(scores)
    is_true_class = classifier.class_groups.classes == true_labels[:, None]
    true_scores = class_scores.max(axis=1, where=is_true_class, initial=-np.inf, keepdims=True)
    return 1 + ((class_scores >= true_scores) & ~is_true_class).sum(axis=1)
