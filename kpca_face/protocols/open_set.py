"""Open-set identification: some test images show impostors, so a prediction must exceed a decision threshold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, override

import numpy as np

from kpca_face.engine.classifier_base import Classifier
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import KernelError, UserError
from kpca_face.protocols.calibration import DEFAULT_FALSE_ACCEPT_RATE
from kpca_face.protocols.closed_set import UNKNOWN_LABEL, ClosedSetScorer, ScoreBlock
from kpca_face.protocols.decision import select_model_policy
from kpca_face.protocols.roc import OPEN_SET_CURVE, Trials
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, Indices


@dataclass(frozen=True, kw_only=True)
class OpenSetScorer(ClosedSetScorer):
    """Predicts a person or `UNKNOWN_LABEL` for each test image, by the same decision policy as a trained model.

    The decision threshold is calibrated for `false_accept_rate` on the training images alone.
    """

    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE

    uses_decision_policy: ClassVar[bool] = True

    @override
    def get_true_labels(self, split: Split) -> Indices:
        labels = split.labels[split.test]
        return np.where(find_impostors(split), UNKNOWN_LABEL, labels)

    @override
    def get_group_masks(self, split: Split) -> dict[str, Array]:
        is_impostor = find_impostors(split)
        return {"enrolled people": ~is_impostor, "strangers": is_impostor}

    @override
    def compute_decision_thresholds(
        self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split
    ) -> dict[int, float]:
        """Calibrate at each component count, so that selections with equal counts get equal thresholds."""
        counts = self.count_components(model, spec)
        if spec.selections != (ComponentSelection(),):
            spec = replace(spec, selections=tuple(ComponentSelection(1, count) for count in counts))
        try:
            calibrations = select_model_policy(model).calibrate_thresholds(model, spec, cache, split)
            thresholds = [calibration.get_decision_threshold(self.false_accept_rate) for calibration in calibrations]
        except KernelError:
            raise
        except UserError as error:
            raise KernelError(f"{error}. Add training images, or increase split.false_accept.") from None
        return dict(zip(counts, thresholds, strict=True))

    @override
    def iter_scores(self, model: Model, cache: PairwiseCache, split: Split, counts: list[int]) -> Iterator[ScoreBlock]:
        """Yield the decision policy's scores in place of the classifier's."""
        policy = select_model_policy(model)
        blocks = super().iter_scores(model, cache, split, counts)
        if not policy.features:
            yield from blocks
            return
        classifier = model.classifier
        train = split.gallery_indices
        if len(classifier.labels) > len(train):
            train = cache.store.append_mirror_indices(train)
        references = cache.store.select_samples(train, policy.features)
        for block in blocks:
            probes = cache.store.select_samples(split.probe_indices[block.rows], policy.features)
            class_scores = classifier.aggregate_by_class(block.scores)
            person_scores = policy.compute_scores(class_scores, probes, references, classifier.labels)
            yield block._replace(scores=_expand_to_classifier_columns(person_scores, block.scores, classifier))

    @override
    def collect_trials(self, split: Split, scores: Array) -> dict[str, Trials]:
        best_scores = scores.max(axis=1)
        is_impostor = find_impostors(split)
        has_face = ~np.isin(split.test, split.no_face_indices)
        is_correct = (split.enrolled_labels[scores.argmax(axis=1)] == self.get_true_labels(split)) & has_face
        misidentified_count = int((~is_correct & ~is_impostor).sum())
        trials = Trials(best_scores[is_correct], best_scores[is_impostor], misidentified_count)
        return {OPEN_SET_CURVE: trials, **super().collect_trials(split, scores)}


def find_impostors(split: Split) -> Array:
    """Return a mask of the test images of `split` whose person has no training image."""
    test_labels = split.labels[split.test]
    training_labels = split.labels[split.train]
    return ~np.isin(test_labels, training_labels)


def _expand_to_classifier_columns(person_scores: Array, classifier_scores: Array, classifier: Classifier) -> Array:
    """Return `person_scores` in the shape of `classifier_scores`.

    Where that has a column per image, the images of each person keep their order.
    """
    if not classifier.has_per_sample_scores:
        return person_scores
    columns = classifier.class_groups.classes.searchsorted(classifier.labels)
    gap_to_best_image = classifier.aggregate_by_class(classifier_scores)[:, columns] - classifier_scores
    return person_scores[:, columns] - gap_to_best_image
