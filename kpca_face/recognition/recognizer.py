"""A trained model, which identifies the people in new photos."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, islice
from typing import Any, cast

import numpy as np

from kpca_face.datasets.images import BoundingBox, ImageSize, LazyImage
from kpca_face.datasets.preprocessing import NO_FACE, PreprocessedFace, Preprocessor
from kpca_face.engine.classifier_base import NO_SCORES
from kpca_face.engine.features.base import Feature, FeatureInputs
from kpca_face.engine.features.store import FeatureStore
from kpca_face.engine.model import Model
from kpca_face.engine.pairwise.pairs import SamplePairs
from kpca_face.engine.registry import Operator
from kpca_face.errors import UserError
from kpca_face.protocols.calibration import Calibration
from kpca_face.protocols.decision import DecisionPolicy, select_policy
from kpca_face.recognition.crop_check import CropChecker
from kpca_face.recognition.feature_keys import find_stored_embeddings
from kpca_face.recognition.gallery import Gallery
from kpca_face.recognition.image_arrays import build_cropped_inputs, extract_main_faces, stack_views
from kpca_face.recognition.image_inputs import ImageInputs, group_image_sources
from kpca_face.recognition.photo_reader import Probe, ReadResult, Unreadable, read_face_batches
from kpca_face.utils.arrays import Array
from kpca_face.utils.parallel import ThreadWorkers, limit_blas_threads

RUNNER_UP_COUNT = 2
MIN_FACES_FOR_BLAS_THREADS = 8


@dataclass(frozen=True)
class Candidate:
    """An enrolled person with a similarity score. Higher is more similar, on a scale that depends on the model."""

    person: str
    score: float


@dataclass(frozen=True)
class Answer:
    """The prediction for one face, or for a photo in which no face was detected.

    Attributes
    ----------
    image : str
        The path of the photo. For an image in memory it is "<image N>", where N is its index in the input.
    person : str or None
        The identified person, or None if the face is unknown or absent.
    score : float or None
        The highest score, or None if no face was detected.
    runners_up : list of Candidate
        The next most similar people. For an unknown face, they begin with the most similar person.
    box : tuple of int or None
        The left, top, width and height of the face in the upright photo, if the model detects faces.
    """

    image: str
    person: str | None
    score: float | None
    runners_up: list[Candidate]
    box: BoundingBox | None = None

    @property
    def verdict(self) -> str:
        """The person's name, "unknown" or "no face"."""
        if self.person:
            return self.person
        return NO_FACE if self.score is None else "unknown"


