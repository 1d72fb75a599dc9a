"""The checks that replace face detection in a model of cropped images: is it a face, and does its shape fit?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from kpca_face.datasets.images import ImageSize, LazyImage, stack_images
from kpca_face.datasets.preprocessing import PreprocessedFace, Preprocessor, crop_borders, crop_center
from kpca_face.engine.features.base import PIXELS, Feature, extract_features
from kpca_face.engine.features.filters import Equalize
from kpca_face.engine.model import Model
from kpca_face.errors import UserError
from kpca_face.recognition.face_check import MAX_NOVELTY_SCORE, NOVELTY_FEATURES, NoveltyDetector
from kpca_face.recognition.gallery import Gallery
from kpca_face.utils.arrays import Array, Indices
from kpca_face.utils.parallel import ThreadWorkers


@dataclass(frozen=True)
class CropChecker:
    """Compares new images with the `gallery` of a `model` whose `preprocessor` does not detect faces."""

    model: Model
    gallery: Gallery
    preprocessor: Preprocessor

    @cached_property
    def novelty_vectors(self) -> Mapping[Feature, Array]:
        """The gallery's `NOVELTY_FEATURES`: stored, or computed from stored pixels. Otherwise the kernel's features."""
        if self.gallery.has_features(NOVELTY_FEATURES):
            return self.gallery.to_feature_store(NOVELTY_FEATURES).vectors
        kernel_vectors = self.gallery.to_feature_store(self.model.kernel.features).vectors
        for feature in PIXELS, Equalize(PIXELS):
            if feature in kernel_vectors:
                images = kernel_vectors[feature].reshape(-1, *self._size[::-1])
                return extract_features({"pixels": images}, NOVELTY_FEATURES, ThreadWorkers().map_items)
        return kernel_vectors

    @cached_property
    def novelty_detector(self) -> NoveltyDetector:
        """The detector of images without a face, fitted on the gallery."""
        labels: Indices = self.model.classifier.labels
        if len(self.model.basis_indices) < len(labels):
            # The labels of Nyström landmarks are not stored, so each counts as a different person.
            landmark_count = min(map(len, self.novelty_vectors.values()))
            labels = np.arange(landmark_count)
        vectors = {feature: rows[: len(labels)] for feature, rows in self.novelty_vectors.items()}
        return NoveltyDetector(vectors, labels, self._size)

    def crop_to_model_shape(self, photo: LazyImage, closed_set: bool) -> PreprocessedFace:
        """Return the face in a `photo` of another aspect ratio, or raise `UserError` if its position is unknown."""
        if not self.preprocessor.color:
            pixels = self._match_aspect_ratio(photo.decode_gray(), closed_set)
            if pixels is not None:
                return PreprocessedFace({"pixels": pixels}, photo.size)
        raise UserError(self.preprocessor.describe_shape_mismatch(photo.name, photo.size))

    @property
    def _size(self) -> ImageSize:
        """The width and height of a preprocessed image."""
        return cast(ImageSize, self.preprocessor.size)

    def _match_aspect_ratio(self, gray: Array, closed_set: bool) -> Array | None:
        """Return `gray` in the model's size after cropping uniform borders, or None if the face's position is unknown.

        An image without a face is cropped centrally unless `closed_set`, so that it is reported as unknown.
        """
        original_size = self.preprocessor.original_size
        training_size = original_size or self._size
        borderless = crop_borders(gray, training_size)
        cropped = crop_center(gray, training_size) if borderless is None else borderless
        variants = stack_images([self.preprocessor.resize_to_target(image) for image in (gray, cropped)])
        stretched_image, cropped_image = variants
        vectors = extract_features({"pixels": variants}, list(self.novelty_vectors))
        stretched_novelty, cropped_novelty = self.novelty_detector.compute_novelty_scores(vectors)
        # Without `original_size`, the training images may have been stretched from this aspect ratio.
        if original_size is None and stretched_novelty < cropped_novelty:
            return stretched_image
        has_no_face = min(stretched_novelty, cropped_novelty) > MAX_NOVELTY_SCORE
        if borderless is not None or (has_no_face and not closed_set):
            return cropped_image
        return None
