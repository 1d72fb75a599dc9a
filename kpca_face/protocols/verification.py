"""Verification: deciding whether two images show the same person."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast, override

import numpy as np

from kpca_face.engine.classifier_base import ComponentClassifier
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.protocols.roc import VERIFICATION_CURVE, Trials
from kpca_face.protocols.scorer import DECISION_THRESHOLD_PARAMETER, Comparison, Scorer, SplitResult
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, Indices, iter_row_blocks

MIN_NORM = 1e-150  # This gives a zero vector a cosine of 0.
NO_FACE_COSINE = -1
COSINE_BOUND = 2  # This exceeds every cosine, so that a threshold can accept or reject all pairs.


@dataclass(frozen=True, kw_only=True)
class VerificationScorer(Scorer):
    """Accepts a pair if the cosine of its projections exceeds the threshold that is best on the training pairs.

    Its scores are the cosines of `Split.pairs`.
    """

    @override
    def adapt_method(self, spec: MethodSpec) -> MethodSpec:
        return spec.copy_with_component_classifier("cosine")

    @override
    def score_model(self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split) -> list[SplitResult]:
        training_projections = cast(ComponentClassifier, model.classifier).training_projections
        training_positions = split.gallery_indices.searchsorted(split.training_pairs)
        test_blocks = [embeddings for _, embeddings in model.iter_embeddings(cache, split.probe_indices)]
        test_projections = np.concatenate(test_blocks)
        test_positions = split.test.searchsorted(split.pairs)
        is_genuine = _is_genuine(split.labels, split.pairs)
        has_no_face = np.isin(split.pairs, split.no_face_indices).any(axis=1)
        results = []
        for count in self.count_components(model, spec):
            training_cosines = _compute_cosines(training_projections[:, :count], training_positions)
            threshold = _find_best_threshold(training_cosines, _is_genuine(split.labels, split.training_pairs))
            cosines = _compute_cosines(test_projections[:, :count], test_positions)
            cosines = np.where(has_no_face, NO_FACE_COSINE, cosines)
            errors = np.flatnonzero(((cosines > threshold) != is_genuine) | has_no_face)
            parameters = {DECISION_THRESHOLD_PARAMETER: threshold}
            results.append(SplitResult(errors.tolist(), count, scores=cosines, parameters=parameters))
        return results

    @override
    def count_scores(self, split: Split, person_count: int) -> int:
        return len(split.pairs)

    @override
    def collect_trials(self, split: Split, scores: Array) -> dict[str, Trials]:
        is_genuine = _is_genuine(split.labels, split.pairs)
        return {VERIFICATION_CURVE: Trials(scores[is_genuine], scores[~is_genuine])}

    @override
    def iter_comparisons(self, split: Split, paths: Sequence[str], people: Sequence[str]) -> Iterator[Comparison]:
        genuine_flags = _is_genuine(split.labels, split.pairs).tolist()
        for (first, second), is_genuine in zip(split.pairs.tolist(), genuine_flags, strict=True):
            yield paths[first], paths[second], is_genuine


def _is_genuine(labels: Indices, pairs: Indices) -> Array:
    """Return whether both images of each of `pairs` have the same label."""
    return labels[pairs[:, 0]] == labels[pairs[:, 1]]


def _compute_cosines(vectors: Array, pairs: Indices) -> Array:
    """Return the cosine between the two rows of `vectors` that each of `pairs` indexes."""
    norms = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit_vectors = vectors / np.maximum(norms, MIN_NORM)
    cosines = np.empty(len(pairs), unit_vectors.dtype)
    for block in iter_row_blocks(len(pairs), unit_vectors.shape[1]):
        first: Array = unit_vectors[pairs[block, 0]]
        second: Array = unit_vectors[pairs[block, 1]]
        cosines[block] = np.einsum("ij,ij->i", first, second)
    return cosines


def _find_best_threshold(cosines: Array, is_genuine: Array) -> float:
    """Return the midpoint between two adjacent `cosines` that classifies the most pairs correctly."""
    levels, level_indices = np.unique(cosines, return_inverse=True)
    gain_if_rejected = np.where(is_genuine, -1, 1)
    cumulative_gains = np.bincount(level_indices, gain_if_rejected).cumsum()
    rejected_level_count = np.r_[0, cumulative_gains].argmax()
    bounds = np.r_[-COSINE_BOUND, levels, COSINE_BOUND]
    return float(bounds[rejected_level_count : rejected_level_count + 2].mean())
