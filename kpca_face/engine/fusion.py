"""Score fusion: one classifier per kernel term, and the rules that combine their scores.

Source: Kittler, Hatef, Duin and Matas, "On combining classifiers" (1998), whose sum rule both rules apply.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import override

import numpy as np

from kpca_face.engine.classifier_base import Classifier, ComponentClassifier
from kpca_face.engine.registry import Operator, ParameterSpec, register_operator
from kpca_face.engine.spectrum import ComponentSelection, Spectrum
from kpca_face.utils.arrays import Array

MIN_STANDARDIZED_CLASS_COUNT = 3  # The standardized scores of two classes are always 1 and −1.
SHARPNESS_SPEC = ParameterSpec(default=1, candidates=(0.5, 1, 2, 4), low=0.01, high=100)


@register_operator("fusion rule", "sum")
def average_scores(term_scores: Array, weights: Array) -> Array:
    """Return the mean of `term_scores`, of shape (n_terms, n_test, n_classes), with `weights` that sum to 1."""
    return np.tensordot(weights, term_scores, axes=1)


@register_operator("fusion rule", "softmax", sharpness=SHARPNESS_SPEC)
def average_probabilities(term_scores: Array, weights: Array, sharpness: float) -> Array:
    """Return the weighted mean over the terms of softmax(sharpness·z).

    z is one term's scores for one test image, standardized across the classes. A term whose best class stands out
    concentrates its weight on that class, and an undecided term spreads its weight over many. Two classes have no
    such spread, so their scores are averaged as they are.
    """
    if term_scores.shape[-1] < MIN_STANDARDIZED_CLASS_COUNT:
        return average_scores(term_scores, weights)
    gaps = term_scores - term_scores.max(axis=-1, keepdims=True)  # The softmax is invariant to this shift.
    deviations = gaps.std(axis=-1, keepdims=True)
    standardized_gaps = np.divide(gaps, deviations, out=np.zeros_like(gaps), where=deviations > 0)
    probabilities = np.exp(sharpness * standardized_gaps)
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return average_scores(probabilities, weights)


@dataclass(frozen=True)
class Fusion:
    """A fusion `rule` with the values of its `parameters`, and the terms' `weights`, which sum to 1."""

    rule: Operator
    parameters: Mapping[str, float]
    weights: Array

    def combine_scores(self, term_scores: Array) -> Array:
        """Return scores of shape (n_test, n_classes) from `term_scores` of shape (n_terms, n_test, n_classes)."""
        return self.rule(term_scores, self.weights, **self.parameters)


class FusedClassifier(Classifier):
    """Combines the class scores of one classifier per kernel term.

    A row of its embeddings is the concatenation of the embeddings of `joint_classifier` and of `term_classifiers`.

    Parameters
    ----------
    joint_classifier : Classifier
        The classifier on the sum of the terms. Its scores are not used. It provides the spectrum, the number of
        components that every term may use, and the distances to the training images.
    term_classifiers : sequence of Classifier
        One for each term, fitted to that term divided by its weight in `fusion`, so that all have equal variance.
    fusion : Fusion
    """

    def __init__(self, joint_classifier: Classifier, term_classifiers: Sequence[Classifier], fusion: Fusion) -> None:
        super().__init__(joint_classifier.labels)
        self.joint_classifier = joint_classifier
        self.term_classifiers = term_classifiers
        self.fusion = fusion
        self.has_scores = joint_classifier.has_scores
        self.has_discriminants = joint_classifier.has_discriminants
        sizes = [_get_embedding_size(classifier) for classifier in (joint_classifier, *term_classifiers)]
        self._embedding_offsets = np.cumsum(sizes[:-1])

    @property
    def spectrum(self) -> Spectrum:  # type: ignore[override]
        """The eigenvalues of the sum of the terms."""
        return self.joint_classifier.spectrum

    @override
    def embed_kernel_rows(self, rows: Array) -> Array:
        """Return the embeddings of `rows`, which hold each weighted term in shape (n_terms, n_test, n_basis)."""
        embeddings = [self.joint_classifier.embed_kernel_rows(rows.sum(axis=0))]
        for classifier, term_rows, weight in zip(self.term_classifiers, rows, self.fusion.weights, strict=True):
            embeddings.append(classifier.embed_kernel_rows(term_rows / weight))
        return np.hstack(embeddings)

    @override
    def count_components(self, selection: ComponentSelection) -> int:
        return self.joint_classifier.count_components(selection)

    @override
    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        _, *term_embeddings = np.hsplit(embeddings, self._embedding_offsets)
        score_iterators = [
            _iter_class_scores(classifier, columns, component_counts)
            for classifier, columns in zip(self.term_classifiers, term_embeddings, strict=True)
        ]
        for term_scores in zip(*score_iterators, strict=True):
            yield self.fusion.combine_scores(np.stack(term_scores))

    @override
    def compute_negative_distances(self, embeddings: Array, component_count: int) -> Array:
        joint_embeddings, *_ = np.hsplit(embeddings, self._embedding_offsets)
        return self.joint_classifier.compute_negative_distances(joint_embeddings, component_count)

    @override
    def require_reproducible_fit(self) -> None:
        for classifier in self.term_classifiers:
            classifier.require_reproducible_fit()


def get_joint_classifier(classifier: Classifier) -> Classifier:
    """Return the classifier on the whole kernel, which is `classifier` itself unless that fuses scores."""
    if isinstance(classifier, FusedClassifier):
        return classifier.joint_classifier
    return classifier


def _get_embedding_size(classifier: Classifier) -> int:
    """Return the number of columns in the embeddings of `classifier`."""
    if isinstance(classifier, ComponentClassifier):
        return classifier.training_projections.shape[1]
    return len(classifier.labels)  # Kernel ridge regression takes whole kernel rows.


def _iter_class_scores(classifier: Classifier, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
    """Yield a column of scores per class for each of `component_counts`, or for all components if there are fewer."""
    available_counts = [min(count, embeddings.shape[1]) for count in component_counts]
    return map(classifier.aggregate_by_class, classifier.iter_scores(embeddings, available_counts))
