"""Decision policies: how a fitted model's output becomes a score per person, and which score names a person.

`predict` and open-set experiments share these objects, and no other code asks which network a method uses.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.kernel_fitting import FittedKernel
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.cache import PairwiseCache
from kpca_face.engine.ridge import KernelRidge
from kpca_face.protocols.calibration import DEFAULT_FALSE_ACCEPT_RATE, Calibration, calibrate_decision_thresholds
from kpca_face.protocols.cosine_calibration import calibrate_sface_thresholds
from kpca_face.protocols.quality import MIN_ENROLLMENT_QUALITY, compute_penalties, is_enrollable
from kpca_face.protocols.split import Split
from kpca_face.utils.arrays import Array, ClassGroups, Indices, Mapper
from kpca_face.vision.embedding import Sface, find_sface_feature
from kpca_face.vision.face_quality import FaceQuality
from kpca_face.vision.model_zoo import SFACE

RUNNER_UP_GAP = 1e-6  # Other people's scores are capped this far below the selected person's.
PENALTY_TOLERANCE = 0.2  # A smaller difference between two penalties does not overrule the classifier.
MIN_PLAUSIBLE_SCORE = 0.25  # The classifier's choice is never overruled if its score reaches this.
MIN_COSINE = -1.0


class DecisionPolicy(ABC):
    """The rule that accepts a probe as an enrolled person, or rejects it as unknown.

    Attributes
    ----------
    default_false_accept : float
        The false-accept rate of a trained model, unless the user sets one.
    min_people : int
        The smallest number of people that a model can enroll.
    supports_landmarks : bool
        Whether a model may use the Nyström approximation.
    """

    default_false_accept: ClassVar[float]
    min_people: ClassVar[int]
    supports_landmarks: ClassVar[bool]

    @property
    def features(self) -> list[Feature]:
        """The features that it reads of probes and references. Without any, it uses the classifier's scores."""
        return []

    @abstractmethod
    def compute_scores(
        self, classifier_scores: Array, probes: FeatureStore, references: FeatureStore, labels: Indices
    ) -> Array:
        """Return the scores that the threshold applies to. The maximum of a row is at the selected person.

        Parameters
        ----------
        classifier_scores : ndarray of shape (probe_count, person_count)
        probes, references : FeatureStore
            The `features` of the test images and of the training images.
        labels : ndarray of shape (reference_count,)
            The person in each reference.

        Returns
        -------
        ndarray of shape (probe_count, person_count)
        """

    @abstractmethod
    def calibrate_thresholds(
        self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split, mapper: Mapper = map
    ) -> list[Calibration]:
        """Return a calibration for each of `spec.selections`, from the training images of `split` alone."""

    def find_rejections(self, data: FeatureStore) -> dict[int, str]:
        """Return the reason why each image cannot be enrolled, by its row in `data`."""
        return {}

    def load_networks(self) -> None:  # noqa: B027  A policy need not use a network.
        """Open the networks behind `features`, so that a caller can overlap that with other work."""


class LeftOutPolicy(DecisionPolicy):
    """The classifier's own scores, with a threshold calibrated on training people who are left out in turn."""

    default_false_accept = DEFAULT_FALSE_ACCEPT_RATE
    min_people = 2
    supports_landmarks = True

    def compute_scores(
        self, classifier_scores: Array, probes: FeatureStore, references: FeatureStore, labels: Indices
    ) -> Array:
        return classifier_scores

    def calibrate_thresholds(
        self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split, mapper: Mapper = map
    ) -> list[Calibration]:
        if not model.classifier.has_scores:
            return [Calibration.create_empty()] * len(spec.selections)
        return calibrate_decision_thresholds(model, spec, cache, split, mapper)


