"""Identification in a large gallery: the embedding shortlists people, and the method is fitted to their images alone.

Nothing is stored per pair of images or per image and person, so memory and the model file are linear in the gallery.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self, cast

import numpy as np

from kpca_face.datasets.preprocessing import Preprocessor
from kpca_face.engine.classifier_base import Classifier
from kpca_face.engine.classifiers import Ridge
from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.store import EMPTY_INDICES, FeatureStore
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import fit_model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.spectrum import ComponentSelection
from kpca_face.errors import DegenerateKernelError
from kpca_face.protocols.decision import CosinePolicy, select_policy
from kpca_face.recognition.descriptors import add_descriptors, compute_descriptors, replace_descriptors_with_inputs
from kpca_face.recognition.recognizer import Recognizer
from kpca_face.utils.arrays import Array, Indices, rank_within_class

MAX_EXACT_IMAGE_COUNT = 1000  # A gallery up to this size has one fit on all its images.
COSINE_MARGIN = 0.1  # A person is shortlisted if their best cosine is within this of the highest one.
MAX_SHORTLIST_PEOPLE = 4
MAX_SHORTLIST_IMAGES_PER_PERSON = 4  # Computing the descriptors of an image takes about a millisecond.


def supports_shortlist(spec: MethodSpec, preprocessor: Preprocessor) -> bool:
    """Return whether `spec` is kernel ridge regression on all components of detected faces, with a face embedding.

    Principal components and fused scores would have another meaning on a shortlist. Plug-ins are verified against
    the arrays of a complete fit.
    """
    has_embedding = preprocessor.align and isinstance(select_policy(spec.features), CosinePolicy)
    uses_all_components = spec.selections == (ComponentSelection(),) and not spec.selection_grid
    is_ridge = spec.classifier.factory is Ridge and not spec.fusion_rule
    return has_embedding and uses_all_components and is_ridge and not spec.plugins


def select_shortlist(cosines: Array, labels: Indices) -> Indices:
    """Return the sorted indices of the most similar images of the people within `COSINE_MARGIN` of the best match.

    Parameters
    ----------
    cosines : ndarray of shape (image_count,)
        One probe's cosine with each gallery image. An image with −∞ is never selected.
    labels : ndarray of shape (image_count,)
        The person in each image.
    """
    close_indices = np.flatnonzero(cosines >= cosines.max() - COSINE_MARGIN)
    ranking = np.argsort(-cosines[close_indices], kind="stable")
    ranked_labels = labels[close_indices][ranking]
    people = list(dict.fromkeys(ranked_labels.tolist()))[:MAX_SHORTLIST_PEOPLE]
    is_candidate = np.isin(labels, people) & np.isfinite(cosines)
    indices = np.flatnonzero(is_candidate)
    ranks = rank_within_class(labels[indices], -cosines[indices])
    return indices[ranks < MAX_SHORTLIST_IMAGES_PER_PERSON]


class DeferredClassifier(Classifier):
    """The labels of a gallery whose classifier is fitted for each probe. It has no coefficients to score with."""

    def embed_kernel_rows(self, rows: Array) -> Array:
        raise TypeError("a deferred classifier has no embeddings. Use ShortlistRecognizer.select_person.")

    def count_components(self, selection: ComponentSelection) -> int:
        raise TypeError("a deferred classifier has no components")

    def iter_scores(self, embeddings: Array, component_counts: Sequence[int]) -> Iterator[Array]:
        raise TypeError("a deferred classifier has no scores. Use ShortlistRecognizer.select_person.")


@dataclass(frozen=True)
class ShortlistRecognizer(Recognizer):
    """A recognizer whose `model` has a fitted kernel and a `DeferredClassifier`.

    Attributes
    ----------
    center : bool
        Whether the kernel is centered on each shortlist.
    """

    center: bool

    @classmethod
    def from_recognizer(cls, recognizer: Recognizer, center: bool) -> Self:
        """Return the attributes of `recognizer`, whose classifier is deferred, as an instance of this class."""
        attributes = {field.name: getattr(recognizer, field.name) for field in fields(Recognizer)}
        return cls(**attributes, center=center)

    @cached_property
    def stored_features(self) -> FeatureStore:
        """The gallery's features that `select_person` reads. One from format 2 or 3 has descriptors, not inputs."""
        features = [*self._kernel_features, *self.policy.features]
        if not self.gallery.has_features(features):
            features = replace_descriptors_with_inputs(features)
        return self.gallery.to_feature_store(features)

    def require_consistent_gallery(self) -> None:
        """Raise `ValueError` unless every array has a row per label, and the first image has valid descriptors."""
        labels = self.model.classifier.labels
        has_all_rows = all(len(rows) == len(labels) for rows in self.gallery.vectors.values())
        if not has_all_rows or len(self.model.classifier.class_groups.classes) != len(self.people):
            raise ValueError("its header and arrays do not agree")
        add_descriptors(self.gallery.select_samples([0]), self._kernel_features, self.preprocessor.view_shapes)

    def compute_classifier_scores(self, probes: FeatureStore, decision_threshold: float = -math.inf) -> Array:
        """Return a one-hot row for each of `probes`. The decision policy reads only which person is selected."""
        probe_count = len(probes.vectors[self._embedding])
        scores = np.zeros((probe_count, len(self.people)))
        for row in range(probe_count):
            probe = probes.select_samples(np.array([row]), probes.vectors)
            scores[row, self.select_person(probe, decision_threshold)] = 1
        return scores

    def select_person(
        self, probe: FeatureStore, decision_threshold: float = -math.inf, excluded_indices: Indices = EMPTY_INDICES
    ) -> int:
        """Return the index in `people` of the person whom the method selects for `probe`.

        Parameters
        ----------
        probe : FeatureStore
            One image, with its embeddings, and either its descriptors or their input images.
        decision_threshold : float
            If no cosine exceeds it, the probe is unknown whoever is selected, so the nearest person is returned.
        excluded_indices : ndarray of int
            The gallery images to leave out.
        """
        image_count = len(self.gallery.paths)
        labels = self.model.classifier.labels[:image_count]
        cosines = self._references.vectors[self._embedding][:image_count] @ probe.vectors[self._embedding][0]
        cosines[excluded_indices] = -np.inf
        nearest_label = int(labels[cosines.argmax()])
        if cosines.max() <= decision_threshold:
            return nearest_label
        indices = select_shortlist(cosines, labels)
        people = np.unique(labels[indices])
        if len(people) == 1:
            return nearest_label
        try:
            scores = self._score_shortlist(probe, indices)
        except DegenerateKernelError:  # The kernel does not distinguish these few images.
            return nearest_label
        return int(people[scores.argmax()])

    def _score_shortlist(self, probe: FeatureStore, indices: Indices) -> Array:
        """Fit the method to the gallery images at `indices`, and return the score of `probe` for each person."""
        features = self._kernel_features
        view_shapes = self.preprocessor.view_shapes
        shortlist = add_descriptors(self.gallery.select_samples(indices.tolist()), features, view_shapes)
        basis = shortlist.to_feature_store(features)
        labels = self.model.classifier.labels[indices]
        model = fit_model(self._spec, PairwiseCache(basis), np.arange(len(indices)), labels)

        missing_features = [feature for feature in features if feature not in probe.vectors]
        descriptors = compute_descriptors(probe.vectors, missing_features, view_shapes)
        pairs = SamplePairs.from_stores(FeatureStore({**probe.vectors, **descriptors}), basis)
        return model.compute_class_scores(model.embed_samples(pairs))

    @cached_property
    def _spec(self) -> MethodSpec:
        """The method, with every parameter and weight fixed."""
        return MethodSpec(
            self.model.kernel.to_literal_expression(),
            self.model.classifier_parameters,
            classifier=self.classifier,
            mirror=self.gallery.has_mirror_images,
            center=self.center,
        )

    @cached_property
    def _kernel_features(self) -> list[Feature]:
        """The features that the kernel reads."""
        return self._spec.features

    @property
    def _embedding(self) -> Feature:
        """The feature whose cosine selects the shortlist."""
        return cast(CosinePolicy, self.policy).embedding

    @property
    def _probe_features(self) -> list[Feature]:
        """The features that are extracted from every probe. Most probes need no descriptors."""
        return [*replace_descriptors_with_inputs(self._kernel_features), *self.policy.features]