@dataclass(frozen=True)
class Recognizer:
    """A method that is fitted on a gallery of enrolled people, with its preprocessing and decision thresholds.

    Attributes
    ----------
    model : Model
        The fitted kernel and classifier.
    gallery : Gallery
        The features of the training images.
    people : sequence of str
        The enrolled people, in the order of the columns of `scores`.
    preprocessor : Preprocessor
        The steps that were applied to the training images.
    calibration : Calibration
        The decision threshold for each false-accept rate.
    false_accept : float
        The default false-accept rate, as a fraction.
    cross_validated_accuracy : float or None
        The recognition rate as a fraction, or None if the gallery has too few images to cross-validate.
    classifier : Operator
        The registry entry that constructs the model's classifier.
    weights : mapping of str to float
        The learned weight of each kernel term.
    config : mapping
        The config keys that define the method, so that `update` can fit it again.
    """

    model: Model
    gallery: Gallery
    people: Sequence[str]
    preprocessor: Preprocessor
    calibration: Calibration
    false_accept: float
    cross_validated_accuracy: float | None
    classifier: Operator
    weights: Mapping[str, float]
    config: Mapping[str, Any]

    @property
    def size(self) -> ImageSize:
        """The width and height of a preprocessed image. For vectors, the width is their length."""
        return cast(ImageSize, self.preprocessor.size)

    @cached_property
    def policy(self) -> DecisionPolicy:
        """The rule that converts the classifier's output to scores."""
        # A stored kernel omits its terms of weight 0, so the embedding may be in the gallery only.
        return select_policy([*self.model.kernel.features, *find_stored_embeddings(self.gallery.vectors)])

    def get_decision_threshold(self, false_accept: float | None = None) -> float:
        """Return the score that an unknown person's photo exceeds with a probability of at most `false_accept`.

        Raises
        ------
        UserError
            If the classifier has no scores, or the gallery is too small to calibrate this rate.
        """
        if not self.model.classifier.has_scores:
            raise UserError(NO_SCORES)
        if false_accept is None:
            false_accept = self.false_accept
        return self.calibration.get_decision_threshold(false_accept)

    def predict(
        self,
        paths: ImageInputs,
        *,
        closed_set: bool = False,
        false_accept: float | None = None,
        jobs: int | None = None,
    ) -> Iterator[Answer | Unreadable]:
        """Return an iterator with an `Answer` for each face in `paths`, and an `Unreadable` for each invalid file.

        Several threads may call it at once.

        Parameters
        ----------
        paths
            One image, or an iterable of any mixture of them. An image is the path of a file or a directory, a Pillow
            image, the bytes of an image file, or an array. An array has the shape (height, width), or
            (height, width, 3) in RGB order, and holds integers in 0..255 or floats in 0..1. An iterator is read one
            item at a time, so it may be endless.
        closed_set
            Whether to name the most similar person for every face, instead of rejecting unknown people.
        false_accept
            The false-accept rate as a fraction. The default is that of the model.
        jobs
            The maximum number of cores to use.

        Raises
        ------
        UserError
            If an image has an invalid type, shape or range of values, or if the model was trained on vectors or has no
            decision threshold for `false_accept`.
        """
        if self.preprocessor.is_vectors:
            raise UserError("this model was trained on vectors, so it cannot read photos. Use scores() from Python.")
        try:
            decision_threshold = -math.inf if closed_set else self.get_decision_threshold(false_accept)
        except UserError as error:
            remedy = "Train on more" if self.model.classifier.has_scores else "Add one of them and train again"
            raise UserError(f"{error}. {remedy}, or use --closed-set to always name someone.") from None
        threads = ThreadWorkers(jobs)
        extract_faces = partial(self._extract_faces, closed_set=closed_set)
        batches = read_face_batches(group_image_sources(paths), self.preprocessor, extract_faces, threads)
        return self._iter_predictions(batches, decision_threshold, threads)

    def scores(self, images: Array) -> Array:
        """Return the similarity of each of `images` to each of `people`.

        Parameters
        ----------
        images : array-like
            Integers in 0..255 or floats in 0..1. A model that detects faces takes photos of any size. Any other takes
            grayscale images of shape (count, height, width) in its `size`, or vectors of shape (count, length) if it
            was trained on those. A single grayscale or RGB image is also accepted, and gives one row.

        Returns
        -------
        ndarray of shape (count, len(people))
            The row of a photo in which no face is detected is −∞.

        Raises
        ------
        UserError
            If the shape or the range of values is invalid.
        """
        if not self.preprocessor.align:
            return self._score_inputs(build_cropped_inputs(images, self.preprocessor))
        faces = extract_main_faces(images, self.preprocessor)
        scores = self._score_inputs(stack_views(faces))
        has_no_face = np.array([face.rejection_reason == NO_FACE for face in faces])
        return np.where(has_no_face[:, None], -np.inf, scores)

    def compute_self_test_scores(self) -> Array:
        """Return the classifier's scores for one seeded noise image. They change if a plug-in's code changes."""
        rng = np.random.default_rng(0)
        view_shapes = self.preprocessor.view_shapes
        noise = {name: rng.integers(0, 256, (1, *shape), np.uint8) for name, shape in view_shapes.items()}
        return self.compute_classifier_scores(_extract_features(noise, self._basis.vectors))

    def compute_classifier_scores(self, probes: FeatureStore, decision_threshold: float = -math.inf) -> Array:
        """Return the scores of `probes` before the decision policy, with shape (probe_count, len(people)).

        A subclass may approximate the row of a probe whose final score cannot exceed `decision_threshold`.
        """
        pairs = SamplePairs.from_stores(probes, self._basis)
        return self.model.compute_class_scores(self.model.embed_samples(pairs))

    def _score_inputs(self, inputs: FeatureInputs) -> Array:
        """Return the scores of preprocessed images."""
        return self._score_features(_extract_features(inputs, self._probe_features))

    def _score_features(self, probes: FeatureStore, decision_threshold: float = -math.inf) -> Array:
        """Return the decision policy's scores for `probes`, which hold the `_probe_features`."""
        classifier_scores = self.compute_classifier_scores(probes, decision_threshold)
        return self.policy.compute_scores(classifier_scores, probes, self._references, self.model.classifier.labels)

    def _iter_predictions(
        self, batches: Iterator[list[ReadResult]], decision_threshold: float, threads: ThreadWorkers
    ) -> Iterator[Answer | Unreadable]:
        """Yield the predictions for each of `batches`, loading the networks while the first one is read."""
        with ThreadPoolExecutor(1) as executor:
            if threads.core_count > 1:
                executor.submit(self.policy.load_networks)  # Any error is raised again on first use.
            first_batches = list(islice(batches, 1))
        for batch in chain(first_batches, batches):
            # Idle BLAS threads busy-wait, which costs more than they save on the faces of one frame.
            blas_thread_count = 1 if len(batch) < MIN_FACES_FOR_BLAS_THREADS else threads.core_count
            with limit_blas_threads(blas_thread_count):  # It exits before `yield`, so the caller is not limited.
                predictions = self._predict_batch(batch, decision_threshold, threads)
            yield from predictions

    def _predict_batch(
        self, batch: list[ReadResult], decision_threshold: float, threads: ThreadWorkers
    ) -> list[Answer | Unreadable]:
        """Return a prediction for each item of `batch`, in order."""
        probes = [item for item in batch if isinstance(item, Probe) and item.has_face]
        identifications = iter(self._identify_probes(probes, decision_threshold, threads))
        predictions: list[Answer | Unreadable] = []
        for item in batch:
            if isinstance(item, Unreadable):
                predictions.append(item)
            elif item.has_face:
                predictions.append(next(identifications))
            else:
                predictions.append(Answer(item.path, person=None, score=None, runners_up=[]))
        return predictions

    def _identify_probes(self, probes: list[Probe], decision_threshold: float, threads: ThreadWorkers) -> list[Answer]:
        """Return a prediction for each of `probes`. Without a face detector, a novel image is always unknown."""
        if not probes:
            return []
        needs_novelty_check = decision_threshold > -math.inf and not self.preprocessor.align
        features = self._probe_features
        if needs_novelty_check:
            features = [*features, *self._crop_checker.novelty_vectors]
        store = _extract_features(stack_views([probe.face for probe in probes]), features, threads)
        thresholds = np.full(len(probes), decision_threshold, np.float64)
        if needs_novelty_check:
            is_face = self._crop_checker.novelty_detector.is_face(store.vectors)
            thresholds[~is_face] = math.inf
        scores = self._score_features(store, decision_threshold)
        return list(map(self._build_prediction, probes, scores, thresholds, strict=True))

    def _build_prediction(self, probe: Probe, scores: Array, decision_threshold: float) -> Answer:
        """Return the prediction for `probe` from its score for each person."""
        ranking = np.argsort(-scores, kind="stable")[: RUNNER_UP_COUNT + 1]
        candidates = [Candidate(self.people[index], float(scores[index])) for index in ranking]
        if not self.model.classifier.has_scores:
            candidates = candidates[:1]  # The scores only indicate the prediction, so they rank nobody else.
        best = candidates[0]
        if scores.max() > decision_threshold:
            return Answer(probe.path, best.person, best.score, candidates[1:], probe.face.box)
        return Answer(probe.path, None, best.score, candidates[:RUNNER_UP_COUNT], probe.face.box)

    def _extract_faces(self, photo: LazyImage, closed_set: bool) -> list[PreprocessedFace]:
        """Return every face in `photo`, or raise `UserError` if its aspect ratio cannot be matched to the model's."""
        preprocessor = self.preprocessor
        if preprocessor.crop or preprocessor.supports_size(photo.size):
            return preprocessor.extract_faces(photo, all_faces=True)
        return [self._crop_checker.crop_to_model_shape(photo, closed_set)]

    @cached_property
    def _basis(self) -> FeatureStore:
        """The gallery's features that the kernel reads."""
        return self.gallery.to_feature_store(self.model.kernel.features)

    @cached_property
    def _references(self) -> FeatureStore:
        """The gallery's features that the decision policy reads."""
        return self.gallery.to_feature_store(self.policy.features)

    @property
    def _probe_features(self) -> list[Feature]:
        """The features that are extracted from a probe to score it."""
        return [*self._basis.vectors, *self.policy.features]

    @cached_property
    def _crop_checker(self) -> CropChecker:
        """The checks on new images, for a model without a face detector."""
        return CropChecker(self.model, self.gallery, self.preprocessor)


def _extract_features(
    inputs: FeatureInputs, features: Iterable[Feature], threads: ThreadWorkers | None = None
) -> FeatureStore:
    """Return a store of the distinct `features` of `inputs`, computed on `threads` or else on all cores."""
    threads = threads or ThreadWorkers()
    return FeatureStore.from_inputs(inputs, list(dict.fromkeys(features)), mapper=threads.map_items)
