"""Novelty detection, which rejects an image without a face for models that have no face detector."""

import math
from collections.abc import Mapping

import numpy as np

from kpca_face.datasets.images import ImageSize, resize_image
from kpca_face.engine.expression.parser import parse_expression
from kpca_face.engine.features.base import EPSILON, Feature, extract_features
from kpca_face.engine.method_spec import MethodSpec
from kpca_face.utils.arrays import Array, Indices

MAX_NOVELTY_SCORE = 0.28  # On ORL and Yale, 99% of faces score below 0.25, and other images score above 0.33.
MAX_CALIBRATION_SAMPLES = 150
NOISE_RESOLUTIONS = range(3, 19, 3)  # The side lengths of the noise images, before they are enlarged.
# These separate faces from other images best, whichever features the method uses. The preset `best` includes them.
NOVELTY_FEATURES = MethodSpec(
    parse_expression(
        "linear(gabor(pixels, rows=6, columns=3)) + linear(lbp(pixels, rows=6, columns=6))"
        "+ local(gabor(tan_triggs(pixels), rows=18, columns=16), rows=6, columns=4)"
    )
).features


class NoveltyDetector:
    """Scores an image by its distance to the nearest training image.

    A classifier cannot do this, because its score can be high far from all training images.

    The distance between two images is the sum of their correlation distances, 1 − r, over the features, each divided
    by its mean on the training images. With d the distance to the nearest training image, the score is

        (d − d_impostor) / (d_noise − d_impostor)

    where d_impostor is the median distance from a training image to the nearest image of another person, and d_noise
    is the median d of smooth random images. A face of an unknown person thus scores about 0, and noise about 1.

    Parameters
    ----------
    training_vectors
        For each feature, an array with a row per training image.
    labels : ndarray of shape (image_count,)
        The class index of each training image.
    image_size
        The width and height of the training images.
    """

    def __init__(self, training_vectors: Mapping[Feature, Array], labels: Indices, image_size: ImageSize) -> None:
        self._references = {feature: standardize_rows(rows) for feature, rows in training_vectors.items()}
        step = math.ceil(len(labels) / MAX_CALIBRATION_SAMPLES)
        sample_indices = np.arange(0, len(labels), step)
        distances_by_feature = {
            feature: 1 - rows[sample_indices] @ rows.T for feature, rows in self._references.items()
        }
        self._weights = {
            feature: 1 / (distances.mean() + EPSILON) for feature, distances in distances_by_feature.items()
        }
        training_distances = sum(weight * distances_by_feature[feature] for feature, weight in self._weights.items())
        is_same_person = labels[sample_indices, None] == labels
        impostor_distances = np.where(is_same_person, np.inf, training_distances).min(axis=1)
        self._impostor_distance = np.median(impostor_distances)

        noise_vectors = extract_features({"pixels": _generate_noise_images(image_size)}, list(training_vectors))
        self._noise_distance = np.median(self._compute_nearest_distances(noise_vectors))

    def compute_novelty_scores(self, vectors: Mapping[Feature, Array]) -> Array:
        """Return the novelty score of each image, from `vectors` with a row per image for each feature."""
        distance_range = max(self._noise_distance - self._impostor_distance, EPSILON)
        return (self._compute_nearest_distances(vectors) - self._impostor_distance) / distance_range

    def is_face(self, vectors: Mapping[Feature, Array]) -> Array:
        """Return for each image whether its novelty score is at most `MAX_NOVELTY_SCORE`."""
        return self.compute_novelty_scores(vectors) <= MAX_NOVELTY_SCORE

    def _compute_nearest_distances(self, vectors: Mapping[Feature, Array]) -> Array:
        """Return the distance from each image to its nearest training image."""
        distances = sum(
            weight * (1 - standardize_rows(vectors[feature]) @ self._references[feature].T)
            for feature, weight in self._weights.items()
        )
        return np.min(distances, axis=1)


def standardize_rows(vectors: Array) -> Array:
    """Return `vectors` flattened to float32 rows of zero mean and unit norm, whose inner products are correlations.

    A constant row becomes zero, so that a blank image correlates with no other.
    """
    rows = vectors.reshape(len(vectors), -1).astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    squared_norms = np.einsum("ij,ij->i", rows, rows)
    norms = np.sqrt(squared_norms)
    rows /= norms[:, None] + EPSILON**0.5
    return rows


def _generate_noise_images(size: ImageSize) -> Array:
    """Return seeded uniform noise at each of `NOISE_RESOLUTIONS`, enlarged to `size`."""
    rng = np.random.default_rng(0)
    images = []
    for resolution in NOISE_RESOLUTIONS:
        noise = rng.integers(0, 256, (resolution, resolution), np.uint8)
        images.append(resize_image(noise, size))
    return np.array(images)
