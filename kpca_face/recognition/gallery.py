"""The enrolled images as feature vectors and labels, which suffice to fit a method again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kpca_face.datasets.images import concatenate_images
from kpca_face.datasets.inference.paths import get_natural_sort_key
from kpca_face.engine.features.base import Feature
from kpca_face.engine.features.store import UNKNOWN_IMAGE_SHAPE, FeatureStore
from kpca_face.errors import UserError, format_truncated_list
from kpca_face.protocols.split import Split
from kpca_face.recognition.feature_keys import format_feature_key
from kpca_face.recognition.thumbnail import Thumbnail, find_conflicting_duplicates
from kpca_face.utils.arrays import Array


@dataclass(frozen=True)
class Gallery:
    """The images that a model was trained on.

    `paths`, `person_names` and `digests` are empty if the model does not list its images: it stores only its Nyström
    landmarks, or was saved by version 0.1. Such a gallery cannot be updated.

    Attributes
    ----------
    vectors : mapping of str to ndarray
        The arrays of each feature, by `format_feature_key`. They have a row per image, followed by a row per mirror
        image if the method trains on those.
    paths : sequence of str
        The path of each image within its dataset.
    person_names : sequence of str
        The label of each image.
    digests : sequence of str
        The flip-invariant digest of each image, in hexadecimal.
    """

    vectors: Mapping[str, Array]
    paths: Sequence[str] = ()
    person_names: Sequence[str] = ()
    digests: Sequence[str] = ()

    @property
    def has_mirror_images(self) -> bool:
        """Whether the vectors continue with a row per mirror image. It requires a gallery that lists its images."""
        return any(len(rows) > len(self.paths) for rows in self.vectors.values())

    def has_features(self, features: Iterable[Feature]) -> bool:
        """Return whether the vectors of all `features` are stored."""
        return all(format_feature_key(feature) in self.vectors for feature in features)

    def to_feature_store(
        self, features: Iterable[Feature], image_shape: tuple[int, ...] = UNKNOWN_IMAGE_SHAPE
    ) -> FeatureStore:
        """Return a store of the vectors of `features`, without copying them. A fit needs `image_shape` too."""
        image_count = len(self.paths)
        mirror_indices = image_count + np.arange(image_count)
        vectors = {feature: self.vectors[format_feature_key(feature)] for feature in features}
        return FeatureStore(vectors, mirror_indices, image_shape=image_shape)

    def to_training_split(self) -> Split:
        """Return a split that trains on every image, with classes numbered by first occurrence."""
        class_indices = {person: index for index, person in enumerate(dict.fromkeys(self.person_names))}
        labels = np.array([class_indices[person] for person in self.person_names])
        _, first_indices, digest_indices = np.unique(self.digests, return_index=True, return_inverse=True)
        return Split(labels, first_indices[digest_indices], np.arange(len(labels)))

    def select_samples(self, indices: Sequence[int]) -> Gallery:
        """Return a gallery of the images at `indices`, in that order, with their mirror images."""
        vectors = {}
        for key in self.vectors:
            grouped_rows = self._group_by_orientation(key)
            vectors[key] = _flatten_orientations(grouped_rows[:, indices])
        return Gallery(
            vectors,
            paths=[self.paths[index] for index in indices],
            person_names=[self.person_names[index] for index in indices],
            digests=[self.digests[index] for index in indices],
        )

    def merge_gallery(self, other: Gallery) -> Gallery:
        """Return the images of both galleries in natural order of their paths, as if loaded from one directory.

        An image that has the same path, label and digest in both is included once.
        """
        vectors = {}
        for key in self.vectors:
            parts = [self._group_by_orientation(key), other._group_by_orientation(key)]
            vectors[key] = _flatten_orientations(concatenate_images(parts, axis=1))
        merged = Gallery(
            vectors,
            paths=[*self.paths, *other.paths],
            person_names=[*self.person_names, *other.person_names],
            digests=[*self.digests, *other.digests],
        )
        entries = zip(merged.paths, merged.person_names, merged.digests, strict=True)
        index_by_entry = {entry: index for index, entry in enumerate(entries)}
        indices = sorted(index_by_entry.values(), key=lambda index: get_natural_sort_key(merged.paths[index]))
        return merged.select_samples(indices)

    def require_consistent_labels(self) -> None:
        """Raise `UserError` if an image, a recompressed copy or its mirror image is enrolled under two labels.

        The two labels would compete for that face, and neither score would exceed the decision threshold.
        """
        thumbnails = self.vectors[format_feature_key(Thumbnail())][: len(self.paths)]
        _, labels = np.unique(self.person_names, return_inverse=True)
        conflicts = find_conflicting_duplicates(thumbnails, labels)
        if conflicts:
            pairs = [f"{self.paths[first]} = {self.paths[second]}" for first, second in conflicts]
            raise UserError(
                f"the same photo is labeled with two names: {format_truncated_list(pairs)}. "
                "Remove one photo of each pair."
            )

    def _group_by_orientation(self, key: str) -> Array:
        """Return the vectors of `key` with shape (1 or 2, image_count, ...): the originals, then any mirror images."""
        rows = self.vectors[key]
        return rows.reshape(-1, len(self.paths), *rows.shape[1:])


def _flatten_orientations(grouped_rows: Array) -> Array:
    """Return `grouped_rows` with its first two axes merged, which inverts `Gallery._group_by_orientation`."""
    return grouped_rows.reshape(-1, *grouped_rows.shape[2:])
