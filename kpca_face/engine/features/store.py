"""The feature vectors of a set of images."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from kpca_face.engine.features.base import PIXELS, Feature, FeatureInputs, extract_features
from kpca_face.utils.arrays import Array, Indices, Mapper

EMPTY_INDICES = np.empty(0, np.intp)

UNKNOWN_IMAGE_SHAPE = (-1,)


@dataclass(frozen=True)
class FeatureStore:
    """Feature vectors by sample index. The images come first, in their original order, and then any mirror images.

    Attributes
    ----------
    vectors
        An array with one row per sample, for each feature.
    mirror_indices
        The sample index of each image's mirror image, or -1 if it has none.
    squared_norms
        The squared norms of `vectors`, by feature. They are filled on first use by `pairs.get_squared_norms`.
    image_shape
        The (height, width) of the images before their pixels were flattened, or (-1,) if it is unknown.
    """

    vectors: Mapping[Feature, Array]
    mirror_indices: Indices = field(default_factory=EMPTY_INDICES.copy)
    squared_norms: dict[Feature, Array] = field(default_factory=dict)
    image_shape: tuple[int, ...] = UNKNOWN_IMAGE_SHAPE

    @classmethod
    def from_inputs(
        cls,
        inputs: FeatureInputs,
        features: Sequence[Feature],
        mirrored_features: Sequence[Feature] = (),
        train: Indices = EMPTY_INDICES,
        mapper: Mapper = map,
    ) -> Self:
        """Return the `features` of all `inputs`, and the `mirrored_features` of the mirror images of `train`."""
        image_count = len(inputs["pixels"])
        mirror_indices = np.full(image_count, -1)
        if mirrored_features:
            mirror_indices[train] = image_count + np.arange(len(train))
        vectors = extract_features(inputs, features, mapper, mirrored_features, train)
        return cls(vectors, mirror_indices, image_shape=inputs["pixels"].shape[1:])

    def get_images(self, indices: Indices) -> Array:
        """Return the pixels of the samples at `indices`, each in `image_shape`."""
        return self.vectors[PIXELS][indices].reshape(len(indices), *self.image_shape)

    def append_mirror_indices(self, indices: Indices) -> Indices:
        """Return `indices` followed by the indices of their mirror images."""
        mirror_indices = self.mirror_indices[indices]
        return np.concatenate([indices, mirror_indices])

    def select_samples(self, indices: Indices, features: Iterable[Feature]) -> FeatureStore:
        """Return a store of only these `features` of the samples at `indices`."""
        return FeatureStore({feature: self.vectors[feature][indices] for feature in features})