@dataclass(frozen=True)
class CosinePolicy(DecisionPolicy):
    """The classifier selects a person, and the cosine of `embedding`, less a quality penalty, is thresholded."""

    embedding: Sface

    default_false_accept = 0.01
    min_people = 1
    supports_landmarks = False

    @property
    def quality(self) -> Feature:
        """The feature that measures face quality."""
        return FaceQuality(self.embedding)

    @property
    def features(self) -> list[Feature]:
        return [self.embedding, self.quality]

    def compute_scores(
        self, classifier_scores: Array, probes: FeatureStore, references: FeatureStore, labels: Indices
    ) -> Array:
        probe_qualities = self._get_qualities(probes)
        reference_qualities = self._get_qualities(references)
        cosines = probes.vectors[self.embedding] @ references.vectors[self.embedding].T
        penalized_cosines = cosines - compute_penalties(cosines, probe_qualities, reference_qualities, labels)
        # An experiment trains on references that `train` would leave out, so they must not match here.
        is_excluded = ~is_enrollable(reference_qualities)
        penalized_cosines[:, is_excluded] = penalized_cosines.min(axis=1, keepdims=True, initial=MIN_COSINE)
        groups = ClassGroups(labels)
        scores = groups.compute_class_maxima(penalized_cosines)
        score_losses = groups.compute_class_maxima(cosines) - scores
        max_penalties = groups.compute_class_maxima(cosines - penalized_cosines)
        selected_columns = _select_people(classifier_scores, scores, score_losses, max_penalties)
        return _clip_runner_up_scores(scores, selected_columns)

    def calibrate_thresholds(
        self, model: Model, spec: MethodSpec, cache: PairwiseCache, split: Split, mapper: Mapper = map
    ) -> list[Calibration]:
        train = split.get_training_split().train
        embeddings = cache.store.vectors[self.embedding][train]
        qualities = self._get_qualities(cache.store)[train]
        calibration = calibrate_sface_thresholds(embeddings, qualities, split.labels[train])
        return [calibration] * len(spec.selections)

    def find_rejections(self, data: FeatureStore) -> dict[int, str]:
        qualities = self._get_qualities(data)
        return {
            row: f"face quality {qualities[row]:.2f} is below the minimum of {MIN_ENROLLMENT_QUALITY:g}"
            for row in np.flatnonzero(~is_enrollable(qualities)).tolist()
        }

    def load_networks(self) -> None:
        SFACE.get_session()

    def build_single_person_model(self, reference_count: int) -> Model:
        """Return a model with a constant classifier: with one person enrolled, the threshold decides alone."""
        labels = np.zeros(reference_count, np.intp)
        ridge = KernelRidge(np.zeros(reference_count), np.zeros((reference_count, 1)), labels)
        kernel = FittedKernel.from_literal_expression(parse_expression(f"linear(sface(views={self.embedding.views}))"))
        return Model(kernel, ridge, np.arange(reference_count), {})

    def _get_qualities(self, data: FeatureStore) -> Array:
        """Return the quality of each image in `data`."""
        return data.vectors[self.quality][:, 0]


def _select_people(classifier_scores: Array, scores: Array, score_losses: Array, max_penalties: Array) -> Indices:
    """Return the classifier's choice for each probe, or the top scorer if that choice has a degraded reference.

    The kernel is unaware of quality, so it matches a degraded probe with whoever has a degraded reference.
    The choice is overruled if the largest penalty of its references (`max_penalties`) exceeds what the penalties
    cost the top scorer (`score_losses`), and its own score is below `MIN_PLAUSIBLE_SCORE`. The second condition
    keeps the choice in hard lighting, where most people have a penalized reference and the classifier is more
    accurate than the cosine. Each argument has a row per probe and a column per person.
    """
    rows = np.arange(len(scores))
    classifier_choices = classifier_scores.argmax(axis=1)
    top_scorers = scores.argmax(axis=1)
    is_degraded = max_penalties[rows, classifier_choices] > score_losses[rows, top_scorers] + PENALTY_TOLERANCE
    is_implausible = scores[rows, classifier_choices] < MIN_PLAUSIBLE_SCORE
    return np.where(is_degraded & is_implausible, top_scorers, classifier_choices)


def _clip_runner_up_scores(scores: Array, selected_columns: Indices) -> Array:
    """Return `scores` with the other columns of each row capped just below the selected one."""
    rows = np.arange(len(scores))
    selected_scores = scores[rows, selected_columns]
    caps = selected_scores[:, None] - RUNNER_UP_GAP
    capped_scores = np.minimum(scores, caps)
    capped_scores[rows, selected_columns] = selected_scores
    return capped_scores


def select_policy(features: Iterable[Feature]) -> DecisionPolicy:
    """Return the policy of a method that uses `features`."""
    embedding = find_sface_feature(features)
    if embedding is None:
        return LeftOutPolicy()
    return CosinePolicy(embedding)


def select_model_policy(model: Model) -> DecisionPolicy:
    """Return the policy of a model that was just fitted. A term whose learned weight is 0 still counts."""
    kernel = model.kernel
    terms = " + ".join(term.body.format_expression(kernel.parameter_values) for term in kernel.expression.terms)
    if not terms:
        return LeftOutPolicy()
    operators = dict.fromkeys(call.operator for call in kernel.expression.calls)
    return select_policy(MethodSpec(parse_expression(terms, operators)).features)


def list_policy_features(features: Iterable[Feature]) -> list[Feature]:
    """Return every feature that a policy may read, whichever of `features` tuning selects."""
    policy_features = []
    for feature in features:
        policy_features.extend(select_policy([feature]).features)
    return policy_features
